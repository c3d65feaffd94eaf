"""Tables in JSON, JSON Lines, Parquet and Feather files, read through pandas."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import holds_images
from reid_audit.formats.tables.layout import Headers
from reid_audit.formats.tables.numeric_labels import number_text
from reid_audit.formats.text import read_bytes, read_text
from reid_audit.support.arrays import Array, Texts

if TYPE_CHECKING:
    from pandas import DataFrame, Series

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
ARROW_SUFFIXES = (".parquet", ".feather")
FRAME_SUFFIXES = (*JSON_SUFFIXES, *ARROW_SUFFIXES)
# A list of up to this many values, such as a box, is kept as text. A longer one is a vector or a caption.
_LONGEST_LIST = 8
_MOST_KEYS = 50
_NOT_SPACE = re.compile(r"\S")
_WRITE_RECORDS = 'Write one object for each image, as in [{"image": "a.jpg", "id": 7, "camera": 1}, ...].'


def frame_columns(path: Path, headers: Headers, encoding: str | None) -> dict[str, Sequence[str]]:
    """The cells as text, by header. Columns without a header are named 0, 1, 2..., as pandas names them.

    Columns of vectors are left to `frame_vectors`.
    """
    frame = _frame(path, headers, encoding)
    # An index is a column like any other, unless it only numbers the rows.
    if any(frame.index.names) or not all(str(key).isdecimal() for key in frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    columns: dict[str, Sequence[str]] = {}
    for top_header, series in frame.items():
        if _holds_vectors(series):
            continue
        pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
        values = [None if is_missing else value for value, is_missing in pairs]
        for header, cells in _text_columns(str(top_header), values):
            if columns.setdefault(header, cells) != cells:
                raise InputError(path, f"it has the header {header!r} twice", "Rename or remove one.")
    return columns


def frame_vectors(path: Path, headers: Headers, encoding: str | None) -> dict[str, Callable[[], Array]]:
    """A reader for each column that holds a list of real numbers in each row, by header."""

    def stacked(header: str, series: "Series") -> Array:
        try:
            vectors = np.stack([np.asarray(cell) for cell in series.to_numpy()])
            return vectors if vectors.dtype.kind == "f" else vectors.astype(np.float64)
        except (ValueError, TypeError) as error:
            cause = f"the column {header!r} does not hold lists of numbers, all of one length"
            raise InputError(path, cause, "Save one feature vector in each row.") from error

    columns = ((str(header), series) for header, series in _frame(path, headers, encoding).items())
    return {header: cache(partial(stacked, header, each)) for header, each in columns if _holds_vectors(each)}


def _frame(path: Path, headers: Headers, encoding: str | None) -> "DataFrame":
    is_json = path.suffix.lower() in JSON_SUFFIXES
    frame = _json_frame(path, headers, encoding) if is_json else _arrow_frame(path)
    if frame.empty:
        raise InputError(path, "it has no rows", "Write one row for each image.")
    frame.columns = list(map(str, frame.columns))
    return frame


def _holds_vectors(series: "Series") -> bool:
    first = series.iloc[0]
    return isinstance(first, list) and len(first) > _LONGEST_LIST and float in map(type, first)


def json_lists(path: Path, encoding: str | None) -> dict[str, Texts]:
    """The lists and values in a JSON object as text, under names such as `query/ids`."""

    def lists(name: str, value: Any, depth: int) -> Iterator[tuple[str, Texts]]:
        rows = value if isinstance(value, list) else [value]
        if isinstance(value, dict) and len(value) <= _MOST_KEYS and depth:
            for key, each in value.items():
                yield from lists(f"{name}/{key}", each, depth - 1)
        elif len(rows) > 1 and depth and all(isinstance(row, dict) for row in rows):
            for key in list(rows[0])[:_MOST_KEYS]:
                yield from lists(f"{name}/{key}", [row.get(key) for row in rows], 0)
        elif not any(isinstance(row, list | dict) for row in rows):
            yield name.removeprefix("/"), np.array(list(map(_text, rows)), object)

    data = json_value(path, encoding)
    return dict(lists("", data, 3)) if isinstance(data, dict) else {}


def _text_columns(header: str, values: list[Any]) -> Iterator[tuple[str, list[str]]]:
    """A column of objects becomes one column for each key, with a header such as `camera.id`."""
    objects = [value if isinstance(value, dict) else {} for value in values]
    keys = dict.fromkeys(key for each in objects for key in each)
    if not 0 < len(keys) <= _MOST_KEYS:
        yield header, list(map(_text, values))
        return
    for key in keys:
        yield f"{header}.{key}", [_text(each.get(key)) for each in objects]


def _arrow_frame(path: Path) -> "DataFrame":
    if find_spec("pyarrow") is None:
        raise InputError(
            path,
            "Parquet and Feather files need pyarrow, which is not installed",
            'Install the extra with pip install "reid-audit[parquet]", or save the table as CSV.',
        )
    import pandas as pd

    content = io.BytesIO(read_bytes(path))
    # With Arrow's types, a column of long integers stays exact when it has a blank.
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(content, dtype_backend="pyarrow")
        return pd.read_feather(content, dtype_backend="pyarrow")
    except Exception as error:  # A damaged file fails anywhere in Arrow or pandas.
        cause = f"it is damaged, or is not a {path.suffix[1:].capitalize()} file"
        raise InputError(path, cause, "Copy it again, or save the table as CSV.") from error


def _json_frame(path: Path, headers: Headers, encoding: str | None) -> "DataFrame":
    data = _unwrapped(json_value(path, encoding))
    # Claims and settings are told from tables before pandas is imported, which is slow.
    if isinstance(data, dict) and not (holds_images(list(data)) or "data" in data or _has_columns(data)):
        raise InputError(path, "it does not hold a table", _WRITE_RECORDS)
    import pandas as pd

    try:
        if (
            isinstance(data, dict)
            and "data" in data
            and data.keys() <= {"data", "columns", "index", "schema"}
        ):
            # The orientations that pandas calls split and table.
            return pd.DataFrame(data["data"], data.get("index"), data.get("columns"), dtype=object)
        if isinstance(data, dict) and holds_images(list(data)):
            rows = [{"id": row} if isinstance(row, str | float | None) else row for row in data.values()]
            return pd.DataFrame(rows, list(data), dtype=object)
        frame = pd.DataFrame(data, dtype=object)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(path, "it does not hold a table", _WRITE_RECORDS) from error
    if headers.count(map(str, frame.index)) > headers.count(map(str, frame.columns)):
        frame = frame.T
    keys = list(frame.index)
    # `sort_keys=True` puts row "10" before row "2".
    if all(isinstance(key, str) and key.isdecimal() for key in keys) and keys == sorted(keys):
        frame = frame.loc[sorted(keys, key=len)]
    return frame


def _unwrapped(data: Any) -> Any:
    """The rows, if they stand under one key beside plain values, as in {"version": 1, "images": [...]}."""
    if isinstance(data, dict):
        nested = [value for value in data.values() if isinstance(value, list | dict)]
        if len(nested) == 1 and isinstance(nested[0], list) and nested[0] and isinstance(nested[0][0], dict):
            return nested[0]
    return data


def _has_columns(data: dict[str, Any]) -> bool:
    """Whether the values are lists of one length, or objects."""
    lengths = {len(value) if isinstance(value, list | dict) else 0 for value in data.values()}
    return min(lengths, default=0) > 0 and (
        len(lengths) == 1 or all(isinstance(v, dict) for v in data.values())
    )


def json_value(path: Path, encoding: str | None) -> Any:
    """Whole numbers stay text. pandas' own parser would round long ones, and drop zeros from "007"."""
    text = read_text(path, encoding=encoding)
    decoder = json.JSONDecoder(parse_int=str)
    # JSON Lines is several values, one after another. Either format is saved under either suffix.
    values, position = [], 0
    try:
        while start := _NOT_SPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            path, f"line {error.lineno} is not valid JSON ({error.msg})", _WRITE_RECORDS
        ) from error
    except RecursionError as error:
        raise InputError(path, "it is nested too deeply", _WRITE_RECORDS) from error
    is_whole = len(values) == 1 and (path.suffix.lower() == ".json" or isinstance(values[0], list))
    return values[0] if is_whole else values


def _text(value: object) -> str:
    if isinstance(value, list | np.ndarray):
        if len(value) > _LONGEST_LIST or any(isinstance(item, list | dict) for item in value):
            return f"[{len(value)} values]"
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return f"[{len(value)} values]"
    if isinstance(value, bytes):
        return value[:1000].decode(errors="backslashreplace")
    if isinstance(value, float):
        return number_text(value) if value == value else ""
    return "" if value is None else str(value).strip()
