"""Finds the pairs of points that lie within a radius, without measuring all pairs."""

import numpy as np

from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.ragged import run_starts, spans


def pairs_within(one: Floats, other: Floats, radius: float) -> tuple[Ints, Ints]:
    """The pairs of rows within the radius.

    They are found through a grid of cells, each one radius wide. Each distinct point is looked up once, since
    a panorama's views share theirs.
    """
    (one, one_rows, one_sizes), (other, other_rows, other_sizes) = _distinct(one), _distinct(other)
    if not len(one) or not len(other):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    # Two axes are enough to narrow the search, and the two widest narrow it most.
    axes = np.argsort(-np.ptp(np.concatenate([one, other]), axis=0))[:2]
    cell, other_cell = (
        np.floor(points[:, axes] / max(radius, 0.1)).astype(np.int64) for points in (one, other)
    )
    factors = np.array([1 << 31, 1][-len(axes) :])
    order = np.argsort(other_cell @ factors)
    keys, found = (other_cell @ factors)[order], []
    for step in (-1, 0, 1) if len(axes) > 1 else (0,):
        middle = cell @ factors + step * factors[0]
        first, end = np.searchsorted(keys, middle - 1, "left"), np.searchsorted(keys, middle + 1, "right")
        here, there = np.repeat(np.arange(len(one)), end - first), order[spans(first, end - first)]
        near = np.square(one[here] - other[there]).sum(axis=1) <= radius**2
        found.append((here[near], there[near]))
    here, there = map(np.concatenate, zip(*found, strict=True))
    # Back from distinct points to rows, one side at a time.
    rows = _rows_at(here, one_rows, one_sizes)
    there = np.repeat(there, one_sizes[here])
    return np.repeat(rows, other_sizes[there]), _rows_at(there, other_rows, other_sizes)


def _distinct(points: Floats) -> tuple[Floats, Ints, Ints]:
    """The distinct known points, the rows grouped by point, and each group's size."""
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    rows = rows[np.lexsort(points[rows].T)]
    starts = np.flatnonzero(run_starts(*points[rows].T))
    return points[rows[starts]], rows, np.diff(starts, append=len(rows))


def _rows_at(points: Ints, rows: Ints, sizes: Ints) -> Ints:
    """The rows of each of these distinct points in turn."""
    return rows[spans((np.cumsum(sizes) - sizes)[points], sizes[points])]
