"""The gallery rows that a place query does not search: all but a panorama's best cutout, or recent frames."""

from functools import cached_property

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import coordinate_columns, positions
from reid_audit.model.protocol import SETTINGS, Protocol
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.ragged import run_starts, sum_before
from reid_audit.tasks.truth import Search, Truth


class PlaceSearch(Search):
    def __init__(self, truth: Truth, protocol: Protocol) -> None:
        self._truth, self._protocol = truth, protocol

    def narrow(self, rows: Ints, block: Floats) -> None:
        if self._protocol.loop_closure:
            gaps = self._truth.gaps_between(rows[:, None], np.arange(block.shape[1]))
            block[self._truth.outside_time_limits(self._protocol, gaps)] = np.inf
        if self._protocol.cutouts > 1:
            lines, members = np.arange(len(rows))[:, None], self._members
            best = members[np.arange(len(members)), block.take(members, axis=1).argmin(axis=2)]
            kept = block[lines, best]
            block.fill(np.inf)
            block[lines, best] = kept

    def matches(self, protocol: Protocol) -> Ints:
        query, gallery = (rows[self._truth.counted(protocol)] for rows in self._truth.pairs)
        if protocol.cutouts > 1:
            query = np.unique(query * len(self._members) + self._panoramas[gallery]) // len(self._members)
        return np.bincount(query, minlength=len(self._truth.experiment.query))

    @cached_property
    def _panoramas(self) -> Ints:
        return panoramas(self._truth.experiment, self._protocol.cutouts)

    @cached_property
    def _members(self) -> Ints:
        """One row for each panorama, with its cutouts' gallery rows. Missing cutouts repeat the first."""
        order = np.argsort(self._panoramas, kind="stable")
        starts = run_starts(self._panoramas[order])
        place = sum_before(np.ones_like(order), starts)
        members = np.repeat(order[starts, None], place.max() + 1, axis=1)
        members[self._panoramas[order], place] = order
        return members


def has_panoramas(experiment: Experiment) -> bool:
    """Whether most gallery images share their position with others."""
    if experiment.places is None or experiment.places.truth != "radius":
        return False
    points = positions(experiment)[1]
    return 2 * len(np.unique(points, axis=0)) <= len(points)


def panoramas(experiment: Experiment, cutouts: int) -> Ints:
    """The number of each gallery row's panorama. Rows with one label or position form groups of `cutouts`.

    Two panoramas can share a position. With neither labels nor positions, the rows are grouped in order.
    """
    gallery = experiment.gallery
    if column := next((each for each in SETTINGS["cutouts"].columns if any(gallery.column(each))), None):
        labels = experiment.codes(column).gallery
        spots = np.where(labels < 0, -1 - np.arange(len(gallery)), labels)
    elif coordinate_columns(experiment) is not None:
        spots = np.unique(positions(experiment)[1], axis=0, return_inverse=True)[1].ravel()
    else:
        spots = gallery.row_numbers // cutouts
    order = np.argsort(spots, kind="stable")
    place = sum_before(np.ones_like(order), run_starts(spots[order]))
    if not place.any():
        cause = f"the protocol has {cutouts} cutouts per panorama, but no two gallery images share a position"
        raise InputError(gallery.label_source, cause, "Add a panorama column, or pass --cutouts 1.")
    numbers = np.empty(len(gallery), np.int64)
    numbers[order] = np.cumsum(place % cutouts == 0) - 1
    return numbers
