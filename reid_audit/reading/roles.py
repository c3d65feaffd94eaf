"""Gives each piece its role: the features or the labels of a side, the matrix, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import SIDE_COLUMNS
from reid_audit.model.experiment import SIDES, Matrix
from reid_audit.model.names import columns_in_names
from reid_audit.reading.merging import merge_labels, names_images
from reid_audit.reading.pieces import MAYBE_FEATURES, OTHER, Piece, only
from reid_audit.reading.vocabulary import GROUND_TRUTH, MATRICES, SCORES
from reid_audit.support.arrays import Array, Table
from reid_audit.support.tables import row_count

# How many rows a sampler's padding may add before a vaguely named file is taken for something else.
_SLACK = 64


@dataclass(frozen=True, eq=False)
class Draft:
    """What is known of one side so far."""

    table: Table = field(default_factory=dict)
    label_source: str = ""
    features: Array | None = None
    feature_source: str = ""

    @property
    def rows(self) -> int:
        return row_count(self.table)


@dataclass(frozen=True, eq=False)
class Roles:
    """What plays which part. A step of reading takes one of these, and returns another."""

    # By side; None holds what covers queries and gallery together.
    drafts: Mapping[str | None, Draft]
    matrix: Matrix | None = None
    query_count: int | None = None
    used: tuple[Piece, ...] = ()
    # The folders that were listed, by their `[paths]` setting.
    folders: Mapping[str, Path] = field(default_factory=dict)
    # The columns without a part that came from further pieces, and those pieces' names.
    extra_columns: Mapping[str, list[str]] = field(default_factory=dict)
    # For the report: the known layout that gave the labels, and how one set of rows was divided.
    layout: str = ""
    division: str = ""
    # As in `Experiment`.
    one_set: bool = False
    joined: bool = False

    @property
    def names(self) -> dict[str, str]:
        """The pieces in use, by their `[paths]` setting."""
        return {piece.setting: piece.name for piece in self.used}

    @property
    def side_tables(self) -> list[Table]:
        return [self.drafts[side].table for side in SIDES]

    @property
    def has_scores(self) -> bool:
        return self.matrix is not None or any(draft.features is not None for draft in self.drafts.values())

    def using(self, *pieces: Piece | None) -> "Roles":
        return replace(self, used=(*self.used, *filter(None, pieces)))

    def with_labels(self, side: str | None, table: Table, source: str) -> "Roles":
        draft = replace(self.drafts[side], table=table, label_source=source)
        return replace(self, drafts={**self.drafts, side: draft})

    def with_columns(self, side: str | None, columns: Table, source: str = "") -> "Roles":
        """Adds to a side's labels. `source` counts only if it had none."""
        draft = self.drafts[side]
        return self.with_labels(side, draft.table | columns, draft.label_source or source)

    def with_features(self, side: str | None, features: Array | None, source: str) -> "Roles":
        draft = replace(self.drafts[side], features=features, feature_source=source)
        return replace(self, drafts={**self.drafts, side: draft})

    def without_whole_labels(self) -> "Roles":
        used = tuple(each for each in self.used if each.side or not each.is_labels)
        return replace(self.with_labels(None, {}, ""), used=used)

    def sizes(self, side: str | None) -> set[int]:
        """The numbers of rows that the scores allow this side. Features may be stored either way round."""
        if (features := self.drafts[side].features) is not None:
            return set(features.shape)
        if side is None and self.matrix is None:
            return {one + other for one in self.sizes("query") for other in self.sizes("gallery")}
        shape = self.matrix.shape if self.matrix else ()
        return set(shape) if side else {sum(shape), *(shape if len(set(shape)) == 1 else ())}

    def fits(self, side: str | None, table: Table) -> bool:
        """Whether a table could be this side's labels."""
        if side == "train" or (side is None and table.keys() & SIDE_COLUMNS):
            return True
        sizes = self.sizes(side)
        if not sizes:
            # One file per image is matched to its labels by name.
            return side is not None or names_images(table)
        return any(_holds(size, row_count(table)) for size in sizes)


def assign_roles(pieces: Sequence[Piece]) -> Roles:
    pieces = with_test_placed(pieces)
    roles = Roles({side: Draft() for side in (*SIDES, "train", "multi-query", None)})
    for side in (*SIDES, "multi-query", None):
        # Features for the whole set are not wanted once each side has its own.
        wanted = side or any(roles.drafts[name].features is None for name in SIDES)
        if wanted and (piece := only(_likely_features(_of(pieces, side, "features"), pieces))):
            roles = roles.with_features(side, piece.numbers(), piece.where).using(piece)
    for side in SIDES:
        roles = _with_labels(roles, pieces, side, optional=False)
    if piece := only(_likely_matrices(_of(pieces, None, *MATRICES), roles)):
        direction = {"distances": False, "similarities": True}.get(piece.part)
        roles = replace(roles, matrix=Matrix(piece.numbers(), piece.where, direction)).using(piece)
    roles = _with_whole_labels(roles, pieces)
    if roles.drafts[None].table and all(_of(pieces, side, "rows") for side in SIDES):
        roles = roles.using(*(only(_of(pieces, side, "rows")) for side in (*SIDES, "train")))
    roles = _with_labels(roles, pieces, "multi-query", optional=True)
    return _with_labels(roles, pieces, "train", optional=True)


def _of(pieces: Sequence[Piece], side: str | None, *parts: str) -> list[Piece]:
    return [piece for piece in pieces if piece.side == side and piece.part in parts]


def _with_labels(roles: Roles, pieces: Sequence[Piece], side: str | None, optional: bool) -> Roles:
    own = [piece for piece in pieces if piece.side == side and piece.is_labels]
    fits = names_images if optional and side is None else partial(roles.fits, side)
    scores = {piece.file for piece in pieces if piece.part in SCORES}
    table, used = merge_labels(own, fits, optional, scores)
    return roles.with_labels(side, table, used[0].where).using(*used) if used else roles


def _with_whole_labels(roles: Roles, pieces: Sequence[Piece]) -> Roles:
    """Adds the labels that cover both sides, if the sides' own labels are not enough."""
    lacks_sides = not all(roles.side_tables) or roles.drafts[None].features is not None
    if lacks_sides and (piece := only(_of(pieces, None, "num_query"))):
        roles = replace(roles, query_count=_query_count(piece)).using(piece)
    if not all(roles.side_tables):
        return _with_labels(roles, pieces, None, optional=False)
    # The sides may list images whose features or ids must be looked up in the whole set.
    lacks_ids = any("id" not in table and not columns_in_names(table) for table in roles.side_tables)
    if (lacks_sides or lacks_ids) and all("image" in table for table in roles.side_tables):
        return _with_labels(roles, pieces, None, optional=True)
    return roles


def with_test_placed(pieces: Sequence[Piece]) -> list[Piece]:
    """Gives `test` pieces a side: the one that is missing, or else the whole set."""
    known = [piece for piece in pieces if piece.part not in (OTHER, MAYBE_FEATURES, *GROUND_TRUTH)]

    def place(is_labels: bool) -> str | None:
        present = {piece.side for piece in known if piece.is_labels == is_labels and not piece.is_vague}
        missing = [side for side in SIDES if side not in present]
        if len(missing) == 2:
            # Labels from image folders, or a matrix, say nothing of the sides; the other kind may.
            missing = [side for side in SIDES if not any(each.side == side for each in known)]
            if not is_labels and not any(each.side == "test" and each.is_labels for each in known):
                missing = [side for side in missing if side == "gallery"]
        return missing[0] if len(missing) == 1 else None

    sides = {is_labels: place(is_labels) for is_labels in (False, True)}
    return [
        replace(each, side=sides[each.is_labels or each.part == OTHER]) if each.side == "test" else each
        for each in pieces
    ]


def _likely_features(rivals: list[Piece], pieces: Sequence[Piece]) -> list[Piece]:
    """A vaguely named file counts only if it holds a matrix, unless nothing else could be scored."""
    likely = [piece for piece in rivals if not piece.is_vague or _shape(piece)]
    has_matrix = any(piece.part in MATRICES and not piece.is_vague for piece in pieces)
    return likely if likely or has_matrix else rivals


def _likely_matrices(rivals: list[Piece], roles: Roles) -> list[Piece]:
    """`scores.npy` may hold any kind of score, so beside other scores it must have the right shape."""
    whole, *sides = (roles.drafts[side] for side in (None, *SIDES))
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
        # A wrong shape shows that the file is something else. Damage does not, so `load` raises it again.
        if piece.side in SIDES or not piece.is_vague:
            piece.load()
        return ()


def _holds(size: int, rows: int) -> bool:
    return 0 <= size - rows <= min(_SLACK, rows // 4)


def _query_count(piece: Piece) -> int:
    cells = piece.columns().get("num_query", np.empty(0, object))
    if len(cells) != 1 or not cells[0].isdecimal():
        raise InputError(
            piece.where, "the number of queries is not a whole number", "Save it as one integer."
        )
    return int(cells[0])
