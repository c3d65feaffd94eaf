"""Stand-ins for the calls by which NumPy pickles arrays. NumPy sees only a plain dtype code and bytes."""

import re
from typing import Any

import numpy as np

from reid_audit.formats.arrays.buffers import Bytes, packed
from reid_audit.formats.arrays.nesting import TEXT, Entry
from reid_audit.formats.arrays.pickle_records import Call, LongText, Name, text_of
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes

_PLAIN_CODE = re.compile(r"[biufcSUO]\d{1,7}")


def dtype_of(record: object) -> np.dtype[Any]:
    match record:
        case Call(Name("numpy.dtype"), (code, *_), (_, order, *_)):
            code, order = text_of(code), text_of(order)
            if not _PLAIN_CODE.fullmatch(code) or order not in ("<", ">", "|", "="):
                raise Refusal(f"holds a pickled array of type {code[:20]!r}, not of numbers or text")
            return np.dtype(object if code[0] == "O" else order + code)
    raise Refusal("holds a pickled array whose type is not a plain numpy.dtype")


def bytes_of(record: object, source: Source) -> Bytes:
    def encode(text: str | LongText) -> memoryview:
        source.reserve([len(text if isinstance(text, str) else text.utf8)])
        return memoryview((text if isinstance(text, str) else str(text.utf8, "utf-8")).encode("latin-1"))

    match record:
        case memoryview():
            return lambda: record
        case Call(Name("_codecs.encode"), (str() | LongText() as text, "latin1")):
            return lambda: encode(text)
        case Call(Name("__builtin__.bytes" | "builtins.bytes"), ()):
            return lambda: memoryview(b"")
    raise damaged("a pickled array has no bytes")


def scalar(call: Call, source: Source) -> Entry:
    dtype, data = dtype_of(call.arguments[0]), bytes_of(call.arguments[1], source)
    if dtype.itemsize == 0:
        return Entry(lambda: np.array("", object), (), TEXT)
    return packed(data, dtype, (), source)


def from_buffer(call: Call, source: Source) -> Entry:
    """Protocol 5. An array that is contiguous in neither order comes with its order of axes."""
    data, dtype, shape, order, *rest = call.arguments
    entry = packed(bytes_of(data, source), dtype_of(dtype), sizes(shape), source, fortran=order == "F")
    if order != "K":
        return entry
    axes = sizes(rest[0])
    return Entry(lambda: entry.load().transpose(axes), tuple(entry.shape[axis] for axis in axes), entry.kind)
