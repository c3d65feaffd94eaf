"""Tables of labels: CSV, TSV, Excel, and the list files that benchmarks ship."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from reid_audit.arrays import Table
from reid_audit.errors import InputError
from reid_audit.names import labels_from_names
from reid_audit.reading.columns import (
    bare_header,
    canonical_column,
    holds_images,
    is_image_name,
    name_columns,
    own_name,
)
from reid_audit.reading.text import read_text
from reid_audit.reading.workbooks import read_sheets

_LIST_SUFFIXES = (".txt", ".list", ".lst")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", *_LIST_SUFFIXES)

# The layout is judged from this many rows at the top.
_SAMPLE_ROWS = 50
_DELIMITERS = "\t;,|"
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_ADD_HEADER = "Add a first line that names the columns, as in image,id,camera."

_Rows = list[list[str]]


@dataclass(frozen=True)
class _Headers:
    """Recognises header rows, by the usual headers and by those that the user has named."""

    renamed: frozenset[str]

    def count(self, row: Iterable[str]) -> int:
        return sum(
            bool(cell and (canonical_column(cell) or bare_header(cell) in self.renamed)) for cell in row
        )

    def find(self, rows: _Rows) -> int | None:
        """The index of the header, below any titles and comments; None if the rows start without one."""
        sample = _sample(rows)
        width = _usual(_filled(row) for row in sample.values() if not _is_remark(row))
        above: dict[int, list[str]] = {}
        for index, row in sample.items():
            if _is_data(row) and not _is_remark(row):
                break
            if not _is_remark(row) or _filled(row) == width:
                above[index] = row
        full = [
            index for index, row in above.items() if _filled(row) >= max(width, 2) and not _is_remark(row)
        ]
        # One known word below a full row is a value, such as "night", and one in a short row is a title.
        known = {
            index: (count, _filled(row), not _is_remark(row))
            for index, row in above.items()
            if (count := self.count(row)) > 1
            or (count and index <= min(full, default=index) and (_filled(row) >= width or not full))
        }
        return max(known, key=known.__getitem__) if known else min(full, default=None)


def read_table(path: Path, renames: Mapping[str, str] = {}) -> Table:
    """The columns of a table, as stripped text. `renames` maps a part, such as `id`, to the user's header."""
    headers = _Headers(frozenset(map(bare_header, renames.values())))
    rows = _sheet_rows(path, headers) if path.suffix.lower() == ".xlsx" else _text_rows(path, headers)
    top = headers.find(rows)
    if top is None:
        return name_columns(path, _columns_by_content(path, rows), {})
    table = name_columns(path, _columns_by_header(path, rows, top), renames)
    for part in ("image", "id", "camera"):
        if part in table and "\n" in "".join(table[part].tolist()):
            cell = next(cell for cell in table[part] if "\n" in cell)
            raise InputError(
                path, f"the {part} {cell[:60]!r} runs over several lines", "Look for a stray quotation mark."
            )
    return table


def _sheet_rows(path: Path, headers: _Headers) -> _Rows:
    sheets = read_sheets(path)
    labelled = [
        title
        for title, rows in sheets.items()
        if (top := headers.find(rows)) is not None and headers.count(rows[top])
    ]
    titles = labelled or list(sheets)
    if len(titles) > 1:
        raise InputError(
            path,
            f"the sheets {titles[0]!r} and {titles[1]!r} could both be the table",
            "Save each table as a file of its own.",
        )
    return sheets[titles[0]] if titles else []


def _text_rows(path: Path, headers: _Headers) -> _Rows:
    """A row for each line, empty ones too, so that messages can give line numbers."""
    lines = read_text(path).split("\n")
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE)
    if declared:
        lines[0] = ""
    sample = list(islice(filter(str.strip, lines), _SAMPLE_ROWS))
    is_list = path.suffix.lower() in _LIST_SUFFIXES
    delimiter = declared[1] if declared else _delimiter(sample, headers, is_list)
    if delimiter is None:
        words = [line.removeprefix("#").split() for line in sample]
        top = headers.find(words)
        if top is not None and len(words[top]) == _usual(map(len, words)) > 1:
            if headers.count([sample[top]]):
                words[top] = []
            if headers.count(words[top]) and canonical_column(words[top][0]) != "image":
                return [re.sub(r"^#\s+", "# ", line).split() for line in lines]
            if headers.count(words[top]):
                return [words[top] if line == sample[top] else _name_and_labels(line) for line in lines]
        if is_list or not any('"' in line for line in sample):
            return _list_rows(lines, sample)
    return _split(path, lines, delimiter or "\t")


def _delimiter(sample: list[str], headers: _Headers, is_list: bool) -> str | None:
    """The delimiter that reveals the most known headers; failing any, the first that most lines hold."""
    scores = {}
    for delimiter in _DELIMITERS:
        rows = [[cell.strip().strip('"') for cell in line.split(delimiter)] for line in sample]
        top = headers.find(rows)
        known = headers.count(rows[top]) if top is not None and len(rows[top]) > 1 else 0
        body = [row for row in rows if not _is_remark(row)]
        # In a list, a comma may be part of every name.
        split = [
            row for row in body if len(row) > 1 and (not is_list or delimiter == "\t" or _is_data(row[:1]))
        ]
        if (
            known > 1
            or (known and any(len(row) > 1 for row in rows[(top or 0) + 1 :]))
            or 2 * len(split) > len(body)
        ):
            scores[delimiter] = known
    return max(scores, key=scores.__getitem__, default=None)


def _split(path: Path, lines: list[str], delimiter: str) -> _Rows:
    # A last empty line comes back as an empty row, unless an open quotation mark has swallowed it.
    ended = [*(line + "\n" for line in lines), "\n"]
    rows: _Rows = []
    try:
        rows.extend(csv.reader(ended, delimiter=delimiter, skipinitialspace=True))
    except (csv.Error, ValueError):
        rows.append([""])
    if rows[-1]:
        raise InputError(
            path,
            f"line {_line(rows, len(rows) - 1)} opens a quotation that never closes, or holds a huge cell",
            "Remove the stray quotation mark, and keep cells under 128 KB.",
        )
    return rows


def _list_rows(lines: list[str], sample: list[str]) -> _Rows:
    """Rows of `name`, `name id` or `name id camera`, where a name may hold spaces."""
    words = [line.split() for line in sample if not line.startswith("#")]
    if any(is_image_name(word) for row in words for word in row):
        return [_name_and_labels(line) for line in lines]
    numbered = [row for row in words if len(row) > 1 and all(map(_NUMBER.fullmatch, row[1:]))]
    firsts = [row[0] for row in numbered]
    if 2 * len(numbered) > len(words) and (_holds_names(firsts) or all(map(_NUMBER.fullmatch, firsts))):
        return [[line] if line.startswith("#") else line.split() for line in lines]
    return [[line] if line else [] for line in lines]


def _name_and_labels(line: str) -> list[str]:
    words = line.split()
    if len(words) < 2:
        return [words[0].strip('"')] if words else []
    if not line.startswith("#"):
        for labels in range(min(len(words), _SAMPLE_ROWS)):
            if is_image_name(words[-1 - labels].rstrip('"')):
                name, *rest = line.strip().rsplit(None, labels)
                return [name.strip('"'), *rest]
    return [line]


def _columns_by_header(path: Path, rows: _Rows, top: int) -> dict[str, Sequence[str]]:
    header = [cell.strip() for cell in rows[top]]
    if header[0] != "#":
        header[0] = header[0].lstrip("# ")
    while header and not header[-1]:
        header.pop()
    named = Counter(own_name(cell) for cell in header if cell)
    if repeated := [name for name, count in named.items() if count > 1]:
        raise InputError(
            path, f"line {_line(rows, top)} has the header {repeated[0]!r} twice", "Rename or remove one."
        )
    only_ids = len(header) == 1 and canonical_column(header[0]) == "id"
    columns = _columns(path, rows, top + 1, len(header), keep_blanks=only_ids)
    by_header = {}
    for number, (name, cells) in enumerate(zip(header, columns, strict=True), 1):
        if name and not re.fullmatch(r"Unnamed: \d+(\.\d+)?", name):
            by_header[name] = cells
        elif any(cells) and not (not by_header and all(map(str.isdecimal, cells))):
            by_header[f"column {number}"] = cells
    return by_header


def _columns_by_content(path: Path, rows: _Rows) -> dict[str, Sequence[str]]:
    sample = {index: row for index, row in _sample(rows).items() if not _is_remark(row)}
    data = [index for index, row in sample.items() if _is_data(row)]
    with_images = [index for index in data if any(map(is_image_name, sample[index]))]
    # Above rows of image names, a row without one is a title.
    start = with_images[0] if with_images and 2 * len(with_images) >= len(sample) else 0
    width = _usual(max(n for n, cell in enumerate(row, 1) if cell) for i, row in sample.items() if i >= start)
    if start in sample and with_images:
        width = max(width, *(_filled(sample[index]) for index in with_images))
    # In a list, a row without its id is just the name.
    if width > 1 and path.suffix.lower() in _LIST_SUFFIXES and min(map(len, filter(None, rows))) == 1:
        rows = [row + [""] * (width - 1) if len(row) == 1 and is_image_name(row[0]) else row for row in rows]
    columns = [cells for cells in _columns(path, rows, start, width, keep_blanks=False) if any(cells)]
    names = [cells for cells in columns if _holds_names(cells)]
    others = [cells for cells in columns if all(cells is not name for name in names)]
    if len(columns) == 1 and not names:
        if _holds_numbers(columns[0]):
            return {"id": columns[0]}
        if path.suffix.lower() in _LIST_SUFFIXES:
            return {"image": columns[0]}
    if len(names) == 1 and (
        len(others) < 2 or (len(others) == 2 and names[0] is columns[0] and all(map(_holds_numbers, others)))
    ):
        return dict(zip(("image", "id", "camera"), names + others, strict=False))
    # VehicleID lists name each image by seven digits.
    if len(columns) == 2 and {len(cell) for cell in columns[0]} == {7} and all(map(_holds_numbers, columns)):
        return {"image": columns[0], "id": columns[1]}
    raise InputError(
        path, "it has no known header, and its cells do not show what each column is", _ADD_HEADER
    )


def _columns(path: Path, rows: _Rows, start: int, width: int, keep_blanks: bool) -> list[Sequence[str]]:
    """The stripped cells from row `start` on, by column, without comments and empty rows."""
    end = len(rows)
    while end > start and not rows[end - 1]:
        end -= 1
    body = []
    for index, row in enumerate(islice(rows, start, end), start):
        if len(row) == width and row and row[0][:1] not in "# \t\xa0\ufeff":
            body.append(row)
        elif not any(map(str.strip, row)):
            if keep_blanks:
                body.append([""])
        elif _is_comment(row, width):
            continue
        elif len(row) >= width and not any(map(str.strip, row[width:])):
            body.append(row)
        else:
            raise InputError(
                path,
                f"line {_line(rows, index)} has {len(row)} cells where the table has {width} columns",
                "Give every row the same columns, and quote any cell that holds the separator.",
            )
    if not body or not width:
        raise InputError(path, "it has no rows", "Write one row for each image.")
    return [[row[column].strip() for row in body] for column in range(width)]


def _is_comment(row: list[str], width: int) -> bool:
    """Whether a row is a remark, rather than one whose first cell is like `#12`."""
    first = row[0].strip()
    if not first.startswith("#"):
        return False
    if len(row) < width or any(row[width:]) or first[1:2] in ("", " ", "#"):
        return True
    return not (any(row[1:]) or first[1].isdecimal() or first == "#N/A" or is_image_name(first))


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith("#") and row[0] != "#"


def _is_data(row: list[str]) -> bool:
    # pandas heads an unnamed column 0, after the blank header of the index.
    if row[:2] == ["", "0"] and not any(map(is_image_name, row)):
        return False
    return any(map(is_image_name, row)) or bool(_NUMBER.fullmatch(next(filter(None, row), "")))


def _holds_names(cells: Sequence[str]) -> bool:
    sample = cells[:_SAMPLE_ROWS]
    return (
        holds_images(cells)
        or all(re.search(r"[/\\]", cell) and re.search(r"[^\W\d]|\d{5}", cell) for cell in sample)
        or labels_from_names(np.array(sample, dtype=object)) is not None
    )


def _holds_numbers(cells: Sequence[str]) -> bool:
    return all(map(_NUMBER.fullmatch, set(cells) - {""}))


def _sample(rows: _Rows) -> dict[int, list[str]]:
    """The first rows that are not empty, stripped, by index."""
    stripped = ((index, [cell.strip() for cell in row]) for index, row in enumerate(rows))
    return dict(islice(((index, row) for index, row in stripped if any(row)), _SAMPLE_ROWS))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual(counts: Iterable[int]) -> int:
    """The commonest count; the larger of two that are as common."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _line(rows: _Rows, index: int) -> int:
    return index + 1 + sum(cell.count("\n") for row in rows[:index] for cell in row)
