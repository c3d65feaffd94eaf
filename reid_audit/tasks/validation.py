"""What an experiment must satisfy to be scored at all."""

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import SIDES, Experiment, Side
from reid_audit.model.geography import PLANAR, SPHERICAL
from reid_audit.model.labels import BLANK
from reid_audit.model.protocol import Protocol
from reid_audit.support.wording import count, listing
from reid_audit.tasks.identity_truth import CAMERA_RULES
from reid_audit.tasks.truth import Truth

_ONE_ROW_EACH = "Write one label row per image, in the order in which the images were embedded."


def require_consistent_shapes(experiment: Experiment) -> None:
    lengths = len(experiment.query), len(experiment.gallery)
    for name, side in experiment.sides():
        if side.features is not None and len(side.features) != len(side):
            cause = (
                f"it holds {count(len(side.features), 'row')} of {name} features, "
                f"but {side.label_source} holds {count(len(side), 'label row')}"
            )
            raise InputError(side.feature_source, cause, _ONE_ROW_EACH)
    if (matrix := experiment.matrix) is not None and matrix.shape != lengths:
        cause = "the matrix is {:,} x {:,}, but the labels have {:,} query rows and {:,} gallery rows"
        raise InputError(matrix.source, cause.format(*matrix.shape, *lengths), _ONE_ROW_EACH)
    query, gallery = experiment.query.features, experiment.gallery.features
    if query is not None and gallery is not None and query.shape[1] != gallery.shape[1]:
        cause = (
            f"query features have {query.shape[1]} dimensions, but those in "
            f"{experiment.gallery.feature_source} have {gallery.shape[1]}"
        )
        raise InputError(
            experiment.query.feature_source, cause, "Extract both sides with one model and layer."
        )


def require_matches(truth: Truth, protocol: Protocol) -> None:
    experiment = truth.experiment
    if truth.counted(protocol).any():
        return
    if truth.matching.any() and protocol.task_name == "places":
        cause = (
            "no query has a match outside its own sequence, so there is no cross-sequence recall to measure"
        )
        labelled = "Give coordinates, or place labels that several sequences share."
        raise InputError(
            experiment.source, cause, f"{labelled} --sequence-rule keep scores within sequences."
        )
    if truth.matching.any():
        raise InputError(
            experiment.source,
            "the protocol ignores every match: each is the query's own image, or shares its camera, "
            "sequence or another ignored column",
            "Check those columns, or declare the protocol that you mean, such as --camera-rule off.",
        )
    sources = " and ".join(dict.fromkeys([experiment.query.label_source, experiment.gallery.label_source]))
    if protocol.truth in ("radius", "frames"):
        reach = f"{protocol.radius:g} m" if protocol.radius is not None else f"{protocol.tolerance:g} frames"
        remedy = "Check that both sides give their coordinates in one system, and in the same order."
        cause = f"no query has a gallery image within {reach}"
        if protocol.truth == "radius":
            cause += "".join(f"; {_whereabouts(name, side)}" for name, side in experiment.sides())
        raise InputError(sources, cause, remedy)
    if experiment.one_set:
        remedy = "Give several images of each individual, or name the column of ids with --column id=HEADER."
        raise InputError(sources, "no id has a second image, so there is nothing to find", remedy)
    ids = experiment.codes("id")
    query, gallery = (
        listing([repr(ids.names[code]) for code in np.unique(codes) if code != BLANK], 4) or "all blank"
        for codes in (ids.query, ids.gallery)
    )
    raise InputError(
        sources,
        f"no query id matches a gallery id (query ids are {query}; gallery ids are {gallery})",
        "Check that both sides come from one split and spell their ids alike.",
    )


def _whereabouts(name: str, side: Side) -> str:
    """Describes the first row that has a position, for an error message."""
    placed = np.flatnonzero((side.column("easting") != "") | (side.column("lat") != ""))
    if not placed.size:
        return f"the {name} positions are all blank or zero"
    columns = [column for column in (*PLANAR, "zone", *SPHERICAL, "city") if column in side.table]
    cells = ", ".join(f"{column} {side.table[column][placed[0]][:20]}" for column in columns)
    return f"the first {name} image is at {cells}"


def require_protocol_inputs(experiment: Experiment, protocol: Protocol) -> None:
    """Refuses a rule that lacks its input. It would do nothing, and give another protocol's figure."""
    needed = [*protocol.ignore_same, *protocol.require_same]
    if protocol.camera_rule in CAMERA_RULES and CAMERA_RULES[protocol.camera_rule].drops_whole_camera:
        needed.append("camera")
    for column in needed:
        if not experiment.has(column):
            shared = sorted(set.intersection(*(set(experiment.side(name).table) for name in SIDES)))
            cause = f"the protocol needs a {column!r} column on both sides, which have {listing(shared, 12)}"
            raise InputError(
                experiment.source, cause, "Add the column, or name yours under [columns] in reid-audit.toml."
            )
    if protocol.limits_time and (experiment.query.times is None or experiment.gallery.times is None):
        raise InputError(
            experiment.source, "the protocol limits time gaps, but there are no times", "Add a time column."
        )
    if protocol.reranks_without_distance:
        raise InputError(
            "protocol",
            f"re-ranking starts from cosine or Euclidean distance, not from {protocol.metric}",
            "Choose another --metric.",
        )
    if protocol.needs_features and not experiment.has_features:
        raise InputError(
            experiment.source,
            "the protocol pools or re-ranks features, and there are none",
            "Save the features.",
        )
    if protocol.needs_features and protocol.metric == "given":
        cause = "it pools or re-ranks features, but the metric 'given' scores only the stored matrix"
        raise InputError("protocol", cause, "Choose another --metric.")
    if protocol.metric == "given" and experiment.matrix is None and not experiment.has_predictions:
        raise InputError(
            experiment.source, "the metric is 'given', but there is no matrix", "Choose another metric."
        )
