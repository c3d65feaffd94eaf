"""Features that are unit-length on one side only, or in some rows only.

Euclidean distance and the dot product then rank by length as much as by likeness. Raw features on both
sides are fine. If the claim is confirmed all the same, your evaluator normalised the features itself, and the
finding is a warning. This check also reports a claim that needs a raw dot product, and warns of a saved
matrix that holds one.

Remedy: L2-normalise both sides in one place, just before computing distances.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reid_audit.plugin import (
    Bools,
    Excuse,
    Experiment,
    Finding,
    Protocol,
    Repair,
    Side,
    SideName,
    Stage,
    StoredScores,
    Unavailable,
    WhatIf,
    check,
    error,
    figures,
    normalised,
    passed,
    warning,
)

# Distances from length 1. Unit vectors in bfloat16 stay within the first. Few raw features fall within the
# second.
UNIT, NEAR_UNIT = 2e-3, 2e-2
FEWEST_ROWS, SAMPLED_ROWS = 3, 256
REMEDY = "L2-normalise both sides, in one place."


@check("normalization", Stage.FEATURES)
def mismatch_that_changes_the_ranking(experiment: Experiment, protocol: Protocol) -> Iterator[Finding]:
    if protocol.metric in ("euclidean", "dot") and (finding := _mismatch(experiment)):
        yield replace(
            finding,
            message=f"{finding.message} Both sides were normalised.",
            fix=Repair("features left half normalised", normalised),
        )


@check("normalization")
def mismatch_that_cosine_hides(
    experiment: Experiment, stored_scores: StoredScores | None, what_if: WhatIf
) -> Iterator[Finding]:
    if not experiment.has_features:
        raise Unavailable("Supply the features.")
    query, gallery = (side.windows[0] if side.windows else side for _, side in experiment.sides())
    if finding := _mismatch(Experiment(query, gallery)):
        # Under a sequence task the fault lies in frames, which are not the rows that findings name.
        finding = (
            replace(finding, query=(), gallery=())
            if experiment.query.windows or experiment.gallery.windows
            else finding
        )
        if stored_scores and stored_scores.distance not in (None, "cosine"):
            message = (
                f"{finding.message} The matrix that was scored holds their {stored_scores.distance} "
                "distance; the effect shown is that of cosine."
            )
            yield replace(finding, message=message, effect=what_if(metric="cosine"), excuse=None)
            return
        message = (
            f"{finding.message} The audit's cosine is unaffected; the effect shown is that of Euclidean "
            "distance."
        )
        yield replace(finding, message=message, effect=what_if(metric="euclidean"), spares_figure=True)
    elif stored_scores and stored_scores.distance == "dot":
        yield warning(
            "The matrix that was scored holds raw dot products, which favour long vectors. Cosine similarity "
            f"of the same features gives {figures(what_if.result(metric='cosine').metrics)}.",
            f"{REMEDY} If the lengths are meant to count, declare --metric dot.",
            effect=what_if(metric="cosine"),
        )
    else:
        yield passed("Both sides are unit-length." if _unit(gallery).any() else "Both sides are raw.")


def _mismatch(experiment: Experiment) -> Finding | None:
    unit = {name: _unit(side) for name, side in experiment.sides()}
    raw = {name: np.flatnonzero(side.usable & ~unit[name]) for name, side in experiment.sides()}
    if not any(each.any() for each in unit.values()) or not any(rows.size for rows in raw.values()):
        return None
    # Raw lengths can straddle 1, so one side of them may lie close to it by chance.
    if all(
        np.abs(side.norms[raw[name]] - 1).max(initial=0) < 2 * NEAR_UNIT for name, side in experiment.sides()
    ):
        return None

    def state(name: SideName, side: Side) -> str:
        if not raw[name].size:
            return f"the {name} features are unit-length"
        rows = raw[name]
        which = f"the {name} features are"
        if unit[name].any():
            which = f"{rows.size:,} of the {len(side):,} {name} rows {'is' if rows.size == 1 else 'are'}"
        return f"{which} not unit-length (median length {np.median(side.norms[rows]):.3g})"

    message = "{}, and {}.".format(*(state(name, side) for name, side in experiment.sides())).capitalize()
    return error(message, REMEDY, raw["query"], raw["gallery"], excuse=Excuse.CONFIRMED_CLAIM)


def _unit(side: Side) -> Bools:
    """The rows that were normalised, and did not merely happen to have length 1."""
    offset = np.where(side.usable, np.abs(side.norms - 1), np.nan)
    near, exact = offset < NEAR_UNIT, offset < UNIT
    if (near == side.usable).all():
        return near
    by_chance = (near.sum() - exact.sum()) * UNIT / (NEAR_UNIT - UNIT)
    # Equal rows are one coincidence, not many.
    distinct = len({row.tobytes() for row in side.pick(np.flatnonzero(exact)[:SAMPLED_ROWS])})
    is_common = distinct >= FEWEST_ROWS and exact.sum() >= FEWEST_ROWS + 10 * by_chance
    stands_out = is_common or not (~exact & (offset < 0.5)).any()
    return near if stands_out and exact.any() else np.zeros_like(near)
