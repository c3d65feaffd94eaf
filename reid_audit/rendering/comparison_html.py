"""A comparison as one offline HTML page, in the report's style."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_audit.comparing.comparison import Comparison
from reid_audit.rendering import comparison_text
from reid_audit.rendering.plain_text import printable

# About how many characters fit across the page.
_PAGE = 120


def render_html(comparison: Comparison) -> str:
    environment = Environment(
        loader=PackageLoader("reid_audit_templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=printable,
    )
    return environment.get_template("comparison.html.jinja").render(
        entries=comparison.entries,
        headline=comparison_text.headline(comparison),
        tone=comparison_text.tone([each.comparable for each in comparison.pairs]),
        table=comparison_text.table(comparison, _PAGE),
        sections=list(comparison_text.sections(comparison)),
    )
