"""An experiment in memory: labels, and features or a matrix of scores, for queries and gallery."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from reid_audit.model.labels import Codes
from reid_audit.model.names import NamedLabels
from reid_audit.model.places import Places, Predictions
from reid_audit.model.record import Record
from reid_audit.model.times import Times
from reid_audit.model.unused import Unused
from reid_audit.support.arrays import Array, Bools, Floats, Ints, Table, Texts
from reid_audit.support.tables import column_of, row_count

SideName = Literal["query", "gallery"]
SIDES: tuple[SideName, SideName] = ("query", "gallery")

# Features up to this size are converted once and held. Larger ones are converted a part at a time.
HELD_BYTES = 400 << 20
_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Side:
    """One list of images. Until the data checks have run, features and labels may differ in length."""

    table: Table
    features: Array | None = None
    label_source: str = "labels"
    feature_source: str = "features"
    # What `image` cells are relative to; None when the images are not on disk.
    folder: Path | None = None
    named: NamedLabels | None = None
    times: Times | None = None
    # The rows' numbers in the user's file. None until rows have been dropped or moved.
    kept_rows: Ints | None = None
    # If each row is a window of frames: the side of single frames, and each window's rows in it.
    windows: "tuple[Side, Ints] | None" = None
    # Columns that have been read as numbers.
    parsed: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return row_count(self.table)

    def column(self, name: str) -> Texts:
        """The cells of a column; all blank if there is no such column."""
        return column_of(self.table, name)

    @property
    def row_numbers(self) -> Ints:
        """Each row's number in the user's file."""
        return self.file_rows(np.arange(len(self)))

    def file_rows(self, rows: Ints) -> Ints:
        return rows if self.kept_rows is None else self.kept_rows[rows]

    def take_labels(self, rows: Ints) -> "Side":
        named = self.named and replace(self.named, columns=_take(self.named.columns, rows))
        times = None if self.times is None else self.times.take(rows)
        table = _take(self.table, rows)
        windows = self.windows and (self.windows[0], self.windows[1][rows])
        return replace(
            self, table=table, named=named, times=times, kept_rows=self.file_rows(rows), windows=windows
        )

    @property
    def stored(self) -> Array:
        """The features as they were stored. Only for callers that know that there are some."""
        assert self.features is not None
        return self.features

    @property
    def precision(self) -> np.dtype[np.floating[Any]]:
        """The number type in which the features are multiplied."""
        return np.dtype(np.float64 if self.stored.dtype == np.float64 else np.float32)

    @cached_property
    def vectors(self) -> Floats:
        """All the features, in that precision. Use `pick` where a huge gallery must not be copied."""
        return np.ascontiguousarray(self.stored, dtype=self.precision)

    def pick(self, rows: Ints | slice) -> Floats:
        """Some rows of `vectors`, without converting all of a huge gallery."""
        if self.stored.size * self.precision.itemsize <= HELD_BYTES:
            return self.vectors[rows]
        return np.ascontiguousarray(self.stored[rows], dtype=self.precision)

    def unit_rows(self, rows: Ints | slice = slice(None)) -> Floats:
        """Rows scaled to length 1. Unusable rows become zero."""
        vectors = self.pick(rows)
        unit = np.zeros_like(vectors)
        return np.divide(
            vectors, self.norms[rows, None], out=unit, where=self.usable[rows, None], casting="same_kind"
        )

    def chunks(self) -> Iterator[Floats]:
        step = _CHUNK_VALUES // self.stored.shape[1] + 1
        return (self.pick(slice(start, start + step)) for start in range(0, len(self.stored), step))

    @cached_property
    def norms(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            squares: Floats = np.concatenate(
                [np.vecdot(chunk, chunk) for chunk in self.chunks()], dtype=np.float64
            )
            # The square of a finite float32 can leave its range.
            extreme = np.flatnonzero(~((squares > 1e-30) & (squares < 1e30)))
            for rows in np.array_split(extreme, len(extreme) // 4096 + 1):
                squares[rows] = np.square(self.pick(rows), dtype=np.float64).sum(axis=1)
        return np.sqrt(squares)

    @cached_property
    def usable(self) -> Bools:
        """Which rows can be scored: those with no NaN and no Inf that are not all zero."""
        return np.isfinite(self.norms) & (self.norms > 0)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Stored scores, queries by gallery. Rows and columns are picked lazily, as the file may be huge."""

    values: Array
    source: str = "matrix"
    # None when the file's name does not say.
    higher_is_better: bool | None = False
    picked: tuple[Ints | None, Ints | None] = (None, None)
    # It is not a plain distance between the experiment's features, so it may be re-ranked.
    is_post_processed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (
            size if picked is None else len(picked)
            for size, picked in zip(self.values.shape, self.picked, strict=True)
        )
        return rows, columns

    def transposed(self) -> "Matrix":
        return replace(self, values=self.values.T, picked=self.picked[::-1])

    def take(self, side: SideName, rows: Ints) -> "Matrix":
        picked = list(self.picked)
        before = picked[SIDES.index(side)]
        picked[SIDES.index(side)] = rows if before is None else before[rows]
        return replace(self, picked=(picked[0], picked[1]))

    def at(self, rows: Ints, columns: Ints) -> Array:
        picked_rows, picked_columns = self.picked
        rows = rows if picked_rows is None else picked_rows[rows]
        values: Array = np.asarray(self.values)[
            rows, columns if picked_columns is None else picked_columns[columns]
        ]
        return values

    def rows(self, rows: Ints) -> Array:
        """A copy of these rows."""
        picked_rows, picked_columns = self.picked
        block: Array = np.asarray(self.values)[rows if picked_rows is None else picked_rows[rows]]
        return np.ascontiguousarray(block) if picked_columns is None else block.take(picked_columns, axis=1)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Scores come from predictions or a `matrix` if there is one, else from the features."""

    query: Side
    gallery: Side
    matrix: Matrix | None = None
    train: Side | None = None
    # Further views of each query's identity and camera, for multi-query scoring.
    multi_query: Side | None = None
    source: str = "experiment"
    # Queries and gallery are one set, scored against itself.
    one_set: bool = False
    # The two sides were cut from one array, queries first.
    joined: bool = False
    record: Record | None = None
    # Rows that share a code are one image, which is never its own match.
    same_image: Codes | None = None
    # None for identities.
    places: Places | None = None
    # Ranked lists, which take the place of features or a matrix.
    predictions: Predictions | None = None
    unused: Unused = field(default_factory=Unused)
    _codes: dict[str, Codes] = field(default_factory=dict, init=False, repr=False)

    def side(self, name: SideName) -> Side:
        return self.query if name == "query" else self.gallery

    def sides(self) -> Iterator[tuple[SideName, Side]]:
        return ((name, self.side(name)) for name in SIDES)

    def with_side(self, name: SideName, side: Side) -> "Experiment":
        return replace(self, query=side) if name == "query" else replace(self, gallery=side)

    def with_columns(self, name: SideName, columns: Table) -> "Experiment":
        """Add or overwrite label columns of one side."""
        side = self.side(name)
        return self.with_side(name, replace(side, table=side.table | columns))

    def with_places(self, *notes: str, **changes: Any) -> "Experiment":
        """Changes fields of `places`, and adds notes for the report."""
        assert self.places is not None
        return replace(self, places=replace(self.places, notes=(*self.places.notes, *notes), **changes))

    def with_features_swapped(self) -> "Experiment":
        """Gives each side the other's features."""
        query, gallery = self.query, self.gallery
        return replace(
            self,
            query=replace(query, features=gallery.features, feature_source=gallery.feature_source),
            gallery=replace(gallery, features=query.features, feature_source=query.feature_source),
        )

    def with_matrix_transposed(self) -> "Experiment":
        return replace(self, matrix=self.matrix and self.matrix.transposed())

    def by_side(self, rows: Ints) -> tuple[Ints, Ints]:
        """Splits rows that count first the queries, then the gallery, into query rows and gallery rows."""
        queries = len(self.query)
        return rows[rows < queries], rows[rows >= queries] - queries

    def side_and_row(self, row: int) -> tuple[SideName, int]:
        """As `by_side`, for one row."""
        queries = len(self.query)
        return ("query", row) if row < queries else ("gallery", row - queries)

    @property
    def has_features(self) -> bool:
        return self.query.features is not None and self.gallery.features is not None

    @property
    def has_predictions(self) -> bool:
        return self.predictions is not None

    def has(self, column: str) -> bool:
        """Whether both sides have this column, and it is not all blank."""
        return all(column in side.table and any(side.table[column]) for _, side in self.sides())

    def codes(self, column: str) -> Codes:
        if column not in self._codes:
            self._codes[column] = Codes.of(self.query.column(column), self.gallery.column(column))
        return self._codes[column]

    def score_rows(self, name: SideName) -> int:
        """How many rows the features or the matrix hold for this side."""
        if self.matrix is not None:
            return self.matrix.shape[SIDES.index(name)]
        features = self.side(name).features
        return len(self.side(name) if features is None else features)

    def take_scores(self, name: SideName, rows: Ints) -> "Experiment":
        """Pick rows of the features and the matrix, leaving the labels as they are."""
        side = self.side(name)
        taken = (
            self
            if side.features is None
            else self.with_side(name, replace(side, features=side.features[rows]))
        )
        return replace(taken, matrix=self.matrix and self.matrix.take(name, rows))

    def take(self, name: SideName, rows: Ints) -> "Experiment":
        """Pick rows of one side, labels and scores alike."""
        taken = self.take_scores(name, rows)
        same = self.same_image
        if same is not None:
            same = (
                replace(same, query=same.query[rows])
                if name == "query"
                else replace(same, gallery=same.gallery[rows])
            )
        return replace(taken.with_side(name, taken.side(name).take_labels(rows)), same_image=same)


def _take(table: Table, rows: Ints) -> Table:
    return {name: cells[rows] for name, cells in table.items()}
