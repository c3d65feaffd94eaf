"""Whether a recipe reproduces a claim, allowing for rounding, tie order and random draws."""

from collections.abc import Callable

import numpy as np

from reid_audit.claims.recipes import Recipe, Rescorer
from reid_audit.metrics.definitions import is_pooled, rank_of
from reid_audit.metrics.ranking import Ranking, in_parts
from reid_audit.model.claim import Claim, Figure
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Floats

# A normal distribution's central 99%, in standard deviations.
_CENTRAL = 2.576
# Toolboxes re-rank in float16, and one swapped neighbour moves many scores.
_RERANKING_SLACK = 5e-4
_TIE_ORDERS = 80
# Near ties lie within about 30 units of float32's last place, and rounding moves a score by about two.
_SWAPPED_SHARE = 1 / 16
# If rounding moves mAP by half a printed decimal, it is no longer harmless.
_MOST_FROM_NEAR_TIES = 5e-4
# torchreid, open-reid and TransReID average this many random galleries.
_DRAWS = 10


def reranking_leeway(result: Result, name: str) -> float:
    return max(_RERANKING_SLACK, 1 / max(result.scored, 1) if rank_of(name) else 0)


def widest_leeway_of_draws(result: Result) -> float:
    """A bound on the leeway for random galleries, which takes no pass to know."""
    shares = np.bincount(result.identities.ids.query + 1, result.weights) / (result.weights.sum() or 1)
    return _CENTRAL * float(np.linalg.norm(shares) / 2 / np.sqrt(_DRAWS))


class Fitter:
    """Compares recipes with a claim. It takes one rescorer per trial, and caches every figure."""

    def __init__(self, *trials: Rescorer) -> None:
        self.trials, self.rescorer = trials, trials[0]
        self._measured: dict[object, Floats] = {}

    def fits(self, recipe: Recipe, claim: Claim) -> bool:
        # Cheap metrics are tried first: ranks, unless the form of CMC needs a pass of its own.
        # A pooled metric may always need one, so it comes last.
        cmc = dict(recipe.variant.settings).get("cmc", self.rescorer.protocol.cmc)
        own_pass = cmc in ("single-shot", "identity")
        names = sorted(
            claim.figures, key=lambda name: (is_pooled(name), (rank_of(name) is not None) == own_pass)
        )
        return all(self.fits_figure(recipe, name, claim.figures[name]) for name in names)

    def fits_figure(self, recipe: Recipe, name: str, figure: Figure) -> bool:
        excess = abs(figure.value - self.value(recipe, name)) - figure.tolerance
        if excess <= 0:
            return True
        if recipe.variant.any_tie_order and not is_pooled(name):
            # The two cheap tests rule out most recipes before any tie order is drawn.
            worst, best = self._once(_worst_order, recipe, name), self._once(_best_order, recipe, name)
            possible = worst - figure.tolerance <= figure.value <= best + figure.tolerance
            if not possible or excess > self._once(_most_tie_leeway, recipe, name):
                return False
        return excess <= self.leeway(recipe, name)

    def value(self, recipe: Recipe, name: str) -> float:
        return self._once(Result.metric, recipe, name)

    def leeway(self, recipe: Recipe, name: str) -> float:
        """How far one correct run of this recipe can lie from its mean, through ties or random draws."""
        return self._once(_tie_leeway if recipe.variant.any_tie_order else _plain_leeway, recipe, name)

    def _once(self, measure: Callable[[Result, str], float], recipe: Recipe, name: str) -> float:
        key = measure, name, recipe.variant_for(name)
        if key not in self._measured:
            results = (trial.result(recipe.variant, name) for trial in self.trials)
            self._measured[key] = np.array([measure(result, name) for result in results])
        return float((recipe.variant.over_trials or np.mean)(self._measured[key]))


def _plain_leeway(result: Result, name: str) -> float:
    k, ranking = rank_of(name), result.ranking
    is_drawn = result.protocol.gallery == "one-per-id" or (k and result.protocol.cmc == "single-shot")
    if is_drawn and not is_pooled(name):
        values = result.per_query(name)
        # One drawn gallery serves all of an identity's queries, so at worst they move together.
        together = result.protocol.gallery == "one-per-id"
        groups = result.identities.ids.query + 1 if together else np.arange(len(values))
        spreads = np.bincount(groups, np.sqrt(values * (1 - values)) * result.weights)
        return _CENTRAL * float(np.linalg.norm(spreads) / (result.weights.sum() or 1) / np.sqrt(_DRAWS))
    if result.protocol.rerank:
        return reranking_leeway(result, name)
    if k is None:
        return _leeway_of_near_ties(result) if name == "mAP" and result.protocol.metric != "given" else 0.0
    k += result.rank_shift
    before, size = ranking.before[ranking.first], ranking.size[ranking.first]
    on_the_edge = ranking.nearly_tied[ranking.first] & (before <= k) & (before + size >= k)
    return 1 / max(result.scored, 1) if on_the_edge.any() else 0.0


def _leeway_of_near_ties(result: Result) -> float:
    """Another order of summation can swap a match with a rival that scores nearly the same."""
    variances = result.ranking.measured(_variance_from_near_ties)
    spread = float(np.sqrt(variances @ result.weights**2) / (result.weights.sum() or 1))
    return min(_CENTRAL * spread, _MOST_FROM_NEAR_TIES)


@in_parts
def _variance_from_near_ties(ranking: Ranking) -> Floats:
    """Of each query's AP, if some such matches move by one place. Exact ties are a deviation."""
    near = np.flatnonzero(ranking.nearly_tied & (ranking.size == ranking.hits))
    query, rank = ranking.query[near], ranking.before[near] + 1.0
    changes = (ranking.hits_before[near] + 1) / (rank * (rank + 1) * ranking.matches[query])
    return np.bincount(query, changes**2 * _SWAPPED_SHARE, len(ranking.matches)).astype(np.float64)


def _worst_order(result: Result, name: str) -> float:
    return result.tie_bounds(name)[0]


def _best_order(result: Result, name: str) -> float:
    return result.tie_bounds(name)[1]


def _most_tie_leeway(result: Result, name: str) -> float:
    """A value confined to a range has a standard deviation of at most half that range."""
    worst, best = (extreme.per_query(name) for extreme in result.tie_extremes(name))
    ranges = np.bincount(result.identities.ids.query + 1, best - worst)
    return max(_CENTRAL * float(np.linalg.norm(ranges)) / 2, 1) / max(result.scored, 1)


def _tie_leeway(result: Result, name: str) -> float:
    random = np.random.default_rng(0)
    orders = (result.ranking.in_random_order(random) for _ in range(_TIE_ORDERS))
    spread = float(np.std([result.with_ranking(order).metric(name) for order in orders], ddof=1))
    # A rank moves by whole queries, so a rare tie needs that much room.
    return max(_CENTRAL * spread, 1 / max(result.scored, 1) if rank_of(name) else 0)
