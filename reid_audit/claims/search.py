"""Finds the simplest recipes that reproduce every claimed figure, and says how likely a lucky fit is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import groupby, islice
from math import isclose, prod

from reid_audit.claims.costly import CostlySearch
from reid_audit.claims.deviation import Deviation
from reid_audit.claims.fitting import Fitter
from reid_audit.claims.mistakes import BEST_EPOCH, NAMES_SWAPPED
from reid_audit.claims.plausibility import (
    has_swapped_names,
    impossibility,
    in_whole_percents,
    is_one_short_figure,
)
from reid_audit.claims.recipes import Recipe, Rescorer, Step, recipes_of
from reid_audit.claims.trials import steps_for_trials
from reid_audit.claims.variants import Variant
from reid_audit.metrics.definitions import figures, metric_named, rank_of
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Effect
from reid_audit.support.progress import display, track

DEEPEST = 3
# A wrong claim is taken to fall anywhere within 15 points of the truth.
_RANGE_OF_WRONG_CLAIMS = 0.3
# The search goes no deeper once it would fit this share of invented claims.
_MOST_LUCK = 0.3
# Nor once it would rank more related pairs than this, which takes about ten seconds.
_MOST_WORK = 1.2e8
# Above this chance of a lucky fit, the evidence is thin.
_THIN = 0.01
# The most luck that is allowed for a deviation which gives a range of figures.
_MOST_LUCK_OF_A_RANGE = 0.1
# A nearest miss is shown only within this distance of every claimed figure.
_NEAR = 0.005
_EARLIER_RESULTS = 200
_BY_CLOTHES = ("general", "same-clothes", "clothes-changing")
_MANY_QUERIES = 1000

Find = Callable[[list[Recipe], Claim], list[Recipe]]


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
    # For an unexplained claim: a single deviation that comes close, and its figures.
    nearest: tuple[Recipe, dict[str, float]] | None = None
    # Why no evaluation could give these figures.
    impossible: str | None = None
    # An earlier result in the same log that does fit.
    earlier: Claim | None = None
    # The experiment is too large to try it unasked.
    reranking_untried: bool = False
    # It is inconclusive only because some figures were not understood. The others pass.
    is_partial: bool = False
    # The other results of the same evaluation, which need other files or settings.
    unaudited: tuple[Claim, ...] = ()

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
    def _costly(self) -> CostlySearch:
        return CostlySearch(self._fitter)

    @cached_property
    def _steps(self) -> list[Step]:
        return steps_for_trials(self._trials)

    def explain(self, claim: Claim) -> Verdict:
        verdict = (
            self._explain_variants(claim.variants) if claim.variants[1:] else self._explain_figures(claim)
        )
        if verdict.claim.unread and verdict.status in (ClaimStatus.CONFIRMED, ClaimStatus.CONVENTION):
            return replace(verdict, status=ClaimStatus.INCONCLUSIVE, is_partial=True)
        return verdict

    def _explain_variants(self, variants: list[Claim]) -> Verdict:
        """One evaluation may print several results. The files give one, or each clothes setting."""
        found = self._fit_among(variants[::-1], self._usual_recipes(variants[-1]))
        chosen = found[1] if found else variants[-1]
        has_clothes = any(step.deviation.id == "clothes-changing" for step in self._steps)
        checked = [
            each for each in variants if each is chosen or (has_clothes and each.variant in _BY_CLOTHES)
        ]
        verdicts = [self._explain_figures(each) for each in checked]
        verdict = max(verdicts, key=lambda each: (each.has_failed, each.claim is chosen))
        return replace(verdict, unaudited=tuple(each for each in variants if each not in checked))

    def _usual_recipes(self, claim: Claim) -> list[Recipe]:
        """The audited protocol, and up to two conventions."""
        conventions = (each for depth in (1, 2) for each in self._recipes_for(claim, depth, True))
        return [Recipe(), *(each for each in conventions if not each.variant.is_loose)]

    def _explain_figures(self, claim: Claim) -> Verdict:
        unexplained = Verdict(claim, ClaimStatus.UNEXPLAINED, self._figures(Recipe(), claim), self._effect)
        if has_swapped_names(claim, unexplained.audited):
            return self._by_a_misreading(unexplained, NAMES_SWAPPED, Recipe())
        if impossible := impossibility(claim):
            # A curve can fall if it is another metric under the name of CMC.
            for depth in (1, 2):
                others = [each for each in self._recipes_for(claim, depth) if each.variant.metric_form]
                if fitting := self._fitting(others, claim):
                    return self._explained(unexplained, fitting, others)
            return replace(unexplained, impossible=impossible)
        if self._fitter.fits(Recipe(), claim):
            status = ClaimStatus.INCONCLUSIVE if in_whole_percents(claim) else ClaimStatus.CONFIRMED
            return replace(unexplained, status=status)
        # The files' own figures in the log say more than any deviation that fits.
        if self._fit_among(claim.picked_from, [Recipe()]):
            return self._by_a_misreading(unexplained, BEST_EPOCH, Recipe())
        verdict = self._search(unexplained)
        if not verdict.has_failed or not (claim.picked_from or claim.earlier):
            return verdict
        recipes = self._usual_recipes(claim)
        if found := self._fit_among(claim.picked_from[-1:], recipes):
            return self._by_a_misreading(unexplained, BEST_EPOCH, found[0])
        earlier = self._fit_among(claim.earlier, recipes)
        return replace(verdict, earlier=earlier[1] if earlier else None)

    def _by_a_misreading(self, unexplained: Verdict, mistake: Deviation, conventions: Recipe) -> Verdict:
        """The files were evaluated rightly, under these conventions, but other figures were reported."""
        claim, step = unexplained.claim, Step(mistake, "", Variant(), (mistake.check,))

        def effect(recipe: Recipe) -> Effect:
            if step not in recipe.steps:
                return self._effect(recipe)
            of_files = self._figures(conventions if len(recipe.steps) == 1 else Recipe(), claim)
            return {name: value - of_files[name] for name, value in claim.metrics.items()}

        explanations = [Recipe((step, *conventions.steps))]
        return replace(unexplained, status=ClaimStatus.MISTAKE, explanations=explanations, effect_of=effect)

    def _search(self, unexplained: Verdict) -> Verdict:
        claim, tried = unexplained.claim, list[Recipe]()
        with display.get()(None, f"Audited {figures(unexplained.audited)}. Explanations tried") as advance:
            for recipes, find in self._rounds(claim):
                tried += recipes
                if fitting := find(recipes, claim):
                    return self._explained(unexplained, fitting, tried)
                advance(len(recipes))
        untried = self._costly.is_too_large
        return replace(unexplained, nearest=self._nearest(claim), reranking_untried=untried)

    def _rounds(self, claim: Claim) -> Iterator[tuple[list[Recipe], Find]]:
        """The recipes in the order in which they are tried, with the way to find those that fit."""
        yield from ((recipes, self._first_fitting) for recipes in self._costly.other_rerankings())
        yield from ((recipes, self._fitting) for recipes in self._combinations(claim))
        yield from ((recipes, self._fitting) for recipes in self._rare_ones(claim, loose=False))
        yield from ((recipes, self._first_fitting) for recipes in self._costly.recipes(claim))
        yield from ((recipes, self._fitting) for recipes in self._rare_ones(claim, loose=True))

    def _combinations(self, claim: Claim) -> Iterator[list[Recipe]]:
        """Ever more deviations at once, so far as the claim's digits can tell them apart."""
        affordable = _MOST_LUCK / self._chance_to_fit(Recipe(), claim)
        pairs, tried = sum(len(trial.scorer.truth.pairs[0]) for trial in self._trials.values()), 0
        for depth in range(1, DEEPEST + 1):
            recipes = self._recipes_for(claim, depth)
            work = len({each.variant.lists_key for each in recipes}) * pairs
            if depth > 1 and (tried + len(recipes) > affordable or work > _MOST_WORK):
                # Toolboxes combine conventions, and there are few enough of those to try them all.
                recipes = self._recipes_for(claim, depth, conventions_only=True)
            tried += len(recipes)
            yield recipes

    def _rare_ones(self, claim: Claim, loose: bool) -> Iterator[list[Recipe]]:
        rare = (
            each
            for each in self.rescorer.all_steps
            if each.deviation.is_rare and each.variant.is_loose == loose
        )
        for _, steps in groupby(rare, lambda step: step.deviation):
            recipes = [Recipe((step,)) for step in steps if self._may_help(step, claim)]
            if len(recipes) * self._chance_to_fit(Recipe(), claim) <= _MOST_LUCK:
                yield recipes

    def _first_fitting(self, recipes: list[Recipe], claim: Claim) -> list[Recipe]:
        # The data sets that are scored on random galleries have no camera rule. Elsewhere it takes one
        # figure more to show such galleries.
        if len(claim.figures) < (2 if self.rescorer.protocol.camera_rule == "off" else 3):
            recipes = [each for each in recipes if not each.variant.draws_galleries]
        fitting = (each for each in recipes if self._costly.fits(each, claim))
        return list(islice((each for each in fitting if self._is_telling(each, claim)), 1))

    def _explained(self, unexplained: Verdict, fitting: list[Recipe], tried: list[Recipe]) -> Verdict:
        claim, best = unexplained.claim, fitting[0]
        rivals = [each for each in tried if best.mistakes or not each.mistakes]
        # Every recipe that draws galleries gives about as wide a range of figures.
        as_wide = sum(each.variant.draws_galleries for each in rivals) if best.variant.draws_galleries else 1
        luck = (len(rivals) - as_wide) * self._chance_to_fit(Recipe(), claim)
        luck = min(1.0, luck + as_wide * self._chance_to_fit(best, claim))
        return replace(unexplained, status=_status(claim, best, luck), explanations=fitting, luck=luck)

    def _is_telling(self, recipe: Recipe, claim: Claim) -> bool:
        """Random galleries give a wide range of figures, in which a claim can lie by luck."""
        return (
            not recipe.variant.draws_galleries or self._chance_to_fit(recipe, claim) <= _MOST_LUCK_OF_A_RANGE
        )

    def _effect(self, recipe: Recipe) -> Effect:
        names = self.rescorer.audited.metric_names
        return {name: self._fitter.value(recipe, name) - self._fitter.value(Recipe(), name) for name in names}

    def _recipes_for(self, claim: Claim, depth: int, conventions_only: bool = False) -> list[Recipe]:
        steps = [step for step in self._steps if self._may_help(step, claim)]
        if conventions_only:
            steps = [
                each for each in steps if not (each.deviation.is_mistake or each.deviation.is_another_task)
            ]
        key = depth, *steps
        if key not in self._recipes:
            self._recipes[key] = list(recipes_of(depth, steps))
        return self._recipes[key]

    def _may_help(self, step: Step, claim: Claim) -> bool:
        """Whether it can move a claimed figure, and could move it to the claimed value."""
        variant, (lead, claimed) = step.variant, next(iter(claim.metrics.items()))
        moves = any(variant.for_metric(metric_named(name)).changed for name in claim.figures)
        if not (moves or variant.any_tie_order or variant.over_trials):
            return False
        is_large = len(self.rescorer.audited.matched) >= _MANY_QUERIES
        return not is_large or step.deviation.at_scale(claimed, self._fitter.value(Recipe(), lead))

    def _fitting(self, recipes: list[Recipe], claim: Claim) -> list[Recipe]:
        fitting = set()
        by_lists = sorted(recipes, key=lambda recipe: recipe.variant.lists_key)
        for recipe in track(by_lists, len(recipes), "Trying more"):
            if self._fitter.fits(recipe, claim):
                fitting.add(recipe)
            elif _may_be_nearest(recipe):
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
                    figure.tolerance + (self._fitter.leeway(recipe, name) if recipe.variant.is_loose else 0)
                )
                step = 1 / max(self.rescorer.audited.scored, 1) if is_rank else 0
                chances[is_rank].append(min(1.0, max(width, step) / _RANGE_OF_WRONG_CLAIMS))
        sharpest, *others = sorted(chances[True]) or [1.0]
        return float(prod(chances[False]) * sharpest * prod(others) ** 0.5)

    def _nearest(self, claim: Claim) -> tuple[Recipe, dict[str, float]] | None:
        """The single deviation that comes closest, if it leaves only a small part of the gap."""

        def gap(recipe: Recipe) -> float:
            return max(
                abs(value - claim.metrics[name]) for name, value in self._figures(recipe, claim).items()
            )

        singles = filter(_may_be_nearest, self._recipes_for(claim, 1))
        nearest = min(singles, key=gap, default=Recipe())
        is_near = gap(nearest) <= min(_NEAR, gap(Recipe()) / 4)
        return (nearest, self._figures(nearest, claim)) if is_near else None

    def _figures(self, recipe: Recipe, claim: Claim) -> dict[str, float]:
        return {name: self._fitter.value(recipe, name) for name in claim.figures}

    def _fit_among(self, results: Sequence[Claim], recipes: list[Recipe]) -> tuple[Recipe, Claim] | None:
        """The simplest recipe that gives one of a log's results, and the latest such result."""
        pairs = ((recipe, each) for recipe in recipes for each in results[: -_EARLIER_RESULTS - 1 : -1])
        return next((pair for pair in pairs if self._fitter.fits(*pair)), None)


def _may_be_nearest(recipe: Recipe) -> bool:
    """Whether it can be the nearest miss. Cuts of AP and choices of trials cannot: one is near any figure."""
    variant = recipe.variant
    is_one_of_many = variant.ap_formula is not None or variant.over_trials is not None
    return len(recipe.steps) == 1 and not (variant.is_loose or is_one_of_many or "cmc" in variant.changed)


def _status(claim: Claim, first: Recipe, luck: float) -> ClaimStatus:
    if first.mistakes:
        return ClaimStatus.MISTAKE
    if first.variant.draws_galleries and luck > _MOST_LUCK_OF_A_RANGE:
        return ClaimStatus.INCONCLUSIVE
    return (
        ClaimStatus.INCONCLUSIVE
        if is_one_short_figure(claim) or in_whole_percents(claim)
        else ClaimStatus.CONVENTION
    )
