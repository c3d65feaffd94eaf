"""Occluded shares from person boxes. Column names arrive in lower case, without separators."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from reid_audit.model.cells import finite_numbers
from reid_audit.support.arrays import Floats, Table, Texts

FULL = ("fbox", "fullbox", "fullbbox", "full", "bbox", "box", "bb", "")
VISIBLE = ("vbox", "visiblebox", "visiblebbox", "visbox", "visbbox", "bboxvis", "visible", "vis", "v")
SIZES = (
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("x1", "y1", "w", "h"),
    ("left", "top", "width", "height"),
)
CORNERS = (("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom"))
FRAME = ("frame", "frameid")
FOOTAGE = ("camera", "sequence", "video", "scene")
MAX_PEOPLE_IN_FRAME = 500


def shares_from_boxes(columns: Table) -> Iterator[Floats]:
    """Each way that the columns give the shares, best first."""
    full, visible = _corners_both_ways(columns, FULL), _corners_both_ways(columns, VISIBLE)
    if not full:
        return
    if visible:
        yield _agreed([_outside(*boxes) for boxes in zip(full, visible, strict=True)])
    if "visibility" in columns:
        visibility = finite_numbers(columns["visibility"])
        if not (visibility > 1).any():
            yield np.where(visibility >= 0, 1 - visibility, np.nan)
    if frames := _frames(columns):
        yield _agreed([_behind_others(boxes, frames) for boxes in full])


def _corners_both_ways(columns: Table, names: tuple[str, ...]) -> list[Floats]:
    """The boxes as corners, in two versions. They differ if the columns could hold sizes or corners."""
    for name in names:
        for parts in SIZES + CORNERS:
            for headers in ([name + part for part in parts], [part + name for part in parts]):
                if all(header in columns for header in headers):
                    values = np.column_stack([finite_numbers(columns[header]) for header in headers])
                    return [_from_sizes(values) if parts in SIZES else values] * 2
        if "box" in name and name in columns:
            values = _four_numbers(columns[name])
            # CrowdHuman's names always mean x, y, width, height. Others are also used for corners.
            sizes = name in ("fbox", "vbox") or (values[:, 2:] < values[:, :2]).any()
            return [_from_sizes(values), _from_sizes(values) if sizes else values]
    return []


def _four_numbers(cells: Texts) -> Floats:
    found = (re.findall(r"[^\s,;()\[\]]+", cell) for cell in cells)
    values = [finite_numbers(parts if len(parts) == 4 else [""] * 4) for parts in found]
    return np.array(values, float).reshape(-1, 4)


def _from_sizes(values: Floats) -> Floats:
    return np.hstack([values[:, :2], values[:, :2] + values[:, 2:]])


def _agreed(shares: list[Floats]) -> Floats:
    """The shares if both versions of the boxes give the same ones. Otherwise NaN."""
    one, other = shares
    return one if np.allclose(one, other, equal_nan=True) else np.full(len(one), np.nan)


def _area(boxes: Floats) -> Floats:
    area: Floats = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
    return area


def _within(boxes: Floats, bounds: Floats) -> Floats:
    return boxes.clip(np.tile(bounds[..., :2], 2), np.tile(bounds[..., 2:], 2))


def _outside(full: Floats, visible: Floats) -> Floats:
    seen = _area(_within(visible, full))
    # A visible box that lies mostly outside its full box is in other coordinates.
    known = (_area(full) > 0) & (visible[:, 2:] >= visible[:, :2]).all(axis=1) & (2 * seen >= _area(visible))
    return 1 - seen / np.where(known, _area(full), np.nan)


def _frames(columns: Table) -> list[list[int]]:
    """The rows of each frame. Empty if no frame holds two, or the columns do not tell frames apart."""
    frame = next((columns[name] for name in FRAME if name in columns), ())
    footage = [columns[name] for name in FOOTAGE if name in columns]
    frames = defaultdict(list)
    for row, cell in enumerate(frame):
        if cell.strip():
            frames[cell, *(cells[row] for cells in footage)].append(row)
    if not 2 <= max(map(len, frames.values()), default=0) <= MAX_PEOPLE_IN_FRAME:
        return []
    if "id" in columns:
        for rows in frames.values():
            people = [
                cell for cell in columns["id"][rows] if cell.lower().strip("0") not in ("", "-1", "unknown")
            ]
            # Nobody is in one frame twice, so these rows come from several videos.
            if len(set(people)) < len(people):
                return []
    return list(frames.values())


def _behind_others(boxes: Floats, frames: list[list[int]]) -> Floats:
    """The share of each box under boxes that reach lower in the frame, and so stand nearer the camera."""
    shares = np.full(len(boxes), np.nan)
    area = _area(boxes)
    for rows in frames:
        present = [row for row in rows if area[row] > 0]
        people = boxes[present]
        for row, box in zip(present, people, strict=True):
            covers = _within(people[people[:, 3] > box[3]], box)
            shares[row] = min(1, _union_area(covers[_area(covers) > 0]) / area[row])
    return shares


def _union_area(boxes: Floats) -> float:
    xs, ys = np.sort(boxes[:, 0::2], axis=None), np.sort(boxes[:, 1::2], axis=None)
    across = (boxes[:, [0]] <= xs[:-1]) & (xs[1:] <= boxes[:, [2]])
    down = (boxes[:, [1]] <= ys[:-1]) & (ys[1:] <= boxes[:, [3]])
    return float(np.diff(xs) @ (across.T.astype(np.float32) @ down > 0) @ np.diff(ys))
