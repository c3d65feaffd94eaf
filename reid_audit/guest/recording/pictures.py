"""Finds the image paths of an evaluation: the one list that agrees with its labels, row by row."""

import os
import re
from pathlib import PurePath
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from ..arrays import fingerprint
from .arguments import SIDES, Evaluation, Table

_IMAGE = re.compile(r"(?i)\.(jpe?g|png|bmp|webp|tiff?|ppm|pgm)$")
_FIELD = re.compile(r"(?<![^\W_])-\d+|\d+|[^\W\d_]+")
_FOLDERS_READ = 2
_ROWS_GLANCED_AT = 100


def is_listing(value: Any) -> bool:
    """Whether it lists paths, or items such as `(path, id, camera)`."""
    is_sequence = type(value) in (list, tuple) or (type(value) is np.ndarray and value.ndim == 1)
    return is_sequence and len(value) > 1 and _path_in(value[0]) is not None


def find_paths(evaluation: Evaluation, listings: List[Any]) -> Dict[str, List[str]]:
    """Paths for both sides or for neither, since names on one side would give cameras to only that side."""
    if evaluation.positives is not None:
        return {}
    found = {}
    for side in SIDES:
        table = evaluation.tables[side]
        fitting = {
            _located(items)
            for items in _parts_for(side, evaluation, listings)
            if _agrees(items[:_ROWS_GLANCED_AT], table, is_glance=True) and _agrees(items, table)
        }
        # Bare file names often lie beside the full paths.
        fitting = {paths for paths in fitting if os.path.isfile(paths[0])} or fitting
        if len(fitting) != 1:
            return {}
        found[side] = list(fitting.pop())
    # Two sides may have equal labels, as in RegDB. Then one list fits both, and belongs to only one.
    return {} if found["query"] == found["gallery"] and not _is_one_set(evaluation) else found


def _is_one_set(evaluation: Evaluation) -> bool:
    return len(evaluation.features) == 2 and len(set(map(fingerprint, evaluation.features.values()))) == 1


def _parts_for(side: str, evaluation: Evaluation, listings: List[Any]) -> Iterator[Sequence[Any]]:
    queries, gallery = evaluation.shape
    for items in listings:
        if len(items) == (queries if side == "query" else gallery):
            yield items
        elif len(items) == queries + gallery:
            yield items[:queries] if side == "query" else items[queries:]


def _fields(item: Any) -> List[Any]:
    if type(item) is dict:
        return list(item.values())
    return list(item) if issubclass(type(item), (tuple, list)) else [item]


def _path_in(item: Any) -> Optional[str]:
    if issubclass(type(item), (tuple, list, dict)) and len(item) > 10:
        return None
    paths = [str(each) for each in _fields(item) if issubclass(type(each), (str, PurePath))]
    images = [each for each in paths if _IMAGE.search(each)]
    # Several pictures in one item are a tracklet, or a list that is not one item for each image.
    return images[0] if len(images) == 1 else None


def _located(items: Sequence[Any]) -> Tuple[str, ...]:
    """Absolute paths, if the first one exists. Only that one is checked, since a network disk is slow."""
    paths = tuple(_path_in(item) or "" for item in items)
    return tuple(map(os.path.abspath, paths)) if os.path.isfile(paths[0]) else paths


def _agrees(items: Sequence[Any], table: Table, is_glance: bool = False) -> bool:
    paths = [_path_in(item) for item in items]
    if None in paths:
        return False
    rows = [[each for each in _fields(item) if isinstance(each, (int, str, np.generic))] for item in items]
    columns: List[Sequence[Any]] = list(zip(*rows))
    if all(_is_among(table, part, columns, is_glance) for part in ("id", "camera")):
        return True
    steps = [str(path).replace("\\", "/").split("/")[::-1] for path in paths]
    for step in list(zip(*steps))[: _FOLDERS_READ + 1]:
        columns += [step, *zip(*map(_FIELD.findall, step))]
    return all(_is_among(table, part, columns, is_glance) for part in ("id", "camera"))


def _is_among(table: Table, part: str, columns: List[Sequence[Any]], is_glance: bool) -> bool:
    """Some column holds these labels, perhaps numbered in another way."""
    if part not in table:
        return True
    labels = table[part][: len(columns[0])] if columns else []
    distinct = len(set(labels))
    # If few labels repeat, or all are one, many a column is a renumbering of them. It must then be equal.
    repeat = is_glance or 1 < distinct <= len(labels) / 2
    for column in columns:
        pairs = set(zip(column, labels))
        is_one_to_one = len(pairs) == distinct == len(set(column))
        if is_one_to_one and (repeat or all(_plain(one) == _plain(other) for one, other in pairs)):
            return True
    # One camera for a whole side says nothing about the order.
    return part == "camera" and distinct == 1


def _plain(label: object) -> str:
    return str(label).lstrip("0")
