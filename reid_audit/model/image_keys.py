"""The short names by which ranked lists refer to images."""

import re
from collections import defaultdict

from reid_audit.model.experiment import Side
from reid_audit.model.names import file_stem

# What a prediction file uses to separate keys.
_SEPARATORS = re.compile(r'[\s,;#"]')


def image_keys(side: Side) -> list[str]:
    """The `key` column, or else the file names or paths if they are unique, or else row numbers."""
    if "key" in side.table:
        keys: list[str] = side.table["key"].tolist()
        return keys
    paths = side.column("image").tolist()
    for keys in (list(map(file_stem, paths)), paths) if "image" in side.table else ():
        if all(keys) and len(set(keys)) == len(keys) and not _SEPARATORS.search("".join(keys)):
            return keys
    return list(map(str, side.row_numbers.tolist()))


def keys_of_names(side: Side, names: set[str]) -> dict[str, str]:
    """The key of each name. A name is a key, or a path whose end is that of one image and no other.

    A name that is neither stays as it is.
    """
    keys = image_keys(side)
    found = {name: name for name in names}
    by_stem = defaultdict(list)
    for key, path in zip(keys, side.column("image").tolist(), strict=True):
        by_stem[file_stem(path) or key].append((key, path.split("/")[-2::-1]))
    for name in names.difference(keys):
        path = name.replace("\\", "/")
        rivals = by_stem.get(file_stem(path)) or by_stem.get(path.rpartition("/")[2], [])
        shared = [_shared_length(folders, path.split("/")[-2::-1]) for _, folders in rivals]
        if shared and shared.count(max(shared)) == 1:
            found[name] = rivals[shared.index(max(shared))][0]
    return found


def _shared_length(one: list[str], other: list[str]) -> int:
    differences = (at for at, (here, there) in enumerate(zip(one, other, strict=False)) if here != there)
    return next(differences, min(len(one), len(other)))
