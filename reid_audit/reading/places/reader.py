"""The steps that place recognition adds to opening an experiment."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import as_texts
from reid_audit.reading.folder import Folder
from reid_audit.reading.gathering import Gathered
from reid_audit.reading.merging import row_count
from reid_audit.reading.pieces import Piece, rivalry
from reid_audit.reading.places import msls
from reid_audit.reading.places.at_names import columns_from_at_names
from reid_audit.reading.places.ground_truth import PlaceInputs, has_place_columns, index_lists
from reid_audit.reading.places.prediction_file import read_predictions
from reid_audit.reading.vocabulary import GROUND_TRUTH, SCORES
from reid_audit.support.arrays import Ints


class PlaceReader:
    """For an experiment about identities, it changes nothing."""

    def __init__(
        self, declaration: Declaration, folder: Folder | None = None, predictions: Path | None = None
    ) -> None:
        self._declaration, self._folder, self._predictions = declaration, folder, predictions
        self._held: list[Piece] = []
        self._cities: dict[str, Path] = {}
        self.inputs = PlaceInputs()
        # For the report: which files gave the labels of a known layout.
        self.layout = ""

    def before_gathering(self, pieces: list[Piece]) -> list[Piece]:
        """Holds back the ground truth, and whatever a layout or a prediction file takes the place of."""
        folder = self._folder
        self._held = [piece for piece in pieces if piece.part in (*GROUND_TRUTH, "rows")]
        pieces = [piece for piece in pieces if piece.part not in GROUND_TRUTH]
        if folder is None:
            return pieces
        if not any(
            piece.is_labels and (piece.is_chosen or ("/" not in piece.name and not piece.is_vague))
            for piece in pieces
        ):
            self._cities = msls.city_folders(folder.path, folder.folders)
            self.inputs = PlaceInputs(
                is_msls=bool(self._cities), is_sequences=msls.FLAT_FOLDER in folder.folders
            )
            if self.inputs.is_msls or self.inputs.is_sequences:
                pieces = [
                    replace(piece, side=None) if piece.side == "test" else piece
                    for piece in pieces
                    if not piece.is_labels
                ]
        if self._predictions is None and not any(piece.part in SCORES for piece in pieces):
            self._predictions = _prediction_file(folder)
        if self._predictions is not None:
            self.inputs = replace(self.inputs, predictions=read_predictions(self._predictions))
            pieces = [piece for piece in pieces if piece.part not in SCORES]
        return pieces

    def add_layout(self, gathered: Gathered) -> None:
        if self._folder is None or not (self.inputs.is_msls or self.inputs.is_sequences):
            return
        root = self._folder.path
        if self._cities:
            protocol, predictions = self._declaration.protocol, self.inputs.predictions
            if predictions is not None and not protocol.cities:
                protocol = replace(protocol, cities=msls.predicted_cities(root, self._cities, predictions))
            cities, tables = msls.official_tables(
                root,
                self._cities,
                protocol,
                lambda tables: predictions is not None or self._fit(gathered, tables),
            )
            self.layout = f"MSLS, {', '.join(cities)}"
            sources = {
                side: str(self._cities[cities[0]]) if len(cities) == 1 else str(root) for side in tables
            }
        else:
            named = Path(gathered.drafts[None].feature_source).name
            split, tables = msls.flat_tables(root, named, lambda tables: self._fit(gathered, tables))
            self.layout = f"{msls.FLAT_FOLDER}/{split}.csv"
            sources = {side: str(root / msls.FLAT_FOLDER / f"{side or split}.csv") for side in tables}
        for side, table in tables.items():
            gathered.drafts[side].table, gathered.drafts[side].label_source = table, sources[side]

    def _fit(self, gathered: Gathered, tables: msls.Tables) -> bool:
        if (predictions := self.inputs.predictions) is not None:
            asked = {line.query.partition(",")[0] for line in predictions.lines}
            return 2 * len(asked.intersection(tables[None].get("key", ()))) > len(asked)
        rows = {side: row_count(table) for side, table in tables.items()}
        if not gathered.sizes("query") and None not in rows:
            return sum(rows.values()) in gathered.sizes(None)
        return all(size in gathered.sizes(side) for side, size in rows.items())

    def add_ground_truth(self, gathered: Gathered) -> None:
        """Also labels the sides that have no other labels, and cuts one array of both."""
        drafts = gathered.drafts
        tables = [draft.table for draft in drafts.values() if draft.table]
        has_coordinates = any(
            has_place_columns(table) or ("image" in table and columns_from_at_names(table["image"][:50]))
            for table in tables
        )
        if any("id" in table for table in tables) and not has_coordinates:
            return
        unnamed = (each for each in gathered.used.values() if each.part == "coordinates")
        self.inputs = replace(
            self.inputs,
            unnamed_axes=next((each for each in unnamed if not isinstance(each.load(), dict)), None),
        )
        positives = self._positives(gathered)
        threshold = None if positives and not has_coordinates else self._one(gathered, "threshold")
        if threshold is not None:
            self.inputs = replace(self.inputs, threshold=_distance(threshold))
        if not (positives or has_coordinates or self._declaration.settings.get("tolerance") is not None):
            return
        self._cut_database_first(gathered, positives)
        if positives and (chosen := self._one(gathered, "rows")):
            positives = self._for_chosen_queries(gathered, positives, chosen)
        self.inputs = replace(self.inputs, positives=positives or None)
        shape = gathered.matrix.shape if gathered.matrix else ()
        shape = shape[::-1] if shape and positives and shape[0] != len(positives) else shape
        for side, stored in zip(SIDES, shape or (0, 0), strict=True):
            draft = drafts[side]
            if (
                not draft.table
                and not drafts[None].table
                and (rows := stored if draft.features is None else len(draft.features))
            ):
                draft.table = {
                    "row": as_texts(np.arange(len(positives) if positives and side == "query" else rows))
                }
                draft.label_source = self.inputs.positives_source or "the row numbers"

    def _positives(self, gathered: Gathered) -> list[Ints]:
        if (piece := self._one(gathered, "positives")) is None:
            return []
        self.inputs = replace(self.inputs, positives_source=piece.where)
        return index_lists(np.asarray(piece.load()), piece.where)

    def _one(self, gathered: Gathered, part: str) -> Piece | None:
        # Text files of that name are other things, such as VeRi's gt_index.txt.
        rivals = [
            piece
            for piece in self._held
            if piece.part == part
            and piece.side != "gallery"
            and Path(piece.name.partition(":")[0]).suffix.lower() in ("", *ARRAY_SUFFIXES)
        ]
        rivals = [replace(piece, side="query" if part == "rows" else None) for piece in rivals]
        if len(rivals) > 1:
            raise rivalry(rivals[0], rivals[1])
        gathered.used |= {piece.setting: piece for piece in rivals}
        return rivals[0] if rivals else None

    def _cut_database_first(self, gathered: Gathered, positives: list[Ints]) -> None:
        """As gsv-cities and the geo-localization benchmark hold their descriptors."""
        whole, query, gallery = (gathered.drafts[side] for side in (None, *SIDES))
        if (
            whole.features is None
            or whole.table
            or gathered.query_count is not None
            or not (gallery.rows or positives)
        ):
            return
        cut = gallery.rows or len(whole.features) - len(positives)
        if 0 < cut < len(whole.features):
            gallery.features, query.features = whole.features[:cut], whole.features[cut:]
            gallery.feature_source = query.feature_source = whole.feature_source
            whole.features, gathered.division = None, f"the first {cut:,} rows are the database"

    def _for_chosen_queries(self, gathered: Gathered, positives: list[Ints], chosen: Piece) -> list[Ints]:
        """gsv-cities lists MSLS's positives only for the queries that `qIdx` picks."""
        rows, query = (
            np.concatenate(index_lists(np.asarray(chosen.load()), chosen.where)),
            gathered.drafts["query"],
        )
        stored = gathered.sizes("query")
        total = query.rows or min((size for size in stored if size > rows.max()), default=len(rows))
        if len(rows) != len(positives) or (rows.max() >= total and len(rows) not in stored):
            raise InputError(
                chosen.where,
                "it does not pick one query for each list of positives",
                "Give the two files of one split.",
            )
        self.inputs = replace(self.inputs, is_msls=True)
        if len(rows) in stored:
            query.table = (
                {name: cells[rows] for name, cells in query.table.items()}
                if query.rows > rows.max()
                else query.table
            )
            return positives
        by_row = dict(zip(rows.tolist(), positives, strict=True))
        return [by_row.get(row, rows[:0]) for row in range(total)]


def _distance(piece: Piece) -> float:
    array = np.asarray(piece.load())
    if array.size != 1 or array.dtype.kind not in "iuf" or not 0 <= array.item() <= 1e6:
        raise InputError(
            piece.where, "the threshold is not one distance", "Save it as one number, or pass --radius."
        )
    return float(array.item())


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
