"""Sums up what an evaluator returned. Which number is which metric is decided later, outside the program."""

from typing import Any, Dict, List

import numpy as np

from .arrays import is_array, shape_of, to_numpy

# "place" in the returned tuple, "key" in a dict, and "values": one number, or the start of a list.
# A list also has its "size", its "mean", and whether it "rises".
Item = Dict[str, Any]
_LONGEST_CURVE = 100
_MOST_ITEMS = 50
_DEEPEST = 3


def items_of(result: Any) -> List[Item]:
    is_record = isinstance(result, (tuple, list)) and not hasattr(result, "_asdict") and len(result) <= 8
    values = result if is_record else [result]
    return [{"place": place, **item} for place, value in enumerate(values) for item in _items(value, "", 0)]


def _items(value: Any, key: str, depth: int) -> List[Item]:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dict__") and not (isinstance(value, dict) or is_array(value)):
        value = vars(value)
    if isinstance(value, dict):
        entries = list(value.items())[:_MOST_ITEMS] if depth < _DEEPEST else []
        return [item for name, each in entries for item in _items(each, str(name), depth + 1)]
    if isinstance(value, (list, tuple)):
        if not all(map(_is_one_number, value)):
            return []
        value = np.array([float(each) for each in value])
    if not (_is_one_number(value) or is_array(value)) or getattr(value, "grad_fn", None) is not None:
        return []
    if is_array(value) and sum(size > 1 for size in shape_of(value)) > 1:
        return []
    numbers = to_numpy(value).ravel()
    if numbers.dtype.kind not in "iuf" or not numbers.size:
        return []
    item: Item = {"key": key, "values": numbers[:_LONGEST_CURVE].astype(float).tolist()}
    if numbers.size > 1:
        known = numbers[np.isfinite(numbers)].astype(float)
        mean = float(known.mean()) if known.size else float("nan")
        item.update(size=numbers.size, mean=mean, rises=bool((np.diff(known) > -1e-4).all()))
    return [item]


def _is_one_number(value: Any) -> bool:
    if is_array(value):
        return all(size == 1 for size in shape_of(value))
    return isinstance(value, (int, float, np.integer, np.floating)) and not isinstance(value, bool)


def may_be_figures(items: List[Item]) -> bool:
    return any(0 <= item.get("mean", item["values"][0]) <= 100.001 for item in items)


def mean_over_queries(per_query: List[List[Item]]) -> List[Item]:
    """As layumi's loop does: a curve that starts with -1 counts as zeros. None and NaN leave a query out."""
    kept = [
        items for items in per_query if items and all(np.isfinite(each["values"]).all() for each in items)
    ]
    means = []
    for column in zip(*kept):
        shortest = min(len(each["values"]) for each in column)
        values = np.maximum([each["values"][:shortest] for each in column], 0).mean(axis=0)
        mean = {**column[0], "values": values.tolist()}
        if "size" in mean:
            mean.update(mean=float(values.mean()), rises=bool((np.diff(values) > -1e-4).all()))
        means.append(mean)
    return means
