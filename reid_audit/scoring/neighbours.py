"""Who is near whom once queries and gallery are pooled: what re-ranking and query expansion start from."""

from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from reid_audit.arrays import Array, Bools, Floats, Ints
from reid_audit.experiment import Side
from reid_audit.scoring.features import broken_rows, safe_scale
from reid_audit.scoring.nearest import find_nearest, finish_points, partners
from reid_audit.scoring.pooling import unit_rows
from reid_audit.scoring.ragged import spans
from reid_audit.scoring.twins import first_twins

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[Any, tuple[int, int]]"

_CACHED_VALUES = 1 << 16
_CENTRE_SAMPLE = 128


class Neighbours:
    """The pool's members are the queries, then the pooled gallery rows, without the broken ones.

    Distances are squared, between unit vectors under "cosine" and in an arbitrary unit under "euclidean".
    Identical members are one point, so they have the very same list, in which they stand in pool order.
    """

    def __init__(self, query: Side, gallery: Side, pooled_gallery: Bools, metric: str, depth: int) -> None:
        if metric not in ("cosine", "euclidean"):
            raise ValueError(f"neighbours cannot be found under {metric}")
        self.metric, self.depth = metric, depth
        self.shape = len(query.vectors), len(gallery.vectors)
        self.query_rows = np.flatnonzero(~broken_rows(query, metric))
        self.gallery_rows = np.flatnonzero(pooled_gallery & ~broken_rows(gallery, metric))
        points = _points([(query, self.query_rows), (gallery, self.gallery_rows)], metric)
        distinct, self._point = np.unique(first_twins([points]), return_inverse=True)
        self._points = points if len(distinct) == len(points) else points[distinct]
        del points
        nearest, distances, largest = find_nearest(self._points, depth)
        # Per member: its nearest members, the distances to them, and its distance to the furthest.
        self.nearest, self.distances = _with_twins(nearest, distances, self._point, depth)
        self.largest = largest[self._point]
        self._reciprocal: dict[int, Sparse] = {}
        self._locks = [Lock() for _ in range(depth)]

    def graph(self, weights: Array) -> Sparse:
        """Members by members, with a weight for each of the first few in every list."""
        from scipy.sparse import csr_array

        size, count = weights.shape
        starts = np.arange(size + 1, dtype=np.int32) * count
        return csr_array((weights.flatten(), self.nearest[:, :count].flatten(), starts), shape=(size, size))

    def to_gallery(self, members: Ints) -> Floats:
        """Distances to every gallery row. Those to rows outside the pool mean nothing."""
        pooled = self._point[len(self.query_rows) :]
        first = pooled.min()
        columns = np.zeros(self.shape[1], np.intp)
        columns[self.gallery_rows] = pooled - first
        product = partners(self._points[self._point[members]]) @ self._points[first:].T
        return product.take(columns, axis=1)

    def reciprocal_sets(self, k1: int) -> Sparse:
        """Per member: the distances to its k1-reciprocal neighbours, and to theirs where those overlap."""
        with self._locks[k1]:
            if k1 not in self._reciprocal:
                own, halves = self._mutual(k1), self._mutual(round(k1 / 2))
                # `halves` is symmetric, so this counts what each neighbour's set shares with the own set.
                joining = (own @ halves).multiply(own)
                joining.data = 3 * joining.data > 2 * np.diff(halves.indptr)[joining.indices]
                joining.eliminate_zeros()
                sets = joining @ halves + own
                # Identical sets must be summed in one order.
                sets.sort_indices()
                sets.data = self._between(entry_rows(sets), sets.indices)
                self._reciprocal[k1] = sets
            return self._reciprocal[k1]

    def _mutual(self, k: int) -> Sparse:
        near = self.graph(np.ones_like(self.nearest[:, : k + 1]))
        mutual: Sparse = near.multiply(near.T)
        return mutual

    def _between(self, members: Ints, others: Ints) -> Floats:
        distances: Floats = self.graph(self.distances)[members, others]
        unlisted = np.flatnonzero((distances == 0) & (self._point[members] != self._point[others]))
        step = max(_CACHED_VALUES // self._points.shape[1], 1)
        for start in range(0, len(unlisted), step):
            pairs = unlisted[start : start + step]
            gaps = self._points[self._point[members[pairs]]]
            gaps -= self._points[self._point[others[pairs]]]
            distances[pairs] = np.vecdot(gaps[:, :-2], gaps[:, :-2])
        return distances


def entry_rows(matrix: Sparse) -> Ints:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _points(parts: list[tuple[Side, Ints]], metric: str) -> Floats:
    """The members in float32, centred so that what they have in common costs no precision."""
    scale = safe_scale(np.concatenate([side.norms[rows] for side, rows in parts]))

    def vectors(side: Side, rows: Ints) -> Floats:
        if metric == "cosine":
            return unit_rows(side, rows)
        return side.vectors[rows] if scale == 1 else side.vectors[rows] * np.float64(scale)

    sample = np.concatenate([vectors(side, rows[:: len(rows) // _CENTRE_SAMPLE + 1]) for side, rows in parts])
    # Unlike a mean, a median keeps whole numbers whole, and so their ties exact.
    centre = np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else 0
    points = np.empty((sum(len(rows) for _, rows in parts), sample.shape[1] + 2), np.float32)
    step = max(_CACHED_VALUES // points.shape[1], 1)
    for (side, rows), part in zip(parts, np.split(points, [len(parts[0][1])]), strict=True):
        for start in range(0, len(rows), step):
            part[start : start + step, :-2] = vectors(side, rows[start : start + step]) - centre
    finish_points(points)
    return points


def _with_twins(nearest: Ints, distances: Floats, point: Ints, depth: int) -> tuple[Ints, Floats]:
    """Turn lists of points into lists of members."""
    if len(nearest) == len(point):
        return nearest, distances
    sizes, shape = np.bincount(point), (len(nearest), min(depth, len(point)))
    taken = np.diff(np.minimum(sizes[nearest].cumsum(axis=1), depth), axis=1, prepend=0).ravel()
    places = spans((sizes.cumsum() - sizes)[nearest].ravel(), taken)
    members = np.argsort(point, kind="stable").astype(np.int32)[places]
    return members.reshape(shape)[point], np.repeat(distances, taken).reshape(shape)[point]
