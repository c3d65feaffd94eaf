"""`lock`: audits runs, and records their figures and a receipt for each."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from reid_audit.errors import InputError
from reid_audit.locking import receipt_file
from reid_audit.locking.auditing import Audited, Job, audit_all
from reid_audit.locking.differences import changed_figures, changed_setup
from reid_audit.locking.lock_file import (
    FOLDER_MARK,
    LOCK_FILE,
    OPTIONS,
    RECEIPTS_FOLDER,
    LockedRun,
    as_locked,
    lock_text,
    read_lock,
)
from reid_audit.locking.outcome import LockOutcome, RunOutcome
from reid_audit.metrics.definitions import figures
from reid_audit.model.protocol import flag_name
from reid_audit.support.choices import choose
from reid_audit.support.files import locked, relative_path, require_writable, staged
from reid_audit.support.wording import count, listing


def lock(
    *runs: str | os.PathLike[str], file: str | os.PathLike[str] = LOCK_FILE, **options: Any
) -> LockOutcome:
    """Add these runs to the lock, or renew their entries. With no runs, renew every entry.

    The options, such as `protocol`, are recorded for `verify`. Without any, a run keeps those that it has.
    Nothing is written if a run has errors.
    """
    file = Path(file)
    root, old = file.parent, _entries(file)
    require_writable(file)
    paths = list(dict.fromkeys(relative_path(Path(each), root) for each in runs)) or list(old)
    if not paths:
        raise InputError("lock", "there are no runs to lock", "Give their folders.")
    for path in paths:
        if path.encode(errors="replace").decode() != path:
            raise InputError(path, "its name is not UTF-8, so the lock cannot hold it", "Rename it.")
    given = _recorded_options(options, root)
    jobs = [Job(root, path, given or (old[path].audit_options() if path in old else {})) for path in paths]
    results = audit_all(jobs)
    for audited in results:
        if audited.unusable:
            raise audited.unusable
    outcomes = [_outcome(path, each, old.get(path)) for path, each in zip(paths, results, strict=True)]
    if failed := [each.path for each in outcomes if each.failures]:
        advice = "`reid-audit run` gives the remedies. To accept a finding, waive it in reid-audit.toml."
        return LockOutcome(outcomes, f"Nothing was locked, because of {listing(failed)}. {advice}")
    with locked(root):
        _write(file, jobs, results)
    written = f"{file} and {root / RECEIPTS_FOLDER}"
    return LockOutcome(outcomes, f"Locked {count(len(paths), 'run')}. Commit {written}.")


def _entries(file: Path) -> dict[str, LockedRun]:
    """A file that is no lock is refused here, so it is never replaced."""
    return {run.path: run for run in read_lock(file)} if os.path.lexists(file) else {}


def _recorded_options(options: Mapping[str, Any], root: Path) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        choose(name, OPTIONS, "option", "lock")
        if name == "config":
            given[name] = relative_path(value, root)
        elif isinstance(value, Mapping):
            given[name] = [f"{part}={header}" for part, header in value.items()]
        elif isinstance(value, float):
            given[name] = str(value)
    return given


def _outcome(path: str, audited: Audited, old: LockedRun | None) -> RunOutcome:
    failures = [*audited.crashes, *audited.errors]
    if not failures:
        try:
            receipt_file.parse_receipt(audited.receipt, Path(path))
        except InputError as problem:
            failures.append(f"Its receipt could not be read back, since {problem.cause}.")
    notes = [f"Waived: {listing(audited.waived)}."] if audited.waived else []
    if old and audited.metrics:
        notes += [
            *changed_setup(old, audited.signature, audited.trials),
            *changed_figures(old, audited.metrics),
        ]
    return RunOutcome(path, figures(audited.metrics), failures, notes, bool(audited.crashes))


def _write(file: Path, jobs: Sequence[Job], results: Sequence[Audited]) -> None:
    """Every file is drafted before the first takes its place, and the lock comes last."""
    # It is read again, since another process may have added runs meanwhile.
    entries = _entries(file)
    for job in jobs:
        entries.pop(job.path, None)
    with ExitStack() as drafts:
        draft_of_lock = drafts.enter_context(staged(file))
        for job, audited in zip(jobs, results, strict=True):
            receipt = _receipt_name(file, job.path, {each.receipt.casefold() for each in entries.values()})
            entries[job.path] = _entry(job, audited, receipt)
            target = file.parent / receipt
            if target.is_symlink() or target.is_dir():
                raise InputError(target, "it is a link or a folder, not an earlier receipt", "Remove it.")
            if not _holds(target, audited.receipt):
                drafts.enter_context(staged(target)).write_bytes(receipt_file.packed(audited.receipt))
        draft_of_lock.write_bytes(lock_text(entries.values()).encode(errors="replace"))


def _holds(target: Path, content: bytes) -> bool:
    with suppress(InputError):
        return receipt_file.unpacked(target) == content
    return False


def _receipt_name(file: Path, path: str, taken: Set[str]) -> str:
    """Receipts lie in one flat folder, since a .gitignore that hides `runs/` would hide it there too."""
    parts = [re.sub(r"[^\w.=+-]", "_", part) for part in path.split("/") if part not in ("", ".", "..")]
    # Two locks in one folder may hold one run under two protocols.
    folder = RECEIPTS_FOLDER if file.name == LOCK_FILE else f"{RECEIPTS_FOLDER}/{file.name}"
    stem = FOLDER_MARK.join(parts).lstrip(".")[-80:] or "run"
    name = f"{folder}/{stem}{receipt_file.SUFFIX}"
    if name.casefold() in taken:
        name = f"{folder}/{stem}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}{receipt_file.SUFFIX}"
    return name


def _entry(job: Job, audited: Audited, receipt: str) -> LockedRun:
    return LockedRun(
        path=job.path,
        benchmark=audited.benchmark,
        signature=audited.signature,
        trials=audited.trials,
        receipt=receipt,
        receipt_sha256=hashlib.sha256(audited.receipt).hexdigest(),
        waived=list(audited.waived),
        options={flag_name(name): value for name, value in job.options.items()},
        metrics={name: as_locked(value) for name, value in audited.metrics.items()},
        inputs=dict(audited.inputs),
    )
