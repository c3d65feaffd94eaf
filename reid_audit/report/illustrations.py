"""The part of a report that only the HTML page shows, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reid_audit.model.finding import Row


@dataclass(frozen=True)
class Tile:
    """One image."""

    name: str
    labels: Sequence[str] = ()
    time: str = ""
    file: Path | None = None
    # A data URI; empty unless pictures were asked for.
    picture: str = ""


@dataclass(frozen=True)
class Strip:
    """A query and the top of its ranked list, with whether each entry is a match."""

    query: Tile
    ap: float
    top: Sequence[tuple[Tile, bool]]
    first_match: Tile
    # None when a prediction file lists no match.
    first_rank: int | None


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

    x: float
    y: float
    group: int | None


@dataclass(frozen=True)
class Illustrations:
    # For the rows that findings name.
    tiles: Mapping[Row, Tile] = field(default_factory=dict)
    scores: ScoreSpread | None = None
    failure_map: Sequence[Dot] = ()
    strips: Sequence[Strip] = ()
