"""Names the main colour of the upper and the lower half of upright crops, which is mostly clothing."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from reid_audit.breakdowns.traits import Trait
from reid_audit.evidence.images import Images
from reid_audit.model.labels import BLANK
from reid_audit.support.arrays import Ints

# From and to which share of the height. Both take the middle half of the width.
_BANDS = {"upper half": (0.22, 0.45), "lower half": (0.52, 0.72)}
# Each colour's lower edge on the circle of hues, in degrees. Red also takes the end of the circle.
_HUES = {"red": 0, "orange": 15, "yellow": 42, "green": 75, "blue": 185, "purple": 260, "pink": 310}
_RED_AGAIN = 345
# With too little colour for a hue, black and white are named. What lies between may be white in the shade.
_BLACK_UNDER, _WHITE_OVER = 65, 140
_LEAST_CHROMA = 35
_NAMES = [*_HUES, "black", "white"]


def colour_traits(images: Images | None) -> Iterator[Trait]:
    if images is None or not (readable := images.query.readable).any():
        return
    if np.median(images.query.height[readable]) < 1.5 * np.median(images.query.width[readable]):
        return
    thumbnails = images.query.thumbnail
    height, width = thumbnails.shape[1:3]
    for band, (top, bottom) in _BANDS.items():
        pixels = thumbnails[:, round(top * height) : round(bottom * height), width // 4 : -(width // 4)]
        codes = _colour_codes(np.median(pixels.reshape(len(pixels), -1, 3), axis=1))
        yield Trait("colour", np.where(readable, codes, BLANK), [f"{name} {band}" for name in _NAMES])


def _colour_codes(colours: NDArray[np.float64]) -> Ints:
    red, green, blue = colours.T
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360
    by_hue = np.searchsorted(list(_HUES.values()), np.where(hue < _RED_AGAIN, hue, 0), "right") - 1
    level = colours.max(axis=1)
    kinds = [np.ptp(colours, axis=1) >= _LEAST_CHROMA, level < _BLACK_UNDER, level > _WHITE_OVER]
    return np.select(kinds, [by_hue, _NAMES.index("black"), _NAMES.index("white")], BLANK)
