"""Recall by sequence rule, by day and night, by city and by radius."""

from dataclasses import replace

import numpy as np

from reid_audit.model.geography import day_or_night
from reid_audit.report.illustrations import View
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools, Texts
from reid_audit.tasks.place_truth import USUAL_RADII

Slice = dict[str, object]


def place_breakdowns(scorer: Scorer, audited: Result) -> dict[str, list[Slice]]:
    """Each slice has a `name`, its number of `queries` and its recalls. A breakdown needs two slices."""
    protocol, query = audited.protocol, scorer.experiment.query
    breakdowns = {
        "day-night": _by_label(audited, day_or_night(query)),
        "cities": _by_label(audited, query.column("city")),
    }
    if scorer.truth.shares_sequences:
        rules = {"cross-sequence": "ignore", "with the same sequence": "keep"}
        breakdowns["sequences"] = [
            _slice(name, scorer.score(replace(protocol, sequence_rule=rule))) for name, rule in rules.items()
        ]
    if protocol.radius is not None:
        # A radius that would take another pass, over millions of pairs, is left to `--radius`.
        protocols = [replace(protocol, radius=radius) for radius in sorted({*USUAL_RADII, protocol.radius})]
        breakdowns["radii"] = [
            _slice(f"{each.radius:g} m", audited if each == protocol else scorer.score(each))
            for each in protocols
            if scorer.truth.covers(each)
        ]
    return {name: slices for name, slices in breakdowns.items() if len(slices) > 1}


def _by_label(result: Result, labels: Texts) -> list[Slice]:
    return [_slice(name, result, labels == name) for name in sorted(set(labels[result.weights > 0]) - {""})]


def _slice(name: str, result: Result, queries: Bools | None = None) -> Slice:
    rows = np.flatnonzero((result.weights > 0) & (True if queries is None else queries))
    view = View(name, rows)
    if queries is None:
        # Another rule scores all the queries again, so only its misses set it apart.
        view = View(f"Wrong at rank 1 ({name})", rows[result.per_query("recall@1")[rows] <= 0.5])
    recalls = {
        f"recall@{k}": float(result.per_query(f"recall@{k}")[rows].sum() / max(rows.size, 1))
        for k in result.protocol.ranks
    }
    return {"name": name, "queries": rows.size, **recalls, "view": view}
