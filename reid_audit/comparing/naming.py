"""Names for runs, from their paths."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from reid_audit.locking.lock_file import FOLDER_MARK
from reid_audit.locking.receipt_file import SUFFIX
from reid_audit.reading.opening import Source

Parts = tuple[str, ...]
_SEED = re.compile(r"(?i)[-_./ ]?(?<![a-z])seed[-_= ]?\d+")


def path_parts(sources: Sequence[Source]) -> list[Parts]:
    """A receipt's name stands for the folders of its run. Arrays in memory are numbered."""
    paths = [None if isinstance(each, Mapping) else Path(os.path.abspath(each)) for each in sources]

    def parts(path: Path) -> Parts:
        if path.suffix in (SUFFIX, ".json") and path.with_suffix("") not in paths:
            return *path.parent.parts, *path.stem.split(FOLDER_MARK)
        return path.parts

    return [(f"run {number}",) if path is None else parts(path) for number, path in enumerate(paths, 1)]


def short_names(paths: Sequence[Parts]) -> list[str]:
    """Each path's last part, with as many of its folders as it takes to tell the paths apart."""

    def ending(path: Parts, depth: int) -> str:
        return PurePosixPath(*path[-depth:]).as_posix()

    def shortest(path: Parts) -> str:
        # A folder called seed1 does not say whose seed it is.
        depth = 2 if _SEED.fullmatch(path[-1]) else 1
        # Only paths that differ in nothing but their seeds may get names that do.
        while any(
            spell(ending(other, 0)) != spell(ending(path, 0))
            and spell(ending(other, depth)) == spell(ending(path, depth))
            for other in paths
            for spell in (str, without_seed)
        ):
            depth += 1
        return ending(path, depth)

    return [*map(shortest, paths)]


def without_seed(name: str) -> str:
    return _SEED.sub("", name).strip("-_./ ")


def numbered(names: Sequence[str]) -> list[str]:
    """No two are alike, even if a name already ends in a number in brackets."""
    totals = Counter(names)
    renamed = [
        f"{name} ({names[: at + 1].count(name)})" if totals[name] > 1 else name
        for at, name in enumerate(names)
    ]
    return renamed if len(totals) == len(names) else numbered(renamed)
