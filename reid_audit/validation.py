"""What an experiment must satisfy to be scored at all, and the protocol that it is scored under."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.experiment import SIDES, Experiment
from reid_audit.labels import BLANK
from reid_audit.presets import Declaration
from reid_audit.protocol import Protocol
from reid_audit.scoring.truth import Truth
from reid_audit.wording import count, listing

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


def require_matches(experiment: Experiment, protocol: Protocol) -> None:
    truth = Truth(experiment)
    match, ignored = truth.roles(protocol)
    if protocol.junk == "ignore":
        match &= ~truth.junk[truth.pairs[1]]
    if not match.any():
        ids = experiment.codes("id")
        query, gallery = (
            listing([repr(ids.names[code]) for code in np.unique(codes) if code != BLANK], 4) or "all blank"
            for codes in (ids.query, ids.gallery)
        )
        raise InputError(
            f"{experiment.query.label_source} and {experiment.gallery.label_source}",
            f"no query id matches a gallery id (query ids are {query}; gallery ids are {gallery})",
            "Check that both sides come from one split and spell their ids alike.",
        )
    if ignored[match].all():
        raise InputError(
            experiment.source,
            "the protocol ignores every match: each is the query's own image, or shares its camera, "
            "sequence or "
            "another ignored column",
            "Check those columns, or declare the protocol that you mean, such as --camera-rule off.",
        )


def has_one_camera(experiment: Experiment) -> bool:
    return experiment.has("camera") and len(experiment.codes("camera").names) == 1


def effective_protocol(experiment: Experiment, declaration: Declaration) -> Protocol:
    """The declared protocol, less the rules that this experiment gives nothing to act on."""
    protocol = declaration.protocol
    if experiment.matrix is not None:
        protocol = replace(protocol, metric="given")
    if not experiment.has("camera") or has_one_camera(experiment):
        protocol = replace(protocol, camera_rule="off")
    return protocol


def require_protocol_inputs(experiment: Experiment, protocol: Protocol) -> None:
    """A declared rule that silently did nothing would give another protocol's figure."""
    needed = [*protocol.ignore_same, *protocol.require_same]
    needed += ["camera"] if protocol.camera_rule in ("whole-camera", "sysu") else []
    for column in needed:
        if not experiment.has(column):
            shared = sorted(set.intersection(*(set(experiment.side(name).table) for name in SIDES)))
            cause = f"the protocol needs a {column!r} column on both sides, which have {listing(shared, 12)}"
            raise InputError(
                experiment.source, cause, "Add the column, or name yours under [columns] in reid-audit.toml."
            )
    timed = protocol.min_gap is not None or protocol.max_gap is not None or protocol.forward_only
    if timed and (experiment.query.times is None or experiment.gallery.times is None):
        raise InputError(
            experiment.source, "the protocol limits time gaps, but there are no times", "Add a time column."
        )
    if protocol.multi_query and not experiment.has_features:
        raise InputError(
            experiment.source, "the protocol pools features, but there is only a matrix", "Save the features."
        )
    if protocol.metric == "given" and experiment.matrix is None:
        raise InputError(
            experiment.source, "the metric is 'given', but there is no matrix", "Choose another metric."
        )
