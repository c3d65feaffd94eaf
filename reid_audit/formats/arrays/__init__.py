"""Arrays from the files that researchers save. No code from a file ever runs."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

from reid_audit.formats.arrays.nesting import Entry, flatten
from reid_audit.formats.arrays.number_text import NamedMatrix, read_matrix
from reid_audit.formats.arrays.refusals import Refusal, reading
from reid_audit.formats.arrays.source import Source
from reid_audit.support.arrays import Array

__all__ = ["ARRAY_SUFFIXES", "NamedMatrix", "read_arrays", "read_matrix"]

# Each of these modules has `contents(source) -> Node`.
_MODULES = {
    ".npy": "numpy_files",
    ".npz": "numpy_files",
    ".mat": "child_reader",
    # seqNet keeps its ground truth in MAT files of this name.
    ".db": "child_reader",
    ".h5": "child_reader",
    ".hdf5": "child_reader",
    ".safetensors": "safetensors",
    ".pt": "pickles",
    ".pth": "pickles",
    ".pkl": "pickles",
    ".pickle": "pickles",
}
ARRAY_SUFFIXES = frozenset(_MODULES)


def read_arrays(path: Path) -> Mapping[str, Array]:
    """Every array in the file, by name and read-only. Each is read, or refused, when it is looked up."""
    with reading(path):
        module = _MODULES.get(path.suffix.lower())
        if module is None:
            raise Refusal("is not a known kind of array file", f"Use one of {', '.join(_MODULES)}.")
        source = Source(path)
        return _LazyArrays(path, flatten(import_module(f"{__name__}.{module}").contents(source), source))


class _LazyArrays(Mapping[str, Array]):
    def __init__(self, path: Path, entries: dict[str, Entry]) -> None:
        self._path = path
        self._entries = entries
        self._loaded: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        entry = self._entries[name]
        if name not in self._loaded:
            with reading(self._path, name):
                array = entry.load()
                array = array.astype(array.dtype.newbyteorder("="), copy=False)
                array.flags.writeable = False
                self._loaded[name] = array
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
