"""Folders of images, or of one feature file per image: listing them, and finding where a list's names lie."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import read_arrays
from reid_audit.reading.folder import entries
from reid_audit.support.arrays import Array, Table, Texts
from reid_audit.support.progress import track

# Given a side's name and its image names: the folder that they lie in, and their paths within it.
Locate = Callable[[str | None, Texts], tuple[Path | None, Texts]]

# What benchmarks call each side's folder, in order of preference.
FOLDER_NAMES = {
    "query": ("query", "queries", "image_query", "probe", "query_images", "images_query"),
    "gallery": ("gallery", "bounding_box_test", "image_test", "database", "gallery_images", "test"),
    "train": ("train", "bounding_box_train", "image_train", "train_images", "mask_train_v2"),
    None: ("images", "image", "imgs", "test", "mask_test_v2"),
}
MAX_DEPTH = 4
_MOST_PARTS = 8
_NAME_PART = re.compile(r"[^\W\d_]+\d*|\d+")
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d(?:[-_ Tt]?\d\d([-_.:]?)\d\d\2\d\d)?")
_SAMPLE = 24
_ONE_VECTOR = "Save one feature vector per image, all of one length."


def side_folders(root: Path, subfolders: Sequence[str], side: str | None) -> list[Path]:
    """The folders, directly in `root` or under its `images`, whose names mark them as this side's."""
    by_name = {name.lower(): root / name for name in subfolders}
    found = [by_name[name] for name in FOLDER_NAMES.get(side, ()) if name in by_name]
    if side and "images" in by_name:
        # The geo-localization benchmarks keep each split's two sides under images/<split>/.
        splits = ("", "test", "val") if side != "train" else ("",)
        paths = [by_name["images"] / split / name for split in splits for name in FOLDER_NAMES.get(side, ())]
        nested = {path.parent for path in paths if os.path.isdir(path)}
        found += [path for path in paths if os.path.isdir(path) and path not in nested]
    return found


def list_files(folder: Path, suffixes: tuple[str, ...]) -> Texts:
    """Relative paths in the order of torchvision's ImageFolder: sorted by folder, then by name."""

    def walk(prefix: str, depth: int) -> Iterator[str]:
        files, folders = entries(folder / prefix)
        yield from (prefix + name for name in files if name.lower().endswith(suffixes))
        for name in folders if depth < MAX_DEPTH else ():
            yield from walk(f"{prefix}{name}/", depth + 1)

    return np.array(list(walk("", 1)), dtype=object)


def path_columns(images: Texts) -> Table:
    """The parts of the paths as columns, as `--column` names them.

    `folder-1` holds the image, `folder-2` holds that folder, and so on. `name-1` is the first word or number
    of the file name. Dates and times are left out, as they are read as times.
    """
    paths = [image.split("/") for image in images.tolist()]
    stems = [_DATE.sub("", path[-1].rpartition(".")[0]) for path in paths]
    parts = {
        "folder": [path[-2::-1][:MAX_DEPTH] for path in paths],
        "name": [_NAME_PART.findall(stem)[:_MOST_PARTS] for stem in stems],
    }
    return {
        f"{kind}-{at + 1}": np.array(cells, object)
        for kind, rows in parts.items()
        for at, cells in enumerate(zip_longest(*rows, fillvalue=""))
    }


def locate(names: Texts, folders: Sequence[Path]) -> tuple[Path | None, Texts]:
    """The folder in which these images lie, and their paths within it.

    Paths written on another machine are matched by their last parts.
    """
    sample = [name for name in names[:: len(names) // _SAMPLE + 1] if name]
    depth = max((name.count("/") + 1 for name in sample), default=0)
    is_foreign = any(name.startswith(("/", "../")) or name[1:3] == ":/" for name in sample)
    for parts in [None, *(range(depth - 1, 0, -1) if is_foreign else ())]:
        tails = sample if parts is None else [_tail(name, parts) for name in sample]
        found = [sum(os.path.isfile(folder / name) for name in tails) for folder in folders]
        if any(found):
            kept = names if parts is None else np.array([_tail(name, parts) for name in names], dtype=object)
            return folders[int(np.argmax(found))], kept
    # The `images` check explains a wrong zero-padding, which it can do only if there is a folder.
    return next(
        (folder for folder in folders if any(repadded(folder, name) for name in sample[:3])), None
    ), names


def repadded(folder: Path, name: str) -> str | None:
    """The path of a file that differs from `name` only in the leading zeros of its parts."""
    path = Path()
    for part in Path(name).parts:
        digits = len(part) - len(part.lstrip("0123456789"))
        bare = part[:digits].lstrip("0") + part[digits:]
        spellings = [part, *("0" * zeros + bare for zeros in range(9) if digits)]
        found = next((each for each in spellings if each and os.path.lexists(folder / path / each)), None)
        if found is None:
            return None
        path /= found
    return path.as_posix() if os.path.isfile(folder / path) else None


def stack_feature_files(folder: Path, files: Texts) -> Array:
    rows = []
    for name in track(files, len(files), "Reading features"):
        # Copied, since thousands of mapped files would exhaust the process's handles.
        arrays = read_arrays(folder / name)
        if "" not in arrays or np.squeeze(arrays[""]).ndim != 1:
            raise InputError(folder / name, "it does not hold one vector", _ONE_VECTOR)
        rows.append(np.array(arrays[""]).ravel())
        if rows[-1].shape != rows[0].shape or rows[-1].dtype.kind not in "biuf":
            cause = (
                f"it holds {rows[-1].size} values of {rows[-1].dtype}, but {files[0]} holds {rows[0].size} "
                "numbers"
            )
            raise InputError(folder / name, cause, _ONE_VECTOR)
    return np.stack(rows)


def _tail(name: str, parts: int) -> str:
    return "/".join(name.split("/")[-parts:])
