"""Where each query's matches stand, once the protocol's ignored rows are gone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from reid_audit.scoring.counting import BETTER, EQUAL, PAIRS_AT_A_TIME, Layout, RankCounts
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.ragged import run_starts, spans, sum_before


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
        return sum_before(self.hits, self.first).astype(np.int32)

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
        if order == "even":
            group, place = self.match_places
            share = (place + 1) / (self.hits[group] + 1)
            return self.untied(np.rint((self.size - self.hits)[group] * share).astype(np.int64))
        # A group of matches alone has but one order.
        return replace(
            self,
            size=self.hits,
            before=self.before + self.size - self.hits if order == "worst" else self.before,
        )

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
    layout = counts.layout
    kept_rows = rules.kept_classes[layout.classes]
    length = np.full(len(counts.failed), kept_rows.sum())
    if rules.drop_own_site and layout.sites is not None:
        # The last slot, which blank sites index, stays zero.
        at_site = np.bincount(layout.sites.gallery[kept_rows] + 1, minlength=len(layout.sites.names) + 2)[1:]
        length -= at_site[layout.sites.query]
    matches, parts = np.zeros_like(length), []
    for part, part_rules in _parts(counts, rules):
        query, listed = part.layout.query, kept_rows[part.layout.gallery] & ~_at_dropped_site(part, rules)
        length -= np.bincount(query[listed & part_rules.ignored], minlength=len(length))
        listed &= ~part_rules.ignored
        matches += np.bincount(query[listed & part_rules.match], minlength=len(length))
        parts.append(_tie_groups(part, part_rules, listed))
    query, before, size, hits, gallery, nearly_tied = map(np.concatenate, zip(*parts, strict=True))
    return Ranking(query, before, size, hits, gallery, nearly_tied, matches, length)


def _tie_groups(counts: RankCounts, rules: Rules, listed: Bools) -> tuple[Array, ...]:
    layout = counts.layout
    rivals = counts.rivals[:, rules.kept_classes].sum(axis=1)
    if rules.drop_own_site:
        assert counts.rivals_at_site is not None
        rivals -= counts.rivals_at_site[:, rules.kept_classes].sum(axis=1)
    slots = np.flatnonzero(listed[counts.pairs] & ~counts.failed[layout.query] & ~np.isnan(counts.scores))
    query = layout.query[slots]
    starts = np.flatnonzero(run_starts(query, counts.scores[slots]))
    related = np.diff(starts, append=len(slots))
    hits = np.add.reduceat(rules.match[counts.pairs[slots]], starts, dtype=np.int64)
    related_before = sum_before(related, run_starts(query[starts]))
    held = np.flatnonzero(hits)
    slot = slots[starts[held]]
    before, size = rivals[BETTER, slot] + related_before[held], rivals[EQUAL, slot] + related[held]
    columns = layout.query[slot], before, size, hits[held], layout.gallery[counts.pairs[slot]]
    return *(column.astype(np.int32) for column in columns), counts.nearly_tied[slot]


def rank_within_strata(counts: RankCounts, rules: Rules) -> Iterator[tuple[Ints, Ints, Ranking]]:
    """Ranks each query once for each stratum that holds a related row, some queries at a time.

    Gives the query and the stratum of each list, and the lists' ranking.
    """
    all_strata = counts.layout.strata
    assert all_strata is not None
    width = max(int(all_strata.max()), 0) + 1
    for part, part_rules in _parts(counts, rules):
        assert part.rivals_in_stratum is not None
        strata = all_strata[part.layout.gallery[part.pairs]]
        slots = np.flatnonzero((strata >= 0) & ~_at_dropped_site(part, rules)[part.pairs])
        keys = part.layout.query[slots] * width + strata[slots]
        order = np.argsort(keys, kind="stable")
        slots, starts = slots[order], run_starts(keys[order])
        pairs, (queries, strata) = part.pairs[slots], np.divmod(keys[order][starts], width)
        within = RankCounts(
            Layout(np.cumsum(starts) - 1, part.layout.gallery[pairs], np.zeros_like(all_strata)),
            pairs=np.arange(len(slots)),
            scores=part.scores[slots],
            rivals=part.rivals_in_stratum[:, None, slots],
            rivals_at_site=None,
            rivals_in_stratum=None,
            nearly_tied=part.nearly_tied[slots],
            failed=part.failed[queries],
        )
        yield (
            queries,
            strata,
            rank(within, Rules(part_rules.match[pairs], part_rules.ignored[pairs], np.ones(1, bool))),
        )


def _at_dropped_site(counts: RankCounts, rules: Rules) -> Bools:
    layout = counts.layout
    if rules.drop_own_site and layout.sites is not None:
        return layout.sites.same(layout.query, layout.gallery)
    return np.zeros(len(layout.query), bool)


def _parts(counts: RankCounts, rules: Rules) -> Iterator[tuple[RankCounts, Rules]]:
    """Whole queries, few enough pairs at a time that the working arrays stay in the cache."""
    layout = counts.layout
    cuts = np.unique(np.searchsorted(layout.query, layout.query[::PAIRS_AT_A_TIME])).tolist() or [0]
    for start, end in pairwise([*cuts, len(layout.query)]):
        span = slice(start, end)
        at_site, in_stratum = (
            None if each is None else each[..., span]
            for each in (counts.rivals_at_site, counts.rivals_in_stratum)
        )
        part = RankCounts(
            replace(layout, query=layout.query[span], gallery=layout.gallery[span]),
            counts.pairs[span] - start,
            counts.scores[span],
            counts.rivals[..., span],
            at_site,
            in_stratum,
            counts.nearly_tied[span],
            counts.failed,
        )
        yield part, replace(rules, match=rules.match[span], ignored=rules.ignored[span])
