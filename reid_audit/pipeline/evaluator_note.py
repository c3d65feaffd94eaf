"""Opens the report of a captured result with the evaluator that its figures came from."""

from dataclasses import replace

from reid_audit.model.finding import Status, note
from reid_audit.reading.capture_note import CaptureNote
from reid_audit.report.report import Report
from reid_audit.report.values import EVALUATOR, CheckOutcome
from reid_audit.support.wording import listing


def with_evaluator(report: Report, captured: CaptureNote) -> Report:
    setting = ", ".join(f"{name}={value!r}" for name, value in captured.setting.items())
    sentences = [
        f"Captured from {listing(captured.evaluators)}, called at {captured.called_at}"
        f"{f' with {setting}' if setting else ''}."
    ]
    if report.claim and report.claim.explanations:
        sentences.append(f"The claim comes out under {' + '.join(report.claim.explanations[0])}.")
    if len(captured.epochs) > 1:
        sentences.append(f"These are the scores of the last of {len(captured.epochs)} calls.")
    details = {"evaluators": captured.evaluators, "setting": captured.setting, "epochs": captured.epochs}
    finding = note(" ".join([*sentences, *captured.remarks]), details=details)
    outcome = CheckOutcome(EVALUATOR, "Where the figures came from.", Status.NOTE, [finding], "", {}, False)
    return replace(report, checks=[outcome, *report.checks])
