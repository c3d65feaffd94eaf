"""The terminal report. Everything is printed as `Text`, so nothing in it is read as markup."""

import textwrap
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from reid_audit.metrics.definitions import headline_names
from reid_audit.model.finding import Finding, Status
from reid_audit.report.rendering import plain_text
from reid_audit.report.rendering.folding import checks_of_task, is_routine
from reid_audit.report.rendering.plain_text import effect_text, printable
from reid_audit.report.values import Effects, Outcome
from reid_audit.support.wording import points

STYLES = {
    Status.CRASHED: "bold magenta",
    Status.ERROR: "bold red",
    Status.WARNING: "bold yellow",
    Status.WAIVED: "bold blue",
    Status.NOTE: "bold cyan",
}
_NARROWEST, _WIDEST = 40, 120
_LABEL = 8
Lines = Iterator[Text]


def print_report(report: Outcome, console: Console, verbose: bool = False) -> None:
    """All but the closing line, which follows the names of any files written."""
    width = line_width(console)
    badge = Text(" PASS ", "bold reverse green") if report.passed else Text(" FAIL ", "bold reverse red")
    findings = [each for each in report.findings() if verbose or not is_routine(*each, report)]
    # The effects of repairs and strict rules already stand beside their findings.
    tables = {kind: each for kind, each in report.effects.items() if verbose or kind == "claim"}
    ending = [
        *(line for each in plain_text.breakdown_lines(report, verbose) for line in _titled(*each, width)),
        *_skipped(report, width, verbose),
        *(
            [Text(), Text("Signature, which --protocol takes back:", "dim")]
            if verbose
            else _folded(report, width)
        ),
        # Alone on its line and unwrapped, so that it can be copied.
        Text(printable(report.audited.signature)),
    ]
    blocks = [
        list(_inputs(report, width)),
        list(_wrapped(Text.assemble(badge, " "), report.headline, width, "bold")),
        list(_figures(report, width, verbose)),
        *(list(_finding(*each, report, width, verbose)) for each in findings),
        *(list(_effects(kind, effects, width)) for kind, effects in tables.items()),
        ending,
    ]
    print_lines([line for block in blocks if block for line in (Text(), *block)][1:], console)


def line_width(console: Console) -> int:
    return min(max(console.width, _NARROWEST), _WIDEST)


def print_lines(lines: list[Text], console: Console) -> None:
    for line in lines:
        line.rstrip()
        console.print(line, soft_wrap=True)


def print_closing_line(report: Outcome, console: Console) -> None:
    style = "bold green" if report.passed else "bold red"
    console.print(Text(plain_text.closing_line(report), style), soft_wrap=True)


def _wrapped(label: Text | str, text: str, width: int, style: str = "", indent: int | None = None) -> Lines:
    """Text after a label, with later lines indented. Paths and flags are never broken."""
    indent = len(label) if indent is None else indent
    lines = textwrap.wrap(
        printable(text),
        width,
        initial_indent=" " * len(label),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    yield Text.assemble(label, (lines[0][len(label) :] if lines else "", style))
    yield from (Text(line, style) for line in lines[1:])


def _titled(title: str, text: str, width: int) -> Lines:
    return _wrapped(Text(f"{title}: ", "bold"), text, width, indent=2)


def _inputs(report: Outcome, width: int) -> Lines:
    rows = plain_text.input_rows(report)
    unused = rows.pop("not used", "")
    sides = {side: rows.pop(side) for side in ("query", "gallery") if side in rows}
    yield Text(printable(report.experiment), "dim")
    for side, parts in sides.items():
        yield from _wrapped(Text(f"  {side}: ", "dim"), parts, width, "dim", indent=4)
    if rows:
        yield from _wrapped(
            "  ", "; ".join(f"{part}: {name}" for part, name in rows.items()), width, "dim", 4
        )
    if unused:
        yield from _wrapped("  not used: ", unused, width, indent=4)


def _figures(report: Outcome, width: int, verbose: bool) -> Lines:
    """A narrow terminal moves a remark to the next line, and never cuts a figure."""
    names, rows = plain_text.figure_rows(report)
    if not names:
        return
    if not verbose:
        # The headline says that there is no claim. A strict figure that is withheld keeps its row.
        rows = [row for row in rows if any(row[1]) or row[2].startswith("withheld")]
    # With many metrics, as places have, the table continues below.
    sizes = [max(len(name), 6) + 1 for name in names]
    per_line = len(names) if 7 + sum(sizes) <= width else max((width - 7) // max(sizes), 1)
    for start in range(0, len(names), per_line):
        part = slice(start, start + per_line)
        widths = sizes[part]
        yield Text(" " * 7 + "".join(map(str.rjust, names[part], widths)), "dim")
        for label, cells, remark in rows:
            numbers = "".join(map(str.rjust, cells[part], widths)) if any(cells[part]) else ""
            line = Text(f"{label:<7}{numbers}", "bold" if label == "audited" else "")
            if not start and (not numbers or len(line) + 2 + len(remark) <= width):
                yield from _wrapped(line + "  ", remark, width, "dim")
            elif numbers:
                yield line
                yield from () if start else _wrapped(" " * 9, remark, width, "dim")


def _finding(check_id: str, finding: Finding, report: Outcome, width: int, verbose: bool) -> Lines:
    yield Text.assemble(
        (finding.level.value.ljust(_LABEL), STYLES[finding.level]),
        (printable(check_id), "bold"),
        (f"  {effect_text(finding, report)}", "dim"),
    )
    yield from _wrapped("  ", finding.message, width)
    if verbose or finding.level != Status.NOTE:
        if rows := plain_text.rows_text(finding):
            yield from _wrapped("  ", f"At {rows}.", width, "dim")
        if remedy := plain_text.remedy_text(finding):
            yield from _wrapped("  ", remedy, width, "green")


def _effects(kind: str, effects: Effects, width: int) -> Lines:
    names = headline_names(effects.together)
    widths = [max(len(name), 6) + 1 for name in names]
    yield Text(f"{plain_text.EFFECT_TITLES[kind]}, in points from audited", "bold")
    yield Text("".join(map(str.rjust, names, widths)), "dim")
    for name, title, effect in plain_text.effect_rows(effects):
        numbers = "".join(map(str.rjust, (points(effect[each]) for each in names), widths))
        yield from _wrapped(f"{numbers}  ", f"{name}: {title}" if title else name, width)


def _skipped(report: Outcome, width: int, verbose: bool) -> Lines:
    for checks, reason in plain_text.skipped_by_reason(report):
        if verbose or checks[0].required:
            label = Text("required ", "bold red") if checks[0].required else Text("skipped ", "dim")
            names = ", ".join(each.id for each in checks)
            yield from _wrapped(Text.assemble(label), f"{names}: {reason}", width, "dim")


def _folded(report: Outcome, width: int) -> Lines:
    """Names what only `--verbose` prints. Which benchmark this is, and how it is scored, is said in full."""
    routine = [each for each in report.findings() if is_routine(*each, report)]
    sentences = [finding.message for check_id, finding in routine if check_id == "benchmark"]
    folded = {
        "Normal here": sorted({check_id for check_id, _ in routine} - {"benchmark"}),
        "Skipped": [each.id for each in checks_of_task(report) if each.skipped and not each.required],
    }
    sentences += [f"{title}: {', '.join(ids)}." for title, ids in folded.items() if ids]
    if any(folded.values()):
        sentences.append("See --verbose.")
    if sentences:
        yield from _wrapped("", " ".join(sentences), width, "dim")
