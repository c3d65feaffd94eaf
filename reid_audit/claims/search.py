"""Finds the simplest recipes that reproduce every claimed figure, and says how likely a lucky fit is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from math import isclose, prod

from reid_audit.claims.fitting import ARITHMETIC_SLACK, Fitter, tolerance
from reid_audit.claims.post_processing import PostProcessing
from reid_audit.claims.recipes import Recipe, Rescorer, Step, recipes_of
from reid_audit.claims.trials import steps_for_trials
from reid_audit.metrics.definitions import BALANCED, rank_of
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Effect

DEEPEST = 3
# A wrong claim is taken to fall anywhere within 15 points of the truth.
_RANGE_OF_WRONG_CLAIMS = 0.3
# The search goes no deeper once it would fit this share of invented claims.
_MOST_LUCK = 0.3
# Nor once it would rank more related pairs than this, which takes about ten seconds.
_MOST_WORK = 1.2e8
# Above this chance of a lucky fit, the evidence is thin.
_THIN = 0.01
_EARLIER_RESULTS = 200
_MANY_QUERIES = 1000
# Just under the last digit of 72 and of 72.3, as fractions.
_WHOLE_PERCENT, _ONE_DECIMAL = 9e-3, 9e-4


class ClaimStatus(StrEnum):
    CONFIRMED = "confirmed"
    CONVENTION = "convention"
    INCONCLUSIVE = "inconclusive"
    MISTAKE = "mistake"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True, eq=False)
class Verdict:
    claim: Claim
    status: ClaimStatus
    # The audited values of the claimed metrics.
    audited: dict[str, float]
    # How far a recipe moves each audited figure.
    effect_of: Callable[[Recipe], Effect]
    # Every recipe of the fewest deviations that fits, conventions first.
    explanations: Sequence[Recipe] = ()
    # The chance that an invented claim would have been explained as simply.
    luck: float = 0.0
    # For an unexplained claim: the closest single deviation, and its figures.
    nearest: tuple[Recipe, dict[str, float]] | None = None
    # Why no evaluation could give these figures.
    impossible: str | None = None
    # An earlier result in the same log that does fit.
    earlier: Claim | None = None
    # The experiment is too large to try it unasked.
    reranking_untried: bool = False
    # It is inconclusive only because some figures were not understood. The others pass.
    is_partial: bool = False

    @property
    def has_failed(self) -> bool:
        return self.status in (ClaimStatus.MISTAKE, ClaimStatus.UNEXPLAINED)

    @property
    def equals_audited(self) -> bool:
        """Every figure that was understood is confirmed."""
        return self.status == ClaimStatus.CONFIRMED or (self.is_partial and not self.explanations)

    @property
    def is_thin(self) -> bool:
        return self.luck > _THIN

    @property
    def is_only_tie_order(self) -> bool:
        return self.status == ClaimStatus.CONVENTION and self.explanations[0].ids == ["tie-order"]

    def needs(self, *deviations: str) -> bool:
        """Whether the first explanation holds any of these deviations."""
        return bool(self.explanations) and not set(deviations).isdisjoint(self.explanations[0].ids)


class ClaimSearch:
    def __init__(self, trials: Mapping[str, Rescorer]) -> None:
        """The claim is held to the mean of the trials, which are given by name. Most results have one."""
        self._trials = trials
        self._fitter = Fitter(*trials.values())
        self.rescorer = self._fitter.rescorer
        self._recipes: dict[object, list[Recipe]] = {}

    @cached_property
    def _post_processing(self) -> PostProcessing:
        return PostProcessing(self._fitter)

    @cached_property
    def _steps(self) -> list[Step]:
        return steps_for_trials(self._trials)

    def explain(self, claim: Claim) -> Verdict:
        verdict = self._explain_figures(claim)
        if claim.unread and verdict.status in (ClaimStatus.CONFIRMED, ClaimStatus.CONVENTION):
            return replace(verdict, status=ClaimStatus.INCONCLUSIVE, is_partial=True)
        return verdict

    def _explain_figures(self, claim: Claim) -> Verdict:
        unexplained = Verdict(claim, ClaimStatus.UNEXPLAINED, self._figures(Recipe(), claim), self._effect)
        if impossible := _impossibility(claim):
            return replace(unexplained, impossible=impossible)
        if self._fitter.fits(Recipe(), claim):
            status = ClaimStatus.INCONCLUSIVE if _whole_percents(claim) else ClaimStatus.CONFIRMED
            return replace(unexplained, status=status)
        verdict = self._search(unexplained)
        if verdict.has_failed:
            verdict = replace(verdict, earlier=self._earlier_fit(claim))
        return verdict

    def _search(self, unexplained: Verdict) -> Verdict:
        claim, tried = unexplained.claim, 0
        for depth in range(1, DEEPEST + 1):
            recipes = self._recipes_for(claim, depth)
            luck = (tried + len(recipes)) * self._chance_to_fit(Recipe(), claim)
            pairs = sum(len(trial.scorer.truth.pairs[0]) for trial in self._trials.values())
            work = len({each.variant.lists_key for each in recipes}) * pairs
            if depth > 1 and (luck > _MOST_LUCK or work > _MOST_WORK):
                # Toolboxes combine conventions, and there are few enough of those to try them all.
                recipes = self._recipes_for(claim, depth, conventions_only=True)
            tried += len(recipes)
            if fitting := self._fitting(recipes, claim):
                best = fitting[0]
                rivals = (
                    tried
                    if best.mistakes
                    else sum(len(self._recipes_for(claim, each + 1, True)) for each in range(depth))
                )
                luck = min(1.0, rivals * self._chance_to_fit(best, claim))
                return replace(unexplained, status=_status(claim, best), explanations=fitting, luck=luck)
        for recipes in self._post_processing.recipes(claim):
            tried += len(recipes)
            if first := next((each for each in recipes if self._post_processing.fits(each, claim)), None):
                luck = min(1.0, tried * self._chance_to_fit(first, claim))
                return replace(unexplained, status=_status(claim, first), explanations=[first], luck=luck)
        untried = self._post_processing.is_too_large
        return replace(unexplained, nearest=self._nearest(claim), reranking_untried=untried)

    def _effect(self, recipe: Recipe) -> Effect:
        names = self.rescorer.audited.metric_names
        return {name: self._fitter.value(recipe, name) - self._fitter.value(Recipe(), name) for name in names}

    def _recipes_for(self, claim: Claim, depth: int, conventions_only: bool = False) -> list[Recipe]:
        """Only those whose every step can move one of the claimed figures."""
        idle = set() if "mAP" in claim.figures else {"ap"}
        idle |= set() if any(map(rank_of, claim.figures)) else {"cmc", "rank_shift"}
        near_zero = self._is_near_zero(claim)
        key = depth, conventions_only, near_zero, frozenset(idle)
        if key not in self._recipes:
            steps = [
                step
                for step in self._steps
                if idle.isdisjoint(step.variant.changed)
                and not (conventions_only and step.deviation.is_mistake)
                and (near_zero or not step.deviation.scores_near_zero)
            ]
            self._recipes[key] = list(recipes_of(depth, steps))
        return self._recipes[key]

    def _is_near_zero(self, claim: Claim) -> bool:
        """On a large benchmark, a list that is unsorted or worst first scores next to nothing."""
        lead, figure = next(iter(claim.figures.items()))
        return len(self.rescorer.audited.matched) < _MANY_QUERIES or figure.value < max(
            self._fitter.value(Recipe(), lead) / 2, 0.1
        )

    def _fitting(self, recipes: list[Recipe], claim: Claim) -> list[Recipe]:
        fitting = set()
        for recipe in sorted(recipes, key=lambda recipe: recipe.variant.lists_key):
            if self._fitter.fits(recipe, claim):
                fitting.add(recipe)
            elif (
                len(recipe.steps) == 1 and not recipe.variant.is_loose and "cmc" not in recipe.variant.changed
            ):
                # `_nearest` may want these, and they cost little while the recipe's lists are at hand.
                self._figures(recipe, claim)
        in_table_order = (
            recipe for recipe in recipes if recipe in fitting and not self._floors_nothing(recipe, fitting)
        )
        return sorted(in_table_order, key=lambda recipe: (recipe.mistakes, recipe.variant.is_loose))

    def _floors_nothing(self, recipe: Recipe, fitting: set[Recipe]) -> bool:
        """With one match for each query, trapezoid AP with floor division is plain trapezoid AP."""
        if "integer-division" not in recipe.ids:
            return False
        conventions = (self._fitter.value(each, "mAP") for each in fitting if not each.mistakes)
        return any(isclose(value, self._fitter.value(recipe, "mAP")) for value in conventions)

    def _chance_to_fit(self, recipe: Recipe, claim: Claim) -> float:
        """The chance that one recipe fits an invented claim.

        A figure that equals the audited one was not invented, and says nothing. Ranks rise and fall
        together, so those after the sharpest count half.
        """
        chances: dict[bool, list[float]] = {True: [], False: []}
        for name, figure in claim.figures.items():
            if not self._fitter.fits_figure(Recipe(), name, figure):
                is_rank = rank_of(name) is not None
                width = 2 * (
                    tolerance(figure) + (self._fitter.leeway(recipe, name) if recipe.variant.is_loose else 0)
                )
                step = 1 / max(self.rescorer.audited.scored, 1) if is_rank else 0
                chances[is_rank].append(min(1.0, max(width, step) / _RANGE_OF_WRONG_CLAIMS))
        sharpest, *others = sorted(chances[True]) or [1.0]
        return float(prod(chances[False]) * sharpest * prod(others) ** 0.5)

    def _nearest(self, claim: Claim) -> tuple[Recipe, dict[str, float]]:
        def distance(recipe: Recipe) -> float:
            figures = self._figures(recipe, claim)
            return sum(abs(value - claim.figures[name].value) for name, value in figures.items())

        singles = sorted(
            (
                each
                for each in self._recipes_for(claim, 1)
                if not (each.variant.is_loose or each.variant.over_trials)
            ),
            key=lambda each: each.variant.lists_key,
        )
        nearest = min([Recipe(), *singles], key=distance)
        return nearest, self._figures(nearest, claim)

    def _figures(self, recipe: Recipe, claim: Claim) -> dict[str, float]:
        return {name: self._fitter.value(recipe, name) for name in claim.figures}

    def _earlier_fit(self, claim: Claim) -> Claim | None:
        recipes = [
            Recipe(),
            *(
                each
                for depth in (1, 2)
                for each in self._recipes_for(claim, depth, True)
                if not each.variant.is_loose
            ),
        ]
        candidates = claim.earlier[: -_EARLIER_RESULTS - 1 : -1]
        return next(
            (each for recipe in recipes for each in candidates if self._fitter.fits(recipe, each)), None
        )


def _status(claim: Claim, first: Recipe) -> ClaimStatus:
    if first.mistakes:
        return ClaimStatus.MISTAKE
    lone_and_short = len(claim.figures) == 1 and all(
        figure.last_digit > _ONE_DECIMAL for figure in claim.figures.values()
    )
    return ClaimStatus.INCONCLUSIVE if lone_and_short or _whole_percents(claim) else ClaimStatus.CONVENTION


def _whole_percents(claim: Claim) -> bool:
    return all(figure.last_digit > _WHOLE_PERCENT for figure in claim.figures.values())


def _impossibility(claim: Claim) -> str | None:
    def stated(name: str) -> str:
        return f"{name} is {claim.written(name, claim.figures[name].value)}"

    for name, figure in claim.figures.items():
        if not 0 <= figure.value <= 1 + ARITHMETIC_SLACK:
            return f"{stated(name)}, which is outside 0 to 100%"
    curve = (name for name in claim.figures if rank_of(name) and not name.startswith(BALANCED))
    ranks = sorted(curve, key=lambda name: rank_of(name) or 0)
    for lower, higher in pairwise(ranks):
        one, other = claim.figures[lower], claim.figures[higher]
        rounding = 0 if one.last_digit == other.last_digit else max(one.last_digit, other.last_digit) / 2
        if one.value - other.value > rounding + 1e-6:
            return f"{stated(lower)} but {stated(higher)}, and a CMC curve never falls"
    return None
