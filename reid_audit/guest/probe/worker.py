"""The child process. It writes one line of JSON per step to a file, which prints cannot disturb."""

import ast
import json
import os
import sys
from importlib.util import find_spec
from typing import Any, Dict, Iterator, List

from .problems import USE_THEIR_PYTHON, Refusal, described


def main(request_file: str, results_file: str) -> None:
    def write(record: Dict[str, Any]) -> None:
        with open(results_file, "a", encoding="utf-8") as lines:
            lines.write(json.dumps(record) + "\n")

    with open(request_file, encoding="utf-8") as file:
        request = json.load(file)
    write({"python": sys.version.split()[0]})
    try:
        if not find_spec("numpy"):
            raise Refusal(f"{sys.executable} has no NumPy", USE_THEIR_PYTHON)
        for record in _found(request) if "find" in request else _observed(request):
            write(record)
    except Refusal as problem:
        write({"stopped": [problem.cause, problem.remedy]})
    except Exception as problem:
        write({"stopped": [f"reading it raises {described(problem)}", "Check the file and its permissions."]})
    # Threads and exit handlers of the user's code must not keep the process alive.
    os._exit(0)


def _found(request: Dict[str, Any]) -> Iterator[Dict[str, Any]]:
    from .finding import find

    return find(request["find"])


def _observed(request: Dict[str, Any]) -> Iterator[Dict[str, Any]]:
    from .calling import observe
    from .cases import read_cases
    from .loading import load

    remarks: List[str] = []
    os.chdir(request["folder"])
    settings = {name: _value(text) for name, text in request["settings"].items()}
    target, method = load(request["file"], request["name"], request["project"], remarks)
    records = observe(
        target, lambda form: read_cases(request["cases"], form), method, settings, request["seconds"]
    )
    yield dict(next(records), remarks=remarks)
    yield from records


def _value(text: str) -> Any:
    """`5`, `True` and `[1, 5]` are read as Python reads them. Anything else is text."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        # Some code compares text with `is`.
        return sys.intern(text)
