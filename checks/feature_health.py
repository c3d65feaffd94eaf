"""Features or scores that are broken.

NaN, Inf and all-zero rows; ids or cameras saved as a column of the features; features that have collapsed to
one point; and scores no better than chance from features that show no clusters (a warning on under 30
queries). A broken query counts as a miss and a broken gallery row ranks last, so the failure stays in the
figure.

Nearly dead features are found by their mAP, beside that of a random ranking. Under 2% and five times that is
an error. Under 2% and fifteen times, under 10% and twice, or under 5% on Market-1501, DukeMTMC-reID or
VeRi-776 is a warning. Cosines that average 0.995 or more are an error if the features rank badly, and
otherwise a note, since a large common offset does no harm.

Remedy: check that the weights were loaded, that the images are scaled once, that the model is in eval mode,
and that half precision does not overflow.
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
    Recognition,
    Repair,
    Result,
    Stage,
    StoredScores,
    Task,
    Unavailable,
    as_bits,
    check,
    count,
    error,
    note,
    on_both_sides,
    passed,
    percent,
    warning,
)

CHECK_THE_MODEL = (
    "Check that the weights were loaded, that the model is in eval mode, and that the inputs are the images."
)
# On fewer queries than this, a weak model may be at chance by bad luck.
FEWEST_QUERIES = 30
# Below this mAP and this multiple of a random ranking's, features are nearly dead.
NEARLY_DEAD = ((0.02, 5, error), (0.02, 15, warning), (0.1, 2, warning))
# Models that were trained for re-identification, on any data, score well above this mAP on these.
EASY_BENCHMARKS, UNTRAINED = ("market1501", "dukemtmc-reid", "veri776"), 0.05
# Features rank badly if this share of the wrong answers outranks the average match, or below this figure.
BAD_DEPTH, BAD_FIGURE = 0.25, 0.1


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
def labels_among_features(experiment: Experiment) -> Iterator[Finding]:
    """As after `np.c_[ids, features]`."""
    if not experiment.has_features or experiment.gallery.stored.shape[1] < 8:
        return
    for place, at in (("first", 0), ("second", 1), ("last but one", -2), ("last", -1)):
        values = experiment.gallery.stored[:, at]
        if not np.isfinite(values).all() or (values % 1).any() or len(np.unique(values)) < 3:
            continue
        for column in ("id", "camera"):
            codes = experiment.codes(column)
            if np.array_equal(np.array([*codes.names, ""])[codes.gallery], values.astype(int).astype(str)):
                yield error(
                    f"The {place} value of each feature is the image's {column}, so a label is scored too.",
                    "Save the features without that column.",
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
    elif chance.at_chance and chance.structureless and not chance.is_explained:
        yield (error if len(experiment.query) >= FEWEST_QUERIES else warning)(
            f"The scores are at chance: {chance.depth:.0%} of the wrong answers outrank the average match, "
            "and the features show no more clusters than noise does.",
            CHECK_THE_MODEL,
        )


@check("feature-health")
def nearly_alike(audited: Result, chance: Chance, health: Health, task: Task) -> Iterator[Finding]:
    if health.is_broken or not health.is_narrow:
        return
    narrow = f"The features are nearly all alike: their cosines average {health.mean_cosine:.4f}"
    # Most matches of a place may face another way, so that even a good model ranks them low.
    is_deep = chance.at_chance if task.follows_a_route else chance.depth > BAD_DEPTH
    if is_deep or audited.metric(task.lead_metric) < BAD_FIGURE:
        yield error(
            f"{narrow}, and they rank badly. That usually means that the input was scaled twice, so that "
            "every image is nearly black, or that the weights were not loaded.",
            "Check the range of the tensor that the model receives: ToTensor already divides by 255. "
            "Then load the checkpoint with strict=True.",
        )
    else:
        yield note(
            f"{narrow}. They still tell the images apart, so that may be no more than a common offset.",
            "Score them in float32 or better. If you expected more, check how the input is scaled.",
        )


@check("feature-health")
def nearly_dead(
    audited: Result, chance: Chance, health: Health, benchmark: Recognition | None, task: Task
) -> Iterator[Finding]:
    # Low recall for places comes as often from the ground truth, or from a hard season.
    if task.follows_a_route:
        return
    mean_ap = audited.metric("mAP")
    # Other findings cover each of these.
    if (
        mean_ap >= BAD_FIGURE
        or chance.is_explained
        or health.is_narrow
        or chance.at_chance
        or chance.lost_run
    ):
        return
    by_chance = _random_mean_ap(audited)
    levels = [level for most, times, level in NEARLY_DEAD if mean_ap < min(most, times * by_chance)]
    if benchmark and benchmark.official.id in EASY_BENCHMARKS and mean_ap < UNTRAINED:
        levels.append(warning)
    if levels:
        yield levels[0](
            f"The features are nearly dead: mAP is {percent(mean_ap, 2)}, and a random ranking gives "
            f"{percent(by_chance, 2)}. That usually means that the trained weights were not loaded, which "
            "leaves random or ImageNet weights. Wrongly scaled input does it too.",
            "Load the checkpoint with strict=True, as a `module.` prefix makes every key miss in silence. "
            "Then check that the images are scaled as in training.",
        )


def _random_mean_ap(audited: Result) -> float:
    """The expected step AP of a shuffled list, averaged over the queries that have a match."""
    ranking = audited.ranking
    has_match = ranking.matches > 0
    matches, length = ranking.matches[has_match], np.maximum(ranking.length[has_match], 2).astype(float)
    harmonic = np.log(length) + np.euler_gamma + 0.5 / length
    return float(np.mean((matches - 1 + (length - matches) * harmonic / length) / (length - 1)))
