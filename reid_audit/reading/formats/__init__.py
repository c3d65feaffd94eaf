"""Arrays from the files that researchers save. No code from a file ever runs."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

from reid_audit.arrays import Array
from reid_audit.reading.formats.guards import Loaders, Refusal, reading
from reid_audit.reading.formats.number_text import read_numbers

__all__ = ["ARRAY_SUFFIXES", "array_names", "read_arrays", "read_numbers"]

# Each of these modules has `loaders(path)`.
_MODULES = {
    ".npy": "npy",
    ".npz": "npz",
    ".mat": "mat",
}
ARRAY_SUFFIXES = frozenset(_MODULES)


def read_arrays(path: Path) -> Mapping[str, Array]:
    """Every array in the file, by name. Each is read, or refused, when it is first looked up."""
    with reading(path):
        module = _MODULES.get(path.suffix.lower())
        if module is None:
            raise Refusal("this is not a known kind of array file", f"Use one of {', '.join(_MODULES)}.")
        return _LazyArrays(path, import_module(f"{__name__}.{module}").loaders(path))


def array_names(path: Path) -> list[str]:
    """The keys of `read_arrays`, without loading the arrays."""
    return list(read_arrays(path))


class _LazyArrays(Mapping[str, Array]):
    def __init__(self, path: Path, loaders: Loaders) -> None:
        self._path = path
        self._loaders = loaders
        self._loaded: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        load = self._loaders[name]
        if name not in self._loaded:
            with reading(self._path, name):
                array = load()
                array = array.astype(array.dtype.newbyteorder("="), copy=False)
                array.flags.writeable = False
                self._loaded[name] = array
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)
