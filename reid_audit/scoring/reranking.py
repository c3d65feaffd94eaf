"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), on sparse matrices and a block of queries at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from reid_audit.scoring.blocks import rows_per_block
from reid_audit.scoring.neighbours import Neighbours, Sparse, entry_rows
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import run_starts

CACHED_VALUES = 1 << 19


class RerankedScores:
    """`(1 - blend) * Jaccard distance + blend * base distance`, less the constant `1 - blend`.

    The base is the Euclidean distance to this power, as a share of the row's largest.
    fast-reid does not scale the rows, blends with its test distance, and counts an image among its own k1.
    """

    def __init__(
        self,
        neighbours: Neighbours,
        k1: int = 20,
        k2: int = 6,
        blend: float = 0.3,
        power: int = 2,
        form: str = "",
    ) -> None:
        if not (0 < k1 < neighbours.depth and 0 < k2 <= neighbours.depth):
            raise ValueError(f"lists of {neighbours.depth} cannot serve k1={k1} and k2={k2}")
        self.shape = neighbours.pool.shape
        self.block_rows = rows_per_block(8 * sum(self.shape))
        self._neighbours, self._blend, self._power = neighbours, blend, power
        self._member = np.full(self.shape[0], -1)
        self._member[neighbours.pool.query_rows] = np.arange(len(neighbours.pool.query_rows))
        self._outside = np.delete(np.arange(self.shape[1]), neighbours.pool.gallery_rows)
        others, weight_units, self._blend_units = k1, neighbours.largest, neighbours.largest
        if form == "fast-reid":
            others, weight_units = k1 - 1, np.ones_like(weight_units)
            # Between unit vectors, the squared distance is twice the cosine distance.
            self._blend_units = weight_units * (2 if neighbours.metric == "cosine" else 1)
        self._encoding = None
        if neighbours.pool.gallery_rows.size:
            sets = neighbours.reciprocal_sets(others, round(k1 / 2))
            self._encoding = _Encoding(neighbours, sets, weight_units, k2, power)

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        """The metric is the neighbours' own, whichever is named."""
        members = self._member[rows]
        for _ in metrics:
            if self._encoding is None or (members < 0).all():
                yield np.full((len(rows), self.shape[1]), np.inf)
                continue
            block = self._rerank(np.maximum(members, 0), self._encoding)
            block[members < 0] = np.inf
            yield block

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self._member[rows] < 0

    def _rerank(self, members: Ints, encoding: "_Encoding") -> Floats:
        block = self._neighbours.pool.to_gallery(members, self._neighbours.metric)
        units = self._blend_units[members, None]
        for lines, shared in encoding.shared_with_gallery(members):
            part = _to_base(block[lines], units[lines], self._power)
            part *= self._blend
            shared /= 2 - shared
            shared *= 1 - self._blend
            part -= shared
            part[:, self._outside] = np.inf
        return block


class _Encoding:
    """Each member as weights on the members around it, which sum to 1."""

    def __init__(self, neighbours: Neighbours, sets: Sparse, units: Floats, k2: int, power: int) -> None:
        from scipy.sparse import csr_array, eye_array

        self._weights = sets.copy()
        rows = entry_rows(self._weights)
        weights = np.exp(-_to_base(self._weights.data, units[rows], power))
        self._weights.data = weights / np.bincount(rows, weights).astype(np.float32)[rows]

        size, count = neighbours.nearest[:, :k2].shape
        self._means = (
            neighbours.graph(np.full((size, count), 1 / count, np.float32))
            if k2 > 1
            else eye_array(size, dtype=np.float32, format="csr")
        )
        means = self._means[len(neighbours.pool.query_rows) :].T.tocsr()
        columns = neighbours.pool.gallery_rows.astype(np.int32)[means.indices]
        means = csr_array((means.data, columns, means.indptr), shape=(size, neighbours.pool.shape[1]))
        # Per member: the gallery rows that put weight on it.
        self._holders: Sparse = self._weights.T.tocsr() @ means

    def shared_with_gallery(self, members: Ints) -> Iterator[tuple[slice, Floats]]:
        """The sum of the smaller of two weights, for a few members at a time against the whole gallery."""
        from scipy.sparse import csr_array

        own, width = self._means[members] @ self._weights, self._holders.shape[1]
        lengths = np.diff(self._holders.indptr)[own.indices]
        work_before = np.concatenate([[0], lengths.cumsum()])[own.indptr]
        batch = (work_before[:-1] + width * np.arange(len(members))) // CACHED_VALUES
        for first, end in pairwise([*np.flatnonzero(run_starts(batch)), len(members)]):
            entries = slice(own.indptr[first], own.indptr[end])
            held = self._holders[own.indices[entries]]
            np.minimum(held.data, np.repeat(own.data[entries], lengths[entries]), out=held.data)
            starts = (work_before[first : end + 1] - work_before[first]).astype(held.indices.dtype)
            # Making it dense adds up the entries that share a column.
            shared = csr_array((held.data, held.indices, starts), shape=(end - first, width)).toarray()
            yield slice(first, end), shared


def _to_base(squared: Floats, units: Floats, power: int) -> Floats:
    """Works in place."""
    squared /= np.where(units > 0, units, 1)
    if power != 2:
        np.abs(squared, out=squared)
        squared **= power / 2
    return squared
