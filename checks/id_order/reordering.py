"""Repairs that put feature rows back in step with their labels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reid_audit.plugin import Change, Experiment, Ints, Repair, SideName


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
