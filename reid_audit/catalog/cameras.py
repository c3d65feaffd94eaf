"""Cameras that are not the benchmark's own, although the ids are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reid_audit.catalog.benchmarks import IDENTITY_SPLITS, Benchmark
from reid_audit.catalog.hashing import IdentityHashes
from reid_audit.model.experiment import Experiment, SideName
from reid_audit.model.labels import BLANK, Codes
from reid_audit.support.arrays import Ints, Texts

_MOST_CAMERAS = 100


@dataclass(frozen=True, eq=False)
class ForeignCameras:
    official: Benchmark
    # A clause, as in "the cameras are numbered for each side on its own".
    cause: str
    # Both sides' camera cells, with which the official hash holds again. None if they cannot be recovered.
    corrected: dict[SideName, Texts] | None = None


def foreign_cameras(experiment: Experiment) -> ForeignCameras | None:
    """None also if there are no cameras, or only one. Another finding then says that the rule is off."""
    splits = [each for each in IDENTITY_SPLITS if each.queries == len(experiment.query)]
    if not splits or not experiment.has("camera") or len((cameras := experiment.codes("camera")).names) < 2:
        return None
    hashes = IdentityHashes(experiment)
    split = next((each for each in splits if each.hashes and each.hashes.ids == hashes.ids), None)
    if split is None or split.hashes is None:
        return None
    standing = hashes.cameras(cameras.query, cameras.gallery)
    if standing in (split.hashes.cameras, split.hashes.locations):
        return None
    for query in _renumberings(experiment.codes("id"), cameras):
        if hashes.cameras(query, cameras.gallery) == split.hashes.cameras:
            names = np.array(cameras.names, dtype=object)
            corrected: dict[SideName, Texts] = {
                "query": names[query],
                "gallery": experiment.gallery.column("camera"),
            }
            return ForeignCameras(split, "the cameras are numbered for each side on its own", corrected)
    if standing == split.hashes.one_digit_cameras:
        return ForeignCameras(split, "only the first digit of each camera was read")
    return ForeignCameras(split, "the cameras group the images differently")


def _renumberings(ids: Codes, cameras: Codes) -> Iterator[Ints]:
    """Guesses at the queries' cameras in the gallery's numbering: by order, and by the people seen."""
    if len(cameras.names) > _MOST_CAMERAS or (cameras.query == BLANK).any():
        return
    own, position = np.unique(cameras.query, return_inverse=True)
    theirs = np.unique(cameras.gallery[cameras.gallery != BLANK])
    if len(own) == len(theirs):
        yield theirs[position]
    saw = np.zeros((2, len(cameras.names) + 1, len(ids.names) + 1))
    saw[0, cameras.query, ids.query] = saw[1, cameras.gallery, ids.gallery] = 1
    query, gallery = saw[0, own], saw[1, theirs]
    both = query @ gallery.T
    jaccard = both / (query.sum(axis=1)[:, None] + gallery.sum(axis=1) - both)
    if len(own) <= len(theirs):
        from scipy.optimize import linear_sum_assignment

        yield theirs[linear_sum_assignment(jaccard, maximize=True)[1]][position]
