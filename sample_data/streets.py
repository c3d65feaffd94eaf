"""Draws a street's house fronts as a camera on a passing car would see them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from .pen import Colour, Pen, canvas, developed, rgb, shade

SIZE = (96, 64)
# The fronts' scale, so that a picture shows 40 m of street.
PIXELS_PER_METRE = 2.4
_KERB = 50
_NIGHT_TINT, _LAMPLIGHT = (0.7, 0.66, 0.72), (255, 255, 190)


@dataclass(frozen=True)
class House:
    # In metres along the street.
    start: float
    width: float
    floors: int
    wall: Colour
    trim: Colour
    gabled: bool
    has_tree: bool


def invent_street(length: float, random: np.random.Generator) -> list[House]:
    houses: list[House] = []
    start = -30.0
    while start < length + 30:
        width = random.uniform(8, 15)
        wall = rgb(random.random(), random.uniform(0.25, 0.7), random.uniform(0.55, 0.95))
        trim = rgb(random.random(), random.uniform(0.4, 0.8), random.uniform(0.3, 0.7))
        floors, gabled, has_tree = int(random.integers(2, 5)), random.random() < 0.5, random.random() < 0.3
        houses.append(House(start, width, floors, wall, trim, gabled, has_tree))
        start += width + random.choice([0, 0, 2.5])
    return houses


def street_view(
    houses: list[House], at: float, sky: Colour, night: bool, random: np.random.Generator
) -> Image.Image:
    """The view from `at` metres along the street."""
    image = canvas(SIZE, shade(sky, 0.3) if night else sky)
    Pen(image, 0).box((150, 148, 142), 0, _KERB - 3, *SIZE)
    pen = Pen(image, SIZE[0] / 2 - at * PIXELS_PER_METRE, random.uniform(-2, 2))
    for house in houses:
        if abs(house.start - at) < 40:
            _house(pen, house, night, random)
    pen = Pen(image, 0)
    pen.box((84, 86, 92), 0, _KERB + 4, *SIZE)
    for left in random.uniform(-10, SIZE[0], random.integers(3)):
        _car(pen, left, rgb(random.random(), random.uniform(0, 0.7), random.uniform(0.3, 0.9)))
    return developed(image, SIZE, np.multiply(_NIGHT_TINT if night else 1, random.uniform(0.9, 1.1)), random)


def _house(pen: Pen, house: House, night: bool, random: np.random.Generator) -> None:
    left, right = (PIXELS_PER_METRE * each for each in (house.start, house.start + house.width))
    middle, top = (left + right) / 2, _KERB - 10 * house.floors
    pen.box(house.wall, left, top, right, _KERB)
    if house.gabled:
        pen.shape(house.trim, left - 1, top, middle, top - 8, right + 1, top)
    else:
        pen.box(house.trim, left, top - 1.5, right, top)
    for y in range(top + 3, _KERB - 10, 10):
        for x in np.linspace(left + 5, right - 5, int(house.width / 3.3)):
            glass = _LAMPLIGHT if night and random.random() < 0.5 else (62, 76, 96)
            pen.box(glass, x - 1.5, y, x + 1.5, y + 4.5)
    pen.box(house.trim, middle - 2.5, _KERB - 8, middle + 2.5, _KERB)
    if house.has_tree:
        pen.limb((88, 64, 44), 1.5, right, _KERB + 2, right, _KERB - 10)
        pen.oval((64, 122, 62), right, _KERB - 15, 6.5, 8)


def _car(pen: Pen, left: float, paint: Colour) -> None:
    pen.box(shade(paint, 0.8), left + 4, 50, left + 15, 56, radius=2)
    pen.box(paint, left, 54, left + 20, 60, radius=2)
    for x in (left + 4.5, left + 15.5):
        pen.oval((28, 28, 30), x, 60, 2.2, 2.2)
