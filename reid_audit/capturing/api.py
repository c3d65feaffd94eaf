"""Runs a command, and returns the folders of the evaluations that it made."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reid_audit.capturing.calls import Call, Event, python_versions, read_events
from reid_audit.capturing.figures import with_figures
from reid_audit.capturing.folders import FolderWriter, finish_save
from reid_audit.capturing.program import ending, run_program
from reid_audit.capturing.results import results_of
from reid_audit.errors import InputError
from reid_audit.reading.trials import trial_folders
from reid_audit.support.wording import listing

_OLDEST_PYTHON = (3, 6)
_LOOKED_FOR = (
    "capture looks for a function whose parameters are a matrix or two sets of features, with query and "
    "gallery ids, as in (distmat, q_pids, g_pids), or with lists of positives. Name yours with "
    "--function FILE:NAME; its variables are read too. Or call reid_audit.save, which needs no installing."
)


@dataclass(frozen=True)
class Captured:
    exit_status: int
    folders: list[Path]
    # What went wrong, apart from the audits. Any of them fails the command.
    problems: list[str]
    # Calls that were passed over.
    remarks: list[str]


def capture(
    command: Sequence[str], out: Path, functions: Sequence[str] = (), keep_stdout: bool = True
) -> Captured:
    is_new = not os.path.lexists(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        spool = Path(tempfile.mkdtemp(prefix=".recording-", dir=out))
    except OSError as problem:
        raise InputError(
            out, f"it cannot be written ({problem.strerror})", "Give another --out."
        ) from problem
    is_collected = False
    try:
        status = run_program(command, spool, functions, keep_stdout)
        captured = _collect(status, spool, out, functions)
        is_collected = True
        return captured
    finally:
        # If the folders could not be written, the spool holds the only copy of a long run's scores.
        if is_collected or not any(spool.glob("*/*.npy")):
            shutil.rmtree(spool, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _collect(status: int, spool: Path, out: Path, functions: Sequence[str]) -> Captured:
    events = read_events(spool)
    results = results_of([with_figures(Call(**event)) for event in events["call"]])
    writer = FolderWriter(spool, out, results)
    folders = [writer.write(result) for result in results]
    problems = [event["text"] for event in events["problem"]]
    folders += _saved_folders(events["saved"], spool, problems)
    remarks = [event["text"] for event in events["misfit"]]
    remarks += [f"{each['function']} was left unrecorded: {each['reason']}." for each in events["given-up"]]
    if status:
        kept = " What it had evaluated until then is kept." if folders else ""
        problems.insert(0, f"The program {ending(status)}.{kept}")
    elif not folders and not events["saved"]:
        problems.append(f"No evaluation was seen. {_why_nothing(events, spool, functions)}")
    return Captured(status, folders, list(dict.fromkeys(problems)), list(dict.fromkeys(remarks)))


def _saved_folders(events: list[Event], spool: Path, problems: list[str]) -> list[Path]:
    """The folders that the program gave to `save`. Trial folders are replaced by their parent."""
    folders = []
    for name, event in {event["folder"]: event for event in events}.items():
        try:
            if "arguments" in event:
                finish_save(event, spool)
        except InputError as problem:
            problems.append(f"The call of save for {name} failed: {problem}")
            continue
        folder = Path(name)
        folders.append(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
    parents = {each.parent for each in folders}
    whole = {each for each in parents if (trials := set(trial_folders(each))) and trials <= set(folders)}
    as_results = (
        each.parent if each.parent in whole and each in trial_folders(each.parent) else each
        for each in folders
    )
    return list(dict.fromkeys(as_results))


def _why_nothing(events: dict[str, list[Event]], spool: Path, functions: Sequence[str]) -> str:
    versions = python_versions(spool)
    if not versions:
        return (
            "The command started no Python that capture could reach. It reaches them through PYTHONPATH, so "
            "a script must add to that variable, as in PYTHONPATH=.:$PYTHONPATH, and not use python -I, -E "
            "or -S. For a container or a job queue, run capture inside it."
        )
    if versions[-1] < _OLDEST_PYTHON:
        version = ".".join(map(str, versions[-1]))
        return f"The program ran on Python {version}, and capture needs 3.6. Save the arrays with np.savez."
    if watched := list(dict.fromkeys(event["function"] for event in events["watched"])):
        return f"No call of {listing(watched, joined_by='or')} could be recorded. {_LOOKED_FOR}"
    if functions:
        return (
            f"The program defined no {listing(functions, joined_by='or')}. --function takes a Python "
            "function or method that is not inside another function, as NAME or FILE:NAME."
        )
    return _LOOKED_FOR
