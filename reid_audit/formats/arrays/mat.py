"""MATLAB files. Level 5 (-v6, -v7, scipy's savemat) is read here; -v7.3 is HDF5.

scipy's loadmat crashes the interpreter on some damaged files, and cannot map data or list a struct's fields.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from reid_audit.formats.arrays.buffers import Bytes, kind_of, view
from reid_audit.formats.arrays.matlab_values import cell_array, char_rows, unsupported
from reid_audit.formats.arrays.nesting import Entry, Node, named, refused, too_deep
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import MAX_DEPTH, Source, sizes, take
from reid_audit.support.arrays import Array

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_STORED_TYPES |= {17: "u2", 18: "u4"}  # UTF-16 and UTF-32
_CELL, _STRUCT, _CHAR, _SPARSE, _OPAQUE = 1, 2, 4, 5, 17
_NUMERIC_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=6))
_LOGICAL_FLAG, _COMPLEX_FLAG = 0x200, 0x800
# Enough of a variable to hold its class, shape and name.
_HEAD_BYTES = 4096

_Element = tuple[int, memoryview]


def contents(source: Source) -> Node:
    if source.starts_with(b"MATLAB"):
        take(source.data, 0, _HEADER_BYTES)
    order = {b"IM": "<", b"MI": ">"}.get(bytes(source.data[126:_HEADER_BYTES]))
    if order is None:
        raise Refusal("is not a MATLAB file of version 5 or later", "Save it with save(..., '-v7').")
    if struct.unpack_from(f"{order}H", source.data, 124) == (0x200,):
        from reid_audit.formats.arrays import hdf5

        return hdf5.contents(source)
    reader = _Reader(source, order)
    variables = map(reader.variable, reader.elements(source.data[_HEADER_BYTES:]))
    # The one nameless variable is MATLAB's private store for objects.
    return named((name, node) for name, node in variables if name)


class _Reader:
    def __init__(self, source: Source, order: str) -> None:
        self._source = source
        self._order = order
        self._tag = struct.Struct(f"{order}II")

    def elements(self, data: memoryview) -> Iterator[_Element]:
        position = 0
        while position < len(data):
            self._source.spend(1)
            code, length = self._tag.unpack(take(data, position, 8))
            if code >> 16:  # Up to four bytes fit inside the tag.
                yield code & 0xFFFF, take(data[position : position + 8], 4, code >> 16)
                position += 8
            else:
                yield code, take(data, position + 8, length)
                position += 8 + length + (0 if code == _COMPRESSED else -length % 8)

    def variable(self, element: _Element) -> tuple[str, Node]:
        code, data = element
        if code == _MATRIX:
            return self._matrix(data, lambda: data, 0)
        if code != _COMPRESSED:
            raise damaged("something else stands where a variable belongs")
        head = memoryview(zlib.decompressobj().decompress(data[: 16 * _HEAD_BYTES], _HEAD_BYTES))
        size = 8 + self._tag.unpack(take(head, 0, 8))[1]

        @cache
        def inflated() -> memoryview:
            self._source.reserve([size])
            inflater = zlib.decompressobj()
            whole = inflater.decompress(data, size + 1)
            if len(whole) != size and not inflater.eof:
                raise damaged("its compressed data has the wrong length")
            return memoryview(whole)[8:]

        return self._matrix(head[8:], inflated, 0)

    def _matrix(self, head: memoryview, whole: Bytes, depth: int) -> tuple[str, Node]:
        if not head:
            return "", Entry(lambda: np.empty((0, 0)), (0, 0), kind_of(np.dtype(float)))
        header = list(islice(self.elements(head), 3))
        flags = int(self._numbers(header[0])[0])
        if flags & 0xFF == _OPAQUE:  # It has a name but no shape.
            return str(header[1][1], "latin-1"), unsupported("string, table or other object")
        name, shape = str(header[2][1], "latin-1"), sizes(self._numbers(header[1]).tolist())
        try:
            return name, self._value(flags, shape, whole, depth) if depth < MAX_DEPTH else too_deep()
        except Exception as error:
            # A spent budget ends the whole read; any other fault stays with its entry.
            self._source.spend(0)
            return name, refused(error)

    def _value(self, flags: int, shape: tuple[int, ...], whole: Bytes, depth: int) -> Node:
        def body() -> list[_Element]:
            return list(self.elements(whole()))[3:]

        matlab_class = flags & 0xFF
        if matlab_class == _CELL:
            return self._cells(body(), shape, depth)
        if matlab_class == _STRUCT:
            return self._struct(body(), shape, depth)
        if matlab_class == _CHAR:
            return char_rows(lambda: self._numbers(body()[0]).reshape(shape, order="F"), shape, self._source)
        if matlab_class not in _NUMERIC_CLASSES:
            return unsupported("sparse matrix" if matlab_class == _SPARSE else "object")
        if flags & _COMPLEX_FLAG:
            return refused(Refusal("holds complex numbers", "Save real numbers."))
        dtype = np.dtype(bool if flags & _LOGICAL_FLAG else _NUMERIC_CLASSES[matlab_class])

        def load() -> Array:
            self._source.reserve(shape, dtype.itemsize)
            # MATLAB packs whole-numbered doubles into the smallest integer type that holds them.
            with np.errstate(all="ignore"):
                return self._numbers(body()[0]).reshape(shape, order="F").astype(dtype, copy=False)

        return Entry(load, shape, kind_of(dtype))

    def _struct(self, body: list[_Element], shape: tuple[int, ...], depth: int) -> Node:
        """A struct's fields by name. Each field of a struct array is read as a cell array."""
        width, padded, values = int(self._numbers(body[0])[0]), body[1][1], body[2:]
        starts = range(0, len(padded), max(width, 1))
        if len(values) != len(starts) * math.prod(shape) or len(starts) > self._source.steps_left:
            raise damaged("a struct's shape and its values disagree")
        self._source.spend(len(starts))
        names = [str(padded[start : start + width], "latin-1").partition("\0")[0] for start in starts]
        if math.prod(shape) == 1:
            return named(zip(names, (self._child(value, depth) for value in values), strict=True))
        return named(
            (name, self._cells(values[i :: len(names)], shape, depth)) for i, name in enumerate(names)
        )

    def _cells(self, values: list[_Element], shape: tuple[int, ...], depth: int) -> Node:
        c_order = np.arange(len(values)).reshape(shape, order="F").ravel()
        return cell_array([self._child(values[index], depth) for index in c_order], shape, self._source)

    def _child(self, element: _Element, depth: int) -> Node:
        return self._matrix(element[1], lambda: element[1], depth + 1)[1]

    def _numbers(self, element: _Element) -> Array:
        code, data = element
        if code == _UTF8:
            return np.frombuffer(str(data, "utf-8").encode("utf-32-le"), "<u4")
        if code not in _STORED_TYPES:
            raise damaged(f"it holds data of the unknown type {code}")
        dtype = np.dtype(self._order + _STORED_TYPES[code])
        return view(data, dtype, (len(data) // dtype.itemsize,))
