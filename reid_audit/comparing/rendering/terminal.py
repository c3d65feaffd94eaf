"""A comparison on the terminal. Everything is printed as `Text`, so nothing in it is read as markup."""

import textwrap

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import grid, sentences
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

    style = _STYLES[sentences.tone(comparison)]
    lines = [line for sentence in sentences.headline(comparison) for line in wrapped(sentence, style=style)]
    for table in grid.grids(comparison, width):
        lines += [Text(), *_table(table, width)]
    lines += [Text(), *(line for note in grid.notes(comparison) for line in wrapped(note, style="dim"))]
    for section in sentences.sections(comparison):
        lines += [Text(), *wrapped(section.title, style=_STYLES[section.tone])]
        lines += [line for label, text in section.lines for line in wrapped(text, f"  {label}", _LABEL)]
    print_lines(lines, console)


def _table(table: grid.Grid, width: int) -> list[Text]:
    """Where the names would not fit beside the figures, each stands on a line of its own."""
    name_width, *widths = table.widths
    titles, start = [], 0
    for title, span in table.data_sets:
        heading = Text(f"{printable(title)} ", "bold")
        widths[start] += max(cell_len(heading.plain) + 2 - sum(widths[start : start + span]), 0)
        size = sum(widths[start : start + span])
        # A rule shows which columns the title spans.
        titles.append((Text.assemble(("-" * (size - heading.cell_len - 3) + " ", "dim"), heading), size))
        start += span
    stacked = name_width + sum(widths) > width
    name_width = 0 if stacked else name_width

    def line(name: str, cells: list[tuple[Text, int]]) -> Text:
        padded = [Text(" " * (size - cell.cell_len)) + cell for cell, size in cells]
        return Text().join([Text(name + " " * (name_width - cell_len(name))), *padded])

    lines = [line("", titles)] if titles else []
    header = [Text(f"{each.title} ", "dim") for each in table.columns]
    lines.append(line("", [*zip(header, widths, strict=True)]))
    for block in table.blocks:
        lines.append(Text("-" * (name_width + sum(widths) - 1), "dim"))
        for name, *cells in block:
            figures = [
                Text.assemble((each.text, "bold" if each.best else ""), each.mark or " ") for each in cells
            ]
            lines += [Text(printable(name.text))] if stacked else []
            lines.append(line("" if stacked else printable(name.text), [*zip(figures, widths, strict=True)]))
    return lines
