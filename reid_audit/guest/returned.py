"""Finds the numbers in whatever an evaluator returns. Which is which metric is decided in our own process."""

from typing import Any, List, NamedTuple, Sequence

import numpy as np

from .arrays import is_array, shape_of, to_numpy

_NUMBERS = (int, float, np.number, np.bool_)
_MOST_FIGURES = 10
# A longer list or dict holds figures only if each entry is one number.
_MOST_ENTRIES = 200
_DEEPEST = 3


class Item(NamedTuple):
    # Its place in the returned tuple.
    place: int
    # Its name in a dict or an object, or "".
    key: str
    # An array of floats, with no axis for one number. It is empty for a list of labels.
    numbers: Any


def items_of(result: Any) -> List[Item]:
    """Text, matrices, losses and anything else that is not a figure are left out."""
    is_record = isinstance(result, tuple) and not hasattr(result, "_asdict") and len(result) <= _MOST_ENTRIES
    values = result if is_record else [result]
    return [item for place, value in enumerate(values) for item in _items(value, place, "", 0)]


def _items(value: Any, place: int, key: str, depth: int) -> List[Item]:
    # Only the type is asked, since asking the value could run the program's code.
    kind = type(value)
    if depth > _DEEPEST or kind is bool or issubclass(kind, type):
        return []
    if issubclass(kind, _NUMBERS) or is_array(value):
        return _from_array(value, place, key)
    if issubclass(kind, (list, tuple)) and not hasattr(kind, "_asdict"):
        return _from_list(value, place, key, depth)
    if hasattr(kind, "_asdict"):
        entries = value._asdict()
    elif hasattr(kind, "__dataclass_fields__"):
        entries = {field: getattr(value, field) for field in kind.__dataclass_fields__}
    else:
        # A mapping, a pandas Series or DataFrame, or an object with attributes.
        entries = dict(value.items()) if hasattr(kind, "keys") else getattr(value, "__dict__", {})
    if list(entries) == list(range(len(entries))):
        return _from_list(list(entries.values()), place, key, depth)
    named = list(entries.items())[:_MOST_ENTRIES]
    return [item for name, each in named for item in _items(each, place, str(name), depth + 1)]


def _from_list(values: Sequence[Any], place: int, key: str, depth: int) -> List[Item]:
    if all(issubclass(kind, _NUMBERS) for kind in set(map(type, values))):
        return _from_array(np.array(values), place, key)
    if all(issubclass(type(each), _NUMBERS) or (is_array(each) and _axes(each) == 0) for each in values):
        return _from_array(np.array([float(to_numpy(each).ravel()[0]) for each in values]), place, key)
    if len(values) > _MOST_ENTRIES:
        return []
    return [item for each in values for item in _items(each, place, key, depth + 1)]


def _axes(array: Any) -> int:
    return sum(size != 1 for size in shape_of(array))


def _from_array(value: Any, place: int, key: str) -> List[Item]:
    if is_array(value) and (_axes(value) > 1 or getattr(value, "grad_fn", None) is not None):
        return []
    numbers = to_numpy(value).squeeze()
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        return []
    numbers = numbers.astype(float)
    # A long list of whole numbers that go up and down holds labels or row numbers.
    is_whole = numbers.size > _MOST_FIGURES and (numbers == numbers.round()).all()
    is_labels = is_whole and numbers.max() > 1 and (numbers[1:] < numbers[:-1]).any()
    return [Item(place, key, numbers[:0] if is_labels else numbers)]


def cut(items: Sequence[Item], longest: int) -> List[Item]:
    """With only the start of each list."""
    return [
        each._replace(numbers=each.numbers[:longest].copy()) if each.numbers.ndim else each for each in items
    ]


def mean_over_queries(per_query: Sequence[List[Item]]) -> List[Item]:
    """As in layumi's loop, a curve that starts with -1 counts as zeros. None and NaN leave a query out."""
    kept = [items for items in per_query if items and not any(np.isnan(each.numbers).any() for each in items)]
    if len(set(map(len, kept))) > 1:
        raise ValueError("it returns more figures for some queries than for others")
    means = []
    for column in zip(*kept):
        alike = cut(column, min(each.numbers.size for each in column))
        means.append(alike[0]._replace(numbers=np.maximum([each.numbers for each in alike], 0).mean(axis=0)))
    return means
