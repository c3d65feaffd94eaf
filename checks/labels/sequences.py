"""Tracklets whose numbers start again in each camera, as in MARS."""

import re
from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    BLANK,
    Bools,
    Experiment,
    Finding,
    Ints,
    Protocol,
    Stage,
    Truth,
    check,
    count,
    distinct_in_group,
    note,
)

from .relabelling import relabelling

_NUMBERED = re.compile(r"\D*\d+")
# A share of the groups or rows. The rest may have lost a tracklet to the training set or to cleaning.
MOST = 0.7


@check("labels", Stage.FEATURES, only="identities")
def tracklets_numbered_per_camera(
    experiment: Experiment, truth: Truth, protocol: Protocol
) -> Iterator[Finding]:
    if not (experiment.has("sequence") and experiment.has("camera")):
        return
    if "sequence" in (*protocol.ignore_same, *protocol.require_same):
        return
    across = truth.matching & truth.same("sequence") & ~truth.same("camera")
    if not across.any() or not all(map(_NUMBERED.fullmatch, experiment.codes("sequence").names)):
        return
    ids, cameras, sequences = (experiment.codes(column).both for column in ("id", "camera", "sequence"))
    known = (ids != BLANK) & (cameras != BLANK) & (sequences != BLANK)
    if not known.any():
        return
    ids, cameras, sequences = ids[known], cameras[known], sequences[known]
    if _each_starts_at_the_lowest(_combined(ids, cameras), sequences):
        scope = "each id and camera"
    elif _shows_one_id(_combined(cameras, sequences), ids) and not _shows_one_id(sequences, ids):
        scope = "each camera"
    elif _starts_again_on_each_side(ids, cameras, sequences, np.flatnonzero(known) < len(experiment.query)):
        scope = "each id and side"
    else:
        return
    yield note(
        f"The sequences are numbered within {scope}, so one number in two cameras means two sequences. "
        f"{count(across.sum(), 'match', 'have')} the query's number in another camera, and not its sequence.",
        "Nothing to change. If one number does mean one recording by several cameras, "
        "pass --ignore-same sequence.",
        np.unique(truth.pairs[0][across]),
        fix=relabelling("one sequence number in two cameras taken for one sequence", _per_camera, experiment),
    )


def _combined(one: Ints, other: Ints) -> Ints:
    return np.unique(one * (other.max() + 1) + other, return_inverse=True)[1]


def _each_starts_at_the_lowest(groups: Ints, sequences: Ints) -> bool:
    starting = np.unique(groups[sequences == sequences.min()])
    return bool(len(starting) >= MOST * (groups.max() + 1))


def _starts_again_on_each_side(ids: Ints, cameras: Ints, sequences: Ints, is_query: Bools) -> bool:
    """Each id counts from the start on both sides, and only across the sides does a number change camera."""
    owners = _combined(ids, is_query.astype(np.int64))
    has_one_camera = (distinct_in_group(_combined(owners, sequences), cameras) == 1).all()
    return bool(has_one_camera) and _each_starts_at_the_lowest(owners, sequences)


def _shows_one_id(groups: Ints, ids: Ints) -> bool:
    return bool(np.mean(distinct_in_group(groups, ids) == 1) >= MOST)


def _per_camera(experiment: Experiment) -> Experiment:
    cameras, sequences = experiment.codes("camera"), experiment.codes("sequence")
    for name, side in experiment.sides():
        rows = zip(getattr(cameras, name).tolist(), getattr(sequences, name).tolist(), strict=True)
        cells = [
            cell if BLANK in (camera, sequence) else f"{cameras.names[camera]}/{sequences.names[sequence]}"
            for cell, (camera, sequence) in zip(side.column("sequence"), rows, strict=True)
        ]
        experiment = experiment.with_columns(name, {"sequence": np.array(cells, dtype=object)})
    return experiment
