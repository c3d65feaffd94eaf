"""Makes one table of the pieces that hold a side's labels, leaving out the tables that are not labels."""

from collections.abc import Callable, Collection
from dataclasses import replace

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.formats.tables.layout import holds_names
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import differ
from reid_audit.model.names import file_name, rows_by_name
from reid_audit.reading.pieces import Piece, rivalry
from reid_audit.support.arrays import Table, Texts
from reid_audit.support.tables import row_count

# The columns that mark what `--per-query`, `--per-image` and `--review` write.
_OWN_OUTPUTS = ({"row", "ap", "unscored"}, {"side", "row", "phash"}, {"accept", "suggested_id"})


def merge_labels(
    pieces: list[Piece], fits: Callable[[Table], bool], optional: bool, score_files: Collection[str]
) -> tuple[Table, list[Piece]]:
    """The table, and the pieces that gave it. They must agree wherever they overlap.

    `fits` says if a table could label the scores. If `optional`, tables without labels are passed over.
    """
    merged: Table = {}
    used: list[Piece] = []
    origins: dict[str, Piece] = {}
    tables = _candidates(_in_order_of_scores(pieces, score_files), fits, optional)
    for piece, table in sorted(tables, key=lambda found: (not found[0].is_chosen, -len(found[1]))):
        if not row_count(table):
            raise InputError(piece.where, "it holds no rows", "Give one row of labels per image.")
        for column in (each for each in table if each in origins and each in COLUMN_PARTS):
            if not origins[column].is_chosen and not _agree(column, merged[column], table[column]):
                raise rivalry(origins[column], piece)
        added = [column for column in COLUMN_PARTS if column in table and column not in origins]
        if piece.file in score_files and "image" in table:
            # Its names gave the order.
            added = added or ["image"]
        if used and not added:
            continue
        if used and row_count(table) != row_count(merged):
            cause = f"it holds {row_count(table):,} labels, but {used[0].where} holds {row_count(merged):,}"
            raise InputError(piece.where, cause, "Save each label once per image, in one order.")
        # A second table is reported as the source of the column that it adds.
        is_second = any(each.setting == piece.setting for each in used)
        used.append(replace(piece, part=added[0]) if is_second else piece)
        origins = dict.fromkeys(table, piece) | origins
        merged = table | merged
    return merged, used


def _in_order_of_scores(pieces: list[Piece], score_files: Collection[str]) -> list[Piece]:
    """A file of scores may name its images. The tables of those images are then put in its order."""
    inside = [piece for piece in pieces if piece.file in score_files]
    if not 0 < len(inside) < len(pieces):
        return pieces
    named = [piece.columns_if_any["image"] for piece in inside if "image" in piece.columns_if_any]
    if len(named) != 1:
        return pieces
    ordered = []
    for piece in pieces:
        if piece not in inside:
            table = piece.columns_if_any
            images = table.get("image", ())
            # Labels without names could be in either order.
            if len(images) != len(named[0]) or (rows := rows_by_name(table["image"], named[0])) is None:
                return pieces
            piece = replace(piece, load={name: cells[rows] for name, cells in table.items()}.copy)
        ordered.append(piece)
    return ordered


def _candidates(
    pieces: list[Piece], fits: Callable[[Table], bool], optional: bool
) -> list[tuple[Piece, Table]]:
    """The pieces that hold labels. Content decides, unless the name is clear or there is no other file."""
    labels, others, problems = [], [], []
    for piece in pieces:
        try:
            table = piece.columns()
        except InputError as problem:
            if piece.is_chosen or not (
                piece.is_vague or _is_pixels(piece) or (optional and piece.side is None)
            ):
                raise
            problems.append(problem)
            continue
        if piece.part == "id" and len(table) > 1 and not piece.is_chosen:
            # `labels.csv` turns out to hold more than ids.
            piece = replace(piece, part="table")
        if piece.is_chosen or (_holds_labels(piece, table) and not is_own_output(table)):
            labels.append((piece, table))
        elif not piece.is_vague and not is_own_output(table):
            others.append((piece, table))
    plain = [(piece, table) for piece, table in labels if not piece.is_vague]
    # Beside a clearly named file, a vaguely named one competes only if it names a side, as `query_old.csv`
    # does.
    vague = [(piece, table) for piece, table in labels if piece.is_vague and (piece.side or not plain)]
    fitting = [(piece, table) for piece, table in vague if fits(table)]
    if plain or fitting or optional:
        given = {"table", "image"}.union(*(table for _, table in plain + fitting))
        # A side's only file of cameras is kept even if it has too few rows, so that the error names it.
        alone = [(piece, table) for piece, table in vague if piece.side in SIDES and piece.part not in given]
        return plain + fitting + alone
    if problems and not (vague or others):
        raise problems[0]
    # None fits. The longest is returned, so that the error can say what is wrong with it.
    return sorted(vague or others, key=lambda found: row_count(found[1]))[-1:]


def _holds_labels(piece: Piece, table: Table) -> bool:
    if piece.part in table or names_images(table):
        return True
    # A time column proves nothing, since training logs have one too.
    return any(column in table for column in COLUMN_PARTS if column not in ("image", "time", "split"))


def names_images(table: Table) -> bool:
    return "image" in table and holds_names(table["image"].tolist())


def is_own_output(table: Table) -> bool:
    return any(table.keys() >= columns for columns in _OWN_OUTPUTS)


def _is_pixels(piece: Piece) -> bool:
    return piece.part == "image" and getattr(piece.load(), "ndim", 0) > 2


def _agree(column: str, one: Texts, other: Texts) -> bool:
    if column == "image":
        return list(map(file_name, one)) == list(map(file_name, other))
    return len(one) == len(other) and not differ(one, other).any()
