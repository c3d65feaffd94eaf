"""Where the score is lost: what each weak slice of the queries costs."""

import math
from collections.abc import Sequence

import numpy as np

from reid_audit.breakdowns.traits import Trait
from reid_audit.report.illustrations import View
from reid_audit.report.values import Slice
from reid_audit.scoring.result import Result

_FEWEST_QUERIES = 3
# A slice of nearly all queries would only say that the few others do well.
_LARGEST_SHARE = 0.75
_LEAST_COST = 5e-4
_MOST_SLICES = 8
_FALSE_ALARMS = 0.05


def losses(audited: Result, traits: Sequence[Trait]) -> list[Slice]:
    """A slice's cost is the figure without its queries, minus the audited figure.

    It is `significant` if a random slice of its size would rarely do so badly, given how many were tried.
    """
    metric, weights = audited.metric_names[0], audited.weights
    values, overall, scored = audited.per_query(metric), audited.metric(metric), audited.scored
    variance = float(np.average((values - overall) ** 2, weights=weights)) if scored else 0
    weak, tried = [], 0
    # Identities are too many and too small to act on.
    for trait in (each for each in traits if each.column != "id"):
        sizes, weight, total = (trait.totals(each) for each in (weights > 0, weights, weights * values))
        codes = np.flatnonzero((sizes >= _FEWEST_QUERIES) & (sizes <= _LARGEST_SHARE * scored))
        tried += len(codes)
        means = total[codes] / weight[codes]
        costs = (overall - means) * weight[codes] / (weights.sum() - weight[codes])
        weak += [
            {"name": trait.names[code], "column": trait.column, "queries": int(sizes[code])}
            | {metric: mean, "cost": cost, "view": (trait, code)}
            for code, mean, cost in zip(codes.tolist(), means.tolist(), costs.tolist(), strict=True)
            if cost >= _LEAST_COST
        ]

    def with_significance(entry: Slice) -> Slice:
        error = math.sqrt(variance / entry["queries"] * (scored - entry["queries"]) / (scored - 1))
        chance = math.erfc((overall - entry[metric]) / error / math.sqrt(2)) / 2
        return entry | {"significant": chance * tried < _FALSE_ALARMS}

    # Two columns may mark the same queries. The first names them.
    first = {(each["queries"], each["cost"]): each["column"] for each in reversed(weak)}
    weak = [each for each in weak if first[each["queries"], each["cost"]] == each["column"]]
    judged = sorted(
        map(with_significance, weak), key=lambda each: (not each["significant"], -round(each["cost"], 12))
    )

    def with_view(entry: Slice) -> Slice:
        trait, code = entry["view"]
        return entry | {"view": View(entry["name"], np.flatnonzero((trait.codes == code) & (weights > 0)))}

    return list(map(with_view, judged[:_MOST_SLICES]))
