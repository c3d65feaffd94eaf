"""Whether a column of one set divides it into queries and gallery.

A trait such as sex does not vary within an identity, and a coin does not fall evenly. A split does both.
"""

import numpy as np

from reid_audit.model.labels import Codes
from reid_audit.support.arrays import Bools, Ints

# Queries, gallery and perhaps training rows.
_MOST_VALUES = 3
# The share of the queries that must find their id among the other rows.
_LEAST_MATCHED = 0.8
# Random marks must be less likely than this to fall as evenly.
_MOST_CHANCE = 1e-4
# It takes about this many identities with equal numbers of marks to be as unlikely.
_LEAST_ALIKE = 12


def value_that_marks_queries(column: Codes, ids: Codes) -> str | None:
    if not 1 < len(column.names) <= _MOST_VALUES:
        return None
    if {name.lower() for name in column.names} >= {"q", "g"}:
        return next(name for name in column.names if name.lower() == "q")
    return next((name for name in column.names if _are_queries(column.named(name)[0], ids.query + 1)), None)


def _are_queries(marked: Bools, ids: Ints) -> bool:
    queries, rows = np.bincount(ids, marked), np.bincount(ids)
    is_asked = queries > 0
    if marked.sum() < 5 or (queries < rows)[ids[marked]].mean() < _LEAST_MATCHED:
        return False
    share = marked.sum() / rows[is_asked].sum()
    # They stand together, as when the gallery's table was appended to the queries'.
    if share <= 0.5 and np.ptp(np.flatnonzero(marked)) < marked.sum() and is_asked.sum() > 2:
        return True
    # Halves, such as left and right flanks, may be regular too.
    if share >= 0.45:
        return False
    # Every identity has a query, or all that have some have equally many.
    with_query = 1 - (1 - marked.mean()) ** rows[rows > 1]
    if is_asked[rows > 1].all() and with_query.prod() < _MOST_CHANCE:
        return True
    is_regular = is_asked.sum() >= max(_LEAST_ALIKE, _LEAST_MATCHED * (rows > 1).sum())
    return bool(is_regular and np.ptp(queries[is_asked]) == 0)
