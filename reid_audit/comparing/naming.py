"""Names for runs, from their paths."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from reid_audit.locking.lock_file import FOLDER_MARK, RECEIPTS_FOLDER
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

    found = [(f"run {number}",) if path is None else parts(path) for number, path in enumerate(paths, 1)]
    # A receipt is a seed like any other, unless it is compared with its own run.
    of_runs = [tuple(part for part in path if part != RECEIPTS_FOLDER) for path in found]
    return of_runs if len(set(of_runs)) == len(set(found)) else found


def common_start(paths: Sequence[Parts]) -> Parts:
    return tuple(each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*paths, strict=False)))


def differing_parts(paths: Sequence[Parts]) -> list[Parts]:
    """Without the folders that all paths have. Hydra's `model=a,data=b` counts as two folders."""
    # The start goes first, since a repository may have the name of a method in it.
    start = len(common_start(paths))
    paths = [tuple(each for part in path[start:] for each in part.split(",") if each) for path in paths]
    shared = set.intersection(*map(set, paths))
    shorter = [tuple(part for part in path if part not in shared) for path in paths]
    # `teacher/student` and `student/teacher` have the same folders.
    return shorter if len(set(shorter)) == len(set(paths)) else [*paths]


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
