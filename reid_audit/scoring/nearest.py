"""Each point's nearest points and its largest distance, from half of the product of all points."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Lock

import numpy as np

from reid_audit.arrays import Floats, Ints
from reid_audit.cores import worker_count
from reid_audit.progress import track
from reid_audit.scoring.blocks import single_threaded_blas
from reid_audit.scoring.ragged import spans

# Large enough for the product to run at full speed, small enough to be searched while it is in the cache.
TILE = 1024
_INDEX_BITS = 32
_NO_POINT = np.iinfo(np.int64).max
# Rounding must not bring another point as close as a point is to itself.
_CLOSEST = np.finfo(np.float32).tiny


def finish_points(points: Floats) -> None:
    """Fill in the two spare last columns, with which one product gives squared distances."""
    points[:, -2] = np.einsum("ij,ij->i", points[:, :-2], points[:, :-2])
    points[:, -1] = 1


def partners(points: Floats) -> Floats:
    """The partner of one point, times another point, is their squared distance."""
    flipped = -2 * points
    flipped[:, -2], flipped[:, -1] = 1, points[:, -2]
    return flipped


def find_nearest(points: Floats, depth: int) -> tuple[Ints, Floats, Floats]:
    """Per point: the nearest, itself first and ties by index; their squared distances; the largest one."""
    count = -(-len(points) // TILE)
    edges = np.linspace(0, len(points), max(count, 1) + 1).astype(int)
    strips = [_Strip(points[start:end], start, min(depth, len(points))) for start, end in pairwise(edges)]
    # The diagonal goes first, as it gives every strip a limit.
    tiles = [(strips[at], strips[at + offset]) for offset in range(count) for at in range(count - offset)]
    pool = ThreadPoolExecutor(worker_count())
    try:
        with single_threaded_blas():
            list(track(pool.map(_search_tile, tiles), len(tiles), "Finding neighbours"))
    finally:
        pool.shutdown(cancel_futures=True)
    keys = np.concatenate([strip.keys for strip in strips])
    return keys.astype(np.int32), _distances(keys), np.concatenate([strip.largest for strip in strips])


class _Strip:
    """A run of points, and the best that has been found for them so far."""

    def __init__(self, points: Floats, start: int, depth: int) -> None:
        self.points, self.start, self.depth = points, start, depth
        # A distance's bits above an index: positive floats sort as their bits do.
        self.keys = np.full((len(points), depth), _NO_POINT)
        self.limits: Floats | None = None
        self.largest = np.zeros(len(points), np.float32)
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


def _search_tile(strips: tuple[_Strip, _Strip]) -> None:
    down, across = strips
    tile = partners(down.points) @ across.points.T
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


def _distances(keys: Ints) -> Floats:
    return (keys >> _INDEX_BITS).astype(np.int32).view(np.float32)
