"""Scores one experiment under any protocol, with as few passes over the scores as it can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from reid_audit.arrays import Bools
from reid_audit.experiment import Experiment
from reid_audit.protocol import Protocol
from reid_audit.scoring.blocks import Scores, scores_of
from reid_audit.scoring.by_identity import IdentityPass
from reid_audit.scoring.counting import Layout, RankCounts, count_ranks
from reid_audit.scoring.pooling import with_pooled_queries
from reid_audit.scoring.ranking import Ranking, Rules, rank
from reid_audit.scoring.result import Result
from reid_audit.scoring.truth import Truth

FEATURE_METRICS = ("cosine", "euclidean", "dot")


@dataclass(frozen=True, eq=False)
class _Pass:
    """Counts from one pass, and which protocols they can serve."""

    counts: RankCounts
    metric: str
    site: str | None
    tells_distractors: bool


class Scorer:
    def __init__(self, experiment: Experiment, removable: Sequence[Bools] = ()) -> None:
        """`removable` lists sets of gallery rows that `score` may be asked to leave out."""
        self.experiment = experiment
        self.truth = Truth(experiment)
        self._removable = removable
        self._sources: dict[bool, tuple[Scores, list[_Pass]]] = {}
        self._ranked = lru_cache(maxsize=4)(self._rank)

    def score(self, protocol: Protocol, without: tuple[int, ...] = ()) -> Result:
        """`without` picks sets from `removable`."""
        ranking, identities = self._ranked(ranking_settings(protocol), without)
        return Result(protocol, ranking, identities, self.experiment.one_set)

    def scores(self, protocol: Protocol) -> Scores:
        return self._source(protocol)[0]

    def _source(self, protocol: Protocol) -> tuple[Scores, list[_Pass]]:
        if protocol.multi_query not in self._sources:
            pooled = with_pooled_queries(self.experiment) if protocol.multi_query else self.experiment
            self._sources[protocol.multi_query] = scores_of(pooled), []
        return self._sources[protocol.multi_query]

    def _rank(self, protocol: Protocol, without: tuple[int, ...]) -> tuple[Ranking, IdentityPass]:
        counts = self._counts(protocol)
        dropped = [self._removable[position] for position in without]
        dropped += [self.truth.junk] if protocol.junk == "ignore" else []
        dropped += [self.truth.distractors] if protocol.distractors == "drop" else []
        kept_classes = np.ones(counts.rivals.shape[1], bool)
        for rows in dropped:
            kept_classes[counts.layout.classes[rows]] = False
        rules = Rules(
            *self.truth.roles(protocol), kept_classes, self.truth.dropped_site(protocol) is not None
        )
        ids = self.experiment.codes("id")
        return rank(counts, rules), IdentityPass(
            self.scores(protocol), protocol.metric, counts.layout, rules, ids
        )

    def _counts(self, protocol: Protocol) -> RankCounts:
        scores, passes = self._source(protocol)
        site, distractors = self.truth.dropped_site(protocol), protocol.distractors == "drop"
        for done in passes:
            if (
                done.metric == protocol.metric
                and site in (None, done.site)
                and done.tells_distractors >= distractors
            ):
                return done.counts
        metrics = [protocol.metric]
        if passes:
            # A second pass means that a claim is being explained, so count all that the search may want.
            site, distractors = site or ("camera" if self.experiment.has("camera") else None), True
            metrics += [
                each for each in FEATURE_METRICS if each != protocol.metric and protocol.metric != "given"
            ]
        layout = self._layout(site, distractors)
        counted = count_ranks(scores, layout, metrics)
        passes += [
            _Pass(counts, metric, site, distractors) for counts, metric in zip(counted, metrics, strict=True)
        ]
        return counted[0]

    def _layout(self, site: str | None, distractors: bool) -> Layout:
        classes = self.truth.junk.astype(np.int64)
        for rows in [*self._removable, *([self.truth.distractors] if distractors else [])]:
            classes = np.unique(2 * classes + rows, return_inverse=True)[1]
        return Layout(*self.truth.pairs, classes, None if site is None else self.truth.sites(site))


def ranking_settings(protocol: Protocol) -> Protocol:
    """The protocol with defaults for every setting that acts only after the lists are ranked."""
    return replace(
        protocol, ap="step", cmc="first-match", unmatched="drop", gallery="all", balanced=False, ranks=()
    )
