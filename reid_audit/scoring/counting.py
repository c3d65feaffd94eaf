"""Rank counts: for each related pair, how many unrelated gallery rows score better, and how many equal.

Related pairs are the few that a protocol can treat as anything but a miss. Every ranking rule and every
metric follows from this small table, with no second look at the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.arrays import Bools, Floats, Ints
from reid_audit.labels import Codes
from reid_audit.scoring.blocks import Scores, map_blocks
from reid_audit.scoring.ragged import run_starts, spans

# Scores this close, relative to their size, can swap places under another BLAS or summation order.
NEARLY_TIED = 4e-6
BETTER, EQUAL = 0, 1


@dataclass(frozen=True, eq=False)
class Layout:
    """What to count. Each gallery row is in one class; a protocol keeps or drops whole classes."""

    # The related pairs, ordered by query.
    query: Ints
    gallery: Ints
    classes: Ints
    # With these, rows at the query's own site (its camera, say) are also counted apart.
    sites: Codes | None = None
    # With these, each pair is also ranked among the gallery rows of its own stratum. Negative is none.
    strata: Ints | None = None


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


def count_ranks(scores: Scores, layout: Layout, metrics: Sequence[str]) -> list[RankCounts]:
    """One pass over the scores, however many metrics."""
    counter = _Counter(scores, layout, metrics)
    by_site = None if layout.sites is None else np.argsort(layout.sites.query, kind="stable")
    map_blocks(scores, counter.count, by_site)
    return counter.counts


class _Counter:
    """Fills in the counts block by block. Blocks write to separate slots, so threads need no lock."""

    def __init__(self, scores: Scores, layout: Layout, metrics: Sequence[str]) -> None:
        self.scores, self.layout, self.metrics = scores, layout, metrics
        self.lengths = np.bincount(layout.query, minlength=scores.shape[0])
        self.starts = np.cumsum(self.lengths) - self.lengths
        sizes = np.bincount(layout.classes)
        # The largest class is what remains of the total, which saves gathering its columns.
        self.largest = int(sizes.argmax())
        self.minor = {
            kind: np.flatnonzero(layout.classes == kind)
            for kind in np.flatnonzero(sizes)
            if kind != self.largest
        }
        count, shape = len(layout.query), (2, len(sizes), len(layout.query))
        self.counts = [
            RankCounts(
                layout,
                pairs=np.empty(count, np.int64),
                scores=np.empty(count),
                rivals=np.zeros(shape, np.int32),
                rivals_at_site=None if layout.sites is None else np.zeros(shape, np.int32),
                rivals_in_stratum=None if layout.strata is None else np.zeros((2, count), np.int32),
                nearly_tied=np.empty(count, bool),
                failed=np.empty(scores.shape[0], bool),
            )
            for _ in metrics
        ]

    def count(self, rows: Ints) -> None:
        slots = spans(self.starts[rows], self.lengths[rows])
        line = np.repeat(np.arange(len(rows)), self.lengths[rows])
        columns = self.layout.gallery[slots]
        blocks = self.scores.blocks(rows, self.metrics)
        for counts, metric, block in zip(self.counts, self.metrics, blocks, strict=True):
            counts.failed[rows] = self.scores.failed(rows, block, metric)
            own = block[line, columns]
            # NaN sorts last and compares false, which takes related rows out of every count.
            block[line, columns] = np.nan
            best_first = np.lexsort((own, line))
            own = own[best_first]
            counts.pairs[slots], counts.scores[slots] = slots[best_first], own
            if counts.rivals_at_site is not None:
                counts.rivals_at_site[:, :, slots] = self._at_site(rows, block, line, own)
            if counts.rivals_in_stratum is not None:
                counts.rivals_in_stratum[:, slots] = self._in_stratum(block, line, own, columns[best_first])
            rivals = np.zeros((*counts.rivals.shape[:2], len(slots)), np.int32)
            for kind, members in self.minor.items():
                rivals[:, kind] = count_rivals(block.take(members, axis=1), line, own)
            total = count_rivals(block, line, own)
            rivals[:, self.largest] = total - rivals.sum(axis=1)
            counts.rivals[:, :, slots] = rivals
            counts.nearly_tied[slots] = _nearly_tied(block, line, own, total[BETTER])

    def _in_stratum(self, block: Floats, line: Ints, own: Floats, columns: Ints) -> Ints:
        assert self.layout.strata is not None
        rivals, strata = np.zeros((2, len(line)), np.int32), self.layout.strata[columns]
        by_stratum = np.argsort(strata, kind="stable")
        for pairs in np.split(by_stratum, np.flatnonzero(np.diff(strata[by_stratum])) + 1):
            if pairs.size and strata[pairs[0]] >= 0:
                part = block.take(self._strata_members[strata[pairs[0]]], axis=1)
                rivals[:, pairs] = count_rivals(part, line[pairs], own[pairs])
        return rivals

    @cached_property
    def _strata_members(self) -> list[Ints]:
        assert self.layout.strata is not None
        ends = np.cumsum(np.bincount(self.layout.strata + 1))
        return [*np.split(np.argsort(self.layout.strata, kind="stable"), ends)[1:]]

    def _at_site(self, rows: Ints, block: Floats, line: Ints, own: Floats) -> Ints:
        sites, classes = self.layout.sites, self.layout.classes
        assert sites is not None
        rivals = np.zeros((*self.counts[0].rivals.shape[:2], len(line)), np.int32)
        firsts = np.flatnonzero(run_starts(sites.query[rows])).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(rows)], strict=True):
            site = sites.query[rows[first]]
            members = np.flatnonzero(sites.gallery == site) if site >= 0 else np.empty(0, np.int64)
            pairs = slice(*np.searchsorted(line, [first, end]))
            for kind in np.flatnonzero(np.bincount(classes[members])):
                part = block[first:end].take(members[classes[members] == kind], axis=1)
                rivals[:, kind, pairs] = count_rivals(part, line[pairs] - first, own[pairs])
        return rivals


def count_rivals(block: Floats, line: Ints, own: Floats) -> Ints:
    """How many scores in its line are below each own score, and how many equal it. Sorts `block` in place."""
    block.sort(axis=1)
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
