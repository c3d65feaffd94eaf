"""Rank counts of a gallery that is too large to hold, or that a cluster shares out, one shard at a time.

Every shard needs the scores of all related pairs, so those are computed first, pair by pair.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Protocol

import numpy as np

from reid_audit.model.experiment import Side
from reid_audit.scoring.blocks import rows_per_block
from reid_audit.scoring.counting import Layout, RankCounts, Shard, count_ranks
from reid_audit.scoring.features import Factors, FeatureScores
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.progress import track, without_display
from reid_audit.support.ragged import spans

SHARD_BYTES = 200 << 20
# A block of this many columns still has enough rows to multiply at full speed.
SHARD_ROWS = 1 << 17
# A product of one pair takes as long as this many within a block. So shards suit only sparse pairs.
PAIR_COST = 50
# Gives some rows of the gallery's features, wherever it is called.
ReadRows = Callable[[], Array]


@dataclass(frozen=True, eq=False)
class ShardJob:
    """All that counting one shard takes, so that it can be sent to another machine."""

    read: ReadRows
    start: int
    # With the norms of this shard's rows.
    factors: Factors
    # For each of its rows, the first identical row of the whole gallery.
    first_twin: Ints
    layout: Layout
    metrics: Sequence[str]
    # Per related pair: its product, and the first row identical to its gallery row.
    products: Floats
    pair_twins: Ints
    pair_scores: Sequence[Floats]


class Cluster(Protocol):
    @property
    def least_shards(self) -> int: ...

    def reader(self, gallery: Side) -> Callable[[slice], ReadRows]: ...

    def run(self, jobs: Iterable[ShardJob]) -> Iterator[list[RankCounts]]:
        """The results of `count_shard`, in any order."""


cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


def count_features(scores: FeatureScores, layout: Layout, metrics: Sequence[str]) -> list[RankCounts]:
    workers, rows = cluster.get(), scores.shape[1]
    is_dense = len(layout.query) * PAIR_COST > scores.shape[0] * rows
    if workers is None and (is_dense or (scores.is_held and rows <= SHARD_ROWS)):
        return count_ranks(scores, layout, metrics)
    factors, stored = scores.factors, scores.gallery.stored
    size = min(
        SHARD_ROWS,
        SHARD_BYTES // factors.queries[0].nbytes + 1,
        -(-rows // (workers.least_shards if workers else 1)),
    )
    products = scores.products(layout.query, layout.gallery)
    pair_scores = [factors.finish(products, metric, layout.gallery) for metric in metrics]
    reader = workers.reader(scores.gallery) if workers else lambda part: partial(stored.__getitem__, part)
    parts = [slice(start, start + size) for start in range(0, rows, size)]
    pairs = products, scores.first_twin[layout.gallery], pair_scores
    jobs = (
        ShardJob(
            reader(part),
            part.start,
            replace(factors, gallery_norms=factors.gallery_norms[part]),
            scores.first_twin[part],
            layout,
            metrics,
            *pairs,
        )
        for part in parts
    )
    counted = track(workers.run(jobs) if workers else map(count_shard, jobs), len(parts), "Scoring shards")
    total = reduce(lambda so_far, more: list(map(_added, so_far, more)), counted)
    return [replace(counts, layout=layout) for counts in total]


def count_shard(job: ShardJob) -> list[RankCounts]:
    with without_display():
        counted = count_ranks(_ShardScores(job), job.layout, job.metrics, Shard(job.start, job.pair_scores))
    # The caller has the layout, and it is the largest part.
    none = np.empty(0, np.int64)
    return [replace(counts, layout=Layout(none, none, none)) for counts in counted]


class _ShardScores:
    def __init__(self, job: ShardJob) -> None:
        self._factors = job.factors
        self._gallery = job.factors.prepared(job.read(), job.factors.gallery_norms)
        self.shape = len(job.factors.queries), len(self._gallery)
        self.block_rows = rows_per_block(2 * self._gallery.itemsize * self.shape[1])
        groups, first, group = np.unique(job.first_twin, return_index=True, return_inverse=True)
        self._twins = np.flatnonzero(first[group] != np.arange(self.shape[1]))
        self._originals = first[group][self._twins]
        # A rival identical to a related row, here or in another shard, must get that pair's very product.
        at = np.minimum(np.searchsorted(groups, job.pair_twins), len(groups) - 1)
        pinned = groups[at] == job.pair_twins
        self._pinned_columns, self._pinned_products = first[at[pinned]], job.products[pinned]
        self._pins = np.bincount(job.layout.query[pinned], minlength=self.shape[0])
        self._pin_starts = np.cumsum(self._pins) - self._pins

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        products = self._factors.queries[rows] @ self._gallery.T
        pins, line = (
            spans(self._pin_starts[rows], self._pins[rows]),
            np.repeat(np.arange(len(rows)), self._pins[rows]),
        )
        products[line, self._pinned_columns[pins]] = self._pinned_products[pins]
        products[:, self._twins] = products[:, self._originals]
        return self._factors.blocks(products, metrics)

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self._factors.failed(rows, metric)


def _added(one: RankCounts, other: RankCounts) -> RankCounts:
    """Pairs with equal scores may stand in either order, but then their counts by class are equal too."""
    in_stratum = one.rivals_in_stratum
    if in_stratum is not None and other.rivals_in_stratum is not None:
        in_stratum = in_stratum + other.rivals_in_stratum[:, np.argsort(other.pairs)[one.pairs]]
    at_site = (
        None
        if one.rivals_at_site is None or other.rivals_at_site is None
        else one.rivals_at_site + other.rivals_at_site
    )
    return replace(
        one,
        rivals=one.rivals + other.rivals,
        rivals_at_site=at_site,
        rivals_in_stratum=in_stratum,
        nearly_tied=one.nearly_tied | other.nearly_tied,
        misses=one.misses and other.misses and one.misses.merged(other.misses),
    )
