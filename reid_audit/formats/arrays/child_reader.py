"""MATLAB and HDF5 files. Their libraries crash or hang on some damaged files, so they run in a child."""

import atexit
import os
import threading
import weakref
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

from reid_audit.formats.arrays.buffers import packed
from reid_audit.formats.arrays.nesting import Entry, Node, Region
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes
from reid_audit.support.children import Child, ChildDied

_WORKER = f"{__package__}.child_worker"
_file_numbers = count()
_lock = threading.Lock()


def contents(source: Source) -> Node:
    ask = partial(_ask, number := next(_file_numbers), source)
    weakref.finalize(source, _close_file, number).atexit = False
    regions: dict[str, Region | None] = ask(None)
    return {
        name: _mapped(region, source) if region else Entry(partial(ask, name))
        for name, region in regions.items()
    }


def _mapped(region: Region, source: Source) -> Entry:
    offset, dtype, shape, fortran = region
    return packed(lambda: source.data[offset:], np.dtype(dtype), sizes(shape), source, fortran=fortran)


def _ask(number: int, source: Source, name: str | None) -> Any:
    with _lock:
        try:
            reply = _child(os.getpid()).call(f"{_WORKER}:read", number, source.path, name)
        except ChildDied:
            raise damaged("the library that reads it crashed or did not finish") from None
    if isinstance(reply, Refusal):
        raise reply
    return reply


def _close_file(number: int) -> None:
    """Windows cannot replace or delete an open file."""
    # If the child is busy, it is with another file, and has already closed this one.
    if _lock.acquire(blocking=False):
        try:
            with suppress(ChildDied):
                if (child := _child(os.getpid())).is_running:
                    child.call(f"{_WORKER}:close", number)
        finally:
            _lock.release()


@cache
def _child(process_id: int) -> Child:
    """One child for each process, so that a forked process does not use its parent's pipes."""
    return Child({"HDF5_PLUGIN_PRELOAD": "::"})


@atexit.register
def _stop_child() -> None:
    _child(os.getpid()).close()
