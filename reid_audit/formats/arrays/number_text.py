"""A matrix of numbers from text, as NumPy, pandas, MATLAB and spreadsheets write it."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid_audit.formats.arrays.refusals import Refusal, reading
from reid_audit.formats.tables.layout import is_total, is_units
from reid_audit.formats.text import codec_name, wrong_encoding
from reid_audit.model.cells import parse_number
from reid_audit.model.names import IMAGE_SUFFIXES
from reid_audit.support.arrays import Array

_HEAD_LINES = 30
_MIN_SIZE_TO_FIND_LABELS = 8
_SKIPPED_LINE = re.compile(r'[\s,;"]*+$|\s*#(\s|$)')
_INTEGER = re.compile(r"[+-]?\d+")
_LABEL_COLUMN = re.compile(r"(p|person|v|vehicle|cam|camera)?[ _]?ids?|labels?|identity|cam|camera", re.I)
_NUMBERS_ONLY = "Save only the numbers, as np.save or np.savetxt does."
_SEPARATE_LABELS = "Put labels in their own table, or head the columns as in id,camera,f0,f1,f2..."


class Row(NamedTuple):
    line: int
    cells: list[str]  # Without the empty cells at the end.
    width: int  # The number of cells, the empty ones included.


class NamedMatrix(NamedTuple):
    values: Array
    # The file's index column and header row. None if it has none, or if they only count 0, 1, 2...
    row_names: list[str] | None
    column_names: list[str] | None


def read_matrix(path: Path, encoding: str | None = None) -> NamedMatrix:
    """A 2-D float64 matrix, with the names of its rows and columns. Empty cells are NaN."""
    with text_lines(path, encoding) as rows:
        matrix = _matrix(rows)
        _refuse_labels_at_an_edge(matrix.values)
        return matrix


@contextmanager
def text_lines(path: Path, encoding: str | None) -> Iterator[Iterator[Row]]:
    """The rows one by one, since a matrix as text may not fit in memory."""
    with reading(path), path.open(encoding=codec_name(encoding)) as file:
        try:
            yield _without_units_and_total(_rows(chain([_first_line(file.readline())], file)))
        except UnicodeError as error:
            raise wrong_encoding(path, encoding) from error


def _first_line(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    text = text.removeprefix("\ufeff")
    # np.savetxt writes its header as a comment.
    names_images = sum(map(text.lower().count, IMAGE_SUFFIXES)) > 1
    return text.removeprefix("# ") if names_images else text


def _without_units_and_total(rows: Iterator[Row]) -> Iterator[Row]:
    """Leaves out a spreadsheet's row of units below the header, and its last row of sums."""
    for position, (row, following) in enumerate(pairwise(chain(rows, [None]))):
        if row and not (position == 1 and is_units(row.cells)) and (following or not is_total(row.cells)):
            yield row


def _rows(file: Iterable[str]) -> Iterator[Row]:
    lines = ((number, text) for number, text in enumerate(file, 1) if not _SKIPPED_LINE.match(text))
    head = list(islice(lines, _HEAD_LINES))
    sample = re.sub(r'"[^"]*"', "0", head[-1][1]) if head else ""
    separator = next((mark for mark in ";\t," if mark in sample), None)
    for number, text in chain(head, lines):
        if '"' in text:
            cells = next(csv.reader([text], delimiter=separator or " ", skipinitialspace=True))
        else:
            cells = text.rstrip("\n").split(separator)
        width = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Row(number, cells, width)


def _matrix(rows: Iterator[Row]) -> NamedMatrix:
    head = list(islice(rows, _HEAD_LINES))
    if not head:
        raise Refusal("holds no numbers", _NUMBERS_ONLY)
    # A spreadsheet's table need not start in the first column.
    margin = next((i for i, cell in enumerate(head[-1].cells) if cell.strip()), 0)
    if any(len(row.cells) > 1 and "".join(row.cells[:margin]).strip() for row in head):
        margin = 0
    if margin:
        rows = (Row(row.line, row.cells[margin:], row.width - margin) for row in chain(head, rows))
        rows = (row for row in rows if row.cells)
        head = list(islice(rows, len(head)))
    header, head = _split_header(head)
    has_index = _has_index(header, head)
    if has_index and header[0] and len(header) == max(len(row.cells) for row in head) - 1:
        # R puts no cell above the row names.
        header = ["", *header]
    for name in header[has_index:]:
        if _LABEL_COLUMN.fullmatch(name):
            raise Refusal(f"has the label column {name!r} among its numbers", _SEPARATE_LABELS)
    body = list(parsed(chain(head, rows), skip=has_index))
    width = max(len(header) - has_index, *(len(values) for _, values in body))
    if short := next((row for row, _ in body if row.width - has_index < width), None):
        cause = f"has {short.width - has_index} values on line {short.line}, where other lines have {width}"
        raise Refusal(cause, "If it is truncated, copy or save it again. Every row needs the same length.")
    if width * len(body) == 0:
        raise Refusal("holds no numbers", _NUMBERS_ONLY)
    matrix = np.full((len(body), width), np.nan)
    for target, (_, values) in zip(matrix, body, strict=True):
        target[: len(values)] = values
    first_cells = [row.cells[0].strip() for row, _ in body]
    if not has_index and width > 1 and _is_index(first_cells, head):
        return NamedMatrix(matrix[:, 1:], None, _names(header[-(width - 1) :], width - 1))
    row_names = _names(first_cells, len(body)) if has_index else None
    return NamedMatrix(matrix, row_names, _names(header[has_index:], width))


def _has_index(header: list[str], head: list[Row]) -> bool:
    """Whether the header shows that the first column names the rows."""
    if not header:
        return False
    if not header[0] or (_counts_from(header[1:], 0) and header[0] != "0"):
        return True
    are_names = all(parse_number(row.cells[0]) is None and len(row.cells) > 1 for row in head)
    return are_names and not _LABEL_COLUMN.fullmatch(header[0])


def _names(cells: list[str], count: int) -> list[str] | None:
    if not cells or _counts_from(cells, 0):
        return None
    return cells + [""] * (count - len(cells))


def _refuse_labels_at_an_edge(matrix: Array) -> None:
    """`np.column_stack([ids, features])` puts labels there. Read as a feature, they would raise the score."""
    is_whole = (matrix[:_HEAD_LINES] == matrix[:_HEAD_LINES].round()).all(axis=0)
    if min(matrix.shape) < _MIN_SIZE_TO_FIND_LABELS or is_whole.mean() > 0.5:
        return
    for name, at in (("first", 0), ("last", -1)):
        # A dead or a saturated unit has one or two values.
        if np.array_equal(matrix[:, at], matrix[:, at].round()) and len(np.unique(matrix[:, at])) > 2:
            raise Refusal(
                f"has whole numbers in its {name} column, unlike the rest, so they may be labels",
                _SEPARATE_LABELS,
            )


def _split_header(head: list[Row]) -> tuple[list[str], list[Row]]:
    """The column names, if any, and the rows after them and after any titles."""
    header: list[str] = []
    last = head[-1]
    for position, row in enumerate(head[:-1]):
        cells = [cell.strip() for cell in row.cells]
        numbers = sum(parse_number(cell) is not None for cell in cells if cell)
        words = sum(map(bool, cells)) - numbers
        # R's header has no cell above the row names, so it is one cell short without being a title.
        lacks_corner = 1 < len(cells) == len(last.cells) - 1 and parse_number(last.cells[0]) is None
        if len(cells) < len(last.cells) and words and parse_number(cells[0]) is None and not lacks_corner:
            continue
        if words and not numbers:
            header = cells if len(cells) <= last.width else []
        elif not header and _is_numbered_header(cells, head[position + 1 :]):
            header = cells
        else:
            return header, head[position:]
    return header, [last]


def _is_numbered_header(cells: list[str], below: list[Row]) -> bool:
    """pandas numbers its columns from 0, and leaves the cell above its index blank."""
    if not cells[0] and len(cells) > 1:
        if list(map(parse_number, cells[1:])) == list(range(len(cells) - 1)):
            return True
        could_be = all(map(_INTEGER.fullmatch, cells[1:]))
    elif parse_number(cells[0]) is None:
        return _counts_from(cells[1:], 0)
    else:
        could_be = _counts_from(cells, 0)
    if could_be and _all_integers(below):
        start = ", ".join(cells[:3])
        raise Refusal(
            f"starts with the row {start:.40}..., which may be a header or data",
            _unambiguous_saving("header"),
        )
    return could_be


def _is_index(column: list[str], head: list[Row]) -> bool:
    """Whether a first column with no blank heading only numbers the rows."""
    if not _all_integers(head):
        return len(column) > 1 and (_counts_from(column, 0) or (len(column) > 2 and _counts_from(column, 1)))
    if len(column) > 2 and _counts_from(column, 0):
        raise Refusal(
            "has the first column 0, 1, 2..., which may be an index or data", _unambiguous_saving("index")
        )
    return False


def _unambiguous_saving(part: str) -> str:
    return f"Save it with np.save, or as floats and without the {part}."


def _counts_from(cells: list[str], start: int) -> bool:
    return bool(cells) and all(cell == str(number) for number, cell in enumerate(cells, start))


def _all_integers(rows: list[Row]) -> bool:
    return all(_INTEGER.fullmatch(cell.strip()) for row in rows for cell in row.cells)


def parsed(rows: Iterable[Row], skip: int) -> Iterator[tuple[Row, Array]]:
    """Each row with its values. Only the first cell's text is kept, to save memory."""
    first_line_with: dict[str, int] = {}
    for row in rows:
        cells = row.cells[skip:]
        text = "\n".join(cells)
        for mark in ".,":
            if mark in text:
                first_line_with.setdefault(mark, row.line)
        try:
            values = np.array(text.replace(",", ".").split("\n") if "," in text else cells, np.float64)
        except ValueError:
            values = np.array([_required_number(cell, row.line) for cell in cells])
        if len(first_line_with) == 2:
            point, comma = first_line_with["."], first_line_with[","]
            cause = f"has numbers with a point (line {point}) and with a comma (line {comma})"
            raise Refusal(cause, "Use one decimal mark, and no thousands separators.")
        yield row._replace(cells=row.cells[:1]), values


def _required_number(cell: str, line: int) -> float:
    number = parse_number(cell)
    if number is None:
        raise Refusal(f"has {cell.strip()[:40]!r} on line {line}, which is not a number", _NUMBERS_ONLY)
    return number
