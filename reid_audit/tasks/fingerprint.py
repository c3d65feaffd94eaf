"""Hashes of a split that survive any row order, and any renumbering of ids or cameras."""

import hashlib

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import PLANAR, coordinate_columns, coordinates
from reid_audit.model.labels import BLANK
from reid_audit.model.protocol import Protocol
from reid_audit.support.arrays import Bools, Ints
from reid_audit.tasks.place_truth import RadiusTruth
from reid_audit.tasks.truth import Truth


def fingerprint(truth: Truth, protocol: Protocol, dropped: Bools | None = None) -> str:
    """The one in a signature. `dropped` marks gallery rows that a strict figure leaves out."""
    kept = ~(truth.junk & (protocol.junk == "ignore")) & (True if dropped is None else ~dropped)
    if protocol.is_for_places:
        return place_fingerprint(truth, kept)
    return split_fingerprint(truth.experiment, kept, with_cameras=protocol.camera_rule != "off")


def split_fingerprint(experiment: Experiment, kept_gallery: Bools, with_cameras: bool = True) -> str:
    """Of who was seen by which camera."""
    ids, cameras = experiment.codes("id"), experiment.codes("camera")
    in_gallery = np.repeat([0, 1], [len(ids.query), int(kept_gallery.sum())])
    who, camera = (np.concatenate([codes.query, codes.gallery[kept_gallery]]) for codes in (ids, cameras))
    rows = mix(in_gallery.astype(np.uint64) + 2 * (who == BLANK).astype(np.uint64))
    if with_cameras:
        # A camera is known by what it saw, since its name may change.
        rows = mix(rows + group_hashes(mix(rows + group_hashes(rows, who)), camera))
    return digest(group_hashes(rows, who))


def place_fingerprint(truth: Truth, kept_gallery: Bools) -> str:
    """Of the coordinates, so that it holds at any radius; without them, of which rows match."""
    experiment = truth.experiment
    if isinstance(truth, RadiusTruth) and (columns := coordinate_columns(experiment)):
        # To about a metre, which survives being written with fewer decimals.
        query, gallery = (
            np.nan_to_num(coordinates(side, columns)) * (1 if columns == PLANAR else 1e5)
            for _, side in experiment.sides()
        )
        points = np.floor(np.concatenate([query, gallery[kept_gallery]])).astype(np.int64).view(np.uint64)
        return digest(mix(mix(points[:, 0]) + points[:, 1]) + (np.arange(len(points)) >= len(query)))
    askers, answers = (rows[truth.matching & kept_gallery[truth.pairs[1]]] for rows in truth.pairs)
    by_query = np.zeros(len(experiment.query), np.uint64)
    np.add.at(by_query, askers, group_hashes(np.ones(len(answers), np.uint64), answers))
    return digest(mix(by_query + np.uint64(kept_gallery.sum())))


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
