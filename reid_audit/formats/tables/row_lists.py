"""A list of gallery rows for each query, from JSON or from text."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.frames import JSON_SUFFIXES, json_value
from reid_audit.formats.tables.layout import NUMBER
from reid_audit.formats.text import read_text
from reid_audit.support.arrays import Array

_CELL = re.compile(r'[^\s,;"\[\]]+')
# pandas leaves the header of its index blank.
_QUERY_HEADER = re.compile(r'(?i)[,;\t]|"?(?:query|qry|q)(?![a-z])')
_FORMS = (
    "Give each query's gallery rows as numbers: in JSON as [[4, 5], [9], ...], "
    "or in CSV below the header query,positives."
)


def read_row_lists(path: Path, encoding: str | None) -> Array:
    """One array for each query, in the order of the queries."""
    is_json = path.suffix.lower() in JSON_SUFFIXES
    try:
        lists = _in_json(json_value(path, encoding)) if is_json else _in_text(path, encoding)
        return np.fromiter((np.array(each, np.float64).ravel() for each in lists), object)
    except InputError:
        raise
    except (ValueError, TypeError) as problem:
        raise InputError(path, "it does not list gallery rows by number for each query", _FORMS) from problem


def _in_json(data: Any) -> list[Any]:
    if isinstance(data, dict):
        return _in_json(*data.values()) if len(data) == 1 else _by_query(list(data.items()))
    # VPR-Bench pairs each query's number with its list.
    are_pairs = all(isinstance(each, list) and list(map(type, each)) == [str, list] for each in data)
    return _by_query(data) if are_pairs else list(data)


def _in_text(path: Path, encoding: str | None) -> list[Any]:
    lines = read_text(path, encoding=encoding).removesuffix("\n").split("\n")
    rows = [_CELL.findall(line) for line in lines]
    if _QUERY_HEADER.match(lines[0]):
        _require_one_kind(_CELL.findall(re.sub(r"^[^,;\t]*", "", lines[0])))
        return _by_query([(row[0], row[1:]) for row in rows[1:] if row])
    if not all(map(NUMBER.fullmatch, rows[0])):
        _require_one_kind(rows.pop(0))
    firsts = [float(row[0]) for row in rows if len(row) > 1]
    # In a table of pairs, a query's number repeats.
    steps = ({1}, {0, 1}) if max(map(len, rows)) == 2 else ({1},)
    if len(firsts) > 2 and firsts[0] in (0, 1) and set(np.diff(firsts).tolist()) in steps:
        raise InputError(
            path,
            "its first column counts up, so it may number the queries, or hold a match of each",
            "If it numbers the queries, add the header query,positives. If not, save the lists as JSON.",
        )
    return rows


def _require_one_kind(headers: list[str]) -> None:
    """Columns such as `start,end` or `match,rank` are not all matches, as `match_1,match_2` are."""
    if len({header.rstrip("0123456789") for header in headers}) > 1:
        raise ValueError


def _by_query(pairs: list[Any]) -> list[Any]:
    """A query's number may come several times. The numbers must count from 0 or 1 without a gap."""
    lists: dict[int, list[Any]] = defaultdict(list)
    for query, rows in pairs:
        lists[int(query)] += rows if isinstance(rows, list) else [rows]
    if min(lists) > 1 or max(lists) - min(lists) >= len(lists):
        raise ValueError
    return [lists[query] for query in sorted(lists)]
