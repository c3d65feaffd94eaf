"""MATLAB's text and cell arrays, which are alike in the v5 and v7.3 formats."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from reid_audit.formats.arrays.nesting import TEXT, Entry, Node, from_cells, plain_entries, refused, reshaped
from reid_audit.formats.arrays.refusals import Refusal
from reid_audit.formats.arrays.source import Source
from reid_audit.support.arrays import Array


def char_rows(codes: Callable[[], Array], shape: tuple[int, ...], source: Source) -> Entry:
    """A string for each row of a char matrix, without the blanks that pad it."""
    rows = (1,) if shape == (0, 0) else shape[:-1]

    def load() -> Array:
        source.reserve(rows, 64 + 4 * shape[-1])
        matrix = codes().astype("<u4").reshape(math.prod(rows), shape[-1])
        texts = [row.tobytes().decode("utf-32-le", "surrogatepass").rstrip(" \0") for row in matrix]
        # MATLAB's characters are UTF-16 units, so two may make one letter.
        joined = [text.encode("utf-16", "surrogatepass").decode("utf-16") for text in texts]
        return np.array(joined, object).reshape(rows)

    return Entry(load, rows, TEXT)


def cell_array(items: Sequence[Node], shape: tuple[int, ...], source: Source) -> Node:
    """From items in C order. In MATLAB even scalars and vectors are matrices, so they are unwrapped first."""
    entries = plain_entries(items)
    counts = [math.prod(entry.shape) for entry in entries]
    if entries and all(count == 1 for count in counts):
        items = [reshaped(entry, ()) for entry in entries]
    elif entries and all(count in (0, *entry.shape) for entry, count in zip(entries, counts, strict=True)):
        items = [reshaped(entry, (count,)) for entry, count in zip(entries, counts, strict=True)]
    return from_cells(items, shape, source)


def unsupported(description: str) -> Entry:
    remedy = "In MATLAB, convert it with full, cellstr or table2array, and save it again."
    return refused(Refusal(f"is a MATLAB {description}", remedy))
