"""One side's features or labels, saved as the other side's too."""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import Copies, Experiment, Finding, InputError, Stage, check, differ, error

REMEDY = "Check the variable names where the two sides are saved."


@check("id-order", Stage.PADDING)
def saved_twice(experiment: Experiment) -> None:
    # Where the shapes show it, nothing can be scored.
    query, gallery = experiment.query, experiment.gallery
    if query.features is None or gallery.features is None:
        return
    rows, label_rows = (len(query.features), len(gallery.features)), (len(query), len(gallery))
    if (
        len(query) != len(gallery)
        and rows[0] in label_rows
        and np.array_equal(query.features, gallery.features)
    ):
        cause = "it holds the same array as {}, but the labels have {:,} queries and {:,} gallery images"
        sources, what = (query.feature_source, gallery.feature_source), "features"
        cause = cause.format(sources[1], *label_rows)
    elif rows[0] != rows[1] and len(query) in rows and has_equal_labels(experiment):
        cause = "it holds the same labels as {}, but the features have {:,} queries and {:,} gallery images"
        sources, what = (query.label_source, gallery.label_source), "labels"
        cause = cause.format(sources[1], *rows)
    else:
        return
    raise InputError(sources[0], f"{cause}, so one side's {what} were saved as both", REMEDY)


@check("id-order")
def features_of_the_other_side(experiment: Experiment, copies: Copies) -> Iterator[Finding]:
    if copies.sides_share_an_array:
        rows = min(len(experiment.query), len(experiment.gallery))
        yield error(
            f"One array was saved as both sides: the first {rows:,} rows of the query features and of the "
            "gallery features are equal, though their ids differ. One side's own features are missing, so "
            "the figures say nothing about the model.",
            REMEDY,
        )


def has_equal_labels(experiment: Experiment) -> bool:
    query, gallery = experiment.query, experiment.gallery
    return (
        not experiment.one_set
        and len(query) == len(gallery)
        and experiment.has("id")
        and not differ(query.column("id"), gallery.column("id")).any()
    )
