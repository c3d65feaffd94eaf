"""Combinations of deviations, and the figures that each gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from reid_audit.claims.deviations import BY_ID, DEVIATIONS, Changes, Deviation
from reid_audit.model.claim import rank_of
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import swap_features, transpose_matrix
from reid_audit.scoring.blocks import NegatedScores
from reid_audit.scoring.pooling import with_centroids
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer

_PROTOCOL_FIELDS = {each.name for each in fields(Protocol)}
_RANKING_FIELDS = _PROTOCOL_FIELDS - {"ap", "cmc", "unmatched"}


@dataclass(frozen=True, eq=False)
class Unrepaired:
    """The experiment with some repairs left out."""

    title: str
    # The checks that made them.
    checks: tuple[str, ...]
    scorer: Scorer
    protocol: Protocol


@dataclass(frozen=True, eq=False)
class Step:
    """One form of one deviation."""

    deviation: Deviation
    form: str
    changes: Changes
    # The checks that report it.
    checks: tuple[str, ...]

    @property
    def is_ruinous(self) -> bool:
        return self.deviation.id in ("unsorted", "reversed-order")

    @property
    def cause(self) -> str:
        return f"{self.deviation.cause} ({self.form})" if self.form else self.deviation.cause


@dataclass(frozen=True, eq=False)
class Recipe:
    steps: tuple[Step, ...] = ()

    @cached_property
    def changes(self) -> dict[str, Any]:
        return {name: value for step in self.steps for name, value in step.changes.items()}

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
    def is_loose(self) -> bool:
        """It gives a range of figures, not one."""
        return "tie_order" in self.changes or self.changes.get("cmc") == "single-shot"

    @cached_property
    def lists_key(self) -> str:
        """Recipes with one key share their ranked lists, so they are cheap to score in a row."""
        shaping = sorted(item for item in self.changes.items() if item[0] in _RANKING_FIELDS)
        return repr((self.changes.get("view", ""), shaping, "reversed" in self.changes))


class Rescorer:
    """Knows which recipes are worth trying on one experiment, and scores them."""

    def __init__(self, scorer: Scorer, audited: Result, unrepaired: Sequence[Unrepaired] = ()) -> None:
        self.scorer, self.audited, self.protocol = scorer, audited, audited.protocol
        self._unrepaired = {each.title: each for each in unrepaired}
        self._views: dict[str | None, Scorer] = {None: scorer} | {
            each.title: each.scorer for each in unrepaired
        }
        self._reversed = lru_cache(maxsize=1)(lambda ranking: ranking.reversed())

    @cached_property
    def steps(self) -> list[Step]:
        """Those that take little or no further scoring."""
        return [step for step in self.all_steps if not step.deviation.is_costly]

    @cached_property
    def all_steps(self) -> list[Step]:
        steps = []
        for deviation in DEVIATIONS:
            if deviation is BY_ID["unrepaired"]:
                steps += [
                    Step(deviation, title, {"view": title}, each.checks)
                    for title, each in self._unrepaired.items()
                ]
            elif deviation.applies(self.scorer, self.audited):
                steps += [
                    Step(deviation, form, changes, (deviation.check,))
                    for form, changes in deviation.forms.items()
                    if any(getattr(self.protocol, name, None) != value for name, value in changes.items())
                ]
        return steps

    def recipes(self, depth: int, steps: Sequence[Step]) -> Iterator[Recipe]:
        """Every sensible combination of `depth` of these steps."""
        for chosen in combinations(steps, depth):
            recipe = Recipe(chosen)
            if len(recipe.changes) == sum(len(step.changes) for step in chosen) and self._sensible(recipe):
                yield recipe

    def _sensible(self, recipe: Recipe) -> bool:
        changes, view = recipe.changes, recipe.changes.get("view")
        if changes.get("cmc") == "single-shot" and (recipe.mistakes or "tie_order" in changes):
            return False
        if "cmc_camera_rule" in changes and not self.scorer.experiment.has("camera"):
            return False
        if view in self._unrepaired:
            return "metric" not in changes or self._views[view].experiment.matrix is None
        # What a view has already settled cannot be changed again.
        settled = {"multi_query", "tie_order"} if view else set()
        if view == "unsorted":
            settled |= {"metric"}
        elif view not in (None, "transposed"):
            settled |= {"camera_rule", "sequence_rule", "junk", "leave_one_out", "radius"}
        return not settled & changes.keys()

    def result(self, recipe: Recipe, metric: str) -> tuple[Result, str]:
        """The result that holds this metric under the recipe, and the metric's name there."""
        changes, k = recipe.changes, rank_of(metric)
        view = changes.get("view")
        if view not in self._views:
            # Pairing by row changes only the labels.
            sources = self.scorer.sources if view == "diagonal" else None
            self._views[view] = Scorer(_VIEWS[str(view)](self.scorer.experiment), sources=sources)
            self._views[view].expect_search()
        scorer = self._views[view]
        settings = {name: value for name, value in changes.items() if name in _PROTOCOL_FIELDS}
        if k and "cmc_camera_rule" in changes:
            settings["camera_rule"] = changes["cmc_camera_rule"]
        if scorer.experiment.matrix is not None or scorer.experiment.has_predictions:
            settings |= {"metric": "given", "multi_query": False, "rerank": "no", "query_expansion": "no"}
        base = self._unrepaired[view].protocol if view in self._unrepaired else self.protocol
        result = scorer.score(replace(base, **settings)) if changes else self.audited
        if "reversed" in changes:
            # CMC by identity goes back to the scores, so those are reversed too.
            identities = replace(result.identities, scores=NegatedScores(result.identities.scores))
            result = replace(result, ranking=self._reversed(result.ranking), identities=identities)
        return result, f"rank-{k + changes.get('rank_shift', 0)}" if k else metric

    def figures(self, recipe: Recipe, metrics: Sequence[str]) -> dict[str, float]:
        return {metric: Result.metric(*self.result(recipe, metric)) for metric in metrics}


def _transposed(experiment: Experiment) -> Experiment:
    return swap_features(experiment) if experiment.matrix is None else transpose_matrix(experiment)


def _unsorted(experiment: Experiment) -> Experiment:
    shape = len(experiment.query), len(experiment.gallery)
    matrix = Matrix(np.broadcast_to(np.arange(shape[1], dtype=np.float32), shape))
    return replace(
        experiment, matrix=matrix, places=experiment.places and replace(experiment.places, predictions=None)
    )


def _diagonal(experiment: Experiment) -> Experiment:
    def numbered(side: Side) -> Side:
        names = {name: cells for name, cells in side.table.items() if name in ("image", "key")}
        return Side(names | {"id": as_texts(np.arange(len(side)))}, side.features, windows=side.windows)

    # As identities, whatever they were; a prediction file still supplies the scores.
    places = experiment.places and replace(experiment.places, truth="id")
    return Experiment(
        numbered(experiment.query), numbered(experiment.gallery), experiment.matrix, places=places
    )


_VIEWS: Mapping[str, Callable[[Experiment], Experiment]] = {
    "transposed": _transposed,
    "unsorted": _unsorted,
    "diagonal": _diagonal,
    "centroids": partial(with_centroids, of_unit_rows=False, queries_too=False),
    "unit centroids": partial(with_centroids, of_unit_rows=True, queries_too=False),
    "centroids on both sides": partial(with_centroids, of_unit_rows=False, queries_too=True),
}
