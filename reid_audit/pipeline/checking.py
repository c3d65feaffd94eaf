"""Runs one check."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError, crash_text
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Experiment, SideName
from reid_audit.model.finding import Finding, Status, Unavailable
from reid_audit.model.repairs import Repair
from reid_audit.pipeline.registry import Check, Stage
from reid_audit.pipeline.thresholds import threshold_values


def run_check(check: Check, evidence: Evidence) -> tuple[list[Finding], Experiment]:
    """A check's findings, and the experiment with its repairs made. A crash is a finding too."""
    experiment, findings = evidence.experiment, []
    if check.only not in (None, evidence.task.name):
        message = f"It applies to {check.only}, not {evidence.task.name}."
        return [Finding(Status.SKIPPED, message, details={"applies_to": check.only})], experiment
    try:
        # Standard output is for the report, so whatever a plugin prints goes to standard error.
        with redirect_stdout(sys.stderr):
            arguments = {name: evidence.supply(name, check.providers) for name in check.needs}
            arguments |= threshold_values(evidence.stated_thresholds(), check)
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
