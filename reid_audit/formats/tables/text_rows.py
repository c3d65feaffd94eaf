"""Splits a text file into rows of cells, whichever way its columns are separated."""

import csv
import re
from itertools import islice
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import canonical_column, is_image_name
from reid_audit.formats.tables.layout import (
    NUMBER,
    SAMPLE_ROWS,
    Headers,
    Rows,
    holds_names,
    is_data,
    is_remark,
    line_number,
    usual,
)
from reid_audit.formats.text import read_text

LIST_SUFFIXES = (".txt", ".list", ".lst")
_DELIMITERS = "\t;,|"
# A listing of a folder has these among its images, as that of Market-1501 does.
_SYSTEM_FILES = ("Thumbs.db", ".DS_Store", "desktop.ini")
_MAX_LINE = 200_000


def text_rows(path: Path, headers: Headers, encoding: str | None) -> Rows:
    """A row for each line, empty ones too, so that messages can give line numbers."""
    lines = read_text(path, encoding=encoding).split("\n")
    if max(map(len, lines)) > _MAX_LINE:
        raise InputError(
            path, f"a line is longer than the limit of {_MAX_LINE:,} characters", "Write one row to a line."
        )
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE)
    if declared:
        lines[0] = ""
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    is_list = path.suffix.lower() in LIST_SUFFIXES
    delimiter = declared[1] if declared else _delimiter(sample, headers, is_list)
    if delimiter is None and (rows := _spaced_table(lines, sample, headers)):
        return rows
    if delimiter is None and (is_list or not any('"' in line for line in sample)):
        return _list_rows(lines, sample)
    return _split(path, lines, delimiter or "\t")


def _spaced_table(lines: list[str], sample: list[str], headers: Headers) -> Rows | None:
    """The rows, if there is a known header and spaces separate the columns."""
    words = [line.lstrip("#").split() for line in sample]
    top = headers.find(words)
    # "file name" is one header, not two.
    if top is None or headers.count([sample[top]]) or not headers.count(words[top]):
        return None
    names_first = canonical_column(words[top][0]) == "image"

    def split(line: str) -> list[str]:
        if line == sample[top]:
            return words[top]
        if line.startswith("#"):
            return [line]
        # A name in the first column may hold spaces.
        return line.strip().rsplit(None, len(words[top]) - 1 if names_first else -1)

    body = [split(line) for line in sample[top + 1 :] if not line.startswith("#")]
    # Under a title such as "image list", the last word of each line is still part of the name.
    is_title = names_first and any(is_image_name(row[-1]) for row in body)
    return list(map(split, lines)) if usual(map(len, body)) == len(words[top]) and not is_title else None


def _delimiter(sample: list[str], headers: Headers, is_list: bool) -> str | None:
    """The delimiter that reveals the most known headers, or else the first that most lines hold."""
    scores = {}
    for delimiter in _DELIMITERS:
        rows = [[cell.strip().strip('"') for cell in line.split(delimiter)] for line in sample]
        top = headers.find(rows)
        known = headers.count(rows[top]) if top is not None and len(rows[top]) > 1 else 0
        body = [row for row in rows if not is_remark(row)]
        # In a list, a comma may be part of every name.
        split = [
            row for row in body if len(row) > 1 and (not is_list or delimiter == "\t" or is_data(row[:1]))
        ]
        splits_below_header = any(len(row) > 1 for row in rows[(top or 0) + 1 :])
        if known > 1 or (known and splits_below_header) or 2 * len(split) > len(body):
            scores[delimiter] = known
    return max(scores, key=scores.__getitem__, default=None)


def _split(path: Path, lines: list[str], delimiter: str) -> Rows:
    # A last empty line comes back as an empty row, unless an open quotation mark has swallowed it.
    ended = [*(line + "\n" for line in lines), "\n"]
    rows: Rows = []
    try:
        rows.extend(csv.reader(ended, delimiter=delimiter, skipinitialspace=True))
    except (csv.Error, ValueError):
        rows.append([""])
    if rows[-1]:
        raise InputError(
            path,
            f"line {line_number(rows, len(rows) - 1)} opens a quotation that never closes",
            "Remove the stray quotation mark. A cell may hold 131,072 characters.",
        )
    return rows


def _list_rows(lines: list[str], sample: list[str]) -> Rows:
    """Rows of `name`, `name id` or `name id camera`, where a name may hold spaces."""
    words = [line.split() for line in sample if not line.startswith("#")]
    if any(is_image_name(word) for row in words for word in row):
        return [[] if line.endswith(_SYSTEM_FILES) else _name_and_labels(line) for line in lines]
    numbered = [row for row in words if len(row) > 1 and all(map(NUMBER.fullmatch, row[1:]))]
    firsts = [row[0] for row in numbered]
    if 2 * len(numbered) > len(words) and (holds_names(firsts) or all(map(NUMBER.fullmatch, firsts))):
        return [[line] if line.startswith("#") else line.split() for line in lines]
    return [[line] if line else [] for line in lines]


def _name_and_labels(line: str) -> list[str]:
    words = line.split()
    if len(words) < 2:
        return [words[0].strip('"')] if words else []
    if not line.startswith("#"):
        for labels in range(min(len(words), SAMPLE_ROWS)):
            if is_image_name(words[-1 - labels].rstrip('"')):
                name, *rest = line.strip().rsplit(None, labels)
                return [name.strip('"'), *rest]
    return [line]
