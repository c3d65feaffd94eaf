"""Turns whatever an evaluator returns into plain numbers, which can leave its process as JSON."""

from typing import Any, List, Sequence, Tuple, Union

import numpy as np

from .problems import StandIn

# A name, or "" for a place in a tuple; and one number or a list of them.
Item = Tuple[str, Union[float, List[float]]]
_LONGEST = 3000
_MOST_FIGURES = 10
_DEEPEST = 3


def items_of(value: Any, name: str = "", depth: int = 0) -> List[Item]:
    """Text, matrices and anything else that is not a figure are left out."""
    if depth > _DEEPEST or value is None or isinstance(value, (str, bytes, bool, StandIn)):
        return []
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = {field: getattr(value, field) for field in value.__dataclass_fields__}
    # A mapping, or a pandas Series or DataFrame.
    if callable(getattr(value, "items", None)):
        entries = dict(value.items())
        if list(entries) != list(range(len(entries))):
            return [item for key, each in entries.items() for item in items_of(each, str(key), depth + 1)]
        value = list(entries.values())
    if isinstance(value, (list, tuple)):
        items = [item for each in value[:_LONGEST] for item in items_of(each, name, depth + 1)]
        numbers = [each for key, each in items if key == name and isinstance(each, float)]
        is_record = depth == 0 and isinstance(value, tuple)
        return _listed(name, numbers) if numbers and len(numbers) == len(items) and not is_record else items
    if hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return items_of(getattr(value, "__dict__", None), name, depth + 1)
    array = array.squeeze()
    if array.ndim == 0:
        return [(name, float(array))]
    return _listed(name, array[:_LONGEST].astype(float).tolist()) if array.ndim == 1 and array.size else []


def _listed(name: str, numbers: List[float]) -> List[Item]:
    """A long list of whole numbers that go up and down holds labels or row numbers, not figures."""
    is_whole = all(each.is_integer() for each in numbers)
    is_labels = is_whole and len(numbers) > _MOST_FIGURES and max(numbers) > 1 and numbers != sorted(numbers)
    # An empty list keeps the place, so that the later items do not move.
    return [(name, [] if is_labels else numbers)]


def mean_over_queries(per_query: Sequence[List[Item]]) -> List[Item]:
    """As in layumi's loop, a curve that starts with -1 counts as zeros. None and NaN leave a query out."""
    kept = [items for items in per_query if items and not any(np.isnan(each).any() for _, each in items)]
    if len(set(map(len, kept))) > 1:
        raise ValueError("it returns more figures for some queries than for others")
    means: List[Item] = []
    for column in zip(*kept):
        values = [np.maximum(each, 0) for _, each in column]
        if values[0].ndim:
            shortest = min(map(len, values))
            values = [each[:shortest] for each in values]
        means.append((column[0][0], np.mean(values, axis=0).tolist()))
    return means
