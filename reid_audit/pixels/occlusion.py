"""Estimate how much of a crop is hidden, from the other crops of its identity."""

import numpy as np

from reid_audit.arrays import Floats, Ints
from reid_audit.pixels.measuring import Measurements


def estimate_occlusion(images: Measurements, identities: Ints, cameras: Ints) -> Floats:
    """The share of each crop that differs from its identity's median. NaN where that cannot be told."""
    shares = np.full(len(identities), np.nan)
    for identity in np.unique(identities[identities >= 0]):
        rows = np.flatnonzero((identities == identity) & images.readable)
        if len(rows) >= 4:
            bands = images.thumbnail[rows, :, 4:12].mean(axis=2)
            shares[rows] = (np.abs(bands - np.median(bands, axis=0)).mean(axis=2) > 50).mean(axis=1)
    return shares
