"""`capture`."""

import inspect
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reid_audit.cli import run
from reid_audit.cli.options import Command, with_options
from reid_audit.cli.progress_bars import show_progress
from reid_audit.cli.run import Format
from reid_audit.errors import InputError

if TYPE_CHECKING:
    from reid_audit.capturing.summary import Summary
    from reid_audit.report.report import Report

DEFAULT_OUT = Path("reid-audit-capture")
# What follows the program's name belongs to the program, with or without `--`.
CONTEXT = {"allow_interspersed_args": False}


def _with_options_of_run(command: Command) -> Command:
    return with_options(command, list(inspect.signature(run.run).parameters.values())[1:])


@_with_options_of_run
def capture(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND", help="Your own command, as in: python test.py")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the results.")] = DEFAULT_OUT,
    function: Annotated[
        list[str] | None,
        typer.Option(metavar="[FILE:]NAME", help="Your evaluator, if it is not recognised; repeatable."),
    ] = None,
    **options: Any,
) -> None:
    """Run your program unchanged, and audit each of its evaluations."""
    from reid_audit.capturing.api import capture as run_and_save
    from reid_audit.capturing.summary import Summary

    _require_valid(options)
    captured = run_and_save(command, out, function or [], keep_stdout=options["format"] == Format.TERMINAL)
    several = len(captured.folders) > 1
    if several and options["claim"]:
        problem = "--claim was not used, since there are several results. Give it to: reid-audit run FOLDER"
        captured, options = (
            replace(captured, problems=[*captured.problems, problem]),
            options | {"claim": None},
        )
    show_progress()
    outcomes: dict[Path, Report | InputError] = {}
    for folder in captured.folders:
        try:
            outcomes[folder] = _audit(folder, out, several, **options)
        except InputError as problem:
            outcomes[folder] = problem
    summary = Summary(captured, outcomes)
    _print(summary, options["format"])
    raise typer.Exit(summary.exit_code)


def _require_valid(options: dict[str, Any]) -> None:
    """Checks the options before the program runs, since it may train for hours."""
    from reid_audit.reading.config import read_config
    from reid_audit.reading.options import parse_options

    if config_file := parse_options(**options | {"claim": None}).config_file:
        read_config(config_file)
    # A log that is named as the claim may not exist yet.
    run.parse_claim([each for each in options["claim"] or [] if "=" in each], Path())


def _audit(
    folder: Path,
    out: Path,
    is_one_of_several: bool,
    *,
    claim: list[str] | None,
    format: Format,
    verbose: bool,
    html: Path | None,
    no_html: bool,
    thumbnails: bool,
    per_query: Path | None,
    per_image: Path | None,
    **options: Any,
) -> "Report":
    from reid_audit.capturing.folders import free_path
    from reid_audit.reading.opening import open_experiment

    def own(path: Path | None) -> Path | None:
        """Each result gets its own file, as in report-market1501.html."""
        if path is None or not is_one_of_several or (os.path.exists(path) and not path.is_file()):
            return path
        return path.with_stem(f"{path.stem}-{folder.name}")

    html = own(html) or (
        free_path(out / (folder.name or "report"), ".html") if format == Format.TERMINAL else None
    )
    opened = open_experiment(folder, claim=run.parse_claim(claim or [], folder), **options)
    if format == Format.TERMINAL:
        print()
    shown = format if format in (Format.TERMINAL, Format.MARKDOWN) else None
    return run.audit_and_print(
        opened, shown, None if no_html else html, thumbnails, own(per_query), own(per_image), verbose
    )


def _print(summary: "Summary", format: Format) -> None:
    if format == Format.JSON:
        print(json.dumps(summary.to_dict(), allow_nan=False))
    elif format == Format.JUNIT:
        print(summary.to_junit())
    for line in ["", *summary.lines()]:
        is_for_stdout = format == Format.TERMINAL and not line.startswith("error:")
        print(line, file=sys.stdout if is_for_stdout else sys.stderr)
