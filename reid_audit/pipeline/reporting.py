"""Builds the report of a finished audit: the checks' statuses and the verdict."""

import os
from collections.abc import Mapping, Sequence

from reid_audit.breakdowns.collection import Breakdowns
from reid_audit.claims.search import ClaimStatus, Verdict
from reid_audit.model.finding import Finding, Status
from reid_audit.pipeline.camera_questions import has_placeholder_cameras, lacks_camera_rule
from reid_audit.pipeline.evaluator_note import evaluator_note
from reid_audit.pipeline.gate import exit_code, judge
from reid_audit.pipeline.headline import headline_of
from reid_audit.pipeline.measuring import measure
from reid_audit.pipeline.steps import Audit
from reid_audit.reading.opening import Opened
from reid_audit.report.report import Report
from reid_audit.report.values import CheckOutcome, ClaimOutcome, Sampling
from reid_audit.scoring.intervals import intervals


def build_report(audits: Sequence[Audit], opened: Opened, documentation: Mapping[str, str]) -> Report:
    """`audits` holds one audit for each trial. Breakdowns and pictures come from the first."""
    audit, measured = audits[0], measure(audits)
    evidence, gate, verdict = audit.evidence, audit.settings.gate, audit.evidence.verdict

    checks, ignored = judge_checks(audit, measured.findings, documentation)
    headline = headline_of(checks, measured.audited, verdict)
    breakdowns = Breakdowns(evidence, audit.repaired)
    if (benchmark := evidence.benchmark) is not None and benchmark.id is None:
        headline = f"{headline.removesuffix('.')}; this is {benchmark.title}."
    if lacks_camera_rule(evidence):
        lack = "there is only one camera" if evidence.experiment.has("camera") else "there are no cameras"
        headline += f" No camera rule was applied, as {lack}."
    elif evidence.is_scored and has_placeholder_cameras(evidence):
        headline += " The camera rule ignored nothing."
    if len(audits) > 1:
        headline += f" Figures are means of {len(audits)} trials."
    if breakdowns.crashes:
        headline += " A breakdown crashed."
        checks.append(
            judge("breakdowns", "Where the model fails.", breakdowns.crashes, gate, undecided=False)
        )

    claim = _claim_outcome(verdict) if verdict else None
    if opened.captured:
        checks.insert(0, evaluator_note(opened.captured, claim))

    source = evidence.original.source
    unused = [name for each in audits for name in each.evidence.original.unused.names]
    unused += verdict.claim.unread if verdict else ()
    return Report(
        experiment=os.path.dirname(source) if len(audits) > 1 else source,
        inputs=opened.inputs,
        unused=list(dict.fromkeys(unused)),
        headline=headline,
        exit_code=exit_code(checks, audit.settings.only_reports),
        queries=len(evidence.experiment.query),
        gallery=len(evidence.experiment.gallery),
        audited=measured.audited,
        strict=measured.strict,
        strict_remark=measured.strict_remark,
        claim=claim,
        checks=checks,
        effects=measured.effects,
        ignored_checks=ignored,
        benchmark=benchmark.id if benchmark else None,
        sampling=_sampling(audits) if evidence.is_scored else None,
        trials=evidence.trials if len(audits) > 1 else (),
        breakdowns=breakdowns.by_name,
        illustrate=breakdowns.illustrations,
    )


def judge_checks(
    audit: Audit, by_check: Mapping[str, Sequence[Finding]], documentation: Mapping[str, str]
) -> tuple[list[CheckOutcome], list[str]]:
    """The outcome of each check that is reported, and the ids of the others."""
    gate, verdict = audit.settings.gate, audit.evidence.verdict
    checks, ignored = [], []
    for check_id, findings in sorted(by_check.items()):
        # A data check that crashed may have missed a repair, so ignoring it cannot hide that.
        if not gate.reports(check_id) and all(each.level != Status.CRASHED for each in findings):
            ignored.append(check_id)
            continue
        undecided = check_id == "claim" and (verdict is None or verdict.status == ClaimStatus.INCONCLUSIVE)
        summary = documentation[check_id].partition("\n")[0]
        checks.append(judge(check_id, summary, findings, gate, undecided))
    return checks, ignored


def _sampling(audits: Sequence[Audit]) -> Sampling:
    found = intervals([(audit.evidence.audited, audit.evidence.truth) for audit in audits])
    return Sampling(found.bounds, found.groups, found.unit, found.caution)


def _claim_outcome(verdict: Verdict) -> ClaimOutcome:
    causes = {tuple(recipe.ids): recipe.cause for recipe in reversed(verdict.explanations)}
    explanations = list(dict.fromkeys(tuple(recipe.ids) for recipe in verdict.explanations))
    return ClaimOutcome(
        verdict.claim,
        verdict.status.value,
        explanations,
        [causes[ids] for ids in explanations],
        verdict.is_thin,
        verdict.audited,
    )
