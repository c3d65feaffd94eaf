"""Finds the pieces of an experiment among a folder's files, and applies what the user chose."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES
from reid_audit.formats.tables.frames import ARROW_SUFFIXES, FRAME_SUFFIXES
from reid_audit.formats.tables.label_tables import TABLE_SUFFIXES
from reid_audit.formats.text import first_bytes
from reid_audit.model.experiment import SIDES
from reid_audit.reading.folder import Folder
from reid_audit.reading.piece_reader import UNREAD_SUFFIXES, PieceReader, file_meaning, side_of_folder
from reid_audit.reading.pieces import MAYBE_FEATURES, OTHER, Piece
from reid_audit.reading.vocabulary import GROUND_TRUTH, MATRICES, SCORES, Meaning, column_name

# In one folder, at most this many files whose names say nothing are opened.
_MOST_UNNAMED = 100
# More files than this whose names differ only in their digits are a series, such as one per image.
_LONGEST_SERIES = 20
_SUFFIXES = (*ARRAY_SUFFIXES, *TABLE_SUFFIXES, *FRAME_SUFFIXES)
# A file of these kinds is a table of labels if its content says so, whatever its name.
_TABLES = (".csv", ".tsv", *ARROW_SUFFIXES)
_NO_DIGITS = str.maketrans("", "", "0123456789")
# Quicker than `meaning_of`, for sifting thousands of names.
_NAMED = re.compile(r"(?i)quer|gall|train|test|feat|embed|desc|dist|sim|label|cam|ids|meta|(^|/)[qg](_|f\.)")


@dataclass(frozen=True)
class FoundPieces:
    pieces: list[Piece]
    # The pieces that are not used, because the user chose others under `[paths]`.
    displaced: list[Piece]


def find_pieces(reader: PieceReader, folder: Folder, paths: Mapping[str, str | int]) -> FoundPieces:
    """`paths` holds the `[paths]` settings that name files."""
    chosen = [
        replace(reader.named(setting, value), is_chosen=True)
        for setting, value in paths.items()
        if setting != "bundle"
    ]
    if "bundle" in paths:
        found = _with_bundle(reader, folder, str(paths["bundle"]))
    else:
        found = _in_folder(reader, folder)
    found += _shared_by_trials(reader, folder, found)
    pieces, displaced = chosen.copy(), []
    for piece in found:
        if not any(_displaces(each, piece) for each in chosen):
            pieces.append(piece)
        elif piece.part == "id" and piece.is_vague and all(each.name != piece.name for each in chosen):
            # `query_sensor_ids` are not the ids then, but may be another column.
            pieces.append(replace(piece, part=OTHER))
        else:
            displaced.append(piece)
    return FoundPieces(pieces, displaced)


def holds_scores(folder: Folder) -> bool:
    return any(map(_is_scores, _with_likely_features(_in_files(PieceReader(folder.path, {}), folder.files))))


def _shared_by_trials(reader: PieceReader, folder: Folder, own: list[Piece]) -> list[Piece]:
    """The files of all trials add what this one lacks, such as the queries."""
    scored = {piece.side for piece in own if _is_scores(piece)}
    labelled = {piece.side for piece in own if piece.is_labels}

    def is_lacking(piece: Piece) -> bool:
        if piece.part in GROUND_TRUTH:
            return all(each.part != piece.part for each in own)
        given = scored if piece.part in SCORES else labelled
        return piece.side in SIDES and given.isdisjoint([piece.side, None, "test"])

    taken = list(filter(is_lacking, _with_likely_features(_in_files(reader, folder.shared))))
    files = {piece.file for piece in taken}
    return taken + _named_labels(reader, [name for name in folder.shared if name not in files])


def _in_folder(reader: PieceReader, folder: Folder) -> list[Piece]:
    """Subfolders are searched only for what the folder itself lacks."""
    pieces = _in_files(reader, folder.files)
    has_scores = any(map(_is_scores, pieces))
    labelled = {piece.side for piece in pieces if piece.is_labels and not piece.is_vague}
    has_labels = labelled >= set(SIDES) or not labelled.isdisjoint([None, "test"])
    if has_scores and has_labels:
        return _with_likely_features(pieces) + _labels_in_subfolders(reader, folder)
    for subfolder, names in folder.subfolder_files.items():
        nested = _in_files(reader, names)
        if not has_scores:
            pieces += [piece for piece in nested if piece.part in (*SCORES, OTHER) or not has_labels]
        elif side_of_folder(subfolder) or not any(map(_is_scores, nested)):
            # Labels beside other scores belong to another experiment, such as the one that `fix` wrote.
            pieces += [piece for piece in nested if piece.part not in SCORES]
    return _with_likely_features(pieces)


def _labels_in_subfolders(reader: PieceReader, folder: Folder) -> list[Piece]:
    """The label files in subfolders. A subfolder with scores is another experiment, and is left out."""
    return [
        piece
        for names in folder.subfolder_files.values()
        if not any(file_meaning(name).part in SCORES for name in names if name.lower().endswith(_SUFFIXES))
        for piece in _named_labels(reader, names)
    ]


def _named_labels(reader: PieceReader, names: list[str]) -> list[Piece]:
    """Label files that are not needed. They get no part, but are listed as unused."""
    named = [name for name in names if name.lower().endswith(_SUFFIXES) and file_meaning(name).names_labels]
    tables = [name for name in names if name.lower().endswith(_TABLES) and name not in named]
    pieces = _in_files(reader, named)
    pieces += [piece for piece in _in_files(reader, tables) if piece.is_labels and piece.side != "train"]
    return [] if any(map(_is_scores, pieces)) else [replace(piece, part=OTHER) for piece in pieces]


def _with_bundle(reader: PieceReader, folder: Folder, name: str) -> list[Piece]:
    """The bundle's pieces. The folder adds only kinds that it lacks, so that two runs are never mixed."""
    own = [replace(piece, is_vague=False) for piece in _with_likely_features(reader.pieces(name))]
    has_scores, has_labels = any(each.part in SCORES for each in own), any(each.is_labels for each in own)
    if all(each.part == OTHER for each in own):
        return own
    if has_scores and has_labels:
        has_cameras = any(each.part in ("camera", "image", "table") for each in own)
        beside = [] if has_cameras else [each for each in folder.files if each != name]
        return own + _named_labels(reader, beside)
    return own + [
        piece
        for piece in _in_folder(reader, folder)
        if not (has_scores if piece.part in SCORES else has_labels) and piece.file != name
    ]


def _with_likely_features(pieces: list[Piece]) -> list[Piece]:
    """Doubtful features are used as features only for a side that has no other scores."""
    scored = {piece.side for piece in pieces if _is_scores(piece)}
    lacking = set() if scored & {None, "test"} else set(SIDES) - scored
    return [
        replace(piece, part="features")
        if piece.part == MAYBE_FEATURES and (not scored or piece.side in lacking)
        else piece
        for piece in pieces
    ]


def _in_files(reader: PieceReader, names: list[str]) -> list[Piece]:
    series = defaultdict(list)
    for name in names:
        # Most .db files are databases or thumbnails.
        if name.lower().endswith(".db") and not first_bytes(reader.root / name).startswith(b"MATLAB"):
            continue
        is_unread = name.lower().endswith(UNREAD_SUFFIXES)
        if name.lower().endswith(_SUFFIXES) or (is_unread and file_meaning(name).names_labels):
            series[name.translate(_NO_DIGITS)].append(name)
    pieces, unnamed = [], 0
    # Short names that are in no series come first, since a person probably chose them.
    for members in sorted(series.values(), key=lambda members: (len(members), len(members[0]))):
        if unnamed >= _MOST_UNNAMED and not _NAMED.search(members[0]):
            # It is not opened, and is listed as unused.
            pieces.append(Piece(None, OTHER, members[0], members[0], dict))
            continue
        if len(members) > _LONGEST_SERIES:
            # Two of the series are enough for the error that says that they compete.
            members = [] if reader.is_one_vector(members[0]) else members[:2]
        for name in members:
            meaning = file_meaning(name)
            unnamed += not (meaning.side or meaning.part)
            found = _in_file(reader, name, meaning)
            pieces += found
            if not found and reader.is_checkpoint(name):
                break
    return sorted(pieces, key=lambda piece: piece.file)


def _in_file(reader: PieceReader, name: str, meaning: Meaning) -> list[Piece]:
    is_table = name.lower().endswith((*TABLE_SUFFIXES, *FRAME_SUFFIXES))
    if is_table and meaning.is_output:
        return []
    # A bundle such as `predictions.npz` is judged by its keys.
    has_no_part = meaning.is_something_else and (meaning.part or is_table)
    try:
        pieces = reader.pieces(name)
    except InputError as problem:
        is_needed = (
            meaning.side in SIDES and meaning.part if meaning.other_words else meaning.side or meaning.part
        )
        # The unreadable file keeps its part. The audit then stops only if that part is needed.
        part = (meaning.part or "features") if is_needed and name.lower().endswith(_SUFFIXES) else OTHER
        column = column_name(Path(name).stem)
        pieces = [Piece(meaning.side, part, name, problem.source, partial(_fail, problem), column)]
    return [replace(piece, part=OTHER) for piece in pieces] if has_no_part else pieces


def _is_scores(piece: Piece) -> bool:
    return piece.part in SCORES and piece.side != "train" and not (piece.part == "scores" and piece.is_vague)


def _fail(problem: InputError) -> NoReturn:
    raise problem


def _displaces(chosen: Piece, found: Piece) -> bool:
    if chosen.name == found.name and (chosen.is_labels == found.is_labels or found.part == OTHER):
        return True
    if found.part == "id" and chosen.part == "table" and found.is_table_file:
        found = replace(found, part="table")
    if chosen.part in MATRICES:
        return found.part in MATRICES
    if chosen.side is None and found.side in SIDES:
        # A choice for the whole set also displaces the sides' own, but not the training list.
        return chosen.part == found.part == "features" or (chosen.part == "table" and found.is_labels)
    return (
        chosen.side in (found.side, None if found.side == "test" else found.side)
        and chosen.part == found.part
    )
