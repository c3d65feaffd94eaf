"""Finds identical feature rows."""

from collections.abc import Sequence

import numpy as np

from reid_audit.model.record import row_hashes
from reid_audit.support.arrays import Array, Floats, Ints

_SAMPLED_COLUMNS = 32
_CHUNK = 1 << 15


@np.errstate(invalid="ignore")
def first_twins(parts: Sequence[Array]) -> Ints:
    """For each row of the stacked parts, the first row that is identical to it."""
    dtype = np.result_type(*parts, np.float32)
    # A few columns rule out nearly every pair, so that only the rest need hashing.
    sketches = np.concatenate(
        [
            _sketch(part[start : start + _CHUNK, :_SAMPLED_COLUMNS].astype(dtype, order="C"))
            for part in parts
            for start in range(0, max(len(part), 1), _CHUNK)
        ]
    )
    _, group, sizes = np.unique(sketches, return_inverse=True, return_counts=True)
    suspect = sizes[group] > 1
    masks = np.split(suspect, np.cumsum([len(part) for part in parts])[:-1])
    hashes = row_hashes(
        (part[row].astype(dtype) + 0).tobytes()  # Adding zero turns -0.0 into 0.0.
        for part, mask in zip(parts, masks, strict=True)
        for row in np.flatnonzero(mask)
    )
    _, earliest, group = np.unique(hashes, return_index=True, return_inverse=True)
    first, suspects = np.arange(len(suspect)), np.flatnonzero(suspect)
    first[suspects] = suspects[earliest[group]]
    return first


def _sketch(columns: Floats) -> Ints:
    words = (columns + 0).view(np.uint32).astype(np.uint64)
    weights = np.random.default_rng(0).integers(1 << 63, size=words.shape[1], dtype=np.uint64)
    sketch: Ints = words @ weights
    return sketch
