"""The geometry of the page's charts. The templates draw it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reid_audit.report.illustrations import Dot

# As wide as a phone, so that a chart's text is legible at every size that it is shown at.
WIDTH, HEIGHT, MAP_HEIGHT = 340, 200, 340
LEFT, RIGHT, TOP, BOTTOM = 38, 328, 14, 164
_MOST_TICKS = 5
_MAP_MARGIN = 14


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(
            self.start + (value - self.low) / (self.high - self.low or 1) * (self.end - self.start), 1
        )

    @property
    def ticks(self) -> list[float]:
        step = round_step(self.high - self.low)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [each * step for each in range(first, last + 1)]


def across(low: float, high: float) -> Axis:
    return Axis(low, high, LEFT, RIGHT)


def upward(values: Iterable[float]) -> Axis:
    """From zero or below, to a round number that holds every value."""
    low, high = min(values := [0, *values]), max(values)
    step = round_step(high - low)
    return Axis(math.floor(low / step) * step, math.ceil(high / step - 1e-9) * step or step, BOTTOM, TOP)


def tick_labels(x: Axis) -> list[tuple[float, str]]:
    return [(x(tick), f"{tick:.5g}") for tick in x.ticks]


def rank_labels(x: Axis) -> list[tuple[float, str]]:
    return [(x(rank), f"{rank:g}") for rank in sorted({1, *x.ticks}) if rank == int(rank)]


def column_labels(names: Sequence[str]) -> list[tuple[float, str]]:
    return [(across(0, len(names))(at + 0.5), name) for at, name in enumerate(names)]


def line(values: Sequence[float], x: Axis, y: Axis) -> str:
    """Through the values at 1, 2, 3 and so on."""
    return "M" + "L".join(f"{x(at)} {y(value)}" for at, value in enumerate(values, 1))


def steps(values: Sequence[float], y: Axis) -> str:
    """The outline of a histogram."""
    x = across(0, len(values))
    return f"M{LEFT} {BOTTOM}{''.join(f'V{y(value)}H{x(at)}' for at, value in enumerate(values, 1))}V{BOTTOM}"


def bar(value: float, among: Iterable[float]) -> dict[str, float]:
    """Where zero lies on a track shared with other bars, and where this bar does, in percent."""
    # Effects of under a point stay short, however small the others are.
    low, high = min(among := [0, *among]), max(among)
    track = Axis(low, max(high, low + 0.01), 0, 100)
    return {"zero": track(0), "left": track(min(value, 0)), "width": round(abs(track(value) - track(0)), 1)}


def on_map(dot: Dot) -> tuple[float, float]:
    return Axis(0, 1, _MAP_MARGIN, WIDTH - _MAP_MARGIN)(dot.x), Axis(
        0, 1, _MAP_MARGIN, MAP_HEIGHT - _MAP_MARGIN
    )(dot.y)


def middle(dots: Sequence[Dot]) -> Dot:
    """The dot nearest to all others, where a group's number stands."""
    return min(dots, key=lambda one: sum(math.hypot(one.x - each.x, one.y - each.y) for each in dots))


def round_step(span: float) -> float:
    rough = (span or 1) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))
