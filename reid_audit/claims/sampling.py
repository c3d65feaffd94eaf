"""What a random sample of the queries says about a figure of them all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from reid_audit.model.claim import Claim
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Floats, Ints

_GLANCE, _FIRST_SAMPLE, _GROWTH = 100, 200, 3
_MANY_CHANGES = 100


def get_ready(claim: Claim, scorer: Scorer, protocol: Protocol) -> None:
    """If a glance at a few queries tells against the claim, let the first pass serve the search as well.

    That saves time or wastes a little, and changes no figure.
    """
    count, scores = len(scorer.experiment.query), scorer.scores(protocol)
    if count < 10 * _GLANCE or not (isinstance(scores, FeatureScores) and scores.is_held):
        return
    glance = scorer.of_queries(np.sort(_shuffled(np.arange(count))[:_GLANCE])).score(protocol)
    if any(
        abs(value - glance.metric(name)) > 2 * glance.per_query(name).std() / np.sqrt(_GLANCE)
        for name, value in claim.metrics.items()
    ):
        scorer.expect_search()
        scorer.keep_products(protocol)


class Estimate(NamedTuple):
    figure: float
    standard_error: float
    # Each sampled query's share in the figure.
    shares: Floats


class Survey:
    """Scores ever more of the queries, each of them once, so that a figure far off is ruled out early."""

    def __init__(self, scorer: Scorer, audited: Result) -> None:
        self._audited = audited
        order, edges = _shuffled(np.flatnonzero(audited.matched)), [_FIRST_SAMPLE]
        while 1.5 * _GROWTH * edges[-1] < len(order):
            edges.append(_GROWTH * edges[-1])
        self._parts = [np.sort(part) for part in np.split(order, edges) if part.size]
        self._rows = np.concatenate(self._parts)
        self._scorer_of = cache(lambda part: scorer.of_queries(self._parts[part]))
        self._known: defaultdict[str, dict[Protocol, Estimate]] = defaultdict(dict)

    def estimates(self, protocol: Protocol, name: str) -> Iterator[Estimate]:
        """From ever larger samples. The last has no error.

        Only the difference from the most telling of the earlier results is estimated, query by query.
        """
        plain, known = replace(self._audited, protocol=protocol), self._known[name]
        weights = plain.weights[self._rows] * len(self._rows) / plain.weights.sum()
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
    """With one more query, for a rare large change that the sample may lack.

    It changes wholly, unless many queries changed, and so show how large changes get.
    """
    is_telling = np.count_nonzero(changes) >= _MANY_CHANGES
    unseen = min(2 * np.abs(changes).max(), 1) if is_telling else 1
    return float(changes.var() + unseen**2 / len(changes))


def _shuffled(rows: Ints) -> Ints:
    return np.random.default_rng(0).permutation(rows)
