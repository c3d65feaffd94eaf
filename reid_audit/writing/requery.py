"""Draws each identity's queries afresh, from the camera that saw it least."""

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import BLANK
from reid_audit.model.repairs import Change
from reid_audit.support.arrays import Bools, Ints
from reid_audit.support.tables import joined_tables


def requeried(experiment: Experiment, evidence: Evidence) -> tuple[Experiment, list[Change]]:
    """`experiment` is the audited one, perhaps with fewer gallery rows."""
    if evidence.protocol.metric == "given" or not experiment.has("camera") or not evidence.task.has_cameras:
        raise InputError(
            experiment.source,
            "--requery needs ids and cameras, and features to score in place of a matrix",
            "Save them, or leave the flag out.",
        )
    ids, cut, images = experiment.codes("id"), len(experiment.query), evidence.copies.codes
    # A query that is in the gallery too enters the pool from there, or not at all if it was dropped there.
    pooled = np.concatenate([~np.isin(images.query, images.gallery), np.ones(len(experiment.gallery), bool)])
    asked = pooled & np.isin(ids.both, ids.query[evidence.truth.has_match])
    is_query = _least_seen(np.where(asked, ids.both, BLANK), experiment.codes("camera").both)
    if not is_query.any():
        raise InputError(experiment.source, "no queried id was seen by two cameras", "Leave out --requery.")
    changes = []
    for row, number in enumerate(
        np.concatenate([side.row_numbers for _, side in experiment.sides()]).tolist()
    ):
        side = "query" if row < cut else "gallery"
        if not pooled[row] and not evidence.experiment.one_set:
            changes.append(Change(side, number, "dropped", "it is in the gallery too"))
        elif pooled[row] and is_query[row] != (row < cut):
            changes.append(
                Change(side, number, "moved", "to the queries" if is_query[row] else "to the gallery")
            )
    query, gallery = (_pooled_side(experiment, rows) for rows in (is_query, pooled & ~is_query))
    return Experiment(query, gallery, train=experiment.train, source=experiment.source), changes


def _least_seen(ids: Ints, cameras: Ints) -> Bools:
    """Marks each id's rows from the camera that saw it least. An id seen by only one camera gets none."""
    width = int(cameras.max()) + 1
    keys = np.where((ids != BLANK) & (cameras != BLANK), ids * width + cameras, BLANK)
    groups, sizes = np.unique(keys[keys != BLANK], return_counts=True)
    groups = groups[np.lexsort((sizes, groups // width))]
    _, first, seen_by = np.unique(groups // width, return_index=True, return_counts=True)
    return np.isin(keys, groups[first[seen_by > 1]])


def _pooled_side(experiment: Experiment, rows: Bools) -> Side:
    sides = experiment.query, experiment.gallery
    table = {name: cells[rows] for name, cells in joined_tables([side.table for side in sides]).items()}
    if "image" in table:
        paths = [
            (side.folder.resolve() / name).as_posix() if side.folder and name else name
            for side in sides
            for name in side.column("image")
        ]
        table["image"] = np.array(paths, dtype=object)[rows]
    features = np.concatenate([side.stored for side in sides])[rows]
    return Side(table, features)
