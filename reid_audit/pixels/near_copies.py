"""Find images that are resized or recompressed copies of each other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from reid_audit.arrays import Array, Floats, Ints
from reid_audit.pixels.measuring import Measurements

MIN_CORRELATION = 0.99
# Standard deviation, in grey levels, below which a thumbnail is flat.
MIN_CONTRAST = 3.0
# Each image meets at most this many of those that follow it in a bucket.
NEIGHBOURS = 32
BLOCK = 2048


def near_copies(images: Measurements, radius: int = 4) -> tuple[Ints, Floats]:
    """Pairs of rows (i < j, sorted) within `radius` bits of pHash whose pixels agree, and their correlations.

    Byte-equal files are paired with the first of them, which stands for them all in other pairs. Large
    groups of copies come as a chain, so take connected components to get the groups.
    """
    rows = np.flatnonzero(images.readable)
    rows = rows[_contrast(images.thumbnail, rows) >= MIN_CONTRAST]
    _, first, file_of_row = np.unique(images.digest[rows], return_index=True, return_inverse=True)
    equal = np.column_stack([rows[first][file_of_row], rows])
    equal = equal[equal[:, 0] != equal[:, 1]]

    distinct = rows[first]
    close = np.sort(distinct[_close_hashes(images.phash[distinct], radius)], axis=1)
    correlation = _correlations(images.thumbnail, close)
    confirmed = correlation >= MIN_CORRELATION

    pairs = np.concatenate([equal, close[confirmed]])
    order = np.lexsort(pairs.T[::-1])
    return pairs[order], np.concatenate([np.ones(len(equal)), correlation[confirmed]])[order]


def _close_hashes(hashes: Array, radius: int) -> Ints:
    found = np.empty(0, np.int64)
    by_hash = np.argsort(hashes, kind="stable")
    hashes = hashes[by_hash]
    for mask in _masks(radius):
        order = np.argsort(hashes & mask, kind="stable")
        ordered = hashes[order]
        left = np.arange(len(order))
        codes = [found]
        for step in range(1, NEIGHBOURS + 1):
            left = left[left + step < len(order)]
            difference = ordered[left] ^ ordered[left + step]
            same_bucket = difference & mask == 0
            near = left[same_bucket & (np.bitwise_count(difference) <= radius)]
            codes.append(order[near] * len(order) + order[near + step])
            left = left[same_bucket]
        found = np.unique(np.concatenate(codes))
    return np.take(by_hash, np.column_stack(np.divmod(found, len(hashes))))


def _masks(radius: int) -> Iterator[np.uint64]:
    """Deal the bits into radius + 2 parts: hashes within the radius agree on at least two whole parts."""
    count = radius + 2
    parts = [sum(1 << bit for bit in range(part, 64, count)) for part in range(count)]
    return (np.uint64(one | other) for one, other in combinations(parts, 2))


def _centred(thumbnails: Array) -> Floats:
    planes = thumbnails.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    planes -= planes.mean(axis=(2, 3), keepdims=True)
    return planes.reshape(len(planes), -1)


def _contrast(thumbnails: Array, rows: Ints) -> Floats:
    contrast = np.empty(len(rows))
    for start in range(0, len(rows), BLOCK):
        pixels = _centred(thumbnails[rows[start : start + BLOCK]])
        contrast[start : start + BLOCK] = np.sqrt(np.vecdot(pixels, pixels) / pixels.shape[1])
    return contrast


def _correlations(thumbnails: Array, pairs: Ints) -> Floats:
    correlation = np.empty(len(pairs))
    for start in range(0, len(pairs), BLOCK):
        one, other = (_centred(thumbnails[rows]) for rows in pairs[start : start + BLOCK].T)
        correlation[start : start + BLOCK] = np.vecdot(one, other) / np.sqrt(
            np.vecdot(one, one) * np.vecdot(other, other)
        )
    return correlation.clip(-1, 1)
