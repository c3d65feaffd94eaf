"""A comparison on the terminal. Everything is printed as `Text`, so nothing in it is read as markup."""

import textwrap

from rich.console import Console
from rich.text import Text

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import comparison_text
from reid_audit.report.rendering.plain_text import printable
from reid_audit.report.rendering.terminal import line_width, print_lines

_STYLES = {"pass": "bold green", "warning": "bold yellow", "error": "bold red"}
_LABEL = 12


def print_comparison(comparison: Comparison, console: Console) -> None:
    width = line_width(console)

    def wrapped(text: str, label: str = "", indent: int = 0, style: str = "") -> list[Text]:
        lines = textwrap.wrap(printable(text), width - indent, break_long_words=False, break_on_hyphens=False)
        return [
            Text.assemble((("" if at else label).ljust(indent), "dim"), (line, style))
            for at, line in enumerate(lines)
        ]

    table = comparison_text.table(comparison, width)
    tone = comparison_text.tone(comparison.pairs)
    lines = [
        *wrapped(comparison_text.headline(comparison), style=_STYLES[tone]),
        Text(),
        *_table(table, width),
        Text(),
    ]
    lines += [line for note in table.notes for line in wrapped(note, style="dim")]
    for section in comparison_text.sections(comparison):
        lines += [Text(), *wrapped(section.title, style=_STYLES[section.tone])]
        lines += [line for label, text in section.lines for line in wrapped(text, f"  {label}", _LABEL)]
    print_lines(lines, console)


def _table(table: comparison_text.Table, width: int) -> list[Text]:
    """Where the names would not fit beside the figures, each stands on a line of its own."""
    header = [Text(f"{each} ", "dim") for each in table.header]
    blocks = [
        [
            [Text.assemble((printable(cell.text), "bold" * cell.best), cell.mark or " ") for cell in row]
            for row in block
        ]
        for block in table.blocks
    ]
    widths = table.widths()
    stacked = sum(widths) > width
    widths[0] = 0 if stacked else widths[0]

    def lines(row: list[Text]) -> list[Text]:
        figures = [
            Text(" " * (size - cell.cell_len)) + cell for size, cell in zip(widths[1:], row[1:], strict=True)
        ]
        if stacked:
            return [*([row[0]] if row is not header else []), Text().join(figures)]
        return [Text().join([row[0], Text(" " * (widths[0] - row[0].cell_len)), *figures])]

    rule = Text("-" * (sum(widths) - 1), "dim")
    return lines(header) + [
        line for block in blocks for line in (rule, *(each for row in block for each in lines(row)))
    ]
