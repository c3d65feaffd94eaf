"""Features or scores that are broken.

NaN, Inf and all-zero rows; features that have collapsed to one point; and scores no better than chance from
features that show no clusters. A broken query counts as a miss and a broken gallery row ranks last, so the
failure stays in the figure.

Remedy: check that the weights were loaded, that the model is in eval mode, and that half precision does not
overflow.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Chance,
    Copies,
    Experiment,
    Finding,
    Health,
    Protocol,
    Repair,
    Result,
    Stage,
    StoredScores,
    Unavailable,
    as_bits,
    check,
    count,
    error,
    on_both_sides,
    passed,
)

CHECK_THE_MODEL = (
    "Check that the weights were loaded, that the model is in eval mode, and that the inputs are the images."
)


@check("feature-health", Stage.LABELS)
def binary_codes(experiment: Experiment, protocol: Protocol) -> Iterator[Finding]:
    if protocol.metric == "hamming":
        unpacking = Repair("codes left packed", as_bits, can_be_left_out=False)
        yield passed("The features were read as binary codes.", fix=unpacking)


@check("feature-health")
def broken_rows(experiment: Experiment, audited: Result, health: Health) -> Iterator[Finding]:
    if (by_query := health.nans_by_query) is not None:
        if nans := int(by_query.sum()):
            gallery = np.flatnonzero(health.broken_gallery)
            query = np.flatnonzero(by_query > (gallery.size if (by_query >= gallery.size).all() else 0))
            message = (
                f"The matrix holds {count(nans, 'NaN')}. They rank last, and a query with nothing else is a "
                "miss."
            )
            yield error(
                message,
                "Look for zero or overflowed features, and for roots of negative distances.",
                query,
                gallery,
            )
        if not experiment.has_features:
            yield passed("Only the matrix could be checked.")
    if not experiment.has_features:
        return
    faults = {
        "hold NaN or Inf": (
            [~np.isfinite(side.norms) for _, side in experiment.sides()],
            "Extract in float32; half precision overflows.",
        ),
        "are all zero": (
            [side.norms == 0 for _, side in experiment.sides()],
            "Look for images that failed to load, and for rows of a buffer that were never filled.",
        ),
    }
    for fault, (masks, remedy) in faults.items():
        query, gallery = map(np.flatnonzero, masks)
        if query.size or gallery.size:
            metric = audited.protocol.metric
            scored_as_is = metric == "given" or (fault == "are all zero" and metric != "cosine")
            outcome = "" if scored_as_is else " Such a query is a miss, and such a gallery row ranks last."
            yield error(
                f"{on_both_sides(query.size, gallery.size, 'have')} features that {fault}.{outcome}",
                remedy,
                query,
                gallery,
            )


@check("feature-health")
def unfilled_rows(stored_scores: StoredScores | None, health: Health) -> Iterator[Finding]:
    if stored_scores is not None and not health.collapsed and (rows := stored_scores.unfilled_rows).size:
        yield error(
            f"The scores of {count(rows.size, 'query')} are all infinite or all zero, so they rank nothing.",
            "Look for overflowed features, and for rows of a buffer that were never filled.",
            rows,
        )


@check("feature-health")
def collapse_or_noise(
    experiment: Experiment, chance: Chance, health: Health, copies: Copies, stored_scores: StoredScores | None
) -> Iterator[Finding]:
    if stored_scores and health.collapsed and not stored_scores.is_damaged:
        yield error("Every score in the matrix is the same, so it ranks nothing.", CHECK_THE_MODEL)
        return
    if not experiment.has_features:
        raise Unavailable("Supply the features.")
    crowded = copies.crowded
    if health.collapsed:
        yield error(
            "The features have collapsed: on one side or both they all point the same way, "
            "so the ranking says nothing.",
            CHECK_THE_MODEL,
        )
    elif crowded.any():
        message = (
            f"The features have collapsed: {count(crowded.sum(), 'row', 'are')} identical, "
            f"across {copies.identities_sharing.max():,} identities."
        )
        yield error(message, CHECK_THE_MODEL, *copies.by_side(np.flatnonzero(crowded)))
    elif chance.at_chance and chance.structureless:
        yield error(
            f"The scores are at chance: {chance.depth:.0%} of the wrong answers outrank the average match, "
            "and the features show no more clusters than noise does.",
            CHECK_THE_MODEL,
        )
