"""`probe`."""

import json
import os
import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer

from reid_audit.errors import InputError


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"


def probe(
    target: Annotated[
        str,
        typer.Argument(
            metavar="FOLDER | FILE:FUNCTION",
            help="A folder or file to search, or one evaluator, as in utils/metrics.py:eval_func.",
        ),
    ],
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The Python in which your code runs, 3.6 or later.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A value for one of its parameters. Repeatable."),
    ] = None,
    format: Annotated[Format, typer.Option(help="What to print.")] = Format.TERMINAL,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to stop an evaluator.")] = 120,
) -> None:
    """Name your evaluator's conventions and bugs. It runs your code, on crafted inputs."""
    from reid_audit.probing.api import probe_evaluator, probe_folder
    from reid_audit.probing.output import entry_line, folder_summary, lines
    from reid_audit.probing.process import ProbeOptions
    from reid_audit.probing.report import FolderReport, ProbeReport
    from reid_audit.report.rendering.plain_text import printable

    def show(*text: str) -> None:
        if format == Format.TERMINAL:
            print(*map(printable, text), sep="\n", flush=True)

    # The evaluator has a process group of its own, which is stopped only if we exit in an orderly way.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    options = ProbeOptions(python, timeout, dict(map(_setting, settings or [])))
    report: FolderReport | ProbeReport
    if os.path.exists(target):
        entries = []
        for entry in probe_folder(target, options):
            entries.append(entry)
            show(entry_line(entry))
        report = FolderReport(entries)
        show(*folder_summary(report))
    else:
        report = probe_evaluator(target, options)
        show(*lines(report))
    if format == Format.JSON:
        print(json.dumps(report.to_dict()))
    raise typer.Exit(report.exit_code)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError("--set", f"{text!r} has no value", "Write it as in --set mode=SC.")
    return name.strip(), value
