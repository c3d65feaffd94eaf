"""A comparison as one offline HTML page, in the report's style."""

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import comparison_text
from reid_audit.report.rendering.html import template

# About how many characters fit across the page.
_PAGE = 120


def render_html(comparison: Comparison) -> str:
    return template("comparison.html.jinja").render(
        entries=comparison.entries,
        headline=comparison_text.headline(comparison),
        tone=comparison_text.tone(comparison.pairs),
        table=comparison_text.table(comparison, _PAGE),
        sections=list(comparison_text.sections(comparison)),
    )
