"""How the ground truth of a place experiment was read."""

from collections.abc import Iterator
from dataclasses import replace

from reid_audit.plugin import (
    Experiment,
    Finding,
    InputError,
    Protocol,
    Scorer,
    Stage,
    check,
    figures,
    note,
)


@check("coordinates", Stage.FEATURES, only="places")
def first_row(experiment: Experiment, protocol: Protocol) -> None:
    places = experiment.places
    if places is None or places.listed is None or not places.may_count_from_one:
        return
    query, gallery = places.listed
    from_one = replace(experiment, places=replace(places, listed=(query, gallery - 1)))
    as_read, shifted = (Scorer(each).score(protocol).metrics for each in (experiment, from_one))
    if as_read != shifted:
        raise InputError(
            places.source,
            f"it may count gallery rows from 0, which gives {figures(as_read)}, or from 1, as MATLAB does, "
            f"which gives {figures(shifted)}",
            "Say which, with --first-row 0 or --first-row 1.",
        )


@check("coordinates", only="places")
def as_read(experiment: Experiment) -> Iterator[Finding]:
    assert experiment.places is not None
    for text in experiment.places.notes:
        yield note(text, "Nothing to change, if that is what you meant.")
