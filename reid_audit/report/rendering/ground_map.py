"""Lays out one area of a place run: north is up, and a metre is as long across as it is down."""

from dataclasses import dataclass

import numpy as np

from reid_audit.report.illustrations import Area
from reid_audit.report.rendering.charts import round_step
from reid_audit.report.rendering.quantities import length
from reid_audit.support.arrays import Floats, Ints

WIDTH = 480
MOST_AREAS = 6
_TALLEST, _FLATTEST, _MARGIN, _FOOTER = 340, 60, 16, 22
# Queries within one square of this size make one spot, so that misses cannot cover hits.
_CELL = 12
_SMALLEST_RADIUS, _LARGEST_RADIUS = 3, 6


@dataclass(frozen=True, eq=False)
class Spot:
    x: int
    y: int
    radius: float
    queries: int
    miss_rows: Ints


@dataclass(frozen=True)
class Layout:
    height: int
    # A path of dots.
    gallery: str
    spots: list[Spot]
    scale_width: int
    scale_text: str


def layout(area: Area) -> Layout:
    """The frame fits the queries. Gallery images outside it are left out."""
    queries = np.concatenate([area.hits, area.misses])
    low, high = queries.min(axis=0), queries.max(axis=0)
    across, down = np.maximum(high - low, 1e-3)
    scale = min((WIDTH - 2 * _MARGIN) / across, _TALLEST / down, 20)
    height = round(max(down * scale, _FLATTEST)) + 2 * _MARGIN

    def placed(points: Floats) -> Floats:
        places: Floats = (points - (low + high) / 2) * [scale, -scale] + [WIDTH / 2, height / 2]
        return places.round()

    metres = round_step(WIDTH / 2 / scale)
    spots = _spots(placed(queries), area.miss_rows)
    return Layout(
        height + _FOOTER, _dots(placed(area.gallery), height), spots, round(metres * scale), length(metres)
    )


def _dots(places: Floats, height: int) -> str:
    """Dots that would cover each other are drawn once."""
    inside = places[((places >= 0) & (places <= [WIDTH, height])).all(axis=1)].astype(np.int64)
    firsts = np.unique(inside[:, 0] // 4 * WIDTH + inside[:, 1] // 4, return_index=True)[1]
    return "".join(f"M{x} {y}h0" for x, y in inside[firsts].tolist())


def _spots(places: Floats, miss_rows: Ints) -> list[Spot]:
    """`places` holds the hits, and then the misses."""
    cells = places[:, 0] // _CELL * WIDTH + places[:, 1] // _CELL
    _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    xs, ys = (np.bincount(cell, axis) / sizes for axis in places.T)
    radii = (_LARGEST_RADIUS * np.sqrt(sizes / max(sizes.max(), 2))).clip(_SMALLEST_RADIUS)
    of_misses = cell[len(cell) - len(miss_rows) :]
    return [
        Spot(round(xs[at]), round(ys[at]), round(radii[at], 1), int(sizes[at]), miss_rows[of_misses == at])
        for at in range(len(sizes))
    ]
