"""Where each query's matches stand, once the protocol's ignored rows are gone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.cores import threaded
from reid_audit.support.ragged import parts, spans, sums

T = TypeVar("T")
P = ParamSpec("P")

# One head of this depth serves all the usual ranks.
_LEAST_HEAD = 100


@dataclass(frozen=True, eq=False)
class Ranking:
    """One entry per tie group: a run of equal scores that holds a match. Most hold one row.

    Groups are ordered by query, and best first within a query.
    """

    # Where each query's groups start, and where the last query's end.
    edges: Ints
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
    def query(self) -> Ints:
        return self.for_groups(np.arange(len(self.matches)))

    @cached_property
    def found(self) -> Ints:
        """The queries that have a group."""
        return np.flatnonzero(np.diff(self.edges))

    @property
    def first(self) -> Ints:
        """The best group of each query in `found`."""
        return self.edges[self.found]

    @property
    def leading(self) -> tuple[Ints, Ints]:
        """The queries whose list opens with a group, and a match in that group as a gallery row."""
        leads = self.before[self.first] == 0
        return self.found[leads], self.gallery[self.first[leads]]

    @cached_property
    def hits_before(self) -> Ints:
        earlier = np.zeros(len(self.hits) + 1, np.int64)
        np.cumsum(self.hits, out=earlier[1:])
        within: Ints = earlier[:-1] - self.for_groups(earlier[self.edges[:-1]])
        return within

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

    def for_groups(self, values: Ints) -> Ints:
        """Repeat a value of each query for its groups."""
        return np.repeat(values, np.diff(self.edges))

    def total(self, values: Floats | Bools | Ints) -> Floats:
        """Sum a value of each group by query."""
        return sums(values, self.edges, np.float64)

    def map_parts(self, work: Callable[["Ranking"], T]) -> Iterator[T]:
        """Call `work` on the rankings of a few queries at a time, in order. That bounds its memory."""

        def on_part(part: tuple[slice, slice]) -> T:
            queries, groups = part
            edges = self.edges[queries.start : queries.stop + 1] - groups.start
            columns = self._columns(groups)
            return work(Ranking(edges, *columns, self.matches[queries], self.length[queries]))

        return threaded(on_part, parts(self.edges))

    def per_match(self, values: Floats | Bools | Ints) -> Floats:
        return self.total(values) / np.maximum(self.matches, 1)

    def head(self, depth: int) -> "Ranking":
        """The top of the lists, with at least this many ranks. A cut-off metric reads no more."""
        depth = max(depth, _LEAST_HEAD)
        if depth not in self._variants:
            top = np.flatnonzero(self.before < depth)
            self._variants[depth] = self._regrouped(top, self.before[top], self.size[top], self.hits[top])
        return self._variants[depth]

    def first_groups(self, most: int) -> "Ranking":
        kept = spans(self.edges[:-1], np.minimum(np.diff(self.edges), most))
        return self._regrouped(kept, self.before[kept], self.size[kept], self.hits[kept])

    def reversed(self) -> "Ranking":
        """Worst first."""
        order = self.for_groups(self.edges[:-1] + self.edges[1:] - 1) - np.arange(len(self.hits))
        ahead, size, hits, gallery, nearly_tied = self._columns(order)
        before = self.for_groups(self.length) - ahead - size
        return Ranking(self.edges, before, size, hits, gallery, nearly_tied, self.matches, self.length)

    def without_first(self, queries: Bools) -> "Ranking":
        """Without the first result of these queries, whether it is a match or not."""
        untied = self.in_order("even")
        before = untied.before - untied.for_groups(queries.astype(np.int32))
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

    def _columns(self, groups: Ints | slice) -> tuple[Ints, Ints, Ints, Ints, Bools]:
        before, size, hits = self.before[groups], self.size[groups], self.hits[groups]
        return before, size, hits, self.gallery[groups], self.nearly_tied[groups]

    def _regrouped(self, group: Ints, before: Ints, size: Ints, hits: Ints) -> "Ranking":
        """From these groups, in ascending order."""
        edges, gallery, nearly_tied = (
            np.searchsorted(group, self.edges),
            self.gallery[group],
            self.nearly_tied[group],
        )
        return Ranking(edges, before, size, hits, gallery, nearly_tied, self.matches, self.length)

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
        before, tied = self.before, self.tied
        if order == "worst":
            before = before.copy()
            before[tied] += self.size[tied] - self.hits[tied]
        # A group of matches alone has but one order.
        return replace(self, size=self.hits, before=before)

    def in_random_order(self, random: np.random.Generator) -> "Ranking":
        """Ties broken as a shuffled gallery breaks them: a row that wins one query's tie wins the others'."""
        group, place = self.match_places
        keys = random.random(int(self.gallery.max(initial=0) + self.hits.max(initial=0)) + 1)
        misses = (self.size - self.hits)[group]
        ahead = random.binomial(misses, keys[self.gallery[group] + place])
        span = int(misses.max(initial=0)) + 1
        return self.untied(np.sort(group * span + ahead) % span)


def in_parts(formula: Callable[Concatenate[Ranking, P], Floats]) -> Callable[Concatenate[Ranking, P], Floats]:
    """For a formula that reads every group, and whose value for a query depends on that query alone."""

    @wraps(formula)
    def joined(ranking: Ranking, /, *arguments: P.args, **named: P.kwargs) -> Floats:
        return np.concatenate(list(ranking.map_parts(lambda part: formula(part, *arguments, **named))))

    return joined
