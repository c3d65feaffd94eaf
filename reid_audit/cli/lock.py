"""`lock` and `verify`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reid_audit.cli.options import with_protocol_options
from reid_audit.cli.progress_bars import show_progress

if TYPE_CHECKING:
    from reid_audit.locking.outcome import LockOutcome


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"


LockPath = Annotated[
    Path, typer.Option("--lock", metavar="FILE", help="The lock. Its receipts lie beside it.")
]
FormatOption = Annotated[Format, typer.Option(help="What to print.")]
_LOCK_FILE = Path("reid-audit.lock")


@with_protocol_options
def lock(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RUN...", help="Experiments to add or renew. By default, all locked runs."),
    ] = None,
    file: LockPath = _LOCK_FILE,
    format: FormatOption = Format.TERMINAL,
    **options: Any,
) -> None:
    """Record runs' figures and receipts, for verify. Exits 1 if a run has errors."""
    from reid_audit.locking.lock import lock as lock_runs

    show_progress()
    _finish(lock_runs(*runs or (), file=file, **options), format)


def verify(
    receipts: Annotated[
        bool, typer.Option("--receipts", help="Recompute the figures from the receipts, with no features.")
    ] = False,
    file: LockPath = _LOCK_FILE,
    format: FormatOption = Format.TERMINAL,
) -> None:
    """Check that the locked runs still give their figures. Exits 1 if one has changed."""
    from reid_audit.locking.verify import verify as verify_runs

    show_progress()
    _finish(verify_runs(file, receipts=receipts), format)


def _finish(outcome: "LockOutcome", format: Format) -> None:
    from reid_audit.locking.rendering import render_markdown, render_text

    if format == Format.JSON:
        print(json.dumps(outcome.to_dict()))
    elif format == Format.MARKDOWN:
        typer.echo(render_markdown(outcome).encode())
    else:
        print(render_text(outcome))
    raise typer.Exit(outcome.exit_code)
