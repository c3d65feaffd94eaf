"""Scores for a block of queries against the whole gallery, and the stream of such blocks.

Lower is better. A score that cannot be computed is +inf, so it ranks last.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from reid_audit.arrays import Bools, Floats, Ints
from reid_audit.experiment import Matrix, Side
from reid_audit.progress import track
from reid_audit.scoring.twins import first_twins

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Memory is bounded by the blocks in flight. Matrix products need about a hundred rows to run at full speed.
BYTES_IN_FLIGHT = 400 << 20
PRODUCT_ROWS = 256
COPY_BYTES = 4 << 20
# Below this many multiplications float64 is free, and one chance tie in float32 could move a printed digit.
SMALL_PRODUCT = 10**9


class Scores(Protocol):
    shape: tuple[int, int]
    block_rows: int

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        """One array per metric, which the caller may overwrite."""

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        """Which of these queries have no scores at all."""


class FeatureScores:
    """Every metric from one product. Terms that are constant along a row are left out."""

    def __init__(self, query: Side, gallery: Side) -> None:
        self.shape = len(query.vectors), len(gallery.vectors)
        self._sides = query, gallery
        is_small = query.vectors.size * len(gallery.vectors) < SMALL_PRODUCT
        dtype = np.dtype(np.float64) if is_small else np.result_type(query.vectors, gallery.vectors)
        scale = safe_scale(np.concatenate([query.norms[query.usable], gallery.norms[gallery.usable]]))
        self._query, self._gallery = (_finite(side, scale).astype(dtype, copy=False) for side in self._sides)
        norms = np.where(gallery.usable, gallery.norms * scale, 0)
        self._inverse_norms = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0).astype(dtype)
        self._half_squares = (norms**2 / 2).astype(dtype)
        first = first_twins([self._gallery])
        self._twins = np.flatnonzero(first != np.arange(len(first)))
        self._originals = first[self._twins]
        row_bytes = 2 * dtype.itemsize * max(self.shape[1], 1)
        self.block_rows = int(np.clip(BYTES_IN_FLIGHT // (worker_count() * row_bytes), 16, PRODUCT_ROWS))

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        product = -self._query[rows] @ self._gallery.T
        for position, metric in enumerate(metrics, 1):
            block = product if position == len(metrics) else product.copy()
            if metric == "cosine":
                block *= self._inverse_norms
            elif metric == "euclidean":
                block += self._half_squares
            # BLAS gives identical rows different last bits, which would break their tie.
            block[:, self._twins] = block[:, self._originals]
            block[:, np.flatnonzero(broken_rows(self._sides[1], metric))] = np.inf
            yield block

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return broken_rows(self._sides[0], metric)[rows]


class MatrixScores:
    def __init__(self, matrix: Matrix) -> None:
        self.shape = matrix.shape
        self._matrix = matrix
        # Filled in as blocks go by, since a scan of its own would read the whole file again.
        self.nans_by_row = np.zeros(self.shape[0], np.int64)
        self.columns_with_nan = np.zeros(self.shape[1], bool)
        self._dtype = np.result_type(matrix.values.dtype, np.float32)
        # Reading a transposed file is efficient only in wide strips.
        fewest = 8 if matrix.values.flags.c_contiguous else 64
        self.block_rows = max(fewest, COPY_BYTES // (self._dtype.itemsize * max(self.shape[1], 1)))

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        for _ in metrics:
            block = self._matrix.rows(rows).astype(self._dtype, copy=False)
            if self._matrix.higher_is_better:
                np.negative(block, out=block)
            if np.isnan(block.min(initial=0)):
                nans = np.isnan(block)
                self.nans_by_row[rows] = nans.sum(axis=1)
                self.columns_with_nan[nans[~nans.all(axis=1)].any(axis=0)] = True
                block[nans] = np.inf
            yield block

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        failed: Bools = block[:, 0] == np.inf
        failed[failed] = (block[failed] == np.inf).all(axis=1)
        return failed


def map_blocks(scores: Scores, reduce: Callable[[Ints], T], order: Ints | None = None) -> list[T]:
    """Call `reduce` on each block of query rows, a block per core at a time."""
    order = np.arange(scores.shape[0]) if order is None else order
    if len(order) <= scores.block_rows:
        return [reduce(order)]
    rounds = -(-len(order) // (scores.block_rows * worker_count()))
    blocks = np.array_split(order, min(rounds * worker_count(), len(order)))
    pool = ThreadPoolExecutor(worker_count())
    try:
        # Sorting is single-threaded, so whole blocks in parallel beat a parallel product.
        with single_threaded_blas():
            return list(track(pool.map(reduce, blocks), len(blocks), "Scoring"))
    finally:
        pool.shutdown(cancel_futures=True)


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def single_threaded_blas() -> "ThreadpoolController":
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def broken_rows(side: Side, metric: str) -> Bools:
    return ~side.usable if metric == "cosine" else ~np.isfinite(side.norms)


def safe_scale(norms: Floats) -> float:
    """A power of two that keeps products within float32's range; it changes no ranking."""
    largest = float(norms.max(initial=0))
    return 1.0 if largest == 0 or 1e-12 < largest < 1e15 else float(2.0 ** -np.round(np.log2(largest)))


def _finite(side: Side, scale: float) -> Floats:
    finite = np.isfinite(side.norms)
    vectors = side.vectors if finite.all() else np.where(finite[:, None], side.vectors, 0)
    return vectors if scale == 1 else (vectors * np.float64(scale)).astype(vectors.dtype)
