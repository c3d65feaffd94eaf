"""Sorts pieces into sides, and settles which of them are used."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.layout import holds_names
from reid_audit.model.experiment import SIDES, Matrix
from reid_audit.model.labels import differ
from reid_audit.model.names import labels_from_names
from reid_audit.reading.merging import merge_labels, row_count
from reid_audit.reading.pieces import Piece, rivalry
from reid_audit.reading.vocabulary import MATRICES
from reid_audit.support.arrays import Array, Table

# How many rows a sampler's padding may add before a vaguely named file is taken for something else.
_SLACK = 64


@dataclass
class Draft:
    """What is known of one side so far."""

    table: Table = field(default_factory=dict)
    label_source: str = ""
    features: Array | None = None
    feature_source: str = ""

    @property
    def rows(self) -> int:
        return row_count(self.table)


@dataclass
class Gathered:
    # By side; None holds what covers queries and gallery together.
    drafts: dict[str | None, Draft]
    matrix: Matrix | None = None
    query_count: int | None = None
    # The pieces in use, by their `[paths]` setting.
    used: dict[str, Piece] = field(default_factory=dict)
    # Each side's row numbers in the whole set, where a file lists them.
    row_lists: dict[str, Piece] = field(default_factory=dict)
    one_set: bool = False
    joined: bool = False
    # How one set of rows was divided, for the report.
    division: str = ""

    def sizes(self, side: str | None) -> set[int]:
        """The numbers of rows that the scores allow this side. Features may be stored either way round."""
        if (features := self.drafts[side].features) is not None:
            return set(features.shape)
        if side is None and self.matrix is None:
            return {one + other for one in self.sizes("query") for other in self.sizes("gallery")}
        shape = self.matrix.shape if self.matrix else ()
        return set(shape) if side else {sum(shape), *(shape if len(set(shape)) == 1 else ())}

    def forget_whole_labels(self) -> None:
        self.drafts[None].table, self.drafts[None].label_source = {}, ""
        self.used = {setting: each for setting, each in self.used.items() if each.side or not each.is_labels}

    def fits(self, side: str | None, table: Table) -> bool:
        """Whether a table could be this side's labels."""
        if side == "train" or (side is None and table.keys() & {"split", "is_query", "is_gallery"}):
            return True
        sizes = self.sizes(side)
        if not sizes:
            # One file per image is matched to its labels by name.
            return side is not None or _names_images(table)
        return any(_holds(size, row_count(table)) for size in sizes)


def gather(pieces: Sequence[Piece]) -> Gathered:
    pieces = _with_test_placed(pieces)
    gathered = Gathered({side: Draft() for side in (*SIDES, "train", "multi-query", None)})
    drafts = gathered.drafts

    def of(side: str | None, *parts: str) -> list[Piece]:
        return [piece for piece in pieces if piece.side == side and piece.part in parts]

    def only(rivals: list[Piece]) -> Piece | None:
        if len(rivals) > 1:
            raise rivalry(rivals[0], rivals[1])
        gathered.used |= {piece.setting: piece for piece in rivals}
        return rivals[0] if rivals else None

    def add_labels(side: str | None, optional: bool) -> None:
        own = [piece for piece in pieces if piece.side == side and piece.is_labels]
        fits = _names_images if optional and side is None else partial(gathered.fits, side)
        merged = merge_labels(own, fits, optional)
        if merged.used:
            drafts[side].table, drafts[side].label_source = merged.table, merged.used[0].where
            gathered.used |= {piece.setting: piece for piece in merged.used}

    for side in (*SIDES, "multi-query", None):
        # Features for the whole set are not wanted once each side has its own.
        wanted = side or any(drafts[name].features is None for name in SIDES)
        if wanted and (piece := only(_likely_features(of(side, "features"), pieces))):
            drafts[side].features, drafts[side].feature_source = piece.numbers(), piece.where
    for side in SIDES:
        add_labels(side, optional=False)
    if piece := only(_likely_matrices(of(None, *MATRICES), gathered)):
        direction = {"distances": False, "similarities": True}.get(piece.part)
        gathered.matrix = Matrix(piece.numbers(), piece.where, direction)
    if not all(drafts[side].table for side in SIDES):
        add_labels(None, optional=False)
        if piece := only(of(None, "num_query")):
            gathered.query_count = _query_count(piece)
    elif _may_look_up_names(drafts):
        add_labels(None, optional=True)
    elif not any("camera" in drafts[side].table or "image" in drafts[side].table for side in SIDES):
        _share_out_cameras(gathered, [piece for piece in of(None, "id", "camera") if not piece.is_vague])
    if drafts[None].table and all(of(side, "rows") for side in SIDES):
        gathered.row_lists = {side: piece for side in (*SIDES, "train") if (piece := only(of(side, "rows")))}
    add_labels("multi-query", optional=True)
    add_labels("train", optional=True)
    return gathered


def _share_out_cameras(gathered: Gathered, pieces: list[Piece]) -> None:
    """From one array for both sides, queries first. Left unused, it would switch the camera rule off."""
    query, gallery = (gathered.drafts[side] for side in SIDES)
    cameras = [piece for piece in pieces if piece.part == "camera"]
    whole = merge_labels(pieces, bool, optional=True).table if cameras else {}
    if (
        len(whole.get("camera", ())) != query.rows + gallery.rows
        or "id" not in query.table.keys() & gallery.table
    ):
        return
    if "id" in whole and differ(whole["id"], np.concatenate([query.table["id"], gallery.table["id"]])).any():
        cause = "it gives both sides' cameras, but the ids beside it are not in the order queries, gallery"
        raise InputError(cameras[0].where, cause, "Save query_cameras.npy and gallery_cameras.npy.")
    query.table["camera"], gallery.table["camera"] = np.split(whole["camera"], [query.rows])
    gathered.used[cameras[0].setting] = cameras[0]
    gathered.division = f"the first {query.rows:,} cameras are the queries'"


def _with_test_placed(pieces: Sequence[Piece]) -> list[Piece]:
    """`test` is the one side that is missing, else the whole set."""

    def missing(is_labels: bool) -> list[str]:
        present = {piece.side for piece in pieces if piece.is_labels == is_labels and not piece.is_vague}
        return [side for side in SIDES if side not in present]

    def place(is_labels: bool) -> str | None:
        own = missing(is_labels)
        if len(own) == 2:
            # Labels from image folders, or a matrix, say nothing of the sides; the other kind may.
            own = [side for side in SIDES if not any(each.side == side for each in pieces)]
            if not is_labels and not any(each.side == "test" and each.is_labels for each in pieces):
                own = [side for side in own if side == "gallery"]
        return own[0] if len(own) == 1 else None

    sides = {is_labels: place(is_labels) for is_labels in (False, True)}
    return [replace(each, side=sides[each.is_labels]) if each.side == "test" else each for each in pieces]


def _likely_features(rivals: list[Piece], pieces: Sequence[Piece]) -> list[Piece]:
    """A vague name must hold a matrix of numbers, unless nothing else could be scored."""
    likely = [piece for piece in rivals if not piece.is_vague or _shape(piece)]
    has_matrix = any(piece.part in MATRICES and not piece.is_vague for piece in pieces)
    return likely if likely or has_matrix else rivals


def _likely_matrices(rivals: list[Piece], gathered: Gathered) -> list[Piece]:
    """`scores.npy` may hold any kind of score, so beside other scores it must have the right shape."""
    whole, *sides = (gathered.drafts[side] for side in (None, *SIDES))
    rows = sorted(side.rows or (0 if side.features is None else len(side.features)) for side in sides)

    def fits(shape: tuple[int, ...]) -> bool:
        if shape and all(rows):
            pairs = zip(sorted(shape), rows, strict=True)
            return all(_holds(size, known) for size, known in pairs)
        return bool(shape) and (whole.features is None or len(whole.features) in (sum(shape), *set(shape)))

    def is_sure(piece: Piece) -> bool:
        return piece.is_chosen or not (piece.is_vague or piece.part == "scores")

    likely = [piece for piece in rivals if is_sure(piece) or fits(_shape(piece))]
    if likely or any(draft.features is not None for draft in (whole, *sides)):
        return likely
    return [piece for piece in rivals if not piece.is_vague or _shape(piece)]


def _shape(piece: Piece) -> tuple[int, ...]:
    try:
        return piece.numbers().shape
    except InputError:
        # Damage, unlike a wrong shape, does not show that the file is something else.
        if piece.side in SIDES or not piece.is_vague:
            piece.load()
        return ()


def _names_images(table: Table) -> bool:
    return "image" in table and holds_names(table["image"].tolist())


def _holds(size: int, rows: int) -> bool:
    return 0 <= size - rows <= min(_SLACK, rows // 4)


def _may_look_up_names(drafts: dict[str | None, Draft]) -> bool:
    """Whether the sides list images whose features or ids must come from the whole set."""
    tables = [drafts[side].table for side in SIDES]
    return all("image" in table for table in tables) and (
        drafts[None].features is not None
        or any("id" not in table and labels_from_names(table["image"][:200]) is None for table in tables)
    )


def _query_count(piece: Piece) -> int:
    cells = piece.columns().get("num_query", np.empty(0, object))
    if len(cells) != 1 or not cells[0].isdecimal():
        raise InputError(
            piece.where, "the number of queries is not a whole number", "Save it as one integer."
        )
    return int(cells[0])
