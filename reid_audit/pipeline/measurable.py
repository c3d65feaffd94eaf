"""Whether the metrics that a user claims or asks for can be measured on an experiment."""

from collections.abc import Sequence
from dataclasses import replace

from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.metrics.definitions import metric_named
from reid_audit.model.claim import Claim


def require_measurable(evidence: Evidence) -> None:
    for name in evidence.protocol.measure:
        if obstacle := _obstacle(name, evidence):
            cause = f"{name} cannot be measured, since {obstacle}"
            raise InputError(evidence.original.source, cause, "Leave it out of --measure.")


def measurable_part(claim: Claim, trials: Sequence[Evidence]) -> Claim:
    """The claim without the figures that cannot be measured. Those are reported as not verified."""
    obstacles = {
        name: obstacle for name in claim.figures for each in trials if (obstacle := _obstacle(name, each))
    }
    if not obstacles:
        return claim
    figures = {name: figure for name, figure in claim.figures.items() if name not in obstacles}
    if not figures:
        name, obstacle = obstacles.popitem()
        raise InputError(
            claim.source, f"{name} cannot be measured, since {obstacle}", "Claim another metric."
        )
    unread = (f"{name} (since {obstacle})" for name, obstacle in obstacles.items())
    return replace(claim, figures=figures, unread=(*claim.unread, *unread))


def _obstacle(name: str, evidence: Evidence) -> str:
    """Why the metric cannot be measured. Blank if it can."""
    metric = metric_named(name)
    if metric.pooled is not None and evidence.experiment.has_predictions:
        return "ranked lists hold no scores to set a threshold on"
    if metric.pooled is not None and evidence.protocol.gallery == "one-per-id":
        return "it is not defined for random galleries of one image per id"
    if metric.needs_unknown_queries and evidence.audited.matched.all():
        return "every query has a match, so none is unknown"
    return ""
