"""One audit from start to end. `reid-audit run` and `reid_audit.audit` both call this."""

from collections.abc import Sequence

from reid_audit.pipeline.registry import Check, documentation_by_id, installed_checks
from reid_audit.pipeline.reporting import build_report
from reid_audit.pipeline.steps import Audit, check_result, explain, repair_and_score, with_claimed_metrics
from reid_audit.pipeline.thresholds import require_valid_thresholds
from reid_audit.pipeline.trials import require_one_protocol, trial_of
from reid_audit.reading.opening import Opened
from reid_audit.report.report import Report
from reid_audit.scoring.cluster import on_cluster
from reid_audit.scoring.scorer import Gather


def run_audit(opened: Opened, expects_page: bool = True) -> tuple[list[Audit], Report]:
    """Returns one `Audit` for each trial, and the report. Most results have only one trial."""
    checks = installed_checks()
    with on_cluster(opened.options.scheduler):
        audits = audit_trials(opened, checks, Gather.MISSES if expects_page else Gather.CAMERAS)
        return audits, build_report(audits, opened, documentation_by_id(checks))


def audit_trials(opened: Opened, checks: Sequence[Check], gather: Gather = Gather.RANKS) -> list[Audit]:
    """Every step but the report. `gather` is for the first trial, the only one whose details are shown."""
    claim, trials = opened.settings.claim, opened.trials or {"": opened}
    for trial in trials.values():
        require_valid_thresholds(trial.settings.thresholds, checks)
    audits = [
        repair_and_score(
            name, trial.loaded.experiment, trial.settings, checks, Gather.RANKS if at else gather
        )
        for at, (name, trial) in enumerate(trials.items())
    ]
    require_one_protocol({audit.name: audit.evidence for audit in audits})
    audits = with_claimed_metrics(audits, claim)
    verdict = explain(claim, audits)
    scored = [trial_of(audit.name, audit.evidence) for audit in audits if audit.evidence.is_scored]
    return [check_result(audit, verdict, scored, checks) for audit in audits]
