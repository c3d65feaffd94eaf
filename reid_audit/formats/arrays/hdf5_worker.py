"""The child process that runs libhdf5, under limits of time and memory.

A request is (reading, path, name). The reply is that array, every name's region if the name is None, or a
Refusal. `reading` numbers the calls of `read_arrays`, so that a file is opened once for each.
"""

import faulthandler
import pickle
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import h5py

from reid_audit.formats.arrays.hdf5_tree import Contiguous, Walker
from reid_audit.formats.arrays.nesting import Entry, flatten
from reid_audit.formats.arrays.refusals import Refusal, as_refusal, truncated
from reid_audit.formats.arrays.source import Source

BASE_SECONDS, SECONDS_PER_MEGABYTE = 5, 1
_INTERPRETER_BYTES = 512 << 20
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def serve() -> None:
    current = None
    entries: dict[str, Entry] = {}
    with ExitStack() as open_file, suppress(EOFError):
        while True:
            reading, path, name = pickle.load(sys.stdin.buffer)
            reply: object
            try:
                # This watchdog is a C thread, so it fires even while libhdf5 holds the interpreter.
                seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * path.stat().st_size / 1e6
                faulthandler.dump_traceback_later(seconds, exit=True)
                if reading != current:
                    current = None
                    open_file.close()
                    entries, current = _entries(path, open_file), reading
                if name is None:
                    reply = {k: v.region if isinstance(v, Contiguous) else None for k, v in entries.items()}
                else:
                    reply = entries[name].load()
            except Exception as error:
                reply = as_refusal(error)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(reply, sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()
            del reply


def _entries(path: Path, open_file: ExitStack) -> dict[str, Entry]:
    source = Source(path)
    _limit_memory(_INTERPRETER_BYTES + source.bytes_left)
    is_matlab = source.starts_with(b"MATLAB")
    try:
        file = open_file.enter_context(h5py.File(path, "r", locking=False))
    except OSError as error:
        if "truncated" in str(error):
            raise truncated("it is shorter than its HDF5 header declares") from None
        if is_matlab or _SIGNATURE.startswith(source.data[:8]):
            raise truncated(
                "its HDF5 header is incomplete or damaged, or it is still being written"
            ) from None
        raise Refusal("is not in the HDF5 format", "Give it the suffix of its real format.") from None
    return flatten(Walker(source, is_matlab).node(file), source)


def _limit_memory(size: int) -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (size if hard < 0 else min(size, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    serve()
