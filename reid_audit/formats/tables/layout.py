"""Finds a table's header, among the titles above it and the data below it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from reid_audit.formats.tables.columns import (
    bare_header,
    canonical_column,
    holds_images,
    is_image_name,
)
from reid_audit.model.names import labels_from_names

# The layout is judged from this many rows at the top.
SAMPLE_ROWS = 50
NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_NUMBERED_NAME = re.compile(r"(?:\S*/)?-?\d+_\w+$")
_UNIT = re.compile(r"\s*(?:[-%°]|[(\[]\D{0,20}[)\]]|m|s|ms|deg|px|UTC)?\s*")

Rows = list[list[str]]


# A table of places may have no other column.
_PLACE_HEADERS = frozenset({"frame", "place"})


@dataclass(frozen=True)
class Headers:
    """Recognises header rows, by the usual headers and by those that the user has named."""

    renamed: frozenset[str]

    @classmethod
    def of(cls, renames: Mapping[str, str]) -> "Headers":
        return cls(frozenset(map(bare_header, renames.values())))

    def count(self, row: Iterable[str]) -> int:
        known = self.renamed | _PLACE_HEADERS
        return sum(bool(cell and (canonical_column(cell) or bare_header(cell) in known)) for cell in row)

    def find(self, rows: Rows) -> int | None:
        """The index of the header, below any titles and comments; None if the rows start without one."""
        sample = top_rows(rows)
        width = usual(extent(row) for row in sample.values() if not is_remark(row))
        above: dict[int, list[str]] = {}
        for index, row in sample.items():
            if is_data(row) and not is_remark(row) and extent(row) >= width:
                break
            if extent(row) == width if is_remark(row) else not is_data(row):
                above[index] = row
        else:
            # In a single column of words, only the first word can be the header.
            if width == 1:
                above = {index: row for index, row in above.items() if not is_remark(row)}
                above = dict(islice(above.items(), 1))
        full = [index for index, row in above.items() if extent(row) >= max(width, 2) and not is_remark(row)]
        # One known word below a full row is a value, such as "night", and one in a short row is a title.
        known = {
            index: (count, extent(row), not is_remark(row))
            for index, row in above.items()
            if (count := self.count(row)) > 1
            or (count and index <= min(full, default=index) and (extent(row) >= width or not full))
        }
        if known:
            return max(known, key=known.__getitem__)
        # An unknown header has no numbers, except the 0 that pandas puts over an unnamed column.
        if full and (above[full[0]] == ["", "0"] or not any(map(NUMBER.fullmatch, above[full[0]]))):
            return full[0]
        return None


def top_rows(rows: Rows) -> dict[int, list[str]]:
    """The first rows that are not empty, stripped, by index."""
    stripped = ((index, [cell.strip() for cell in row]) for index, row in enumerate(rows))
    return dict(islice(((index, row) for index, row in stripped if any(row)), SAMPLE_ROWS))


def is_remark(row: list[str]) -> bool:
    return row[0].startswith("#") and row[0] != "#"


def is_data(row: list[str]) -> bool:
    # pandas heads an unnamed column 0, after the blank header of the index.
    if row[:2] == ["", "0"] and not any(map(is_image_name, row)):
        return False
    first = next(filter(None, row), "")
    return any(map(is_image_name, row)) or bool(NUMBER.fullmatch(first) or _NUMBERED_NAME.match(first))


def is_units(row: Sequence[str]) -> bool:
    """Whether a row only gives units, such as `(m)`."""
    return all(map(_UNIT.fullmatch, row))


def is_total(row: list[str]) -> bool:
    """Whether a row is headed as a spreadsheet's sum of the others."""
    is_sum = len(row) > 1 and row[0].strip().lower().rstrip(":") in ("total", "totals", "grand total")
    return is_sum and not any(map(is_image_name, row))


def holds_names(cells: Sequence[str]) -> bool:
    sample = cells[:SAMPLE_ROWS]
    return (
        holds_images(cells)
        or all(re.search(r"[/\\]", cell) and re.search(r"[^\W\d]|\d{5}", cell) for cell in sample)
        or labels_from_names(np.array(sample, dtype=object)) is not None
    )


def holds_numbers(cells: Sequence[str]) -> bool:
    return all(map(NUMBER.fullmatch, set(cells) - {""}))


def extent(row: list[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return max((number for number, cell in enumerate(row, 1) if cell), default=0)


def usual(counts: Iterable[int]) -> int:
    """The commonest count; the larger of two that are as common."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def line_number(rows: Rows, index: int) -> int:
    return index + 1 + sum(cell.count("\n") for row in rows[:index] for cell in row)
