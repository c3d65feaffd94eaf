"""Tables of text, held as columns of equal length."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from reid_audit.support.arrays import Table, Texts


def row_count(table: Table) -> int:
    return len(next(iter(table.values()), ()))


def column_of(table: Table, name: str) -> Texts:
    """All blank if the table has no such column."""
    return table[name] if name in table else np.full(row_count(table), "", dtype=object)


def joined_column(tables: Sequence[Table], name: str) -> Texts:
    return np.concatenate([column_of(table, name) for table in tables])


def joined_tables(tables: Sequence[Table]) -> Table:
    """The rows of all the tables, with every column that any of them has."""
    return {name: joined_column(tables, name) for name in dict.fromkeys(chain(*tables))}
