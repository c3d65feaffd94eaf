"""An open HDF5 file as a tree of entries. Only the child process imports this."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import h5py
import numpy as np

from reid_audit.formats.arrays.buffers import as_text, kind_of, typed
from reid_audit.formats.arrays.matlab_values import cell_array, char_rows, unsupported
from reid_audit.formats.arrays.nesting import REAL, TEXT, Entry, Node, refused, too_deep
from reid_audit.formats.arrays.refusals import Refusal, truncated
from reid_audit.formats.arrays.source import MAX_DEPTH, Source, sizes
from reid_audit.support.arrays import Array

_MATLAB_PRIVATE = ("#refs#", "#subsystem#")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def contents(source: Source, open_file: ExitStack) -> Node:
    is_matlab = source.starts_with(b"MATLAB")
    try:
        file = open_file.enter_context(h5py.File(source.path, "r", locking=False))
    except OSError as error:
        if is_matlab or "truncated" in str(error) or _SIGNATURE.startswith(source.data[:8]):
            raise truncated("its HDF5 data is incomplete or damaged, or is still being written") from None
        raise Refusal("is not in the HDF5 format", "Give it the suffix of its real format.") from None
    return _Walker(source, is_matlab).node(file)


class _Walker:
    def __init__(self, source: Source, is_matlab: bool) -> None:
        self._source = source
        self._is_matlab = is_matlab
        self._enclosing: list[Any] = []

    def node(self, item: Any) -> Node:
        self._source.spend(1)
        if item.id in self._enclosing or len(self._enclosing) > MAX_DEPTH:
            return too_deep()
        self._enclosing.append(item.id)
        try:
            if self._is_matlab and "MATLAB_sparse" in item.attrs:
                return unsupported("sparse matrix")
            if self._is_matlab and "MATLAB_object_decode" in item.attrs:
                return unsupported("string, table or other object")
            if isinstance(item, h5py.Group):
                return {str(name): self._member(item, name) for name in item if name not in _MATLAB_PRIVATE}
            if not isinstance(item, h5py.Dataset) or item.shape is None:
                return {}
            if item.is_virtual or item.external:
                raise _outside()
            return self._matlab(item) if self._is_matlab else self._dataset(item)
        finally:
            self._enclosing.pop()

    def _member(self, group: Any, name: str) -> Node:
        try:
            return self.node(_follow(group, name, 0))
        except Exception as error:
            # Passing the limit of work ends the whole read. Any other error affects only this entry.
            self._source.spend(0)
            return refused(error)

    def _dataset(self, dataset: Any) -> Node:
        dtype, shape = dataset.dtype, sizes(dataset.shape)
        read = self._reader(dataset)
        if h5py.check_string_dtype(dtype):
            return Entry(lambda: as_text(read(), self._source), shape, TEXT)
        if (row_type := h5py.check_vlen_dtype(dtype)) is not None and row_type.kind in "iuf":
            return Entry(read, shape)
        if dtype.names:
            return {name: self._column(read, name, dtype[name], shape) for name in dtype.names}
        return self._numbers(dataset, read, shape)

    def _column(self, read: Callable[[], Array], name: str, dtype: Any, shape: tuple[int, ...]) -> Entry:
        if h5py.check_string_dtype(dtype):
            return Entry(lambda: as_text(read()[name], self._source), shape, TEXT)
        return typed(lambda: read()[name], dtype.base, shape + dtype.shape, self._source)

    def _matlab(self, dataset: Any) -> Node:
        """MATLAB writes its column-major bytes as they are, so HDF5 sees every array transposed."""
        matlab_class = dataset.attrs.get("MATLAB_class", b"")
        matlab_class = matlab_class.decode() if isinstance(matlab_class, bytes) else matlab_class
        stored, shape = self._reader(dataset), sizes(dataset.shape)[::-1]
        is_empty = bool(dataset.attrs.get("MATLAB_empty", 0))
        if is_empty:  # The data is then the shape.
            shape = sizes(stored().ravel().tolist())
            self._source.reserve(shape, 8)

        def read() -> Array:
            return np.empty(0).reshape(shape) if is_empty else stored().T

        if matlab_class == "char":
            return char_rows(read, shape, self._source)
        if is_empty:
            return Entry(read, shape, REAL)
        if h5py.check_ref_dtype(dataset.dtype):
            file = dataset.file
            return cell_array([self.node(file[ref]) for ref in read().ravel()], shape, self._source)
        if matlab_class == "logical":
            return typed(lambda: read().astype(bool), np.dtype(bool), shape, self._source)
        return self._numbers(dataset, read, shape)

    def _reader(self, dataset: Any) -> Callable[[], Array]:
        def read() -> Array:
            self._source.reserve(dataset.shape, dataset.dtype.itemsize)
            return np.asarray(dataset[...])

        return read

    def _numbers(self, dataset: Any, read: Callable[[], Array], shape: tuple[int, ...]) -> Entry:
        dtype, offset = dataset.dtype, dataset.id.get_offset()
        entry = typed(read, dtype, shape, self._source)
        if (
            dtype.kind in "iuf"
            and offset is not None
            and dataset.id.get_storage_size() == dataset.nbytes
            and dataset.id.get_type() == h5py.h5t.py_create(dtype)
        ):
            return Entry(entry.load, shape, kind_of(dtype), (offset, dtype.str, shape, self._is_matlab))
        return entry


def _follow(group: Any, name: str, hops: int) -> Any:
    """Follows a soft link step by step, because its path may pass through an external one."""
    link = group.get(name, getlink=True)
    if isinstance(link, h5py.HardLink):
        return group[name]
    if link is None or hops > MAX_DEPTH:
        raise Refusal("is a link that leads nowhere")
    if not isinstance(link, h5py.SoftLink):
        raise _outside()
    item = group.file if link.path.startswith("/") else group
    for part in link.path.split("/"):
        if part not in ("", "."):
            item = _follow(item, part, hops + 1)
    return item


def _outside() -> Refusal:
    return Refusal("keeps its data in another file, which is not opened", "Copy the data into this file.")
