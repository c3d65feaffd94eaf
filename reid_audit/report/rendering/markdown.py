"""Markdown for a job summary or a comment on a merge request."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from reid_audit.metrics.definitions import headline_names
from reid_audit.report.rendering import plain_text
from reid_audit.report.values import Outcome
from reid_audit.support.wording import points

# What can begin markup, a link, a mention or mathematics within a line. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|@(?!\d)|(?<!\w)@|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def render_markdown(report: Outcome) -> str:
    return "\n\n".join(filter(None, _blocks(report)))


def _blocks(report: Outcome) -> Iterator[str]:
    yield f"## reid-audit: {'PASS' if report.passed else 'FAIL'}"
    yield f"**{escaped(report.headline)}**"
    inputs = "; ".join(f"{part}: {name}" for part, name in plain_text.input_rows(report).items())
    yield escaped(f"Read from {report.experiment} ({inputs}).")
    names, rows = plain_text.figure_rows(report)
    if names:
        yield _table(["", *names, ""], [[label, *cells, remark] for label, cells, remark in rows], len(names))
    if findings := report.findings():
        yield "### Findings"
    for check_id, finding in findings:
        effect, rows_text = plain_text.effect_text(finding, report), plain_text.rows_text(finding)
        title = f"- **{finding.level.value}: {escaped(check_id)}**{f' ({effect})' if effect else ''}."
        parts = [finding.message, rows_text and f"At {rows_text}.", plain_text.remedy_text(finding)]
        yield " ".join([title, *map(escaped, filter(None, parts))])
    for kind, effects in report.effects.items():
        names = headline_names(effects.together)
        yield _table(
            [f"{plain_text.EFFECT_TITLES[kind]}, in points from audited", *names],
            [
                [f"{name}: {title}" if title else name, *(points(effect[each]) for each in names)]
                for name, title, effect in plain_text.effect_rows(effects)
            ],
            len(names),
        )
    breakdowns = plain_text.breakdown_lines(report)
    yield _section("Breakdowns", (f"**{title}:** {escaped(line)}" for title, line in breakdowns))
    yield _section(
        "Skipped",
        (
            f"**{escaped(', '.join(each.id for each in checks))}**{' (required)' * checks[0].required}: "
            f"{escaped(reason)}"
            for checks, reason in plain_text.skipped_by_reason(report)
        ),
    )
    yield f"Signature:\n\n```text\n{plain_text.printable(report.audited.signature)}\n```"
    yield plain_text.closing_line(report)


def _section(title: str, items: Iterable[str]) -> str:
    body = "\n".join(f"- {item}" for item in items)
    return body and f"### {title}\n\n{body}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: int) -> str:
    """The first column is text, and the next `numbers` are figures."""
    rule = ["---:" if 0 < at <= numbers else "---" for at in range(len(header))]
    lines = [map(escaped, header), rule, *(map(escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def escaped(text: str) -> str:
    pieces = plain_text.code_pieces(text)
    pieces[::2] = [html.escape(_MARKUP.sub(r"\\\g<0>", each), quote=False) for each in pieces[::2]]
    return "".join(pieces)
