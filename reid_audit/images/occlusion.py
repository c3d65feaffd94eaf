"""Estimate how much of a crop is hidden, from the other crops of its identity.

Whole crops of one person agree with each other, while each occluder hides something else. So look in each
crop for the colours that its peers show at the same place, and find the region, reaching in from one edge,
where they are missing.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby

import numpy as np

from reid_audit.images.cache import remembered
from reid_audit.images.measuring import Measurements
from reid_audit.support.arrays import Array, Floats, Ints
from reid_audit.support.cores import worker_count

MIN_CROPS, MAX_CROPS = 4, 12
GROUPS_PER_BATCH = 8
ROWS = 16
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


def cached_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The estimate, made once for the same files and labels."""
    inputs = [images.digest, identities, cameras]
    return remembered("occlusion", inputs, lambda: estimate_occlusion(images, identities, cameras))


def estimate_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The hidden share of each upright crop. NaN where its identity has too few distinct, usable crops."""
    rows = np.flatnonzero((identities >= 0) & images.readable & (images.width <= images.height))
    # This order does not depend on that of the rows.
    rows = rows[np.lexsort((images.digest[rows], cameras[rows], identities[rows]))]
    # A copy must not vouch for its original.
    files = np.unique(images.digest[rows], return_inverse=True)[1]
    _, first, original = np.unique(
        identities[rows].astype(np.int64) * len(rows) + files, return_index=True, return_inverse=True
    )
    distinct = rows[np.sort(first)]
    people = np.split(distinct, np.flatnonzero(np.diff(identities[distinct])) + 1)
    shares = np.full(len(identities), np.nan)
    batches = list(_batches([group for crops in people for group in _groups(crops)]))
    with ThreadPoolExecutor(worker_count()) as pool:
        found = pool.map(lambda batch: _hidden_shares(_colours(images.thumbnail[batch])), batches)
        for batch, hidden in zip(batches, found, strict=True):
            shares[batch] = hidden
    shares[rows] = shares[rows[first][original]]
    return shares


def _groups(crops: Ints) -> Iterator[Ints]:
    """Small groups keep the cost linear. Dealing the crops out gives each group some of every camera."""
    count = -(-len(crops) // MAX_CROPS) if len(crops) >= MIN_CROPS else 0
    return (crops[start::count] for start in range(count))


def _batches(groups: list[Ints]) -> Iterator[Ints]:
    """Groups x crops. Steps on a single group are too short for threads to share the interpreter lock."""
    for _, equal in groupby(sorted(groups, key=len), len):
        stacked = np.stack(list(equal))
        yield from np.split(stacked, range(GROUPS_PER_BATCH, len(stacked), GROUPS_PER_BATCH))


def _colours(thumbnails: Array) -> Array:
    """Brightness and two hues x groups x crops x rows x columns. A change of light only adds a constant."""
    cells = (thumbnails[:, :, 0::2].astype(np.float32) + thumbnails[:, :, 1::2]) / 2
    red, green, blue = np.moveaxis(np.log(cells + DARK), -1, 0)
    brightness = (red + green + blue) / (3 * BRIGHTNESS_TOLERANCE)
    return np.stack([brightness, (red - green) / HUE_TOLERANCE, ((red + green) / 2 - blue) / HUE_TOLERANCE])


def _hidden_shares(colours: Array) -> Floats:
    agreement, foreground = _agreement(colours), _foreground(colours)
    regions, areas = _regions()
    trust = np.ones((*foreground.shape[:2], 1), np.float32)
    for _ in range(ROUNDS):
        peers = trust.sum(axis=1, keepdims=True) - trust
        votes = trust * foreground
        expected = votes * USUAL_PART * np.einsum("gcpx,gcx->gpx", agreement, trust) / peers
        missing = (_of_others(expected) - np.einsum("gcpx,gpx->gcx", agreement, votes)) / peers
        log_odds = CONFIDENCE * missing @ regions.T / missing.shape[2]
        odds = np.exp(log_odds - log_odds.max(axis=2, keepdims=True))
        shares = odds @ areas / odds.sum(axis=2)
        # Crops that look hidden make poor references, and they may be half of the group.
        trust = (1 - shares[..., None]) ** 3
    return np.where((_of_others(votes) / peers).mean(axis=2) >= MIN_FOREGROUND, shares, np.nan)


def _of_others(values: Array) -> Array:
    total: Array = values.sum(axis=1, keepdims=True) - values
    return total


def _agreement(colours: Array) -> Array:
    """Groups x crops x peers x body cells: how well the crop shows the peer's colour near there, 0 to 1."""
    _, groups, count, _, _ = colours.shape
    padded = colours[:, :, :, np.arange(-1, ROWS + 1).clip(0, ROWS - 1)]
    sought = colours[..., BODY].reshape(3, groups, 1, count, -1) + _lighting(colours)[..., None]
    distance = np.full(sought.shape[1:], np.inf, np.float32)
    difference = np.empty_like(sought)
    for down, right in SHIFTS:
        shown = padded[..., 1 + down : 1 + down + ROWS, BODY.start + right : BODY.stop + right]
        np.subtract(shown.reshape(3, groups, count, 1, -1), sought, out=difference)
        np.minimum(distance, np.einsum("k...,k...", difference, difference), out=distance)
    agreement: Array = 1 / (1 + distance)
    agreement[:, range(count), range(count)] = 0
    return agreement


def _lighting(colours: Array) -> Array:
    """Channels x groups x crops x peers: the change that four bands from chest to shin share.

    No occluder changes them all.
    """
    middle = colours[..., 3:15, 6:10].reshape(*colours.shape[:3], 4, -1)
    bands = np.moveaxis(np.sort(middle)[..., middle.shape[-1] // 2], -1, 0).copy()
    change = bands[..., None] - bands[..., None, :]
    shared: Array = np.minimum(np.maximum(change.min(axis=0), 0), change.max(axis=0))
    return shared


def _foreground(colours: Array) -> Array:
    """Groups x crops x body cells: how unlike both ends of its row a cell is, so how surely the person."""
    left, right = (np.square(colours[..., BODY] - colours[..., [edge]]).sum(axis=0) for edge in (0, -1))
    distance = np.sqrt(left * right).reshape(*left.shape[:2], -1)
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
