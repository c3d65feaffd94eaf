"""Index arithmetic on lists of unequal length, laid end to end."""

import numpy as np

from reid_audit.support.arrays import Array, Bools, Ints


def spans(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each span, joined."""
    ends = np.cumsum(lengths)
    joined: Ints = np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - lengths), lengths)
    return joined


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


def equal_pairs(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Every pair of rows with one code, ordered by left row. Negative codes equal nothing."""
    order = np.argsort(right, kind="stable")
    counts = np.bincount(right + 1, minlength=int(left.max(initial=0)) + 2)
    lengths = np.where(left >= 0, counts[left + 1], 0)
    starts = np.cumsum(counts)[left]
    return np.repeat(np.arange(len(left)), lengths), order[spans(starts, lengths)]
