"""The files that give a place experiment its ground truth: lists of matches, and a threshold."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import as_texts
from reid_audit.model.names import columns_in_names
from reid_audit.reading.pieces import Piece, only
from reid_audit.reading.places.ground_truth import PlaceInputs, gives_positions
from reid_audit.reading.places.index_lists import index_lists, is_mask
from reid_audit.reading.places.layouts import PlaceLayout
from reid_audit.reading.places.ranked_lists import RankedLists, listed_sizes
from reid_audit.reading.roles import Roles
from reid_audit.support.arrays import Array, Ints, Table


def read_ground_truth(
    roles: Roles, pieces: list[Piece], layout: PlaceLayout, declaration: Declaration
) -> tuple[Roles, PlaceInputs]:
    """Reads lists of matches and a threshold. It also numbers unlabelled sides, and cuts a joined array."""
    inputs = PlaceInputs(
        is_msls=bool(layout.cities), is_sequences=layout.is_flat, predictions=layout.predictions
    )
    tables = [draft.table for draft in roles.drafts.values()]
    has_coordinates = any(map(gives_positions, tables))
    if any("id" in table for table in tables) and not has_coordinates:
        return roles, inputs
    has_other_truth = has_coordinates or declaration.settings.get("tolerance") is not None
    is_needed = not (has_other_truth or any(map(_may_name_ids, tables)))
    lists = _the_array(pieces, "positives") or _written_lists(pieces, is_needed)
    threshold = None if lists and not has_coordinates else _the_array(pieces, "threshold")
    picked = lists and _the_array(pieces, "rows")
    coordinates = (each for each in roles.used if each.part == "coordinates")
    inputs = replace(
        inputs,
        unnamed_axes=next((each for each in coordinates if not isinstance(each.load(), dict)), None),
        threshold=None if threshold is None else _distance(threshold),
        is_seqnet=any(piece.file.lower().endswith(".db") for piece in roles.used),
    )
    roles = roles.using(lists, threshold, picked)
    if not (lists or has_other_truth):
        return roles, inputs
    positives = _positives(lists, roles) if lists else []
    if cut := _cut_joined(roles, positives):
        inputs = replace(inputs, is_gallery_first=roles.query_count is None)
        roles = cut
    if picked:
        roles, positives = _for_picked_queries(roles, positives, picked)
    if lists:
        inputs = replace(
            inputs,
            positives=positives,
            positives_source=lists.where,
            is_mask=is_mask(np.asarray(lists.load())),
            is_msls=inputs.is_msls or bool(picked),
        )
    source = inputs.positives_source or "the row numbers"
    return _with_row_numbers(roles, positives, layout.predictions, source), inputs


def _positives(lists: Piece, roles: Roles) -> list[Ints]:
    array = np.asarray(lists.load())
    queries = roles.sizes("query")
    if array.ndim == 2 and len(array) not in queries and array.shape[1] in queries:
        # MATLAB keeps a vector in one row, and many masks are database by query.
        array = array.T
    if array.shape[1:] == (2,) and array.dtype.kind in "iuf" and (array >= 0).all():
        _require_not_pairs(array, lists.where)
    return index_lists(array, lists.where)


def _require_not_pairs(array: Array, where: str) -> None:
    """A first column that counts the rows may hold the queries' numbers, and no matches."""
    first, second = array.T.astype(np.float64)
    counts_rows = first[0] in (0, 1) and len(first) > 2 and (np.diff(first) == 1).all()
    if counts_rows and not np.isin(second - first, (0, 1)).all():
        raise InputError(
            where,
            "its first column counts the rows, so it may number the queries, or hold a match of each",
            "If it numbers the queries, save the second column alone. If not, add a third column of -1.",
        )


def _the_array(pieces: list[Piece], part: str) -> Piece | None:
    return only(
        replace(piece, side="query" if part == "rows" else None)
        for piece in pieces
        if piece.part == part and piece.side != "gallery" and (piece.is_array_file or "." not in piece.file)
    )


def _written_lists(pieces: list[Piece], is_needed: bool) -> Piece | None:
    """Beside other ground truth, a text file of that name may be another thing, as VeRi's gt_index.txt is."""
    return only(
        piece
        for piece in pieces
        if piece.part == "positives"
        and piece.side != "gallery"
        and (is_needed or piece.is_chosen or (piece.is_table_file and not piece.problem))
    )


def _may_name_ids(table: Table) -> bool:
    return "image" in table and bool(columns_in_names(table) or "/" in table["image"][0])


def _with_row_numbers(roles: Roles, positives: list[Ints], lists: RankedLists | None, source: str) -> Roles:
    """Gives row numbers as labels to the sides that have none."""
    shape = roles.matrix.shape if roles.matrix else (0, 0)
    if positives and shape[0] != len(positives):
        shape = shape[::-1]
    if lists is not None and all(sizes := listed_sizes(lists)):
        # Nothing says how large the gallery is, and rows that no list names change no figure.
        shape = sizes[0], max(sizes[1], *(int(each.max(initial=0)) + 1 for each in positives), 0)
    for side, stored in zip(SIDES, shape, strict=True):
        draft = roles.drafts[side]
        rows = stored if draft.features is None else len(draft.features)
        if rows and not draft.table and not roles.drafts[None].table:
            numbers = np.arange(len(positives) if positives and side == "query" else rows)
            roles = roles.with_labels(side, {"row": as_texts(numbers)}, source)
    return roles


def _cut_joined(roles: Roles, positives: list[Ints]) -> Roles | None:
    """Cuts one array into database and then queries, as gsv-cities and the geo-localization benchmark do.

    With `num_query`, the queries come first. None if there is no such array.
    """
    whole, listed = roles.drafts[None], roles.drafts["gallery"].rows
    if whole.features is None or whole.table:
        return None
    cut = roles.query_count or listed or len(whole.features) - len(positives)
    if not 0 < cut < len(whole.features):
        return None
    first, second = SIDES if roles.query_count else SIDES[::-1]
    roles = roles.with_features(first, whole.features[:cut], whole.feature_source)
    roles = roles.with_features(second, whole.features[cut:], whole.feature_source)
    division = f"the first {cut:,} rows are the {'queries' if roles.query_count else 'database'}"
    return replace(roles.with_features(None, None, ""), division=division)


def _for_picked_queries(roles: Roles, positives: list[Ints], picked: Piece) -> tuple[Roles, list[Ints]]:
    """gsv-cities lists MSLS's positives only for the queries that `qIdx` picks."""
    rows = np.concatenate(index_lists(np.asarray(picked.load()), picked.where))
    query, stored = roles.drafts["query"], roles.sizes("query")
    total = query.rows or min((size for size in stored if size > rows.max()), default=len(rows))
    if len(rows) != len(positives) or (rows.max() >= total and len(rows) not in stored):
        raise InputError(
            picked.where,
            "it does not pick one query for each list of positives",
            "Give the two files of one split.",
        )
    if len(rows) not in stored:
        by_row = dict(zip(rows.tolist(), positives, strict=True))
        return roles, [by_row.get(row, rows[:0]) for row in range(total)]
    if query.rows > rows.max():
        table = {name: cells[rows] for name, cells in query.table.items()}
        roles = roles.with_labels("query", table, query.label_source)
    return roles, positives


def _distance(piece: Piece) -> float:
    array = np.asarray(piece.load())
    if array.size != 1 or array.dtype.kind not in "iuf" or not 0 <= array.item() <= 1e6:
        raise InputError(
            piece.where, "the threshold is not one distance", "Save it as one number, or pass --radius."
        )
    return float(array.item())
