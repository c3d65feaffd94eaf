"""What a task decides: who matches whom, the default protocol, the metrics, and the words for them."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from reid_audit.metrics.definitions import rank_of
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol, TaskName, flag_name
from reid_audit.support.arrays import Array
from reid_audit.tasks.truth import Truth

# The rules that ignore matches, each with the value that turns it off.
_NO_RULE: dict[str, Any] = {
    "camera_rule": "off",
    "sequence_rule": "keep",
    "ignore_same": (),
    "require_same": (),
    "min_gap": None,
    "max_gap": None,
    "forward_only": False,
}


class Task(ABC):
    name: TaskName
    # What a query and its matches have in common: "id" or "place".
    match_noun: str
    # The value of the setting `truth` that most of its benchmarks use.
    usual_truth: str
    lead_metric: str
    # The name of a point on the CMC curve, with `{}` for its rank.
    rank_name: str
    # Whether the images come from fixed cameras, which the camera rule and the breakdowns use.
    has_cameras: bool
    # Whether rows that lie next to each other often show the same thing, as the frames of a route do.
    follows_a_route: bool
    # Whether a file of ranked lists can take the place of scores.
    takes_ranked_lists: bool = False
    # The settings that the layout of the files can imply. A plain folder must declare them.
    settings_from_layout: tuple[str, ...] = ()
    # The settings that `units` reads.
    unit_settings: tuple[str, ...] = ()

    @abstractmethod
    def truth(self, experiment: Experiment, reach: float = 0) -> Truth:
        """Who matches whom. It also lists the pairs within `reach`, if that is wider than the radius."""

    @abstractmethod
    def own_metrics(self, protocol: Protocol) -> list[str]:
        """The metrics that every report of this task gives, the leading one first."""

    @abstractmethod
    def describe_matching(self, protocol: Protocol) -> list[str]:
        """Clauses for the sentence in a paper: what a match is, and how the metrics are computed."""

    @abstractmethod
    def describe_ignored(self, protocol: Protocol) -> dict[str, str]:
        """By setting: the gallery images that the task's own rules ignore."""

    @abstractmethod
    def _completed(self, protocol: Protocol, experiment: Experiment, declaration: Declaration) -> Protocol:
        """Adds the settings that follow from the experiment."""

    def protocol(self, experiment: Experiment, declaration: Declaration) -> Protocol:
        """The protocol that the experiment is scored under."""
        protocol = declaration.protocol
        is_stored = experiment.matrix is not None or experiment.predictions is not None
        if is_stored and not protocol.needs_features:
            protocol = replace(protocol, metric="given")
            if experiment.matrix is not None and experiment.matrix.is_post_processed:
                protocol = replace(protocol, post_processed=True)
        return self._completed(protocol, experiment, declaration)

    def units(self, experiment: Experiment, protocol: Protocol) -> Experiment:
        """The experiment with one row for each thing that is ranked. Usually that is an image."""
        return experiment

    def position_columns(self, experiment: Experiment) -> tuple[str, str] | None:
        """The two columns of coordinates, if the task uses positions and both sides have them."""
        return None

    def ground_truth_arrays(self, experiment: Experiment) -> dict[str, Array]:
        """What must be saved beside the label tables to keep the ground truth, by file name."""
        return {}

    def idle_settings(self, truth: Truth, protocol: Protocol) -> set[str]:
        """The settings that change no figure here, whatever their value. They are spelled as flags."""
        experiment = truth.experiment
        matched = truth.per_query(truth.counted(protocol))
        acts = {
            "sequence-rule": truth.shares_sequences,
            "leave-one-out": experiment.one_set or experiment.same_image is not None,
            "unmatched": not matched.all(),
            "junk": truth.junk.any(),
            "distractors": truth.distractors.any(),
            "window": protocol.task != "im2im",
            "radius": protocol.radius is not None,
            "tolerance": protocol.tolerance is not None,
        }
        return {name for name, does_act in acts.items() if not does_act}

    def unused_settings(self, truth: Truth, protocol: Protocol) -> set[str]:
        """The idle settings, and the rules that ignore nothing here at their present value."""
        unused = self.idle_settings(truth, protocol)
        relaxed = replace(protocol, **_NO_RULE)
        counted = truth.counted(relaxed)
        for name in (name for name, off in _NO_RULE.items() if getattr(protocol, name) != off):
            alone = replace(relaxed, **{name: getattr(protocol, name)})
            # A rule that drops a whole camera or sequence also acts on images that are no matches.
            if truth.dropped_site(alone) is None and np.array_equal(truth.counted(alone), counted):
                unused.add(flag_name(name))
        return unused

    def metric_name(self, name: str) -> str:
        """This task's name for a metric: `rank-1` is `recall@1` for places."""
        rank = rank_of(name)
        return name if rank is None else self.rank_name.format(rank)
