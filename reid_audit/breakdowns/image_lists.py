"""The names, labels and times of the images, by their rows in the user's files."""

from collections.abc import Sequence

import numpy as np

from reid_audit.model.experiment import Side
from reid_audit.model.times import TimeKind
from reid_audit.report.illustrations import ImageList
from reid_audit.support.arrays import Texts

_LABELS = ("id", "camera", "city", "sequence")
_EPOCHS = (TimeKind.EPOCH_SECONDS, TimeKind.EPOCH_MILLISECONDS, TimeKind.EPOCH_FINER)


def image_list(states: Sequence[Side]) -> ImageList:
    """`states` holds one side as it was read, and as it was repaired. A repair may have dropped rows."""
    size = max(int(side.row_numbers.max(initial=0)) for side in states) + 1

    def column(name: str) -> Texts:
        cells = np.full(size, "", dtype=object)
        for side in (each for each in states if name in each.table):
            cells[side.row_numbers] = side.table[name]
        return cells

    epochs, last = np.full(size, np.nan), states[-1]
    for side in states:
        if side.times is not None:
            epochs[side.row_numbers] = np.where(np.isin(side.times.kind, _EPOCHS), side.times.seconds, np.nan)
    labels = {name: column(name) for name in _LABELS if name in last.table and any(last.table[name])}
    if len(set(labels.get("city", ())) - {""}) == 1:
        # It would head every image, and tell none apart.
        del labels["city"]
    if "id" in labels:
        # An image has room for two labels.
        labels = dict(list(labels.items())[:2])
    has_paths = "image" in last.table
    names = column("image" if has_paths else "key")
    return ImageList(names, labels, column("time"), epochs, last.folder if has_paths else None)
