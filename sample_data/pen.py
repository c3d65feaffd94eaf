"""Colours and shapes for the drawn pictures."""

import colorsys

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

# Drawn this much larger and then shrunk, for smooth edges.
_SCALE = 3

Colour = tuple[int, int, int]


def rgb(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * each) for each in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(factor * each)) for each in colour)
    return red, green, blue


def canvas(size: tuple[int, int], colour: Colour) -> Image.Image:
    return Image.new("RGB", (size[0] * _SCALE, size[1] * _SCALE), colour)


def developed(
    image: Image.Image, size: tuple[int, int], light: NDArray[np.float64], random: np.random.Generator
) -> Image.Image:
    """A canvas at its final size, with red, green and blue multiplied by `light`, and some grain."""
    pixels = np.asarray(image.resize(size, Image.Resampling.LANCZOS)) * light
    grain = random.normal(0, 1.5, (size[1], size[0], 1))
    return Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8))


class Pen:
    """Draws in the picture's pixels, with x measured from a centre line."""

    def __init__(self, image: Image.Image, centre: float, top: float = 0, zoom: float = 1) -> None:
        self._draw, self._centre, self._top, self._zoom = ImageDraw.Draw(image), centre, top, zoom

    def _placed(self, points: tuple[float, ...]) -> list[float]:
        origins = (self._centre, self._top) * (len(points) // 2)
        return [_SCALE * (origin + self._zoom * each) for origin, each in zip(origins, points, strict=True)]

    def box(self, colour: Colour, *corners: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle([round(at) for at in self._placed(corners)], radius * _SCALE, colour)

    def oval(self, colour: Colour, x: float, y: float, across: float, down: float) -> None:
        self._draw.ellipse(self._placed((x - across, y - down, x + across, y + down)), colour)

    def shape(self, colour: Colour, *points: float) -> None:
        self._draw.polygon(self._placed(points), colour)

    def limb(self, colour: Colour, width: float, *points: float) -> None:
        self._draw.line(self._placed(points), colour, round(width * _SCALE * self._zoom))
        for x, y in zip(points[::2], points[1::2], strict=True):
            self.oval(colour, x, y, width / 2.1, width / 2.1)
