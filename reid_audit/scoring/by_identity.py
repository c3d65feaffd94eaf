"""Metrics that rank identities, not images. Rank counts cannot give them, so each takes its own pass."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from reid_audit.metrics.ranking import Ranking
from reid_audit.model.labels import BLANK, Codes
from reid_audit.scoring.blocks import Scores, map_blocks
from reid_audit.scoring.counting import Layout
from reid_audit.scoring.ranking import Rules
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import edges_of, run_starts

_MOST_TIE_NODES = 64


@dataclass(frozen=True, eq=False)
class IdentityPass:
    scores: Scores
    metric: str
    layout: Layout
    rules: Rules
    ids: Codes
    _single_shots: dict[int, tuple[Floats, Floats]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def ranking(self) -> Ranking:
        """Each identity stands where its best image does. Identities that tie are in any order."""
        identities = self._identities()
        order = np.argsort(identities, kind="stable")
        starts = np.flatnonzero(run_starts(identities[order]))

        def count(rows: Ints) -> Ints:
            block, line, own = self._rivals_and_matches(rows)
            best = np.full((len(rows), 1), np.nan)
            np.fmin.at(best[:, 0], line, own)
            rivals = np.fmin.reduceat(block.take(order, axis=1), starts, axis=1)
            counts = [rivals < best, rivals == best, ~np.isnan(rivals), ~np.isnan(best)]
            return np.stack([each.sum(axis=1) for each in counts])

        better, equal, rivals, found = np.concatenate(map_blocks(self.scores, count), axis=1)
        query = np.flatnonzero(found)
        ones = np.ones_like(query)
        edges = edges_of(query, len(found))
        return Ranking(edges, better[query], equal[query] + 1, ones, query, ones < 0, found, rivals + found)

    def single_shot(self, max_rank: int) -> tuple[Floats, Floats]:
        """With one random image per identity as the gallery: each query's expected CMC and 1/rank.

        Given the match that is drawn, each other identity beats it independently, so this is exact.
        """
        if max_rank not in self._single_shots:
            self._single_shots[max_rank] = self._expect_single_shot(max_rank)
        return self._single_shots[max_rank]

    def _expect_single_shot(self, max_rank: int) -> tuple[Floats, Floats]:
        identities = self._identities()
        max_rank = min(max_rank, int(identities.max()) + 1)

        def expect(rows: Ints) -> Floats:
            block, line, own = self._rivals_and_matches(rows)
            expected = np.zeros((len(rows), max_rank + 1))
            for at, matches in enumerate(np.split(own, np.searchsorted(line, np.arange(1, len(rows))))):
                if matches.size:
                    chances, weights = _chances_to_beat(block[at], np.sort(matches), identities)
                    expected[at, :-1] = weights @ _rank_distribution(chances, max_rank).cumsum(axis=1)
                    expected[at, -1] = weights @ _mean_inverse_rank(chances)
            return expected

        expected = np.concatenate(map_blocks(self.scores, expect)).clip(0, 1)
        return expected[:, :-1], expected[:, -1]

    def _identities(self) -> Ints:
        """Each row with a blank id is an identity of its own."""
        blank = self.ids.gallery == BLANK
        return np.where(blank, len(self.ids.names) + np.cumsum(blank) - 1, self.ids.gallery)

    def _rivals_and_matches(self, rows: Ints) -> tuple[Floats, Ints, Floats]:
        """The scores of consecutive queries with NaN for all but rivals; and each match's line and score."""
        layout, rules = self.layout, self.rules
        (block,) = self.scores.blocks(rows, [self.metric])
        block[self.scores.failed(rows, block, self.metric)] = np.nan
        block[:, np.flatnonzero(~rules.kept_classes[layout.classes])] = np.nan
        if rules.drop_own_site and layout.sites is not None:
            block[layout.sites.same(rows[:, None], np.arange(block.shape[1]))] = np.nan
        pairs = layout.pairs_of(rows)
        line, columns = layout.query[pairs] - rows[0], layout.gallery[pairs]
        own = block[line, columns]
        no_rival: Bools = rules.match[pairs] | rules.ignored[pairs]
        block[line[no_rival], columns[no_rival]] = np.nan
        counted = rules.match[pairs] & ~rules.ignored[pairs] & ~np.isnan(own)
        return block, line[counted], own[counted]


def _chances_to_beat(rivals: Floats, matches: Floats, identities: Ints) -> tuple[Floats, Floats]:
    """For each case of the drawn match, each identity's chance to beat it; and the weight of each case."""
    near = np.flatnonzero(rivals <= matches[-1])
    threats, column = np.unique(identities[near], return_inverse=True)
    sizes = np.bincount(identities[~np.isnan(rivals)])[threats]
    shape = len(matches) + 1, len(threats)

    def share(first_beaten: Ints) -> Floats:
        counts = np.bincount(first_beaten * shape[1] + column, minlength=shape[0] * shape[1])
        shares: Floats = counts.reshape(shape)[:-1].cumsum(axis=0) / sizes
        return shares

    better = share(np.searchsorted(matches, rivals[near], "right"))
    equal = share(np.searchsorted(matches, rivals[near], "left")) - better
    if not equal.any():
        return better, np.full(len(matches), 1 / len(matches))
    # A tied match takes a uniform place in its tie; the chances are polynomial in that place.
    places, weights = _quadrature(min(int((equal > 0).sum(axis=1).max()) // 2 + 1, _MOST_TIE_NODES))
    chances = better[:, None] + places[:, None] * equal[:, None]
    return chances.reshape(-1, len(threats)), np.tile(weights, len(matches)) / len(matches)


def _generating_function(chances: Floats, points: Floats) -> Floats:
    """E[point ** (number of winners)], for cases by points."""
    values: Floats = np.prod(1 - chances[:, None, :] * (1 - points)[..., None], axis=2)
    return values


def _rank_distribution(chances: Floats, max_rank: int) -> Floats:
    """The chance of exactly 0, 1, ... winners, read off the generating function on a small circle."""
    distribution = np.zeros((len(chances), max_rank))
    in_reach = chances.sum(axis=1) < 2 * max_rank + 30
    size = 2 * max_rank + 2
    radius = 1e-10 ** (1 / size)
    circle = radius * np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)
    coefficients = np.fft.irfft(_generating_function(chances[in_reach], circle), size)
    distribution[in_reach] = coefficients[:, :max_rank] / radius ** np.arange(max_rank)
    return distribution


def _mean_inverse_rank(chances: Floats) -> Floats:
    """E[1 / (1 + winners)] is the generating function's integral from 0 to 1, nearly all of it close to 1."""
    reach = 25 / np.maximum(chances.sum(axis=1, keepdims=True), 25)
    places, weights = _quadrature(20)
    mean: Floats = _generating_function(chances, 1 - reach * places) @ weights * reach[:, 0]
    return mean


@cache
def _quadrature(nodes: int) -> tuple[Floats, Floats]:
    places, weights = np.polynomial.legendre.leggauss(nodes)
    return (places + 1) / 2, weights / 2
