"""What a short report folds into a line: the notes that ask for nothing, and the skipped checks."""

from reid_audit.model.finding import Finding, Status
from reid_audit.report.values import EVALUATOR, CheckOutcome, Outcome

# A remedy that begins like this asks for nothing.
_NOTHING_TO_DO = "Nothing to change"
# Their notes are about the data set, so they are the same in every run on an official split.
_ABOUT_THE_DATA_SET = ("blur", "occlusion", "mislabels", "shortcut", "duplicates", "same-encounter")


def asks_for_something(finding: Finding) -> bool:
    """As in "Nothing to change, if that is what you meant", an "if" leaves a question to the reader."""
    remedy = finding.remedy
    return bool(remedy) and (not remedy.startswith(_NOTHING_TO_DO) or " if " in remedy.lower())


def is_routine(check_id: str, finding: Finding, report: Outcome) -> bool:
    """Whether a correct run normally gives this note."""
    if finding.level != Status.NOTE or check_id in ("claim", EVALUATOR):
        return False
    if report.benchmark and check_id in _ABOUT_THE_DATA_SET and not finding.spares_figure:
        return True
    return bool(finding.remedy) and not asks_for_something(finding)


def checks_of_task(report: Outcome) -> list[CheckOutcome]:
    """Without the checks that are for the other task, unless the user asked for them."""
    return [
        each
        for each in report.checks
        if "applies_to" not in each.details or each.required or each.status != Status.SKIPPED
    ]
