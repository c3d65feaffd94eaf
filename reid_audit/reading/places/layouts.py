"""The place layouts whose own tables give the labels, and the prediction file that stands in for scores."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.places import Predictions
from reid_audit.model.protocol import Protocol
from reid_audit.reading.folder import Folder
from reid_audit.reading.pieces import OTHER, Piece
from reid_audit.reading.places import msls
from reid_audit.reading.places.ground_truth import gives_positions
from reid_audit.reading.places.ranked_lists import (
    RankedLists,
    RankedRows,
    could_be_ranked_rows,
    read_ranked_lists,
)
from reid_audit.reading.roles import Roles
from reid_audit.reading.vocabulary import GROUND_TRUTH, MATRICES, SCORES
from reid_audit.support.tables import row_count


@dataclass(frozen=True)
class PlaceLayout:
    """Empty for an experiment about identities."""

    root: Path = Path()
    # The official MSLS folders.
    cities: dict[str, Path] = field(default_factory=dict)
    # Sequences laid out as MSLS's flat variant.
    is_flat: bool = False
    predictions: RankedLists | None = None

    def still_needed(self, pieces: list[Piece]) -> list[Piece]:
        """The pieces that neither the layout's tables nor the predictions take the place of."""
        if self.cities or self.is_flat:
            pieces = [
                replace(piece, side=None) if piece.side == "test" else piece
                for piece in pieces
                if not piece.is_labels
            ]
        elif not any(piece.is_labels or piece.part == "positives" for piece in pieces):
            pieces = [
                replace(piece, part="table", is_vague=False) if _holds_poses(piece) else piece
                for piece in pieces
            ]
        # Descriptors still show how many rows each side has, which an array of gallery rows does not.
        replaced = {Predictions: SCORES, RankedRows: MATRICES}.get(type(self.predictions), ())
        # seqNet's ground truth has GPS fixes beside the positions that it scores by.
        placed = {piece.side for piece in pieces if piece.part == "utm"}
        return [
            piece
            for piece in pieces
            if piece.part not in replaced and not (piece.part == "coordinates" and piece.side in placed)
        ]


def _holds_poses(piece: Piece) -> bool:
    """Headers such as x and y make a table the labels only where there are no others."""
    is_spare = piece.part == OTHER and piece.is_table_file and not piece.is_output
    return is_spare and gives_positions(piece.columns_if_any)


def find_layout(
    folder: Folder, pieces: list[Piece], given: object, declaration: Declaration, encoding: str | None
) -> PlaceLayout:
    """`given` is the file or the array of ranked lists that the user chose, if any."""
    if given is None:
        predictions = _found_lists(folder, pieces, declaration, encoding)
    else:
        predictions = read_ranked_lists(given, encoding)
    labels = [piece for piece in pieces if piece.is_labels]
    if any(piece.is_chosen or ("/" not in piece.name and not piece.is_vague) for piece in labels):
        return PlaceLayout(predictions=predictions)
    cities = msls.city_folders(folder.path, folder.folders)
    return PlaceLayout(folder.path, cities, msls.FLAT_FOLDER in folder.folders, predictions)


def with_layout_labels(roles: Roles, layout: PlaceLayout, protocol: Protocol) -> Roles:
    root, predictions = layout.root, layout.predictions
    if layout.cities:
        if isinstance(predictions, Predictions) and not protocol.cities:
            protocol = replace(protocol, cities=msls.predicted_cities(root, layout.cities, predictions))
        cities, tables = msls.official_tables(
            root,
            layout.cities,
            protocol,
            lambda tables: isinstance(predictions, Predictions) or _fit(roles, predictions, tables),
        )
        title = f"MSLS, {', '.join(cities)}"
        sources = dict.fromkeys(tables, layout.cities[cities[0]] if len(cities) == 1 else root)
    elif layout.is_flat:
        split, tables = msls.flat_tables(
            root,
            Path(roles.drafts[None].feature_source).name,
            lambda tables: _fit(roles, predictions, tables),
        )
        title = f"{msls.FLAT_FOLDER}/{split}.csv"
        sources = {side: root / msls.FLAT_FOLDER / f"{side or split}.csv" for side in tables}
    else:
        return roles
    for side, table in tables.items():
        roles = roles.with_labels(side, table, str(sources[side]))
    return replace(roles, layout=title)


def _fit(roles: Roles, predictions: RankedLists | None, tables: msls.Tables) -> bool:
    if isinstance(predictions, Predictions):
        asked = {line.query.partition(",")[0] for line in predictions.lines}
        return 2 * len(asked.intersection(tables[None].get("key", ()))) > len(asked)
    rows = {side: row_count(table) for side, table in tables.items()}
    if predictions is not None and not roles.has_scores:
        return len(predictions.rows) == rows.get("query", rows.get(None))
    if not roles.sizes("query") and None not in rows:
        return sum(rows.values()) in roles.sizes(None)
    return all(size in roles.sizes(side) for side, size in rows.items())


def _found_lists(
    folder: Folder, pieces: list[Piece], declaration: Declaration, encoding: str | None
) -> RankedLists | None:
    """An array of ranked rows is scored in place of descriptors, as a matrix is.

    A text file is taken only where there are no scores, since `fix` writes one beside the descriptors.
    """
    is_places = _is_about_places(folder, pieces, declaration)
    arrays = [piece for piece in pieces if is_places and could_be_ranked_rows(piece)]
    texts = [] if any(piece.part in SCORES for piece in pieces) else prediction_files(folder)
    names = [*(piece.name for piece in arrays), *texts]
    if len(names) > 1:
        cause = f"both {names[0]} and {names[1]} could be the predictions"
        raise InputError(folder.path, cause, "Choose with --predictions.")
    if arrays:
        return RankedRows(arrays[0].where, np.asarray(arrays[0].load()))
    return read_ranked_lists(folder.path / texts[0], encoding) if texts else None


def prediction_files(folder: Folder) -> list[str]:
    return [
        name for name in folder.files if "predict" in name.lower() and name.lower().endswith((".csv", ".txt"))
    ]


def _is_about_places(folder: Folder, pieces: list[Piece], declaration: Declaration) -> bool:
    """Beside identities, an array of predictions is more likely to hold classes than gallery rows."""
    if not any(map(could_be_ranked_rows, pieces)):
        return False
    tables = [piece.columns_if_any for piece in pieces if piece.is_labels]
    return not any("camera" in table for table in tables) and bool(
        any(piece.part in GROUND_TRUTH for piece in pieces)
        or any(map(gives_positions, tables))
        or declaration.protocol.reach
        or msls.city_folders(folder.path, folder.folders)
    )
