"""Stands in for a model: colour histograms of a picture's horizontal stripes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The rows of the head, chest, waist and legs, and how much each counts.
_BODY = ((6, 26, 0.3), (28, 48, 1.0), (48, 68, 1.0), (70, 112, 0.9))
# The rows of the roofs, the upper floors and the ground floor.
_FRONTS = ((0, 20, 0.3), (20, 36, 1.0), (36, 50, 1.0))
_LEVELS = np.array([40, 125, 210])


def embed(path: Path) -> NDArray[np.float32]:
    return _histograms(path, (64, 128), _BODY, spread=11)


def embed_street(path: Path) -> NDArray[np.float32]:
    return _histograms(path, (96, 64), _FRONTS, spread=40)


def _histograms(
    path: Path, size: tuple[int, int], stripes: tuple[tuple[int, int, float], ...], spread: float
) -> NDArray[np.float32]:
    """Pixels count less the further they are from the centre line, on a scale of `spread`."""
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize(size), np.float64)
    # Evens out the exposure, but only in part.
    pixels *= (135 / pixels.mean()) ** 0.5
    # Soft bins, so that a small change of colour is a small change of the feature.
    near = np.exp(-(((pixels[..., None] - _LEVELS) / 50) ** 2))
    near /= near.sum(axis=-1, keepdims=True)
    central = np.exp(-(((np.arange(size[0]) - (size[0] - 1) / 2) / spread) ** 2))
    by_row = np.einsum("x,yxr,yxg,yxb->yrgb", central, *near.transpose(2, 0, 1, 3)).reshape(size[1], -1)
    roots = [(np.sqrt(by_row[top:bottom].mean(axis=0)), weight) for top, bottom, weight in stripes]
    feature: NDArray[np.float64] = np.concatenate([weight * (root - root.mean()) for root, weight in roots])
    return (feature / np.linalg.norm(feature)).astype(np.float32)
