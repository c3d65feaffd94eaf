"""Person crops as a grid of 16 x 16 colours, for the occlusion estimate."""

from functools import cache

import numpy as np

from reid_audit.support.arrays import Array

ROWS = COLUMNS = 16
# The columns in which a person is expected.
BODY = slice(2, 14)
BODY_COLUMNS = BODY.stop - BODY.start
# Added before taking logarithms, so that noise in the shadows is not a change of colour.
DARK = 30
# The differences, in log brightness and in log ratios of channels, at which two colours half agree.
BRIGHTNESS_TOLERANCE, HUE_TOLERANCE = 0.5, 0.2


def cells_of(thumbnails: Array) -> Array:
    cells: Array = (thumbnails[..., 0::2, :, :].astype(np.float32) + thumbnails[..., 1::2, :, :]) / 2
    return cells


def colours_of(cells: Array) -> Array:
    """Brightness and two hues x crops x rows x columns. A change of light only adds a constant."""
    red, green, blue = np.moveaxis(np.log(cells + DARK), -1, 0)
    brightness = (red + green + blue) / (3 * BRIGHTNESS_TOLERANCE)
    return np.stack([brightness, (red - green) / HUE_TOLERANCE, ((red + green) / 2 - blue) / HUE_TOLERANCE])


def lighting(crops: Array, peers: Array) -> Array:
    """Channels x crops x peers: the change that four bands from chest to shin share.

    No occluder changes them all.
    """
    change = _bands(crops)[..., None] - _bands(peers)[..., None, :]
    shared: Array = np.minimum(np.maximum(change.min(axis=0), 0), change.max(axis=0))
    return shared


def _bands(colours: Array) -> Array:
    middle = colours[..., 3:15, 6:10].reshape(*colours.shape[:-2], 4, -1)
    return np.moveaxis(np.sort(middle)[..., middle.shape[-1] // 2], -1, 0).copy()


def foreground_of(colours: Array) -> Array:
    """Crops x body cells: how unlike both ends of its row a cell is, so how surely the person."""
    left, right = (np.square(colours[..., BODY] - colours[..., [edge]]).sum(axis=0) for edge in (0, -1))
    distance = np.sqrt(left * right).reshape(*left.shape[:-2], -1)
    foreground: Array = distance / (1 + distance)
    return foreground


@cache
def regions() -> tuple[Array, Array]:
    """Where an occluder may be, as masks of the body cells, and their areas. The first is nowhere."""
    row, column = np.mgrid[:ROWS, :BODY_COLUMNS]
    depths = [(place + 0.5) / (place.max() + 1) for place in (row, row[::-1], column, column[:, ::-1])]
    masks = [row < 0] + [depth <= edge for depth in depths for edge in np.unique(depth) if 0.1 < edge < 0.75]
    flat = np.array(masks, np.float32).reshape(len(masks), -1)
    return flat, flat.mean(axis=1)
