"""Finds the fewest known deviations that give what an evaluator returned on every trial."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from reid_audit.claims.deviations import Deviation
from reid_audit.claims.fitting import Fitter
from reid_audit.claims.recipes import Recipe, Rescorer, Step, recipes_of
from reid_audit.claims.variants import Variant, View
from reid_audit.metrics.definitions import rank_of
from reid_audit.model.claim import Figure
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.labels import Codes, as_texts
from reid_audit.model.protocol import Protocol
from reid_audit.probing.readings import CMC, part_of
from reid_audit.probing.trials import MAX_RANK, SYSU_CAMERAS, Purpose, Trial, unit
from reid_audit.reading.vocabulary import MATRICES
from reid_audit.scoring.scorer import Scorer

Figures = Mapping[Trial, Mapping[str, Figure]]
# The changes that touch one part alone.
_OWN_CHANGES = {"mAP": {"ap"}, "mINP": set(), CMC: {"cmc", "rank_shift"}}
_BESIDE_POST_PROCESSING = {"ap", "rank_shift", "camera_rule", "leave_one_out"}
# The fitter allows for ten draws and one figure. Here there may be one draw and hundreds of figures.
_MORE_LEEWAY = 4
# Near 0 and 1 the spread is tiny, but luck still moves whole queries.
_LUCKY_QUERIES = 3

# `run` takes these two from the `sysu` preset, so no claim is explained by them.
IDENTITY_CMC = Deviation(
    "identity-cmc",
    False,
    "probe",
    "CMC ranks identities, each at its best image",
    "SYSU-MM01's evaluators and wildlife-tools",
    {"": Variant.setting(cmc="identity")},
)
SYSU_RULE = Deviation(
    "sysu-camera-rule",
    False,
    "probe",
    "queries from camera 3 lose every image from camera 2",
    "SYSU-MM01's evaluators. Do not use it on another data set",
    # Its evaluators treat other data in different ways, so it acts only on the trial with its cameras.
    {"": Variant(View(SYSU_CAMERAS))},
)


@dataclass(frozen=True, eq=False)
class Match:
    # What it covers, of CMC, mAP and mINP.
    parts: tuple[str, ...]
    # None if nothing fits even the plainest trials.
    recipe: Recipe | None
    unexplained: Sequence[Trial]


class Matcher:
    def __init__(self, inputs: Collection[str], unit_features: bool) -> None:
        """`inputs` names what the evaluator is given, such as "distances" and "camera"."""
        self._inputs, self._unit_features = inputs, unit_features
        self._fitters: dict[Trial, Fitter] = {}

    def match(self, figures: Figures, parts: Sequence[str]) -> Match:
        """Each trial narrows the recipes that are left, and brings in the deviations that it can show."""
        figures = {
            trial: {name: figure for name, figure in each.items() if part_of(name) in parts}
            for trial, each in figures.items()
        }
        anchors = [trial for trial in figures if trial.purpose == Purpose.ANCHOR]
        steps = self._steps(anchors)
        plain = {trial: figures[trial] for trial in anchors}
        recipes = self._fitting_anchors(plain, parts, steps)
        if not recipes and anchors:
            # As for a claim, post-processing is tried last and with few companions.
            few = [
                step
                for step in self._fitter(anchors[0]).rescorer.all_steps
                if step.deviation.is_costly or _BESIDE_POST_PROCESSING.issuperset(step.variant.changed)
            ]
            recipes = self._fitting_anchors(plain, parts, few)
        if not recipes:
            return Match(tuple(parts), None, anchors[::-1])
        unexplained, tried = [], set(map(_key, steps))
        for trial in (each for each in figures if each.purpose == Purpose.HAZARD):
            new = [step for step in self._steps([trial]) if _key(step) not in tried]
            fitting = [each for each in _extended(recipes, new) if self.fits(each, trial, figures[trial])]
            if fitting:
                recipes, tried = fitting, tried | set(map(_key, new))
            # Post-processing may draw on junk that is ignored afterwards, which no recipe describes.
            elif not (trial.has_junk and any(step.deviation.is_costly for step in recipes[0].steps)):
                unexplained.append(trial)
        return Match(
            tuple(parts),
            min(recipes, key=lambda each: (each.variant.is_loose, len(each.steps), each.mistakes)),
            unexplained,
        )

    def _fitting_anchors(self, figures: Figures, parts: Sequence[str], steps: list[Step]) -> list[Recipe]:
        """Settles the ranked lists and then each part's formula, so that the combinations never multiply."""
        own = {
            part: [step for step in steps if keys & step.variant.changed]
            for part, keys in _OWN_CHANGES.items()
        }
        shared = [step for step in steps if not any(step in each for each in own.values())]
        depths = range(len({name for step in shared for name in step.variant.changed}) + 1)
        recipes = [recipe for depth in depths for recipe in recipes_of(depth, shared)]
        for part in (each for each in _OWN_CHANGES if each in parts):
            of_part = {
                trial: {name: figure for name, figure in each.items() if part_of(name) == part}
                for trial, each in figures.items()
            }
            recipes = [
                recipe
                for recipe in _extended(recipes, own[part])
                if all(self.fits(recipe, trial, each) for trial, each in of_part.items())
            ]
        return recipes

    def fits(self, recipe: Recipe, trial: Trial, figures: Mapping[str, Figure]) -> bool:
        if not can_run(recipe, trial):
            return True
        fitter, recipe = self._fitter(trial), _on_trial(recipe, trial)
        if trial.has_one_image_per_id and "cmc" in recipe.variant.changed:
            # Every form of CMC then gives the plain one, which is exact and far cheaper.
            recipe = Recipe(tuple(_with_plain_cmc(step) for step in recipe.steps))
        for name, figure in figures.items():
            if recipe.variant.is_loose and rank_of(name) and (leeway := fitter.leeway(recipe, name)):
                room = _MORE_LEEWAY * leeway + _LUCKY_QUERIES / trial.shape[0]
                figure = replace(figure, last_digit=figure.last_digit + 2 * room)
            if not fitter.fits_figure(recipe, name, figure):
                return False
        return True

    def value(self, recipe: Recipe, trial: Trial, metric: str) -> float:
        return self._fitter(trial).value(_on_trial(recipe, trial), metric)

    def _steps(self, trials: Sequence[Trial]) -> list[Step]:
        steps = {_key(step): step for trial in trials for step in self._fitter(trial).rescorer.steps}
        for each in [SYSU_RULE] if any(trial.title == SYSU_CAMERAS for trial in trials) else [IDENTITY_CMC]:
            steps[each.id, ""] = Step(each, "", each.forms[""], ())
        if "camera" not in self._inputs:
            steps.pop((SYSU_RULE.id, ""), None)
        return [step for step in steps.values() if not step.variant.any_tie_order]

    @cached_property
    def _protocol(self) -> Protocol:
        return Protocol(
            metric="cosine" if set(MATRICES).isdisjoint(self._inputs) else "given",
            camera_rule="same-id" if "camera" in self._inputs else "off",
            ranks=(MAX_RANK + 1,),
        )

    def _fitter(self, trial: Trial) -> Fitter:
        if trial not in self._fitters:
            matrix = Matrix(trial.distances) if self._protocol.metric == "given" else None
            query, gallery = (
                Side(
                    {
                        name: as_texts(side[name])
                        for name in ("id", "camera", "sequence")
                        if name in self._inputs
                    },
                    None if matrix else unit(side["features"]) if self._unit_features else side["features"],
                )
                for side in (trial.query, trial.gallery)
            )
            rows = np.arange(len(query))
            same_image = Codes(rows, rows, []) if trial.one_set else None
            scorer = Scorer(Experiment(query, gallery, matrix, one_set=trial.one_set, same_image=same_image))
            self._fitters[trial] = Fitter(Rescorer(scorer, scorer.score(self._protocol)))
        return self._fitters[trial]


def _on_trial(recipe: Recipe, trial: Trial) -> Recipe:
    if SYSU_RULE.id not in recipe.ids or trial.title != SYSU_CAMERAS:
        return recipe
    others = (step for step in recipe.steps if step.variant.changed.isdisjoint({"camera_rule", "view"}))
    return Recipe((*others, Step(SYSU_RULE, "", Variant.setting(camera_rule="sysu"), ())))


def can_run(recipe: Recipe, trial: Trial) -> bool:
    return trial.is_square or "transposed" not in recipe.ids


def _key(step: Step) -> tuple[str, str]:
    return step.deviation.id, step.form


def _with_plain_cmc(step: Step) -> Step:
    settings = frozenset(item for item in step.variant.settings if item[0] != "cmc")
    return replace(step, variant=replace(step.variant, settings=settings))


def _extended(recipes: Iterable[Recipe], steps: Sequence[Step]) -> Iterator[Recipe]:
    """Each recipe alone, and with every choice of these steps that changes nothing twice."""
    settings = {name for step in steps for name in step.variant.changed}
    choices = [each for depth in range(len(settings) + 1) for each in combinations(steps, depth)]
    for recipe in recipes:
        for chosen in choices:
            longer = Recipe(recipe.steps + chosen)
            if longer.is_consistent:
                yield longer
