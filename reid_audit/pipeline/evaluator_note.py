"""The first note in the report of a captured result: which evaluator gave its figures."""

from reid_audit.model.finding import Status, note
from reid_audit.reading.capture_note import CaptureNote
from reid_audit.report.values import EVALUATOR, CheckOutcome, ClaimOutcome
from reid_audit.support.wording import listing

DOCUMENTATION = """Where the figures came from.

This note opens the report of a result that `capture` saved. It names your evaluator, the line that called it,
and the deviations under which it gives its figures. It is not a check: it never fails a run, and `--select`,
`--ignore` and waivers do not apply to it."""


def evaluator_note(captured: CaptureNote, claim: ClaimOutcome | None) -> CheckOutcome:
    setting = ", ".join(f"{name}={value!r}" for name, value in captured.setting.items())
    sentences = [
        f"Captured from {listing(captured.evaluators)}, called at {captured.called_at}"
        f"{f' with {setting}' if setting else ''}."
    ]
    if claim and claim.explanations:
        sentences.append(f"The claim comes out under {' + '.join(claim.explanations[0])}.")
    if len(captured.epochs) > 1:
        sentences.append(f"These are the scores of the last of {len(captured.epochs)} calls.")
    details = {"evaluators": captured.evaluators, "setting": captured.setting, "epochs": captured.epochs}
    finding = note(" ".join([*sentences, *captured.remarks]), details=details)
    return CheckOutcome(EVALUATOR, "Where the figures came from.", Status.NOTE, [finding], "", {}, False)
