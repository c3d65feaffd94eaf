"""A piece of an experiment: an array or a table, wherever it came from, and the part that it plays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from reid_audit.arrays import Array, Table
from reid_audit.errors import InputError
from reid_audit.labels import as_texts
from reid_audit.reading.columns import name_columns
from reid_audit.reading.vocabulary import MATRICES, meaning_of

SCORES = ("features", *MATRICES)


@dataclass(frozen=True, eq=False)
class Piece:
    # None for a piece that covers queries and gallery together.
    side: str | None
    part: str
    # As the report and `[paths]` name it: "q.npy", or "bundle.npz:qf".
    name: str
    # As error messages name it.
    where: str
    load: Callable[[], Array | Table]

    @property
    def setting(self) -> str:
        """Its key under `[paths]`."""
        part = {"table": "" if self.side else "labels", "image": "names", "id": "ids", "camera": "cameras"}
        return "-".join(filter(None, [self.side, part.get(self.part, self.part.replace("_", "-"))]))

    @property
    def is_labels(self) -> bool:
        return self.part not in (*SCORES, "num_query")

    def numbers(self) -> Array:
        """As a matrix of features or scores."""
        array = self.load()
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise InputError(
                self.where, f"the {self.part} are not real numbers", "Save them as a float array."
            )
        if array.ndim > 2 and sum(size > 1 for size in array.shape[1:]) <= 1:
            # Pooled feature maps come as N x D x 1 x 1.
            array = array.reshape(len(array), max(array.shape[1:]) if array.size else 0)
        if array.ndim != 2 or not array.size:
            remedy = "Save one row per image, flattening or pooling any further axes."
            raise InputError(
                self.where, f"the {self.part} have shape {array.shape}, not rows by columns", remedy
            )
        return array

    def columns(self) -> Table:
        """As columns of labels."""
        loaded = self.load()
        if isinstance(loaded, dict):
            # A list of bare numbers reads as ids, but its file's name knows better.
            alone = len(loaded) == 1 and self.part not in ("table", "id")
            return {self.part: next(iter(loaded.values()))} if alone else loaded
        if (
            loaded.dtype == object
            and loaded.ndim == 1
            and all(isinstance(each, np.ndarray) for each in loaded[:1])
        ):
            # One array per batch.
            loaded = np.concatenate([np.ravel(each) for each in loaded] or [loaded])
        if sum(size > 1 for size in loaded.shape) > 1:
            raise InputError(self.where, f"the labels have shape {loaded.shape}", "Save one label per image.")
        cells = as_texts(loaded)
        if self.part == "image":
            cells = np.array([cell.replace("\\", "/") for cell in cells], dtype=object)
        return {self.part: cells}


def side_only(side: str | None, name: str, where: str, array: Array) -> Piece:
    """An array that is called just `query` or `gallery` is features or file names, by its type."""
    return Piece(side, "image" if array.dtype.kind in "OUS" else "features", name, where, lambda: array)


def pieces_in_memory(given: Mapping[str, object]) -> list[Piece]:
    """From keyword arguments, which may have any of the names that files have."""
    return [_in_memory(name, value) for name, value in given.items() if value is not None]


def _in_memory(name: str, value: Any) -> Piece:
    meaning = meaning_of(name)
    if meaning.other_words or not (meaning.side or meaning.part):
        remedy = "Use names such as query_features, gallery_ids, query_cameras, query_images or distances."
        raise InputError(name, "this argument is not known", remedy)
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        cells = {str(header): as_texts(to_array(value[header], name)).tolist() for header in value}
        if len({len(column) for column in cells.values()}) != 1:
            raise InputError(
                name, "the table is empty, or its columns differ in length", "Give one row per image."
            )
        table = name_columns(name, cells, {})  # type: ignore[arg-type]
        return Piece(meaning.side, "table", name, name, lambda: table)
    array = to_array(value, name)
    if meaning.part in (None, "table"):
        return side_only(meaning.side, name, name, array)
    return Piece(meaning.side, str(meaning.part), name, name, lambda: array)


def to_array(value: Any, name: str) -> Array:
    """A NumPy array from an array, a torch tensor on any device, or a list of them, one per batch."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        # NumPy has no bfloat16.
        return np.asarray((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy())
    if not isinstance(value, list | tuple) or not value:
        return np.asarray(value)
    if not all(hasattr(item, "shape") or isinstance(item, list | tuple) for item in value):
        # As objects, so that a mix of text, numbers and None stays what it is.
        return (
            np.array(value, dtype=object)
            if any(not isinstance(item, int | float) for item in value)
            else np.array(value)
        )
    items = [to_array(item, name) for item in value]
    are_batches = items[0].ndim > 1 or (items[0].ndim == 1 and meaning_of(name).part not in (*SCORES, None))
    try:
        return np.concatenate(items) if are_batches else np.stack(items)
    except ValueError as problem:
        raise InputError(
            name, "the items of this list differ in shape", "Join them into one array."
        ) from problem
