"""The steps of an audit: repair, score, explain the claim, check the result. `run.py` calls them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reid_audit.claims.recipes import Rescorer, Unrepaired
from reid_audit.claims.search import ClaimSearch, Verdict
from reid_audit.evidence.supply import Evidence
from reid_audit.model.claim import Claim
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Finding
from reid_audit.model.repairs import Repair
from reid_audit.model.settings import Settings
from reid_audit.model.trials import Trial
from reid_audit.pipeline.checking import run_check
from reid_audit.pipeline.gate import require_known_checks
from reid_audit.pipeline.measurable import measurable_part, require_measurable
from reid_audit.pipeline.questions import ask_if_unclear
from reid_audit.pipeline.registry import Check, Stage
from reid_audit.pipeline.severities import Findings, assign_severities
from reid_audit.pipeline.trials import own_claim_findings
from reid_audit.scoring.scorer import Gather, Scorer
from reid_audit.tasks.validation import require_consistent_shapes, require_matches, require_protocol_inputs

EVERY_REPAIR = "no repair made"
# Findings with their checks' ids, in the order in which they were found.
FindingLog = list[tuple[str, Finding]]


@dataclass(frozen=True, eq=False)
class Audit:
    """What the steps found in one trial. Rows in findings are numbered as in the user's files."""

    # The name of its trial; blank for a result without trials.
    name: str
    settings: Settings
    repaired: Experiment
    # It is about the rows that are ranked. For a place task, those may be windows of frames.
    evidence: Evidence
    findings: Findings
    # The experiment with one repair left out, by the repair's title. The last entry leaves out all of them.
    unrepaired: dict[str, Unrepaired]

    def rescorer(self) -> Rescorer:
        return Rescorer(self.evidence.scorer, self.evidence.audited, self.unrepaired, self.repaired)


def repair_and_score(
    name: str, experiment: Experiment, settings: Settings, checks: Sequence[Check], gather: Gather
) -> Audit:
    """The steps for one trial that come before the claim is looked at."""
    require_known_checks(settings.gate, {each.id for each in checks})
    repaired, data_findings = repair(experiment, settings, checks, gather)
    evidence = score(repaired)
    findings: Findings = {each.id: [] for each in checks}
    for check_id, finding in data_findings:
        findings[check_id].append(finding)
    unrepaired = without_repairs(evidence, data_findings)
    return Audit(name, settings, repaired.experiment, evidence, findings, unrepaired)


def repair(
    experiment: Experiment, settings: Settings, checks: Sequence[Check], gather: Gather = Gather.RANKS
) -> tuple[Evidence, FindingLog]:
    """Runs the data checks in their stages. Each check sees the repairs of those before it.

    They run even when the user ignores them, since the audited figure must not depend on what is reported.
    """
    evidence, found = Evidence(experiment, settings, gather), FindingLog()
    for stage in Stage:
        if stage == Stage.LABELS:
            require_consistent_shapes(evidence.experiment)
            require_protocol_inputs(evidence.experiment, settings.declaration.protocol)
        for check in (each for each in checks if each.stage == stage != Stage.RESULT):
            findings, experiment = run_check(check, evidence)
            found += [(check.id, finding) for finding in findings]
            evidence = evidence.about(experiment)
    return evidence, found


def score(repaired: Evidence) -> Evidence:
    """Ranks the gallery for each query. The claim plays no part in this step."""
    evidence = repaired.about(repaired.task.units(repaired.experiment, repaired.protocol))
    if evidence.is_scored:
        evidence = evidence.with_benchmark_rules()
        require_protocol_inputs(evidence.experiment, evidence.declaration.protocol)
        require_matches(evidence.truth, evidence.protocol)
        evidence.scorer.score(evidence.protocol)
        require_measurable(evidence)
        if evidence.benchmark is not None and evidence.benchmark.id is not None:
            evidence = evidence.also_measuring(evidence.benchmark.official.metrics)
        ask_if_unclear(evidence)
    return evidence


def without_repairs(evidence: Evidence, data_findings: FindingLog) -> dict[str, Unrepaired]:
    """The experiment with each repair left out. It shows what the repair changed, and may explain a claim."""
    repairs = {each.fix: check_id for check_id, each in data_findings if isinstance(each.fix, Repair)}
    optional = [repair for repair in repairs if repair.can_be_left_out]
    choices = {repair.title: [repair] for repair in optional}
    if len(optional) > 1:
        choices[EVERY_REPAIR] = optional
    unrepaired = {}
    for title, left_out in choices.items():
        experiment = evidence.original
        for repair in repairs:
            if change := repair.instead if repair in left_out else repair.apply:
                experiment = change(experiment)
        protocol = evidence.about(experiment).protocol
        owners = tuple(dict.fromkeys(repairs[repair] for repair in left_out))
        unrepaired[title] = Unrepaired(owners, Scorer(evidence.task.units(experiment, protocol)), protocol)
    return unrepaired


def with_claimed_metrics(audits: list[Audit], claim: Claim | None) -> list[Audit]:
    """Adds the metrics that the claim names to those that are measured anyway."""
    if claim is None or not audits[0].evidence.is_scored:
        return audits
    names = measurable_part(claim, [audit.evidence for audit in audits]).figures
    return [replace(audit, evidence=audit.evidence.also_measuring(names)) for audit in audits]


def explain(claim: Claim | None, audits: Sequence[Audit]) -> Verdict | None:
    """Confirms the claim, or searches for the deviations that give it."""
    if claim is None or not audits[0].evidence.is_scored:
        return None
    claim = measurable_part(claim, [audit.evidence for audit in audits])
    return ClaimSearch({audit.name: audit.rescorer() for audit in audits}).explain(claim)


def check_result(
    audit: Audit, verdict: Verdict | None, trials: Sequence[Trial], checks: Sequence[Check]
) -> Audit:
    """Adds the findings of the result checks."""
    evidence, gate = audit.evidence.for_result_checks(verdict, trials), audit.settings.gate
    findings = {check_id: list(own) for check_id, own in audit.findings.items()}
    for check in checks:
        if check.stage == Stage.RESULT and gate.reports(check.id):
            findings[check.id] += run_check(check, evidence)[0]
    findings["claim"] += audit.settings.claim_findings
    # A trial's own claim can be wrong even when the claim about the mean is right.
    if len(trials) > 1 and not (verdict and verdict.has_failed):
        findings["claim"] += own_claim_findings(explain(audit.settings.claim, [audit]))
    return replace(audit, evidence=evidence, findings=assign_severities(findings, evidence, gate))
