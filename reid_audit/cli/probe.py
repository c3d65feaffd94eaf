"""`probe`."""

import json
import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer

from reid_audit.errors import EXIT_FINDINGS, EXIT_PASSED


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"


def probe(
    target: Annotated[
        str, typer.Argument(metavar="FILE:FUNCTION", help="Your evaluator, as in utils/metrics.py:eval_func.")
    ],
    format: Annotated[Format, typer.Option(help="What to print.")] = Format.TERMINAL,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to stop the evaluator.")] = 120,
) -> None:
    """Name your evaluator's conventions and bugs. It runs your code, on crafted inputs."""
    from reid_audit.probing.diagnosis import diagnose
    from reid_audit.probing.output import lines
    from reid_audit.probing.process import observe_in_child
    from reid_audit.report.rendering.plain_text import printable

    # The evaluator has a process group of its own, which only an orderly exit here ends.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    diagnosis = diagnose(target, observe_in_child(target, timeout))
    if format == Format.JSON:
        print(json.dumps(diagnosis.to_dict()))
    else:
        print("\n".join(map(printable, lines(diagnosis))))
    raise typer.Exit(EXIT_PASSED if diagnosis.passed else EXIT_FINDINGS)
