"""Who is near whom once queries and gallery are pooled: what re-ranking and query expansion start from."""

from collections.abc import Mapping
from itertools import groupby
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.nearest import Lists, find_nearest
from reid_audit.scoring.pool_distances import Pool
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.ragged import spans

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[Any, tuple[int, int]]"


class Neighbours:
    """Identical members of the pool have the very same list, in which they stand in pool order."""

    def __init__(self, pool: Pool, metric: str, depth: int, of_points: Lists) -> None:
        self.pool, self.metric, self.depth = pool, metric, depth
        # Per member: its nearest members, the distances to them, and its distance to the furthest.
        self.nearest, self.distances = _with_twins(of_points.nearest, of_points.distances, pool.point, depth)
        self.largest = of_points.largest[pool.point]
        self._reciprocal: dict[tuple[int, int], Sparse] = {}
        self._locks = [Lock() for _ in range(depth)]

    def graph(self, weights: Array) -> Sparse:
        """Members by members, with a weight for each of the first few in every list."""
        from scipy.sparse import csr_array

        size, count = weights.shape
        starts = np.arange(size + 1, dtype=np.int32) * count
        return csr_array((weights.flatten(), self.nearest[:, :count].flatten(), starts), shape=(size, size))

    def reciprocal_sets(self, k1: int, half: int) -> Sparse:
        """Per member: the distances to its k1-reciprocal neighbours, and to theirs where those overlap.

        A neighbour brings its `half`-reciprocal neighbours.
        """
        with self._locks[k1]:
            if (k1, half) not in self._reciprocal:
                own, halves = self._mutual(k1), self._mutual(half)
                # `halves` is symmetric, so this counts what each neighbour's set shares with the own set.
                joining = (own @ halves).multiply(own)
                joining.data = 3 * joining.data > 2 * np.diff(halves.indptr)[joining.indices]
                joining.eliminate_zeros()
                sets = joining @ halves + own
                # Identical sets must be summed in one order.
                sets.sort_indices()
                sets.data = self._between(entry_rows(sets), sets.indices)
                self._reciprocal[k1, half] = sets
            return self._reciprocal[k1, half]

    def _mutual(self, k: int) -> Sparse:
        near = self.graph(np.ones_like(self.nearest[:, : k + 1]))
        mutual: Sparse = near.multiply(near.T)
        return mutual

    def _between(self, members: Ints, others: Ints) -> Floats:
        distances: Floats = self.graph(self.distances)[members, others]
        unlisted = np.flatnonzero((distances == 0) & (members != others))
        distances[unlisted] = self.pool.between(members[unlisted], others[unlisted], self.metric)
        return distances


def find_neighbours(
    scores: FeatureScores, pooled_gallery: Bools, depths: Mapping[str, int]
) -> list[Neighbours]:
    """Under each metric, to its depth. Metrics share a pool if the same rows are broken under them."""
    if unknown := depths.keys() - {"cosine", "euclidean"}:
        raise ValueError(f"neighbours cannot be found under {min(unknown)}")
    members = {metric: scores.factors.whole(metric) for metric in depths}
    found = []
    for _, group in groupby(depths, lambda metric: [each.sum() for each in members[metric]]):
        shared = {metric: depths[metric] for metric in group}
        queries, gallery = members[min(shared)]
        pool = Pool(scores, queries, gallery & pooled_gallery)
        found += [
            Neighbours(pool, metric, depths[metric], lists)
            for metric, lists in find_nearest(pool, shared).items()
        ]
    return found


def entry_rows(matrix: Sparse) -> Ints:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _with_twins(nearest: Ints, distances: Floats, point: Ints, depth: int) -> tuple[Ints, Floats]:
    """Turn lists of points into lists of members."""
    if len(nearest) == len(point):
        return nearest, distances
    sizes, shape = np.bincount(point), (len(nearest), min(depth, len(point)))
    taken = np.diff(np.minimum(sizes[nearest].cumsum(axis=1), depth), axis=1, prepend=0).ravel()
    places = spans((sizes.cumsum() - sizes)[nearest].ravel(), taken)
    members = np.argsort(point, kind="stable").astype(np.int32)[places]
    return members.reshape(shape)[point], np.repeat(distances, taken).reshape(shape)[point]
