"""`probe`."""

import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer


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
    """Run your evaluator on crafted inputs, and name its conventions and bugs."""
    from reid_audit.probing.diagnosis import diagnose
    from reid_audit.probing.output import json_text, lines
    from reid_audit.probing.process import observe_in_child
    from reid_audit.rendering.plain_text import printable

    # The evaluator has a process group of its own, which only an orderly exit here ends.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    diagnosis = diagnose(target, observe_in_child(target, timeout))
    print(json_text(diagnosis) if format == Format.JSON else "\n".join(map(printable, lines(diagnosis))))
    raise typer.Exit(0 if diagnosis.passed else 1)
