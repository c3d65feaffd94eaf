"""Hashes of a split. They stay the same in any row order, and when ids or cameras are renumbered."""

import hashlib

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK
from reid_audit.support.arrays import Bools, Ints


def split_fingerprint(experiment: Experiment, kept_gallery: Bools, with_cameras: bool) -> str:
    """A hash of who was seen by which camera."""
    ids, cameras = experiment.codes("id"), experiment.codes("camera")
    in_gallery = np.repeat([0, 1], [len(ids.query), int(kept_gallery.sum())])
    who, camera = (np.concatenate([codes.query, codes.gallery[kept_gallery]]) for codes in (ids, cameras))
    rows = mix(in_gallery.astype(np.uint64) + 2 * (who == BLANK).astype(np.uint64))
    if with_cameras:
        # A camera is known by what it saw, since its name may change.
        rows = mix(rows + group_hashes(mix(rows + group_hashes(rows, who)), camera))
    return digest(group_hashes(rows, who))


def match_hashes(query: Ints, gallery: Ints, queries: int) -> Ints:
    """For each query, a hash of its matches, or 0. A gallery row is known by how many queries it matches."""
    hashes = np.zeros(queries, np.uint64)
    np.add.at(hashes, query, group_hashes(np.ones(len(gallery), np.uint64), gallery))
    return hashes


def digest(rows: Ints) -> str:
    return hashlib.sha256(np.sort(rows).astype("<u8").tobytes()).hexdigest()[:12]


def group_hashes(rows: Ints, groups: Ints) -> Ints:
    """For each row, a hash of its group's rows in any order."""
    sums = np.zeros(int(groups.max(initial=0)) + 2, np.uint64)
    np.add.at(sums, groups + 1, rows)
    return mix(sums)[groups + 1]


def mix(values: Ints) -> Ints:
    """SplitMix64's output function."""
    mixed: Ints = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
