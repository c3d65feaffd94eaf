"""The folder through which the program's processes pass what they saw to `capture`.

It holds `events.jsonl`, and a folder of arrays for each call. A call is logged once its folder is complete.
"""

import os
from contextlib import suppress
from functools import wraps
from typing import Any, Callable, Dict, Optional, Set, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

FOLDER = os.environ.get("REID_AUDIT_SPOOL", "")
# Old Pythons name the main script relative to this, and the program may go elsewhere.
STARTED_IN = os.getcwd()
EVENTS_FILE = "events.jsonl"
_process_names: Dict[int, str] = {}
_reported: Set[str] = set()


def log(kind: str, **facts: object) -> None:
    import json

    # Process ids are used again, and a forked child inherits this module.
    process = _process_names.setdefault(os.getpid(), os.urandom(6).hex())
    line = json.dumps({"kind": kind, "process": process, **facts}) + "\n"
    # One write in append mode, so that the lines of several processes do not mix.
    with open(os.path.join(FOLDER, EVENTS_FILE), "ab", buffering=0) as file:
        file.write(line.encode())


def log_once(kind: str, text: str) -> None:
    if text not in _reported:
        _reported.add(text)
        log(kind, text=text)


def new_folder() -> str:
    folder = os.path.join(FOLDER, os.urandom(8).hex())
    os.mkdir(folder)
    return folder


def remove_folder(folder: Optional[str]) -> None:
    import shutil

    if folder is not None:
        shutil.rmtree(folder, ignore_errors=True)


def never_raises(function: Function) -> Function:
    """On an error it returns None, and `capture` reports the error after the program has ended."""

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as problem:
            with suppress(Exception):
                log_once("problem", f"Something could not be recorded ({type(problem).__name__}: {problem}).")
            return None

    return cast(Function, guarded)
