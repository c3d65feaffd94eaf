"""Compares one side with the hashes that `save` recorded for it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reid_audit.plugin import Experiment, Ints, SideName, record


@dataclass(frozen=True, eq=False)
class Drift:
    # "labels", "features", or both.
    what: str
    rows: Ints
    # The feature row that belongs to each label row, if rows have only moved.
    order: Ints | None


def compare_with_record(experiment: Experiment, name: SideName, sha256: Mapping[str, str]) -> Drift | None:
    """None while every row pairs labels and features as recorded, even if both files were sorted or cut."""
    recorded = experiment.record.hashes.get(name, {}) if experiment.record else {}
    changed = [
        part for part, digest in sha256.items() if part in recorded and digest != recorded[part].sha256
    ]
    if not changed or "labels" not in recorded:
        return None
    side, what = experiment.side(name), " and ".join(changed)
    labels_then, labels_now = recorded["labels"].rows, record.row_hashes(record.label_lines(side.table))
    if "features" in recorded and side.features is not None:
        features_then, features_now = recorded["features"].rows, record.row_hashes(side.features)
    else:
        # A matrix is not hashed, so its rows are taken to be where they were.
        features_then = np.arange(len(labels_then), dtype=np.uint64)
        features_now = np.arange(experiment.score_rows(name), dtype=np.uint64)
    if len(labels_then) != len(features_then) or len(labels_now) != len(features_now):
        return Drift(what, np.arange(len(side)), None)
    pairs_then, pairs_now = (
        labels_then + np.uint64(3) * features_then,
        labels_now + np.uint64(3) * features_now,
    )
    rows = np.flatnonzero(~np.isin(pairs_now, pairs_then))
    if not rows.size:
        return None
    saved_row, feature_row = _positions(labels_now, labels_then), _positions(features_then, features_now)
    return Drift(what, rows, None if saved_row is None or feature_row is None else feature_row[saved_row])


def _positions(items: Ints, among: Ints) -> Ints | None:
    """Where each item stands in another order of the same items; None if it is not just another order."""
    by_item, by_other = np.argsort(items, kind="stable"), np.argsort(among, kind="stable")
    return by_other[np.argsort(by_item)] if np.array_equal(items[by_item], among[by_other]) else None
