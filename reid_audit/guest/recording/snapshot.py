"""Writes the inputs of one call to the spool, before the evaluator can change them."""

import hashlib
import json
import os
from typing import Any, Dict, List

from . import spool
from .arguments import SIDES, Evaluation
from .arrays import blocks, fingerprint, shape_of, write_rows
from .features import as_places, find_features
from .pictures import find_paths

LABELS_FILE = "labels.json"


class Snapshot:
    """A folder in the spool, and what tells this evaluation from others."""

    def __init__(self) -> None:
        self.folder = spool.new_folder()
        self.metric = ""
        self.fingerprints: Dict[str, int] = {}
        self.labels = ""
        # The labels, and what else tells one trial from another.
        self.split = ""
        self.shape = (0, 0)

    def write_scores(self, evaluation: Evaluation, nearby: List[Any]) -> None:
        """The features if they give the evaluator's matrix, or else the matrix itself."""
        for name in list(self.fingerprints):
            os.remove(self._path(name))
            del self.fingerprints[name]
        found = find_features(evaluation, nearby) if evaluation.kind else None
        if found:
            evaluation.features, self.metric = dict(zip(SIDES, found)), found[2]
        for side, features in evaluation.features.items():
            self.write_array(f"{side}_features", features)
        if evaluation.kind == "indices" and not found:
            places = (as_places(block, evaluation.shape[1]) for block in blocks(evaluation.ranking))
            write_rows(self._path("distances"), evaluation.shape, places)
            self.fingerprints["distances"] = fingerprint(evaluation.ranking)
        elif evaluation.kind and not found:
            self.write_array(evaluation.kind, evaluation.ranking)

    def write_array(self, name: str, array: Any) -> None:
        write_rows(self._path(name), shape_of(array), blocks(array))
        self.fingerprints[name] = fingerprint(array)

    def write_labels(self, evaluation: Evaluation, listings: List[Any]) -> None:
        tables = {side: dict(table) for side, table in evaluation.tables.items()}
        for side, paths in find_paths(evaluation, listings).items():
            tables[side]["image"] = paths
        with open(os.path.join(self.folder, LABELS_FILE), "w") as file:
            file.write(json.dumps({**tables, "positives": evaluation.positives}))
        # Sorted, since a loader that shuffles gives the same test in another order.
        rows = [sorted(map(repr, zip(*table.values()))) for table in tables.values()]
        self.labels = hashlib.sha256(repr((rows, evaluation.positives)).encode()).hexdigest()[:16]
        self.shape = evaluation.shape

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name + ".npy")
