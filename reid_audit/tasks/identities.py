"""Re-identification: a match has the query's id."""

from dataclasses import replace

from reid_audit.metrics.definitions import BALANCED, metric_named
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.support.wording import listing
from reid_audit.tasks.identity_truth import CAMERA_RULES, IdentityTruth
from reid_audit.tasks.task import Task
from reid_audit.tasks.truth import Truth

_AP_FORMULAS = {"step": "non-interpolated AP", "trapezoid": "trapezoidal AP"}
_CMC_FORMS = {
    "first-match": "first-match CMC",
    "all-shots": "all-shots CMC",
    "single-shot": "single-shot CMC",
    "identity": "CMC over identities",
}


def has_one_camera(experiment: Experiment) -> bool:
    return experiment.has("camera") and len(experiment.codes("camera").names) == 1


class IdentityTask(Task):
    name = "identities"
    match_noun = "id"
    usual_truth = "id"
    lead_metric = "mAP"
    rank_name = "rank-{}"
    has_cameras = True
    follows_a_route = False

    def truth(self, experiment: Experiment, reach: float = 0) -> Truth:
        return IdentityTruth(experiment)

    def own_metrics(self, protocol: Protocol) -> list[str]:
        names = ["mAP", "mINP", *map(self.rank_name.format, protocol.ranks)]
        if protocol.balanced:
            names += [BALANCED + name for name in names if metric_named(name).leads]
        return names

    def describe_matching(self, protocol: Protocol) -> list[str]:
        methods = [_AP_FORMULAS[protocol.ap], _CMC_FORMS[protocol.cmc]]
        if protocol.multi_query:
            methods.append("multi-query pooling")
        if protocol.gallery == "one-per-id":
            methods.append("the expectation over galleries of one image per identity")
        return [f"we use {listing(methods)}"]

    def describe_ignored(self, protocol: Protocol) -> dict[str, str]:
        ignored = {}
        if protocol.camera_rule in CAMERA_RULES:
            ignored["camera-rule"] = CAMERA_RULES[protocol.camera_rule].ignores
        if protocol.junk == "ignore":
            ignored["junk"] = "junk images"
        if protocol.distractors == "drop":
            ignored["distractors"] = "distractors"
        if protocol.sequence_rule == "ignore":
            ignored["sequence-rule"] = "any matches from the query's sequence"
        return ignored

    def _completed(self, protocol: Protocol, experiment: Experiment, declaration: Declaration) -> Protocol:
        if experiment.has("camera") and not has_one_camera(experiment):
            return protocol
        return replace(protocol, camera_rule="off")
