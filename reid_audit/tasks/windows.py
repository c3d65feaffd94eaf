"""The units that a place task ranks: single frames, or windows of consecutive frames, in one subtask."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment, Side, SideName
from reid_audit.model.geography import in_subtask, numbers
from reid_audit.model.labels import encode
from reid_audit.model.protocol import Protocol
from reid_audit.support.arrays import Bools, Ints


def ranked_units(experiment: Experiment, protocol: Protocol) -> Experiment:
    """A window stands in its centre frame's row, and takes its labels. Panoramas are left out."""
    frames = experiment
    for (name, side), kind in zip(frames.sides(), protocol.task.split("2"), strict=True):
        members = _windows(side, name, protocol.window if kind == "seq" else 1)
        members = members[_in_subtask(side, protocol.subtask)[members[:, members.shape[1] // 2]]]
        if not len(members):
            what = f"no run of {protocol.window} consecutive frames" if kind == "seq" else "no image"
            raise InputError(
                side.label_source,
                f"the {name} has {what} in the subtask {protocol.subtask!r}",
                "Choose another --task, --window or --subtask.",
            )
        if members.shape != (len(side), 1):
            experiment = experiment.take(name, members[:, members.shape[1] // 2])
        if members.shape[1] > 1:
            experiment = experiment.with_side(name, _pooled(experiment, name, side, members))
    query, gallery = (side.row_numbers for _, side in experiment.sides())
    alike = np.array_equal(query, gallery)
    return experiment if alike or not experiment.one_set else replace(experiment, one_set=False)


def _windows(side: Side, name: SideName, length: int) -> Ints:
    """The rows of each window: frames of one sequence, by frame number, or else by time or row order."""
    if length == 1:
        return np.arange(len(side))[:, None]
    if "sequence" not in side.table:
        raise InputError(
            side.label_source,
            f"the task needs {name} sequences, and there are none",
            "Add a sequence column, or use --task im2im.",
        )
    (sequence,), _ = encode([side.table["sequence"]])
    if "frame" in side.table:
        frame = numbers(side, "frame")
        order = np.lexsort((frame, sequence))
        follows = np.diff(frame[order]) == 1
    else:
        order = np.lexsort((np.zeros(len(side)) if side.times is None else side.times.seconds, sequence))
        follows = np.ones(len(side) - 1, bool)
    breaks = np.concatenate(
        [[0], np.cumsum(~follows | (np.diff(sequence[order]) != 0) | (sequence[order][1:] < 0))]
    )
    starts = np.flatnonzero(breaks[length - 1 :] == breaks[: max(len(breaks) - length + 1, 0)])
    members: Ints = order[starts[:, None] + np.arange(length)]
    return members[np.argsort(members[:, length // 2])]


def _in_subtask(side: Side, subtask: str) -> Bools:
    column = f"subtask_{subtask}"
    if column not in side.table and subtask != "all":
        raise InputError(
            side.label_source,
            f"it does not say which images are in the subtask {subtask!r}",
            "Supply subtask_index.csv, or use --subtask all.",
        )
    return in_subtask(side.table, subtask)


def _pooled(experiment: Experiment, name: SideName, frames: Side, members: Ints) -> Side:
    """A window's descriptor is the mean of its frames' unit descriptors."""
    if experiment.matrix is not None:
        raise InputError(
            experiment.matrix.source,
            "a matrix of frames cannot score windows",
            "Supply descriptors or a prediction file, or use --task im2im.",
        )
    features = None
    if frames.features is not None:
        unit = np.where(frames.usable[:, None], frames.unit_rows(), frames.vectors)
        with np.errstate(invalid="ignore"):
            features = np.add.reduce([unit[each] for each in members.T]) / members.shape[1]
    return replace(experiment.side(name), features=features, windows=(frames, members))
