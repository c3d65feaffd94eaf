"""`compare`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from reid_audit.cli.options import with_protocol_options
from reid_audit.cli.progress_bars import show_progress


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"
    HTML = "html"


@with_protocol_options
def compare(
    sources: Annotated[
        list[Path], typer.Argument(metavar="A B ...", help="Experiments, or papers' TOML files.")
    ],
    name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="One for each argument, in their order. Runs of one name are seeds of a method.",
        ),
    ] = None,
    format: Annotated[Format, typer.Option(help="What to print.")] = Format.TERMINAL,
    **options: Any,
) -> None:
    """Compare runs and papers with the first. Exits 1 if one is not comparable."""
    from reid_audit.comparing import api

    show_progress()
    comparison = api.compare(*sources, names=name, **options)
    if format == Format.TERMINAL:
        from rich.console import Console

        from reid_audit.comparing.rendering.terminal import print_comparison

        print_comparison(comparison, Console(highlight=False))
    elif format == Format.JSON:
        print(json.dumps(comparison.to_dict()))
    elif format == Format.MARKDOWN:
        from reid_audit.comparing.rendering.markdown import render_markdown

        # Markdown and HTML are read as UTF-8, whatever the console's encoding is.
        typer.echo(render_markdown(comparison).encode())
    elif format == Format.LATEX:
        from reid_audit.comparing.rendering.latex import render_latex

        print(render_latex(comparison))
    else:
        from reid_audit.comparing.rendering.html import render_html

        typer.echo(render_html(comparison).encode())
    raise typer.Exit(comparison.exit_code)
