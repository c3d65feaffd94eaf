""".npy and .npz, told apart by their first bytes as np.load does."""

import ast
import math
import warnings
from functools import cache, partial
from typing import Any
from zipfile import ZipInfo

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, descr_to_dtype

from reid_audit.formats.arrays import archives
from reid_audit.formats.arrays.buffers import Bytes, packed, typed, view
from reid_audit.formats.arrays.nesting import Entry, Node, named, refused
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes, take

# NumPy's own limit, which keeps literal_eval safe.
_LONGEST_HEADER = 10_000
_LONGEST_PREFIX = 12


def contents(source: Source) -> Node:
    if archives.is_zip(source):
        members = archives.members(source).items()
        return named((name.removesuffix(".npy"), _member(source, member)) for name, member in members)
    return _array(source.data, lambda: source.data, len(source.data), source)


def _member(source: Source, member: ZipInfo) -> Node:
    try:
        head = archives.member_bytes(source, member, _LONGEST_PREFIX + _LONGEST_HEADER)
        return _array(head, cache(partial(archives.member_bytes, source, member)), member.file_size, source)
    except Exception as error:
        return refused(error)


def _array(head: memoryview, whole: Bytes, size: int, source: Source) -> Node:
    start, dtype, shape, fortran = _header(head)

    def body() -> memoryview:
        return whole()[start:]

    if dtype.hasobject:
        from reid_audit.formats.arrays.pickles import plain_pickle

        return plain_pickle(body(), source)
    # Too few bytes are reported on loading. Too many mean that np.save was called again on one open file.
    if size > start + math.prod(shape) * dtype.itemsize:
        cause = "has more data than its header declares, as when several arrays are saved to one open file"
        return refused(Refusal(cause, "Join the batches with np.concatenate and save them once."))
    if dtype.names is None:
        return packed(body, dtype, shape, source, fortran=fortran)

    def column(name: str) -> Entry:
        field = dtype[name]
        return typed(
            lambda: view(body(), dtype, shape, fortran=fortran)[name], field.base, shape + field.shape, source
        )

    return {name: column(name) for name in dtype.names}


def _header(head: memoryview) -> tuple[int, np.dtype[Any], tuple[int, ...], bool]:
    if not MAGIC_PREFIX.startswith(head[:6]):
        raise Refusal("is not in NumPy's format", "Give it the suffix of its real format, or use np.save.")
    version = take(head, 6, 2)[0]
    width = 2 if version == 1 else 4
    length = int.from_bytes(take(head, 8, width), "little")
    if version not in (1, 2, 3) or length > _LONGEST_HEADER:
        raise damaged("its header has an unknown version or is too long")
    text = str(take(head, 8 + width, length), "utf-8" if version == 3 else "latin-1")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Python 2 wrote shapes as (3L, 4L).
            fields = ast.literal_eval(text.replace("L,", ",").replace("L)", ")"))
            dtype = descr_to_dtype(fields["descr"])
        return 8 + width + length, dtype, sizes(fields["shape"]), bool(fields["fortran_order"])
    except (SyntaxError, ValueError, TypeError, KeyError):
        raise damaged("its header cannot be read") from None
