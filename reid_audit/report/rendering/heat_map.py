"""Lays out the camera pairs: a table of figures, or a mosaic when there are too many cameras for one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from reid_audit.report.values import Slice

_MOST_IN_TABLE, _WEAKEST_LISTED, _MOST_IN_MOSAIC = 20, 12, 200
# Shades on each side of the mean, and the least distance from it that earns the deepest.
_SHADES, _LEAST_REACH = 4, 0.15
_FEWEST_QUERIES = 5


@dataclass(frozen=True)
class HeatMap:
    cells: dict[tuple[str, str], Slice]
    mean: float
    reach: float
    # The weakest first, by their queries and their gallery images together.
    cameras: list[str]
    # Each pair's position in the breakdown.
    positions: dict[tuple[str, str], int]

    @property
    def fits_a_table(self) -> bool:
        return len(self.cameras) <= _MOST_IN_TABLE

    @property
    def weakest(self) -> list[Slice]:
        """Pairs with a handful of queries come last, since chance alone makes some of them weak."""
        cells = sorted(self.cells.values(), key=lambda cell: (cell["queries"] < _FEWEST_QUERIES, cell["mAP"]))
        return cells[:_WEAKEST_LISTED]

    @property
    def in_mosaic(self) -> int:
        return min(len(self.cameras), _MOST_IN_MOSAIC)

    def in_table(self, side: str) -> list[str]:
        return sorted({cell[side] for cell in self.cells.values()}, key=lambda name: (len(name), name))

    def view_of(self, cell: Slice) -> str:
        return f"camera-pairs-{self.positions[cell['query'], cell['gallery']]}"

    def shade(self, value: float) -> int:
        """From 0, the weakest, to 8."""
        return _SHADES + round((value - self.mean) / self.reach * _SHADES)

    def mosaic(self) -> dict[int, str]:
        """By shade, a path of unit strokes: one for each cell."""
        place, paths = {name: at for at, name in enumerate(self.cameras[:_MOST_IN_MOSAIC])}, defaultdict(list)
        for (query, gallery), cell in self.cells.items():
            if query in place and gallery in place:
                paths[self.shade(cell["mAP"])].append(f"M{place[gallery]} {place[query]}h1")
        return {shade: "".join(strokes) for shade, strokes in sorted(paths.items())}


def heat_map(pairs: Sequence[Slice]) -> HeatMap | None:
    if len(pairs) < 2:
        return None
    by_camera = defaultdict(list)
    for cell in pairs:
        by_camera[cell["query"]].append(cell)
        by_camera[cell["gallery"]].append(cell)
    mean = _mean(pairs)
    return HeatMap(
        {(cell["query"], cell["gallery"]): cell for cell in pairs},
        mean,
        reach=max(_LEAST_REACH, *(abs(cell["mAP"] - mean) for cell in pairs)),
        cameras=sorted(by_camera, key=lambda name: _mean(by_camera[name])),
        positions={(cell["query"], cell["gallery"]): at for at, cell in enumerate(pairs)},
    )


def _mean(cells: Sequence[Slice]) -> float:
    return float(
        sum(each["mAP"] * each["queries"] for each in cells) / sum(each["queries"] for each in cells)
    )
