"""Label cells as text, and as integer codes that agree across sides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_audit.support.arrays import Bools, Ints, Texts

JUNK_ID = "-1"
DISTRACTOR_ID = "0"
BLANK = -1
# Columns whose numbers name groups, and are not quantities.
GROUPINGS = {"id", "camera", "sequence", "clothes", "city"}

# `7.0` is what an integer column becomes once it has held a NaN or passed through MATLAB.
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*([0-9]+)(?:[.,]0+)?")
_NO_VALUE = frozenset(("n/a", "#n/a", "na", "<na>", "nan", "none", "null", "unknown", "-", "?"))


def canonical_label(text: str) -> str:
    """One spelling per label: `007` is `7`, `unknown` is blank, and any other text stays as it is."""
    if number := _WHOLE_NUMBER.fullmatch(text):
        return "0" if number[2] == "0" else number[1] + number[2]
    return "" if text.lower() == "unknown" else text


def means_no_value(cell: str) -> bool:
    """Whether the cell is a word for "empty". Do not use it on ids, since an animal may be called NA."""
    return cell.lower() in _NO_VALUE


@dataclass(frozen=True, eq=False)
class Codes:
    """One column on both sides, numbered together. Blank cells are `BLANK` and equal nothing."""

    query: Ints
    gallery: Ints
    names: list[str]

    @classmethod
    def of(cls, query: Texts, gallery: Texts) -> "Codes":
        (query_codes, gallery_codes), names = encode([query, gallery])
        return cls(query_codes, gallery_codes, names)

    @property
    def both(self) -> Ints:
        return np.concatenate([self.query, self.gallery])

    def same(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        codes = self.query[query_rows]
        same: Bools = (codes == self.gallery[gallery_rows]) & (codes != BLANK)
        return same

    def named(self, name: str) -> tuple[Bools, Bools]:
        """Which query rows and which gallery rows hold this label."""
        code = self.names.index(name) if name in self.names else len(self.names)
        return self.query == code, self.gallery == code


def encode(columns: Sequence[Texts]) -> tuple[list[Ints], list[str]]:
    """Number the canonical labels of several columns together, in an order that ignores row order."""
    cells = [column.tolist() for column in columns]
    canonical = {cell: canonical_label(cell) for cell in set().union(*cells)}
    names = sorted(sorted(set(canonical.values()) - {""}), key=len)
    numbers = {name: code for code, name in enumerate(names)} | {"": BLANK}
    lookup = {cell: numbers[name] for cell, name in canonical.items()}
    return [np.fromiter(map(lookup.__getitem__, column), np.int64, len(column)) for column in cells], names


def differ(one: Texts, other: Texts) -> Bools:
    """Which rows have different labels. `007` and `7` are the same label."""
    codes = Codes.of(one, other)
    different: Bools = codes.query != codes.gallery
    return different


def as_texts(values: object) -> Texts:
    """Any vector of labels as text cells. None and NaN are blank."""
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None).ravel()
    if array.dtype.kind in "biuf":
        distinct, position = np.unique(array, return_inverse=True)
        return np.array([_cell(value) for value in distinct.tolist()], dtype=object)[position]
    cells = np.datetime_as_string(array) if array.dtype.kind == "M" else array
    return np.array([_cell(value) for value in cells.tolist()], dtype=object)


def _cell(value: object) -> str:
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float) and (value.is_integer() or value != value):
        return str(int(value)) if value == value else ""
    text = str(value).strip()
    return "" if value is None or text in ("NaT", "<NA>") else text
