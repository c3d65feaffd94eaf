"""Feature rows that are out of step with their labels.

The report gives the SHA-256 of the label order and of the features, and compares them with those that
`save` recorded. Without a record, the scores are compared with chance, as a whole and in runs of rows, and
the usual slips are tried: text against natural name order, rows gathered from several GPUs, a shifted row,
and swapped sides. Rows are put back only on the evidence of hashes or shapes, or when the files as they
stand are near chance. Any other order that scores clearly better is a warning. Scores are judged with the
camera rule off, since misplaced labels let same-camera matches in, which can raise mAP. A run at chance is an
error, or a warning if it goes with a camera or another group on which the model may fail. For places, a
steady offset or a drift between the best match and the labelled frame is a warning.

Remedy: take labels and features from the same loop over the data, without shuffling, and write them with
`reid_audit.save`.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    SIDES,
    Alignment,
    Chance,
    Experiment,
    Finding,
    Health,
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
    swap_features,
    warning,
)

from .offsets import Offset
from .recorded import compare_with_record
from .reordering import joint_reordering, reordering
from .row_orders import RowOrder, better_order

REMEDY = (
    "Take labels and features from one loop over the data, unshuffled, and write them with reid_audit.save."
)
# Below this coherence, a side's own namesakes are hardly more alike than strangers.
INCOHERENT = 0.65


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
            fix=Repair("sides left swapped", swap_features, can_be_left_out=False),
        )


@check("id-order", Stage.RECORD)
def against_the_record(experiment: Experiment) -> Iterator[Finding]:
    hashes = {
        name: {"labels": record.label_sha256(record.label_lines(side.table))}
        for name, side in experiment.sides()
    }
    for name, side in experiment.sides():
        if side.features is not None:
            hashes[name]["features"] = record.feature_sha256(side.features)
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
def known_slips(experiment: Experiment, alignment: Alignment, task: Task) -> Iterator[Finding]:
    if (better := better_order(experiment, alignment, task)) is None:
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
def scores_at_chance(chance: Chance, health: Health, route_offset: Offset | None) -> Iterator[Finding]:
    # Each of these has a likelier cause, which another check reports.
    if health.is_broken or chance.renumbered_per_side or route_offset:
        return
    if chance.at_chance and not chance.structureless:
        scrambled = [name for name in SIDES if (chance.coherence(name) or 1) < INCOHERENT]
        hint = (
            f" Even within the {scrambled[0]} rows, images with one id are unlike."
            if len(scrambled) == 1
            else ""
        )
        yield error(
            f"The labels do not fit the scores: {chance.depth:.0%} of the wrong answers outrank the average "
            "match, and chance is 50%. Either the rows are out of step, in no known way, "
            f"or the model has learnt next to nothing.{hint}",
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
    if offset := route_offset:
        shift = (
            f"a steady {offset.start:+} rows"
            if offset.start == offset.end
            else f"drifting from {offset.start:+} to {offset.end:+} rows"
        )
        yield warning(
            f"The best matches lie off the labelled frames, {shift}. Shifted back, "
            f"{offset.shifted_recall:.0%} of them would be right, not {offset.recall:.0%}. "
            "Nothing was moved.",
            "Check that the two traversals are synchronised, and that no frame was dropped from the images "
            "or the labels.",
        )


def _repair(experiment: Experiment, found: RowOrder) -> Repair:
    title, cut = f"features left {found.cause}", len(experiment.query)
    if (found.order[:cut] >= cut).any():
        return joint_reordering(title, experiment, found.order)
    orders: dict[SideName, Ints] = {"query": found.order[:cut], "gallery": found.order[cut:] - cut}
    return reordering(title, experiment, {name: orders[name] for name in found.sides})
