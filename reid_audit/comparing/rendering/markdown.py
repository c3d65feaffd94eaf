"""A comparison as Markdown."""

from reid_audit.comparing.comparison import Comparison
from reid_audit.comparing.rendering import grid, sentences
from reid_audit.report.rendering.markdown import escaped


def render_markdown(comparison: Comparison) -> str:
    first, *others = map(escaped, sentences.headline(comparison))
    parts = [f"## {first}", *others, *map(_table, grid.grids(comparison))]
    parts.append(" ".join(map(escaped, grid.notes(comparison))))
    for section in sentences.sections(comparison):
        items = (
            f"- **{label}:** {escaped(text)}" if label else f"  - {escaped(text)}"
            for label, text in section.lines
        )
        parts += [f"### {escaped(section.title)}", "\n".join(items)]
    return "\n\n".join(parts)


def _table(table: grid.Grid) -> str:
    # Markdown has no headings that span columns, and no rule within a table.
    header = ["", *(escaped(f"{each.data_set} {each.title}".strip()) for each in table.columns)]
    rows = [header, ["---", *["---:"] * len(table.columns)]]
    for at, block in enumerate(table.blocks):
        rows += [[""] * len(header)] if at else []
        rows += [[_cell(cell) for cell in row] for row in block]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: grid.Text) -> str:
    return (f"**{escaped(cell.text)}**" if cell.best else escaped(cell.text)) + escaped(cell.mark)
