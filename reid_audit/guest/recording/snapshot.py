"""Writes the inputs of one call to the spool, before the evaluator can change them."""

import hashlib
import json
import os
from typing import Any, Dict, List

import numpy as np

from ..arrays import blocks, fingerprint, shape_of, spread, to_numpy, write_rows
from . import spool
from .arguments import SIDES, Evaluation
from .features import as_places, find_features
from .pictures import find_paths

LABELS_FILE = "labels.json"
_SAMPLED_ROWS = 16
# By chance, the matches lie halfway down their lists.
_WRONG_END = 0.7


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
            self.write_array(
                "scores" if _belies_its_name(evaluation) else evaluation.kind, evaluation.ranking
            )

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


def _belies_its_name(evaluation: Evaluation) -> bool:
    """Whether the matches lie clearly at the wrong end, as when `distmat` holds similarities."""
    if evaluation.positives is not None:
        return False
    query_ids, gallery_ids = (list(map(str, evaluation.tables[side]["id"])) for side in SIDES)
    rows = spread(len(query_ids), _SAMPLED_ROWS)
    places = to_numpy(evaluation.ranking[rows]).argsort(axis=1).argsort(axis=1) / len(gallery_ids)
    of_matches = places[np.array(query_ids)[rows, None] == np.array(gallery_ids)]
    from_best = of_matches if evaluation.kind == "distances" else 1 - of_matches
    return bool(from_best.size and from_best.mean() > _WRONG_END)
