"""A MATLAB file of -v6, -v7 or SciPy's savemat as a tree of entries. Only the child process imports this."""

import math
import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from scipy.io import matlab

from reid_audit.formats.arrays.buffers import kind_of
from reid_audit.formats.arrays.matlab_values import cell_array, char_rows, unsupported
from reid_audit.formats.arrays.nesting import Entry, Node, named, too_deep
from reid_audit.formats.arrays.refusals import COPY_AGAIN, Refusal
from reid_audit.formats.arrays.source import MAX_DEPTH, Source
from reid_audit.support.arrays import Array

_NUMBER_CLASSES = ("double", "single", "int", "uint")
_LARGE_SIZE = 2**16


def contents(source: Source, _: ExitStack) -> Node:
    """Large matrices are loaded when asked for. The rest is loaded now, to list what it holds."""
    try:
        variables = _with_scipy(matlab.whosmat, source)
    except TypeError:
        # SciPy cannot list a file that holds a MATLAB object, but can load it.
        return named((name, _node(value, source)) for name, value in _load(source, None).items())
    nodes: dict[str, Node] = {
        name: Entry(partial(_matrix, source, name, shape))
        for name, shape, kind in variables
        if kind.startswith(_NUMBER_CLASSES) and math.prod(shape) >= _LARGE_SIZE
    }
    others = _load(source, [name for name, _, _ in variables if name not in nodes])
    nodes |= {name: _node(value, source) for name, value in others.items()}
    return named((name, nodes[name]) for name, _, _ in variables if not name.startswith("__"))


def _matrix(source: Source, name: str, shape: tuple[int, ...]) -> Array:
    source.reserve(shape, 4)
    matrix: Array = _load(source, [name])[name]
    return matrix


def _load(source: Source, names: list[str] | None) -> dict[str, Any]:
    variables = _with_scipy(
        matlab.loadmat,
        source,
        variable_names=names,
        # MATLAB stores doubles that are whole numbers as bytes. This restores their type.
        mat_dtype=True,
        chars_as_strings=False,
        uint16_codec="utf-16-le" if bytes(source.data[126:128]) == b"IM" else "utf-16-be",
    )
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _with_scipy(function: Any, source: Source, **options: object) -> Any:
    try:
        with (
            source.path.open("rb") as file,
            warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning),
        ):
            return function(file, **options)
    except np.exceptions.ComplexWarning:
        raise Refusal("holds complex numbers", "Save real numbers.") from None
    except (OSError, ValueError, IndexError) as error:
        raise Refusal(f"is truncated or damaged: {error!s:.200}", COPY_AGAIN) from None


def _node(value: Any, source: Source, depth: int = 0) -> Node:
    source.spend(1)
    if depth > MAX_DEPTH:
        return too_deep()
    if type(value) is not np.ndarray:
        return unsupported("sparse matrix" if hasattr(value, "nnz") else "string, table or other object")
    if value.dtype.names and value.size == 1:
        return {name: _node(value[name].item(), source, depth + 1) for name in value.dtype.names}
    if value.dtype.names:
        # Each field of a struct array is read as a cell array.
        return {name: _node(value[name], source, depth + 1) for name in value.dtype.names}
    if value.dtype == object:
        return cell_array([_node(item, source, depth + 1) for item in value.flat], value.shape, source)
    if value.dtype.kind == "U":
        return char_rows(lambda: value.view(np.uint32), value.shape, source)
    return Entry(lambda: value, value.shape, kind_of(value.dtype))
