from pathlib import Path

import numpy as np

from reid_audit.reading.formats.guards import Loaders


def loaders(path: Path) -> Loaders:
    archive = np.load(path)

    def load(name):
        array = archive[name]
        return array.astype(str).astype(object) if array.dtype.kind in "SU" else array

    return {name: lambda name=name: load(name) for name in archive.files}
