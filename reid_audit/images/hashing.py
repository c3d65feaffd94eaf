"""`imagehash.phash`, bit for bit, for many images at once."""

from typing import TYPE_CHECKING

import numpy as np

from reid_audit.support.arrays import Array

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE = 32
LOW_COSINES = 2 * np.cos(np.outer(np.arange(8), np.arange(SIDE) + 0.5) * np.pi / SIDE)


def pixels_to_hash(image: "Image") -> bytes:
    from PIL.Image import Resampling

    return image.convert("L").resize((SIDE, SIDE), Resampling.LANCZOS).tobytes()


def phashes(greys: list[bytes]) -> Array:
    shrunk = np.frombuffer(b"".join(greys), np.uint8).reshape(-1, SIDE, SIDE).astype(float)
    low = (LOW_COSINES @ shrunk @ LOW_COSINES.T).reshape(-1, 64)
    # Rounding decides the bits of flat and symmetric images, so those need imagehash's own transform.
    tied = (np.abs(low - np.median(low, axis=1, keepdims=True)) < 1e-6).any(axis=1) & low.any(axis=1)
    if tied.any():
        from scipy.fft import dct

        low[tied] = dct(dct(shrunk[tied], axis=1), axis=2)[:, :8, :8].reshape(-1, 64)
    return np.packbits(low > np.median(low, axis=1, keepdims=True), axis=1).view(">u8")[:, 0]
