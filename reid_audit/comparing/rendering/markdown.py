"""A comparison as Markdown."""

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import comparison_text
from reid_audit.report.rendering.markdown import escaped


def render_markdown(comparison: Comparison) -> str:
    table = comparison_text.table(comparison)
    rows = [[*map(escaped, table.header)], ["---", *["---:"] * (len(table.header) - 1)]]
    for at, block in enumerate(table.blocks):
        # Markdown has no rule within a table.
        rows += [[""] * len(table.header)] if at else []
        rows += [[_cell(cell) for cell in row] for row in block]
    parts = [
        f"## {escaped(comparison_text.headline(comparison))}",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        " ".join(map(escaped, table.notes)),
    ]
    for section in comparison_text.sections(comparison):
        items = (
            f"- **{label}:** {escaped(text)}" if label else f"  - {escaped(text)}"
            for label, text in section.lines
        )
        parts += [f"### {escaped(section.title)}", "\n".join(items)]
    return "\n\n".join(parts)


def _cell(cell: comparison_text.Cell) -> str:
    return (f"**{escaped(cell.text)}**" if cell.best else escaped(cell.text)) + escaped(cell.mark)
