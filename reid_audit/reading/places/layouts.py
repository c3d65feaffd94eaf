"""The place layouts whose own tables give the labels, and the prediction file that stands in for scores."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.model.places import Predictions
from reid_audit.model.protocol import Protocol
from reid_audit.reading.folder import Folder
from reid_audit.reading.merging import row_count
from reid_audit.reading.pieces import Piece
from reid_audit.reading.places import msls
from reid_audit.reading.places.prediction_file import read_predictions
from reid_audit.reading.roles import Roles
from reid_audit.reading.vocabulary import SCORES


@dataclass(frozen=True)
class PlaceLayout:
    """Empty for an experiment about identities."""

    root: Path = Path()
    # The official MSLS folders.
    cities: dict[str, Path] = field(default_factory=dict)
    # Sequences laid out as MSLS's flat variant.
    is_flat: bool = False
    predictions: Predictions | None = None

    def still_needed(self, pieces: list[Piece]) -> list[Piece]:
        """The pieces that neither the layout's tables nor the predictions take the place of."""
        if self.cities or self.is_flat:
            pieces = [
                replace(piece, side=None) if piece.side == "test" else piece
                for piece in pieces
                if not piece.is_labels
            ]
        return [piece for piece in pieces if self.predictions is None or piece.part not in SCORES]


def find_layout(folder: Folder, pieces: list[Piece], prediction_file: Path | None) -> PlaceLayout:
    if prediction_file is None and not any(piece.part in SCORES for piece in pieces):
        prediction_file = _prediction_file(folder)
    predictions = None if prediction_file is None else read_predictions(prediction_file)
    labels = [piece for piece in pieces if piece.is_labels]
    if any(piece.is_chosen or ("/" not in piece.name and not piece.is_vague) for piece in labels):
        return PlaceLayout(predictions=predictions)
    cities = msls.city_folders(folder.path, folder.folders)
    return PlaceLayout(folder.path, cities, msls.FLAT_FOLDER in folder.folders, predictions)


def with_layout_labels(roles: Roles, layout: PlaceLayout, protocol: Protocol) -> Roles:
    root, predictions = layout.root, layout.predictions
    if layout.cities:
        if predictions is not None and not protocol.cities:
            protocol = replace(protocol, cities=msls.predicted_cities(root, layout.cities, predictions))
        cities, tables = msls.official_tables(
            root, layout.cities, protocol, lambda tables: predictions is not None or _fit(roles, tables)
        )
        title = f"MSLS, {', '.join(cities)}"
        sources = dict.fromkeys(tables, layout.cities[cities[0]] if len(cities) == 1 else root)
    elif layout.is_flat:
        split, tables = msls.flat_tables(
            root,
            Path(roles.drafts[None].feature_source).name,
            lambda tables: _fit(roles, tables) if predictions is None else _are_asked(predictions, tables),
        )
        title = f"{msls.FLAT_FOLDER}/{split}.csv"
        sources = {side: root / msls.FLAT_FOLDER / f"{side or split}.csv" for side in tables}
    else:
        return roles
    for side, table in tables.items():
        roles = roles.with_labels(side, table, str(sources[side]))
    return replace(roles, layout=title)


def _fit(roles: Roles, tables: msls.Tables) -> bool:
    rows = {side: row_count(table) for side, table in tables.items()}
    if not roles.sizes("query") and None not in rows:
        return sum(rows.values()) in roles.sizes(None)
    return all(size in roles.sizes(side) for side, size in rows.items())


def _are_asked(predictions: Predictions, tables: msls.Tables) -> bool:
    asked = {line.query.partition(",")[0] for line in predictions.lines}
    return 2 * len(asked.intersection(tables[None].get("key", ()))) > len(asked)


def _prediction_file(folder: Folder) -> Path | None:
    names = [
        name for name in folder.files if "predict" in name.lower() and name.lower().endswith((".csv", ".txt"))
    ]
    if len(names) > 1:
        raise InputError(
            folder.path,
            f"both {names[0]} and {names[1]} could be the predictions",
            "Choose with --predictions.",
        )
    return folder.path / names[0] if names else None
