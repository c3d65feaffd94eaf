"""Every formula that people call AP, the wrong ones included, so that a claim can be traced to one."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from reid_audit.metrics.formulas import (
    all_matches_within,
    inverse_negative_penalty,
    precision_sums,
    step_ap,
    trapezoid_ap,
)
from reid_audit.metrics.ranking import Ranking, in_parts
from reid_audit.support.arrays import Floats

ApFormula = Callable[[Ranking], Floats]

AP_FORMULAS: dict[str, ApFormula] = {"step": step_ap, "trapezoid": trapezoid_ap}
CUTOFFS = ("3", "5", "10", "20", "50", "100", "R", "the largest class")
DENOMINATORS = ("all matches", "the smaller of k and all matches", "hits found")


@in_parts
def eleven_point_ap(ranking: Ranking) -> Floats:
    """PASCAL VOC's mean of the best precision at recall 0, 0.1, ..., 1 or above."""
    # This is not linear in the tie order, so one typical order stands for all.
    ranking = ranking.in_order("even")
    found = ranking.hits_before + 1
    best = np.zeros((len(ranking.matches), 11))
    np.maximum.at(
        best, (ranking.query, 10 * found // ranking.matches[ranking.query]), found / (ranking.before + 1)
    )
    mean: Floats = np.maximum.accumulate(best[:, ::-1], axis=1).mean(axis=1)
    return mean


def top_k_ap(cutoff: str, denominator: str, ranking: Ranking) -> Floats:
    """`cutoff` is a rank, "R" for each query's number of matches, or "the largest class"."""
    if cutoff == "R":
        k = ranking.matches
    else:
        rank = int(cutoff) if cutoff.isdecimal() else int(ranking.matches.max())
        k, ranking = np.full_like(ranking.matches, rank), ranking.head(rank)
    if denominator == "hits found":
        ranking = ranking.in_order("even")
        divisor = ranking.total(ranking.before < ranking.for_groups(k))
    else:
        divisor = 1.0 * (ranking.matches if denominator == "all matches" else np.minimum(ranking.matches, k))
    return ranking.total(precision_sums(ranking, k)) / np.maximum(divisor, 1)


def top_k_ap_of_finders(cutoff: str, ranking: Ranking) -> Floats:
    """Over the hits found. Queries that find none are left out, which giving them the others' mean does."""
    values = top_k_ap(cutoff, "hits found", ranking)
    finds = values > 0
    return np.where(finds | (ranking.matches == 0), values, values.sum() / max(finds.sum(), 1))


def reciprocal_rank(ranking: Ranking) -> Floats:
    first = ranking.first_groups(1).in_order("even").first_groups(1)
    return first.total(1 / (first.before + 1))


def ap_at(ranking: Ranking, rank: int) -> Floats:
    """mAP@k as the MSLS toolbox defines it."""
    return top_k_ap(str(rank), DENOMINATORS[1], ranking)


# The floor of hits/rank is 1 until the first miss. The floor of 1/R is 1 for a lone match, and the
# floor of hits/R rises only at the last match.
FLOORED_FORMS: dict[str, ApFormula] = {
    "in precision": partial(all_matches_within, k=1),
    "in the recall step": lambda ranking: step_ap(ranking) * (ranking.matches == 1),
    "in the recall step, with trapezoids": lambda ranking: trapezoid_ap(ranking) * (ranking.matches == 1),
    "in recall": inverse_negative_penalty,
    "in precision and recall": lambda ranking: np.floor(all_matches_within(ranking.in_order("even"), 1)),
}


def cut_forms(cutoffs: Iterable[object]) -> dict[str, ApFormula]:
    return {f"k={k}, over {over}": partial(top_k_ap, str(k), over) for k in cutoffs for over in DENOMINATORS}
