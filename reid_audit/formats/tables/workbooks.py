"""The cells of an Excel workbook, as text."""

import io
import re
import warnings
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from reid_audit.errors import InputError
from reid_audit.formats.tables.numeric_labels import number_text
from reid_audit.formats.text import MAX_MEGABYTES, read_bytes

# Stands for a formula that no spreadsheet program has computed yet.
UNCOMPUTED = "#FORMULA"
_MAX_CELLS = 20_000_000
# openpyxl's streaming reader reports neither of these, so they are found in the sheet's XML.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')
_WITHOUT_VALUE = re.compile(
    rb'<c r="([A-Z]{1,3}\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_SAVE_AS_CSV = 'Open it in a spreadsheet program and save the table as "CSV UTF-8".'


class Sheet(NamedTuple):
    # Padded to one width.
    rows: list[list[str]]
    is_visible: bool


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Each sheet that has any rows, by its title."""
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > MAX_MEGABYTES * 2**20:
            raise InputError(path, f"it unpacks to more than the limit of {MAX_MEGABYTES} MB", _SAVE_AS_CSV)
        # openpyxl warns of styles and extensions that it drops; only the values matter here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = {
                one.title: Sheet(_rows(path, one), one.sheet_state == "visible") for one in book.worksheets
            }
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails anywhere in zipfile, zlib, XML or openpyxl.
        raise InputError(path, "it is damaged, encrypted or not an xlsx workbook", _SAVE_AS_CSV) from error
    return {title: sheet for title, sheet in sheets.items() if sheet.rows}


def _rows(path: Path, sheet: Any) -> list[list[str]]:
    # Some programs record a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    rows: list[list[str]] = []
    width = 0
    for cells in sheet.iter_rows():
        rows.append([_text(cell) for cell in cells])
        width = max(width, len(cells))
        if max(width, 1) * len(rows) > _MAX_CELLS:
            raise InputError(path, f"a sheet spans more than the limit of {_MAX_CELLS:,} cells", _SAVE_AS_CSV)
    rows = [row + [""] * (width - len(row)) for row in rows]
    with sheet._get_source() as source:
        _fill_empty_cells(rows, source.read())
    while rows and not any(rows[-1]):
        rows.pop()
    return rows


def _fill_empty_cells(rows: list[list[str]], xml: bytes) -> None:
    """Marks uncomputed formulas, and gives a merged cell's value to each row that it spans."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    for reference in _WITHOUT_VALUE.findall(xml):
        line, column = coordinate_to_tuple(reference.decode())
        rows[line - 1][column - 1] = UNCOMPUTED
    for reference in set(_MERGED.findall(xml)):
        column, top, _, bottom = range_boundaries(reference.decode())
        # Values are not copied sideways: a cell merged across columns is a title.
        if top <= len(rows) and column <= len(rows[0]):
            for row in rows[top:bottom]:
                row[column - 1] = rows[top - 1][column - 1]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        shows_clock = value.time() != time() or "h" in cell.number_format.lower()
        return value.isoformat() if shows_clock else value.date().isoformat()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return number_text(value)
    return "" if value is None else str(value).strip()
