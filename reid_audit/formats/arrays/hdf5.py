"""HDF5 and MATLAB v7.3. libhdf5 crashes or hangs on some damaged files, so it runs in a child process."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from reid_audit.formats.arrays.buffers import packed
from reid_audit.formats.arrays.nesting import Entry, Node
from reid_audit.formats.arrays.refusals import Refusal, damaged
from reid_audit.formats.arrays.source import Source, sizes

# Where a dataset's bytes lie in one piece: offset, dtype, shape, and whether it is in Fortran order.
Region = tuple[int, str, tuple[int, ...], bool]

_readings = count()
_lock = threading.Lock()
# By the id of the process that started it, so that a fork does not talk on its parent's pipes.
_workers: dict[int, subprocess.Popen[bytes]] = {}


def contents(source: Source) -> Node:
    ask = partial(_ask, next(_readings), source.path.absolute())
    regions: dict[str, Region | None] = ask(None)
    return {
        name: _mapped(region, source) if region else Entry(partial(ask, name))
        for name, region in regions.items()
    }


def _mapped(region: Region, source: Source) -> Entry:
    offset, dtype, shape, fortran = region
    return packed(lambda: source.data[offset:], np.dtype(dtype), sizes(shape), source, fortran=fortran)


def _ask(*request: object) -> Any:
    with _lock:
        worker = _workers.get(os.getpid()) or _start()
        assert worker.stdin
        assert worker.stdout
        try:
            pickle.dump(request, worker.stdin)
            worker.stdin.flush()
            # This pickle is the worker's own, not the file's.
            reply = pickle.load(worker.stdout)
        except BaseException as error:
            _stop()
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise damaged("the HDF5 library crashed on it or did not finish") from None
            raise
        if isinstance(reply, Refusal):
            raise reply
        return reply


def _start() -> subprocess.Popen[bytes]:
    # -P and the explicit path keep the current folder, which may be the experiment's, from supplying modules.
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "HDF5_PLUGIN_PRELOAD": "::",
        "OPENBLAS_NUM_THREADS": "1",
    }
    _workers[os.getpid()] = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.hdf5_worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )
    return _workers[os.getpid()]


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        with suppress(OSError), worker:
            worker.kill()
