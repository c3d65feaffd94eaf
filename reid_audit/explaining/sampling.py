"""What a random sample of the queries says about a figure of them all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from reid_audit.arrays import Floats, Ints
from reid_audit.claim import Claim
from reid_audit.protocol import Protocol
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer

_GLANCE, _FIRST_SAMPLE, _GROWTH = 100, 200, 3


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
        # By metric: each query's share in it, under the protocols that were surveyed to the end.
        self._known: defaultdict[str, dict[Protocol, Floats]] = defaultdict(dict)

    def estimates(self, protocol: Protocol, name: str) -> Iterator[tuple[float, float]]:
        """The figure and its standard error, which ends at zero.

        Only the difference from the most alike of the known results is estimated, query by query.
        """
        plain, total = replace(self._audited, protocol=protocol), len(self._rows)
        weights = plain.weights[self._rows] * total / plain.weights.sum()
        bases = [plain.per_query(name)[self._rows] * weights, *self._known[name].values()]
        values = np.empty(0)
        for part in range(len(self._parts)):
            values = np.append(values, self._scorer_of(part).score(protocol).per_query(name))
            size = len(values)
            shares = values * weights[:size]
            if size == total:
                self._known[name][protocol] = shares
            spreads = [(shares - base[:size]).var() for base in bases]
            base = bases[np.argmin(spreads)]
            # A rare change may be missing from the sample, so one more query is taken to change wholly.
            error = np.sqrt((min(spreads) + 1 / size) * (1 / size - 1 / total))
            yield float(base.mean() + (shares - base[:size]).mean()), float(error)


def _shuffled(rows: Ints) -> Ints:
    return np.random.default_rng(0).permutation(rows)
