"""Scores for a block of queries against the whole gallery, and the stream of such blocks.

Lower is better. A score that cannot be computed is +inf, so it ranks last.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from reid_audit.model.experiment import Matrix
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.cores import threaded, worker_count
from reid_audit.support.progress import track

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Job = TypeVar("Job")

# Memory is bounded by the blocks in flight. Matrix products need some hundreds of rows to run at full speed.
BYTES_IN_FLIGHT = 400 << 20
PRODUCT_ROWS = 512
COPY_BYTES = 4 << 20


class Scores(Protocol):
    shape: tuple[int, int]
    block_rows: int

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        """One array per metric, which the caller may overwrite, and which lasts until the next."""

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        """Which of these queries have no scores at all."""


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


class NegatedScores:
    def __init__(self, scores: Scores) -> None:
        self._scores, self.shape, self.block_rows = scores, scores.shape, scores.block_rows

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        return (-block for block in self._scores.blocks(rows, metrics))

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self._scores.failed(rows, -block, metric)


def map_blocks(scores: Scores, reduce: Callable[[Ints], T], order: Ints | None = None) -> list[T]:
    """Call `reduce` on each block of query rows, a block per core at a time."""
    order = np.arange(scores.shape[0]) if order is None else order
    rows = scores.block_rows
    if len(order) <= rows:
        return [reduce(order)]
    rounds = -(-len(order) // (rows * worker_count()))
    return in_threads(reduce, np.array_split(order, min(rounds * worker_count(), len(order))), "Scoring")


def in_threads(work: Callable[[Job], T], jobs: Sequence[Job], title: str) -> list[T]:
    """A job per core at a time."""
    # Sorting is single-threaded, so whole jobs in parallel beat a parallel product.
    with single_threaded_blas(), closing(threaded(work, jobs)) as results:
        return list(track(results, len(jobs), title))


def rows_per_block(row_bytes: int) -> int:
    return int(np.clip(BYTES_IN_FLIGHT // (worker_count() * max(row_bytes, 1)), 16, PRODUCT_ROWS))


def single_threaded_blas() -> "ThreadpoolController":
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
