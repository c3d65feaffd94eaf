"""The HTML report: one offline file, with no scripts."""

from functools import cache
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from reid_audit.model.finding import Finding, Row
from reid_audit.report.illustrations import Illustrations
from reid_audit.report.rendering import charts, plain_text
from reid_audit.report.rendering.heat_map import heat_map
from reid_audit.report.rendering.protocol_sentence import protocol_sentence, why_withheld
from reid_audit.report.values import Outcome
from reid_audit.support import wording

_MOST_PAIRS, _MOST_EXAMPLES = 4, 7
# The findings after these show no images.
_MOST_ILLUSTRATED = 30


def render_html(report: Outcome, thumbnails: bool = False) -> str:
    return template("report.html.jinja").render(
        report=report,
        findings=_findings_with_rows(report),
        shown=illustrations(report, thumbnails),
        heat=heat_map(report.breakdowns.get("camera-pairs", [])),
        sentence=protocol_sentence(report),
        withheld=why_withheld(report),
    )


def illustrations(report: Outcome, thumbnails: bool) -> Illustrations:
    rows = [row for _, _, groups in _findings_with_rows(report) for group in groups for row in group]
    return report.illustrate(rows, thumbnails) if report.illustrate else Illustrations()


def _findings_with_rows(report: Outcome) -> list[tuple[str, Finding, list[list[Row]]]]:
    # Only the first trial's rows can be shown.
    at_hand = ("", *(trial.name for trial in report.trials[:1]))
    return [
        (
            check_id,
            finding,
            _shown_rows(finding) if at < _MOST_ILLUSTRATED and finding.trial in at_hand else [],
        )
        for at, (check_id, finding) in enumerate(report.findings())
    ]


def framed(page: str) -> str:
    """For a notebook. The frame keeps the page's styles and the notebook's apart."""
    style = "width:100%;height:48rem;border:1px solid #8884;border-radius:8px;resize:vertical"
    return f'<iframe title="reid-audit report" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'


def _shown_rows(finding: Finding) -> list[list[Row]]:
    """Its first pairs; or else its first rows, as one group."""
    if finding.pairs:
        return [list(pair) for pair in finding.pairs[:_MOST_PAIRS]]
    queries = finding.query[: max(_MOST_EXAMPLES // 2, _MOST_EXAMPLES - len(finding.gallery))]
    rows: list[Row] = [("query", int(row)) for row in queries]
    rows += [("gallery", int(row)) for row in finding.gallery[: _MOST_EXAMPLES - len(rows)]]
    return [rows] if rows else []


@cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("reid_audit_templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else plain_text.printable(value),
    )
    environment.filters |= {"percent": wording.percent, "points": wording.points, "grouped": "{:,}".format}
    environment.globals |= {"text": plain_text, "wording": wording, "charts": charts}
    return environment.get_template(name)
