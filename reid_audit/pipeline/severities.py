"""Sets the findings' levels once every check has run, and reports a wrong claim under the right checks."""

from dataclasses import replace

from reid_audit.claims.blame import AS_THEY_STAND, blame
from reid_audit.claims.search import Verdict
from reid_audit.evidence.supply import Evidence
from reid_audit.model.finding import Excuse, Finding, Status, note
from reid_audit.model.repairs import Repair
from reid_audit.model.settings import Gate
from reid_audit.support.wording import listing

Findings = dict[str, list[Finding]]


def assign_severities(findings: Findings, evidence: Evidence, gate: Gate) -> Findings:
    findings = {check_id: [_capped(each, evidence) for each in own] for check_id, own in findings.items()}
    if evidence.verdict is not None:
        _blame_for_mistakes(findings, evidence.verdict, gate)
        _leave_tie_order_to_ties(findings, evidence.verdict)
    return findings


def _capped(finding: Finding, evidence: Evidence) -> Finding:
    if finding.level not in (Status.WARNING, Status.ERROR):
        return finding
    if finding.excuse == Excuse.BENCHMARK and (benchmark := evidence.benchmark) and benchmark.fit == "exact":
        return replace(
            finding,
            level=Status.NOTE,
            message=f"{finding.message} That comes with {benchmark.official.title}.",
            remedy="Nothing to change: papers report on the same split.",
        )
    verdict = evidence.verdict
    if finding.excuse == Excuse.CONFIRMED_CLAIM and verdict and verdict.equals_audited:
        message = f"{finding.message} The claim is confirmed all the same."
        return replace(finding, level=Status.WARNING, message=message)
    return finding


def _blame_for_mistakes(findings: Findings, verdict: Verdict, gate: Gate) -> None:
    """Each mistake that the claim needs goes to the check that owns it, or to `claim` if that one is off."""
    blamed = []
    for owners, finding in blame(verdict):
        reporting = [each for each in owners if each in findings and gate.reports(each)] or ["claim"]
        blamed += reporting
        for owner in reporting:
            _add(finding, findings[owner], to_its_repair=verdict.needs(*AS_THEY_STAND))
    if blamed and "claim" not in blamed:
        message = f"The claim is wrong; see {listing(dict.fromkeys(blamed))}."
        findings["claim"].append(note(message, "Publish the audited figures."))


def _add(finding: Finding, own: list[Finding], to_its_repair: bool) -> None:
    """If the claim is wrong because it lacks a repair, the two findings are joined into one."""
    for at, each in enumerate(own):
        if to_its_repair and isinstance(each.fix, Repair) and each.fix.can_be_left_out:
            own[at] = replace(each, level=Status.ERROR, message=f"{each.message} {finding.message}")
            return
    own.insert(0, replace(finding, spares_figure=True))


def _leave_tie_order_to_ties(findings: Findings, verdict: Verdict) -> None:
    told = any(each.level == Status.WARNING for each in findings.get("ties", []))
    if told and verdict.is_only_tie_order:
        pointer = note("The claim depends on the order of ties; see ties.", "Publish the audited figures.")
        findings["claim"] = [each for each in findings["claim"] if each.level == Status.CRASHED] or [pointer]
