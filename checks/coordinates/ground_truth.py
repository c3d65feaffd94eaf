"""How the ground truth of a place experiment was read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reid_audit.plugin import (
    Declaration,
    Experiment,
    Finding,
    InputError,
    Protocol,
    Scorer,
    Stage,
    Task,
    check,
    figures,
    note,
)


@check("coordinates", Stage.FEATURES, only="places")
def first_row(experiment: Experiment, protocol: Protocol, task: Task) -> None:
    places = experiment.places
    if places is None or places.listed is None or not places.may_count_from_one:
        return
    query, gallery = places.listed
    from_one = replace(experiment, places=replace(places, listed=(query, gallery - 1)))
    as_read, shifted = (
        Scorer(task.units(each, protocol)).score(protocol).metrics for each in (experiment, from_one)
    )
    if as_read != shifted:
        raise InputError(
            places.source,
            f"it may count gallery rows from 0, which gives {figures(as_read)}, or from 1, as MATLAB does, "
            f"which gives {figures(shifted)}",
            "Say which, with --first-row 0 or --first-row 1.",
        )


@check("coordinates", Stage.FEATURES, only="places")
def sequences_numbered_on_each_side(
    experiment: Experiment, protocol: Protocol, declaration: Declaration, task: Task
) -> None:
    is_open = protocol.sequence_rule == "ignore" and "sequence_rule" not in declaration.stated
    if not is_open or protocol.truth == "none" or not _may_number_apart(experiment):
        return
    scorer = Scorer(task.units(experiment, protocol))
    ignored, kept = (
        scorer.score(replace(protocol, sequence_rule=rule)).metrics for rule in ("ignore", "keep")
    )
    if ignored != kept:
        raise InputError(
            experiment.query.label_source,
            "both sides number their sequences from the start, so a number may or may not name one sequence. "
            f"If it does, the score is {figures(ignored)}; if each side has its own, {figures(kept)}",
            "Pass --sequence-rule ignore for the first, or --sequence-rule keep for the second.",
        )


def _may_number_apart(experiment: Experiment) -> bool:
    """Each side's sequences count up from 0 or 1, and no image or moment shows that the sides share one."""
    if experiment.one_set or experiment.same_image is not None or not experiment.has("sequence"):
        return False
    sequences = experiment.codes("sequence")
    for codes in (sequences.query, sequences.gallery):
        names = [sequences.names[code] for code in np.unique(codes[codes >= 0])]
        if names not in ([str(first + at) for at in range(len(names))] for first in (0, 1)):
            return False
    query, gallery = experiment.query.times, experiment.gallery.times
    if query is None or gallery is None:
        return True
    for code in np.intersect1d(sequences.query, sequences.gallery):
        own, other = query.seconds[sequences.query == code], gallery.seconds[sequences.gallery == code]
        if own.max() >= other.min() and other.max() >= own.min():
            return False
    return True


@check("coordinates", only="places")
def as_read(experiment: Experiment) -> Iterator[Finding]:
    assert experiment.places is not None
    for text in experiment.places.notes:
        yield note(text, "Nothing to change, if that is what you meant.")
