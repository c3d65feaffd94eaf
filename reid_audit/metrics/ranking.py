"""Where each query's matches stand, once the protocol's ignored rows are gone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import run_starts, spans, sum_before

# One head of this depth serves all the usual ranks.
_LEAST_HEAD = 100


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
    _measured: dict[object, Floats] = field(default_factory=dict, init=False, repr=False)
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

    def measured(self, formula: Callable[..., Floats], *arguments: Any) -> Floats:
        """`formula(self, *arguments)`, computed only once."""
        key = formula, *arguments
        if key not in self._measured:
            self._measured[key] = formula(self, *arguments)
        return self._measured[key]

    def total(self, values: Floats | Bools | Ints) -> Floats:
        """Sum a value of each group by query."""
        return np.bincount(self.query, values, len(self.matches)).astype(np.float64, copy=False)

    def per_match(self, values: Floats | Bools | Ints) -> Floats:
        return self.total(values) / np.maximum(self.matches, 1)

    def head(self, depth: int) -> "Ranking":
        """The top of the lists, with at least this many ranks. A cut-off metric reads no more."""
        depth = max(depth, _LEAST_HEAD)
        if depth not in self._variants:
            top = np.flatnonzero(self.before < depth)
            self._variants[depth] = self._regrouped(top, self.before[top], self.size[top], self.hits[top])
        return self._variants[depth]

    def reversed(self) -> "Ranking":
        """Worst first."""
        order = np.lexsort((-self.before, self.query))
        before = self.length[self.query] - self.before - self.size
        return self._regrouped(order, before[order], self.size[order], self.hits[order])

    def without_first(self, queries: Bools) -> "Ranking":
        """Without the first result of these queries, whether it is a match or not."""
        untied = self.in_order("even")
        before = untied.before - queries[untied.query]
        kept = np.flatnonzero(before >= 0)
        shortened = untied._regrouped(kept, before[kept], untied.size[kept], untied.hits[kept])
        lost = untied.total(before < 0).astype(np.int64)
        return replace(shortened, matches=self.matches - lost, length=self.length - queries)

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
