"""Place recognition: a match shows the query's place."""

from dataclasses import replace
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import coordinate_columns
from reid_audit.model.places import DEFAULT_RADIUS, Predictions
from reid_audit.model.protocol import Protocol
from reid_audit.model.times import TimeKind
from reid_audit.support.arrays import Array
from reid_audit.support.ragged import padded_rows
from reid_audit.support.wording import duration
from reid_audit.tasks.place_truth import ListTruth, RadiusTruth
from reid_audit.tasks.task import Task
from reid_audit.tasks.truth import Truth
from reid_audit.tasks.windows import ranked_units


class PlaceTask(Task):
    name = "places"
    match_noun = "place"
    usual_truth = "radius"
    lead_metric = "recall@1"
    rank_name = "recall@{}"
    has_cameras = False
    follows_a_route = True
    takes_ranked_lists = True
    settings_from_layout = (
        *("truth", "unmatched", "task", "window"),
        *("first_row", "cutouts", "loop_closure", "sequence_rule"),
    )
    unit_settings = ("task", "window", "subtask")

    def truth(self, experiment: Experiment, reach: float = 0) -> Truth:
        assert experiment.places is not None
        if experiment.places.truth in ("radius", "frames"):
            return RadiusTruth(experiment, reach)
        return ListTruth(experiment)

    def own_metrics(self, protocol: Protocol) -> list[str]:
        return [name.format(rank) for name in (self.rank_name, "map@{}") for rank in protocol.ranks]

    def units(self, experiment: Experiment, protocol: Protocol) -> Experiment:
        return ranked_units(experiment, protocol)

    def idle_settings(self, truth: Truth, protocol: Protocol) -> set[str]:
        return super().idle_settings(truth, protocol) | (set() if protocol.limits_time else {"loop-closure"})

    def position_columns(self, experiment: Experiment) -> tuple[str, str] | None:
        return coordinate_columns(experiment)

    def ground_truth_arrays(self, experiment: Experiment) -> dict[str, Array]:
        places = experiment.places
        assert places is not None
        if places.truth == "lists":
            query, gallery = self.truth(experiment).match_rows
            return {
                "positives.npy": padded_rows(gallery, np.bincount(query, minlength=len(experiment.query)))
            }
        if places.truth == "frames" or (places.truth == "radius" and places.radius != DEFAULT_RADIUS):
            return {"threshold.npy": np.array(places.radius * places.frame_length)}
        return {}

    def describe_matching(self, protocol: Protocol) -> list[str]:
        if protocol.radius is not None:
            clauses = [f"a match lies within {protocol.radius:g} m of the query"]
        elif protocol.tolerance is not None:
            clauses = [f"a match lies within {protocol.tolerance:g} frames of the query"]
        elif protocol.truth == "place":
            clauses = ["matches follow the place labels"]
        else:
            clauses = ["matches follow the ground-truth lists"]
        if protocol.heading is not None:
            clauses.append(f"a match faces within {protocol.heading:g} degrees of the query's heading")
        if protocol.cutouts > 1:
            clauses.append(f"only the best of each panorama's {protocol.cutouts} cutouts is ranked")
        if protocol.loop_closure:
            clauses += _describe_search(protocol)
        if protocol.task != "im2im":
            clauses.append(f"the task is {protocol.task}, on windows of {protocol.window} frames")
        if protocol.subtask != "all":
            clauses.append(f"the subtask is {protocol.subtask}")
        if protocol.cities:
            clauses.append(f"the cities are {', '.join(protocol.cities)}")
        return clauses

    def describe_ignored(self, protocol: Protocol) -> dict[str, str]:
        if protocol.sequence_rule == "ignore":
            return {"sequence-rule": "any images from the query's sequence"}
        return {}

    def _completed(self, protocol: Protocol, experiment: Experiment, declaration: Declaration) -> Protocol:
        places = experiment.places
        assert places is not None
        implied: dict[str, Any] = {"unmatched": "drop" if places.drops_unmatched else "zero"}
        if places.cutouts > 1:
            implied["cutouts"] = places.cutouts
        if _is_one_drive(experiment, protocol):
            implied["loop_closure"] = True
            if len(experiment.codes("sequence").names) == 1:
                # The one sequence is just the name of the drive, such as KITTI's 00.
                implied["sequence_rule"] = "keep"
        if experiment.predictions is not None:
            implied |= _implied_by(experiment.predictions, declaration)
        return replace(
            protocol,
            **{name: value for name, value in implied.items() if name not in declaration.stated},
            truth=places.truth,
            radius=places.radius if places.truth == "radius" else None,
            tolerance=places.radius if places.truth == "frames" else None,
            camera_rule="off",
            ranked_lists=experiment.has_predictions,
            # This setting says how to read a file. It is not a rule of scoring.
            first_row=Protocol.first_row,
        )


def _describe_search(protocol: Protocol) -> list[str]:
    clauses = ["only earlier frames are searched"] if protocol.forward_only else []
    if protocol.min_gap is not None:
        clauses.append(f"no frame within {duration(protocol.min_gap)} of the query is searched")
    if protocol.max_gap is not None:
        clauses.append(f"no frame beyond {duration(protocol.max_gap)} from the query is searched")
    return clauses


def _is_one_drive(experiment: Experiment, protocol: Protocol) -> bool:
    """Whether a time limit is about frames of one recording, as in loop closure."""
    query, gallery = experiment.query.times, experiment.gallery.times
    if query is None or gallery is None or not (protocol.min_gap is not None or protocol.forward_only):
        return False
    if (query.kind == TimeKind.DATE).any():
        return False
    first = max(np.fmin.reduce(each.seconds) for each in (query, gallery))
    last = min(np.fmax.reduce(each.seconds) for each in (query, gallery))
    return experiment.one_set or bool(protocol.min_gap is not None and first - last <= protocol.min_gap)


def _implied_by(predictions: Predictions, declaration: Declaration) -> dict[str, Any]:
    """The entries of a prediction file show whether images or windows were ranked."""
    lengths = predictions.window_lengths
    implied: dict[str, Any] = {"task": "2".join("seq" if length > 1 else "im" for length in lengths)}
    if max(lengths) > 1:
        implied["window"] = max(lengths)
    for name, value in implied.items():
        if declaration.stated.get(name, value) != value:
            cause = f"its {name} is {value}, but {declaration.stated[name]} is declared"
            raise InputError(
                predictions.source, cause, f"Give the other prediction file, or leave out --{name}."
            )
    return implied
