"""Counts the scores below and equal to given ones, in each line of a block, by sorting and searching.

`own` holds the given scores, and `line` the line of each, in ascending order. NaN is never counted.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import run_starts

# Scores this close, relative to their size, can swap places under another BLAS or summation order.
NEARLY_TIED = 4e-6
BETTER, EQUAL = 0, 1
# Lines of this many scores repay picking out those that matter before sorting.
WIDE = 4096


def count_rivals(block: Floats, line: Ints, own: Floats) -> Ints:
    """Indexed [BETTER or EQUAL, own score]. Sorts `block` in place."""
    sort_within_reach(block, reach_of(len(block), line, own))
    starts = line * block.shape[1]
    return rivals_between(block, starts, starts + (block.shape[1] - 1), own)


def reach_of(lines: int, line: Ints, own: Floats) -> Floats:
    """Just past each line's worst own score, so as to take in its near ties."""
    worst, starts = np.full(lines, -np.inf, own.dtype), np.flatnonzero(run_starts(line))
    worst[line[starts]] = np.fmax.reduceat(own, starts)
    with np.errstate(invalid="ignore", over="ignore"):
        reach: Floats = np.fmax(worst, worst + 2 * NEARLY_TIED * np.abs(worst))
    return reach


def sort_within_reach(block: Floats, reach: Floats) -> None:
    """Scores beyond a line's reach are never counted. If they are most, they just become NaN."""
    height, width = block.shape
    within = block <= reach[:, None] if width >= WIDE else None
    if within is None or 4 * np.count_nonzero(within) > block.size:
        block.sort(axis=1)
        return
    # Few calls per line, since threads queue for the interpreter at each.
    kept = np.flatnonzero(within)
    scores, edges = block.take(kept), np.searchsorted(kept, np.arange(height + 1) * width).tolist()
    block.fill(np.nan)
    for whole, (start, end) in zip(block, pairwise(edges), strict=True):
        whole[: end - start] = scores[start:end]
        whole[: end - start].sort()


def rivals_between(block: Floats, first: Ints, last: Ints, own: Floats) -> Ints:
    """As `count_rivals`, each in its own sorted stretch of the flattened block, which may be empty."""
    flat, rivals = block.reshape(-1), np.zeros((2, len(own)), np.int32)
    past_better = _search(flat, first, last, own, np.less)
    rivals[BETTER] = past_better - first
    if (tied := np.flatnonzero(flat.take(np.minimum(past_better, last)) == own)).size:
        past_equal = _search(flat, first[tied], last[tied], own[tied], np.less_equal)
        rivals[EQUAL, tied] = past_equal - past_better[tied]
    return rivals


def _search(flat: Floats, first: Ints, last: Ints, values: Floats, precedes: np.ufunc) -> Ints:
    """A binary search in many stretches at once: the first position that does not precede the value."""
    # Narrow positions, and a `take` that checks no bounds, make this a third faster.
    whole: type[np.signedinteger[Any]] = np.int32 if flat.size < 1 << 30 else np.int64
    position, last = first.astype(whole) - 1, last.astype(whole)
    for bit in reversed(range(int((last - position).max(initial=0)).bit_length())):
        step = whole(1 << bit)
        position += precedes(flat.take(np.minimum(position + step, last), mode="wrap"), values) * step
    past: Ints = np.minimum(position, last) + 1
    return past


def nearly_tied(ordered: Floats, line: Ints, own: Floats, better: Ints) -> Bools:
    """Whether a neighbour in the sorted line is so close that rounding could swap the two."""
    width = ordered.shape[1]
    neighbours = ordered.take(line * width + np.clip([better - 1, better], 0, width - 1))
    with np.errstate(invalid="ignore", over="ignore"):
        near: Bools = (np.abs(neighbours - own) <= NEARLY_TIED * np.abs(own)).any(axis=0)
    return near & np.isfinite(own)
