"""What a finding can do about its fault: repair the audited figure, or tighten the strict one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from reid_audit.model.experiment import Experiment, SideName
from reid_audit.support.arrays import Ints


class Change(NamedTuple):
    """What happened to one row, numbered as in the user's file."""

    side: str
    row: int
    action: str
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Repair:
    """Corrects an evaluation mistake. Only data checks can make one."""

    title: str
    apply: Callable[[Experiment], Experiment]
    # False when the files cannot be scored without it, or when it changes nothing that a user did.
    can_be_left_out: bool = True
    changes: Sequence[Change] = ()


@dataclass(frozen=True, eq=False)
class StrictRule:
    """A what-if for the strict figure: gallery rows to leave out, or protocol settings to add."""

    title: str
    drop_gallery: Sequence[int] | Ints = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


def reordering(title: str, experiment: Experiment, orders: Mapping[SideName, Ints]) -> Repair:
    """Label row i of each side gets the features or scores that now stand in row `orders[side][i]`."""

    def apply(experiment: Experiment) -> Experiment:
        for name, order in orders.items():
            # Padding rows are still there when the effect of their repair is being measured.
            padding = np.arange(len(order), experiment.score_rows(name))
            experiment = experiment.take_scores(name, np.concatenate([order, padding]))
        return experiment

    changes = [
        Change(name, row, "moved", f"takes the features of row {source}")
        for name, order in orders.items()
        for moved in [np.flatnonzero(order != np.arange(len(order)))]
        for row, source in experiment.side(name).file_rows(np.column_stack([moved, order[moved]])).tolist()
    ]
    return Repair(title, apply, changes=changes)


def joint_reordering(title: str, experiment: Experiment, order: Ints) -> Repair:
    """A reordering of the queries' and the gallery's features, stacked in that order."""
    cut = len(experiment.query)

    def apply(experiment: Experiment) -> Experiment:
        query, gallery = experiment.query, experiment.gallery
        assert query.features is not None
        assert gallery.features is not None
        stacked = np.concatenate([query.features[:cut], gallery.features])[order]
        query_features = np.concatenate([stacked[:cut], query.features[cut:]])
        gallery_features = np.concatenate([stacked[cut:], gallery.features[len(order) - cut :]])
        return replace(
            experiment,
            query=replace(query, features=query_features),
            gallery=replace(gallery, features=gallery_features),
        )

    changes = [
        Change(
            *experiment.side_and_row(row),
            "moved",
            "takes the features of {} row {}".format(*experiment.side_and_row(source)),
        )
        for row, source in enumerate(order.tolist())
        if row != source
    ]
    return Repair(title, apply, changes=changes)


def swap_features(experiment: Experiment) -> Experiment:
    """Give each side the other's features."""
    query, gallery = experiment.query, experiment.gallery
    return replace(
        experiment,
        query=replace(query, features=gallery.features, feature_source=gallery.feature_source),
        gallery=replace(gallery, features=query.features, feature_source=query.feature_source),
    )


def transpose_matrix(experiment: Experiment) -> Experiment:
    return replace(experiment, matrix=experiment.matrix and experiment.matrix.transposed())


def drop_matrix(experiment: Experiment) -> Experiment:
    """Leaves the features to be scored."""
    return replace(experiment, matrix=None)
