"""CSV whose cells a spreadsheet shows as text and never runs as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Mapping

import numpy as np

from reid_audit.support.arrays import Texts

# Numbers, Market's junk names (-1_c1s1...) and @-separated coordinates are no formulas, and stay as they are.
_FORMULA = re.compile(r"'*(?![-+]\d[\w.,:]*(?:[eE][-+]\d+)?$|@[\d@])[-=+@\t\r]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def csv_text(columns: Mapping[str, Iterable[object]], for_reading_back: bool = False) -> str:
    """A cell that looks like a formula gets a leading apostrophe, which `unguarded` takes off again.

    Control characters are spelled out, unless the table must read back exactly.
    """

    def guarded(value: object) -> str:
        text = str(value)
        text = text if for_reading_back else _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
        return f"'{text}" if _FORMULA.match(text) else text

    text = io.StringIO()
    rows = zip(*([guarded(name), *map(guarded, cells)] for name, cells in columns.items()), strict=True)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def unguarded(cells: Texts) -> Texts:
    """Takes off the apostrophes that `csv_text` added."""
    if "'" not in "".join(cells.tolist()):
        return cells
    return np.array(
        [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells], dtype=object
    )
