"""The figures of one experiment under one protocol, each computed when first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.metrics.ap_forms import AP_FORMULAS, ApFormula
from reid_audit.metrics.definitions import BALANCED, metric_named
from reid_audit.metrics.formulas import all_matches_within, first_match_within
from reid_audit.metrics.pooled import BestMatches, Pairs
from reid_audit.metrics.ranking import Ranking
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.by_identity import IdentityPass
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.ranking import measure_within_strata
from reid_audit.scoring.thresholds import Thresholds
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.tasks import TASKS
from reid_audit.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Result:
    """A metric is asked for by its exact name, such as "rank-1". Any other name raises ValueError."""

    protocol: Protocol
    ranking: Ranking
    counts: RankCounts
    identities: IdentityPass
    one_set: bool = False
    # Other ways to read the lists, with which the claim search reproduces a claim.
    ap_formula: ApFormula | None = None
    rank_shift: int = 0
    metric_form: str = ""
    over_identities: bool = False

    @property
    def task(self) -> Task:
        return TASKS[self.protocol.task_name]

    @property
    def matched(self) -> Bools:
        return self.ranking.matches > 0

    @cached_property
    def weights(self) -> Floats:
        """Each query's weight in the mean; 0 leaves it out."""
        matches = self.ranking.matches
        if self.protocol.gallery == "one-per-id" and self.one_set:
            # An image is a query unless it is the one drawn for the gallery.
            return matches / (matches + 1)
        return np.ones(len(matches)) if self.protocol.unmatched == "zero" else self.matched.astype(np.float64)

    @property
    def scored(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys([*self.task.own_metrics(self.protocol), *self._asked_for]))

    @property
    def shown_metrics(self) -> list[str]:
        """For tables: the usual ones, those of the benchmark, and those that are claimed or asked for."""
        return [name for name in self.metric_names if metric_named(name).is_usual or name in self._asked_for]

    @property
    def _asked_for(self) -> list[str]:
        names = [*self.protocol.measure, *self.protocol.also_measured]
        return [name if name.startswith(BALANCED) else self.task.metric_name(name) for name in names]

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {name: self.metric(name) for name in self.metric_names}

    def minus(self, other: "Result") -> dict[str, float]:
        return {name: self.metric(name) - value for name, value in other.metrics.items()}

    def metric(self, name: str) -> float:
        metric = metric_named(name)
        if metric.pooled is not None:
            return float(metric.other_forms.get(self.metric_form, metric.pooled)(self, metric.parameter))
        values, weights = self.weighted(name)
        return float((values * weights).sum() / weights.sum()) if weights.any() else 0.0

    def weighted(self, name: str) -> tuple[Floats, Floats]:
        """Each query's value and weight, whose weighted mean is the metric."""
        weights = self.weights
        if self.over_identities or name.startswith(BALANCED):
            identity = self.identities.ids.query + 1
            weights = weights / np.maximum(np.bincount(identity, weights), 1e-9)[identity]
        return self.per_query(name), weights

    def per_query(self, name: str) -> Floats:
        metric = metric_named(name)
        if metric.per_query is None:
            raise ValueError(f"{name} is one figure for all queries together, and has no value for each.")
        formula: Callable[..., Floats] = metric.other_forms.get(self.metric_form) or metric.per_query
        return formula(self, metric.parameter)

    @cached_property
    def pairs(self) -> Pairs:
        return self._thresholds.pairs()

    @cached_property
    def best_matches(self) -> BestMatches:
        return self._thresholds.best_matches(self.ranking.measured(first_match_within, 1), self.matched)

    @cached_property
    def _thresholds(self) -> Thresholds:
        return Thresholds(self.identities.scores, self.identities.metric, self.counts, self.identities.rules)

    def average_precisions(self) -> Floats:
        if (expected := self.expected_on_one_per_id(1)) is None:
            return self.ranking.measured(self.ap_formula or AP_FORMULAS[self.protocol.ap])
        curve, inverse_rank = expected
        # With one match, trapezoid AP is half of step AP everywhere but at rank 1.
        return (inverse_rank + curve[:, 0]) / 2 if self.protocol.ap == "trapezoid" else inverse_rank

    def hits_within(self, rank: int) -> Floats:
        rank += self.rank_shift
        if rank == 0:
            return np.zeros(len(self.matched))
        if self.protocol.gallery == "one-per-id" or self.protocol.cmc == "single-shot":
            curve = self._single_shot(rank)[0]
            return curve[:, min(rank, curve.shape[1]) - 1]
        if self.protocol.cmc == "all-shots":
            return self.ranking.measured(all_matches_within, rank)
        ranking = self.identities.ranking if self.protocol.cmc == "identity" else self.ranking
        return ranking.measured(first_match_within, rank)

    def expected_on_one_per_id(self, depth: int) -> tuple[Floats, Floats] | None:
        return self._single_shot(depth) if self.protocol.gallery == "one-per-id" else None

    def by_gallery_camera(self) -> tuple[Ints, Ints, Floats] | None:
        """Each query against each gallery camera that holds a match, scored on that camera's images alone.

        Gives the query rows, the cameras' codes and the APs; None unless the scorer was asked to count so.
        """
        if self.counts.rivals_in_stratum is None:
            return None
        return measure_within_strata(self.counts, self.identities.rules, AP_FORMULAS[self.protocol.ap])

    def with_ranking(self, ranking: Ranking) -> "Result":
        """The same protocol on another order of the same lists."""
        return replace(self, ranking=ranking)

    def tie_bounds(self, name: str) -> tuple[float, float]:
        """The metric under the worst and the best order of ties."""
        worst, best = self.tie_extremes(name)
        return worst.metric(name), best.metric(name)

    def tie_extremes(self, name: str) -> tuple["Result", "Result"]:
        metric, ranking = metric_named(name), self.ranking
        # All-shots CMC counts only the misses ahead of a match, so it reads below its own rank.
        if metric.depth and not (metric.rank and self.protocol.cmc == "all-shots"):
            ranking = ranking.head(metric.depth + self.rank_shift)
        if not ranking.tied.size or self.protocol.gallery == "one-per-id":
            return self, self
        # Ranking identities takes a pass of its own, which would give the mean again.
        cmc = "all-shots" if self.protocol.cmc == "all-shots" else "first-match"
        plain = replace(self, protocol=replace(self.protocol, cmc=cmc))
        return plain.with_ranking(ranking.in_order("worst")), plain.with_ranking(ranking.in_order("best"))

    def _single_shot(self, rank: int) -> tuple[Floats, Floats]:
        # One pass serves every reported rank.
        return self.identities.single_shot(max(*self.protocol.ranks, rank))
