"""Adds the columns that lie outside the label tables: in arrays of other names, or in further tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS, SIDE_COLUMNS
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import differ
from reid_audit.model.names import columns_in_names, rows_by_name
from reid_audit.reading.merging import is_own_output
from reid_audit.reading.pieces import OTHER, Piece
from reid_audit.reading.roles import Roles, with_test_placed
from reid_audit.reading.vocabulary import SCORES, column_name
from reid_audit.support.arrays import Ints, Table, Texts
from reid_audit.support.tables import row_count

# A column's cells for each side, and the piece that holds them.
_Offers = dict[str | None, tuple[Texts, Piece]]


def with_named_arrays(
    pieces: Sequence[Piece], renames: Mapping[str, str], stated: Collection[str]
) -> list[Piece]:
    """Gives each array that `renames` names its part. No other array may play one of the `stated` parts."""
    parts = {column_name(header): part for part, header in renames.items()}

    def renamed(piece: Piece) -> Piece:
        if piece.column in parts and piece.part not in SCORES and len(piece.columns_if_any) == 1:
            return replace(piece, part=parts[piece.column], is_chosen=True, is_vague=False)
        is_replaced = piece.part in stated and piece.side != "train" and not piece.is_table_file
        return replace(piece, part=OTHER) if is_replaced and not piece.is_chosen else piece

    return list(map(renamed, pieces))


def with_extra_columns(roles: Roles, pieces: Sequence[Piece], renamed: Collection[str]) -> Roles:
    """A part is added only where it covers both sides. `renamed` are the parts that the user named."""
    taken = {piece.name for piece in roles.used}
    spare = [each for each in with_test_placed(pieces) if each.name not in taken and may_add_columns(each)]
    offers: dict[str, _Offers] = {}
    for piece in sorted(spare, key=lambda each: not each.is_chosen):
        table = {} if is_own_output(piece.columns_if_any) else piece.columns_if_any
        for side, rows, by_name in _alignments(roles, piece, table):
            for header, cells in table.items():
                own = roles.drafts[side].table
                # A value for each image name is read as an id, but beside other ids it is something else.
                is_no_id = header == "id" and by_name and "id" in own and differ(cells[rows], own["id"]).any()
                column = piece.column if is_no_id and piece.column else header
                # A part changes the figure, so it needs more proof than the right number of rows.
                is_sure = by_name or column in renamed or (piece.is_labels and not piece.is_vague)
                if column not in own and (column not in COLUMN_PARTS or (is_sure and _may_add(column, own))):
                    offers.setdefault(column, {}).setdefault(side, (cells[rows], piece))
    if offers.keys() & set(COLUMN_PARTS):
        _require_queries_first(roles, spare)
    for column, offered in offers.items():
        roles = _with_column(roles, column, offered)
    return roles


def may_add_columns(piece: Piece) -> bool:
    """Whether it could hold labels of the scored images. What a model predicted is not a label."""
    return (piece.is_labels or piece.part == OTHER) and piece.side != "train" and not piece.is_output


def _alignments(roles: Roles, piece: Piece, table: Table) -> Iterator[tuple[str | None, Ints, bool]]:
    """Each side that the table covers, the rows that do, and whether image names prove it."""
    query, gallery, whole = (roles.drafts[side] for side in (*SIDES, None))
    size = row_count(table)
    # Place toolboxes put the database first, so the order of both sides in one is known only for identities.
    is_queries_first = size == query.rows + gallery.rows and "id" in query.table and "id" in gallery.table
    for side in (piece.side,) if piece.side or whole.table else SIDES:
        if side not in (*SIDES, None) or not (draft := roles.drafts[side]).table:
            continue
        if "image" in table and "image" in draft.table:
            if (rows := rows_by_name(table["image"], draft.table["image"])) is not None:
                yield side, rows, True
        elif size == draft.rows and (side == piece.side or piece.part == OTHER):
            yield side, np.arange(size), False
        elif side != piece.side and is_queries_first:
            yield side, np.arange(draft.rows) + (query.rows if side == "gallery" else 0), False


def _may_add(part: str, table: Table) -> bool:
    return part not in ("id", "image", *SIDE_COLUMNS) and part not in columns_in_names(table)


def _require_queries_first(roles: Roles, spare: Sequence[Piece]) -> None:
    """Ids that cover both sides show in which order the arrays beside them are."""
    own = np.concatenate([roles.drafts[side].table.get("id", []) for side in SIDES])
    for piece in (each for each in spare if each.side is None and each.is_labels and not each.is_vague):
        ids = piece.columns_if_any.get("id", own[:0])
        if "image" not in piece.columns_if_any and len(ids) == len(own) and differ(ids, own).any():
            cause = "it labels both sides, but its ids are not in the order queries, gallery"
            raise InputError(piece.where, cause, "Save each side's labels apart, as in query_cameras.npy.")


def _with_column(roles: Roles, column: str, offered: _Offers) -> Roles:
    covers_both = all(side in offered or column in roles.drafts[side].table for side in SIDES)
    # The other side may hold the same column under another name.
    may_be_camera = column not in COLUMN_PARTS and "id" in roles.drafts["query"].table
    if not (covers_both or None in offered or may_be_camera):
        return roles
    for side, (cells, _) in offered.items():
        roles = roles.with_columns(side, {column: cells})
    pieces = list(dict.fromkeys(piece for _, piece in offered.values()))
    if column in COLUMN_PARTS:
        if None not in offered and pieces[0].side is None and "image" not in pieces[0].columns_if_any:
            division = f"the first {roles.drafts['query'].rows:,} rows of {pieces[0].name} are the queries'"
            roles = replace(roles, division=roles.division or division)
        return roles.using(*(replace(piece, part=column) for piece in pieces))
    return replace(roles, extra_columns={**roles.extra_columns, column: [piece.name for piece in pieces]})
