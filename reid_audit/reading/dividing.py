"""Cuts the labels and scores that cover both sides into queries and gallery."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import file_name, rows_by_name
from reid_audit.reading.image_folders import FOLDER_NAMES
from reid_audit.reading.places.index_lists import is_matlab
from reid_audit.reading.roles import Roles
from reid_audit.reading.split_columns import MARK_ROWS, Division, by_split_column
from reid_audit.support.arrays import Ints
from reid_audit.support.wording import count


def divide(roles: Roles, declaration: Declaration) -> Roles:
    division = _by_name(roles)
    if division is None and all(roles.side_tables) and roles.drafts[None].table:
        # A table of the whole set that does not list these images is about something else.
        roles = roles.without_whole_labels()
    whole = roles.drafts[None]
    if not whole.table and whole.features is None:
        return roles
    division = (
        division
        or _by_lists(roles)
        or by_split_column(whole)
        or (None if declaration.stated.get("leave_one_out") else _by_folder(roles))
        or _by_count(roles)
    )
    rows = division.rows
    one_set = bool(np.array_equal(rows["query"], rows["gallery"]))
    roles = replace(roles, division=division.method, joined=division.joined, one_set=one_set)
    return _cut_matrix(_cut_features(_cut_labels(roles, rows), rows), rows)


def _cut_labels(roles: Roles, rows: Mapping[str, Ints]) -> Roles:
    whole = roles.drafts[None]
    for side, picked in rows.items():
        draft = roles.drafts[side]
        if whole.table and (not draft.table or (side in SIDES and draft.rows == len(picked))):
            table = {name: cells[picked] for name, cells in whole.table.items()} | draft.table
            roles = roles.with_labels(side, table, draft.label_source or whole.label_source)
    return roles


def _cut_matrix(roles: Roles, rows: Mapping[str, Ints]) -> Roles:
    """Cuts the queries and the gallery out of a matrix of all pairs."""
    matrix, total = roles.matrix, roles.drafts[None].rows
    if matrix is None or matrix.shape != (total, total) or all(len(rows[side]) == total for side in SIDES):
        return roles
    return replace(
        roles, matrix=replace(matrix, values=matrix.values[np.ix_(rows["query"], rows["gallery"])])
    )


def _cut_features(roles: Roles, rows: Mapping[str, Ints]) -> Roles:
    whole = roles.drafts[None]
    if whole.features is None:
        return roles
    scored = np.union1d(rows["query"], rows["gallery"])
    total = whole.rows or len(scored)
    sizes = (total, len(scored))
    # Features stored D x N are cut along their columns, and left for `matrix-orientation` to turn.
    turned = len(whole.features) not in sizes and whole.features.shape[1] in sizes
    features = whole.features.T if turned else whole.features
    in_order = roles.joined or (roles.one_set and len(scored) == total)
    # If the rows are in order, surplus rows are kept. `duplicates` may find them to be padding; otherwise the
    # check of row counts refuses them.
    if len(features) not in sizes and not (in_order and len(features) > total):
        labels = whole.label_source or " with ".join(roles.drafts[side].label_source for side in SIDES)
        cause = (
            f"it holds {count(len(features), 'feature row')}, but {labels} holds {count(total, 'label row')}"
        )
        raise InputError(
            whole.feature_source, cause, "Save one feature row per label row, in the same order."
        )
    for side in SIDES:
        picked = rows[side] if len(features) >= total else np.searchsorted(scored, rows[side])
        end = picked[-1] + 1 if side == "query" and roles.joined else None
        share = features[picked[0] : end] if in_order else features[picked]
        if roles.drafts[side].features is None:
            roles = roles.with_features(side, share.T if turned else share, whole.feature_source)
    return roles


def _by_name(roles: Roles) -> Division | None:
    """Divides by image name, if each side lists its images and the whole set has them all."""
    tables = [roles.drafts[side].table for side in (None, *SIDES)]
    if not all("image" in table for table in tables):
        return None
    every, listed = tables[0]["image"], np.concatenate([table["image"] for table in tables[1:]])
    if (rows := rows_by_name(every, listed)) is not None:
        query, gallery = np.split(rows, [roles.drafts["query"].rows])
        method = "by looking each side's images up in the whole set"
        return Division({"query": query, "gallery": gallery}, method)
    whole = roles.drafts[None]
    in_order = list(map(file_name, every)) == list(map(file_name, listed))
    if whole.features is not None and whole.rows in whole.features.shape and not in_order:
        cause = "it names the feature rows, but does not hold each query and gallery image exactly once"
        raise InputError(whole.label_source, cause, "Spell the names alike in all three lists.")
    return None


def _by_lists(roles: Roles) -> Division | None:
    """Divides by lists of row numbers, as in CUHK03's split files."""
    total, rows = roles.drafts[None].rows, {}
    lists = {str(piece.side): piece for piece in roles.used if piece.part == "rows"}
    if not lists.keys() >= set(SIDES):
        return None
    for side, piece in lists.items():
        cells = piece.columns().get("rows", ())
        if not len(cells) or not all(cell.isdecimal() and int(cell) <= total for cell in cells):
            cause = f"it does not hold row numbers from 0 to {total:,}"
            raise InputError(piece.where, cause, "Give each image's row in the labels of the whole set.")
        rows[side] = np.array([int(cell) for cell in cells])
    numbers, source = np.concatenate(list(rows.values())), lists["query"].where
    from_zero, from_one = numbers.max() < total, numbers.min() > 0
    if from_zero == from_one and not (from_one and is_matlab(source)):
        raise InputError(
            source, "it is unclear if rows count from 0 or from 1", "Use a split column instead."
        )
    rows = {side: picked - int(from_one) for side, picked in rows.items()}
    return Division(rows, f"by the lists of rows, which count from {int(from_one)}")


def _by_folder(roles: Roles) -> Division | None:
    """Divides by the folders in paths such as query/1.jpg and gallery/2.jpg."""
    images = roles.drafts[None].table.get("image")
    if images is None or roles.query_count is not None:
        return None
    sides = {name: side for side, names in FOLDER_NAMES.items() if side for name in names}
    folders = [path.rpartition("/")[0].lower() for path in images]
    side_of = {
        folder: next((sides[part] for part in reversed(folder.split("/")) if part in sides), "")
        for folder in set(folders)
    }
    if "" in side_of.values() or not set(side_of.values()) >= set(SIDES):
        return None
    split = np.array([side_of[folder] for folder in folders])
    rows = {side: np.flatnonzero(split == side) for side in set(side_of.values())}
    return Division(rows, "by the folders in the image paths")


def _by_count(roles: Roles) -> Division:
    whole, query, gallery = (roles.drafts[side] for side in (None, *SIDES))
    total = whole.rows or (query.rows and gallery.rows and query.rows + gallery.rows)
    total = total or (0 if whole.features is None else len(whole.features))
    cut = roles.query_count if roles.query_count is not None else query.rows or None
    if cut is None and query.features is not None:
        gallery_shape = () if gallery.features is None else gallery.features.shape
        fitting = [size for size in query.features.shape if total - size in gallery_shape]
        cut = [*fitting, len(query.features)][0]
    if cut is None and roles.matrix is not None and roles.matrix.shape != (total, total):
        if sum(roles.matrix.shape) != total:
            cause = "the matrix is {:,} x {:,}, but {} holds {:,} label rows"
            cause = cause.format(*roles.matrix.shape, whole.label_source or whole.feature_source, total)
            raise InputError(roles.matrix.source, cause, "Label the queries, then the gallery.")
        cut = roles.matrix.shape[0]
    if cut is None and (gallery.table or gallery.features is not None):
        source = gallery.label_source or gallery.feature_source
        raise InputError(source, "there is a gallery, but nothing says which rows are queries", MARK_ROWS)
    if cut is None:
        method = "one set, scored against itself; each query is left out"
        return Division(dict.fromkeys(SIDES, np.arange(total)), method)
    if not 0 < cut < total:
        cause = f"it has {total:,} rows, of which {cut:,} are to be queries"
        raise InputError(
            whole.label_source or whole.feature_source, cause, "Save the queries, then the gallery."
        )
    rows = {"query": np.arange(cut), "gallery": np.arange(cut, total)}
    return Division(rows, f"the first {cut:,} rows are the queries", joined=True)
