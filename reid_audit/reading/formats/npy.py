from pathlib import Path

import numpy as np

from reid_audit.reading.formats.guards import Loaders


def loaders(path: Path) -> Loaders:
    def load():
        array = np.load(path, mmap_mode="r")
        return array.astype(str).astype(object) if array.dtype.kind in "SU" else array

    return {"": load}
