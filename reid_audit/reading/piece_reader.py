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
from reid_audit.formats.arrays import ARRAY_SUFFIXES, NamedMatrix, read_arrays, read_matrix
from reid_audit.formats.figures.claim_files import OWN_REPORT
from reid_audit.formats.tables.columns import holds_images
from reid_audit.formats.tables.feature_tables import feature_table
from reid_audit.formats.tables.frames import ARROW_SUFFIXES, FRAME_SUFFIXES, frame_vectors, json_lists
from reid_audit.formats.tables.label_tables import TABLE_SUFFIXES, further_sheets, holds_labels, read_table
from reid_audit.formats.tables.layout import Headers
from reid_audit.formats.tables.row_lists import read_row_lists
from reid_audit.formats.tables.sniffing import (
    first_lines,
    is_log,
    is_numbered_list,
    shows_labels,
    shows_only_numbers,
    shows_results,
)
from reid_audit.formats.tables.text_rows import LIST_SUFFIXES
from reid_audit.formats.text import read_bytes
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import labels_from_names
from reid_audit.reading.pieces import MAYBE_FEATURES, OTHER, Piece, only, part_by_type
from reid_audit.reading.vocabulary import AXES, MATRICES, SCORES, Meaning, column_name, meaning_of
from reid_audit.support.arrays import Array, Table

# These formats are not read. A file in one of them that is named as labels is still listed as unused.
UNREAD_SUFFIXES = (".xls", ".ods", ".xml", ".yaml", ".yml", ".gz", ".rds", ".dat")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz")
_CHECKPOINT_KEY = re.compile(
    r"[./](weight|bias|running_mean)$|(^|/)(state_dict|optimizer|param_groups|model_weights)/"
)
# A larger table that shows no labels is listed as unused, without being read.
_MOST_OTHER_BYTES = 32 * 2**20
_LONGEST_SETTING = 4
_SURELY_LABELS = re.compile(r"(?i)quer|gallery|database")


class PieceReader:
    """Opens the files under `root`, each at most once. `renames` maps a part to the user's header."""

    def __init__(self, root: Path, renames: Mapping[str, str], encoding: str | None = None) -> None:
        self.root, self._renames, self._encoding = root, renames, encoding
        self._arrays = cache(self._read_arrays)

    def pieces(self, name: str) -> list[Piece]:
        """Empty for a log, a table of results or a checkpoint."""
        meaning = file_meaning(name)
        if name.lower().endswith(TABLE_SUFFIXES):
            return self._in_text(name, meaning) + self._further_sheets(name, meaning.side)
        if name.lower().endswith(FRAME_SUFFIXES) and not self._is_json_bundle(name):
            return self._in_frame(name, meaning)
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
            vectors = self._vectors(name, meaning.side)
            if not (piece := only(each for each in vectors if each.name == value or not key)):
                cause = f"[paths] gives it as {setting}, but it has no such column of vectors"
                raise InputError(self.root / value, cause, "Save a list of numbers in each row of a column.")
            return replace(piece, part=part)
        if Path(name).suffix.lower() not in ARRAY_SUFFIXES and not key:
            return self._text_piece(name, meaning.side, part)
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

    def _in_text(self, name: str, meaning: Meaning) -> list[Piece]:
        path, is_list = self.root / name, name.lower().endswith(LIST_SUFFIXES)

        def piece(part: str) -> Piece:
            return replace(self._text_piece(name, meaning.side, part), is_vague=meaning.is_vague)

        lines = [] if name.lower().endswith(".xlsx") else first_lines(path, self._encoding)
        if is_list and is_log(lines):
            return []
        if meaning.part not in MATRICES and feature_table(path, self._renames, self._encoding):
            return [piece("table"), piece("features" if meaning.part == "features" else MAYBE_FEATURES)]
        if meaning.part in SCORES:
            return [] if shows_results(lines) else [piece(meaning.part)]
        if meaning.part == "positives" and not (lists := piece("positives")).problem:
            return [lists]
        is_plain = not meaning.is_vague and (meaning.part or _SURELY_LABELS.search(name))
        is_sides_list = meaning.side and (is_list or meaning.part) and is_numbered_list(lines)
        if not (lines or is_list) or is_plain or is_sides_list or shows_labels(lines, self._renames.values()):
            return [piece(meaning.part or "table")]
        is_prose = is_list and not (shows_only_numbers(lines) or meaning.side in SIDES)
        return [] if is_prose or shows_results(lines) else [piece(OTHER)]

    def _further_sheets(self, name: str, side: str | None) -> list[Piece]:
        if not name.lower().endswith(".xlsx"):
            return []
        try:
            sheets = further_sheets(self.root / name, self._renames)
        except InputError:
            # The workbook's own piece reports it.
            return []
        return [
            Piece(side, OTHER, f"{name}:{title}", f"{self.root / name}:{title}", load, column_name(title))
            for title, load in sheets.items()
        ]

    def _in_frame(self, name: str, meaning: Meaning) -> list[Piece]:
        is_arrow = name.lower().endswith(ARROW_SUFFIXES)
        if meaning.part in SCORES:
            if not (vectors := self._vectors(name, meaning.side)):
                return [self._text_piece(name, meaning.side, OTHER)] if is_arrow else []
            labels = self._text_piece(name, meaning.side, "table")
            return [labels, *vectors] if labels.columns_if_any else vectors
        if meaning.part == "positives":
            return [self._text_piece(name, meaning.side, "positives")]
        # Most JSON files hold settings or results, so their content must show that they are labels.
        is_plain = not meaning.is_vague and (is_arrow or meaning.side in SIDES)
        if is_plain or holds_labels(self.root / name, self._renames, self._encoding):
            labels = self._text_piece(name, meaning.side, meaning.part or "table")
            return [replace(labels, is_vague=meaning.is_vague), *self._vectors(name, meaning.side)]
        return [self._text_piece(name, meaning.side, OTHER)] if is_arrow or meaning.names_labels else []

    def _vectors(self, name: str, side: str | None) -> list[Piece]:
        """A table's columns of vectors. The only one, or one that is named so, may be the features."""
        try:
            columns = frame_vectors(self.root / name, Headers.of(self._renames), self._encoding)
        except InputError:
            return []
        pieces = []
        for header, load in columns.items():
            meaning = meaning_of(header)
            is_likely = (meaning.part == "features" or len(columns) == 1) and not meaning.is_something_else
            part = MAYBE_FEATURES if is_likely else OTHER
            pieces.append(Piece(side, part, f"{name}:{header}", f"{self.root / name}:{header}", load, header))
        return pieces

    def _text_piece(self, name: str, side: str | None, part: str) -> Piece:
        path = self.root / name
        # A training list needs only its ids and images, and a file of one column has no use for the rest.
        wanted = ("id", "image") if side == "train" else self._renames
        renames = {
            column: header
            for column, header in self._renames.items()
            if column in wanted and part in ("table", "id", "split", OTHER, column)
        }

        @cache
        def load() -> Array | Table | NamedMatrix:
            if part == "positives":
                return read_row_lists(path, self._encoding)
            if part not in MATRICES and (table := feature_table(path, self._renames, self._encoding)):
                return table.features() if part in ("features", MAYBE_FEATURES) else table.labels(renames)
            is_numbers = part in SCORES or (
                part in AXES and shows_only_numbers(first_lines(path, self._encoding))
            )
            if is_numbers and path.suffix.lower() == ".xlsx":
                raise InputError(path, "a matrix is not read from a workbook", "Save it as CSV or .npy.")
            if is_numbers:
                return read_matrix(path, self._encoding)
            return read_table(path, renames, self._encoding)

        is_too_large = part == OTHER and os.path.isfile(path) and path.stat().st_size > _MOST_OTHER_BYTES
        return Piece(side, part, name, str(path), dict if is_too_large else load, column_name(path.stem))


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
