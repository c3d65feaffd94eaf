"""One listing of a folder, shared by everything that looks for files in it."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from reid_audit.errors import InputError

# A subfolder with this many entries holds images or per-image features.
MOST_ENTRIES = 200
# Hidden files include macOS's ._ copies; ~$ marks Excel's locks.
_HIDDEN = (".", "~$", "__MACOSX")


class Folder:
    """A trial may have `only` some of the files, and `shared` ones that all trials have in common."""

    def __init__(self, path: Path, only: Sequence[str] = (), shared: Sequence[str] = ()) -> None:
        files, self.folders = entries(path)
        self.path, self.files, self.shared = path, list(only) or files, list(shared)

    def name_of(self, path: Path) -> str:
        """The path from this folder, if it lies inside."""
        return (path.relative_to(self.path) if path.is_relative_to(self.path) else path).as_posix()

    @cached_property
    def subfolder_files(self) -> dict[str, list[str]]:
        """The files of each small subfolder, as paths from this folder."""
        found = {}
        # Numbered folders come last, so that one folder per identity cannot use up the limit.
        for name in sorted(self.folders, key=lambda name: name[-1].isdecimal())[:MOST_ENTRIES]:
            try:
                files, folders = entries(self.path / name, MOST_ENTRIES)
            except InputError:
                continue
            if len(files) + len(folders) < MOST_ENTRIES:
                found[name] = [f"{name}/{file}" for file in files]
        return found


def entries(path: Path, most: int | None = None) -> tuple[list[str], list[str]]:
    """The names of the files and of the subfolders, sorted."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(path) as listing:
            for entry in islice((each for each in listing if not each.name.startswith(_HIDDEN)), most):
                # A link that loops makes `is_dir` raise.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                (folders if is_folder else files).append(entry.name)
    except OSError as problem:
        raise InputError(
            path, f"it cannot be listed ({problem.strerror})", "Check its permissions."
        ) from problem
    return sorted(files), sorted(folders)
