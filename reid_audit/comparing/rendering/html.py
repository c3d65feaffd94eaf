"""A comparison as one offline HTML page, in the report's style."""

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import grid, sentences
from reid_audit.report.rendering.html import template

# About how many characters fit across the page.
_PAGE = 120


def render_html(comparison: Comparison) -> str:
    return template("comparison.html.jinja").render(
        entries=comparison.entries,
        headline=sentences.headline(comparison),
        tone=sentences.tone(comparison),
        grids=grid.grids(comparison, _PAGE),
        notes=list(grid.notes(comparison)),
        sections=list(sentences.sections(comparison)),
    )
