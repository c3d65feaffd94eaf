"""Labels that a spreadsheet or another program took for quantities, and rewrote or damaged."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.times import SPREADSHEET_DAYS
from reid_audit.support.arrays import Array

# From here on, a float cannot hold every whole number.
LARGEST_EXACT_FLOAT = 2**53
_SPREADSHEET_DIGITS = 15
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,](?P<decimals>[0-9]+))?[eE]\+(?P<exponent>[0-9]{1,3})")
# R writes a round number this way, and all others in full.
_ROUND_NUMBER = re.compile(r"-?[0-9]e\+0[0-9]")
_FULL_WIDTH = re.compile(r"-?[\uff10-\uff19]{1,15}")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
# Spreadsheets count days from here.
_DAY_ZERO = date(1899, 12, 30)


def plain_labels(path: Path, part: str, cells: Sequence[str]) -> Sequence[str]:
    """Whole numbers in plain digits. An id such as `1e5` stays text. Rounded labels are refused."""
    distinct = list(dict.fromkeys(cells))
    if part in ("id", "camera") and (errors := _SPREADSHEET_ERRORS.intersection(distinct)):
        cause = f"the {part} column holds the spreadsheet error {min(errors)}"
        raise InputError(
            path, cause, f"Correct the formula, or leave the cell empty if the {part} is unknown."
        )
    if rounded := next(filter(_has_too_few_digits, distinct), None) or _cut_to_15_digits(distinct):
        raise InputError(
            path,
            f"the {part} {rounded[:40]!r} has lost its last digits, so different {part} values may have "
            "become one. Excel and other spreadsheets round long numbers in this way",
            "Export the table again from its source, with this column as text.",
        )
    numbers = {
        cell: Decimal(cell.replace(",", "."))
        for cell in distinct
        if _SCIENTIFIC.fullmatch(cell) or _FULL_WIDTH.fullmatch(cell)
    }
    plain = {cell: str(int(number)) for cell, number in numbers.items() if number == int(number)}
    return [plain.get(cell, cell) for cell in cells] if plain else cells


def refuse_rounded_floats(where: str, part: str, labels: Array) -> None:
    """Floats skip whole numbers from some size on: float16 from 2,048, and float32 from 16,777,216."""
    if labels.dtype.kind != "f":
        return
    limit = 2 ** (np.finfo(labels.dtype).nmant + 1)
    if (np.abs(labels) > limit).any():
        raise InputError(
            where,
            f"the {part} values are stored as {labels.dtype}, which rounds whole numbers above {limit:,}, "
            "so different ones may have become one",
            "Save them again from their source, as int64 or as text.",
        )


def _has_too_few_digits(cell: str) -> bool:
    """As in `9.82E+14`, which gives 3 of its 15 digits. `np.savetxt` writes them all."""
    found = _SCIENTIFIC.fullmatch(cell)
    if not found or _ROUND_NUMBER.fullmatch(cell):
        return False
    is_short = len(found["decimals"] or "") < int(found["exponent"])
    return is_short or abs(float(cell.replace(",", "."))) >= LARGEST_EXACT_FLOAT


def _cut_to_15_digits(distinct: list[str]) -> str | None:
    """One such label, if every long number has only zeros after its 15th digit."""
    numbers = [cell.lstrip("0") for cell in distinct if len(cell) > _SPREADSHEET_DIGITS and cell.isdecimal()]
    last_digits = "".join(number[_SPREADSHEET_DIGITS:] for number in numbers)
    # One or two zeros may be chance. Numbers whose 15th digit is always zero too were made round.
    if len(last_digits) < 3 or last_digits.strip("0"):
        return None
    return next((number for number in numbers if number[_SPREADSHEET_DIGITS - 1 :].strip("0")), None)


def plain_dates(cells: Sequence[str]) -> Sequence[str]:
    """A column of dates that a spreadsheet saved as counts of days, such as `45293`, as ISO dates."""
    counts = set(cells) - {""}
    if not all(len(cell) == 5 and cell.isdecimal() and int(cell) in SPREADSHEET_DAYS for cell in counts):
        return cells
    return [cell and (_DAY_ZERO + timedelta(int(cell))).isoformat() for cell in cells]


def number_text(value: float) -> str:
    """A whole number in plain digits, unless it is so large that the float may have lost some."""
    if abs(value) >= LARGEST_EXACT_FLOAT:
        return f"{value:.16e}"
    return str(int(value)) if value.is_integer() else repr(value)
