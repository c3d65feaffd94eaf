"""Scores saved as text may name their rows and columns. Those names say which image each one is."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import NamedMatrix
from reid_audit.formats.tables.columns import holds_images
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import as_texts, canonical_label, differ
from reid_audit.model.names import file_name, rows_by_name
from reid_audit.reading.pieces import Piece
from reid_audit.reading.roles import Draft, Roles
from reid_audit.reading.vocabulary import MATRICES
from reid_audit.support.arrays import Ints, Texts


def align_by_margins(roles: Roles) -> Roles:
    """Puts the matrix and the features in the order of the labels. A side with none gets the names."""
    for piece in roles.used:
        if piece.part == "features" and piece.side in SIDES and (names := _margins(piece)[0]) is not None:
            draft = roles.drafts[piece.side]
            if (rows := _order(piece, names, draft, roles)) is not None:
                roles = roles.with_features(piece.side, piece.numbers()[rows], draft.feature_source)
        elif piece.part in MATRICES and any(names is not None for names in _margins(piece)):
            roles = _with_matrix_aligned(roles, piece)
    return roles


def unused_margins(roles: Roles) -> list[str]:
    """The row and column names that match no column of the labels."""
    return [
        f"the {axis} names of {piece.name}"
        for piece in roles.used
        if piece.part in MATRICES
        for axis, names in zip(("row", "column"), _margins(piece), strict=True)
        if names is not None and all(_rows(names, roles.drafts[side]) is None for side in SIDES)
    ]


def _with_matrix_aligned(roles: Roles, piece: Piece) -> Roles:
    matrix, values, margins = roles.matrix, piece.numbers(), _margins(piece)
    assert matrix is not None
    if matrix.shape != values.shape or roles.one_set:
        # All pairs were stored, so one margin names both axes.
        named = next(names for names in margins if names is not None)
        margins = [named if names is None else names for names in margins]
    if _sides_named(margins[::-1], roles) > _sides_named(margins, roles):
        values, margins = values.T, margins[::-1]
    for axis, (side, names) in enumerate(zip(SIDES, margins, strict=True)):
        draft = roles.drafts[side]
        if names is None:
            continue
        if (order := _order(piece, names, draft, roles)) is not None:
            values = values.take(order, axis)
            roles = replace(roles, matrix=replace(matrix, values=values))
        elif holds_images(names.tolist()) and draft.rows in (0, len(names)):
            roles = roles.with_columns(side, {"image": names}, piece.where)
    return roles


def _sides_named(margins: list[Texts | None], roles: Roles) -> int:
    pairs = zip(margins, SIDES, strict=True)
    return sum(names is not None and _rows(names, roles.drafts[side]) is not None for names, side in pairs)


def _margins(piece: Piece) -> list[Texts | None]:
    """The names of the piece's rows and columns. Names that only count them are left out."""
    loaded = piece.load()
    margins = (loaded.row_names, loaded.column_names) if isinstance(loaded, NamedMatrix) else (None, None)
    return [
        None if not names or names == [str(at + 1) for at in range(len(names))] else as_texts(names)
        for names in margins
    ]


def _rows(names: Texts, draft: Draft) -> Ints | None:
    """Where each label row stands among the names, by the first column that tells."""
    columns = sorted(draft.table, key=lambda column: column != "image")
    for cells in (draft.table[column] for column in columns):
        if len(cells) == len(names) and not differ(cells, names).any():
            return np.arange(len(names))
        if len(set(cells)) == len(cells) and (rows := rows_by_name(names, cells)) is not None:
            return rows
    return None


def _order(piece: Piece, names: Texts, draft: Draft, roles: Roles) -> Ints | None:
    """Where each label row stands among the names. None if the names are unrelated to the labels."""
    if (rows := _rows(names, draft)) is not None:
        both = sum(roles.drafts[side].rows for side in SIDES)
        if len(names) not in (draft.rows, both, roles.drafts[None].rows):
            # Leaving gallery images out would raise the figure.
            cause = f"it names {np.delete(names, rows)[0]}, which {draft.label_source} does not"
            raise InputError(piece.where, cause, "Give every image a row of labels.")
        return rows
    if "image" in draft.table and holds_images(names.tolist()):
        known = set(map(file_name, names))
        missing = [name for name in draft.table["image"] if file_name(name) not in known]
        cause = f"it does not name {missing[0]}" if missing else "an image is named twice"
        raise InputError(piece.where, cause, f"Name each image of {draft.label_source} once.")
    if sorted(map(canonical_label, names)) == sorted(map(canonical_label, draft.table.get("id", ()))):
        cause = f"it is headed by the ids of {draft.label_source}, but in another order"
        raise InputError(piece.where, cause, "Save both in one order, or head it with the images' names.")
    return None
