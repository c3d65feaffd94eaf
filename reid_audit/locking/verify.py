"""`verify`: holds the receipts, and the runs themselves, to the lock."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from reid_audit.errors import InputError
from reid_audit.locking.differences import changed_figures, changed_inputs, changed_setup
from reid_audit.locking.lock_file import LOCK_FILE, LockedRun, as_locked, read_lock
from reid_audit.locking.outcome import LockOutcome, RunOutcome
from reid_audit.locking.receipt import LIMIT_OF_PROOF
from reid_audit.locking.receipt_file import parse_receipt, unpacked
from reid_audit.metrics.definitions import figures
from reid_audit.support.wording import count, listing

if TYPE_CHECKING:
    from reid_audit.locking.auditing import Audited


def verify(file: str | os.PathLike[str] = LOCK_FILE, *, receipts: bool = False) -> LockOutcome:
    """Audit every locked run again. With `receipts`, recompute the figures from the receipts alone."""
    file = Path(file)
    if not file.exists():
        raise InputError(file, "there is no such lock", "Write one with `reid-audit lock RUN...`.")
    if not (entries := read_lock(file)):
        raise InputError(file, "it holds no runs", "Add some with `reid-audit lock RUN...`.")
    outcomes = [_of_receipt(each, file.parent) for each in entries]
    if not receipts:
        from reid_audit.locking.auditing import Job, audit_all

        results = audit_all([Job(file.parent, each.path, each.audit_options()) for each in entries])
        outcomes = [
            _with_run(outcome, locked, audited, file.parent)
            for outcome, locked, audited in zip(outcomes, entries, results, strict=True)
        ]
    total = count(len(entries), "receipt" if receipts else "run")
    if failed := [each.path for each in outcomes if each.failures]:
        headline = f"FAIL: {len(failed)} of {total} did not match the lock: {listing(failed)}."
        return LockOutcome(outcomes, f"{headline} If a change is meant, run `reid-audit lock` on that run.")
    return LockOutcome(
        outcomes, f"PASS: {total} matched the lock." + (f" {LIMIT_OF_PROOF}" if receipts else "")
    )


def _of_receipt(locked: LockedRun, root: Path) -> RunOutcome:
    """No rounding is allowed for here, so even a small edit of the lock fails."""
    path = root / locked.receipt
    if not os.path.exists(path):
        return RunOutcome(locked.path, failures=[f"Its receipt {locked.receipt} is missing."])
    try:
        content = unpacked(path)
        receipt = parse_receipt(content, path)
    except InputError as problem:
        return RunOutcome(locked.path, failures=[str(problem)], has_damaged_receipt=True)
    failures = []
    if hashlib.sha256(content).hexdigest() != locked.receipt_sha256:
        failures.append(f"{locked.receipt} is not the receipt that was locked.")
    stated = {"signature": locked.signature, "trials": locked.trials, "benchmark": locked.benchmark}
    shown = {
        "signature": receipt.signature,
        "trials": len(receipt.trials),
        "benchmark": receipt.benchmark_title,
    }
    recomputed = {name: as_locked(value) for name, value in receipt.metrics.items()}
    for one, other in ((stated, shown), (locked.metrics, recomputed)):
        failures += [
            f"The lock has {name} {one.get(name, 'none')}, but its receipt gives {other.get(name, 'none')}."
            for name in {**one, **other}
            if one.get(name) != other.get(name)
        ]
    notes = []
    if stored := receipt.stored_metrics:
        notes.append(f"Read from stored values, since ranks alone do not give them: {listing(stored, 12)}.")
    return RunOutcome(locked.path, figures(receipt.metrics), failures, notes)


def _with_run(outcome: RunOutcome, locked: LockedRun, audited: "Audited", root: Path) -> RunOutcome:
    """`outcome` is that of its receipt."""
    outcome = replace(outcome, figures=figures(audited.metrics), notes=[], crashed=bool(audited.crashes))
    if not audited.metrics:
        is_there = os.path.exists(root / locked.path)
        reasons = audited.crashes or [
            f"It cannot be audited. {audited.unusable}" if is_there else "The run is missing."
        ]
        notes = [] if audited.crashes else ["`reid-audit verify --receipts` needs no features."]
        return replace(outcome, failures=[*outcome.failures, *reasons], notes=notes)
    changes = [
        *changed_setup(locked, audited.signature, audited.trials),
        *changed_figures(locked, audited.metrics, audited.rounding),
    ]
    notes = []
    if inputs := changed_inputs(locked, audited.inputs):
        notes.append(f"Changed files: {inputs}." + ("" if changes else " The figures are the same."))
    if not changes and (moved := [*changed_figures(locked, audited.metrics)]):
        notes.append(f"Within rounding: {moved[0]}")
    if waived := [each for each in audited.waived if each not in locked.waived]:
        notes.append(f"Newly waived: {listing(waived)}.")
    errors = [f"New error in {each}" for each in audited.errors]
    failures = [*outcome.failures, *changes, *errors, *audited.crashes]
    return replace(outcome, failures=failures, notes=notes)
