"""Numbers in a label table's text cells."""

import math

import numpy as np

from reid_audit.support.arrays import Floats, Texts


def number(cell: str) -> float:
    """NaN unless the cell is a finite number, with a decimal point or comma."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def numbers(cells: Texts) -> Floats:
    return np.array([number(cell) for cell in cells], float)
