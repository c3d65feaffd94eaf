from pathlib import Path

from scipy.io import loadmat

from reid_audit.reading.formats.guards import Loaders


def loaders(path: Path) -> Loaders:
    return {name: array.view for name, array in loadmat(path).items() if not name.startswith("__")}
