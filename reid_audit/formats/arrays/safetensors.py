""".safetensors: the length of a JSON header, the header, then little-endian tensors in C order."""

import json
import math
from typing import Any

import numpy as np

from reid_audit.formats.arrays.buffers import from_bfloat16, packed
from reid_audit.formats.arrays.nesting import REAL, Entry, Node, refused
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes, take

_DTYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}


def contents(source: Source) -> Node:
    length = int.from_bytes(take(source.data, 0, 8), "little")
    if bytes(take(source.data, 8, 1)) != b"{":
        raise Refusal("is not in the safetensors format", "Give it the suffix of its real format.")
    header = json.loads(bytes(take(source.data, 8, length)))
    body = source.data[8 + length :]
    return {name: _tensor(fields, body, source) for name, fields in header.items() if name != "__metadata__"}


def _tensor(fields: dict[str, Any], body: memoryview, source: Source) -> Entry:
    name = fields["dtype"]
    if name not in _DTYPES:
        return refused(Refusal(f"has the type {name!s:.20}", "Convert it with .float() before saving."))
    dtype, shape = np.dtype(_DTYPES[name]), sizes(fields["shape"])
    start, end = sizes(fields["data_offsets"])
    if end - start != math.prod(shape) * dtype.itemsize:
        return refused(damaged("its shape and its size disagree"))
    entry = packed(lambda: take(body, start, end - start), dtype, shape, source)
    return Entry(lambda: from_bfloat16(entry.load()), shape, REAL) if name == "BF16" else entry
