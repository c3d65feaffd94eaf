"""Estimate how much of a crop is hidden, from the other crops of its identity.

Whole crops of one person agree with each other, while each occluder hides something else. So look in each
crop for the colours that its peers show at the same place, and find the region, reaching in from one edge,
where they are missing. That gives suspects, and `occluders` decides which of them to believe.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np

from reid_audit.images.cache import remembered
from reid_audit.images.crop_colours import (
    BODY,
    BODY_COLUMNS,
    ROWS,
    cells_of,
    colours_of,
    foreground_of,
    lighting,
    regions,
)
from reid_audit.images.measuring import Measurements
from reid_audit.images.occluders import clear_of_false_alarms, evidence_of_occluder
from reid_audit.support.arrays import Array, Floats, Ints
from reid_audit.support.cores import worker_count

# Change this whenever the estimate changes.
CACHE_NAME = "occlusion 2"
MIN_CROPS, MAX_CROPS = 4, 12
GROUPS_PER_BATCH = 8
# The cells by which pose may move a colour.
SHIFTS = ((0, 0), (-1, 0), (1, 0), (0, -2), (0, 2))
# A colour counts as missing below this part of the agreement that it usually finds.
USUAL_PART = 0.77
# The log odds of a whole person's worth of evidence.
CONFIDENCE = 200
ROUNDS = 3
# Peers that stand out less from their backgrounds show nothing to look for.
MIN_FOREGROUND = 0.02
# A crop is suspected above the first share. Under the second it may vouch for a suspect.
SUSPECT_SHARE, WHOLE_SHARE = 0.4, 0.3
MAX_PEERS = 24
# A share that is not believed keeps this part of its value, so that it still orders the crops.
UNCONFIRMED = 0.25
# A crop of a standing person is at least this many times as high as wide.
UPRIGHT = 1.5
# How much more of the flanks the shoulders fill than the head does, and than the legs do.
SHOULDERS_OVER_HEAD, SHOULDERS_OVER_LEGS = 1.22, 1.1


def cached_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The estimate, made once for the same files and labels."""
    inputs = [images.digest, identities, cameras]
    return remembered(CACHE_NAME, inputs, lambda: estimate_occlusion(images, identities, cameras))


def estimate_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The hidden share of each standing person. NaN where the identity has too few distinct, usable crops."""
    rows = np.flatnonzero((identities >= 0) & images.readable & (UPRIGHT * images.width <= images.height))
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
    if not distinct.size or not _show_standing_people(
        images.thumbnail[distinct[:: len(distinct) // 2000 + 1]]
    ):
        return shares
    batches = list(_batches([group for crops in people for group in _groups(crops)]))
    with ThreadPoolExecutor(worker_count()) as pool:
        found = pool.map(lambda batch: _hidden_shares(colours_of(cells_of(images.thumbnail[batch]))), batches)
        for batch, hidden in zip(batches, found, strict=True):
            shares[batch] = hidden
    believed = _believed(images.thumbnail, people, shares)
    shares[np.setdiff1d(distinct, believed)] *= UNCONFIRMED
    shares[rows] = shares[rows[first][original]]
    return shares


def _show_standing_people(thumbnails: Array) -> bool:
    """The mean figure has shoulders, wider than the head and the legs. Animals, faces and cars have none."""
    figure = foreground_of(colours_of(cells_of(thumbnails))).mean(axis=0).reshape(ROWS, BODY_COLUMNS)
    flanks, middle = figure[:, [1, 2, -3, -2]].mean(axis=1), figure[:, 4:-4].mean(axis=1)
    width = flanks / np.maximum(middle, MIN_FOREGROUND)
    has_head = width[4:7].mean() > SHOULDERS_OVER_HEAD * width[1:3].mean()
    return bool(has_head and flanks[4:7].mean() > SHOULDERS_OVER_LEGS * flanks[9:12].mean())


def _believed(thumbnails: Array, people: Sequence[Ints], shares: Floats) -> Ints:
    evidence = {}
    for crops in people:
        peers = crops[shares[crops] < WHOLE_SHARE]
        peers = peers[:: len(peers) // (MAX_PEERS + 1) + 1]
        for crop in crops[shares[crops] > SUSPECT_SHARE] if peers.size else ():
            evidence[crop] = evidence_of_occluder(thumbnails[crop], thumbnails[peers])
    is_clear = clear_of_false_alarms(np.array(list(evidence.values())), int(np.isfinite(shares).sum()))
    return np.array(list(evidence), np.int64)[is_clear]


def _groups(crops: Ints) -> Iterator[Ints]:
    """Small groups keep the cost linear. Dealing the crops out gives each group some of every camera."""
    count = -(-len(crops) // MAX_CROPS) if len(crops) >= MIN_CROPS else 0
    return (crops[start::count] for start in range(count))


def _batches(groups: list[Ints]) -> Iterator[Ints]:
    """Groups x crops. Steps on a single group are too short for threads to share the interpreter lock."""
    for _, equal in groupby(sorted(groups, key=len), len):
        stacked = np.stack(list(equal))
        yield from np.split(stacked, range(GROUPS_PER_BATCH, len(stacked), GROUPS_PER_BATCH))


def _hidden_shares(colours: Array) -> Floats:
    agreement, foreground = _agreement(colours), foreground_of(colours)
    masks, areas = regions()
    trust = np.ones((*foreground.shape[:2], 1), np.float32)
    for _ in range(ROUNDS):
        peers = trust.sum(axis=1, keepdims=True) - trust
        votes = trust * foreground
        expected = votes * USUAL_PART * np.einsum("gcpx,gcx->gpx", agreement, trust) / peers
        missing = (_of_others(expected) - np.einsum("gcpx,gpx->gcx", agreement, votes)) / peers
        log_odds = CONFIDENCE * missing @ masks.T / missing.shape[2]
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
    sought = colours[..., BODY].reshape(3, groups, 1, count, -1) + lighting(colours, colours)[..., None]
    distance = np.full(sought.shape[1:], np.inf, np.float32)
    difference = np.empty_like(sought)
    for down, right in SHIFTS:
        shown = padded[..., 1 + down : 1 + down + ROWS, BODY.start + right : BODY.stop + right]
        np.subtract(shown.reshape(3, groups, count, 1, -1), sought, out=difference)
        np.minimum(distance, np.einsum("k...,k...", difference, difference), out=distance)
    agreement: Array = 1 / (1 + distance)
    agreement[:, range(count), range(count)] = 0
    return agreement
