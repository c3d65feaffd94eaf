"""Occluded shares from mask files. Column names arrive in lower case, without separators."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reid_audit.images.decoding import MAX_FILE_BYTES, decode, strict_decoding
from reid_audit.support.arrays import Bools, Floats, Table

VISIBLE = ("visiblemask", "mask", "maskpath")
FULL = ("fullmask", "amodalmask")


def shares_from_masks(columns: Table, root: Path) -> Iterator[Floats]:
    """The shares, if there is a column of masks."""
    visible, full = (
        next((columns[name] for name in names if name in columns), None) for names in (VISIBLE, FULL)
    )
    if visible is None:
        return
    with strict_decoding():
        if full is None:
            shares = [_empty_height(_read(root, cell)) for cell in visible]
        else:
            shares = [
                _hidden(_read(root, one), _read(root, other))
                for one, other in zip(visible, full, strict=True)
            ]
    yield np.array(shares, float)


def mask_path(root: Path, cell: str) -> Path:
    return root / cell.strip().replace("\\", "/")


def _read(root: Path, cell: str) -> Bools | None:
    path = mask_path(root, cell)
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return None
        image = decode(path.read_bytes())
    except Exception:
        return None
    levels = np.atleast_3d(np.asarray(image))
    if image.mode in ("LA", "RGBA"):
        alpha = levels[:, :, -1:]
        levels = alpha if alpha.min() < 255 else levels[:, :, :-1]
    levels = levels.max(axis=2)
    # Grey masks that reach white have soft or compressed edges. The rest number the parts of the body.
    soft = image.mode != "P" and (image.format == "JPEG" or levels.max() == 255)
    mask: Bools = levels > (127 if soft else 0)
    return mask


def _hidden(visible: Bools | None, full: Bools | None) -> float:
    if visible is None or full is None or visible.shape != full.shape or not full.any():
        return math.nan
    return float(1 - visible[full].mean())


def _empty_height(visible: Bools | None) -> float:
    """A standing person spans the height of a crop, but only some of its width, so area would mislead."""
    if visible is None or visible.shape[0] <= visible.shape[1] or not visible.any():
        return math.nan
    return float(1 - visible.any(axis=1).mean())
