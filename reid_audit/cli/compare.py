"""`compare`."""

import io
import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reid_audit.cli.options import with_protocol_options
from reid_audit.cli.progress_bars import show_progress

if TYPE_CHECKING:
    from reid_audit.comparing.comparison import Comparison


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"
    HTML = "html"


_BY_SUFFIX = {".json": Format.JSON, ".md": Format.MARKDOWN, ".tex": Format.LATEX, ".html": Format.HTML}


@with_protocol_options
def compare(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="A B ...", help="Experiments, receipts, JSON reports, or TOML files of published results."
        ),
    ],
    name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="One for each argument, in their order. Runs of one name are one method.",
        ),
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="What to print. By default, the suffix of --out decides.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it to this file.")] = None,
    **options: Any,
) -> None:
    """Make a table of methods by data sets, and test the differences.

    Exits 1 if one is not comparable, or if published figures are impossible.
    """
    from reid_audit.comparing import api
    from reid_audit.support.files import write_text
    from reid_audit.writing.outputs import require_safe_outputs

    show_progress()
    format = format or _BY_SUFFIX.get(out.suffix.lower() if out else "", Format.TERMINAL)
    if out is not None:
        for source in sources:
            require_safe_outputs([out], [source], source if source.is_dir() else None)
    comparison = api.compare(*sources, names=name, **options)
    if out is not None:
        require_safe_outputs([out], comparison.files, None)
        write_text(out, _rendered(comparison, format) + "\n")
    if out is not None or format == Format.TERMINAL:
        from rich.console import Console

        from reid_audit.comparing.rendering.terminal import print_comparison

        print_comparison(comparison, Console(highlight=False))
    else:
        # These formats are read as UTF-8, whatever the console's encoding is.
        typer.echo(_rendered(comparison, format).encode())
    raise typer.Exit(comparison.exit_code)


def _rendered(comparison: "Comparison", format: Format) -> str:
    if format == Format.JSON:
        return json.dumps(comparison.to_dict())
    if format == Format.MARKDOWN:
        from reid_audit.comparing.rendering.markdown import render_markdown

        return render_markdown(comparison)
    if format == Format.LATEX:
        from reid_audit.comparing.rendering.latex import render_latex

        return render_latex(comparison)
    if format == Format.HTML:
        from reid_audit.comparing.rendering.html import render_html

        return render_html(comparison)
    from rich.console import Console

    from reid_audit.comparing.rendering.terminal import print_comparison

    text = io.StringIO()
    print_comparison(comparison, Console(file=text, highlight=False, color_system=None))
    return text.getvalue().rstrip()
