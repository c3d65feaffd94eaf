"""The audit, step by step: repair, score, explain the claim, check the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from reid_audit.claims.recipes import Rescorer, Unrepaired
from reid_audit.claims.search import ClaimSearch
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Finding
from reid_audit.model.repairs import Repair
from reid_audit.model.settings import Settings
from reid_audit.pipeline.gate import require_known_checks
from reid_audit.pipeline.registry import Check, Stage
from reid_audit.pipeline.runner import run_check
from reid_audit.pipeline.severities import Findings, assign_severities
from reid_audit.scoring.scorer import Scorer
from reid_audit.tasks.validation import require_consistent_shapes, require_matches, require_protocol_inputs

EVERY_REPAIR = "no repair made"
# Findings with their checks' ids, in the order in which they were found.
Found = list[tuple[str, Finding]]


@dataclass(frozen=True, eq=False)
class Audit:
    """What the steps found. Rows in findings are numbered as in the user's files."""

    settings: Settings
    repaired: Experiment
    # About the rows that are ranked. For a place task those may be windows of frames.
    evidence: Evidence
    findings: Findings
    # The experiment without each repair alone, by the repair's title, and then without all of them.
    unrepaired: dict[str, Unrepaired]


def run_audit(experiment: Experiment, settings: Settings, checks: Sequence[Check]) -> Audit:
    require_known_checks(settings.gate, {each.id for each in checks})
    repaired, data_findings = repair(experiment, settings, checks)
    evidence = score(repaired)
    unrepaired = without_repairs(evidence, data_findings)
    if settings.claim is not None and evidence.is_scored:
        rescorer = Rescorer(evidence.scorer, evidence.audited, unrepaired)
        evidence = evidence.with_verdict(ClaimSearch({"": rescorer}).explain(settings.claim))
    findings = check_result(evidence, settings, checks, data_findings)
    return Audit(settings, repaired.experiment, evidence, findings, unrepaired)


def repair(experiment: Experiment, settings: Settings, checks: Sequence[Check]) -> tuple[Evidence, Found]:
    """Runs the data checks in their stages. Each check sees the repairs of those before it.

    They run even when the user ignores them, since the audited figure must not depend on what is reported.
    """
    evidence, found = Evidence(experiment, settings), Found()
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
    """Ranks the gallery for each query. Nothing here knows the claim."""
    evidence = repaired.about(repaired.task.units(repaired.experiment, repaired.protocol))
    if evidence.is_scored:
        evidence = evidence.with_benchmark_rules()
        require_protocol_inputs(evidence.experiment, evidence.declaration.protocol)
        require_matches(evidence.truth, evidence.protocol)
        evidence.scorer.score(evidence.protocol)
    return evidence


def without_repairs(evidence: Evidence, data_findings: Found) -> dict[str, Unrepaired]:
    """The experiment with each repair left out. It shows what the repair changed, and may explain a claim."""
    repairs = {each.fix: check_id for check_id, each in data_findings if isinstance(each.fix, Repair)}
    optional = [repair for repair in repairs if repair.can_be_left_out]
    choices = {repair.title: [repair] for repair in optional}
    if len(optional) > 1:
        choices[EVERY_REPAIR] = optional
    unrepaired = {}
    for title, left_out in choices.items():
        made = [repair for repair in repairs if repair not in left_out]
        experiment = reduce(lambda experiment, repair: repair.apply(experiment), made, evidence.original)
        protocol = evidence.about(experiment).protocol
        owners = tuple(dict.fromkeys(repairs[repair] for repair in left_out))
        unrepaired[title] = Unrepaired(owners, Scorer(evidence.task.units(experiment, protocol)), protocol)
    return unrepaired


def check_result(
    evidence: Evidence, settings: Settings, checks: Sequence[Check], data_findings: Found
) -> Findings:
    """Runs the result checks, and gives the findings of all checks, by check id."""
    findings: Findings = {each.id: [] for each in checks}
    for check_id, finding in data_findings:
        findings[check_id].append(finding)
    for check in checks:
        if check.stage == Stage.RESULT and settings.gate.reports(check.id):
            findings[check.id] += run_check(check, evidence)[0]
    return assign_severities(findings, evidence, settings.gate)
