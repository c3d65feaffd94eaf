"""What a random sample of the queries says about a figure of them all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from reid_audit.model.protocol import Protocol
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Floats, Ints

FIRST_SAMPLE, _GROWTH = 200, 3
_MANY_CHANGES = 100


class Estimate(NamedTuple):
    figure: float
    standard_error: float
    # Each sampled query's share in the figure.
    shares: Floats


class SampleEstimator:
    """Scores ever more of the queries, each of them once, so that a figure far off is ruled out early."""

    def __init__(self, scorer: Scorer, audited: Result) -> None:
        self._audited = audited
        order, edges = _shuffled(np.flatnonzero(audited.matched)), [FIRST_SAMPLE]
        while 1.5 * _GROWTH * edges[-1] < len(order):
            edges.append(_GROWTH * edges[-1])
        self._parts = [np.sort(part) for part in np.split(order, edges) if part.size]
        self._rows = np.concatenate(self._parts)
        self._scorer_of = cache(lambda part: scorer.of_queries(self._parts[part]))
        self._known: defaultdict[str, dict[Protocol, Estimate]] = defaultdict(dict)

    def estimates(self, protocol: Protocol, name: str) -> Iterator[Estimate]:
        """Estimates from ever larger samples. The last holds every query, so it is exact.

        Only the difference from an earlier result is estimated, query by query. Of the earlier results,
        the one that gives the smallest error is used.
        """
        weights, known = replace(self._audited, protocol=protocol).weights, self._known[name]
        weights = weights[self._rows] * len(self._rows) / weights.sum()
        # The audited lists under this protocol, leaving out the setting that would need another pass.
        plain = replace(self._audited, protocol=replace(protocol, gallery=self._audited.protocol.gallery))
        exact = plain.per_query(name)[self._rows] * weights
        bases = [Estimate(float(exact.mean()), 0, exact), *known.values()]
        values = np.empty(0)
        for part in range(len(self._parts)):
            values = np.append(values, self._scorer_of(part).score(protocol).per_query(name))
            shares = values * weights[: len(values)]
            options = (self._beside(base, shares) for base in bases if len(base.shares) >= len(shares))
            known[protocol] = min(options, key=lambda each: each.standard_error)
            yield known[protocol]

    def _beside(self, base: Estimate, shares: Floats) -> Estimate:
        changes = shares - base.shares[: len(shares)]
        error = np.sqrt(_variance(changes) * (1 / len(shares) - 1 / len(self._rows)))
        return Estimate(float(base.figure + changes.mean()), float(base.standard_error + error), shares)


def _variance(changes: Floats) -> float:
    """The variance of the changes, as if the sample held one more query with a large change.

    That guards against a rare change which the sample missed. Its size is 1, or twice the largest change
    in the sample if many queries changed.
    """
    many_changed = np.count_nonzero(changes) >= _MANY_CHANGES
    unseen = min(2 * np.abs(changes).max(), 1) if many_changed else 1
    return float(changes.var() + unseen**2 / len(changes))


def _shuffled(rows: Ints) -> Ints:
    return np.random.default_rng(0).permutation(rows)
