"""What makes an experiment one of place recognition."""

from collections.abc import Sequence
from dataclasses import dataclass

from reid_audit.support.arrays import Ints

DEFAULT_RADIUS = 25.0


@dataclass(frozen=True)
class PredictionLine:
    number: int
    query: str
    entries: Sequence[str]


@dataclass(frozen=True, eq=False)
class Predictions:
    source: str
    lines: Sequence[PredictionLine]

    @property
    def window_lengths(self) -> tuple[int, int]:
        """How many keys make up a query, and an entry, on the first line that has entries."""
        line = next((each for each in self.lines if each.entries), self.lines[0])
        return line.query.count(",") + 1, (line.entries or [""])[0].count(",") + 1


@dataclass(frozen=True, eq=False)
class Places:
    # "radius", "frames", "lists", "place" (a label per place), or "none" when the answers are withheld.
    truth: str
    # In metres, or in frames.
    radius: float = DEFAULT_RADIUS
    # Matching query and gallery rows, numbered as in the user's files.
    listed: tuple[Ints, Ints] | None = None
    # The MSLS toolbox drops queries with no match; everyone else counts them as misses.
    drops_unmatched: bool = False
    # How many gallery images a panorama is cut into, where the layout's toolbox ranks only the best of them.
    cutouts: int = 1
    # How far apart two frames are, in the unit of the coordinates that count them.
    frame_length: float = 1.0
    # The file that `listed` came from, and whether it may count rows from 1 although it was read from 0.
    source: str = ""
    may_count_from_one: bool = False
    # The lists never name row 0, so only custom says that they count from 0.
    lacks_row_zero: bool = False
    # Both sides were cut from one array, and only custom says that the gallery comes first.
    is_gallery_first: bool = False
    # For the report: how the ground truth was read, where that is not obvious.
    notes: tuple[str, ...] = ()
