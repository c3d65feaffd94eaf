"""Cuts the labels and scores that cover both sides into queries and gallery."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.model.cells import is_blank, parse_flag
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import labels_from_names
from reid_audit.reading.gathering import Draft, Gathered
from reid_audit.reading.image_folders import FOLDER_NAMES
from reid_audit.reading.vocabulary import meaning_of
from reid_audit.support.arrays import Bools, Ints, Table, Texts
from reid_audit.support.wording import count, listing

Rows = dict[str, Ints]

_MARK_ROWS = "Mark each row as query, gallery, train or unused in a split column, or give num_query."
_VALIDATION = ("val", "valid", "validation", "dev")
_UNUSED = ("", "unused", "unassigned", "none", "ignore")
_MOST_ROLES = 6


def divide(gathered: Gathered, declaration: Declaration) -> None:
    whole, drafts = gathered.drafts[None], gathered.drafts
    if not whole.table and whole.features is None:
        return
    rows = _rows_by_name(gathered)
    if not rows and all(drafts[side].table for side in SIDES):
        # The whole set's table does not list these images, so it is about something else.
        gathered.forget_whole_labels()
        if whole.features is None:
            return
    rows = (
        rows
        or _rows_by_lists(gathered)
        or _rows_by_split(gathered)
        or ({} if declaration.stated.get("leave_one_out") else _rows_by_folder(gathered))
        or _rows_by_count(gathered)
    )
    gathered.one_set = bool(np.array_equal(rows["query"], rows["gallery"]))
    for side, picked in rows.items():
        if whole.table and (side in SIDES or not drafts[side].table):
            _add_labels(drafts[side], whole, picked)
    if whole.features is not None:
        _cut_features(gathered, rows)
    matrix, is_cut = gathered.matrix, any(len(rows[side]) != whole.rows for side in SIDES)
    if matrix is not None and matrix.shape == (whole.rows, whole.rows) and is_cut:
        # All pairs were stored.
        gathered.matrix = replace(matrix, values=matrix.values[np.ix_(rows["query"], rows["gallery"])])


def _add_labels(draft: Draft, whole: Draft, picked: Ints) -> None:
    if not draft.table or draft.rows == len(picked):
        draft.table = {name: cells[picked] for name, cells in whole.table.items()} | draft.table
        draft.label_source = draft.label_source or whole.label_source


def _cut_features(gathered: Gathered, rows: Rows) -> None:
    whole = gathered.drafts[None]
    assert whole.features is not None
    scored = np.union1d(rows["query"], rows["gallery"])
    total = whole.rows or len(scored)
    # Features stored D x N are cut along their columns, and left for `matrix-orientation` to turn.
    turned = len(whole.features) not in (total, len(scored)) and whole.features.shape[1] in (
        total,
        len(scored),
    )
    features = whole.features.T if turned else whole.features
    in_order = gathered.joined or (gathered.one_set and len(scored) == total)
    # Rows in order keep any surplus, for `duplicates` to recognise as padding or the row count to refuse.
    if len(features) not in (total, len(scored)) and not (in_order and len(features) > total):
        labels = whole.label_source or " with ".join(gathered.drafts[side].label_source for side in SIDES)
        cause = (
            f"it holds {count(len(features), 'feature row')}, but {labels} holds {count(total, 'label row')}"
        )
        raise InputError(
            whole.feature_source, cause, "Save one feature row per label row, in the same order."
        )
    for side in SIDES:
        picked = rows[side] if len(features) >= total else np.searchsorted(scored, rows[side])
        end = picked[-1] + 1 if side == "query" and gathered.joined else None
        share = features[picked[0] : end] if in_order else features[picked]
        if (draft := gathered.drafts[side]).features is None:
            draft.features, draft.feature_source = share.T if turned else share, whole.feature_source


def _rows_by_name(gathered: Gathered) -> Rows:
    """Where each side lists its images, and the whole set has them all."""
    tables = [gathered.drafts[side].table for side in (None, *SIDES)]
    if not all("image" in table for table in tables):
        return {}
    for key in (str, lambda path: path.rpartition("/")[2]):
        every, *sides = ([key(path) for path in table["image"]] for table in tables)
        position = {name: row for row, name in enumerate(every)}
        if len(position) == len(every) and all(name in position for side in sides for name in side):
            gathered.division = "by looking each side's images up in the whole set"
            return {
                name: np.array([position[each] for each in side])
                for name, side in zip(SIDES, sides, strict=True)
            }
    whole = gathered.drafts[None]
    if whole.features is not None and whole.rows in whole.features.shape and every != sides[0] + sides[1]:
        cause = "it names the feature rows, but does not hold each query and gallery image exactly once"
        raise InputError(whole.label_source, cause, "Spell the names alike in all three lists.")
    return {}


def _rows_by_lists(gathered: Gathered) -> Rows:
    """From lists of row numbers, as in CUHK03's split files."""
    total, rows = gathered.drafts[None].rows, {}
    for side, piece in gathered.row_lists.items():
        cells = piece.columns().get("rows", ())
        if not len(cells) or not all(cell.isdecimal() and int(cell) <= total for cell in cells):
            cause = f"it does not hold row numbers from 0 to {total:,}"
            raise InputError(piece.where, cause, "Give each image's row in the labels of the whole set.")
        rows[side] = np.array([int(cell) for cell in cells])
    if not rows:
        return {}
    numbers, source = np.concatenate(list(rows.values())), gathered.row_lists["query"].where
    from_zero, from_one = numbers.max() < total, numbers.min() > 0
    if from_zero == from_one and not (from_one and ".mat:" in source.lower()):
        raise InputError(
            source, "it is unclear if rows count from 0 or from 1", "Use a split column instead."
        )
    gathered.division = f"by the lists of rows, which count from {int(from_one)}"
    return {side: picked - int(from_one) for side, picked in rows.items()}


def _rows_by_folder(gathered: Gathered) -> Rows:
    """Paths such as query/1.jpg and gallery/2.jpg are a split column of a kind."""
    images = gathered.drafts[None].table.get("image")
    if images is None or gathered.query_count is not None:
        return {}
    roles = {name: side for side, names in FOLDER_NAMES.items() if side for name in names}
    folders = [path.rpartition("/")[0].lower() for path in images]
    role_of = {
        folder: next((roles[part] for part in reversed(folder.split("/")) if part in roles), "")
        for folder in set(folders)
    }
    if "" in role_of.values() or not set(role_of.values()) >= set(SIDES):
        return {}
    gathered.division = "by the folders in the image paths"
    split = np.array([role_of[folder] for folder in folders])
    return {side: np.flatnonzero(split == side) for side in set(role_of.values())}


def _rows_by_count(gathered: Gathered) -> Rows:
    whole, query, gallery = (gathered.drafts[side] for side in (None, *SIDES))
    total = whole.rows or (query.rows and gallery.rows and query.rows + gallery.rows)
    total = total or (0 if whole.features is None else len(whole.features))
    cut = gathered.query_count if gathered.query_count is not None else query.rows or None
    if cut is None and query.features is not None:
        gallery_shape = () if gallery.features is None else gallery.features.shape
        fitting = [size for size in query.features.shape if total - size in gallery_shape]
        cut = [*fitting, len(query.features)][0]
    if cut is None and gathered.matrix is not None and gathered.matrix.shape != (total, total):
        if sum(gathered.matrix.shape) != total:
            cause = "the matrix is {:,} x {:,}, but {} holds {:,} label rows"
            cause = cause.format(*gathered.matrix.shape, whole.label_source or whole.feature_source, total)
            raise InputError(gathered.matrix.source, cause, "Label the queries, then the gallery.")
        cut = gathered.matrix.shape[0]
    if cut is None and (gallery.table or gallery.features is not None):
        source = gallery.label_source or gallery.feature_source
        raise InputError(source, "there is a gallery, but nothing says which rows are queries", _MARK_ROWS)
    if cut is None:
        gathered.division = "one set, scored against itself; each query is left out"
        return dict.fromkeys(SIDES, np.arange(total))
    if not 0 < cut < total:
        cause = f"it has {total:,} rows, of which {cut:,} are to be queries"
        raise InputError(
            whole.label_source or whole.feature_source, cause, "Save the queries, then the gallery."
        )
    gathered.joined, gathered.division = True, f"the first {cut:,} rows are the queries"
    return {"query": np.arange(cut), "gallery": np.arange(cut, total)}


def _rows_by_split(gathered: Gathered) -> Rows:
    header, columns = _split_under_another_header(gathered.drafts[None])
    whole = replace(gathered.drafts[None], table=gathered.drafts[None].table | columns)
    values = sorted(set(whole.table.get("split", ())))
    has_flags = bool(whole.table.keys() & {"is_query", "is_gallery"})
    if len(values) < 2 and not has_flags:
        return {}
    # Beside flags, the split column only tells the training rows.
    roles = (
        {cell: meaning_of(cell).side or "" for cell in values}
        if has_flags
        else _roles(values, whole.label_source)
    )
    split = np.array([roles[cell] for cell in whole.table.get("split", ())] or [""] * whole.rows)
    masks: dict[str, Bools] = {side: split == side for side in (*SIDES, "train", "test")}
    gathered.division = f"by the {header or 'split'} column"
    if has_flags:
        masks |= _flagged(whole, ~masks["train"])
        gathered.division = f"by the {header} column" if header else "by the is_query and is_gallery columns"
    elif masks["query"].any() != masks["gallery"].any():
        masks["gallery" if masks["query"].any() else "query"] = masks["test"]
    elif not masks["query"].any():
        other = "train" if _tests_known_ids(whole.table, masks) else "test"
        masks["query"], masks["gallery"] = masks["test"], masks[other]
        gathered.division = f"test rows are the queries, and {other} rows the gallery"
    for side in (each for each in SIDES if not masks[each].any()):
        cause = f"its split has no {side} rows" + (
            f" (it has {listing(map(repr, values))})" if values else ""
        )
        raise InputError(whole.label_source, cause, _MARK_ROWS)
    scored = masks["query"] | masks["gallery"]
    if unused := int((~scored & ~masks["train"]).sum()):
        gathered.division += f", leaving out {count(unused, 'row')} of neither side"
    masks["train"] = masks["train"] & ~scored
    return {side: np.flatnonzero(masks[side]) for side in (*SIDES, "train") if masks[side].any()}


def _split_under_another_header(whole: Draft) -> tuple[str, Table]:
    """A column such as `role` that marks the sides where the usual ones do not, and what it stands for."""
    table, split = whole.table, whole.table.get("split")
    if table.keys() & {"is_query", "is_gallery"} or (split is not None and _sides_in(split) & set(SIDES)):
        return "", {}
    for header, cells in table.items():
        if header == "query" and not _other_than_flags(cells):
            return header, {f"is_{side}": table[side] for side in SIDES if side in table}
        if (
            header not in COLUMN_PARTS
            and "query" in (sides := _sides_in(cells))
            and sides & {"gallery", "test"}
        ):
            if split is None:
                return header, {"split": cells}
            marked = np.isin(cells, [cell for cell in set(cells) if _sides_in([cell]) & set(SIDES)])
            if len(found := sorted(set(split[marked]))) > 1:
                cause = f"its {header} column marks sides in both the {found[0]!r} and the {found[1]!r} split"
                raise InputError(whole.label_source, cause, "Keep the rows of one evaluation.")
            return header, {"split": np.where(marked, cells, split)}
    return "", {}


def _sides_in(cells: Iterable[str]) -> set[str | None]:
    """Empty unless the column holds a few words only. A lone letter may stand for anything."""
    values = set(cells)
    meanings = (
        [meaning_of(_folded(cell)) for cell in values if len(cell) > 1] if len(values) <= _MOST_ROLES else []
    )
    return {meaning.side for meaning in meanings}


def _roles(values: list[str], source: str) -> dict[str, str]:
    """The side that each value of a split column stands for, or ""."""
    roles = {cell: meaning_of(_folded(cell)).side or "" for cell in values}
    if odd := [cell for cell in values if not roles[cell] and cell.lower() not in (*_VALIDATION, *_UNUSED)]:
        raise InputError(source, f"its split column holds {odd[0]!r}, which is no side", _MARK_ROWS)
    if not {"test", *SIDES} & set(roles.values()):
        roles |= {cell: "test" for cell in values if cell.lower() in _VALIDATION}
    for side in (*SIDES, "test"):
        spellings = sorted({_folded(cell) for cell, role in roles.items() if role == side})
        if len(spellings) > 1:
            cause = f"both {spellings[0]!r} and {spellings[1]!r} in its split column could be the {side} rows"
            raise InputError(source, cause, "Keep the rows of one evaluation, under one name.")
    return roles


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().rstrip(".")


def _flagged(whole: Draft, may_be_scored: Bools) -> dict[str, Bools]:
    """Given one column of flags, the other side is the rest."""

    def flags(column: str, cells: Texts) -> Bools:
        if odd := _other_than_flags(cells):
            cause = f"its {column} column holds {min(odd)!r}"
            raise InputError(whole.label_source, cause, "Write true or false, or 1 or 0.")
        return np.array([parse_flag(cell) is True for cell in cells])

    given = {side: flags(name, whole.table[name]) for side in SIDES if (name := f"is_{side}") in whole.table}
    rest = may_be_scored & ~next(iter(given.values()))
    return {side: given.get(side, rest) for side in SIDES}


def _tests_known_ids(table: Table, masks: dict[str, Bools]) -> bool:
    """Animal data sets look test images up among the training images of the same individuals."""
    if "id" not in table:
        return False
    trained, tested = (table["id"][masks[side]] for side in ("train", "test"))
    # Person data sets may number each split from 0 or 1, which the names give away.
    if "image" in table and labels_from_names(table["image"][:200]):
        return False
    known = set(trained)
    return 2 * sum(each in known for each in tested) > len(tested)


def _other_than_flags(cells: Texts) -> set[str]:
    return {cell.lower() for cell in set(cells) if parse_flag(cell) is None and not is_blank(cell)}
