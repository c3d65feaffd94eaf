"""The figures in a log's tables, which are drawn with bars or aligned with spaces."""

import re
from collections.abc import Iterator

from reid_audit.formats.figures.log_lines import MAX_LINE, VALUE, Printed, printed_results
from reid_audit.metrics.spellings import read_name

# gsv-cities prints a boxed table: a row of ranks over a row of recalls.
_RECALL_TABLE = re.compile(
    r"\| {1,20}K {1,20}\|([\d |]{1,500})\n[^\n]{0,500}\n\| Recall@K \|([\d. |]{1,500})"
)
_RULE = re.compile(r"[-|:+= \u2500-\u257f]+")
_FIGURE = re.compile(rf"\**({VALUE})\**(?: ?(?:±|\+-|\+/-) ?[\d.]+%?)?")
_NUMBER_IN_TEXT = re.compile(r"[:=] ?\d+[.,%]\d*(?![\de])|^[\d.,%]+$")
# A table with such a column has a row for each query.
_PER_QUERY = re.compile(r"(?i)query|image|path|p?id|row")
# Rows with such labels are steps of one run, and not data sets.
_STEP = re.compile(r"(?i)(?:epoch|ep|iter|iteration|step|trial|split|fold)?[\W_]*\d*|mean|average|avg")


def with_recall_tables_as_lines(text: str) -> str:
    """Rewrites gsv-cities' tables as plain results. It keeps the number of lines, so line numbers hold."""

    def as_line(table: re.Match[str]) -> str:
        cells = zip(*(row.replace("|", " ").split() for row in table.groups()), strict=False)
        return "\n\nRecall@K table " + ", ".join(f"R@{rank}: {recall}" for rank, recall in cells)

    return _RECALL_TABLE.sub(as_line, text) if "Recall@K" in text else text


def table_rows(text: str, start: int, end: int) -> Iterator[Printed]:
    """A result for each row, if this line is the header of a table."""
    header = _cells(text[start:end])
    if len(header) < 2 or not _is_header(header) or any(map(_PER_QUERY.fullmatch, header)):
        return
    is_figure = [read_name(name).looks_like_metric for name in header]
    heading = start
    while end < len(text):
        start = end + 1
        line = text[start : start + MAX_LINE].partition("\n")[0]
        end = start + len(line)
        if _RULE.fullmatch(line):
            continue
        cells = _cells(line)
        if len(cells) != len(header) or _is_header(cells):
            return
        columns = list(zip(header, cells, is_figure, strict=True))
        figures = [(name, _FIGURE.fullmatch(cell)) for name, cell, figure in columns if figure]
        # What stands before the first bar is the logger's prefix.
        labels = [cell for name, cell, figure in columns[line.count("|") > 2 :][:1] if not figure]
        label = "" if not labels or _STEP.fullmatch(labels[0]) else labels[0][:60]
        if not any(found for _, found in figures) or label.lower() in ("std", "best"):
            continue
        named = [(name, found[1] if found else "") for name, found in figures]
        for result in printed_results(named, start, end):
            result.label, result.heading = f"{label} {result.label}".strip(), heading
            result.step = " ".join(f"{name} {cell}" for name, cell, _ in columns if _STEP.fullmatch(name))
            if result.figures:
                yield result


def _cells(line: str) -> list[str]:
    if line.count("|") > 2:
        return [cell.strip() for cell in line.split("|")]
    # Two bars are the frame of a panel.
    return re.split(r"\s*\|\s*|\s{2,}|\t", line.strip("| \t"))


def _is_header(cells: list[str]) -> bool:
    has_metric = any(read_name(cell).metric for cell in cells)
    return has_metric and not any(map(_NUMBER_IN_TEXT.search, cells))
