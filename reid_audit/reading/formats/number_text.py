from pathlib import Path

import numpy as np

from reid_audit.arrays import Array
from reid_audit.reading.formats.guards import reading


def read_numbers(path: Path) -> Array:
    with reading(path):
        return np.loadtxt(path.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
