"""Tries re-ranking and query expansion on a claim. They are slow, so a sample of queries goes first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from reid_audit.arrays import Ints
from reid_audit.claim import Claim
from reid_audit.explaining.fitting import Fitter, tolerance
from reid_audit.explaining.recipes import Recipe, Rescorer, Step
from reid_audit.scoring.scorer import Scorer

_SAMPLE = 256
# The cost grows with the square of the pool: nothing under the first size, and minutes over the second.
_SMALL_POOL, _LARGEST_POOL = 5_000, 150_000
# The two powers, and raw against unit features, give figures about this close to each other.
_SIBLINGS_WITHIN = {"rerank_with": 0.012, "metric": 0.03}


class PostProcessing:
    def __init__(self, rescorer: Rescorer, fitter: Fitter) -> None:
        self._rescorer, self._fitter = rescorer, fitter
        experiment = rescorer.scorer.experiment
        self._pool = len(experiment.query) + len(experiment.gallery)
        self._steps = [step for step in rescorer.all_steps if step.deviation.is_costly]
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
                gaps[step] = min(
                    abs(self._fitter.value(each, lead) - claim.metrics[lead]) for each in recipes
                )

    def _may_fit(self, step: Step, recipes: list[Recipe], claim: Claim, gaps: dict[Step, float]) -> bool:
        """A form that differs from an earlier one only in its power or its metric follows that one."""
        for sibling in self._steps[: self._steps.index(step)]:
            if _neighbourhood(sibling) == _neighbourhood(step):
                return (
                    gaps.get(sibling, 1)
                    < _SIBLINGS_WITHIN["metric" if "metric" in step.changes else "rerank_with"]
                )
        return any(all(self._sample_allows(each, name, claim) for name in claim.figures) for each in recipes)

    def _sample_allows(self, recipe: Recipe, name: str, claim: Claim) -> bool:
        audited = self._rescorer.audited
        sampled = self._sample.score(replace(audited.protocol, **recipe.changes))
        rows = self._sample_rows
        gains = sampled.per_query(name) - audited.per_query(name)[rows]
        share = audited.matched.sum() / (
            len(audited.matched) if sampled.protocol.unmatched == "zero" else audited.matched.sum()
        )
        estimate = share * (audited.per_query(name)[audited.matched].mean() + gains.mean())
        figure = claim.figures[name]
        return bool(
            abs(estimate - figure.value) <= 3.5 * gains.std() / np.sqrt(len(rows)) + 0.005 + tolerance(figure)
        )

    @cached_property
    def _sample_rows(self) -> Ints:
        matched = np.flatnonzero(self._rescorer.audited.matched)
        return matched[:: max(len(matched) // _SAMPLE, 1)]

    @cached_property
    def _sample(self) -> Scorer:
        return self._rescorer.scorer.of_queries(self._sample_rows)


def _neighbourhood(step: Step) -> str:
    """k1, k2 and lambda; empty for query expansion."""
    return str(step.changes.get("rerank_with", "")).rpartition(":")[0]
