"""Each point's nearest points and its largest distance, from half of the product of all points."""

from collections.abc import Mapping
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np

from reid_audit.scoring.blocks import in_threads
from reid_audit.scoring.pool_distances import Pool
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.ragged import spans

# Large enough for the product to run at full speed, small enough to be searched while it is in the cache.
TILE = 1024
_INDEX_BITS = 32
_NO_POINT = np.iinfo(np.int64).max
# Rounding must not bring another point as close as a point is to itself.
_CLOSEST = np.finfo(np.float32).tiny


class Lists(NamedTuple):
    """Per point: the nearest, itself first and ties by index; their squared distances; the largest one."""

    nearest: Ints
    distances: Floats
    largest: Floats


def find_nearest(pool: Pool, depths: Mapping[str, int]) -> dict[str, Lists]:
    """Lists of the given depth under each metric."""
    runs = _runs(pool.size) or [slice(0, 0)]
    strips = {
        metric: [_Strip(run, min(depth, pool.size)) for run in runs] for metric, depth in depths.items()
    }

    def search(tile: tuple[int, int]) -> None:
        down, across = tile
        products = pool.products(runs[down], runs[across])
        for metric, own in strips.items():
            _search_tile(pool.distances(products, runs[down], runs[across], metric), own[down], own[across])

    # The diagonal goes first, as it gives every strip a limit.
    count = len(runs) if pool.size else 0
    in_threads(
        search, [(at, at + by) for by in range(count) for at in range(count - by)], "Finding neighbours"
    )
    return {metric: _lists(own) for metric, own in strips.items()}


def _runs(size: int) -> list[slice]:
    edges = np.linspace(0, size, -(-size // TILE) + 1).astype(int).tolist()
    return [slice(*each) for each in pairwise(edges)]


class _Strip:
    """A run of points, and the best that has been found for them so far."""

    def __init__(self, run: slice, depth: int) -> None:
        self.start, self.depth = run.start, depth
        # A distance's bits above an index: positive floats sort as their bits do.
        self.keys = np.full((run.stop - run.start, depth), _NO_POINT)
        self.limits: Floats | None = None
        self.largest = np.zeros(len(self.keys), np.float32)
        self._lock = Lock()

    def limits_for(self, tile: Floats) -> Floats:
        """Nothing further away than these can enter the lists."""
        if self.limits is not None:
            return self.limits
        last = min(self.depth, tile.shape[1]) - 1
        return np.maximum(np.partition(tile, last, axis=1)[:, last], _CLOSEST)

    def offer(self, rows: Ints, others: Ints, distances: Floats, largest: Floats) -> None:
        """Merge candidates, which are ordered by row, into the lists."""
        distances = np.where(others == rows + self.start, 0, np.maximum(distances, _CLOSEST))
        counts = np.bincount(rows, minlength=len(self.keys))
        merged = np.full((len(counts), self.depth + counts.max()), _NO_POINT)
        slots = spans(np.arange(len(counts)) * merged.shape[1] + self.depth, counts)
        merged.reshape(-1)[slots] = distances.view(np.int32).astype(np.int64) << _INDEX_BITS | others
        with self._lock:
            merged[:, : self.depth] = self.keys
            merged.sort(axis=1)
            self.keys[:] = merged[:, : self.depth]
            if self.keys[:, -1].max() < _NO_POINT:
                self.limits = _distances(self.keys[:, -1])
            np.maximum(self.largest, largest, out=self.largest)


def _search_tile(tile: Floats, down: _Strip, across: _Strip) -> None:
    if down is across:
        np.fill_diagonal(tile, 0)
    found = np.flatnonzero(tile <= down.limits_for(tile)[:, None])
    rows, columns = np.divmod(found, tile.shape[1])
    down.offer(rows, columns + across.start, tile.take(found), tile.max(axis=1))
    if down is not across:
        found = np.flatnonzero(tile <= across.limits_for(tile.T))
        # Short integers get a radix sort.
        found = found[np.argsort((found % tile.shape[1]).astype(np.uint16), kind="stable")]
        rows, columns = np.divmod(found, tile.shape[1])
        across.offer(columns, rows + down.start, tile.take(found), tile.max(axis=0))


def _lists(strips: list[_Strip]) -> Lists:
    keys = np.concatenate([strip.keys for strip in strips])
    return Lists(keys.astype(np.int32), _distances(keys), np.concatenate([strip.largest for strip in strips]))


def _distances(keys: Ints) -> Floats:
    return (keys >> _INDEX_BITS).astype(np.int32).view(np.float32)
