"""What `capture` prints once every result has been audited."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from reid_audit.capturing.api import Captured
from reid_audit.errors import EXIT_PASSED, EXIT_UNUSABLE, InputError
from reid_audit.model.finding import Status
from reid_audit.report.rendering.junit import render_junit
from reid_audit.report.rendering.plain_text import printable
from reid_audit.report.report import Report
from reid_audit.support.wording import listing

SCHEMA = 1


@dataclass(frozen=True)
class Summary:
    captured: Captured
    # For each folder, its report, or the question or error that stopped its audit.
    outcomes: dict[Path, Report | InputError]

    @property
    def exit_code(self) -> int:
        codes = [_exit_code(each) for each in self.outcomes.values()]
        return max([*codes, EXIT_UNUSABLE if self.captured.problems else EXIT_PASSED])

    @property
    def passed(self) -> bool:
        return not self.captured.problems and all(_verdict(each) == "PASS" for each in self.outcomes.values())

    @property
    def reports(self) -> list[Report]:
        return [each for each in self.outcomes.values() if isinstance(each, Report)]

    def lines(self) -> list[str]:
        """One for each result, and then what went wrong."""
        lines = [f"{_verdict(each):<5} {folder}: {_sentence(each)}" for folder, each in self.outcomes.items()]
        lines += [f"note: {each}" for each in self.captured.remarks]
        return [printable(each) for each in [*lines, *(f"error: {each}" for each in self.captured.problems)]]

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                "folder": str(folder),
                "exit_code": _exit_code(each),
                "report": each.to_dict() if isinstance(each, Report) else None,
                "error": None if isinstance(each, Report) else str(each),
            }
            for folder, each in self.outcomes.items()
        ]
        return {
            "schema": SCHEMA,
            "verdict": "pass" if self.passed else "fail",
            "exit_code": self.exit_code,
            "program_exit_status": self.captured.exit_status,
            "results": results,
            "problems": self.captured.problems,
            "remarks": self.captured.remarks,
        }

    def to_junit(self) -> str:
        """A suite for each result, and one for what went wrong outside the audits."""
        errors = [str(each) for each in self.outcomes.values() if isinstance(each, InputError)]
        errors += self.captured.problems
        suites = Element("testsuites", name="reid-audit")
        for report in self.reports:
            suites.extend(fromstring(render_junit(report)))
        if errors:
            total = str(len(errors))
            suite = SubElement(suites, "testsuite", name="reid-audit capture", tests=total, errors=total)
            for text in errors:
                case = SubElement(suite, "testcase", classname="reid-audit", name="capture")
                SubElement(case, "error", message=printable(text))
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, "us-ascii").decode()}'


def _exit_code(outcome: Report | InputError) -> int:
    return outcome.exit_code if isinstance(outcome, Report) else EXIT_UNUSABLE


def _verdict(outcome: Report | InputError) -> str:
    if isinstance(outcome, InputError):
        return "ERROR"
    return "PASS" if outcome.passed else "FAIL"


def _sentence(outcome: Report | InputError) -> str:
    if isinstance(outcome, InputError):
        return f"It was saved, but not audited. {outcome}"
    warned = [each.id for each in outcome.checks if each.status == Status.WARNING]
    return f"{outcome.headline} Warnings from {listing(warned)}." if warned else outcome.headline
