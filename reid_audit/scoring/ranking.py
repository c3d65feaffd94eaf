"""Where each query's matches stand, once the protocol's ignored rows are gone."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reid_audit.arrays import Bools, Floats, Ints
from reid_audit.scoring.counting import BETTER, EQUAL, Layout, RankCounts
from reid_audit.scoring.ragged import run_starts, spans, sum_before


@dataclass(frozen=True, eq=False)
class Ranking:
    """One entry per tie group: a run of equal scores that holds a match. Most hold one row.

    Groups are ordered by query, and best first within a query.
    """

    query: Ints
    # Rows ahead of the group, rows in it, and matches in it.
    before: Ints
    size: Ints
    hits: Ints
    # One of the group's matches, as a gallery row.
    gallery: Ints
    nearly_tied: Bools
    # Per query: its matches, found or not, and the length of its ranked list.
    matches: Ints
    length: Ints
    # Per-query metrics already computed from this ranking.
    computed: dict[object, Floats] = field(default_factory=dict, init=False, repr=False)
    _variants: dict[int | str, "Ranking"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def first(self) -> Bools:
        """Each query's best group."""
        return run_starts(self.query)

    @cached_property
    def hits_before(self) -> Ints:
        return sum_before(self.hits, self.first)

    @cached_property
    def tied(self) -> Ints:
        """The groups of more than one row."""
        return np.flatnonzero(self.size > 1)

    def total(self, values: Floats | Bools | Ints) -> Floats:
        """Sum a value of each group by query."""
        return np.bincount(self.query, values, len(self.matches)).astype(np.float64, copy=False)

    def per_match(self, values: Floats | Bools | Ints) -> Floats:
        return self.total(values) / np.maximum(self.matches, 1)

    def head(self, depth: int) -> "Ranking":
        """Only the groups that start within this many ranks, which is all that a cut-off metric reads."""
        if depth not in self._variants:
            top = np.flatnonzero(self.before < depth)
            self._variants[depth] = self._regrouped(top, self.before[top], self.size[top], self.hits[top])
        return self._variants[depth]

    def reversed(self) -> "Ranking":
        """Worst first."""
        order = np.lexsort((-self.before, self.query))
        before = self.length[self.query] - self.before - self.size
        return self._regrouped(order, before[order], self.size[order], self.hits[order])

    @cached_property
    def match_places(self) -> tuple[Ints, Ints]:
        """For each match: its group, and how many matches precede it there."""
        return np.repeat(np.arange(len(self.hits)), self.hits), spans(np.zeros_like(self.hits), self.hits)

    def untied(self, misses_ahead: Ints) -> "Ranking":
        """One order of the ties, given how many of its group's misses precede each match."""
        group, place = self.match_places
        ones = np.ones_like(group)
        return self._regrouped(group, self.before[group] + place + misses_ahead, ones, ones)

    def _regrouped(self, group: Ints, before: Ints, size: Ints, hits: Ints) -> "Ranking":
        query, gallery, nearly_tied = self.query[group], self.gallery[group], self.nearly_tied[group]
        return Ranking(query, before, size, hits, gallery, nearly_tied, self.matches, self.length)

    def in_order(self, order: str) -> "Ranking":
        """The "best" or "worst" tie order, or the "even" one that spreads matches through their group."""
        if not self.tied.size:
            return self
        if order not in self._variants:
            self._variants[order] = self._in_order(order)
        return self._variants[order]

    def _in_order(self, order: str) -> "Ranking":
        group, place = self.match_places
        misses = (self.size - self.hits)[group]
        share = (
            (place + 1) / (self.hits[group] + 1) if order == "even" else {"best": 0.0, "worst": 1.0}[order]
        )
        return self.untied(np.rint(misses * share).astype(np.int64))

    def in_random_order(self, random: np.random.Generator) -> "Ranking":
        """Ties broken as a shuffled gallery breaks them: a row that wins one query's tie wins the others'."""
        group, place = self.match_places
        keys = random.random(int(self.gallery.max(initial=0) + self.hits.max(initial=0)) + 1)
        misses = (self.size - self.hits)[group]
        ahead = random.binomial(misses, keys[self.gallery[group] + place])
        span = int(misses.max(initial=0)) + 1
        return self.untied(np.sort(group * span + ahead) % span)


@dataclass(frozen=True, eq=False)
class Rules:
    """A protocol, applied to one layout of counts."""

    # Per related pair.
    match: Bools
    ignored: Bools
    # Per class of gallery rows.
    kept_classes: Bools
    drop_own_site: bool = False


def rank(counts: RankCounts, rules: Rules) -> Ranking:
    layout, queries = counts.layout, len(counts.failed)
    kept_rows = rules.kept_classes[layout.classes]
    length = np.full(queries, kept_rows.sum())
    rivals = counts.rivals[:, rules.kept_classes].sum(axis=1)
    listed = kept_rows[layout.gallery]
    if rules.drop_own_site:
        assert layout.sites is not None
        assert counts.rivals_at_site is not None
        rivals -= counts.rivals_at_site[:, rules.kept_classes].sum(axis=1)
        listed &= ~layout.sites.same(layout.query, layout.gallery)
        # The last slot, which blank sites index, stays zero.
        at_site = np.bincount(layout.sites.gallery[kept_rows] + 1, minlength=len(layout.sites.names) + 2)[1:]
        length -= at_site[layout.sites.query]
    length -= np.bincount(layout.query[listed & rules.ignored], minlength=queries)
    listed &= ~rules.ignored
    matches = np.bincount(layout.query[listed & rules.match], minlength=queries)

    slots = np.flatnonzero(listed[counts.pairs] & ~counts.failed[layout.query] & ~np.isnan(counts.scores))
    query = layout.query[slots]
    starts = np.flatnonzero(run_starts(query, counts.scores[slots]))
    related = np.diff(starts, append=len(slots))
    hits = np.add.reduceat(rules.match[counts.pairs[slots]], starts, dtype=np.int64)
    related_before = sum_before(related, run_starts(query[starts]))
    held = np.flatnonzero(hits)
    slot = slots[starts[held]]
    return Ranking(
        query=layout.query[slot],
        before=rivals[BETTER, slot] + related_before[held],
        size=rivals[EQUAL, slot] + related[held],
        hits=hits[held],
        gallery=layout.gallery[counts.pairs[slot]],
        nearly_tied=counts.nearly_tied[slot],
        matches=matches,
        length=length,
    )


def rank_within_strata(counts: RankCounts, rules: Rules) -> tuple[Ints, Ints, Ranking]:
    """Ranks each query once for each stratum that holds a related row. Gives those queries and strata too."""
    layout = counts.layout
    assert layout.strata is not None
    assert counts.rivals_in_stratum is not None
    strata, width = layout.strata[layout.gallery[counts.pairs]], int(layout.strata.max()) + 1
    counted = strata >= 0
    if rules.drop_own_site and layout.sites is not None:
        counted &= ~layout.sites.same(layout.query, layout.gallery[counts.pairs])
    slots = np.flatnonzero(counted)
    keys = layout.query[slots] * width + strata[slots]
    slots = slots[np.argsort(keys, kind="stable")]
    cells, cell = np.unique(np.sort(keys), return_inverse=True)
    pairs, (queries, strata) = counts.pairs[slots], np.divmod(cells, width)
    within = RankCounts(
        Layout(cell, layout.gallery[pairs], np.zeros_like(layout.classes)),
        np.arange(len(slots)),
        counts.scores[slots],
        counts.rivals_in_stratum[:, None, slots],
        None,
        None,
        counts.nearly_tied[slots],
        counts.failed[queries],
    )
    return queries, strata, rank(within, Rules(rules.match[pairs], rules.ignored[pairs], np.ones(1, bool)))
