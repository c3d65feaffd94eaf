"""Torch's storages, and a stand-in for the calls that rebuild a tensor from one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reid_audit.formats.arrays.buffers import Bytes, from_bfloat16, kind_of, strided, view
from reid_audit.formats.arrays.nesting import REAL, Entry
from reid_audit.formats.arrays.pickle_numpy import bytes_of
from reid_audit.formats.arrays.pickle_records import Call, Name, Parsed, Reference, parse, text_of
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes, take
from reid_audit.support.arrays import Array

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# By the last part of a storage class's name or, for types too new to have a class, of the dtype's.
_CODES = {
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BFloat16Storage": "u2",
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "UntypedStorage": "u1",
    "BoolStorage": "b1",
    "ComplexFloatStorage": "c8",
    "ComplexDoubleStorage": "c16",
    "QInt32Storage": "i4",
    "uint16": "u2",
    "uint32": "u4",
    "uint64": "u8",
}


@dataclass(slots=True)
class Storages:
    by_key: Mapping[str, Bytes]
    byte_order: str = "<"


def legacy_file(data: memoryview, start: int, source: Source) -> tuple[object, Storages]:
    """After the magic number: pickles of a version, the system, the object and its keys; then the bytes."""
    parts: list[Parsed] = []
    for _ in range(4):
        parts.append(parse(data, start, source))
        start = parts[-1].end
    types = dict(filter(None, map(_key_and_type, parts[2].references)))
    by_key = {}
    for key in map(text_of, parts[3].value):
        count = int.from_bytes(take(data, start, 8), "little")
        # The remaining storage classes are quantised, at a byte an element.
        body = take(data, start + 8, count * np.dtype(_CODES.get(types[key], "u1")).itemsize)
        by_key[key] = bytes_of(body, source)
        start += 8 + len(body)
    return parts[2].value, Storages(by_key)


def tensor(call: Call, storages: Storages, source: Source) -> Entry:
    storage, offset, shape, strides, *rest = call.arguments
    (offset,), shape, strides = sizes([offset]), sizes(shape), sizes(strides)
    match storage:
        case Call(Name("torch.storage._load_from_bytes"), (nested,)):
            data = bytes_of(nested, source)()
            storage, storages = legacy_file(data, parse(data, 0, source).end, source)
    found = _key_and_type(storage)
    if found is None or found[0] not in storages.by_key:
        raise damaged("a tensor's storage is missing")
    key, type_name = found
    match storage.key:
        case (_, _, _, _, _, (_, view_offset, _)):
            offset += sizes([view_offset])[0]
    # Past requires_grad and the hooks come a dtype (version 3 only), then flags such as "negated".
    for extra in rest[2:]:
        if isinstance(extra, Name):
            type_name = _last_part(extra)
        elif extra is not None:
            raise Refusal("is a negated or conjugated view of a tensor", "Save its .clone() instead.")
    if type_name not in _CODES:
        raise Refusal(f"is a tensor of type {type_name}", "Convert it with .float() before saving.")
    dtype = np.dtype(storages.byte_order + _CODES[type_name])
    is_bfloat16 = type_name == "BFloat16Storage"

    def load() -> Array:
        source.reserve(shape, dtype.itemsize)
        data = storages.by_key[key]()
        array = strided(view(data, dtype, (len(data) // dtype.itemsize,)), offset, shape, strides)
        return from_bfloat16(array) if is_bfloat16 else array

    return Entry(load, shape, REAL if is_bfloat16 else kind_of(dtype))


def _key_and_type(record: object) -> tuple[str, str] | None:
    """None for any other reference, such as the legacy format's to a module's source code."""
    match record:
        case Reference((tag, Name() as storage_class, key, _, _, *_)) if text_of(tag) == "storage":
            return text_of(key), _last_part(storage_class)
    return None


def _last_part(name: Name) -> str:
    return name.dotted.rpartition(".")[2]
