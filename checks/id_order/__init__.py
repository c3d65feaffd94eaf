"""Feature rows that are out of step with their labels.

The report gives the SHA-256 of the label order and of the features, and compares them with those that `save`
recorded. Without a record, the scores are compared with chance, as a whole and in runs of rows, and the usual
slips are tried: text against natural name order, rows gathered from several GPUs, a shifted row, and swapped
sides. Rows are put back only on the evidence of hashes or shapes, or when the files as they stand are near
chance. Any other order that scores clearly better is a warning. Scores are judged with the camera rule off,
since misplaced labels let same-camera matches in, which can raise mAP. A run at chance is an error, or a
warning if it goes with a camera or another group on which the model may fail. One side's features or labels
saved as both sides' are an error. For places, a steady offset or a drift between the best match and the
labelled frame or position is a warning.

Remedy: take labels and features from the same loop over the data, without shuffling, and write them with
`reid_audit.save`.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    SIDES,
    Alignment,
    Chance,
    Copies,
    Experiment,
    Finding,
    Ints,
    Repair,
    SideName,
    Stage,
    Task,
    check,
    count,
    error,
    passed,
    record,
    warning,
)

from .offsets import Offset
from .one_array import has_equal_labels
from .recorded import compare_with_record
from .reordering import joint_reordering, reordering
from .row_orders import RowOrder, better_order

REMEDY = (
    "Take labels and features from one loop over the data, unshuffled, and write them with reid_audit.save."
)
# Below the first coherence, a side's images of one id are hardly more alike than strangers.
INCOHERENT, COHERENT = 0.65, 0.8


@check("id-order", Stage.SHAPES)
def swapped_sides(experiment: Experiment) -> Iterator[Finding]:
    query, gallery = experiment.query, experiment.gallery
    if query.features is None or gallery.features is None or len(query) == len(gallery):
        return
    if (len(query.features), len(gallery.features)) == (len(gallery), len(query)):
        yield error(
            f"The sides are swapped: the query features have the gallery's {len(gallery):,} rows, "
            "and the gallery "
            f"features have the queries' {len(query):,}. They were swapped back.",
            "Check the order of the arguments where the features are saved and scored.",
            fix=Repair("sides left swapped", Experiment.with_features_swapped, can_be_left_out=False),
        )


@check("id-order", Stage.RECORD)
def against_the_record(experiment: Experiment) -> Iterator[Finding]:
    hashes = record.sha256s({name: (side.table, side.features) for name, side in experiment.sides()})
    drifts = {name: drift for name in SIDES if (drift := compare_with_record(experiment, name, hashes[name]))}
    agreed = experiment.record is not None and not drifts
    yield passed(
        "Labels and features are paired as `save` recorded." if agreed else "", details={"sha256": hashes}
    )
    for name, drift in drifts.items():
        if drift.order is not None:
            yield error(
                f"{count(drift.rows.size, f'{name} row', 'lack')} the features that `save` wrote for their "
                f"labels: the {drift.what} were reordered. They were put back by their hashes.",
                "Do not sort or shuffle one file without the other.",
                fix=reordering(f"{name} rows left out of their saved order", experiment, {name: drift.order}),
            ).on(name, drift.rows)
        else:
            yield error(
                f"The {name} {drift.what} have changed in {count(drift.rows.size, 'row')} since `save` "
                "recorded "
                "their hashes, so they may no longer be in step.",
                f"Call save again. If you meant to edit them, delete {record.RECORD_FILE}.",
            ).on(name, drift.rows)


@check("id-order", Stage.ROW_ORDER)
def known_slips(
    experiment: Experiment, alignment: Alignment, task: Task, copies: Copies
) -> Iterator[Finding]:
    if copies.sides_share_an_array or (better := better_order(experiment, alignment, task)) is None:
        return
    found = better.row_order
    rows = experiment.by_side(np.flatnonzero(found.order != np.arange(len(found.order))))
    which = " and ".join(found.sides)
    shares = (
        f"a match outranks a random image {alignment.standing.mean:.0%} of the time as they stand "
        f"(chance is 50%), and {better.agreement.mean:.0%} once reordered"
    )
    if better.proven:
        message = (
            f"The {which} features are {found.cause}: {shares}. They were put back in step with the labels."
        )
        yield error(message, REMEDY, *rows, fix=_repair(experiment, found))
    else:
        message = (
            f"The {which} features may be {found.cause}: {shares}. A better score is no proof, "
            "so nothing was moved."
        )
        yield warning(message, REMEDY, *rows)


@check("id-order")
def scores_at_chance(
    experiment: Experiment, chance: Chance, route_offset: Offset | None
) -> Iterator[Finding]:
    # Each of these has a likelier cause, which another check reports.
    if chance.is_explained or route_offset:
        return
    if chance.at_chance and not chance.structureless:
        yield error(
            f"The labels do not fit the scores: {chance.depth:.0%} of the wrong answers outrank the average "
            f"match, and chance is 50%. {_causes_of_chance(experiment, chance)}",
            REMEDY,
        )
    elif not chance.at_chance and (run := chance.lost_run):
        rows = np.arange(run.start, run.end)
        message = (
            f"The matches of {run.side} rows {run.start:,} to {run.end - 1:,} rank at chance, "
            "while the other rows' rank well"
        )
        if run.failing_group:
            yield warning(
                f"{message}. That goes with {run.failing_group}, so the model may simply fail there.",
                "Look at those images. If they are sound, check that their rows are in step with the labels.",
            ).on(run.side, rows)
        else:
            yield error(f"{message}, as if that block were shuffled or shifted.", REMEDY).on(run.side, rows)
    else:
        yield passed("No run of rows is at chance, and no known reordering fits better.")


@check("id-order", only="places")
def offset_between_places(route_offset: Offset | None) -> Iterator[Finding]:
    if (offset := route_offset) is None:
        return
    gain = f"{offset.shifted_recall:.0%} of them would be right, not {offset.recall:.0%}. Nothing was moved."
    check_rows = "that the traversals are synchronised, and that no frame was dropped from images or labels"
    check_positions = "that both sides give positions in one datum and origin, without a GPS offset or lag"
    if offset.in_rows is None:
        yield warning(
            f"The positions of one side seem displaced: the best matches lie {offset.in_metres:,.0f} m from "
            f"the queries, all in one direction. With the positions moved back, {gain}",
            f"Check {check_positions}.",
        )
    elif offset.in_metres is None:
        yield warning(
            f"The best matches lie off the labelled frames, {offset.in_rows}. Shifted back, {gain}",
            f"Check {check_rows}.",
        )
    else:
        yield warning(
            f"The best matches lie about {offset.in_metres:,.0f} m along the route from the queries, "
            f"{offset.in_rows}. An error in the positions and shifted frames both do that. "
            f"Shifted back, {gain}",
            f"Check {check_positions}, and {check_rows}.",
        )


def _causes_of_chance(experiment: Experiment, chance: Chance) -> str:
    """The possible causes, given how well labels and features agree within each side."""
    learnt_nothing = "the model has learnt next to nothing, as when its weights were not loaded"
    if experiment.places is not None:
        return f"Either the ground truth is wrong, the rows are out of step, or {learnt_nothing}."
    coherence = {name: chance.coherence(name) for name in SIDES}
    scrambled = [name for name, value in coherence.items() if (value or 1) < INCOHERENT]
    if all((value or 0) > COHERENT for value in coherence.values()):
        return (
            "Yet each side's ids group its own images well. Either the ids were numbered for each side on "
            "its own, whole identities are out of step, or the model fails between the sides."
        )
    if len(scrambled) != 1:
        return f"Either the rows are out of step, in no known way, or {learnt_nothing}."
    cause = "The rows are out of step, in no known way."
    if has_equal_labels(experiment):
        cause = "Both sides have the same list of ids, so one side's labels may have been saved as both."
    return f"{cause} Even within the {scrambled[0]} rows, images with one id are unlike."


def _repair(experiment: Experiment, found: RowOrder) -> Repair:
    title, cut = f"features left {found.cause}", len(experiment.query)
    if (found.order[:cut] >= cut).any():
        return joint_reordering(title, experiment, found.order)
    orders: dict[SideName, Ints] = {"query": found.order[:cut], "gallery": found.order[cut:] - cut}
    return reordering(title, experiment, {name: orders[name] for name in found.sides})
