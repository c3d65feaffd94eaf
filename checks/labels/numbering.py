"""Ids or cameras that count from 0 on one side and from 1 on the other, with no file names to say so."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reid_audit.plugin import (
    DISTRACTOR_ID,
    JUNK_ID,
    Alignment,
    Chance,
    Codes,
    Experiment,
    Finding,
    Floats,
    Stage,
    Truth,
    check,
    error,
    warning,
)

from .relabelling import NUMBER_ONCE, relabelling, renamed

# With fewer cameras, or fewer images for each, a side may lack its last camera by chance.
FEWEST_CAMERAS, FEWEST_IMAGES_EACH = 3, 6
# Standard errors at which the scores decide between two numberings of the cameras.
SURE = 4
SAMPLED_PAIRS, FEWEST_PAIRS = 1024, 10


@check("labels", Stage.NUMBERING, only="identities")
def ids_counted_two_ways(experiment: Experiment, alignment: Alignment) -> Iterator[Finding]:
    query, gallery = _numbers(experiment.codes("id"))
    if not (query and gallery and alignment.standing.wins.size) or alignment.standing.mean > 0.75:
        return
    for step in sorted({1, -1, min(gallery) - min(query)} - {0}):
        shifted = {number + step for number in query}
        gain = len(shifted & gallery) - len(query & gallery)
        lowest = {min(gallery), min(gallery - {int(DISTRACTOR_ID)}, default=0)}
        is_likely = gain > 0 or (gain == 0 and min(shifted) in lowest)
        if not is_likely or (abs(step) > 1 and shifted != gallery):
            continue
        relabel = partial(_with_queries_shifted, "id", query, step)
        agreement = alignment.of(relabel(experiment)).standing
        # With one image for each id, rows that are shifted by one look much the same.
        if gain == 0 and agreement.mean < agreement_of_shifted_rows(experiment, alignment) + 0.02:
            continue
        if agreement.rescues(alignment.standing, share=0.3):
            yield error(
                f"The query ids count from {min(query)} and the gallery ids from {min(gallery)}, so one "
                f"number means two identities. A match outranks a random image {alignment.standing.mean:.0%} "
                f"of the time as they stand (chance is 50%), and {agreement.mean:.0%} with {step:+} added to "
                "each query id. The query ids were renumbered that way.",
                NUMBER_ONCE,
                np.arange(len(experiment.query)),
                fix=relabelling("ids left counted in two ways", relabel, experiment),
            )
            return


@check("labels", Stage.FEATURES, only="identities")
def cameras_counted_two_ways(experiment: Experiment, truth: Truth, alignment: Alignment) -> Iterator[Finding]:
    cameras = experiment.codes("camera")
    query, gallery = _numbers(cameras)
    if experiment.query.named or min(len(query), len(gallery)) < 2 or {min(query), min(gallery)} != {0, 1}:
        return
    step = min(gallery) - min(query)
    shifted = {number + step for number in query}
    if not (shifted <= gallery or gallery <= shifted):
        return
    relabel = partial(_with_queries_shifted, "camera", query, step)
    surety = _surety(truth, alignment, cameras, relabel(experiment).codes("camera"))
    is_plain = (
        shifted == gallery
        and len(query) >= FEWEST_CAMERAS
        and min(len(cameras.query), len(cameras.gallery)) >= FEWEST_IMAGES_EACH * len(query)
    )
    if surety > (-SURE if is_plain else SURE):
        yield warning(
            f"The query cameras run from {min(query)} to {max(query)} and the gallery's from {min(gallery)} "
            f"to {max(gallery)}, so the camera rule would ignore the wrong images. They were taken to be the "
            f"same cameras, and {step:+} was added to each query's.",
            f"{NUMBER_ONCE} If they are different cameras, give them names in place of numbers.",
            fix=relabelling("cameras left counted in two ways", relabel, experiment),
        )


@check("labels", only="identities")
def renumbered_without_names(chance: Chance) -> Iterator[Finding]:
    if chance.renumbered_per_side:
        yield error(
            "The ids seem renumbered for each side on its own: each side's ids count up without a gap and "
            "group its own images well, but across the sides their matches rank at chance. "
            "Without file names this cannot be repaired.",
            NUMBER_ONCE,
        )


@check("labels", only="identities")
def renumbered_per_process(chance: Chance) -> Iterator[Finding]:
    if found := chance.renumbered_per_process:
        sharing = f", as by {found.sharing}" if found.sharing else ""
        yield error(
            f"The ids seem numbered by each process on its own{sharing}. An image with the same id outranks "
            f"a random one {found.within:.0%} of the time if one process labelled both, and "
            f"{found.across:.0%} otherwise (chance is 50%). "
            "The figures are far too low, and without file names this cannot be repaired.",
            "Number the ids once for all processes, from sorted(set(names)) over the whole test set. "
            "The order of a set differs between processes.",
        )


def _numbers(codes: Codes) -> tuple[set[int], set[int]]:
    """Each side's labels other than -1. Both sets are empty unless every such label is a whole number."""
    numbers = {code: name for code, name in enumerate(codes.names) if name != JUNK_ID}
    if not all(name.isdecimal() and len(name) < 20 for name in numbers.values()):
        return set(), set()
    query, gallery = (
        {int(numbers[code]) for code in np.unique(side).tolist() if code in numbers}
        for side in (codes.query, codes.gallery)
    )
    return query, gallery


def _with_queries_shifted(column: str, numbers: set[int], step: int, experiment: Experiment) -> Experiment:
    new_names = {str(number): str(number + step) for number in numbers}
    return experiment.with_columns("query", renamed(experiment.query, column, new_names))


def agreement_of_shifted_rows(experiment: Experiment, alignment: Alignment) -> float:
    query, gallery = experiment.by_side(np.arange(len(experiment.query) + len(experiment.gallery)))
    return max(
        alignment.under(np.concatenate([np.roll(query, one), len(query) + np.roll(gallery, other)])).mean
        for one, other in ((1, 0), (-1, 0), (0, 1), (0, -1))
    )


def _surety(truth: Truth, alignment: Alignment, standing: Codes, shifted: Codes) -> float:
    """Matches from one camera are more alike. By how many standard errors does that favour the shift?"""

    def similarities(cameras: Codes) -> Floats:
        pairs = np.flatnonzero(truth.matching & cameras.same(*truth.pairs))
        pairs = pairs[:: len(pairs) // SAMPLED_PAIRS + 1]
        values = alignment.similarities(truth.pairs[0][pairs], truth.pairs[1][pairs])
        return values[np.isfinite(values)]

    before, after = similarities(standing), similarities(shifted)
    if min(len(before), len(after)) < FEWEST_PAIRS:
        return 0.0
    spread = np.sqrt(before.var() / len(before) + after.var() / len(after))
    return float((after.mean() - before.mean()) / max(spread, 1e-6))
