"""Estimate how much of a crop is hidden, from the other crops of its identity.

Whole crops of one person agree with each other, while each occluder hides something else. So look in each
crop for the colours that its peers show at the same place, and find the region, reaching in from one edge,
where they are missing.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from reid_audit.arrays import Array, Floats, Ints
from reid_audit.pixels.measuring import Measurements

MIN_CROPS, MAX_CROPS = 4, 12
ROWS, COLUMNS = 16, 16
# The columns in which a person is expected, and the cells by which pose may move a colour.
BODY = slice(2, 14)
SHIFTS = ((0, 0), (-1, 0), (1, 0), (0, -2), (0, 2))
# Added before taking logarithms, so that noise in the shadows is not a change of colour.
DARK = 30
# The differences, in log brightness and in log ratios of channels, at which two colours half agree.
BRIGHTNESS_TOLERANCE, HUE_TOLERANCE = 0.5, 0.2
# A colour counts as missing below this part of the agreement that it usually finds.
USUAL_PART = 0.75
# The log odds of a whole person's worth of evidence.
CONFIDENCE = 200
ROUNDS = 3
# Peers that stand out less from their backgrounds show nothing to look for.
MIN_FOREGROUND = 0.02


def estimate_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The hidden share of each upright crop. NaN where its identity has too few distinct, usable crops."""
    rows = np.flatnonzero((identities >= 0) & images.readable & (images.width <= images.height))
    # This order does not depend on that of the rows.
    rows = rows[np.lexsort((images.digest[rows], cameras[rows], identities[rows]))]
    shares = np.full(len(identities), np.nan)
    for crops in np.split(rows, np.flatnonzero(np.diff(identities[rows])) + 1):
        # A copy must not vouch for its original.
        _, first, original = np.unique(images.digest[crops], return_index=True, return_inverse=True)
        for group in _groups(crops[np.sort(first)]):
            shares[group] = _hidden_shares(_colours(images.thumbnail[group]))
        shares[crops] = shares[crops[first][original]]
    return shares


def _groups(crops: Ints) -> Iterator[Ints]:
    """Small groups keep the cost linear. Dealing the crops out gives each group some of every camera."""
    count = -(-len(crops) // MAX_CROPS) if len(crops) >= MIN_CROPS else 0
    return (crops[start::count] for start in range(count))


def _colours(thumbnails: Array) -> Array:
    """Brightness and two hues x crops x rows x columns. In these, a change of light only adds a constant."""
    cells = (thumbnails[:, 0::2].astype(np.float32) + thumbnails[:, 1::2]) / 2
    red, green, blue = np.log(cells + DARK).transpose(3, 0, 1, 2)
    brightness = (red + green + blue) / (3 * BRIGHTNESS_TOLERANCE)
    return np.stack([brightness, (red - green) / HUE_TOLERANCE, ((red + green) / 2 - blue) / HUE_TOLERANCE])


def _hidden_shares(colours: Array) -> Floats:
    agreement, foreground = _agreement(colours), _foreground(colours)
    regions, areas = _regions()
    trust = np.ones(len(foreground), np.float32)
    for _ in range(ROUNDS):
        peers = (trust.sum() - trust)[:, None]
        votes = trust[:, None] * foreground
        expected = votes * USUAL_PART * np.einsum("cpx,c->px", agreement, trust) / peers
        missing = (expected.sum(axis=0) - expected - np.einsum("cpx,px->cx", agreement, votes)) / peers
        log_odds = CONFIDENCE * missing @ regions.T / missing.shape[1]
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        shares = odds @ areas / odds.sum(axis=1)
        # Crops that look hidden make poor references, and they may be half of the group.
        trust = (1 - shares) ** 3
    shown = (votes.sum(axis=0) - votes) / peers
    return np.where(shown.mean(axis=1) >= MIN_FOREGROUND, shares, np.nan)


def _agreement(colours: Array) -> Array:
    """Crops x peers x body cells: how well the crop shows the peer's colour near that cell, from 0 to 1."""
    count = colours.shape[1]
    # Cells come first, so that the innermost loops are long ones, over pairs.
    cells = np.pad(colours, ((0, 0), (0, 0), (1, 1), (0, 0)), "edge").transpose(0, 2, 3, 1)
    shown = np.repeat(cells, count, axis=3)
    sought = np.tile(cells[:, 1:-1, BODY], count) + _lighting(colours).reshape(3, 1, 1, -1)
    distance = np.full(sought.shape[1:], np.inf, np.float32)
    for down, right in SHIFTS:
        difference = shown[:, 1 + down : 1 + down + ROWS, BODY.start + right : BODY.stop + right] - sought
        np.minimum(distance, np.einsum("k...,k...", difference, difference), out=distance)
    agreement: Array = (1 / (1 + distance)).reshape(-1, count, count) * ~np.eye(count, dtype=bool)
    return agreement.transpose(1, 2, 0)


def _lighting(colours: Array) -> Array:
    """Channels x crops x peers: the change that four bands from chest to shin share, which no occluder is."""
    middle = colours[:, :, 3:15, 6:10].reshape(3, colours.shape[1], 4, -1)
    bands = np.sort(middle)[..., middle.shape[-1] // 2].transpose(2, 0, 1)
    change = bands[..., None] - bands[..., None, :]
    shared: Array = np.minimum(np.maximum(change.min(axis=0), 0), change.max(axis=0))
    return shared


def _foreground(colours: Array) -> Array:
    """Crops x body cells: how unlike both ends of its row a cell is, and so how surely it is the person."""
    left, right = (np.square(colours[..., BODY] - colours[..., [edge]]).sum(axis=0) for edge in (0, -1))
    distance = np.sqrt(left * right).reshape(len(left), -1)
    foreground: Array = distance / (1 + distance)
    return foreground


@cache
def _regions() -> tuple[Array, Array]:
    """Where an occluder may be, as masks of the body cells, and their areas. The first is nowhere."""
    row, column = np.mgrid[:ROWS, : BODY.stop - BODY.start]
    depths = [(place + 0.5) / (place.max() + 1) for place in (row, row[::-1], column, column[:, ::-1])]
    masks = [row < 0] + [depth <= edge for depth in depths for edge in np.unique(depth) if 0.1 < edge < 0.75]
    regions = np.array(masks, np.float32).reshape(len(masks), -1)
    return regions, regions.mean(axis=1)
