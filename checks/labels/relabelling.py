"""Repairs that change labels."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from reid_audit.plugin import Change, Experiment, Repair, Side, Texts, differ, encode

NUMBER_ONCE = "Read the labels from the file names, or number them once for queries and gallery together."


def relabelling(title: str, relabel: Callable[[Experiment], Experiment], experiment: Experiment) -> Repair:
    """A repair that lists each cell it changes."""
    changes, relabelled = [], relabel(experiment)
    for (name, side), column in product(experiment.sides(), ("id", "camera", "sequence")):
        old, new = side.column(column), relabelled.side(name).column(column)
        rows = np.flatnonzero(differ(old, new))
        for row, was, now in zip(side.file_rows(rows).tolist(), old[rows], new[rows], strict=True):
            changes.append(Change(name, row, "relabelled", f"{column} {was} becomes {now}"))
    return Repair(title, relabel, changes=changes)


def renamed(side: Side, column: str, new_names: Mapping[str, str]) -> dict[str, Texts]:
    """The column with some labels replaced. `new_names` has the labels as `Codes` spells them."""
    (codes,), names = encode([side.column(column)])
    cells = [new_names.get(name, name) for name in names]
    return {column: np.array([*cells, ""], dtype=object)[codes]}
