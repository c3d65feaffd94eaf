"""Index arithmetic on lists of unequal length, laid end to end.

The edges of such lists are where each one starts, and then where the last one ends.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from reid_audit.support.arrays import Array, Bools, Ints

ITEMS_AT_A_TIME = 1 << 16


def spans(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each span, joined."""
    ends = np.cumsum(lengths)
    joined: Ints = np.repeat(starts - (ends - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


def edges_of(owners: Ints, lists: int) -> Ints:
    """From the number of each item's list, in ascending order."""
    return np.searchsorted(owners, np.arange(lists + 1, dtype=owners.dtype))


def sums(values: Array, edges: Ints, dtype: type) -> Array:
    """The sum of each list."""
    totals: Array = np.zeros(len(edges) - 1, dtype)
    # In parts, since `reduceat` first copies all values into the new type.
    for lists, items in parts(edges):
        filled = lists.start + np.flatnonzero(np.diff(edges[lists.start : lists.stop + 1]))
        totals[filled] = np.add.reduceat(values[items], edges[filled] - items.start, dtype=dtype)
    return totals


def parts(edges: Ints) -> list[tuple[slice, slice]]:
    """Runs of whole lists, with few enough items that working arrays stay in the cache: lists, and items."""
    cuts = np.searchsorted(edges, np.arange(0, max(edges[-1], 1), ITEMS_AT_A_TIME)).tolist()
    return [
        (slice(first, end), slice(int(edges[first]), int(edges[end])))
        for first, end in pairwise(dict.fromkeys([*cuts, len(edges) - 1]))
    ] or [(slice(0, 0), slice(0, 0))]


def padded_rows(values: Ints, lengths: Ints) -> Ints:
    """One row for each list, filled up with -1. Lists of unequal length could be saved only as a pickle.

    The last column is always -1, so that a reader cannot take the array for a mask of zeros and ones.
    """
    rows = np.full((len(lengths), lengths.max() + 1), -1)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = values
    return rows


def first_of_each(chosen: Bools, edges: Ints, most: int) -> Ints:
    """The positions of the first `most` chosen items of each list."""
    firsts = []
    for lists, items in parts(edges):
        positions = items.start + np.flatnonzero(chosen[items])
        own = np.searchsorted(positions, edges[lists.start : lists.stop + 1])
        firsts.append(positions[spans(own[:-1], np.minimum(np.diff(own), most))])
    return np.concatenate(firsts)


def narrowest(largest: int) -> type[np.signedinteger[Any]]:
    """A type for a long array of counts, the largest of which is given."""
    return np.int16 if largest < np.iinfo(np.int16).max else np.int32


def run_starts(*keys: Array) -> Bools:
    """Where a run of equal keys begins."""
    starts = np.zeros(len(keys[0]), dtype=bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def sum_before(values: Ints, starts: Bools) -> Ints:
    """The sum of the earlier values in each item's run. Values are not negative."""
    before = np.cumsum(values) - values
    within: Ints = before - np.maximum.accumulate(np.where(starts, before, 0))
    return within


def equal_pairs(left: Ints, right: Ints, dtype: type = np.int64) -> tuple[Ints, Ints]:
    """Every pair of rows whose codes are equal, ordered by left row. Negative codes equal nothing."""
    order = np.argsort(right, kind="stable")
    counts = np.bincount(right + 1, minlength=int(left.max(initial=0)) + 2)
    lengths = np.where(left >= 0, counts[left + 1], 0)
    starts = np.cumsum(counts)[left]
    edges = np.cumsum(np.append(0, lengths))
    partners: Ints = np.empty(edges[-1], dtype)
    for rows, pairs in parts(edges):
        partners[pairs] = order[spans(starts[rows], lengths[rows])]
    return np.repeat(np.arange(len(left), dtype=dtype), lengths), partners
