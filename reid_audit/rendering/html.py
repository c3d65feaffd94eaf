"""The HTML report: one offline file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_audit import wording
from reid_audit.rendering import plain_text
from reid_audit.report import Report


def render_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("reid_audit_templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else plain_text.printable(value),
    )
    return environment.get_template("report.html.jinja").render(
        report=report, text=plain_text, wording=wording
    )
