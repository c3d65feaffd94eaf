"""The one sentence that sums up an audit."""

from collections.abc import Sequence

from reid_audit.claims.blame import difference, stated
from reid_audit.claims.search import ClaimStatus, Verdict
from reid_audit.metrics.definitions import figures
from reid_audit.model.finding import Status
from reid_audit.report.values import CheckOutcome, Figures
from reid_audit.support.wording import listing


def headline_of(checks: Sequence[CheckOutcome], audited: Figures, verdict: Verdict | None) -> str:
    def having(status: Status) -> list[str]:
        return [each.id for each in checks if each.status == status]

    if crashed := having(Status.CRASHED):
        return f"The audit is incomplete, because {listing(crashed)} crashed."
    sentence = (
        _on_the_claim(audited, verdict)
        if audited.metrics
        else "These cities have no coordinates, so they cannot be scored offline; the files were validated"
    )
    claim_failed = verdict is not None and verdict.has_failed
    if (errors := having(Status.ERROR)) and not claim_failed:
        sentence += f", but {listing(errors)} found {'an error' if len(errors) == 1 else 'errors'}"
    elif unmet := [each.id for each in checks if each.required and each.skipped]:
        sentence += f", and the required {listing(unmet)} could not run"
    elif not claim_failed and (
        warned := [each.id for each in checks if each.fails and each.status == Status.WARNING]
    ):
        sentence += (
            f", but the {'warnings' if len(warned) > 1 else 'warning'} from {listing(warned)} failed the run"
        )
    if verdict and verdict.unaudited and not claim_failed:
        others = [each.variant or "plain" for each in verdict.unaudited]
        sentence += (
            f". The log's {listing(others)} {'results were' if others[1:] else 'result was'} not audited"
        )
    return f"{sentence}."


def _on_the_claim(audited: Figures, verdict: Verdict | None) -> str:
    if verdict is None:
        return f"Scored at {figures(audited.metrics)}; there was no claim, so nothing was verified"
    if not verdict.is_partial:
        return _on_the_figures(verdict)
    unread = verdict.claim.unread
    return (
        f"The claim is verified only in part, as {listing(unread)} {'were' if len(unread) > 1 else 'was'} "
        f"not understood. {_on_the_figures(verdict)}"
    )


def _on_the_figures(verdict: Verdict) -> str:
    if verdict.equals_audited:
        claimed = stated(verdict.claim)
        return f"The claimed {claimed} {'are' if ' and ' in claimed else 'is'} confirmed"
    claimed, right = difference(verdict)
    causes = " + ".join(verdict.explanations[0].ids) if verdict.explanations else ""
    if verdict.status == ClaimStatus.CONVENTION or verdict.is_partial:
        return f"The claim of {claimed} holds under {causes}; the audited protocol gives {right}"
    if verdict.status == ClaimStatus.INCONCLUSIVE:
        finding = "has too few digits to verify"
    elif verdict.status == ClaimStatus.MISTAKE:
        finding = f"{'may come' if verdict.is_thin else 'comes'} from a mistake ({causes})"
    else:
        finding = "cannot be reproduced"
    return f"The claim of {claimed} {finding}; the audit gives {right}"
