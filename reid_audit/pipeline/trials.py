"""What a result with several trials needs beyond the audit of each."""

from collections.abc import Iterator, Mapping

from reid_audit.claims.blame import stated
from reid_audit.claims.search import Verdict
from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.model.finding import Finding, error
from reid_audit.model.trials import Trial


def trial_of(name: str, evidence: Evidence) -> Trial:
    experiment, split = evidence.experiment, evidence.truth.fingerprint(evidence.protocol)
    return Trial(name, split, evidence.audited.metrics, len(experiment.query), len(experiment.gallery))


def require_one_protocol(trials: Mapping[str, Evidence]) -> None:
    (first_name, first), *others = trials.items()
    for other in (evidence for _, evidence in others):
        for setting, value in other.protocol.settings().items():
            if value != (expected := first.protocol.settings()[setting]):
                raise InputError(
                    other.original.source,
                    f"it is scored with {setting}={value}, but {first_name} with {setting}={expected}, "
                    "so their mean would have no meaning",
                    "Save every trial in the same way, or audit each folder by itself.",
                )


def own_claim_findings(verdict: Verdict | None) -> Iterator[Finding]:
    if verdict is not None and verdict.has_failed:
        claim = verdict.claim
        cause = f" It comes out when {verdict.explanations[0].cause}." if verdict.explanations else ""
        yield error(
            f"{claim.source} claims {stated(claim, every=True)}, but the audit of that trial gives "
            f"{stated(claim, verdict.audited, every=True)}.{cause}",
            "Evaluate the trial again, or correct its claim.",
        )
