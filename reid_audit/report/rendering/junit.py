"""JUnit XML: one test case for each check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from reid_audit.model.finding import Finding, Status
from reid_audit.report.rendering.plain_text import (
    closing_line,
    effect_text,
    printable,
    remedy_text,
    rows_text,
)
from reid_audit.report.values import CheckOutcome, Outcome


def render_junit(report: Outcome) -> str:
    cases = [_case(each, report) for each in report.checks]
    counts = {"tests": str(len(cases))} | {
        total: str(sum(case.find(tag) is not None for case in cases))
        for total, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items()
    }
    suites = Element("testsuites", counts, name="reid-audit")
    suite = SubElement(suites, "testsuite", counts, name=printable(f"reid-audit {report.experiment}"))
    properties = SubElement(suite, "properties")
    facts = {"verdict": report.headline, "signature": report.audited.signature, **report.audited.metrics}
    for name, value in facts.items():
        SubElement(properties, "property", name=name, value=printable(value))
    suite.extend(cases)
    SubElement(suite, "system-out").text = f"{printable(report.headline)}\n{closing_line(report)}"
    indent(suites)
    # ASCII, so that the encoding of standard output cannot spoil it.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, "us-ascii").decode()}'


def _case(check: CheckOutcome, report: Outcome) -> Element:
    case = Element("testcase", classname="reid-audit", name=printable(check.id))
    text = "\n\n".join(
        filter(None, [*(_text(each, report) for each in check.findings), printable(check.remark)])
    )
    if check.fails:
        is_unmet = check.required and check.skipped
        message = f"Required, but skipped. {check.remark}" if is_unmet else check.findings[0].message
        tag = "error" if check.status == Status.CRASHED else "failure"
        SubElement(case, tag, type=check.status.value, message=printable(message)).text = text
        return case
    if check.skipped:
        SubElement(case, "skipped", message=printable(check.remark))
    if text:
        SubElement(case, "system-out").text = text
    return case


def _text(finding: Finding, report: Outcome) -> str:
    lines = [
        f"{finding.level.value}: {finding.message}",
        effect_text(finding, report),
        rows_text(finding),
        remedy_text(finding),
    ]
    return "\n".join(printable(line) for line in lines if line)
