"""Makes arrays from bytes, after checking that the file's shapes and strides stay inside them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from reid_audit.formats.arrays.nesting import OTHER, REAL, TEXT, WHOLE, Entry
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, take
from reid_audit.support.arrays import Array

Bytes = Callable[[], memoryview]
_KINDS = {"b": WHOLE, "i": WHOLE, "u": WHOLE, "f": REAL, "S": TEXT, "U": TEXT}
_STR_OBJECT_BYTES = 64


def kind_of(dtype: np.dtype[Any]) -> str:
    return _KINDS.get(dtype.kind, OTHER)


def view(data: memoryview, dtype: np.dtype[Any], shape: tuple[int, ...], *, fortran: bool = False) -> Array:
    # Unlike the ndarray constructor, frombuffer never takes bytes for object pointers.
    flat = np.frombuffer(take(data, 0, math.prod(shape) * dtype.itemsize), dtype)
    return flat.reshape(shape, order="F" if fortran else "C")


def strided(flat: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    if 0 in shape:
        return np.empty(shape, flat.dtype)
    if offset + sum((length - 1) * step for length, step in zip(shape, strides, strict=True)) >= flat.size:
        raise damaged("a tensor reaches beyond its storage")
    steps = [step * flat.itemsize if length > 1 else 0 for length, step in zip(shape, strides, strict=True)]
    return np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)


def from_bfloat16(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def decoded(data: bytes | memoryview) -> str:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        raise Refusal("holds bytes that are not UTF-8 text", "Save names as str, or as UTF-8.") from None


def as_text(array: Array, source: Source) -> Array:
    source.reserve(array.shape, _STR_OBJECT_BYTES)
    if array.dtype.kind == "U":
        codes = np.frombuffer(array.tobytes(), f"{array.dtype.str[0]}u4")
        if codes.max(initial=0) > 0x10FFFF:
            raise damaged("its text is not Unicode")
    texts = [item if isinstance(item, str) else decoded(item) for item in array.ravel().tolist()]
    return np.array(texts, object).reshape(array.shape)


def typed(load: Callable[[], Array], dtype: np.dtype[Any], shape: tuple[int, ...], source: Source) -> Entry:
    """An entry for what `load` returns, with its shape checked and its text turned to `str`."""
    kind = kind_of(dtype)

    def checked() -> Array:
        if dtype.kind in "VO":
            raise Refusal("holds records or objects rather than numbers or text")
        array = load()
        source.reserve(shape, dtype.itemsize)
        return as_text(array, source) if kind == TEXT else array

    return Entry(checked, shape, kind)


def packed(
    data: Bytes, dtype: np.dtype[Any], shape: tuple[int, ...], source: Source, *, fortran: bool = False
) -> Entry:
    """An entry for an array whose bytes lie in one piece."""
    return typed(lambda: view(data(), dtype, shape, fortran=fortran), dtype, shape, source)
