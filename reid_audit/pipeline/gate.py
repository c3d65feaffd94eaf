"""Decides each check's status, and whether the run passes."""

from collections.abc import Sequence
from dataclasses import replace

from reid_audit.errors import EXIT_CRASHED, EXIT_FINDINGS, EXIT_PASSED, InputError
from reid_audit.model.finding import Finding, Status, warning
from reid_audit.model.settings import Gate
from reid_audit.report.values import CheckOutcome
from reid_audit.support.choices import choose

_QUIET = (Status.PASS, Status.SKIPPED)
_WAIVABLE = (Status.NOTE, Status.WARNING, Status.ERROR)


def judge(
    check_id: str, summary: str, findings: Sequence[Finding], gate: Gate, undecided: bool
) -> CheckOutcome:
    """One check's outcome.

    `undecided` means that it ran but could not tell; `require` counts that as a skip.
    """
    # One part of a check may be for the other task, while the rest runs.
    findings = [each for each in findings if "applies_to" not in each.details] or findings
    skipped = bool(findings) and all(each.level == Status.SKIPPED for each in findings)
    findings = sorted(_with_waivers(check_id, findings, gate), key=lambda each: -each.level.gravity)
    status = findings[0].level if findings else Status.PASS
    unmet = check_id in gate.require and (skipped or undecided)
    failing = [Status.CRASHED, Status.ERROR]
    if gate.fail_on == "warning":
        failing.append(Status.WARNING)
    quiet = [each for each in findings if each.level in _QUIET]
    return CheckOutcome(
        check_id,
        summary,
        status,
        [each for each in findings if each.level not in _QUIET],
        remark=" ".join(dict.fromkeys(each.message for each in quiet if each.message)),
        details={name: value for each in quiet for name, value in each.details.items()},
        fails=unmet or status in failing,
        is_unmet=unmet,
        skipped=skipped,
        required=check_id in gate.require,
    )


def exit_code(checks: Sequence[CheckOutcome], only_reports: bool) -> int:
    """With `only_reports`, it is 0 unless a check crashed, or a required one could not run."""
    if any(each.status == Status.CRASHED for each in checks):
        return EXIT_CRASHED
    has_failed = any(each.is_unmet or (each.fails and not only_reports) for each in checks)
    return EXIT_FINDINGS if has_failed else EXIT_PASSED


def _with_waivers(check_id: str, findings: Sequence[Finding], gate: Gate) -> list[Finding]:
    judged = list(findings)
    for waiver in gate.waivers:
        if waiver.check != check_id:
            continue
        covered = [
            at
            for at, each in enumerate(findings)
            if each.level in _WAIVABLE and waiver.containing in each.message
        ]
        for at in covered:
            details = {
                **findings[at].details,
                "waived": {"level": findings[at].level.value, "reason": waiver.reason},
            }
            judged[at] = replace(
                findings[at], level=Status.WAIVED, remedy=f"Waived: {waiver.reason}", details=details
            )
        if not covered:
            judged.append(
                warning(
                    f'The waiver "{waiver.reason}" is unused: nothing matches it.',
                    "Remove it from the config.",
                )
            )
    return judged


def require_known_checks(gate: Gate, known: set[str]) -> None:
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
