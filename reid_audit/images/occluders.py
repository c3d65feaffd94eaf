"""Whether a crop that lacks its person's colours really shows an occluder.

A loose box, a backpack or a dark doorway takes those colours away too. But then some shift and scale makes
the crop agree with another crop of the person, and nothing of a new colour reaches in from the edge.
"""

from functools import cache

import numpy as np

from reid_audit.images.crop_colours import (
    BODY,
    BODY_COLUMNS,
    COLUMNS,
    ROWS,
    cells_of,
    colours_of,
    foreground_of,
    lighting,
    regions,
)
from reid_audit.support.arrays import Array, Bools, Floats

# Boxes that the detector might have drawn instead: size, then shift down and right, in parts of the crop.
BOXES = (
    *((1, down, right) for down, right in ((0, 0), (-0.1, 0), (0.1, 0), (0, -0.15), (0, 0.15))),
    *((size, end * (1 - size) / 2, x) for size in (0.8, 0.62) for end in (-1, 0, 1) for x in (-0.1, 0, 0.1)),
    *((size, end * (size - 1) / 2, x) for size in (1.25, 1.5) for end in (0, 1) for x in (-0.12, 0, 0.12)),
)
SMALLEST_REGION = 0.3
# A colour is the person's own if a peer's body shows it within this many rows.
NEAR_ROWS = 3
# Gives the two signs of an occluder about the same spread among whole crops.
NEW_COLOUR_WEIGHT = 2.5
# At most this share of whole crops reaches the least evidence, and it halves with each further step.
# That is about twice the rate among Market-1501's crops, as a margin for other data.
FALSE_ALARMS, LEAST_EVIDENCE, HALVING_STEP = 0.03, 0.6, 0.1
# Of the crops that are called occluded, no more than this share should be false alarms.
FALSE_SHARE = 0.1
# In a small set, one real occluder must not lower the bar for all the other crops.
FEWEST_CROPS = 200


def evidence_of_occluder(thumbnail: Array, peer_thumbnails: Array) -> float:
    """About 0.6 for a false alarm, and up to 3.5. The peers are crops of the person that look whole."""
    down, across, inside = _boxes()
    channels = np.moveaxis(thumbnail.astype(np.float32), -1, 0)
    views = colours_of(np.moveaxis(down[:, None] @ channels @ across[:, None].mT, 1, -1))
    peers = colours_of(cells_of(peer_thumbnails))
    light = lighting(views, peers)

    shown, sought = (each[..., BODY].reshape(3, each.shape[1], -1) for each in (views, peers))
    difference = shown[:, :, None] - sought[:, None] - light[..., None]
    agreement = 1 / (1 + np.einsum("k...,k...", difference, difference))
    masks, areas = regions()
    masks, weights = masks[areas > SMALLEST_REGION], foreground_of(peers) * inside[:, None]
    # Views x peers x regions. A region with little of the person in it tends to a half.
    found = ((agreement * weights) @ masks.T + 2) / (weights @ masks.T + 4)
    missing = 1 - found.min(axis=2).max()

    # The part of the person that is in view says which box fits. Squares favour a close fit of that part.
    box = (np.square(agreement) * weights).sum(axis=(1, 2)).argmax()
    hidden_body = masks[found[box].mean(axis=0).argmin()] * weights[box].mean(axis=0) ** 2
    crop, lit_peers = views[:, box], peers + light[:, box, :, None, None]
    new_colour = (_is_new(crop, lit_peers) * _reaches_a_side(crop)) @ hidden_body / max(hidden_body.sum(), 1)
    return float(missing + NEW_COLOUR_WEIGHT * new_colour)


def clear_of_false_alarms(evidence: Floats, crops: int) -> Bools:
    """Which suspects, out of this many crops, to believe: the Benjamini-Hochberg rule.

    Where many crops are suspected, modest evidence is enough. One crop among thousands needs much more.
    """
    chance = FALSE_ALARMS * 0.5 ** (np.maximum(evidence - LEAST_EVIDENCE, 0) / HALVING_STEP)
    ordered = np.sort(chance)
    believed = ordered[ordered * max(crops, FEWEST_CROPS) <= FALSE_SHARE * np.arange(1, len(ordered) + 1)]
    clear: Bools = chance <= believed.max(initial=-1)
    return clear


def _is_new(crop: Array, peers: Array) -> Array:
    """Per body cell, 0 to 1: no peer's body shows its colour at about that height."""
    own = crop[..., BODY].reshape(3, -1).T
    known = peers[..., BODY.start + 1 : BODY.stop - 1].swapaxes(1, 2).reshape(3, -1)
    by_row = (np.square(known).sum(axis=0) - 2 * own @ known).reshape(len(own), ROWS, -1).min(axis=2)
    is_near = np.abs(np.arange(len(own))[:, None] // BODY_COLUMNS - np.arange(ROWS)) <= NEAR_ROWS
    distance = np.where(is_near, by_row, np.inf).min(axis=1) + np.square(own).sum(axis=1)
    new: Array = distance / (0.25 + distance)
    return new


def _reaches_a_side(crop: Array) -> Array:
    """Per body cell, 0 to 1: one end of its row has its colour. That of a backpack has not."""
    left, right = (np.square(crop[..., BODY] - crop[..., [edge]]).sum(axis=0) for edge in (0, -1))
    reaches: Array = 1 / (1 + 2 * np.minimum(left, right).ravel())
    return reaches


@cache
def _boxes() -> tuple[Array, Array, Array]:
    """Per box: matrices that cut it from a thumbnail's rows and columns, and its body cells in the crop."""
    down, rows = zip(*(_resampling(2 * ROWS, size, shift) for size, shift, _ in BOXES), strict=True)
    across, columns = zip(*(_resampling(COLUMNS, size, shift) for size, _, shift in BOXES), strict=True)
    inside = np.array(rows)[:, :, None] & np.array(columns)[:, None, BODY]
    return np.array(down, np.float32), np.array(across, np.float32), inside.reshape(len(BOXES), -1)


def _resampling(pixels: int, size: float, shift: float) -> tuple[Floats, Bools]:
    centres = ((np.arange(ROWS) + 0.5) / ROWS - 0.5) * size + 0.5 + shift
    reach = max(1, 0.75 * size * pixels / ROWS)
    weights = np.maximum(
        0, 1 - np.abs(centres.clip(0, 1)[:, None] * pixels - 0.5 - np.arange(pixels)) / reach
    )
    return weights / weights.sum(axis=1, keepdims=True), (centres > 0) & (centres < 1)
