"""Finds the fewest known deviations that give what an evaluator returned on every case."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from reid_audit.claims.fitting import Fitter
from reid_audit.claims.mistakes import TOP_K_AP
from reid_audit.claims.recipes import Recipe, Rescorer, Step, recipes_of
from reid_audit.claims.variants import Variant
from reid_audit.claims.views import TRANSPOSED
from reid_audit.guest.evaluators import LABELS, RANKINGS
from reid_audit.guest.probe.cases import MAX_RANK, Columns, unit
from reid_audit.metrics.ap_forms import DENOMINATORS, top_k_ap
from reid_audit.metrics.definitions import metric_named, rank_of
from reid_audit.model.claim import Figure
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.labels import Codes, as_texts
from reid_audit.model.protocol import Protocol
from reid_audit.probing.cases import CraftedCase, Purpose
from reid_audit.probing.readings import CMC, part_of
from reid_audit.scoring.scorer import Scorer

Figures = Mapping[CraftedCase, Mapping[str, Figure]]
# The changes that touch one part alone.
_OWN_CHANGES = {"mAP": {"ap"}, "mINP": set(), CMC: {"cmc", "rank_shift"}}
_BESIDE_POST_PROCESSING = {"ap", "rank_shift", "camera_rule", "leave_one_out"}
# The fitter allows for ten draws and one figure. Here there may be one draw and hundreds of figures.
_MORE_LEEWAY = 4
# Near 0 and 1 the spread is tiny, but luck still moves whole queries.
_LUCKY_QUERIES = 3
# A claim has too few digits to tell so many cut-offs of top-k AP apart. A probe has enough figures.
_MORE_CUTOFFS = (15, 25, 30, 40, *range(150, 1000, 50), *range(1000, 10001, 500), *2 ** np.arange(4, 14))


@dataclass(frozen=True, eq=False)
class Match:
    # What it covers, of CMC, mAP and mINP.
    parts: tuple[str, ...]
    # None if nothing fits even the plain cases.
    recipe: Recipe | None
    unexplained: Sequence[CraftedCase]
    # The rules that it applies only to the labels of one benchmark or setting.
    own_rules: Sequence[Step] = ()

    @property
    def steps(self) -> Sequence[Step]:
        """An evaluator with a benchmark's own camera rule does not also need the usual one."""
        return _with_rules(self.recipe, self.own_rules).steps if self.recipe else ()


class Matcher:
    def __init__(self, columns: tuple[str, ...], has_matrix: bool, unit_features: bool) -> None:
        self._columns, self._unit_features = columns, unit_features
        self._protocol = Protocol(
            metric="given" if has_matrix else "cosine",
            camera_rule="same-id" if "camera" in columns else "off",
            ranks=(MAX_RANK + 1,),
        )
        self._fitters: dict[CraftedCase, Fitter] = {}

    def match(self, figures: Figures, parts: Sequence[str], quickly: bool = False) -> Match:
        """Each case narrows the recipes that are left, and brings in the deviations that it can show.

        The slow and the rare deviations are tried only when nothing else fits, and never with `quickly`.
        """
        figures = _of_parts(figures, parts)
        plain = {case: each for case, each in figures.items() if case.purpose == Purpose.PLAIN}
        steps = self._steps(list(plain))
        exact = [step for step in steps if not step.variant.is_loose]
        recipes = self._fitting_all(plain, parts, exact)
        if not recipes and not quickly:
            with_rare = steps + _cuts(list(plain)[-1])
            recipes = self._fitting_all(plain, parts, with_rare) or self._post_processed(plain, parts)
        if not recipes:
            return Match(tuple(parts), None, list(plain)[::-1])

        unexplained, tried = [], set(map(_key, steps))
        for case in (each for each in figures if each.purpose == Purpose.HARD):
            is_post_processed = any(step.deviation.is_costly for step in recipes[0].steps)
            if is_post_processed and case.is_large:
                continue
            new = [step for step in self._steps([case]) if _key(step) not in tried]
            fitting = [
                each for each in _extended(tuple(recipes), tuple(new)) if self.fits(each, case, figures[case])
            ]
            if not fitting and "mAP" in parts:
                cut = _extended(tuple(recipes), tuple(_cuts(case)))
                fitting = [each for each in cut if self.fits(each, case, figures[case])]
            if fitting:
                recipes, tried = fitting, tried | set(map(_key, new))
            # Post-processing may use junk that is ignored afterwards, which no recipe describes.
            elif not (is_post_processed and case.has_junk):
                unexplained.append(case)

        recipe = min(recipes, key=lambda each: (len(each.steps), each.mistakes))
        own_rules: list[Step] = []
        for case in (each for each in figures if each.purpose == Purpose.OWN_RULE):
            choices = [[], *([step] for step in self._steps([case]) if _key(step) not in tried)]
            rules = [each for each in choices if self.fits(_with_rules(recipe, each), case, figures[case])]
            if rules:
                own_rules += rules[0]
            else:
                unexplained.append(case)
        return Match(tuple(parts), recipe, unexplained, own_rules)

    def fits(self, recipe: Recipe, case: CraftedCase, figures: Mapping[str, Figure]) -> bool:
        if not can_run(recipe, case):
            return True
        fitter = self._fitter(case)
        if case.has_one_image_per_id and "cmc" in recipe.variant.changed:
            # Every form of CMC then gives the plain one, which is exact and far cheaper.
            recipe = Recipe(tuple(_with_plain_cmc(step) for step in recipe.steps))
        for name, figure in figures.items():
            if recipe.variant.is_loose and rank_of(name) and (leeway := fitter.leeway(recipe, name)):
                room = _MORE_LEEWAY * leeway + _LUCKY_QUERIES / case.shape[0]
                figure = replace(figure, last_digit=figure.last_digit + 2 * room)
            if not fitter.fits_figure(recipe, name, figure):
                return False
        return True

    def value(self, recipe: Recipe, case: CraftedCase, metric: str) -> float:
        return self._fitter(case).value(recipe, metric)

    def has_unmatched(self, case: CraftedCase) -> bool:
        return not self._fitter(case).rescorer.audited.matched.all()

    def _fitting_all(self, figures: Figures, parts: Sequence[str], steps: list[Step]) -> list[Recipe]:
        """Decides the ranked lists and then each part's formula, so that the combinations do not multiply."""
        own = {
            part: [step for step in steps if keys & step.variant.changed]
            for part, keys in _OWN_CHANGES.items()
        }
        shared = [step for step in steps if not any(step in each for each in own.values())]
        recipes = list(_all_recipes(tuple(shared)))
        for part in (each for each in _OWN_CHANGES if each in parts):
            of_part = _of_parts(figures, [part])
            recipes = [
                recipe
                for recipe in _extended(tuple(recipes), tuple(own[part]))
                if all(self.fits(recipe, case, each) for case, each in of_part.items())
            ]
        return recipes

    def _post_processed(self, plain: Figures, parts: Sequence[str]) -> list[Recipe]:
        """As for a claim, re-ranking is tried last, and beside few other deviations."""
        steps = [
            step
            for step in self._fitter(next(iter(plain))).rescorer.all_steps
            if step.deviation.is_costly or _BESIDE_POST_PROCESSING.issuperset(step.variant.changed)
        ]
        return self._fitting_all(plain, parts, steps)

    def _steps(self, cases: Sequence[CraftedCase]) -> list[Step]:
        steps = {_key(step): step for case in cases for step in self._fitter(case).rescorer.steps}
        return [step for step in steps.values() if _can_be_probed(step)]

    def _side(self, columns: Columns, with_features: bool) -> Side:
        features = unit(columns["features"]) if self._unit_features else columns["features"]
        table = {name: as_texts(columns[name]) for name in self._columns}
        return Side(table, features if with_features else None)

    def _fitter(self, case: CraftedCase) -> Fitter:
        if case not in self._fitters:
            matrix = Matrix(case.matrix()) if self._protocol.metric == "given" else None
            query, gallery = (self._side(each, matrix is None) for each in (case.query, case.gallery))
            rows = np.arange(len(query))
            same_image = Codes(rows, rows, []) if case.one_set else None
            scorer = Scorer(Experiment(query, gallery, matrix, one_set=case.one_set, same_image=same_image))
            self._fitters[case] = Fitter(Rescorer(scorer, scorer.score(self._protocol)))
        return self._fitters[case]


# Evaluators that take the same things are compared with the same figures.
_shared_matcher = lru_cache(maxsize=4)(Matcher)


def matcher_for(inputs: Collection[str], unit_features: bool) -> Matcher:
    """`inputs` names what the evaluator is given, such as "distances" and "camera"."""
    columns = tuple(name for name in LABELS if name in inputs or name == "id")
    return _shared_matcher(columns, not set(RANKINGS).isdisjoint(inputs), unit_features)


def can_run(recipe: Recipe, case: CraftedCase) -> bool:
    return case.is_square or recipe.variant.view != TRANSPOSED


def _of_parts(figures: Figures, parts: Sequence[str]) -> Figures:
    return {
        case: {name: figure for name, figure in each.items() if part_of(name) in parts}
        for case, each in figures.items()
    }


def _cuts(case: CraftedCase) -> list[Step]:
    return [
        Step(TOP_K_AP, f"k={k}, over {over}", Variant(ap_formula=partial(top_k_ap, str(k), over)), ())
        for k in _MORE_CUTOFFS
        for over in DENOMINATORS
        if k < case.shape[1]
    ]


def _can_be_probed(step: Step) -> bool:
    """Ties have cases of their own, and the only metrics that are read are mAP, mINP and CMC."""
    form = step.variant.metric_form
    return not step.variant.any_tie_order and (not form or form in metric_named("mINP").other_forms)


def _key(step: Step) -> tuple[str, str]:
    return step.deviation.id, step.form


def _with_rules(recipe: Recipe, rules: Sequence[Step]) -> Recipe:
    kept = [step for step in recipe.steps if all(step.variant.fits_with(rule.variant) for rule in rules)]
    return Recipe((*kept, *rules))


def _with_plain_cmc(step: Step) -> Step:
    settings = frozenset(item for item in step.variant.settings if item[0] != "cmc")
    return replace(step, variant=replace(step.variant, settings=settings))


def _depths(steps: Sequence[Step]) -> range:
    return range(len({name for step in steps for name in step.variant.changed}) + 1)


# Every way to read the results is tried with the same recipes, so these two keep them.
@lru_cache(maxsize=16)
def _all_recipes(steps: tuple[Step, ...]) -> tuple[Recipe, ...]:
    return tuple(recipe for depth in _depths(steps) for recipe in recipes_of(depth, steps))


@lru_cache(maxsize=16)
def _extended(recipes: tuple[Recipe, ...], steps: tuple[Step, ...]) -> list[Recipe]:
    """Each recipe alone, and with every choice of these steps that changes nothing twice."""
    choices = [each for depth in _depths(steps) for each in combinations(steps, depth)]
    longer = (Recipe(recipe.steps + chosen) for recipe in recipes for chosen in choices)
    return [each for each in longer if each.is_consistent]
