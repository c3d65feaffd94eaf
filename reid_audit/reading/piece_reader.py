"""Reads one file, and says which pieces it holds, by its name and its keys."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES, read_arrays
from reid_audit.formats.figures.claim_files import OWN_REPORT
from reid_audit.formats.tables.columns import holds_images
from reid_audit.formats.tables.frames import FRAME_SUFFIXES, json_lists
from reid_audit.formats.tables.label_tables import TABLE_SUFFIXES
from reid_audit.formats.text import read_bytes
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import labels_from_names
from reid_audit.reading.pieces import MAYBE_FEATURES, OTHER, Piece, only, part_by_type
from reid_audit.reading.table_pieces import TableReader
from reid_audit.reading.vocabulary import MATRICES, SCORES, Meaning, column_name, meaning_of
from reid_audit.support.arrays import Array

# These formats are not read. A file in one of them that is named as labels is still listed as unused.
UNREAD_SUFFIXES = (".xls", ".ods", ".xml", ".yaml", ".yml", ".gz", ".rds", ".dat")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz")
_CHECKPOINT_KEY = re.compile(
    r"[./](weight|bias|running_mean)$|(^|/)(state_dict|optimizer|param_groups|model_weights)/"
)
_LONGEST_SETTING = 4


class PieceReader:
    """Opens the files under `root`, each at most once."""

    def __init__(self, root: Path, renames: Mapping[str, str], encoding: str | None = None) -> None:
        self.root, self._encoding = root, encoding
        self._tables = TableReader(root, renames, encoding)
        self._arrays = cache(self._read_arrays)

    def pieces(self, name: str) -> list[Piece]:
        """Empty for a log, a table of results or a checkpoint."""
        meaning = file_meaning(name)
        if name.lower().endswith(TABLE_SUFFIXES):
            return self._tables.in_text(name, meaning) + self._tables.in_further_sheets(name, meaning.side)
        if name.lower().endswith(FRAME_SUFFIXES) and not self._is_json_bundle(name):
            return self._tables.in_frame(name, meaning)
        if name.lower().endswith(UNREAD_SUFFIXES):
            raise InputError(self.root / name, "this kind of file is not read", "Save its labels as CSV.")
        arrays = self._arrays(name)
        if _is_by_image(arrays):
            return self._by_image(name, meaning.side)
        if self.is_checkpoint(name):
            pieces = [self._in_bundle(name, key, meaning) for key in arrays if not re.search("[./]", key)]
            return [piece for piece in pieces if piece.side in SIDES]
        pieces = [self._in_bundle(name, key, meaning) for key in arrays]
        known = [piece for piece in pieces if piece.part != OTHER]
        is_lone_array = len(known) == 1 and known[0].side not in SIDES
        if (meaning.other_words and is_lone_array) or name.lower().endswith(".json"):
            return [replace(piece, is_vague=True) for piece in pieces]
        return pieces

    def named(self, setting: str, value: str | int) -> Piece:
        """The piece that a `[paths]` setting names, as "file" or "file:key", or gives as a number."""
        if isinstance(value, int):
            return Piece(None, "num_query", str(value), f"paths.{setting}", partial(np.array, value))
        meaning = meaning_of(setting)
        name, _, key = (value, "", "") if os.path.isfile(self.root / value) else value.rpartition(":")
        if not os.path.isfile(self.root / name):
            cause = f"there is no such file, though [paths] gives it as {setting}"
            remedy = "Correct the path; it is relative to the experiment's folder."
            raise InputError(self.root / value, cause, remedy)
        part = "table" if meaning.part is None or setting.endswith("labels") else meaning.part
        if part == "features" and name.lower().endswith(FRAME_SUFFIXES):
            vectors = self._tables.vectors(name, meaning.side)
            if not (piece := only(each for each in vectors if each.name == value or not key)):
                cause = f"[paths] gives it as {setting}, but it has no such column of vectors"
                raise InputError(self.root / value, cause, "Save a list of numbers in each row of a column.")
            return replace(piece, part=part)
        if Path(name).suffix.lower() not in ARRAY_SUFFIXES and not key:
            return self._tables.piece(name, meaning.side, part)
        arrays = self._arrays(name)
        if not key and _is_by_image(arrays):
            return self._by_image(name, meaning.side)[part != "features"]
        if not key:
            fitting = [each for each in arrays if len(arrays) == 1 or meaning_of(each).part == meaning.part]
            fitting = [each for each in fitting if meaning_of(each).side == meaning.side] or fitting
            key = fitting[0] if len(fitting) == 1 else "?"
        if key not in arrays:
            cause = f"[paths] gives none of its arrays as {setting}: {', '.join(islice(arrays, 12))}"
            raise InputError(self.root / name, cause, f'Name one, as in {setting} = "{name}:KEY".')
        if part == "table":
            part = "image" if holds_images([str(each) for each in arrays[key].flat[:50]]) else "id"
        return self._array_piece(name, key, meaning.side, part)

    def is_checkpoint(self, name: str) -> bool:
        try:
            return any(map(_CHECKPOINT_KEY.search, self._arrays(name)))
        except InputError:
            return False

    def is_one_vector(self, name: str) -> bool:
        try:
            arrays = self._arrays(name)
            return len(arrays) == 1 and np.squeeze(next(iter(arrays.values()))).ndim != 2
        except InputError:
            return False

    def _read_arrays(self, name: str) -> Mapping[str, Array]:
        if not name.lower().endswith(".json"):
            return read_arrays(self.root / name)
        # A single value is a setting or a result. Only a file that is named as labels may count the queries.
        may_count = not file_meaning(name).other_words
        return {
            key: cells
            for key, cells in json_lists(self.root / name, self._encoding).items()
            if len(cells) > _LONGEST_SETTING or (may_count and meaning_of(key).part == "num_query")
        }

    def _is_json_bundle(self, name: str) -> bool:
        """Whether it names its lists as a bundle does, as in {"q_pids": [...]}, and so is no one table."""
        try:
            keys = self._arrays(name) if name.lower().endswith(".json") else ()
            if keys and OWN_REPORT.search(read_bytes(self.root / name)):
                return False
        except InputError:
            return False
        # With more words, a name is that of a result, as in `errors/per_camera/query`.
        meanings = [each for each in map(meaning_of, keys) if 0 < bool(each.part) + len(each.other_words) < 3]
        is_only_count = [each.part for each in meanings] == ["num_query"]
        return is_only_count or {each.side for each in meanings} >= set(SIDES)

    def _in_bundle(self, name: str, key: str, of_file: Meaning) -> Piece:
        meaning, alone = meaning_of(key), len(self._arrays(name)) == 1
        other = self._array_piece(name, key, meaning.side or of_file.side, OTHER)
        says_enough = bool(meaning.side and meaning.part) or not meaning.other_words
        if meaning.is_something_else or not (alone or says_enough or meaning.part in SCORES):
            return other
        if alone and not (says_enough and (meaning.side or meaning.part)):
            meaning = of_file if of_file.part or meaning.part not in SCORES else meaning
        part = meaning.part or (of_file.part if meaning.side else None)
        if part is None or part == "table":
            if meaning.side is None or meaning.other_words:
                return other
            part = part_by_type(self._arrays(name)[key])
        elif part == "image" and _holds_vectors(other):
            part = MAYBE_FEATURES
        return replace(
            other,
            side=None if part in (*MATRICES, "num_query") else meaning.side or of_file.side,
            part=part,
            load=partial(self._checked, name, key),
            is_vague=bool(meaning.other_words),
        )

    def _checked(self, name: str, key: str) -> Array:
        arrays = self._arrays(name)
        if name.lower().endswith(_PICKLES):
            # A bundle that names any code is refused whole, though that entry would never be looked up.
            list(arrays.values())
        return arrays[key]

    def _array_piece(self, name: str, key: str, side: str | None, part: str) -> Piece:
        arrays, suffix = self._arrays(name), f":{key}" if key else ""
        column = column_name(Path(name).stem if len(arrays) == 1 else key)
        where = f"{self.root / name}{suffix}"
        return Piece(side, part, name + suffix, where, partial(arrays.__getitem__, key), column)

    def _by_image(self, name: str, side: str | None) -> list[Piece]:
        """The features and the names of a dict from image name to vector."""
        arrays, where = self._arrays(name), str(self.root / name)

        def stacked() -> Array:
            if len({array.size for array in arrays.values()}) > 1:
                raise InputError(where, "its vectors differ in length", "Save one feature vector per image.")
            return np.stack([array.ravel() for array in arrays.values()])

        names = partial(np.array, list(arrays), dtype=object)
        return [Piece(side, "features", name, where, stacked), Piece(side, "image", name, where, names)]


def file_meaning(name: str) -> Meaning:
    """What a file's name means. If it names no side, its subfolder may."""
    subfolder, _, file = name.rpartition("/")
    meaning = meaning_of(Path(file).stem)
    if meaning.side or meaning.part in (*MATRICES, "num_query"):
        return meaning
    if file == "globalfeats.npy":
        # Patch-NetVLAD's folders are named after the data set, as in pitts30k_index.
        return replace(meaning, side=meaning_of(name).side)
    return replace(meaning, side=side_of_folder(subfolder))


def side_of_folder(subfolder: str) -> str | None:
    meaning = meaning_of(subfolder)
    return None if meaning.other_words else meaning.side


def _is_by_image(arrays: Mapping[str, Array]) -> bool:
    """Whether the keys are image names, or a benchmark's names without their extension."""
    keys = list(arrays)
    return len(keys) > 1 and (
        holds_images(keys) or bool(labels_from_names(np.array(keys[:50], dtype=object)))
    )


def _holds_vectors(piece: Piece) -> bool:
    try:
        array = piece.numbers()
    except InputError:
        return False
    return array.dtype.kind == "f" and min(array.shape) > 1
