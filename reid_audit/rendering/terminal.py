"""The terminal report. Everything is printed as `Text`, so nothing in it is read as markup."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from reid_audit.finding import Status
from reid_audit.rendering.plain_text import (
    EFFECT_TITLES,
    closing_line,
    effect_text,
    figure_rows,
    printable,
    rows_text,
)
from reid_audit.report import Effects, Report
from reid_audit.wording import headline_names, points

STYLES = {
    Status.CRASHED: "bold magenta",
    Status.ERROR: "bold red",
    Status.WARNING: "bold yellow",
    Status.WAIVED: "bold blue",
    Status.NOTE: "bold cyan",
}


def print_report(report: Report, console: Console) -> None:
    """All but the closing line, which follows the names of any files written."""
    inputs = "; ".join(f"{part}: {name}" for part, name in report.inputs.items())
    console.print(Text(printable(f"{report.experiment} ({inputs})"), "dim"))
    badge = (" PASS ", "bold reverse green") if report.passed else (" FAIL ", "bold reverse red")
    console.print(Text.assemble("\n", badge, " ", (printable(report.headline), "bold"), "\n"))
    _print_figures(report, console)
    for check_id, finding in report.findings():
        title = Text.assemble("\n", (f"{finding.level.value:<8}", STYLES[finding.level]), (check_id, "bold"))
        console.print(title.append(f"  {effect_text(finding, report)}".rstrip(), "dim"))
        _print_indented(console, finding.message)
        if finding.level != Status.NOTE:
            if rows := rows_text(finding):
                _print_indented(console, f"Rows: {rows}.", "dim")
            _print_indented(
                console,
                finding.remedy if finding.level == Status.WAIVED else f"Remedy: {finding.remedy}",
                "green",
            )
    for kind, effects in report.effects.items():
        console.print()
        console.print(_effects_table(EFFECT_TITLES[kind], effects))
    if skipped := [each for each in report.checks if each.status == Status.SKIPPED]:
        console.print()
        table = Table.grid(padding=(0, 1))
        for each in skipped:
            label = Text("required", "bold red") if each.fails else Text("skipped", "dim")
            table.add_row(label, Text(each.id), Text(printable(each.remark), "dim"))
        console.print(table)
    # Unwrapped, so that it can be copied.
    console.print(Text.assemble("\n", ("signature ", "dim"), report.audited.signature), soft_wrap=True)


def print_closing_line(report: Report, console: Console) -> None:
    console.print(Text(closing_line(report), "bold green" if report.passed else "bold red"), soft_wrap=True)


def _print_figures(report: Report, console: Console) -> None:
    """By hand, so that a narrow terminal wraps a remark and never cuts a figure."""
    names, rows = figure_rows(report)
    widths = [max(len(name), 6) for name in names]
    console.print(
        Text(
            " " * 7 + "".join(f" {name:>{width}}" for name, width in zip(names, widths, strict=True)), "dim"
        ),
        soft_wrap=True,
    )
    for label, cells, remark in rows:
        numbers = (
            "".join(f" {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
            if any(cells)
            else ""
        )
        console.print(
            Text.assemble(
                (f"{label:<7}{numbers}", "bold" if label == "audited" else ""), (f"  {remark}", "dim")
            ),
            soft_wrap=True,
        )


def _print_indented(console: Console, text: str, style: str = "") -> None:
    console.print(Padding(Text(printable(text), style), (0, 0, 0, 2), expand=False))


def _effects_table(title: str, effects: Effects) -> Table:
    names = headline_names(effects.together)
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(Text(f"{title}, in points from audited"), overflow="fold")
    for name in names:
        table.add_column(name, justify="right", no_wrap=True)
    rows = [(f"{each.id}: {each.title}", each.effect) for each in effects.changes]
    rows += (
        [("all together", effects.together), ("interaction", effects.interaction)] if len(rows) > 1 else []
    )
    for label, effect in rows:
        table.add_row(
            Padding(Text(printable(label)), (0, 0, 0, 2)), *(points(effect[name]) for name in names)
        )
    return table
