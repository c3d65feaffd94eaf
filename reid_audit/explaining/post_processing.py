"""Tries re-ranking and query expansion on a claim. They are slow, so a sample of queries goes first."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from reid_audit.claim import Claim, Figure, rank_of
from reid_audit.explaining.fitting import Fitter, tolerance
from reid_audit.explaining.recipes import Recipe, Rescorer, Step
from reid_audit.scoring.scorer import Scorer

_SAMPLES = (200, 1000)
# The cost grows with the square of the pool: nothing under the first size, and minutes over the second.
_SMALL_POOL, _LARGEST_POOL = 5_000, 150_000
# On Market-1501 the two powers differ by 0.2 points of mAP, and raw from unit features by 0.6.
_OTHER_POWER_WITHIN, _RAW_FEATURES_WITHIN = 0.006, 0.012
_STANDARD_ERRORS = 3


class PostProcessing:
    def __init__(self, rescorer: Rescorer, fitter: Fitter) -> None:
        self._rescorer, self._fitter = rescorer, fitter
        experiment = rescorer.scorer.experiment
        self._pool = len(experiment.query) + len(experiment.gallery)
        self._steps = [step for step in rescorer.all_steps if step.deviation.is_costly]
        self._samples: dict[int, Scorer] = {}
        # Conventions that need no further pass.
        cheap = [
            step
            for step in rescorer.steps
            if not step.deviation.is_mistake and step.changes.keys() <= {"ap", "unmatched"}
        ]
        self._extras = [each for depth in (0, 1, 2) for each in combinations(cheap, depth)]

    @property
    def is_too_large(self) -> bool:
        return bool(self._steps) and self._pool > _LARGEST_POOL

    def recipes(self, claim: Claim) -> Iterator[list[Recipe]]:
        """For each form that may fit, its combinations with conventions, the simplest first."""
        lead = next(iter(claim.figures))
        # On a whole benchmark, both raise the figure by several points.
        raised = claim.metrics[lead] > self._fitter.value(Recipe(), lead)
        if self.is_too_large or not (raised or self._pool < _SMALL_POOL):
            return
        self._rescorer.scorer.sources.least_depth = 51
        gaps: dict[Step, float] = {}
        for step in self._steps:
            recipes = [Recipe((step, *extras)) for extras in self._extras]
            if self._pool < _SMALL_POOL or self._may_fit(step, recipes, claim, gaps):
                yield recipes
                gaps[step] = min(self._gap(each, claim) for each in recipes)

    def _gap(self, recipe: Recipe, claim: Claim) -> float:
        """To the furthest figure, with a rank's counted half."""
        gaps = {name: abs(self._fitter.value(recipe, name) - value) for name, value in claim.metrics.items()}
        return max(gap / (2 if rank_of(name) else 1) for name, gap in gaps.items())

    def _may_fit(self, step: Step, recipes: list[Recipe], claim: Claim, gaps: dict[Step, float]) -> bool:
        """A form that differs from an earlier one only in its power or its metric follows that one."""
        family = [each for each in self._steps if _neighbourhood(each) == _neighbourhood(step)]
        if step is not family[0]:
            return gaps.get(family[0], 1) < _likeness(step)
        slack = max(map(_likeness, family[1:]), default=0)
        return any(
            all(
                self._sample_allows(size, each, name, figure, slack)
                for size in _SAMPLES
                for name, figure in claim.figures.items()
            )
            for each in recipes
        )

    def _sample_allows(self, size: int, recipe: Recipe, name: str, figure: Figure, slack: float) -> bool:
        """The gain over the audited figure is estimated query by query."""
        audited = self._rescorer.audited
        matched = np.flatnonzero(audited.matched)
        rows = matched[:: max(len(matched) // size, 1)]
        if size not in self._samples:
            self._samples[size] = self._rescorer.scorer.of_queries(rows)
        sampled = self._samples[size].score(replace(audited.protocol, **recipe.changes))
        gains = sampled.per_query(name) - audited.per_query(name)[rows]
        estimate = audited.per_query(name)[matched].mean() + gains.mean()
        estimate *= audited.matched.mean() if sampled.protocol.unmatched == "zero" else 1
        error = gains.std() * np.sqrt(1 / len(rows) - 1 / len(matched))
        return bool(abs(estimate - figure.value) <= _STANDARD_ERRORS * error + slack + tolerance(figure))


def _likeness(step: Step) -> float:
    return _RAW_FEATURES_WITHIN if "metric" in step.changes else _OTHER_POWER_WITHIN


def _neighbourhood(step: Step) -> str:
    """k1, k2 and lambda; empty for query expansion."""
    return str(step.changes.get("rerank_with", "")).rpartition(":")[0]
