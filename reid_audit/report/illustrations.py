"""The part of a report that only the HTML page shows, as plain values.

Rows are numbered as in the user's files. Nothing here refers to the features or the matrix.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reid_audit.model.experiment import SideName
from reid_audit.support.arrays import Floats, Ints, Table, Texts


@dataclass(frozen=True, eq=False)
class ImageList:
    """What is known of one side's images, by row. Cells may be blank."""

    # A path, or else a key.
    names: Texts
    labels: Table
    times: Texts
    # For the times that are written as a count since 1970: that count in seconds. NaN for the others.
    epochs: Floats
    # What the paths are relative to; None when the images are not on disk.
    folder: Path | None


@dataclass(frozen=True, eq=False)
class Results:
    """Gallery images in the lists of some queries, list after list, and best first."""

    # A position among the queries of `RankedLists`.
    query: Ints
    gallery: Ints
    # From 1; 0 for a match that the list does not hold.
    rank: Ints
    # How far from its query each is, in space or in time: a position in `RankedLists.gaps`.
    gap: Ints


@dataclass(frozen=True, eq=False)
class RankedLists:
    """The queries, worst first. Of very many, only the worst."""

    rows: Ints
    ap: Floats
    # 0 if no match was found.
    first_rank: Ints
    match_count: Ints
    top: Results
    # Of a query with very many, only the best.
    matches: Results
    # As in "120 m away". The first is blank.
    gaps: Sequence[str]


@dataclass(frozen=True, eq=False)
class View:
    """Some of the queries. A breakdown or a finding links to it."""

    title: str
    rows: Ints
    # Each query's AP in this view, where that is not its usual one.
    ap: Floats | None = None
    # The gallery camera whose matches it is about, if it is about one.
    camera: str = ""


@dataclass(frozen=True)
class ScoreSpread:
    """The shares of matching and of other pairs in equal bins from `low` to `high`."""

    measure: str
    low: float
    high: float
    matches: Sequence[float]
    others: Sequence[float]


@dataclass(frozen=True)
class Dot:
    """A failure's place on the map, from 0 to 1, and its position among the failure groups."""

    row: int
    x: float
    y: float
    group: int | None


@dataclass(frozen=True, eq=False)
class Area:
    """One city of a place run. Points are metres east and north."""

    name: str
    gallery: Floats
    hits: Floats
    misses: Floats
    miss_rows: Ints


@dataclass(frozen=True, eq=False)
class Illustrations:
    images: Mapping[SideName, ImageList] = field(default_factory=dict)
    lists: RankedLists | None = None
    # By the breakdown's name and the slice's position in it, as in "losses-0".
    views: Mapping[str, View] = field(default_factory=dict)
    scores: ScoreSpread | None = None
    failure_map: Sequence[Dot] = ()
    # For each failure group, the rows of its most typical queries.
    examples: Sequence[Sequence[int]] = ()
    areas: Sequence[Area] = ()
