"""Stands in for a model: colour histograms of a crop's horizontal stripes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The rows of the head, chest, waist and legs, and how much each counts.
_STRIPES = ((6, 26, 0.3), (28, 48, 1.0), (48, 68, 1.0), (70, 112, 0.9))
_LEVELS = np.array([40, 125, 210])


def embed(path: Path) -> NDArray[np.float32]:
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize((64, 128)), np.float64)
    # Evens out the exposure, but only in part.
    pixels *= (135 / pixels.mean()) ** 0.5
    # Soft bins, so that a small change of colour is a small change of the feature.
    near = np.exp(-(((pixels[..., None] - _LEVELS) / 50) ** 2))
    near /= near.sum(axis=-1, keepdims=True)
    central = np.exp(-(((np.arange(64) - 31.5) / 11) ** 2))
    by_row = np.einsum("x,yxr,yxg,yxb->yrgb", central, *near.transpose(2, 0, 1, 3)).reshape(128, -1)
    roots = [(np.sqrt(by_row[top:bottom].mean(axis=0)), weight) for top, bottom, weight in _STRIPES]
    feature: NDArray[np.float64] = np.concatenate([weight * (root - root.mean()) for root, weight in roots])
    return (feature / np.linalg.norm(feature)).astype(np.float32)
