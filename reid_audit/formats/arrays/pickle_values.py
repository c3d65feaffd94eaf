"""The allow-list: which of a pickle's records mean data. Every other name is refused."""

import math
import pickle
import re
from collections.abc import Sequence
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from reid_audit.formats.arrays import pickle_numpy, pickle_torch
from reid_audit.formats.arrays.buffers import decoded, packed
from reid_audit.formats.arrays.nesting import (
    REAL,
    TEXT,
    WHOLE,
    Entry,
    Node,
    from_cells,
    from_list,
    named,
    refused,
    too_deep,
)
from reid_audit.formats.arrays.pickle_records import Call, Dict, Floats, LongText, Name, Reference, text_of
from reid_audit.formats.arrays.refusals import EXPORT, Refusal, damaged
from reid_audit.formats.arrays.source import MAX_DEPTH, Source, sizes
from reid_audit.support.arrays import Array

_PATH_CLASS = re.compile(r"pathlib\.(_local\.)?(Pure)?(Posix|Windows)Path")
_FLOAT_OPCODE = np.dtype([("opcode", "S1"), ("value", ">f8")])
_EXPORT_TABLE = "Where it was made, save the table with .to_csv(index=False) and the features with np.save."


class Interpreter:
    def __init__(self, source: Source, storages: pickle_torch.Storages) -> None:
        self._source = source
        self._storages = storages
        self._enclosing: set[int] = set()

    def node(self, record: object) -> Node:
        self._source.spend(1)
        if id(record) in self._enclosing or len(self._enclosing) > MAX_DEPTH:
            return too_deep()
        self._enclosing.add(id(record))
        try:
            return self._convert(record)
        except Exception as error:
            # Passing the limit of work ends the whole read. Any other error affects only this entry.
            self._source.spend(0)
            return refused(error)
        finally:
            self._enclosing.remove(id(record))

    def _convert(self, record: object) -> Node:
        match record:
            case Call(Name(name)):
                return self._call(name, record)
            case int() | float():
                return _numbers(record, (), WHOLE if isinstance(record, int) else REAL)
            case str():
                return Entry(lambda: np.array(record, object), (), TEXT)
            case LongText(data) | (memoryview() as data):
                return self._text(data)
            case list() | tuple():
                return self._sequence(record)
            case Dict(items):
                return self._mapping(items)
            case None:
                return {}
        raise _not_data(record)

    def _call(self, name: str, call: Call) -> Node:
        match name.replace("numpy.core.", "numpy._core.").replace("__builtin__.", "builtins."):
            case "numpy._core.multiarray._reconstruct":
                return self._ndarray(call)
            case "numpy._core.multiarray.scalar":
                return pickle_numpy.scalar(call, self._source)
            case "numpy._core.numeric._frombuffer":
                return pickle_numpy.from_buffer(call, self._source)
            case (
                "torch._utils._rebuild_tensor"
                | "torch._utils._rebuild_tensor_v2"
                | "torch._utils._rebuild_tensor_v3"
            ):
                return pickle_torch.tensor(call, self._storages, self._source)
            case (
                "torch._utils._rebuild_parameter"
                | "torch._utils._rebuild_parameter_with_state"
                | "builtins.set"
                | "builtins.frozenset"
                | "torch.Size"
            ):
                return self.node(call.arguments[0])
            case "torch._tensor._rebuild_from_type_v2":
                return self.node(Call(call.arguments[0], call.arguments[2]))
            case "collections.OrderedDict" if call.arguments:  # Python 2 passed a list of pairs.
                self._source.spend(len(call.arguments[0]))
                return self._mapping([part for key, value in call.arguments[0] for part in (key, value)])
            case "collections.OrderedDict" | "collections.defaultdict":
                return self._mapping(call.items)
            case "_codecs.encode" | "builtins.bytes":
                return self._text(pickle_numpy.bytes_of(call, self._source)())
            case _ if _PATH_CLASS.fullmatch(name):
                self._source.spend(len(call.arguments))
                flavour = PureWindowsPath if "Windows" in name else PurePosixPath
                return self.node(flavour(*map(text_of, call.arguments)).as_posix())
        raise _not_data(call)

    def _text(self, data: memoryview) -> Entry:
        def load() -> Array:
            self._source.reserve([len(data)])
            return np.array(decoded(data), object)

        return Entry(load, (), TEXT)

    def _ndarray(self, call: Call) -> Node:
        match call.arguments[0]:
            case Name("numpy.ndarray" | "numpy.matrix" | "numpy.memmap"):
                _, shape, dtype, fortran, data = call.state
            case subclass:
                raise _not_data(subclass)
        shape, dtype = sizes(shape), pickle_numpy.dtype_of(dtype)
        if not dtype.hasobject:
            body = pickle_numpy.bytes_of(data, self._source)
            return packed(body, dtype, shape, self._source, fortran=bool(fortran))
        items = [self.node(item) for item in self._unpacked(data)]
        if len(items) != math.prod(shape):
            raise damaged("an object array's shape and its items disagree")
        return from_cells(items, shape, self._source) if shape else items[0]

    def _sequence(self, items: Sequence[Any]) -> Node:
        self._source.spend(len(items))
        types = set(map(type, items))
        if Floats in types and types <= {Floats, float}:
            return self._floats(items)
        if types and types <= {int, bool, float}:
            return _numbers(items, (len(items),), REAL if float in types else WHOLE)
        if types == {str}:
            return Entry(lambda: np.array(items, object), (len(items),), TEXT)
        nodes = [self.node(item) for item in self._unpacked(items)]
        return from_list(nodes, self._source, is_tuple=isinstance(items, tuple))

    def _floats(self, items: Sequence[Floats | float]) -> Entry:
        """A list of floats, without a Python object for each."""
        runs = [item.data for item in items if isinstance(item, Floats)]
        self._source.spend(sum(map(len, runs)) // 64)
        count = len(items) - len(runs) + sum(_is_float(run).sum().item() for run in runs)

        def load() -> Array:
            return np.hstack([_values(item.data) if isinstance(item, Floats) else item for item in items])

        return Entry(load, (count,), REAL)

    def _unpacked(self, items: Sequence[Any]) -> list[Any]:
        unpacked: list[Any] = []
        for item in items:
            values = _values(item.data).tolist() if isinstance(item, Floats) else [item]
            self._source.spend(len(values))
            unpacked += values
        return unpacked

    def _mapping(self, items: list[Any]) -> Node:
        pairs = enumerate(zip(items[::2], items[1::2], strict=True))
        return named((self._key(key, position), self.node(value)) for position, (key, value) in pairs)

    def _key(self, key: object, position: int) -> str:
        """A key's text, or its position if it is neither text nor a number."""
        if isinstance(key, str):
            return key
        node = self.node(key)
        if isinstance(node, Entry) and node.shape == () and node.kind in (TEXT, WHOLE, REAL):
            try:
                return str(node.load().item())
            except Refusal:
                pass
        return f"#{position}"


def _is_float(run: memoryview) -> Array:
    return np.asarray(np.frombuffer(run, _FLOAT_OPCODE)["opcode"] == pickle.BINFLOAT)


def _values(run: memoryview) -> Array:
    return np.frombuffer(run, _FLOAT_OPCODE)["value"][_is_float(run)].astype(np.float64)


def _numbers(values: object, shape: tuple[int, ...], kind: str) -> Entry:
    def load() -> Array:
        array = np.array(values)
        if array.dtype.kind not in ("biu" if kind == WHOLE else "f"):
            raise Refusal("holds integers that do not fit in 64 bits", "Save such ids as text.")
        return array

    return Entry(load, shape, kind)


def _not_data(record: object) -> Refusal:
    match record:
        case (
            Call(Name("copyreg._reconstructor" | "copy_reg._reconstructor"), (Name(name), *_))
            | Call(Reference((_, Name(name), *_)))
            | Call(Name(name))
            | Name(name)
        ):
            return Refusal(
                f"needs {name} to be unpickled, and reid-audit never runs code from a file",
                _EXPORT_TABLE if name.startswith("pandas.") else EXPORT,
            )
    return Refusal("holds a pickled object that is not plain data")
