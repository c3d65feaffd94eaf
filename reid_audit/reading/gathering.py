"""Sorts pieces into sides, and cuts those that cover both."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reid_audit.arrays import Array, Bools, Ints, Table, Texts
from reid_audit.errors import InputError
from reid_audit.experiment import SIDES, Matrix
from reid_audit.labels import differ
from reid_audit.reading.pieces import Piece
from reid_audit.reading.vocabulary import MATRICES, meaning_of
from reid_audit.wording import listing

_TRUE = {"1", "1.0", "true", "yes", "y", "t"}


@dataclass
class Draft:
    """What is known of one side so far."""

    table: Table = field(default_factory=dict)
    label_source: str = ""
    features: Array | None = None
    feature_source: str = ""

    @property
    def rows(self) -> int:
        return len(next(iter(self.table.values()))) if self.table else 0


@dataclass
class Gathered:
    # By side; None holds what covers queries and gallery together.
    drafts: dict[str | None, Draft]
    matrix: Matrix | None
    query_count: int | None
    # The pieces in use, by their `[paths]` setting.
    used: dict[str, Piece]
    one_set: bool = False
    joined: bool = False
    # How one set of rows was divided, for the report.
    division: str = ""


def gather(pieces: Sequence[Piece]) -> Gathered:
    has_queries = any(piece.side == "query" for piece in pieces)
    pieces = [
        replace(each, side="gallery" if has_queries else None) if each.side == "test" else each
        for each in pieces
    ]
    gathered = Gathered({side: Draft() for side in (*SIDES, "train", "multi-query", None)}, None, None, {})

    def only(side: str | None, *parts: str) -> Piece | None:
        rivals = [piece for piece in pieces if piece.side == side and piece.part in parts]
        if len(rivals) > 1:
            raise _rivalry(rivals[0], rivals[1])
        gathered.used |= {piece.setting: piece for piece in rivals}
        return rivals[0] if rivals else None

    for side in (*SIDES, "multi-query", None):
        draft = gathered.drafts[side]
        # Pieces for the whole set are not wanted once each side has its own.
        complete = [gathered.drafts[name] for name in SIDES] if side is None else [Draft()]
        if any(each.features is None for each in complete) and (piece := only(side, "features")):
            draft.features, draft.feature_source = piece.numbers(), piece.where
        if not all(each.table for each in complete):
            _merge_labels(
                draft, [piece for piece in pieces if piece.side == side and piece.is_labels], gathered.used
            )
    _merge_labels(
        gathered.drafts["train"], [p for p in pieces if p.side == "train" and p.is_labels], gathered.used
    )
    if piece := only(None, *MATRICES):
        direction = {"distances": False, "similarities": True}.get(piece.part)
        gathered.matrix = Matrix(piece.numbers(), piece.where, direction)
    if piece := only(None, "num_query"):
        gathered.query_count = _query_count(piece)
    return gathered


def _merge_labels(draft: Draft, pieces: list[Piece], used: dict[str, Piece]) -> None:
    """Several files may each give columns, so long as they agree wherever they overlap."""
    origins: dict[str, Piece] = {}
    for piece, table in _label_tables(pieces):
        rows = len(next(iter(table.values()), ()))
        if not rows:
            raise InputError(piece.where, "it holds no rows", "Give one row of labels per image.")
        for column, cells in table.items():
            if column in origins and not _agree(column, draft.table[column], cells):
                raise _rivalry(origins[column], piece)
        if origins and rows != draft.rows:
            cause = f"it holds {rows:,} labels, but {draft.label_source} holds {draft.rows:,}"
            raise InputError(piece.where, cause, "Save each label once per image, in one order.")
        if table.keys() - origins.keys():
            used[piece.setting] = piece
        origins = dict.fromkeys(table, piece) | origins
        draft.table = table | draft.table
        draft.label_source = draft.label_source or piece.where


def _label_tables(pieces: list[Piece]) -> list[tuple[Piece, Table]]:
    """A table whose name says nothing counts only if it has ids or images, and there is no other."""
    vague = [
        each
        for each in pieces
        if each.side is None and each.part == "table" and meaning_of(each.name.rpartition(".")[0]).other_words
    ]
    tables = [(piece, piece.columns()) for piece in pieces if piece not in vague]
    if tables:
        return tables
    problems = []
    for piece in vague:
        try:
            tables.append((piece, piece.columns()))
        except InputError as problem:
            problems.append(problem)
    labelled = [(piece, table) for piece, table in tables if {"id", "image"} & table.keys()]
    if problems and not labelled:
        raise problems[0]
    return labelled


def _agree(column: str, one: Texts, other: Texts) -> bool:
    if column == "image":
        return [name.rpartition("/")[2] for name in one] == [name.rpartition("/")[2] for name in other]
    return len(one) == len(other) and not differ(one, other).any()


def _rivalry(one: Piece, other: Piece) -> InputError:
    what = " ".join(filter(None, [one.side, "labels" if one.is_labels else one.part.replace("_", " ")]))
    return InputError(
        one.where,
        f"both {one.name} and {other.name} could be the {what}",
        f'Remove one, or choose under [paths] in reid-audit.toml, as in {one.setting} = "{one.name}".',
    )


def _query_count(piece: Piece) -> int:
    cells = piece.columns()["num_query"]
    if len(cells) != 1 or not cells[0].isdecimal():
        raise InputError(
            piece.where, "the number of queries is not a whole number", "Save it as one integer."
        )
    return int(cells[0])


def divide(gathered: Gathered) -> None:
    """Give each side its share of the labels and features that cover both."""
    whole, drafts = gathered.drafts[None], gathered.drafts
    if not whole.table and whole.features is None:
        return
    rows = _rows_by_split(gathered) or _rows_by_count(gathered)
    for side, picked in rows.items():
        if whole.table and not drafts[side].table:
            drafts[side].table = {
                name: cells[picked[picked < whole.rows]] for name, cells in whole.table.items()
            }
            drafts[side].label_source = whole.label_source
    if whole.features is None:
        return
    scored = np.union1d(rows["query"], rows["gallery"])
    expected = (whole.rows, len(scored)) if whole.table else (len(scored),)
    # Features stored D x N are cut along their columns, and left for `matrix-orientation` to turn.
    axis = int(len(whole.features) not in expected and whole.features.shape[1] in expected)
    stored = whole.features.shape[axis]
    if not (gathered.joined or gathered.one_set) and stored not in expected:
        cause = f"it holds {stored:,} feature rows, but {whole.label_source} holds {whole.rows:,} label rows"
        raise InputError(
            whole.feature_source, cause, "Save one feature row per table row, in the table's order."
        )
    for side in SIDES:
        picked = rows[side] if stored != len(scored) else np.searchsorted(scored, rows[side])
        # Any surplus stays, for `duplicates` to recognise as padding or for the row count to refuse.
        cut = slice(picked[0], stored if side == "gallery" or gathered.one_set else picked[-1] + 1)
        index = cut if gathered.joined or len(picked) == whole.rows else picked
        if drafts[side].features is None:
            drafts[side].features = whole.features[:, index] if axis else whole.features[index]
            drafts[side].feature_source = whole.feature_source


def _rows_by_count(gathered: Gathered) -> dict[str, Ints]:
    whole, query, gallery = (gathered.drafts[side] for side in (None, *SIDES))
    total = whole.rows or query.rows + gallery.rows or (0 if whole.features is None else len(whole.features))
    cut = gathered.query_count if gathered.query_count is not None else query.rows or None
    if cut is None and query.features is not None:
        cut = len(query.features)
    if cut is None and gathered.matrix is not None and gathered.matrix.shape != (total, total):
        cut = gathered.matrix.shape[0]
    if cut is None:
        gathered.one_set, gathered.division = True, "one set, scored against itself; each query is left out"
        return dict.fromkeys(SIDES, np.arange(total))
    if not 0 < cut < total:
        source = whole.label_source or whole.feature_source
        raise InputError(
            source,
            f"it has {total:,} rows, of which {cut:,} are to be queries",
            "Save the queries, then the gallery.",
        )
    gathered.joined, gathered.division = True, f"the first {cut:,} rows are the queries"
    return {"query": np.arange(cut), "gallery": np.arange(cut, total)}


def _rows_by_split(gathered: Gathered) -> dict[str, Ints]:
    whole = gathered.drafts[None]
    table = whole.table
    roles = {cell: meaning_of(cell.replace("bounding_box", "")).side for cell in set(table.get("split", ()))}
    split = np.array([roles[cell] or "" for cell in table.get("split", ())], dtype=object)
    masks: dict[str, Bools] = {side: split == side for side in (*SIDES, "train", "test")}
    gathered.division = "by the split column"
    if "is_query" in table:
        flags = {
            side: np.array([cell.lower() in _TRUE for cell in table[f"is_{side}"]])
            for side in SIDES
            if f"is_{side}" in table
        }
        masks |= {"gallery": ~flags["query"] & ~(masks["train"] if roles else False)} | flags
        gathered.division = "by the is_query and is_gallery columns"
    elif not roles or (len(roles) == 1 and not masks["query"].any()):
        return {}
    elif masks["query"].any() and not masks["gallery"].any():
        masks["gallery"] = masks["test"]
    elif masks["gallery"].any() and not masks["query"].any():
        masks["query"] = masks["test"]
    elif not masks["query"].any() and masks["test"].any():
        # Animal data sets look test images up among the training images of the same individuals.
        ids = table.get("id", np.arange(whole.rows))
        known = (
            np.mean(
                [each in trained for trained in [set(ids[masks["train"]])] for each in ids[masks["test"]]]
            )
            > 0.5
        )
        masks["query"], masks["gallery"] = masks["test"], masks["train" if known else "test"]
        gathered.division = "test rows are the queries, and " + (
            "train rows the gallery" if known else "the gallery too"
        )
    if not masks["query"].any() or not masks["gallery"].any():
        cause = (
            f"its split has no {'query' if not masks['query'].any() else 'gallery'} rows (it has "
            f"{listing(sorted(roles)) or 'only flags'})"
        )
        raise InputError(whole.label_source, cause, "Mark each row as query, gallery or train.")
    gathered.one_set = bool(np.array_equal(masks["query"], masks["gallery"]))
    if masks["train"].any() and (masks["train"] & masks["gallery"]).any():
        del masks["train"]
    return {
        side: np.flatnonzero(masks[side]) for side in (*SIDES, "train") if side in masks and masks[side].any()
    }
