"""The occluded share that a label table states, or that its boxes or masks imply."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.images import boxes, masks
from reid_audit.images.boxes import shares_from_boxes
from reid_audit.images.masks import shares_from_masks
from reid_audit.model.cells import finite_numbers, is_blank, parse_flag, parse_number
from reid_audit.support.arrays import Floats, Table, Texts

# Bare numbers that pass 1 but stay under this may be levels, such as KITTI's 0 to 3, not percentages.
LEAST_TOP_PERCENT = 10
REMEDY = "Give each row a fraction (0.4), a percentage (40%), true or false, or rename the column."


def measured_occlusion(columns: Table, root: Path, source: str) -> Floats | None:
    """The occluded share of each row, NaN where unknown, from the first kind of column that gives any.

    Raises `InputError` if the `occlusion` column holds something other than shares.
    """
    plain = {_plain(name): cells for name, cells in columns.items()}
    return next((shares for shares in _candidates(plain, root, source) if np.isfinite(shares).any()), None)


def occlusion_columns(columns: Table) -> list[str]:
    """The headers of the boxes, masks and shares that `measured_occlusion` reads."""
    given = set(map(_plain, columns))
    kinds = (*boxes.FULL, *boxes.VISIBLE)
    groups = [{kind + field for field in form} for kind in kinds for form in (*boxes.SIZES, *boxes.CORNERS)]
    read = {"visibility", *masks.VISIBLE, *masks.FULL, *(kind for kind in kinds if "box" in kind)}
    read.update(*(group for group in groups if group <= given))
    return [header for header in columns if _plain(header) in read]


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.lower())


def _candidates(columns: Table, root: Path, source: str) -> Iterator[Floats]:
    if "occlusion" in columns:
        yield _stated_shares(columns["occlusion"], source)
    yield from shares_from_boxes(columns)
    yield from shares_from_masks(columns, root)


def _flag_as_percent(cell: str) -> str:
    flag = parse_flag(cell) if cell.isalpha() else None
    return cell if flag is None else f"{flag:.0%}"


def _stated_shares(cells: Texts, source: str) -> Floats:
    texts = [_flag_as_percent(cell.strip()) for cell in cells]
    given = np.array([not is_blank(text) and parse_number(text) != -1 for text in texts], bool)
    percent = np.array([text.endswith("%") for text in texts], bool)
    values = np.where(given, finite_numbers([text.removesuffix("%") for text in texts]), np.nan)
    wrong = np.flatnonzero(given & ~((values >= 0) & (values <= 100)))
    if wrong.size:
        cause = f"the occlusion in row {wrong[0]} is {cells[wrong[0]][:40]!r}, which is not a share"
        raise InputError(source, cause, REMEDY)

    bare = values[given & ~percent]
    if (bare > 1).any():
        if bare.max() < LEAST_TOP_PERCENT or ((bare > 0) & (bare < 1)).sum() >= (bare > 1).sum():
            cause = f"the occlusion column goes up to {bare.max():g}, but does not look like percentages"
            raise InputError(source, cause, REMEDY)
        percent[:] = True
    return np.where(percent, values / 100, values)
