"""Turns whatever an evaluator returns into plain numbers, which is all that leaves its process."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

# A name, or "" for a place in a tuple; and one number or a list of them.
Item = tuple[str, float | list[float]]
_LONGEST = 2000
_DEEPEST = 3


def items_of(value: Any, name: str = "", depth: int = 0) -> list[Item]:
    """Text, matrices and anything else that is no figure are left out."""
    if depth > _DEEPEST or value is None or isinstance(value, str | bytes | bool):
        return []
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    # A mapping, or a pandas Series or DataFrame.
    if callable(getattr(value, "items", None)):
        entries = dict(value.items())
        if list(entries) != list(range(len(entries))):
            return [item for key, each in entries.items() for item in items_of(each, str(key), depth + 1)]
        value = list(entries.values())
    if isinstance(value, list | tuple):
        items = [item for each in value[:_LONGEST] for item in items_of(each, name, depth + 1)]
        numbers = [each for key, each in items if key == name and isinstance(each, float)]
        is_record = depth == 0 and isinstance(value, tuple)
        return [(name, numbers)] if numbers and len(numbers) == len(items) and not is_record else items
    if hasattr(value, "detach"):
        value = value.detach().cpu().tolist()
    array = np.asarray(value).squeeze()
    if array.dtype.kind in "biuf":
        return [(name, array.astype(float).tolist())] if array.ndim < 2 and 0 < array.size <= _LONGEST else []
    return items_of(getattr(value, "__dict__", None), name, depth + 1)


def mean_over_queries(per_query: Sequence[list[Item]]) -> list[Item]:
    """As layumi's loop does: a curve that starts with -1 counts as zeros. None and NaN leave a query out."""
    kept = [items for items in per_query if items and not any(np.isnan(each).any() for _, each in items)]
    means: list[Item] = []
    for column in zip(*kept, strict=True):
        values = [np.maximum(each, 0) for _, each in column]
        if values[0].ndim:
            shortest = min(map(len, values))
            values = [each[:shortest] for each in values]
        means.append((column[0][0], np.mean(values, axis=0).tolist()))
    return means
