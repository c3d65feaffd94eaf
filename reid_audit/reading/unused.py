"""Accounts for the input: each column, array and label file that is not used is listed."""

import re
from collections.abc import Sequence
from pathlib import Path

from reid_audit.formats.tables.columns import COLUMN_PARTS, SIDE_COLUMNS
from reid_audit.images.visibility import occlusion_columns
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL, THIRD_AXIS
from reid_audit.model.names import bare_name
from reid_audit.model.unused import Unused
from reid_audit.reading.discovery import FoundPieces
from reid_audit.reading.extra_columns import may_add_columns
from reid_audit.reading.margins import unused_margins
from reid_audit.reading.merging import is_own_output
from reid_audit.reading.piece_reader import file_meaning
from reid_audit.reading.pieces import OTHER, Piece
from reid_audit.reading.places.ground_truth import PLACE_COLUMNS
from reid_audit.reading.roles import Roles
from reid_audit.reading.split_columns import split_under_another_header

_POSITIONS = {*PLANAR, *SPHERICAL, "city", THIRD_AXIS}
_ALWAYS_USED = set(COLUMN_PARTS) - _POSITIONS
_PLACE_LABELS = {"key", "zone", "frame", "pano", *PLACE_COLUMNS}
_SIDE_NAME = re.compile(r"(?i)quer[yi]|probe|gallery")
# An unreadable file of these kinds, whose name says nothing, is probably a model or a note.
_SELDOM_LABELS = (".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".txt", ".csv", ".tsv")


def account_for(found: FoundPieces, roles: Roles, experiment: Experiment, declaration: Declaration) -> Unused:
    columns = _unused_columns(roles, experiment, declaration)
    pieces = _unused_pieces(found.pieces, roles, columns)
    names = [
        # A column that came from a file of its own is listed by that file's name.
        *(_header(column) for column in columns if column not in roles.extra_columns),
        *(_name(piece, roles.used) for piece in pieces),
        *(piece.name for piece in found.displaced if piece.name not in roles.names.values()),
        *unused_margins(roles),
    ]
    labels = list(filter(may_add_columns, pieces))
    return Unused(
        tuple(dict.fromkeys(names)),
        tuple(filter(experiment.has, columns)),
        tuple(each.problem for each in labels if _may_hold_labels(each) and each.problem),
        tuple(each.name for each in labels if _may_hold_cameras(each, experiment)),
        (*filter(_SIDE_NAME.search, columns), *(each.name for each in labels if _may_mark_sides(each))),
    )


def _unused_columns(roles: Roles, experiment: Experiment, declaration: Declaration) -> list[str]:
    header, stands_for = split_under_another_header(roles.drafts[None])
    used = {*_ALWAYS_USED, *declaration.protocol.columns, header}
    used.update(SIDES if "is_query" in stands_for else ())
    # Where each side has a table of its own, a split column that varies within it divides nothing.
    if not roles.drafts[None].table and len(set(experiment.query.column("split"))) > 1:
        used.remove("split")
    # Sides with no other labels are numbered under this name.
    if any(len(set(side.column("row"))) == len(side) for _, side in experiment.sides()):
        used.add("row")
    occlusion = {name for _, side in experiment.sides() for name in occlusion_columns(side.table)}

    def is_used(column: str) -> bool:
        if experiment.places is None:
            return column in used or column in occlusion
        return column in used | _POSITIONS | _PLACE_LABELS or column.startswith("subtask_")

    sides = (experiment.query, experiment.gallery, experiment.train, experiment.multi_query)
    columns = dict.fromkeys(column for side in sides if side is not None for column in side.table)
    return [column for column in columns if not is_used(column)]


def _unused_pieces(pieces: Sequence[Piece], roles: Roles, unused_columns: list[str]) -> list[Piece]:
    others = {piece.name for piece in roles.used if not piece.is_labels}
    labels = {piece.name for piece in roles.used if piece.is_labels}
    labels.update(*(names for column, names in roles.extra_columns.items() if column not in unused_columns))

    has_feature_files = any(setting.endswith("features") for setting in roles.folders)
    drafts = roles.drafts.values() if has_feature_files else ()
    images = {bare_name(image) for draft in drafts for image in draft.table.get("image", ())}

    # A known layout reads its own tables.
    layout_tables = tuple(each.label_source for each in roles.drafts.values() if roles.layout and each.table)

    def is_used(piece: Piece) -> bool:
        if bare_name(piece.name) in images or ("/" in piece.name and piece.where.startswith(layout_tables)):
            return True
        if piece.is_labels or piece.part == OTHER:
            return piece.name in labels or (piece.is_table_file and is_own_output(piece.columns_if_any))
        return piece.name in others

    return [piece for piece in pieces if not is_used(piece)]


def _may_hold_cameras(piece: Piece, experiment: Experiment) -> bool:
    """An array that is named as cameras may have several numbers for each image, as a one-hot code has."""
    if piece.part != "camera" or piece.problem or piece.columns_if_any:
        return "camera" in piece.columns_if_any
    sizes = len(experiment.query), len(experiment.gallery)
    return not {*sizes, sum(sizes)}.isdisjoint(getattr(piece.load(), "shape", ()))


def _may_mark_sides(piece: Piece) -> bool:
    is_array_of_a_side = piece.is_array_file and piece.side in SIDES and _SIDE_NAME.search(piece.name)
    return bool(is_array_of_a_side or piece.columns_if_any.keys() & SIDE_COLUMNS)


def _header(column: str) -> str:
    """The header as the user wrote it. A column that lost its part to another is kept as `other_id` or so."""
    plain = column.removeprefix("other_")
    return plain if plain in COLUMN_PARTS else column


def _name(piece: Piece, used: Sequence[Piece]) -> str:
    is_part_of_a_table = any(each.name == piece.name for each in used)
    return f"the numbered columns of {piece.name}" if is_part_of_a_table else piece.name


def _may_hold_labels(piece: Piece) -> bool:
    if piece.is_labels or piece.side in SIDES or file_meaning(piece.file).names_labels:
        return True
    if Path(piece.file).suffix.lower() not in _SELDOM_LABELS:
        return True
    return piece.is_table_file and piece.problem is not None and "--encoding" in piece.problem.remedy
