"""File names of the form @easting@northing@zone@letter@lat@lon@key@...@timestamp@note@.jpg."""

import re

import numpy as np

from reid_audit.support.arrays import Table, Texts

# The position of each column among the fields of a name.
_FIELDS = {"easting": 1, "northing": 2, "zone": 3, "lat": 5, "lon": 6, "heading": 9, "time": 13}
_START = re.compile(r"@-?\d+(\.\d*)?@-?\d+(\.\d*)?@")
_TIMESTAMP = re.compile(r"(19|20)\d{6}(_\d{6})?")


def columns_from_at_names(images: Texts) -> Table:
    """Empty unless most names have the form. Only the file name is split, as a folder may hold an @ too."""
    sample = [image.rpartition("/")[2] for image in images[:: len(images) // 50 + 1]]
    if 2 * sum(bool(_START.match(name)) for name in sample) <= len(sample):
        return {}
    names = (image.rpartition("/")[2] for image in images.tolist())
    # The last field is the extension.
    rows: list[list[str]] = [name.split("@")[:-1] if _START.match(name) else [] for name in names]
    columns = {column: [row[at] if at < len(row) else "" for row in rows] for column, at in _FIELDS.items()}
    # Some data sets give only a year and a month.
    columns["time"] = [cell if _TIMESTAMP.fullmatch(cell) else "" for cell in columns["time"]]
    return {column: np.array(cells, dtype=object) for column, cells in columns.items() if any(cells)}
