"""Finds the trials of a result: subfolders named trial0, trial_1, split2, fold3 and the like."""

import re
from pathlib import Path

from reid_audit.model.names import natural_key
from reid_audit.reading.folder import Folder

_TRIAL = re.compile(r"(?i)(trial|split|fold|draw|repeat)[-_ ]?\d{1,4}")


def trial_folders(path: Path) -> list[Path]:
    """In the order of their numbers. Empty unless there are at least two."""
    names = [name for name in Folder(path).folders if _TRIAL.fullmatch(name)] if path.is_dir() else []
    return [path / name for name in sorted(names, key=natural_key)] if len(names) > 1 else []
