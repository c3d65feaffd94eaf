"""Runs the worker under a time limit. Only JSON comes back from it."""

import json
import math
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from reid_audit.errors import InputError
from reid_audit.probing.calling import Record
from reid_audit.probing.trials import Purpose, crafted_trials


def observe_in_child(target: str, timeout: float) -> list[Record]:
    """What `calling.observe` yields for FILE:FUNCTION."""
    file, _, name = target.rpartition(":")
    # pytest writes FILE::FUNCTION.
    file = file.removesuffix(":")
    if not file or not all(map(str.isidentifier, name.split("."))):
        raise InputError(target, "it is not of the form FILE:FUNCTION", "Write it as in metrics.py:evaluate.")
    if not 0 < timeout < math.inf:
        raise InputError("--timeout", f"it is {timeout:g}", "Give a number of seconds above 0.")
    with TemporaryDirectory(prefix="reid-audit-") as folder:
        results = Path(folder, "results.jsonl")
        results.touch()
        code = _run(
            [sys.executable, "-P", "-m", "reid_audit.probing.worker", file, name, str(results)], timeout
        )
        # What follows the last line break was cut short.
        records: list[Record] = [json.loads(line) for line in results.read_text("utf-8").split("\n")[:-1]]
    if records and "refusal" in records[0]:
        raise InputError(*records[0]["refusal"])
    if code is None:
        remedy = "Raise --timeout, or look for an endless loop or for slow top-level code in the file."
        raise InputError(target, f"it did not finish within {timeout:g} s", remedy)

    unfinished = crafted_trials()[max(len(records) - 1, 0) :]
    ending = f"ends its process ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"
    if unfinished and unfinished[0].purpose not in (Purpose.EXAMPLE, Purpose.SHORT):
        when = f"on an input with {unfinished[0].title}" if records else "while it is loaded or first called"
        remedy = "Call it from Python to see why. Compiled code may be built for another NumPy."
        raise InputError(target, f"it {ending} {when}", remedy)
    return records + [{"failure": ending} for _ in unfinished]


def _run(command: list[str], timeout: float) -> int | None:
    """The exit code, or None if time ran out. Nothing that it started outlives it."""
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        start_new_session=True,
    )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
