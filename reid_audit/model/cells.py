"""Numbers and true-or-false flags, as people write them in a table's cells. Times are in `times.py`."""

import math

import numpy as np

from reid_audit.model.labels import canonical_label, means_no_value
from reid_audit.support.arrays import Bools, Floats, Texts

# Spreadsheets write true and false in the user's language.
_TRUE = ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "是")
_FALSE = ("0", "false", "f", "no", "n", "falsch", "faux", "falso", "否")
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
# The decimal comma, the true minus sign, and the full-width point and minus of East Asian keyboards.
_NUMBER_MARKS = str.maketrans(",\u2212\uff0e\uff0d", ".-.-")


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value, as `NA` does."""
    return not cell.strip() or means_no_value(cell.strip())


def parse_number(cell: str) -> float | None:
    """NaN if the cell is blank, and None if it is not a number. The decimal mark is a point or a comma."""
    try:
        return float(cell.translate(_NUMBER_MARKS))
    except ValueError:
        return math.nan if is_blank(cell) else None


def finite_numbers(cells: Texts | list[str]) -> Floats:
    """NaN for each cell that is not a finite number."""
    values = np.array([parse_number(cell) for cell in cells], float)
    return np.where(np.isfinite(values), values, np.nan)


def parse_flag(cell: str) -> bool | None:
    """None if the cell is blank, or is neither true nor false."""
    return _FLAGS.get(canonical_label(cell.strip().lower()))


def flags(cells: Texts) -> Bools:
    return np.array([parse_flag(cell) is True for cell in cells.tolist()], bool)
