"""Finds which files of a folder play which part, by their names and their keys."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from reid_audit.arrays import Array
from reid_audit.errors import InputError
from reid_audit.reading.formats import ARRAY_SUFFIXES, read_arrays, read_numbers
from reid_audit.reading.pieces import SCORES, Piece, side_only
from reid_audit.reading.tables import TABLE_SUFFIXES, read_table
from reid_audit.reading.vocabulary import Meaning, meaning_of

_SUFFIXES = (*ARRAY_SUFFIXES, *TABLE_SUFFIXES)
# A subfolder with more entries than this holds images or per-image features.
_MOST_ENTRIES = 200
_CHECKPOINT_KEY = re.compile(r"(^|[./])(weight|bias|running_mean|state_dict|optimizer|param_groups)($|/)")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz")
_ANONYMOUS_KEYS = {"", "arr_0", "0", "data", "dataset", "tensor", "array"}
# Words that mark a table as an output.
_OUTPUT_WORDS = {
    "per",
    "result",
    "results",
    "report",
    "changes",
    "log",
    "history",
    "loss",
    "metrics",
    "ap",
    "rank",
}
_LOG_LINE = re.compile(r"\S: |\d\d:\d\d:\d\d.*\s\S+\s+\S+\s+\S+\s|=|^\s*[|*#-]{2}|^\||@\d+:|\(\[")


class Folder:
    """One listing of an experiment's folder, shared by everything that looks for files in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with os.scandir(path) as listing:
                # Hidden files include macOS's ._ copies; ~$ marks Excel's locks.
                entries = [
                    (entry.name, entry.is_dir())
                    for entry in listing
                    if not entry.name.startswith((".", "~$"))
                ]
        except OSError as problem:
            raise InputError(
                path, f"it cannot be listed ({problem.strerror})", "Check its permissions."
            ) from problem
        self.files = sorted(name for name, is_folder in entries if not is_folder)
        self.folders = sorted(name for name, is_folder in entries if is_folder)

    @cached_property
    def nested_files(self) -> list[str]:
        nested = []
        for name in self.folders[:_MOST_ENTRIES]:
            try:
                with os.scandir(self.path / name) as listing:
                    entries = list(islice(listing, _MOST_ENTRIES))
            except OSError:
                continue
            if len(entries) < _MOST_ENTRIES:
                nested += [
                    f"{name}/{entry.name}" for entry in entries if entry.name[0] != "." and entry.is_file()
                ]
        return sorted(nested)


class Discovery:
    def __init__(self, root: Path, renames: Mapping[str, str]) -> None:
        self._root, self._renames = root, renames
        # Files that could not be read or placed. They matter only if nothing else is found.
        self.problems: list[InputError] = []
        self.unplaced: dict[str, Mapping[str, Array]] = {}
        self._bundles: dict[str, Mapping[str, Array]] = {}

    def in_folder(self, folder: Folder) -> list[Piece]:
        """Subfolders are searched only for what the folder itself lacks."""
        pieces = self._among(folder.files)
        lacks_scores = not any(piece.part in SCORES for piece in pieces)
        lacks_labels = not any(piece.is_labels and piece.side != "train" for piece in pieces)
        if lacks_scores or lacks_labels:
            nested = self._among(folder.nested_files)
            pieces += [piece for piece in nested if (lacks_labels if piece.is_labels else lacks_scores)]
        return pieces

    def _among(self, names: list[str]) -> list[Piece]:
        pieces = []
        for name in names:
            if name.lower().endswith(_SUFFIXES):
                try:
                    pieces += self.in_file(name)
                except InputError as problem:
                    if _file_meaning(name).part in SCORES:
                        raise
                    self.problems.append(problem)
        return pieces

    def in_file(self, name: str) -> list[Piece]:
        meaning, suffix = _file_meaning(name), Path(name).suffix.lower()
        if suffix in TABLE_SUFFIXES:
            return list(self._in_text(name, meaning))
        # Thousands of per-image files are passed over unopened.
        if suffix == ".npy" and meaning.part is None and meaning.other_words and len(self.unplaced) > 20:
            return []
        arrays = self._arrays(name)
        if any(map(_CHECKPOINT_KEY.search, arrays)):
            return []
        pieces = [piece for key in arrays if (piece := self._in_bundle(name, key, meaning))]
        if pieces and name.lower().endswith(_PICKLES):
            # A bundle that names any code is refused whole, though that part would never be looked up.
            list(arrays.values())
        if not pieces:
            self.unplaced[name] = arrays
        return pieces

    def named(self, setting: str, value: str) -> Piece:
        """The piece that a `[paths]` setting names, as "file" or "file:key"."""
        meaning = meaning_of(setting)
        name, _, key = (value, "", "") if (self._root / value).exists() else value.rpartition(":")
        if not (self._root / name).is_file():
            cause = f"there is no such file, though [paths] gives it as {setting}"
            raise InputError(
                self._root / value, cause, "Correct the path; it is relative to the experiment's folder."
            )
        part = "table" if meaning.part is None or setting.endswith("labels") else meaning.part
        if Path(name).suffix.lower() not in ARRAY_SUFFIXES:
            return self._text_piece(name, meaning.side, part)
        arrays = self._arrays(name)
        if not key:
            fitting = (
                [each for each in arrays if meaning_of(each) == meaning] if len(arrays) > 1 else list(arrays)
            )
            key = fitting[0] if len(fitting) == 1 else "?"
        if key not in arrays:
            cause = f"[paths] does not say which of its arrays is {setting}: {', '.join(islice(arrays, 12))}"
            raise InputError(self._root / name, cause, f'Name one, as in {setting} = "{name}:KEY".')
        return self._array_piece(name, key, meaning.side, "id" if part == "table" else part)

    def _arrays(self, name: str) -> Mapping[str, Array]:
        if name not in self._bundles:
            self._bundles[name] = read_arrays(self._root / name)
        return self._bundles[name]

    def _in_bundle(self, name: str, key: str, of_file: Meaning) -> Piece | None:
        of_key, alone = meaning_of(key), len(self._arrays(name)) == 1
        if alone and (key in _ANONYMOUS_KEYS or of_key.other_words or not (of_key.side or of_key.part)):
            meaning = of_file
            if meaning.part is None and meaning.other_words:
                return None
        elif of_key.other_words and not (of_key.side and of_key.part):
            return None
        else:
            inherited = of_file.side if of_key.part not in (*SCORES[1:], "num_query") else None
            meaning = replace(
                of_key, side=of_key.side or inherited, part=of_key.part or (of_key.side and of_file.part)
            )
        if meaning.part not in (None, "table"):
            return self._array_piece(name, key, meaning.side, str(meaning.part))
        if meaning.side is None or not (alone or of_key.side):
            return None
        piece = self._array_piece(name, key, meaning.side, "features")
        return side_only(meaning.side, piece.name, piece.where, self._arrays(name)[key])

    def _array_piece(self, name: str, key: str, side: str | None, part: str) -> Piece:
        suffix = f":{key}" if key else ""
        return Piece(
            side,
            part,
            name + suffix,
            f"{self._root / name}{suffix}",
            partial(self._arrays(name).__getitem__, key),
        )

    def _in_text(self, name: str, meaning: Meaning) -> Iterator[Piece]:
        is_list = Path(name).suffix.lower() not in (".csv", ".tsv", ".xlsx")
        if not _OUTPUT_WORDS.isdisjoint(meaning.other_words) or meaning.part == "num_query":
            return
        if is_list and (not (meaning.side or meaning.part) or looks_like_log(self._root / name)):
            return
        yield self._text_piece(name, meaning.side, meaning.part or "table")

    def _text_piece(self, name: str, side: str | None, part: str) -> Piece:
        path = self._root / name
        # A training list needs only its ids and images, and may well lack the other columns.
        renames = {
            key: header for key, header in self._renames.items() if side != "train" or key in ("id", "image")
        }
        load = partial(read_numbers, path) if part in SCORES else partial(read_table, path, renames)
        return Piece(side, part, name, str(path), load)


def looks_like_log(path: Path) -> bool:
    """Tells `train.txt` the log from `train.txt` the list of images."""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            lines = [line for line in file.read(4096).splitlines() if line.strip() and line[0] != "#"]
    except OSError:
        return False
    return 3 * sum(bool(_LOG_LINE.search(line[:300])) for line in lines) > len(lines)


def _file_meaning(name: str) -> Meaning:
    """Of a file's name, with the side taken from its subfolder if need be."""
    folder, _, file = name.rpartition("/")
    meaning, of_folder = meaning_of(Path(file).stem), meaning_of(folder)
    if folder and meaning.part and not meaning.side and not of_folder.other_words:
        return replace(meaning, side=None if meaning.part in SCORES[1:] else of_folder.side)
    return meaning
