"""The command line: parses, calls, prints. Commands import what they need, so that `--help` is instant."""

import gc
import sys
import traceback

import typer

from reid_audit.cli import capture, compare, explain, fix, init, lock, probe, run
from reid_audit.cli.streams import guard_streams
from reid_audit.errors import EXIT_CRASHED, EXIT_UNUSABLE, InputError

app = typer.Typer(
    help="Audit re-identification results: find evaluation mistakes, recompute mAP, "
    "explain the claimed number.\n\n"
    "Exit codes: 0 passed, 1 findings, 2 unusable input, 3 a crash.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings=capture.CONTEXT)(capture.capture)
for command in (
    run.run,
    run.demo,
    fix.fix,
    probe.probe,
    compare.compare,
    lock.lock,
    lock.verify,
    init.init,
    explain.explain,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"reid-audit {version('reid-audit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    guard_streams()
    # Reading labels makes many small lists, and no cycles. Looking for cycles that often is slow.
    gc.set_threshold(50_000)
    try:
        app(prog_name="reid-audit")
    except InputError as problem:
        from reid_audit.report.rendering.plain_text import printable

        print(
            f"error: {printable(problem.source)}: "
            f"{printable(problem.cause).rstrip('.')}.\n{printable(problem.remedy)}",
            file=sys.stderr,
        )
        sys.exit(EXIT_UNUSABLE)
    except Exception:
        traceback.print_exc()
        print("reid-audit crashed. This is a bug; please report it with the text above.", file=sys.stderr)
        sys.exit(EXIT_CRASHED)
