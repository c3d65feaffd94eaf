"""What the child process does for `child_reader`. It keeps one file open, known by its number."""

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

from reid_audit.formats.arrays.nesting import flatten
from reid_audit.formats.arrays.refusals import Refusal, as_refusal
from reid_audit.formats.arrays.source import Source, take
from reid_audit.support.children import limits

BASE_SECONDS, SECONDS_PER_MEGABYTE = 5, 1
_INTERPRETER_BYTES = 512 << 20
_MAT_HEADER_BYTES = 128
# The version and the byte order, with which a MAT file's header ends.
_TREE_OF_MAT_VERSION = {
    b"\x00\x01IM": "mat_tree",
    b"\x01\x00MI": "mat_tree",
    b"\x00\x02IM": "hdf5_tree",
    b"\x02\x00MI": "hdf5_tree",
}


class _OpenFile:
    def __init__(self, path: Path) -> None:
        source = Source(path)
        tree = import_module(f"{__package__}.{_tree_module(source)}")
        seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * len(source.data) / 1e6
        self._limits = partial(limits, seconds, _INTERPRETER_BYTES + source.bytes_left)
        with self._limits(), ExitStack() as handles:
            self._entries = flatten(tree.contents(source, handles), source)
            self.close = handles.pop_all().close

    def read(self, name: str | None) -> object:
        if name is None:
            return {key: entry.region for key, entry in self._entries.items()}
        with self._limits():
            return self._entries[name].load()


_open_files: dict[int, _OpenFile] = {}


def read(number: int, path: Path, name: str | None) -> object:
    """The array of that name, or a Refusal. If the name is None, each array's name and region."""
    try:
        if number not in _open_files:
            for other in list(_open_files):
                close(other)
            _open_files[number] = _OpenFile(path)
        return _open_files[number].read(name)
    except Exception as error:
        return as_refusal(error).with_traceback(None)


def close(number: int) -> None:
    if number in _open_files:
        _open_files.pop(number).close()


def _tree_module(source: Source) -> str:
    if source.path.suffix.lower() not in (".mat", ".db"):
        return "hdf5_tree"
    if source.starts_with(b"MATLAB"):
        take(source.data, 0, _MAT_HEADER_BYTES)
    module = _TREE_OF_MAT_VERSION.get(bytes(source.data[_MAT_HEADER_BYTES - 4 : _MAT_HEADER_BYTES]))
    if module is None:
        raise Refusal("is not a MATLAB file of version 5 or later", "Save it with save(..., '-v7').")
    return module
