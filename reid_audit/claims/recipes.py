"""Combinations of deviations, and the figures that each gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from itertools import combinations
from operator import add
from typing import Any

import numpy as np

from reid_audit.claims.deviation import Deviation
from reid_audit.claims.deviations import DEVIATIONS
from reid_audit.claims.mistakes import UNREPAIRED
from reid_audit.claims.variants import Variant, View
from reid_audit.claims.views import WITHOUT_MATRIX
from reid_audit.metrics.definitions import metric_named
from reid_audit.metrics.ranking import Ranking
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.blocks import NegatedScores
from reid_audit.scoring.by_identity import IdentityPass
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.scoring.sorted_lines import BETTER
from reid_audit.support.ragged import run_starts

# Stored scores leave no choice of how features are compared.
_FOR_STORED_SCORES: dict[str, Any] = {
    "metric": "given",
    "multi_query": False,
    "rerank": False,
    "query_expansion": False,
}


@dataclass(frozen=True, eq=False)
class Unrepaired:
    """The experiment with some repairs left out."""

    # The checks that made those repairs.
    checks: tuple[str, ...]
    scorer: Scorer
    protocol: Protocol


@dataclass(frozen=True)
class Step:
    """One form of one deviation."""

    deviation: Deviation
    form: str
    variant: Variant
    # The checks that report it.
    checks: tuple[str, ...]

    @property
    def cause(self) -> str:
        return f"{self.deviation.cause} ({self.form})" if self.form else self.deviation.cause


@dataclass(frozen=True, eq=False)
class Recipe:
    """Deviations that are made together."""

    steps: tuple[Step, ...] = ()
    _by_metric: dict[str, Variant] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def variant(self) -> Variant:
        return reduce(add, (step.variant for step in self.steps)) if self.steps else Variant()

    def variant_for(self, metric: str) -> Variant:
        """Without the changes that cannot move this metric. A search asks for it again and again."""
        if metric not in self._by_metric:
            self._by_metric[metric] = self.variant.for_metric(metric_named(metric))
        return self._by_metric[metric]

    @property
    def ids(self) -> list[str]:
        return [step.deviation.id for step in self.steps]

    @property
    def mistakes(self) -> int:
        return sum(step.deviation.is_mistake for step in self.steps)

    @property
    def cause(self) -> str:
        return ", and ".join(step.cause for step in self.steps)

    @property
    def is_consistent(self) -> bool:
        """No step changes what another one changes or rules out."""
        return all(one.variant.fits_with(other.variant) for one, other in combinations(self.steps, 2))


def recipes_of(depth: int, steps: Sequence[Step]) -> Iterator[Recipe]:
    """Every sensible combination of `depth` of these steps."""
    for chosen in combinations(steps, depth):
        recipe = Recipe(chosen)
        if not recipe.is_consistent:
            continue
        # Random galleries give a wide range of figures, in which any further mistake would fit by luck.
        if not (recipe.variant.draws_galleries and (recipe.mistakes or recipe.variant.any_tie_order)):
            yield recipe


class Rescorer:
    """Knows which deviations can change the figures of one experiment, and scores variants of it."""

    def __init__(
        self,
        scorer: Scorer,
        audited: Result,
        unrepaired: Mapping[str, Unrepaired] | None = None,
        repaired: Experiment | None = None,
    ) -> None:
        """`unrepaired` holds the experiment without each repair, by that repair's title.

        `repaired` is the experiment before its task picked the rows to rank.
        """
        self.repaired = repaired or scorer.experiment
        self.scorer, self.audited, self.protocol = scorer, audited, audited.protocol
        self._unrepaired = unrepaired or {}
        self._view_scorers: dict[View, Scorer] = {}
        self._reversed = lru_cache(maxsize=1)(lambda ranking: ranking.reversed())
        self._without_first = lru_cache(maxsize=1)(_without_first)
        # CMC by identity goes back to the scores, so those are reversed too.
        self._negated = lru_cache(maxsize=1)(lambda each: replace(each, scores=NegatedScores(each.scores)))

    @cached_property
    def steps(self) -> list[Step]:
        """The steps that are cheap, and common enough to be tried in combination."""
        return [step for step in self.all_steps if not (step.deviation.is_costly or step.deviation.is_rare)]

    @cached_property
    def all_steps(self) -> list[Step]:
        steps: list[Step] = []
        for deviation in DEVIATIONS:
            if deviation is UNREPAIRED:
                steps += self._unrepaired_steps()
            elif deviation.only in (None, self.protocol.task_name) and deviation.applies(
                self.scorer, self.audited
            ):
                steps += [
                    Step(deviation, form, variant, (deviation.check,))
                    for form, variant in deviation.forms.items()
                    if self._changes_something(variant)
                    and not replace(self.protocol, **dict(variant.settings)).reranks_without_distance
                ]
        return steps

    def result(self, variant: Variant, metric: str) -> Result:
        """The result that holds this metric under the variant."""
        variant = variant.for_metric(metric_named(metric))
        if not variant.changed:
            return self.audited
        scorer, protocol = self._viewed(variant.view)
        settings = dict(variant.settings)
        if protocol.metric == "given":
            settings |= _FOR_STORED_SCORES
        result = scorer.score(replace(protocol, **settings))
        if variant.worst_first:
            identities = self._negated(result.identities)
            result = replace(result, ranking=self._reversed(result.ranking), identities=identities)
        if variant.drops_first:
            result = replace(
                result,
                ranking=self._without_first(
                    result.ranking, result.counts, result.identities, variant.drops_first
                ),
            )
        return replace(
            result,
            ap_formula=variant.ap_formula,
            rank_shift=variant.rank_shift,
            metric_form=variant.metric_form,
            over_identities=variant.over_identities,
        )

    def _unrepaired_steps(self) -> Iterator[Step]:
        for title, each in self._unrepaired.items():
            rules_out = frozenset({"metric"} if each.protocol.metric == "given" else ())
            yield Step(UNREPAIRED, title, Variant(View(title, rules_out=rules_out)), each.checks)

    def _changes_something(self, variant: Variant) -> bool:
        if "camera_rule" in dict(variant.cmc_settings) and not self.scorer.experiment.has("camera"):
            return False
        in_force = {name for name, value in variant.settings if getattr(self.protocol, name) == value}
        return bool(variant.changed - in_force)

    def _viewed(self, view: View | None) -> tuple[Scorer, Protocol]:
        if view is not None and view.name in self._unrepaired:
            return self._unrepaired[view.name].scorer, self._unrepaired[view.name].protocol
        if view is None or view.make is None:
            return self.scorer, self.protocol
        if view not in self._view_scorers:
            # A matrix of rounded scores is large, and is needed only once.
            self._view_scorers = {
                each: scorer for each, scorer in self._view_scorers.items() if not each.is_large
            }
            experiment = view.make(self.scorer.experiment)
            is_combined = any(step.variant.view == view for step in self.steps)
            new_scorer = self.scorer.relabelled if view.keeps_scores else Scorer
            self._view_scorers[view] = new_scorer(experiment, for_search=is_combined)
        scorer = self._view_scorers[view]
        viewed, audited = scorer.experiment, self.scorer.experiment
        if view is WITHOUT_MATRIX:
            return scorer, replace(self.protocol, metric=Protocol.metric, post_processed=False)
        if viewed.matrix is None or viewed.matrix is audited.matrix:
            return scorer, self.protocol
        return scorer, replace(self.protocol, **_FOR_STORED_SCORES)


def _without_first(ranking: Ranking, counts: RankCounts, identities: IdentityPass, when: str) -> Ranking:
    dropping = np.ones(len(ranking.matches), bool)
    if when == "before the rules":
        # Where the best result is one that the rules would ignore anyway, the list stays as it is.
        best, rules = np.flatnonzero(run_starts(counts.layout.query)), identities.rules
        is_first = counts.rivals[BETTER][rules.kept_classes][:, best].sum(axis=0) == 0
        dropping[counts.layout.query[best[is_first & rules.ignored[counts.pairs[best]]]]] = False
    return ranking.without_first(dropping)
