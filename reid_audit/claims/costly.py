"""Tries the slow deviations on a claim, such as re-ranking. Samples of the queries go first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from reid_audit.claims.fitting import Fitter, reranking_leeway, widest_leeway_of_draws
from reid_audit.claims.recipes import Recipe, Step
from reid_audit.claims.sampling import SampleEstimator
from reid_audit.metrics.definitions import is_pooled
from reid_audit.model.claim import Claim, Figure
from reid_audit.model.protocol import Protocol

# The cost grows with the square of the number of images. It is small under the first size, and minutes over
# the second.
SMALL_POOL, LARGEST_POOL = 5_000, 150_000
# A sample is this far off about once in 16,000 times.
_STANDARD_ERRORS = 4


class CostlySearch:
    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._rescorer = rescorer = fitter.rescorer
        experiment = rescorer.scorer.experiment
        self._pool = len(experiment.query) + len(experiment.gallery)
        self._steps = [step for step in rescorer.all_steps if step.deviation.is_costly]
        # Conventions that need no further pass.
        cheap = [
            step
            for step in rescorer.steps
            if not step.deviation.is_mistake and step.variant.changed <= {"ap", "unmatched"}
        ]
        self._extras = [each for depth in (0, 1, 2) for each in combinations(cheap, depth)]
        # Data sets that are scored on random galleries, such as VehicleID, have no camera rule.
        if self._pool < SMALL_POOL or rescorer.protocol.camera_rule == "off":
            self._extras += [(step,) for step in self._steps if step.variant.draws_galleries]

    @property
    def is_too_large(self) -> bool:
        return bool(self._steps) and self._pool > LARGEST_POOL

    def _may_explain(self, claim: Claim) -> bool:
        lead = next(iter(claim.figures))
        # On a whole benchmark, post-processing raises the figure by several points.
        raised = claim.metrics[lead] > self._fitter.value(Recipe(), lead)
        return raised or self._pool < SMALL_POOL

    def recipes(self, claim: Claim) -> Iterator[list[Recipe]]:
        """For each form, its combinations with conventions, the simplest first.

        Random galleries come last, since their wide range of figures can hold another form's by luck.
        """
        if self.is_too_large:
            return
        post_processing = [step for step in self._steps if not step.variant.draws_galleries]
        is_possible = not self._rescorer.protocol.rerank and self._may_explain(claim)
        forms = list(self._prepared(post_processing)) if is_possible else []
        yield from ([each for each in form if not each.variant.draws_galleries] for form in forms)
        yield from ([Recipe((step,))] for step in self._steps if step not in post_processing)
        yield from ([each for each in form if each.variant.draws_galleries] for form in forms)

    def other_rerankings(self) -> Iterator[list[Recipe]]:
        """If re-ranking is declared, another toolbox's form of it is the likeliest cause of a gap."""
        if self._rescorer.protocol.rerank and not self.is_too_large:
            for recipes in self._prepared([step for step in self._steps if not step.variant.draws_galleries]):
                yield [each for each in recipes if not each.variant.draws_galleries]

    def _prepared(self, steps: list[Step]) -> Iterator[list[Recipe]]:
        for trial in self._fitter.trials if steps else ():
            trial.scorer.prepare([self._protocol(Recipe((step,))) for step in steps])
        return map(self._with_extras, steps)

    def _with_extras(self, step: Step) -> list[Recipe]:
        recipes = (Recipe((step, *extras)) for extras in self._extras)
        return [recipe for recipe in recipes if recipe.is_consistent]

    def fits(self, recipe: Recipe, claim: Claim) -> bool:
        return (self._pool < SMALL_POOL or self._may_fit(recipe, claim)) and self._fitter.fits(recipe, claim)

    def _may_fit(self, recipe: Recipe, claim: Claim) -> bool:
        """Every figure is tried on one sample before any is tried on the next."""
        by_figure = [
            self._allowed(recipe, name, figure)
            for name, figure in claim.figures.items()
            if not is_pooled(name)
        ]
        return all(map(all, zip(*by_figure, strict=True)))

    def _allowed(self, recipe: Recipe, name: str, figure: Figure) -> Iterator[bool]:
        """For ever larger samples: whether the claimed figure is still possible."""
        # Computing the recipe's own leeway would take a whole pass, so an upper bound is used.
        leeway = max(reranking_leeway(self._rescorer.audited, name), 2 * self._fitter.leeway(Recipe(), name))
        if recipe.variant.draws_galleries:
            leeway += widest_leeway_of_draws(self._rescorer.audited)
        by_trial = (each.estimates(self._protocol(recipe), name) for each in self._estimators)
        for estimates in zip(*by_trial, strict=False):
            estimate, error = np.mean([(each.figure, each.standard_error) for each in estimates], axis=0)
            yield abs(estimate - figure.value) <= _STANDARD_ERRORS * error + figure.tolerance + leeway

    @cached_property
    def _estimators(self) -> list[SampleEstimator]:
        return [SampleEstimator(trial.scorer, trial.audited) for trial in self._fitter.trials]

    def _protocol(self, recipe: Recipe) -> Protocol:
        return replace(self._rescorer.protocol, **dict(recipe.variant.settings))
