"""Finds which files of a folder play which part, by their names and their keys."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES, read_arrays, read_numbers
from reid_audit.formats.tables.columns import holds_images
from reid_audit.formats.tables.feature_tables import feature_table
from reid_audit.formats.tables.frames import ARROW_SUFFIXES, FRAME_SUFFIXES
from reid_audit.formats.tables.label_tables import TABLE_SUFFIXES, holds_labels, read_table
from reid_audit.formats.tables.sniffing import (
    first_lines,
    is_log,
    is_numbered_list,
    shows_labels,
    shows_only_numbers,
    shows_results,
)
from reid_audit.formats.tables.text_rows import LIST_SUFFIXES
from reid_audit.model.experiment import SIDES
from reid_audit.model.names import labels_from_names
from reid_audit.reading.folder import Folder
from reid_audit.reading.pieces import Piece, part_by_type
from reid_audit.reading.vocabulary import AXES, MATRICES, SCORES, Meaning, meaning_of
from reid_audit.support.arrays import Array, Table

# Of files whose names say nothing, in one folder.
_MOST_UNNAMED = 100
# More files than this whose names differ only in their digits are a series, such as one per image.
_LONGEST_SERIES = 20
_SUFFIXES = (*ARRAY_SUFFIXES, *TABLE_SUFFIXES, *FRAME_SUFFIXES)
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_CHECKPOINT_KEY = re.compile(
    r"[./](weight|bias|running_mean)$|(^|/)(state_dict|optimizer|param_groups|model_weights)/"
)
# Quicker than `meaning_of`, for sifting thousands of names.
_NAMED = re.compile(r"(?i)quer|gall|train|test|feat|embed|desc|dist|sim|label|cam|ids|meta|(^|/)[qg](_|f\.)")
_SURELY_LABELS = re.compile(r"(?i)quer|gallery")


class Discovery:
    def __init__(self, root: Path, renames: Mapping[str, str]) -> None:
        self._root, self._renames = root, renames
        # Files that could not be read or placed. They matter only if nothing else is found.
        self.problems: list[InputError] = []
        self.without_labels: list[InputError] = []
        self.unplaced: dict[str, Mapping[str, Array]] = {}
        # Numbered columns in tables of labels. They are the features only if there are no others.
        self._in_tables: list[Piece] = []
        self._arrays = cache(lambda name: read_arrays(root / name))

    def in_folder(self, folder: Folder) -> list[Piece]:
        """Subfolders are searched only for what the folder itself lacks."""
        pieces = self._among(folder.files)
        has_scores = any(map(_is_scores, pieces))
        labelled = {piece.side for piece in pieces if piece.is_labels and not piece.is_vague}
        has_labels = labelled >= set(SIDES) or not labelled.isdisjoint([None, "test"])
        if has_scores and has_labels:
            return pieces
        for subfolder, names in folder.subfolder_files.items():
            nested = self._among(names)
            if not has_scores:
                pieces += [piece for piece in nested if piece.part in SCORES or not has_labels]
            elif _side_of(subfolder) or not any(map(_is_scores, nested)):
                # Labels beside other scores belong to another experiment, such as the one that `fix` wrote.
                pieces += [piece for piece in nested if piece.part not in SCORES and not has_labels]
        return self.with_features_in_tables(pieces)

    def with_features_in_tables(self, pieces: list[Piece]) -> list[Piece]:
        names = set() if any(map(_is_scores, pieces)) else {piece.name for piece in pieces}
        return pieces + list({each.name: each for each in self._in_tables if each.name in names}.values())

    def _among(self, names: list[str]) -> list[Piece]:
        series = defaultdict(list)
        for name in names:
            if name.lower().endswith(_SUFFIXES):
                series[name.translate(_NO_DIGITS)].append(name)
        pieces, unnamed = [], 0
        # Short names that stand alone are the likeliest to have been typed.
        for members in sorted(series.values(), key=lambda members: (len(members), len(members[0]))):
            if unnamed >= _MOST_UNNAMED and not _NAMED.search(members[0]):
                continue
            if len(members) > _LONGEST_SERIES:
                # Two are enough to be named as rivals.
                members = [] if self._is_one_vector(members[0]) else members[:2]
            for name in members:
                meaning = _file_meaning(name)
                unnamed += not (meaning.side or meaning.part)
                found = self._in_any_file(name, meaning)
                pieces += found
                if not found and self._is_checkpoint(name):
                    break
        return sorted(pieces, key=lambda piece: piece.name.partition(":")[0])

    def _in_any_file(self, name: str, meaning: Meaning) -> list[Piece]:
        try:
            # A bundle such as `predictions.npz` is judged by its keys.
            is_known = meaning.part or name.lower().endswith((*TABLE_SUFFIXES, *FRAME_SUFFIXES))
            return [] if is_known and meaning.is_something_else else self.in_file(name)
        except InputError as problem:
            is_needed = (
                meaning.side in SIDES and meaning.part
                if meaning.other_words
                else meaning.side or meaning.part
            )
            if not is_needed:
                self.problems.append(problem)
                return []
            # The file keeps its part, so that the audit stops if it is needed, and only then.
            part = meaning.part or "features"
            return [Piece(meaning.side, part, name, problem.source, partial(_fail, problem))]

    def in_file(self, name: str) -> list[Piece]:
        meaning = _file_meaning(name)
        if name.lower().endswith(TABLE_SUFFIXES):
            return self._in_text(name, meaning)
        if name.lower().endswith(FRAME_SUFFIXES):
            return self._in_frame(name, meaning)
        arrays = self._arrays(name)
        if _is_by_image(arrays):
            return self._by_image(name, meaning.side)
        is_checkpoint = self._is_checkpoint(name)
        keys = [key for key in arrays if not (is_checkpoint and re.search("[./]", key))]
        pieces = [piece for key in keys if (piece := self._in_bundle(name, key, meaning))]
        if is_checkpoint:
            return [piece for piece in pieces if piece.side in SIDES]
        if len(pieces) == 1 and meaning.other_words and pieces[0].side not in SIDES:
            return [replace(pieces[0], is_vague=True)]
        if not pieces:
            self.unplaced[name] = arrays
        return pieces

    def named(self, setting: str, value: str) -> Piece:
        """The piece that a `[paths]` setting names, as "file" or "file:key"."""
        meaning = meaning_of(setting)
        name, _, key = (value, "", "") if os.path.isfile(self._root / value) else value.rpartition(":")
        if not os.path.isfile(self._root / name):
            cause = f"there is no such file, though [paths] gives it as {setting}"
            remedy = "Correct the path; it is relative to the experiment's folder."
            raise InputError(self._root / value, cause, remedy)
        part = "table" if meaning.part is None or setting.endswith("labels") else meaning.part
        if Path(name).suffix.lower() not in ARRAY_SUFFIXES:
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
            raise InputError(self._root / name, cause, f'Name one, as in {setting} = "{name}:KEY".')
        if part == "table":
            part = "image" if holds_images([str(each) for each in arrays[key].flat[:50]]) else "id"
        return self._array_piece(name, key, meaning.side, part)

    def _is_checkpoint(self, name: str) -> bool:
        try:
            return any(map(_CHECKPOINT_KEY.search, self._arrays(name)))
        except InputError:
            return False

    def _is_one_vector(self, name: str) -> bool:
        try:
            arrays = self._arrays(name)
            return len(arrays) == 1 and np.squeeze(next(iter(arrays.values()))).ndim != 2
        except InputError:
            return False

    def _in_bundle(self, name: str, key: str, of_file: Meaning) -> Piece | None:
        meaning, alone = meaning_of(key), len(self._arrays(name)) == 1
        says_enough = bool(meaning.side and meaning.part) or not meaning.other_words
        if meaning.is_something_else or not (alone or says_enough or meaning.part in SCORES):
            return None
        if alone and not (says_enough and (meaning.side or meaning.part)):
            meaning = of_file if of_file.part or meaning.part not in SCORES else meaning
        side = meaning.side or of_file.side
        part = meaning.part or (of_file.part if meaning.side else None)
        if part in (None, "table"):
            if meaning.side is None or meaning.other_words:
                return None
            part = part_by_type(self._arrays(name)[key])
        piece = self._array_piece(name, key, None if part in (*MATRICES, "num_query") else side, str(part))
        is_vague = bool(meaning.other_words)
        return replace(piece, load=partial(self._checked, name, key), is_vague=is_vague)

    def _checked(self, name: str, key: str) -> Array:
        arrays = self._arrays(name)
        if name.lower().endswith(_PICKLES):
            # A bundle that names any code is refused whole, though that entry would never be looked up.
            list(arrays.values())
        return arrays[key]

    def _array_piece(self, name: str, key: str, side: str | None, part: str) -> Piece:
        suffix = f":{key}" if key else ""
        where = f"{self._root / name}{suffix}"
        return Piece(side, part, name + suffix, where, partial(self._arrays(name).__getitem__, key))

    def _by_image(self, name: str, side: str | None) -> list[Piece]:
        """The features and the names of a dict from image name to vector."""
        arrays, where = self._arrays(name), str(self._root / name)

        def stacked() -> Array:
            if len({array.size for array in arrays.values()}) > 1:
                raise InputError(where, "its vectors differ in length", "Save one feature vector per image.")
            return np.stack([array.ravel() for array in arrays.values()])

        names = partial(np.array, list(arrays), dtype=object)
        return [Piece(side, "features", name, where, stacked), Piece(side, "image", name, where, names)]

    def _in_text(self, name: str, meaning: Meaning) -> list[Piece]:
        path, is_list = self._root / name, name.lower().endswith(LIST_SUFFIXES)
        is_vague = bool(meaning.other_words) or not (meaning.side or meaning.part)
        piece = replace(self._text_piece(name, meaning.side, meaning.part or "table"), is_vague=is_vague)
        lines = [] if name.lower().endswith(".xlsx") else first_lines(path)
        if is_list and is_log(lines):
            return []
        if meaning.part not in MATRICES and feature_table(path, self._renames):
            labels, features = (
                replace(self._text_piece(name, meaning.side, part), is_vague=is_vague)
                for part in ("table", "features")
            )
            if meaning.part == "features":
                return [labels, features]
            self._in_tables.append(features)
            return [labels]
        if meaning.part in SCORES:
            return [] if shows_results(lines) else [piece]
        is_plain = not is_vague and (meaning.part or _SURELY_LABELS.search(name))
        is_sides_list = meaning.side and (is_list or meaning.part) and is_numbered_list(lines)
        if not (lines or is_list) or is_plain or is_sides_list or shows_labels(lines, self._renames.values()):
            return [piece]
        if not is_list and not shows_results(lines):
            remedy = 'Name yours under [columns] in reid-audit.toml, as in id = "animal".'
            self.without_labels.append(
                InputError(path, "it has no known column, such as id or image", remedy)
            )
        return []

    def _in_frame(self, name: str, meaning: Meaning) -> list[Piece]:
        is_vague = bool(meaning.other_words) or not (meaning.side or meaning.part)
        # Most JSON files hold settings or results, so their content must show that they are labels.
        is_plain = not is_vague and (name.lower().endswith(ARROW_SUFFIXES) or meaning.side in SIDES)
        if meaning.part in SCORES or not (is_plain or holds_labels(self._root / name, self._renames)):
            return []
        return [replace(self._text_piece(name, meaning.side, meaning.part or "table"), is_vague=is_vague)]

    def _text_piece(self, name: str, side: str | None, part: str) -> Piece:
        path = self._root / name
        # A training list needs only its ids and images, and a file of one column has no use for the rest.
        wanted = ("id", "image") if side == "train" else self._renames
        renames = {
            column: header
            for column, header in self._renames.items()
            if column in wanted and part in ("table", "id", "split", column)
        }

        @cache
        def load() -> Array | Table:
            if part not in MATRICES and (table := feature_table(path, self._renames)):
                return table.features() if part == "features" else table.labels(renames)
            is_numbers = part in SCORES or (part in AXES and shows_only_numbers(first_lines(path)))
            return read_numbers(path) if is_numbers else read_table(path, renames)

        return Piece(side, part, name, str(path), load)


def _is_by_image(arrays: Mapping[str, Array]) -> bool:
    """Whether the keys are image names, or a benchmark's names without their extension."""
    keys = list(arrays)
    return len(keys) > 1 and (
        holds_images(keys) or bool(labels_from_names(np.array(keys[:50], dtype=object)))
    )


def _is_scores(piece: Piece) -> bool:
    return piece.part in SCORES and piece.side != "train" and not (piece.part == "scores" and piece.is_vague)


def _fail(problem: InputError) -> NoReturn:
    raise problem


def _side_of(subfolder: str) -> str | None:
    meaning = meaning_of(subfolder)
    return None if meaning.other_words else meaning.side


def _file_meaning(name: str) -> Meaning:
    """Of a file's name, with the side taken from its subfolder if need be."""
    subfolder, _, file = name.rpartition("/")
    meaning = meaning_of(Path(file).stem)
    if meaning.side or meaning.part in (*MATRICES, "num_query"):
        return meaning
    if file == "globalfeats.npy":
        # Patch-NetVLAD's folders are named after the data set, as in pitts30k_index.
        return replace(meaning, side=meaning_of(name).side)
    return replace(meaning, side=_side_of(subfolder))
