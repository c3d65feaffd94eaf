"""Judges what a text file is from its first lines, so that logs and results are never read whole."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from reid_audit.formats.tables.columns import bare_header, canonical_column, is_image_name
from reid_audit.formats.text import codec_name
from reid_audit.metrics.definitions import metric_name

_LOG_LINE = re.compile(r"\S: |\d\d:\d\d:\d\d.*\s\S+\s+\S+\s+\S+\s|=|^\s*[|*#-]{2}|^\||@\d+:|\(\[")
_SEPARATOR = re.compile(r'[,;\t|"]')


def first_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The first lines that are not empty. There are none if the file cannot be read."""
    if not os.path.isfile(path):
        return []
    try:
        with path.open(encoding=codec_name(encoding), errors="replace") as file:
            # Without its NULs, a table in UTF-16 is still found. Its reader then asks for the encoding.
            text = file.read(8192).replace("\0", "")
    except (OSError, UnicodeError):
        return []
    return [line[:1000] for line in text.splitlines() if line.strip()]


def is_log(lines: list[str]) -> bool:
    """`train.txt` may be the log or the list of images."""
    lines = [line for line in lines if line[0] != "#"]
    in_log_style = sum(bool(_LOG_LINE.search(line[:300])) for line in lines)
    return 3 * in_log_style > len(lines) and sum(map(_names_an_image, lines)) < max(len(lines) - 1, 1)


def shows_labels(lines: list[str], own_headers: Iterable[str]) -> bool:
    """Whether there are image names, or the header of a column of labels."""
    headers = {bare_header(cell) for line in lines[:10] for cell in _cells(line)}
    known = {canonical_column(header) for header in headers} - {None, "time", "split"}
    has_header = bool(known or headers & set(map(bare_header, own_headers)))
    return has_header or 2 * sum(map(_names_an_image, lines)) > len(lines)


def is_numbered_list(lines: list[str]) -> bool:
    """Whether the lines are ids alone, or names without an extension."""
    return all(len(line.split()) <= 3 and re.search(r"\d", line) and "," not in line for line in lines)


def shows_only_numbers(lines: list[str]) -> bool:
    return bool(lines) and all(re.fullmatch(r"[-+\d.,;eE\s]+", line) for line in lines[:3])


def shows_results(lines: list[str]) -> bool:
    return any(
        metric_name(cell) or bare_header(cell) in ("epoch", "step", "loss")
        for line in lines[:3]
        for cell in _cells(line)
    )


def _cells(line: str) -> list[str]:
    return _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()


def _names_an_image(line: str) -> bool:
    return any(is_image_name(word) for cell in _SEPARATOR.split(line) for word in cell.split())
