"""`run` and `demo`."""

import json
import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reid_audit.cli.options import ExperimentPath, with_protocol_options
from reid_audit.cli.progress_bars import show_progress
from reid_audit.errors import EXIT_CRASHED, InputError
from reid_audit.model.claim import Claim

if TYPE_CHECKING:
    from reid_audit.reading.opening import Opened
    from reid_audit.report.report import Report

DEFAULT_HTML = Path("reid-audit-report.html")


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    JUNIT = "junit"
    MARKDOWN = "markdown"


def _ids(text: str) -> Any:
    return typer.Option(metavar="ID,...", help=text)


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@with_protocol_options
def run(
    experiment: ExperimentPath,
    claim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="Reported figures, as in mAP=72.31,rank-1=88.12; repeatable. Or a log or JSON file.",
        ),
    ] = None,
    predictions: Annotated[Path | None, _file("Places: score this file of ranked keys.")] = None,
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fail unless this is the benchmark's official split.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Score on a Dask cluster.")] = None,
    format: Annotated[Format, typer.Option(help="What to print.")] = Format.TERMINAL,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also print routine notes, effects and skipped checks.")
    ] = False,
    html: Annotated[
        Path | None, _file(f"Where to write the HTML report. A terminal run writes {DEFAULT_HTML}.")
    ] = None,
    no_html: Annotated[
        bool, typer.Option("--no-html", help="Write no HTML report, even with --html.")
    ] = False,
    thumbnails: Annotated[
        bool, typer.Option("--thumbnails", help="Embed some pictures in the HTML report itself.")
    ] = False,
    per_query: Annotated[Path | None, _file("Write each query's AP and ranks as CSV.")] = None,
    per_image: Annotated[
        Path | None, _file("Write each image's pHash, sharpness and occlusion as CSV.")
    ] = None,
    review: Annotated[
        Path | None, _file("Write the suspected wrong labels as CSV, for `fix --review`.")
    ] = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="error|warning|never", help="What fails the run. [default: error]")
    ] = None,
    require: Annotated[list[str] | None, _ids("Fail if these checks are skipped.")] = None,
    select: Annotated[list[str] | None, _ids("Report only these checks. `explain` lists the ids.")] = None,
    ignore: Annotated[list[str] | None, _ids("Do not report these checks.")] = None,
    **options: Any,
) -> None:
    """Audit an experiment, and verify or explain its claimed figures."""
    from reid_audit.reading.opening import open_experiment

    show_progress()
    options |= {"fail_on": fail_on, "require": require, "select": select, "ignore": ignore}
    options |= {"predictions": predictions, "benchmark": benchmark, "scheduler": scheduler}
    opened = open_experiment(experiment, claim=parse_claim(claim or [], experiment), **options)
    html = None if no_html else html or (DEFAULT_HTML if format == Format.TERMINAL else None)
    report = audit_and_print(opened, format, html, thumbnails, per_query, per_image, verbose, review)
    raise typer.Exit(report.exit_code)


def demo(html: Annotated[Path, _file("Where to write the HTML report.")] = DEFAULT_HTML) -> None:
    """Audit the bundled flawed sample."""
    from importlib.resources import files

    from reid_audit.reading.opening import open_experiment

    show_progress()
    sample = Path(str(files("reid_audit_samples"))) / "flawed"
    opened = open_experiment(sample, config=sample / "reid-audit.toml")
    # The sample's people are drawings, so their pictures may be shown.
    code = audit_and_print(opened, Format.TERMINAL, html, thumbnails=True).exit_code
    if code == EXIT_CRASHED:
        raise typer.Exit(code)
    print("\nThe sample is flawed on purpose.")
    print("To audit your own test script: reid-audit capture -- python test.py")
    print("To audit saved features:       reid-audit run FOLDER")


def parse_claim(texts: list[str], experiment: Path) -> Claim | Path | None:
    if len(texts) == 1:
        for path in (Path(texts[0]), experiment / texts[0]):
            if os.path.isfile(path):
                return path
    written: dict[str, str] = {}
    # A comma separates figures only before a name, since it may be a decimal comma.
    for figure in (each for text in texts for each in re.split(r"[,;]\s*(?=[A-Za-z])", text)):
        name, equals, value = figure.partition("=")
        if not equals:
            raise InputError(
                "--claim", f"{figure!r} is neither NAME=VALUE nor a file", "Write it as --claim mAP=72.3."
            )
        if written.setdefault(name, value) != value:
            raise InputError("--claim", f"{name} is given twice, with different values", "Keep one.")
    return Claim.parse(written, "--claim") if written else None


def audit_and_print(
    opened: "Opened",
    format: Format | None,
    html: Path | None,
    thumbnails: bool,
    per_query: Path | None = None,
    per_image: Path | None = None,
    verbose: bool = False,
    review: Path | None = None,
) -> "Report":
    from reid_audit.pipeline.run import run_audit
    from reid_audit.support.csv_text import csv_text
    from reid_audit.support.files import write_text
    from reid_audit.writing import row_tables
    from reid_audit.writing.outputs import require_safe_outputs
    from reid_audit.writing.review import review_text

    if html is DEFAULT_HTML and not os.access(".", os.W_OK):
        # Nobody asked for this file, so a read-only folder must not fail the run.
        print("The current folder is read-only, so no HTML report was written; see --html.", file=sys.stderr)
        html = None
    outputs = [path for path in (html, per_query, per_image, review) if path]
    require_safe_outputs(outputs, opened.files, opened.folder, review)
    audits, report = run_audit(opened, expects_page=html is not None)
    if review:
        write_text(review, review_text(audits))
    for target, table in ((per_query, row_tables.per_query), (per_image, row_tables.per_image)):
        if target:
            write_text(target, csv_text(row_tables.of_all_trials(table, audits)))
    if format == Format.TERMINAL:
        from rich.console import Console

        from reid_audit.report.rendering import plain_text, terminal

        console = Console(highlight=False)
        terminal.print_report(report, console, verbose)
    elif format:
        typer.echo(_rendered(report, format))
    if html:
        write_text(html, report.to_html(thumbnails, html.parent))
    if format == Format.TERMINAL:
        print(f"\nHTML report: {plain_text.printable(html)}" if html else "")
        terminal.print_closing_line(report, console)
    return report


def _rendered(report: "Report", format: Format) -> str | bytes:
    if format == Format.JUNIT:
        from reid_audit.report.rendering.junit import render_junit

        return render_junit(report)
    if format == Format.MARKDOWN:
        from reid_audit.report.rendering.markdown import render_markdown

        # It is read as UTF-8, whatever the console's encoding is.
        return render_markdown(report).encode()
    return json.dumps(report.to_dict(), allow_nan=False)
