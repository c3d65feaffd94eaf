"""Whether a column of one set divides it into queries and gallery.

A trait such as sex does not vary within an identity, and a coin does not fall evenly. A split does both.
"""

import numpy as np

from reid_audit.model.cells import parse_flag
from reid_audit.model.labels import Codes
from reid_audit.support.arrays import Bools, Ints

# Queries, gallery and perhaps training rows.
_MOST_VALUES = 3
_GALLERY_INITIALS = {"g", "d", "db", "r", "ref"}
# The share of the queries that must find their id among the other rows.
_LEAST_MATCHED = 0.8
# Random marks must be less likely than this to fall as evenly.
_MOST_CHANCE = 1e-4
# It takes about this many identities with equal numbers of marks to be as unlikely.
_LEAST_ALIKE = 12


def value_that_marks_queries(column: Codes, ids: Codes) -> str | None:
    if not 1 < len(column.names) <= _MOST_VALUES:
        return None
    by_initial = {name.lower(): name for name in column.names}
    if "q" in by_initial and by_initial.keys() & _GALLERY_INITIALS:
        return by_initial["q"]
    for name in reversed(column.names):
        marked = column.named(name)[0]
        if not 5 <= marked.sum() <= len(marked) / 2:
            continue
        # They stand together, as when the gallery's table was appended to the queries'.
        is_block = np.ptp(np.flatnonzero(marked)) < marked.sum()
        if not ids.names:
            # Places have no ids to go by, and a block may as well be a season or a lap.
            if is_block and all(parse_flag(each) is not None for each in column.names):
                return name
        elif _have_matches(marked, ids.query + 1) and (
            is_block or (len(column.names) == 2 and _fall_evenly(marked, ids.query + 1))
        ):
            return name
    return None


def _have_matches(marked: Bools, ids: Ints) -> bool:
    return len(set(ids[marked])) > 2 and bool(np.isin(ids[marked], ids[~marked]).mean() >= _LEAST_MATCHED)


def _fall_evenly(marked: Bools, ids: Ints) -> bool:
    """Every identity has a mark, or most have equally many."""
    marks, rows = np.bincount(ids, marked), np.bincount(ids)
    marks, rows = marks[rows > 1], rows[rows > 1]
    # Halves, such as left and right flanks, may be regular too.
    if marks.sum() >= 0.45 * rows[marks > 0].sum():
        return False
    if marks.all() and (1 - (1 - marked.mean()) ** rows).prod() < _MOST_CHANCE:
        return True
    is_common = np.count_nonzero(marks) >= max(_LEAST_ALIKE, _LEAST_MATCHED * len(rows))
    return bool(is_common and np.ptp(marks[marks > 0]) == 0)
