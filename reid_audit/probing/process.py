"""Runs the guest's worker in the chosen Python, under a time limit. Only JSON comes back from it."""

import json
import math
import os
import shutil
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from reid_audit import guest
from reid_audit.errors import InputError
from reid_audit.guest.probe.calling import Record
from reid_audit.guest.probe.cases import FORMS, write_cases
from reid_audit.probing.cases import CraftedCase, crafted_cases
from reid_audit.support.children import run_child

# It loads the guest package alone, so that none of our libraries can hide one of the user's.
_PROGRAM = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib, importlib.util
spec = importlib.util.spec_from_file_location("_reid_audit_guest", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module(spec.name + ".probe.worker").main(*sys.argv[2:])
"""


@dataclass(frozen=True)
class ProbeOptions:
    # An interpreter, or the folder of an environment. None stands for our own.
    python: str | None = None
    timeout: float = 120
    # Values for the evaluator's parameters, as they were typed.
    settings: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError("--timeout", f"it is {self.timeout:g}", "Give a number of seconds above 0.")


def find_in_child(place: str, options: ProbeOptions) -> list[Record]:
    """What `guest.probe.finding.find` yields. Their Python reads the files, since it knows their syntax."""
    with TemporaryDirectory(prefix="reid-audit-") as folder:
        records, code = _run(place, {"find": place}, folder, options)
    if code:
        raise InputError(place, f"reading it {_ending(code)}", "Name the evaluator, as in FILE:FUNCTION.")
    return records


def observe_in_child(
    file: str, name: str, options: ProbeOptions, project: str | None = None
) -> tuple[Record, dict[CraftedCase, Record]]:
    """How the evaluator was called, and what it did on each case.

    With `project`, the folder in which it was found, it runs in a temporary folder, since it may write files.
    """
    target = f"{file}:{name}"
    with TemporaryDirectory(prefix="reid-audit-") as folder:
        cases_file = os.path.join(folder, "cases.npz")
        write_cases(cases_file, {form: crafted_cases(form) for form in FORMS})
        request = {
            "file": os.path.abspath(file) if os.path.isfile(file) else file,
            "name": name,
            "project": os.path.realpath(project or "."),
            "folder": folder if project else ".",
            "cases": cases_file,
            "settings": dict(options.settings),
            "seconds": options.timeout,
        }
        records, code = _run(target, request, folder, options)

    remedy = "Call it from Python to see why. Compiled code may be built for another NumPy."
    if not records:
        raise InputError(target, f"it {_ending(code)} while it is loaded or first called", remedy)
    call, *outcomes = records
    cases = crafted_cases(call["form"])
    unfinished = cases[len(outcomes) :]
    if unfinished and not unfinished[0].is_small:
        raise InputError(target, f"it {_ending(code)} on {unfinished[0]}", remedy)
    outcomes += [{"failure": _ending(code)} for _ in unfinished]
    return call, dict(zip(cases, outcomes, strict=True))


def _run(source: str, request: Record, folder: str, options: ProbeOptions) -> tuple[list[Record], int]:
    python = _interpreter(options.python)
    request_file, results = Path(folder, "request.json"), Path(folder, "results.jsonl")
    request_file.write_text(json.dumps(request), encoding="utf-8")
    results.touch()
    command = [python, "-c", _PROGRAM, guest.__file__, str(request_file), str(results)]
    remedy = "Give the path of Python 3.6 or later. In your own environment, `which python` prints it."
    try:
        code = run_child(command, options.timeout, {"PYTHONDONTWRITEBYTECODE": "1", "MPLBACKEND": "agg"})
    except OSError as problem:
        raise InputError(python, f"it cannot be started: {problem.strerror}", remedy) from problem
    if code is None:
        remedy = "Raise --timeout, or look for an endless loop."
        raise InputError(source, f"it did not finish within {options.timeout:g} s", remedy)
    # What follows the last line break was cut short. The first line only shows that the worker started.
    records: list[Record] = [json.loads(line) for line in results.read_text("utf-8").split("\n")[:-1]]
    if not records:
        raise InputError(python, "it is not Python 3.6 or later", remedy)
    if "stopped" in records[-1]:
        raise InputError(source, *records[-1]["stopped"])
    return records[1:], code


def _interpreter(given: str | None) -> str:
    if given is None:
        return sys.executable
    path = os.path.expanduser(given)
    inside = [os.path.join(path, each) for each in ("bin/python", "Scripts/python.exe", "python.exe")]
    found = next(filter(None, map(shutil.which, [path, *inside])), None)
    if found is None:
        raise InputError(
            "--python", f"{given} is not a program", "Give the path of a Python or of its environment."
        )
    return found


def _ending(code: int) -> str:
    return f"ends its process ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"
