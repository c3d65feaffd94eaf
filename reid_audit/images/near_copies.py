"""Find images that are resized or recompressed copies of each other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from reid_audit.images.measuring import Measurements
from reid_audit.support.arrays import Array, Floats, Ints

MIN_CORRELATION = 0.99
# Standard deviation, in grey levels, below which a thumbnail is flat.
MIN_CONTRAST = 3.0
# For one image in one bucket of hashes, so that many similar images still take linear time.
MAX_COMPARISONS, MAX_PARTNERS = 512, 32
BLOCK = 256


def near_copies(images: Measurements, radius: int = 4) -> tuple[Ints, Floats]:
    """Pairs of rows (i < j, sorted) within `radius` bits of pHash whose pixels agree, and their correlations.

    Byte-equal files are paired with the first of them, which stands for them all in other pairs. Large
    groups of copies come as a chain, so take connected components to get the groups.
    """
    brightness, contrast = _brightness_and_contrast(images.thumbnail)
    rows = np.flatnonzero(images.readable & (contrast >= MIN_CONTRAST))
    _, first, file_of_row = np.unique(images.digest[rows], return_index=True, return_inverse=True)
    equal = np.column_stack([rows[first][file_of_row], rows])
    equal = equal[equal[:, 0] != equal[:, 1]]

    # A copy keeps its brightness, so this order puts it beside its original even among many similar hashes.
    distinct = rows[first][np.argsort(brightness[rows[first]], kind="stable")]
    close = np.sort(distinct[_close_hashes(images.phash[distinct], radius)], axis=1)
    correlation = _correlations(images.thumbnail, close)
    confirmed = correlation >= MIN_CORRELATION

    pairs = np.concatenate([equal, close[confirmed]])
    order = np.lexsort(pairs.T[::-1])
    return pairs[order], np.concatenate([np.ones(len(equal)), correlation[confirmed]])[order]


def _close_hashes(hashes: Array, radius: int) -> Ints:
    """Pairs of positions. In a crowded bucket, a hash is compared only with the next few."""
    count = len(hashes)
    found = np.empty(0, np.int64)
    for mask in _masks(radius):
        order = np.argsort(hashes & mask, kind="stable")
        ordered = hashes[order]
        left, partners = np.arange(count), np.zeros(count, int)
        codes = [found]
        for step in range(1, MAX_COMPARISONS + 1):
            left = left[(left + step < count) & (partners[left] < MAX_PARTNERS)]
            left = left[(ordered[left] ^ ordered[left + step]) & mask == 0]
            if not left.size:
                break
            near = left[np.bitwise_count(ordered[left] ^ ordered[left + step]) <= radius]
            partners[near] += 1
            codes.append(order[near] * count + order[near + step])
        merged = np.sort(np.concatenate(codes))
        found = merged[np.diff(merged, prepend=-1) > 0]
    return np.column_stack(np.divmod(found, count))


def _masks(radius: int) -> Iterator[np.uint64]:
    """Splits the bits into radius + 2 parts. Hashes within the radius agree on at least two whole parts."""
    count = radius + 2
    parts = [sum(1 << bit for bit in range(part, 64, count)) for part in range(count)]
    return (np.uint64(one | other) for one, other in combinations(parts, 2))


def _centred(thumbnails: Array) -> Floats:
    planes = thumbnails.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    planes -= planes.mean(axis=(2, 3), keepdims=True)
    return planes.reshape(len(planes), -1)


def _brightness_and_contrast(thumbnails: Array) -> tuple[Floats, Floats]:
    brightness, contrast = np.empty((2, len(thumbnails)))
    for start in range(0, len(thumbnails), BLOCK):
        block = slice(start, start + BLOCK)
        pixels = _centred(thumbnails[block])
        brightness[block] = thumbnails[block].sum(axis=(1, 2, 3), dtype=np.uint32)
        contrast[block] = np.sqrt(np.vecdot(pixels, pixels) / pixels.shape[1])
    return brightness, contrast


def _correlations(thumbnails: Array, pairs: Ints) -> Floats:
    correlation = np.empty(len(pairs))
    for start in range(0, len(pairs), BLOCK):
        one, other = (_centred(thumbnails[rows]) for rows in pairs[start : start + BLOCK].T)
        correlation[start : start + BLOCK] = np.vecdot(one, other) / np.sqrt(
            np.vecdot(one, one) * np.vecdot(other, other)
        )
    return correlation.clip(-1, 1)
