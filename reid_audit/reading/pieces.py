"""A piece of an experiment: an array or a table, wherever it came from, and the part that it plays."""

from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES, NamedMatrix
from reid_audit.formats.tables.columns import COLUMN_PARTS, holds_images, name_columns
from reid_audit.formats.tables.frames import FRAME_SUFFIXES
from reid_audit.formats.tables.label_tables import TABLE_SUFFIXES
from reid_audit.formats.tables.layout import holds_names
from reid_audit.formats.tables.numeric_labels import refuse_rounded_floats
from reid_audit.formats.tables.text_rows import LIST_SUFFIXES
from reid_audit.model.geography import THIRD_AXIS
from reid_audit.model.labels import GROUPINGS, as_texts
from reid_audit.reading.vocabulary import AXES, GROUND_TRUTH, SCORES, Meaning, column_name, meaning_of
from reid_audit.support.arrays import Array, Table, Texts

# The part of a piece whose name gives it none.
OTHER = "other"
# Numbered columns in a table of labels, or vectors that are called images.
MAYBE_FEATURES = "maybe-features"
_MOST_EXTRA_ROWS = 2_000_000
# How the toolboxes' data sets list an image.
_RECORD = ("image", "id", "camera")


@dataclass(frozen=True, eq=False)
class Piece:
    # None for a piece that covers queries and gallery together.
    side: str | None
    part: str
    # As the report and `[paths]` name it: "q.npy", or "bundle.npz:qf".
    name: str
    # As error messages name it.
    where: str
    load: Callable[[], Array | Table | NamedMatrix]
    # Its name without the side, as `--column` names an array.
    column: str = ""
    # Its name is not clear, so its content must confirm the part.
    is_vague: bool = False
    # The user named it under `[paths]`.
    is_chosen: bool = False

    @property
    def setting(self) -> str:
        """Its key under `[paths]`."""
        part = {"table": "" if self.side else "labels", "image": "names", "id": "ids", "camera": "cameras"}
        return "-".join(filter(None, [self.side, part.get(self.part, self.part.replace("_", "-"))]))

    @property
    def is_labels(self) -> bool:
        return self.part not in (*SCORES, *GROUND_TRUTH, "num_query", "rows", OTHER, MAYBE_FEATURES)

    @property
    def file(self) -> str:
        """Its name without the key."""
        return self.name.partition(":")[0]

    @property
    def is_array_file(self) -> bool:
        return Path(self.file).suffix.lower() in ARRAY_SUFFIXES

    @property
    def is_table_file(self) -> bool:
        suffix = Path(self.file).suffix.lower()
        return suffix in (*TABLE_SUFFIXES, *FRAME_SUFFIXES) and suffix not in LIST_SUFFIXES

    @property
    def is_output(self) -> bool:
        return meaning_of(self.column).is_output

    @cached_property
    def columns_if_any(self) -> Table:
        try:
            # A longer array, such as the scores of all pairs, would take minutes to turn into text.
            return {} if getattr(self.load(), "size", 0) > _MOST_EXTRA_ROWS else self.columns()
        except InputError:
            return {}

    @cached_property
    def problem(self) -> InputError | None:
        """Why it cannot be read, if so."""
        try:
            self.load()
        except InputError as problem:
            return problem
        return None

    def numbers(self) -> Array:
        """The piece as a matrix of features or scores."""
        loaded = self.load()
        array = loaded.values if isinstance(loaded, NamedMatrix) else loaded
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
        """The piece as columns of labels."""
        loaded = self.load()
        part = (self.column or self.name) if self.part == OTHER else self.part
        if isinstance(loaded, NamedMatrix):
            loaded = loaded.values
        if isinstance(loaded, dict):
            if loaded.keys() == {"image", "id"} and self.part == "camera":
                return {"image": loaded["image"], "camera": loaded["id"]}
            # A single column with no known header plays the part that its file's name says.
            if len(loaded) != 1 or self.part == "table":
                return loaded
            ((column, cells),) = loaded.items()
            is_guess = column == "id" or (column == "image" and not holds_names(cells.tolist()))
            is_unknown = column not in COLUMN_PARTS and self.part in COLUMN_PARTS and not self.is_vague
            return {part: cells} if is_guess or is_unknown else loaded
        if (
            loaded.dtype == object
            and loaded.ndim == 1
            and all(isinstance(each, np.ndarray) for each in loaded[:1])
        ):
            # One array per batch.
            loaded = np.concatenate([np.ravel(each) for each in loaded] or [loaded])
        if self.part in AXES:
            return self._positions(loaded)
        if self.part == "image" and _are_records(loaded):
            return {name: _cells(name, loaded[:, at]) for at, name in enumerate(_RECORD[: loaded.shape[1]])}
        if (self.part == OTHER or self.is_chosen) and _is_one_hot(loaded):
            # Each side may have columns of its own, so such an array plays a part only if the user says so.
            loaded = loaded.argmax(axis=1)
        if sum(size > 1 for size in loaded.shape) > 1:
            raise InputError(self.where, f"the labels have shape {loaded.shape}", "Save one label per image.")
        if part in GROUPINGS:
            refuse_rounded_floats(self.where, part, loaded)
        return {part: _cells(part, loaded)}

    def _positions(self, array: Array) -> Table:
        axes = AXES[self.part]
        if array.ndim == 2 and 2 in array.shape:
            return dict(zip(axes, map(as_texts, array.T if array.shape[1] == 2 else array), strict=True))
        if array.ndim == 2 and 3 in array.shape and min(array.shape) > 1 and self.part == "coordinates":
            poses = array.T if array.shape[1] == 3 else array
            return dict(zip((*axes, THIRD_AXIS), map(as_texts, poses), strict=True))
        if axes[0] == "easting" and array.size == max(array.shape, default=0):
            # Positions along one route.
            return {"easting": as_texts(array), "northing": as_texts(np.zeros(array.size))}
        remedy = "Save two per image: easting and northing, or latitude and longitude."
        raise InputError(self.where, f"the coordinates have shape {array.shape}", remedy)


def _is_one_hot(array: Array) -> bool:
    is_matrix = array.ndim == 2 and min(array.shape) > 1 and array.dtype.kind in "biuf"
    return is_matrix and bool((np.count_nonzero(array, axis=1) == 1).all() and (array.max(axis=1) == 1).all())


def _are_records(array: Array) -> bool:
    is_table = array.ndim == 2 and min(array.shape) > 1 and array.dtype.kind in "OUS"
    return (
        is_table
        and holds_images(as_texts(array[:, 0]).tolist())
        and not holds_images(as_texts(array[:, 1]).tolist())
    )


def _cells(column: str, array: Array) -> Texts:
    cells = as_texts(array)
    return np.array([cell.replace("\\", "/") for cell in cells], dtype=object) if column == "image" else cells


def part_by_type(array: Array) -> str:
    """An array that is called just `query` or `gallery` is features or file names."""
    return "image" if array.dtype.kind in "OUS" else "features"


def only(pieces: Iterable[Piece]) -> Piece | None:
    """The one piece that plays a part, if there is any."""
    rivals = list(pieces)
    if len(rivals) > 1:
        raise rivalry(rivals[0], rivals[1])
    return rivals[0] if rivals else None


def rivalry(one: Piece, other: Piece) -> InputError:
    what = " ".join(filter(None, [one.side, "labels" if one.is_labels else one.part.replace("_", " ")]))
    # Choosing one key would leave the bundle's other keys with rivals of their own.
    is_other_bundle = one.file not in (one.name, other.file)
    example = f'bundle = "{one.file}"' if is_other_bundle else f'{one.setting} = "{one.name}"'
    choice = f"one, or choose under [paths] in reid-audit.toml, as in {example}."
    remedy = f"Remove {choice}"
    first, second = (PurePosixPath(each.file).parent for each in (one, other))
    if first != second and first.name and second.name:
        remedy = (
            f"If {first} and {second} are two runs, name each folder by itself. Otherwise remove {choice}"
        )
    return InputError(one.where, f"both {one.name} and {other.name} could be the {what}", remedy)


def pieces_in_memory(
    given: Mapping[str, object], renames: Mapping[str, str] = {}, ruled: Iterable[str] = ()
) -> list[Piece]:
    """Pieces from keyword arguments. Each is named as a file would be, or after a column in use."""
    named = set(map(column_name, [*renames.values(), *ruled]))
    return [_in_memory(name, value, renames, named) for name, value in given.items() if value is not None]


def _in_memory(name: str, value: Any, renames: Mapping[str, str], named: set[str]) -> Piece:
    meaning, column = meaning_of(name), column_name(name)
    if meaning.other_words or not (meaning.side or meaning.part):
        if column not in named:
            remedy = (
                "Use names such as query_features, gallery_ids, query_cameras, query_images or distances. "
                'Or give it a part, as in columns={"camera": "view"} for query_view.'
            )
            raise InputError(name, "this argument is not known", remedy)
        meaning = Meaning(meaning.side, OTHER)
    if meaning.part not in SCORES:
        value = _by_column(value)
    if meaning.part not in SCORES and (isinstance(value, Mapping) or hasattr(value, "columns")):
        headers = getattr(value, "columns", value)
        cells = {str(header): as_texts(to_array(value[header], name)).tolist() for header in headers}
        if len({len(column) for column in cells.values()}) != 1:
            raise InputError(
                name, "the table is empty, or its columns differ in length", "Give one row per image."
            )
        table = name_columns(Path(name), cells, renames)
        return Piece(meaning.side, "table", name, name, lambda: table)
    if meaning.part == "positives" and isinstance(value, list | tuple):
        # One list per query, and they may differ in length.
        value = np.fromiter((to_array(each, name) for each in value), object, len(value))
    array = to_array(value, name)
    part = part_by_type(array) if meaning.part in (None, "table") else str(meaning.part)
    if part in SCORES and hasattr(value, "columns") and hasattr(value, "index"):
        # A DataFrame may name the images, in another order than the labels.
        margins = (list(map(str, names)) for names in (value.index, value.columns))
        matrix = NamedMatrix(array, *(names if holds_images(names) else None for names in margins))
        return Piece(meaning.side, part, name, name, lambda: matrix, column)
    return Piece(meaning.side, part, name, name, lambda: array, column)


def _by_column(value: Any) -> Any:
    """A table's other forms, by column: records, and a DataFrame whose index holds a column."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        return {name: [row.get(name) for row in value] for name in names}
    if hasattr(value, "columns") and hasattr(value, "reset_index"):
        indexed = [name for name in value.index.names if name is not None and name not in value.columns]
        return value.reset_index(indexed) if indexed else value
    return value


def to_array(value: Any, name: str) -> Array:
    """A NumPy array from an array, a torch tensor on any device, or a list of them, one per batch."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        try:
            # NumPy has no bfloat16.
            return np.asarray((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy())
        except (TypeError, RuntimeError) as problem:
            raise InputError(
                name, f"NumPy cannot hold it ({problem})", "Pass a dense float tensor."
            ) from problem
    if isinstance(value, Iterator | ValuesView | KeysView):
        value = list(value)
    if not isinstance(value, list | tuple) or not value:
        array = np.asarray(value)
        # NumPy's strings of any length.
        return array.astype(object) if array.dtype.kind == "T" else array
    if not all(hasattr(item, "shape") or isinstance(item, list | tuple) for item in value):
        # As objects, so that a mix of text, numbers and None stays what it is.
        return (
            np.array(value, dtype=object)
            if any(not isinstance(item, int | float) for item in value)
            else np.array(value)
        )
    items = [to_array(item, name) for item in value]
    are_batches = items[0].ndim > 1 or (
        items[0].ndim == 1 and meaning_of(name).part not in (*SCORES, *AXES, None)
    )
    try:
        return np.concatenate(items) if are_batches else np.stack(items)
    except ValueError as problem:
        raise InputError(
            name, "the items of this list differ in shape", "Join them into one array."
        ) from problem
