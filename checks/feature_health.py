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
    Result,
    Unavailable,
    check,
    count,
    error,
    on_both_sides,
    passed,
)
from reid_audit.scoring.blocks import MatrixScores

CHECK_THE_MODEL = (
    "Check that the weights were loaded, that the model is in eval mode, and that the inputs are the images."
)


@check("feature-health")
def broken_rows(experiment: Experiment, audited: Result) -> Iterator[Finding]:
    if isinstance(scores := audited.identities.scores, MatrixScores):
        if nans := int(scores.nans_by_row.sum()):
            gallery = np.flatnonzero(scores.columns_with_nan)
            query = np.flatnonzero(
                scores.nans_by_row > (gallery.size if (scores.nans_by_row >= gallery.size).all() else 0)
            )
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
            scored_as_is = fault == "are all zero" and audited.protocol.metric != "cosine"
            outcome = "" if scored_as_is else " Such a query is a miss, and such a gallery row ranks last."
            yield error(
                f"{on_both_sides(query.size, gallery.size, 'have')} features that {fault}.{outcome}",
                remedy,
                query,
                gallery,
            )


@check("feature-health")
def collapse_or_noise(experiment: Experiment, chance: Chance, copies: Copies) -> Iterator[Finding]:
    if not experiment.has_features:
        raise Unavailable("Supply the features.")
    sizes = np.bincount(copies.twins, minlength=len(copies.twins))[copies.twins]
    identities = len(experiment.codes("id").names)
    # Short binary codes share rows too, but no one code takes a large part of the data.
    crowded = (copies.identities_sharing >= max(3, identities / 5)) & (
        sizes > len(sizes) / (3 if copies.few_values else 10)
    )
    if chance.collapsed:
        yield error(
            "The features have collapsed: they all point the same way, so the ranking is rounding noise.",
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
            "and the "
            "features show no more clusters than noise does.",
            CHECK_THE_MODEL,
        )
