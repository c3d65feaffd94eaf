"""The tree of unloaded arrays that every format is read into, and the rules that turn lists into arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeAlias, TypeVar

import numpy as np

from reid_audit.formats.arrays.refusals import Refusal, as_refusal, damaged
from reid_audit.formats.arrays.source import Source
from reid_audit.support.arrays import Array

WHOLE, REAL, TEXT, OTHER = "whole", "real", "text", "other"
# A short tuple is a record such as (features, ids, cameras). A long one came from zip(*batches).
LONGEST_RECORD = 8
# Where an array's bytes lie in its file: offset, dtype, shape, and whether it is in Fortran order.
Region = tuple[int, str, tuple[int, ...], bool]


@dataclass(slots=True)
class Entry:
    load: Callable[[], Array]
    shape: tuple[int, ...] = ()
    kind: str = OTHER
    # Set by the child process for an array that its parent can map.
    region: Region | None = None


Node: TypeAlias = "Entry | dict[str, Node]"
_AnyNode = TypeVar("_AnyNode", bound=Node)


def refused(error: Exception) -> Entry:
    """An entry that raises the error when it is loaded, so that the file's other entries stay usable."""
    refusal = as_refusal(error)
    cause, remedy = refusal.cause, refusal.remedy

    def load() -> NoReturn:
        raise Refusal(cause, remedy)

    return Entry(load)


def too_deep() -> Entry:
    return refused(Refusal("contains itself or is nested too deeply"))


def named(pairs: Iterable[tuple[str, _AnyNode]]) -> dict[str, _AnyNode | Entry]:
    nodes: dict[str, _AnyNode | Entry] = {}
    for name, node in pairs:
        nodes[name] = _name_clash() if name in nodes else node
    return nodes


def flatten(root: Node, source: Source) -> dict[str, Entry]:
    """The tree's entries, by names such as `query/features`."""
    return named(_leaves("", root, source))


def _leaves(name: str, node: Node, source: Source) -> Iterator[tuple[str, Entry]]:
    source.reserve([len(name)])
    if isinstance(node, Entry):
        yield name, node
    else:
        for key, child in node.items():
            yield from _leaves(f"{name}/{key}" if name else key, child, source)


def from_list(items: Sequence[Node], source: Source, *, is_tuple: bool = False) -> Node:
    """One array if the items are scalars, rows, batches or index lists. Otherwise the items by position."""
    if not items:
        return Entry(lambda: np.empty(0, np.int64), (0,), WHOLE)
    records = [item for item in items if isinstance(item, dict)]
    if len(records) == len(items) > LONGEST_RECORD and all(
        each.keys() == records[0].keys() for each in records
    ):
        # A dict for each image or batch.
        return {key: from_list([each[key] for each in records], source) for key in records[0]}
    entries = plain_entries(items)
    shapes = {entry.shape for entry in entries}
    kinds = {entry.kind for entry in entries if 0 not in entry.shape}
    if shapes == {()} and (len(kinds) == 1 or TEXT not in kinds):
        return _joined(entries, (len(entries),), source)
    if entries and len(kinds) <= 1 and not (is_tuple and len(items) <= LONGEST_RECORD):
        first = entries[0].shape
        if len(shapes) == 1 and len(first) == 1:
            return _joined(entries, (len(entries), *first), source)
        if all(len(shape) == 1 for shape in shapes) and kinds <= {WHOLE}:
            return _ragged(entries, source)
        # Two matrices of which the second is taller are [query, gallery]: a last batch is never the larger.
        alike = all(len(shape) == 2 and shape[1:] == first[1:] for shape in shapes)
        if alike and not (len(entries) == 2 and entries[1].shape > first):
            return _joined(entries, (sum(entry.shape[0] for entry in entries), first[1]), source)
    return _by_position(items)


def from_cells(items: Sequence[Node], shape: tuple[int, ...], source: Source) -> Node:
    """An object array or cell array, from its items in C order. Its matrices are never batches."""
    entries = plain_entries(items)
    shapes = {entry.shape for entry in entries}
    if items and (not entries or any(len(each) > 1 for each in shapes)):
        return _by_position(items)
    if len(shapes) > 1 and all(entry.kind != TEXT for entry in entries):
        ragged = _ragged(entries, source)
        return reshaped(ragged, shape) if sum(size > 1 for size in shape) > 1 else ragged
    node = from_list(items, source)
    return reshaped(node, shape) if isinstance(node, Entry) and shapes == {()} else node


def plain_entries(items: Sequence[Node]) -> list[Entry]:
    """The items if all are arrays of numbers or text. Otherwise an empty list."""
    entries = [item for item in items if isinstance(item, Entry) and item.kind != OTHER]
    return entries if len(entries) == len(items) else []


def reshaped(entry: Entry, shape: tuple[int, ...]) -> Entry:
    return Entry(lambda: entry.load().reshape(shape), shape, entry.kind)


def _name_clash() -> Entry:
    return refused(damaged("two entries have this name"))


def _by_position(items: Sequence[Node]) -> Node:
    return {str(position): item for position, item in enumerate(items)}


def _joined(entries: list[Entry], shape: tuple[int, ...], source: Source) -> Entry:
    def load() -> Array:
        source.reserve(shape, 8)
        filled = [entry for entry in entries if 0 not in entry.shape] or entries
        return np.concatenate([entry.load().ravel() for entry in filled]).reshape(shape)

    kinds = {entry.kind for entry in entries}
    return Entry(load, shape, kinds.pop() if len(kinds) == 1 else REAL)


def _ragged(entries: list[Entry], source: Source) -> Entry:
    def load() -> Array:
        rows = np.empty(len(entries), object)
        for position, entry in enumerate(entries):
            source.reserve(entry.shape, 8)
            row = entry.load().ravel()
            # MATLAB keeps indices as doubles, and an empty NumPy array is one of floats.
            with np.errstate(invalid="ignore"):
                indices = row.astype(np.int64)
                rows[position] = indices if np.array_equal(indices, row) else row
        return rows

    return Entry(load, (len(entries),))
