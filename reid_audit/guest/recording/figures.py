"""Sums up the numbers that an evaluator returned, for the log."""

from typing import Any, Dict, List, Sequence

import numpy as np

from ..returned import Item, items_of

# The "place" and "key" of an item, and its "values": one number, or the start of a list.
# A list also has its "size", its "mean", and whether it "rises".
Summary = Dict[str, Any]
LONGEST_CURVE = 100
_LONGEST_RECORD = 8


def returned_items(result: Any) -> List[Item]:
    """A short list is read like a tuple, since the variables that take its entries may name them."""
    return items_of(tuple(result) if type(result) is list and len(result) <= _LONGEST_RECORD else result)


def summaries(items: Sequence[Item]) -> List[Summary]:
    return [_summary(item) for item in items if item.numbers.size]


def _summary(item: Item) -> Summary:
    numbers = item.numbers.ravel()
    summary = {"place": item.place, "key": item.key, "values": numbers[:LONGEST_CURVE].tolist()}
    if numbers.size > 1:
        known = numbers[np.isfinite(numbers)]
        mean = float(known.mean()) if known.size else float("nan")
        summary.update(size=numbers.size, mean=mean, rises=bool((np.diff(known) > -1e-4).all()))
    return summary


def may_be_figures(items: List[Summary]) -> bool:
    return any(0 <= item.get("mean", item["values"][0]) <= 100.001 for item in items)
