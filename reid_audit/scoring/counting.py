"""Rank counts: for each related pair, how many unrelated gallery rows score better, and how many equal.

Related pairs are the few that a protocol can treat as anything but a miss. Every ranking rule and every
metric follows from this small table, with no second look at the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from reid_audit.model.labels import Codes
from reid_audit.scoring.blocks import Scores, map_blocks
from reid_audit.scoring.misses import Misses, MissRule
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import run_starts, spans

# Scores this close, relative to their size, can swap places under another BLAS or summation order.
NEARLY_TIED = 4e-6
BETTER, EQUAL = 0, 1
# Each related pair needs some 150 bytes of working arrays.
PAIRS_AT_A_TIME = 1 << 18
# Lines of this many scores repay picking out those that matter before sorting.
WIDE = 8192


@dataclass(frozen=True, eq=False)
class Layout:
    """What to count. Each gallery row is in one class; a protocol keeps or drops whole classes."""

    # The related pairs, ordered by query.
    query: Ints
    gallery: Ints
    classes: Ints
    # With these, rows at the query's own site (its camera, say) are also counted apart.
    sites: Codes | None = None
    # With these, the first metric also ranks each pair within its gallery row's stratum. Negative is none.
    strata: Ints | None = None
    # In which to take the queries. Counting by site is fastest when each site's stand together.
    order: Ints | None = None
    # With this, the first metric also notes each query's best wrong answers.
    miss_rule: MissRule | None = None


@dataclass(frozen=True, eq=False)
class RankCounts:
    """Pairs are ordered by query, and best first within a query."""

    layout: Layout
    # Positions in the layout's list of pairs.
    pairs: Ints
    # NaN for a row that is never retrieved.
    scores: Floats
    # Indexed [BETTER or EQUAL, class, pair].
    rivals: Ints
    rivals_at_site: Ints | None
    rivals_in_stratum: Ints | None
    nearly_tied: Bools
    # Per query: it has no scores at all.
    failed: Bools
    misses: Misses | None = None
    # What later passes over the same scores found, for every protocol that shares these counts.
    further_passes: dict[object, object] = field(default_factory=dict, init=False, repr=False)


@dataclass(frozen=True, eq=False)
class Shard:
    """Says that the scores cover only some gallery rows, and so cannot supply every related pair's."""

    start: int
    # Per metric, for the layout's pairs.
    pair_scores: Sequence[Floats]


def count_ranks(
    scores: Scores, layout: Layout, metrics: Sequence[str], shard: Shard | None = None
) -> list[RankCounts]:
    """One pass over the scores, however many metrics. The counts of a gallery's shards add up."""
    counter = _Counter(scores, layout, metrics, shard)
    most_rows = max(16, PAIRS_AT_A_TIME // max(int(counter.lengths.max()), 1))
    map_blocks(scores, counter.count, layout.order, most_rows)
    return counter.counts


class _Counter:
    """Fills in the counts block by block. Blocks write to separate slots, so threads need no lock."""

    def __init__(self, scores: Scores, layout: Layout, metrics: Sequence[str], shard: Shard | None) -> None:
        self.scores, self.layout, self.metrics, self.shard = scores, layout, metrics, shard
        start = shard.start if shard else 0
        self.window = slice(start, start + scores.shape[1])
        self.lengths = np.bincount(layout.query, minlength=scores.shape[0])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.classes = layout.classes[self.window]
        self.minor = _members(self.classes)
        # The largest class is what remains of the total, which saves gathering its columns.
        self.largest = max(self.minor, key=lambda kind: len(self.minor[kind]))
        del self.minor[self.largest]
        self.sites = {} if layout.sites is None else _members(layout.sites.gallery[self.window])
        self.strata = {} if layout.strata is None else _members(layout.strata[self.window])
        count = len(layout.query)
        self.shape = 2, int(layout.classes.max()) + 1
        self.counts = [
            RankCounts(
                layout,
                pairs=np.empty(count, np.int32 if count < 2**31 else np.int64),
                scores=np.empty(count),
                rivals=np.zeros((*self.shape, count), np.int32),
                rivals_at_site=None if layout.sites is None else np.zeros((*self.shape, count), np.int32),
                rivals_in_stratum=None if at or layout.strata is None else np.zeros((2, count), np.int32),
                nearly_tied=np.empty(count, bool),
                failed=np.empty(scores.shape[0], bool),
                misses=None if at or layout.miss_rule is None else Misses.none(scores.shape[0]),
            )
            for at in range(len(metrics))
        ]

    def count(self, rows: Ints) -> None:
        slots = spans(self.starts[rows], self.lengths[rows])
        line = np.repeat(np.arange(len(rows)), self.lengths[rows])
        gallery = self.layout.gallery[slots]
        inside = (gallery >= self.window.start) & (gallery < self.window.stop) if self.shard else slice(None)
        related = line[inside], gallery[inside] - self.window.start
        for at, block in enumerate(self.scores.blocks(rows, self.metrics)):
            counts = self.counts[at]
            counts.failed[rows] = self.scores.failed(rows, block, self.metrics[at])
            own = self.shard.pair_scores[at][slots] if self.shard else block[related]
            if counts.misses is not None and (rule := self.layout.miss_rule) is not None:
                excused = rule.excused[slots][inside]
                counts.misses.note(rule, rows, block, self.window, (related[0][excused], related[1][excused]))
            # NaN sorts last and compares false, which takes related rows out of every count.
            block[related] = np.nan
            best_first = _best_first(line, own)
            own = own[best_first]
            counts.pairs[slots], counts.scores[slots] = slots[best_first], own
            if counts.rivals_at_site is not None:
                counts.rivals_at_site[:, :, slots] = self._at_site(rows, block, line, own)
            if counts.rivals_in_stratum is not None:
                counts.rivals_in_stratum[:, slots] = self._in_stratum(block, line, own, gallery[best_first])
            rivals = np.zeros((*self.shape, len(slots)), np.int32)
            for kind, members in self.minor.items():
                rivals[:, kind] = count_rivals(block.take(members, axis=1), line, own)
            total = count_rivals(block, line, own)
            rivals[:, self.largest] = total - rivals.sum(axis=1)
            counts.rivals[:, :, slots] = rivals
            counts.nearly_tied[slots] = _nearly_tied(block, line, own, total[BETTER])

    def _in_stratum(self, block: Floats, line: Ints, own: Floats, gallery: Ints) -> Ints:
        assert self.layout.strata is not None
        rivals = np.zeros((2, len(line)), np.int32)
        for stratum, pairs in _members(self.layout.strata[gallery]).items():
            if stratum in self.strata:
                rivals[:, pairs] = count_rivals(
                    block.take(self.strata[stratum], axis=1), line[pairs], own[pairs]
                )
        return rivals

    def _at_site(self, rows: Ints, block: Floats, line: Ints, own: Floats) -> Ints:
        assert self.layout.sites is not None
        rivals, sites = np.zeros((*self.shape, len(line)), np.int32), self.layout.sites.query[rows]
        firsts = np.flatnonzero(run_starts(sites)).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(rows)], strict=True):
            if (members := self.sites.get(sites[first])) is not None:
                pairs = slice(*np.searchsorted(line, [first, end]))
                for kind, chosen in _members(self.classes[members]).items():
                    part = block[first:end].take(members[chosen], axis=1)
                    rivals[:, kind, pairs] = count_rivals(part, line[pairs] - first, own[pairs])
        return rivals


def _members(codes: Ints) -> dict[int, Ints]:
    """The positions of each code that is not negative."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(run_starts(codes[order]))
    groups = zip(codes[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)
    return {code: positions for code, positions in groups if code >= 0}


def _best_first(line: Ints, own: Floats) -> Ints:
    """As `np.lexsort((own, line))`, but faster: a stable sort of 16-bit keys is a radix sort."""
    by_score = np.argsort(own)
    return by_score[np.argsort(line[by_score].astype(np.min_scalar_type(line.max(initial=0))), kind="stable")]


def count_rivals(block: Floats, line: Ints, own: Floats) -> Ints:
    """How many scores in its line are below each own score, and how many equal it. Sorts `block` in place."""
    _sort_within_reach(block, line, own)
    width = block.shape[1]
    flat, starts = block.reshape(-1), line * width
    rivals = np.zeros((2, len(line)), np.int32)
    rivals[BETTER] = _search(flat, starts, width, own, np.less)
    tied = np.flatnonzero(flat[starts + np.minimum(rivals[BETTER], width - 1)] == own)
    if tied.size:
        rivals[EQUAL, tied] = (
            _search(flat, starts[tied], width, own[tied], np.less_equal) - rivals[BETTER, tied]
        )
    return rivals


def _sort_within_reach(block: Floats, line: Ints, own: Floats) -> None:
    """Scores beyond a line's worst own score are never counted. If they are most, they just become NaN."""
    height, width = block.shape
    within = block <= _reach(height, line, own)[:, None] if width >= WIDE else None
    if within is None or 2 * np.count_nonzero(within) > block.size:
        block.sort(axis=1)
        return
    # Few calls per line, since threads queue for the interpreter at each.
    kept = np.flatnonzero(within)
    scores, edges = block.take(kept), np.searchsorted(kept, np.arange(height + 1) * width).tolist()
    block.fill(np.nan)
    for whole, (start, end) in zip(block, pairwise(edges), strict=True):
        whole[: end - start] = scores[start:end]
        whole[: end - start].sort()


def _reach(lines: int, line: Ints, own: Floats) -> Floats:
    """Just past each line's worst own score, so as to take in its near ties."""
    worst, starts = np.full(lines, -np.inf, own.dtype), np.flatnonzero(run_starts(line))
    worst[line[starts]] = np.fmax.reduceat(own, starts)
    with np.errstate(invalid="ignore", over="ignore"):
        reach: Floats = np.fmax(worst, worst + 2 * NEARLY_TIED * np.abs(worst))
    return reach


def _search(flat: Floats, starts: Ints, width: int, values: Floats, precedes: np.ufunc) -> Ints:
    """A binary search in many sorted lines at once."""
    position = starts.copy()
    while width > 1:
        half = width // 2
        position += precedes(flat[half - 1 :].take(position), values) * half
        width -= half
    found: Ints = position - starts + precedes(flat.take(position), values)
    return found


def _nearly_tied(ordered: Floats, line: Ints, own: Floats, better: Ints) -> Bools:
    neighbours = ordered[line, np.clip([better - 1, better], 0, ordered.shape[1] - 1)]
    with np.errstate(invalid="ignore", over="ignore"):
        near: Bools = (np.abs(neighbours - own) <= NEARLY_TIED * np.abs(own)).any(axis=0)
    return near & np.isfinite(own)
