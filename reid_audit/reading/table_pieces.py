"""The pieces in a file that is a table: as text, as a workbook, or in JSON, Parquet or Feather."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.arrays import NamedMatrix, read_matrix
from reid_audit.formats.tables.feature_tables import feature_table
from reid_audit.formats.tables.frames import ARROW_SUFFIXES, frame_vectors
from reid_audit.formats.tables.label_tables import further_sheets, holds_labels, read_table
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
from reid_audit.model.experiment import SIDES
from reid_audit.reading.pieces import MAYBE_FEATURES, OTHER, Piece
from reid_audit.reading.vocabulary import AXES, MATRICES, SCORES, Meaning, column_name, meaning_of
from reid_audit.support.arrays import Array, Table

# A larger table that shows no labels is listed as unused, without being read.
_MOST_OTHER_BYTES = 32 * 2**20
_SURELY_LABELS = re.compile(r"(?i)quer|gallery|database")


class TableReader:
    """`renames` maps a part to the user's header."""

    def __init__(self, root: Path, renames: Mapping[str, str], encoding: str | None) -> None:
        self._root, self._renames, self._encoding = root, renames, encoding

    def in_text(self, name: str, meaning: Meaning) -> list[Piece]:
        path, is_list = self._root / name, name.lower().endswith(LIST_SUFFIXES)

        def piece(part: str) -> Piece:
            return replace(self.piece(name, meaning.side, part), is_vague=meaning.is_vague)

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

    def in_further_sheets(self, name: str, side: str | None) -> list[Piece]:
        if not name.lower().endswith(".xlsx"):
            return []
        try:
            sheets = further_sheets(self._root / name, self._renames)
        except InputError:
            # The workbook's own piece reports it.
            return []
        return [
            Piece(side, OTHER, f"{name}:{title}", f"{self._root / name}:{title}", load, column_name(title))
            for title, load in sheets.items()
        ]

    def in_frame(self, name: str, meaning: Meaning) -> list[Piece]:
        is_arrow = name.lower().endswith(ARROW_SUFFIXES)
        if meaning.part in SCORES:
            if not (vectors := self.vectors(name, meaning.side)):
                return [self.piece(name, meaning.side, OTHER)] if is_arrow else []
            labels = self.piece(name, meaning.side, "table")
            return [labels, *vectors] if labels.columns_if_any else vectors
        if meaning.part == "positives":
            return [self.piece(name, meaning.side, "positives")]
        # Most JSON files hold settings or results, so their content must show that they are labels.
        is_plain = not meaning.is_vague and (is_arrow or meaning.side in SIDES)
        if is_plain or holds_labels(self._root / name, self._renames, self._encoding):
            labels = self.piece(name, meaning.side, meaning.part or "table")
            return [replace(labels, is_vague=meaning.is_vague), *self.vectors(name, meaning.side)]
        return [self.piece(name, meaning.side, OTHER)] if is_arrow or meaning.names_labels else []

    def vectors(self, name: str, side: str | None) -> list[Piece]:
        """A table's columns of vectors. The only one, or one that is named so, may be the features."""
        try:
            columns = frame_vectors(self._root / name, Headers.of(self._renames), self._encoding)
        except InputError:
            return []
        pieces = []
        for header, load in columns.items():
            meaning = meaning_of(header)
            is_likely = (meaning.part == "features" or len(columns) == 1) and not meaning.is_something_else
            part = MAYBE_FEATURES if is_likely else OTHER
            pieces.append(
                Piece(side, part, f"{name}:{header}", f"{self._root / name}:{header}", load, header)
            )
        return pieces

    def piece(self, name: str, side: str | None, part: str) -> Piece:
        path = self._root / name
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
