"""Rank counts: for each related pair, how many unrelated gallery rows score better, and how many equal.

Related pairs are the few that a protocol can treat as anything but a miss. Every ranking rule and every
metric follows from this small table, with no second look at the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reid_audit.model.labels import Codes
from reid_audit.scoring.blocks import Scores, map_blocks
from reid_audit.scoring.misses import Misses, MissRule
from reid_audit.scoring.sorted_lines import (
    BETTER,
    count_rivals,
    nearly_tied,
    reach_of,
    rivals_between,
    sort_within_reach,
)
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import edges_of, narrowest, parts, run_starts, spans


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

    def pairs_of(self, rows: Ints) -> slice:
        """Of these consecutive queries."""
        return slice(*np.searchsorted(self.query, np.array([rows[0], rows[-1] + 1], self.query.dtype)))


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
    map_blocks(scores, counter.count, layout.order)
    return [replace(each, scores=counter.own_scores[at]) for at, each in enumerate(counter.counts)]


class _Counter:
    """Fills in the counts block by block. Blocks write to separate slots, so threads need no lock."""

    def __init__(self, scores: Scores, layout: Layout, metrics: Sequence[str], shard: Shard | None) -> None:
        self.scores, self.layout, self.metrics, self.shard = scores, layout, metrics, shard
        start = shard.start if shard else 0
        self.window = slice(start, start + scores.shape[1])
        edges = edges_of(layout.query, scores.shape[0])
        self.starts, self.lengths = edges[:-1], np.diff(edges)
        self.classes = layout.classes[self.window]
        self.minor = _members(self.classes)
        # The largest class is what remains of the total, which saves gathering its columns.
        self.largest = max(self.minor, key=lambda kind: len(self.minor[kind]))
        del self.minor[self.largest]
        self.sites = {} if layout.sites is None else _members(layout.sites.gallery[self.window])
        self.strata = None if layout.strata is None else _Strata(layout.strata, self.window)
        count = len(layout.query)
        self.shape = 2, int(layout.classes.max()) + 1
        # By metric. They are kept in the type of the blocks, which the first block shows.
        self.own_scores: dict[int, Floats] = {}
        self.counts = [
            RankCounts(
                layout,
                pairs=np.empty(count, np.int32 if count < 2**31 else np.int64),
                scores=np.empty(0),
                rivals=np.zeros((*self.shape, count), np.int32),
                rivals_at_site=None if layout.sites is None else np.zeros((*self.shape, count), np.int32),
                rivals_in_stratum=None if at or not self.strata else np.zeros((2, count), self.strata.dtype),
                nearly_tied=np.empty(count, bool),
                failed=np.empty(scores.shape[0], bool),
                misses=None if at or layout.miss_rule is None else Misses.none(scores.shape[0]),
            )
            for at in range(len(metrics))
        ]

    def count(self, rows: Ints) -> None:
        # A related pair takes about as much working memory as 16 scores.
        few_lines = parts(np.cumsum(np.append(0, self.lengths[rows] + self.scores.shape[1] // 16)))
        for at, block in enumerate(self.scores.blocks(rows, self.metrics)):
            self.counts[at].failed[rows] = self.scores.failed(rows, block, self.metrics[at])
            self.own_scores.setdefault(at, np.empty(len(self.layout.query), block.dtype))
            for lines, _ in few_lines:
                self._count_lines(at, rows[lines], np.ascontiguousarray(block[lines]))

    def _count_lines(self, at: int, rows: Ints, block: Floats) -> None:
        counts, flat = self.counts[at], block.reshape(-1)
        slots = spans(self.starts[rows], self.lengths[rows])
        line = np.repeat(np.arange(len(rows)), self.lengths[rows])
        gallery = self.layout.gallery[slots].astype(np.intp, copy=False)
        inside = (gallery >= self.window.start) & (gallery < self.window.stop) if self.shard else slice(None)
        related_line, related_column = line[inside], gallery[inside] - self.window.start
        related = related_line * block.shape[1] + related_column
        own = self.shard.pair_scores[at][slots] if self.shard else flat[related]
        if counts.misses is not None and (rule := self.layout.miss_rule) is not None:
            excused = rule.excused[slots][inside]
            counts.misses.note(
                rule, rows, block, self.window, (related_line[excused], related_column[excused])
            )
        # NaN sorts last and compares false, which takes related rows out of every count.
        flat[related] = np.nan
        best_first = _best_first(line, own)
        own = own[best_first]
        counts.pairs[slots], self.own_scores[at][slots] = slots[best_first], own
        if counts.rivals_at_site is not None:
            _store(counts.rivals_at_site, slots, self._at_site(rows, block, line, own))
        if self.strata and counts.rivals_in_stratum is not None:
            _store(counts.rivals_in_stratum, slots, self.strata.rivals(block, line, own, gallery[best_first]))
        rivals = np.zeros((*self.shape, len(slots)), np.int32)
        for kind, members in self.minor.items():
            rivals[:, kind] = count_rivals(block.take(members, axis=1), line, own)
        total = count_rivals(block, line, own)
        rivals[:, self.largest] = total - rivals.sum(axis=1, dtype=np.int32)
        _store(counts.rivals, slots, rivals)
        counts.nearly_tied[slots] = nearly_tied(block, line, own, total[BETTER])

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


class _Strata:
    """Lays each line out stratum by stratum, so that one search serves them all."""

    def __init__(self, strata: Ints, window: slice) -> None:
        # Numbered from 1. Stratum 0 is for the pairs that have none, and holds no column.
        self._strata, inside = np.maximum(strata + 1, 0), strata[window]
        self.dtype = narrowest(int(np.bincount(self._strata)[1:].max(initial=0)))
        self._columns = np.argsort(inside, kind="stable")[np.count_nonzero(inside < 0) :]
        self._edges = edges_of(inside[self._columns] + 1, int(self._strata.max()) + 1)

    def rivals(self, block: Floats, line: Ints, own: Floats, gallery: Ints) -> Ints:
        if not self._columns.size:
            return np.zeros((2, len(line)), np.int32)
        laid_out, strata = block.take(self._columns, axis=1), self._strata[gallery]
        starts, ends, reach = self._edges[:-1], self._edges[1:], reach_of(len(block), line, own)
        wanted = np.flatnonzero((np.bincount(strata, minlength=len(starts)) > 0) & (ends - starts > 1))
        for start, end in zip(starts[wanted].tolist(), ends[wanted].tolist(), strict=True):
            sort_within_reach(laid_out[:, start:end], reach)
        offsets = line * laid_out.shape[1]
        return rivals_between(laid_out, offsets + starts[strata], offsets + (ends - 1)[strata], own)


def _store(table: Ints, slots: Ints, values: Ints) -> None:
    """As `table[..., slots] = values`, which NumPy does several times slower."""
    for position in np.ndindex(table.shape[:-1]):
        table[position][slots] = values[position]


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
