"""The ways in which queries can differ: camera, darkness, blur, occlusion, and any column of their table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from reid_audit.evidence.supply import Evidence
from reid_audit.model.finding import Unavailable
from reid_audit.model.geography import day_or_night
from reid_audit.model.labels import BLANK, GROUPINGS, encode
from reid_audit.support.arrays import Bools, Floats, Ints, Texts

# Columns that name or locate a row, or that another trait stands for.
_NO_TRAITS = {"image", "key", "time", "occlusion", "night", "easting", "northing", "lat", "lon"}
_NO_TRAITS |= {"frame", "unique_cluster"}
# Such as `row`, `source_row`, `img_idx`, or the header that pandas gives to its index.
_ROW_NUMBER = re.compile(
    r"(.*[_ ])?(row|line|index|idx)([_ ]?(id|no|number))?|unnamed.*|no\.?|#", re.IGNORECASE
)
# A column with more distinct numbers than this is a quantity, and is cut into quarters.
_MOST_CATEGORIES = 24
# An image is dark under this grey level, or under this share of the median image's.
_DARK_LEVEL, _DARK_SHARE = 50, 0.7
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True, eq=False)
class Trait:
    """Sorts the queries into named slices."""

    column: str
    # Per query: a position in `names`, or BLANK.
    codes: Ints
    names: Sequence[str]

    def totals(self, values: Floats | Bools) -> Floats:
        """Sums a value of each query by slice."""
        return np.bincount(self.codes + 1, values, len(self.names) + 1)[1:].astype(np.float64)


def traits_of(evidence: Evidence) -> list[Trait]:
    query = evidence.experiment.query
    traits = [
        *(_flag(*fault) for fault in _image_faults(evidence)),
        _flag("scores", "queries without scores", evidence.audited.counts.failed),
    ]
    if query.times is not None or "night" in query.table:
        traits.append(_flag("night", "night queries", day_or_night(query) == "night"))
    # The MSLS subtask flags restate the night flag and the dates.
    columns = [name for name in query.table if name not in _NO_TRAITS and not name.startswith("subtask_")]
    traits += [
        _column(name, query.table[name]) for name in columns if not _counts_rows(name, query.table[name])
    ]
    return [each for each in traits if (each.codes != BLANK).any()]


def _counts_rows(column: str, cells: Texts) -> bool:
    """A row number says where a query stands in a file, and nothing about its picture."""
    if column in GROUPINGS:
        return False
    try:
        numbers = cells.astype(np.int64)
    except (ValueError, OverflowError):
        return False
    distinct = len(np.unique(numbers))
    if _ROW_NUMBER.fullmatch(column) and distinct > len(numbers) / 2:
        return True
    is_shuffled_count = distinct == len(numbers) and numbers.min() in (0, 1) and np.ptp(numbers) < distinct
    # It may start again with each city or sequence.
    return bool(is_shuffled_count or np.count_nonzero(np.diff(numbers) > 0) > 0.9 * len(numbers))


def _image_faults(evidence: Evidence) -> Iterator[tuple[str, str, Bools]]:
    if (images := evidence.images_if_any) is not None and (readable := images.query.readable).any():
        brightness = images.query.thumbnail.mean(axis=(1, 2)) @ _LUMA
        dark = readable & (brightness < max(_DARK_LEVEL, _DARK_SHARE * np.median(brightness[readable])))
        yield "brightness", "dark images", dark
        yield "sharpness", "blurred images", images.query.blurred(evidence.limits.sharpness)
    if evidence.task.has_cameras:
        with suppress(Unavailable):
            shares = evidence.occlusion_shares
            name = "occluded images (estimated)" if shares.is_estimate else "occluded images"
            yield "occlusion", name, shares.query > evidence.limits.occlusion


def _flag(column: str, name: str, holds: Bools) -> Trait:
    return Trait(column, np.where(holds, 0, BLANK), [name])


def _column(column: str, cells: Texts) -> Trait:
    if column not in GROUPINGS and len(set(cells.tolist())) > _MOST_CATEGORIES:
        with suppress(ValueError):
            return _outer_quarters(column, np.where(cells == "", "nan", cells).astype(np.float64))
    (codes,), values = encode([cells])
    return Trait(column, codes, [f"{column} {value}" for value in values])


def _outer_quarters(column: str, values: Floats) -> Trait:
    if not (known := np.isfinite(values)).any():
        raise ValueError("no numbers")
    low, high = np.quantile(values[known], [0.25, 0.75], method="nearest")
    codes = np.select([values < low, values > high], [0, 1], BLANK)
    return Trait(column, codes, [f"{column} under {low:g}", f"{column} over {high:g}"])
