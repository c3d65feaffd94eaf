"""Ground truth as lists of gallery rows: its forms, where it counts from, and whether it is a band."""

import re
from dataclasses import dataclass

import numpy as np

from reid_audit.errors import InputError
from reid_audit.support.arrays import Array, Floats, Ints
from reid_audit.support.wording import count

_ONE_LIST_EACH = "Save one array of row numbers per query."
# If more than this share of the lists end in 0, the zeros are padding and not gallery row 0.
_MOST_SHARING_A_ROW = 0.1
# Fewer lists than this can look like a band by chance.
_FEWEST_IN_A_BAND = 10


@dataclass(frozen=True, eq=False)
class RowLists:
    """Each query's matching gallery rows, counted from 0."""

    lists: list[Ints]
    notes: tuple[str, ...] = ()
    # Nothing shows whether the file counts from 0, as it was read, or from 1.
    may_count_from_one: bool = False
    # It was read from 0, as is usual in Python, though it never names row 0.
    lacks_row_zero: bool = False


def index_lists(array: Array, where: str) -> list[Ints]:
    """From ragged lists, a rectangle padded with -1, a true-or-false matrix, or VPR-Bench's pairs."""
    if array.dtype == object and array.shape[1:] == (2,) and any(map(np.ndim, array[:1, 1])):
        queries = np.concatenate(index_lists(array[:, 0], where))
        if sorted(queries.tolist()) not in (list(range(len(array))), list(range(1, len(array) + 1))):
            raise InputError(where, "its first column does not hold each query's number once", _ONE_LIST_EACH)
        array = array[np.argsort(queries), 1]
    if array.dtype == object and array.shape[1:] == (1,):
        # A MATLAB cell array.
        array = array[:, 0]
    if is_mask(array):
        return [np.flatnonzero(row) for row in array]
    try:
        lists = [np.asarray(row, dtype=np.float64).ravel() for row in array]
    except (TypeError, ValueError) as problem:
        raise InputError(
            where, "it is not a list of gallery rows for each query", _ONE_LIST_EACH
        ) from problem
    if not lists or any((np.nan_to_num(row, posinf=0.5, neginf=0.5) % 1).any() for row in lists):
        raise InputError(where, "it is empty, or holds numbers that are not whole", _ONE_LIST_EACH)
    return [row[row >= 0].astype(np.int64) for row in lists]


def is_mask(array: Array) -> bool:
    return array.ndim == 2 and (
        array.dtype == bool
        or (array.dtype.kind in "iuf" and array.shape[1] > 2 and bool(np.isin(array, (0, 1)).all()))
    )


def is_matlab(source: str) -> bool:
    return bool(re.search(r"(?i)\.mat(:|$)", source))


def counted_from_zero(lists: list[Ints], gallery_rows: int, source: str, first_row: str) -> RowLists:
    """`first_row` is "0" or "1" if the user has said where the file counts from."""
    if (first_row == "1" or (is_matlab(source) and first_row == "auto")) and _is_padded_with_zeros(lists):
        lists, first_row = [row[row > 0] for row in lists], "1"
    elif not is_matlab(source) and any(len(row) > 2 and not row[-2:].any() for row in lists):
        # No list names a row twice, so these zeros fill a rectangle. Only a list's first entry can be row 0.
        lists = [row[: max(len(np.trim_zeros(row, "b")), 1)] for row in lists]
    rows = np.concatenate(lists)
    is_doubtful = False
    if first_row == "1" and (rows == 0).any():
        raise InputError(
            source, "it names gallery row 0, so it does not count from 1", "Leave out --first-row."
        )
    if first_row == "auto" and rows.size and rows.min() > 0:
        reaches_end = rows.max() == gallery_rows
        is_only_past_end = any(row.size and row.min() == gallery_rows for row in lists)
        if (reaches_end and (is_matlab(source) or rows.min() == 1 or is_only_past_end)) or (
            rows.min() == 1 and _is_a_band_cut_at_one(lists, gallery_rows)
        ):
            first_row = "1"
        else:
            is_doubtful = bool(is_matlab(source) or reaches_end)
    notes = []
    if first_row == "1":
        lists = [row - 1 for row in lists]
        notes.append("The lists of matches count gallery rows from 1, as MATLAB does, and were read so.")
    if beyond := _lists_past_the_end(lists, gallery_rows, source):
        notes.append(
            f"{count(beyond, 'list', 'name')} rows past the gallery's last, as a band of frames does where "
            "the route ends. Those rows can match nothing."
        )
    return RowLists(lists, tuple(notes), is_doubtful, first_row == "auto" and bool(rows.all()))


def _is_a_band_cut_at_one(lists: list[Ints], gallery_rows: int) -> bool:
    """A band is cut short only where the gallery begins."""
    from_one = [row - 1 for row in lists]
    return as_band(lists, gallery_rows) is None and as_band(from_one, gallery_rows) is not None


def _is_padded_with_zeros(lists: list[Ints]) -> bool:
    """MATLAB fills a rectangle with zeros, so that they stand at the ends of rows, and some repeat."""
    if len({len(row) for row in lists}) > 1:
        return False
    is_zero = np.stack(lists) == 0
    if is_zero.shape[1] < 2 or (is_zero[:, :-1] & ~is_zero[:, 1:]).any():
        return False
    return bool(is_zero[:, -2].any() or is_zero[:, -1].mean() > _MOST_SHARING_A_ROW)


def _lists_past_the_end(lists: list[Ints], gallery_rows: int, source: str) -> int:
    """Counts the runs of frames that pass the gallery's end. Any other list that does so is refused."""
    beyond = [row for row in lists if row.size and row.max() >= gallery_rows]
    for row in beyond:
        overhang = int(row.max()) - gallery_rows + 1
        if np.ptp(row) != len(row) - 1 or 2 * overhang > len(row):
            highest = max(int(each.max()) for each in beyond)
            cause = f"it names gallery row {highest:,}, but the gallery has {gallery_rows:,} rows"
            raise InputError(source, cause, "Give the ground truth of this split.")
    return len(beyond)


def as_band(lists: list[Ints], gallery_rows: int) -> tuple[Floats, int] | None:
    """If each list is the rows within N of one row, returns those middle rows (NaN if empty) and N."""
    known = [row for row in lists if row.size]
    if len(known) < min(_FEWEST_IN_A_BAND, len(lists)) or not known:
        return None
    first, last = np.array([(row.min(), row.max()) for row in known]).T
    if any(len(np.unique(row)) != np.ptp(row) + 1 for row in known):
        return None
    width = int((last - first).max()) + 1
    reach = width // 2
    middle = np.where(first == 0, last - reach, first + reach)
    is_band = (
        width % 2 == 1
        and np.array_equal(first, np.maximum(middle - reach, 0))
        and np.array_equal(np.minimum(last, gallery_rows - 1), np.minimum(middle + reach, gallery_rows - 1))
    )
    # Lists that tile the gallery are the views of one place each.
    are_groups = width > 1 and not (first % width).any() and (last - first + 1 == width).all()
    if not is_band or are_groups or (width > 1 and len(known) < _FEWEST_IN_A_BAND):
        return None
    middles = np.full(len(lists), np.nan)
    middles[[bool(row.size) for row in lists]] = middle
    return middles, reach
