"""Runs the checks: data checks and their repairs first, then the result checks on the audited scores."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from reid_audit.claims.recipes import Unrepaired
from reid_audit.errors import InputError, crash_text
from reid_audit.evidence.images import ImageStore
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Experiment, SideName
from reid_audit.model.finding import Finding, Status, Unavailable
from reid_audit.model.protocol import choose
from reid_audit.model.repairs import Repair
from reid_audit.model.settings import Gate, Settings
from reid_audit.pipeline.registry import Check, Stage
from reid_audit.pipeline.severities import settle
from reid_audit.scoring.scorer import Scorer
from reid_audit.tasks.validation import (
    effective_protocol,
    require_consistent_shapes,
    require_matches,
    require_protocol_inputs,
)
from reid_audit.tasks.windows import task_units

EVERY_REPAIR = "no repair made"


@dataclass(frozen=True, eq=False)
class Audit:
    """What the checks found. Rows in findings are numbered as in the user's files."""

    original: Experiment
    settings: Settings
    repaired: Experiment
    # About the repaired experiment; for places, about the units of its task.
    evidence: Evidence
    findings: dict[str, list[Finding]]
    # Each repair left out alone, under its title, and then all of them.
    unrepaired: list[Unrepaired]


def run_checks(original: Experiment, settings: Settings, checks: Sequence[Check]) -> Audit:
    _require_known_ids(settings.gate, {each.id for each in checks})
    findings: dict[str, list[Finding]] = {each.id: [] for each in checks}
    repairs: list[tuple[str, Repair]] = []
    images = ImageStore()
    evidence = Evidence(original, settings, images)
    for stage in Stage:
        if stage == Stage.LABELS:
            require_consistent_shapes(evidence.experiment)
            require_protocol_inputs(evidence.experiment, settings.declaration.protocol)
        if stage == Stage.RESULT:
            repaired, unrepaired = evidence.experiment, _without_repairs(original, repairs, settings)
            units = task_units(repaired, evidence.protocol)
            if unrepaired or units is not repaired:
                evidence = Evidence(units, settings, images, unrepaired, original)
            require_matches(evidence.truth, evidence.protocol)
        # Data checks always run, since the audited figure must not depend on what is reported.
        for each in checks:
            if each.stage == stage and (stage != Stage.RESULT or settings.gate.reports(each.id)):
                found, experiment = run_check(each, evidence)
                findings[each.id] += found
                repairs += [(each.id, finding.fix) for finding in found if isinstance(finding.fix, Repair)]
                if experiment is not evidence.experiment:
                    evidence = Evidence(experiment, settings, images, original=original)
    settle(findings, evidence, settings.gate)
    return Audit(original, settings, repaired, evidence, findings, unrepaired)


def run_check(check: Check, evidence: Evidence) -> tuple[list[Finding], Experiment]:
    """A check's findings, and the experiment with its repairs made. A crash is a finding too."""
    experiment, findings = evidence.experiment, []
    kind = "identities" if experiment.places is None else "places"
    if check.only not in (None, kind):
        return [Finding(Status.SKIPPED, f"It applies to {check.only}, not {kind}.")], experiment
    try:
        arguments = {name: evidence.supply(name) for name in check.needs}
        # Standard output is for the report, so whatever a plugin prints goes to standard error.
        with redirect_stdout(sys.stderr):
            yielded = check.function(**arguments) or ()
            yielded = [yielded] if isinstance(yielded, Finding) else list(yielded)
        for finding in yielded:
            if not isinstance(finding, Finding):
                raise TypeError(f"a check must yield findings, not {type(finding).__name__}")
            in_file_rows = _in_file_rows(finding, evidence.experiment)
            if isinstance(finding.fix, Repair):
                if check.stage == Stage.RESULT:
                    raise TypeError("only a data check can repair; give @check an earlier stage")
                experiment = finding.fix.apply(experiment)
            findings.append(in_file_rows)
    except Unavailable as missing:
        findings.append(Finding(Status.SKIPPED, str(missing)))
    except InputError:
        raise
    except (Exception, SystemExit) as problem:
        message = f"The check {crash_text(problem)}"
        findings.append(Finding(Status.CRASHED, message, "Report this to the check's authors."))
    return findings, experiment


def _in_file_rows(finding: Finding, experiment: Experiment) -> Finding:
    def numbered(name: SideName, rows: Iterable[int]) -> list[int]:
        file_rows: list[int] = experiment.side(name).file_rows(np.fromiter(rows, np.int64)).tolist()
        return file_rows

    pairs = [
        ((one, numbered(one, [a])[0]), (other, numbered(other, [b])[0]))
        for (one, a), (other, b) in finding.pairs
    ]
    return replace(
        finding,
        query=numbered("query", finding.query),
        gallery=numbered("gallery", finding.gallery),
        pairs=pairs,
    )


def _without_repairs(
    original: Experiment, repairs: list[tuple[str, Repair]], settings: Settings
) -> list[Unrepaired]:
    optional = [(owner, repair) for owner, repair in repairs if repair.can_be_left_out]
    choices = {repair.title: [(owner, repair)] for owner, repair in optional}
    choices |= {EVERY_REPAIR: optional} if len(optional) > 1 else {}
    variants = []
    for title, left_out in choices.items():
        made = [repair for owner, repair in repairs if (owner, repair) not in left_out]
        experiment = reduce(lambda experiment, repair: repair.apply(experiment), made, original)
        owners = tuple(dict.fromkeys(owner for owner, _ in left_out))
        protocol = effective_protocol(experiment, settings.declaration)
        variants.append(Unrepaired(title, owners, Scorer(task_units(experiment, protocol)), protocol))
    return variants


def _require_known_ids(gate: Gate, known: set[str]) -> None:
    waived = [waiver.check for waiver in gate.waivers]
    for setting, ids in {
        "select": gate.select,
        "ignore": gate.ignore,
        "require": gate.require,
        "waivers": waived,
    }.items():
        for check_id in ids:
            choose(check_id, sorted(known), "check", setting)
    if both := set(gate.require) & set(gate.ignore):
        raise InputError(
            "require", f"{min(both)} is both required and ignored", "Take it out of one of the two."
        )
