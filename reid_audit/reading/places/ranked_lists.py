"""Ranked lists in the place of scores, as a two-stage method gives them: in text, or as gallery rows."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES, read_arrays
from reid_audit.formats.tables.frames import FRAME_SUFFIXES
from reid_audit.model.experiment import Experiment
from reid_audit.model.image_keys import image_keys, keys_of_names
from reid_audit.model.places import PredictionLine, Predictions
from reid_audit.reading.pieces import OTHER, Piece, to_array
from reid_audit.reading.places.index_lists import is_matlab
from reid_audit.reading.places.prediction_file import read_predictions
from reid_audit.support.arrays import Array, Ints

# The words by which an array of ranked gallery rows is known.
_NAMES = {"pred", "preds", "prediction", "predictions", "ranked", "ranking", "rankings", "reranked", "topk"}
_NAMES_ALONE = {"indices", "ranks"}
# An array that ranks the whole gallery is read only this far.
_DEEPEST = 1000
_MOSTLY = 0.9
_ROWS = "Save one row for each query, with the numbers of its best gallery rows, best first."


@dataclass(frozen=True, eq=False)
class RankedRows:
    """Gallery rows for each query, best first. A negative number fills a short list."""

    source: str
    rows: Ints


RankedLists = Predictions | RankedRows


def read_ranked_lists(given: object, encoding: str | None = None) -> RankedLists:
    """From the path of a text or array file, or from an array."""
    if not isinstance(given, str | os.PathLike):
        return _ranked_rows(given, "predictions")
    path = Path(given)
    file, _, key = str(path).rpartition(":")
    if not path.is_file() and Path(file).suffix.lower() in ARRAY_SUFFIXES and key in read_arrays(Path(file)):
        return _ranked_rows(read_arrays(Path(file))[key], str(path))
    if path.suffix.lower() in FRAME_SUFFIXES:
        raise InputError(
            path, "ranked lists are read from text or from an array, not from this format", _ROWS
        )
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return read_predictions(path, encoding)
    arrays = read_arrays(path)
    names = [name for name in arrays if len(arrays) == 1 or _names_lists(name.lower().replace("/", "_"))]
    if len(names) != 1:
        cause = f"none of its arrays, or several, could be the ranked lists: {', '.join(list(arrays)[:12])}"
        raise InputError(path, cause, "Save them alone in a .npy file.")
    return _ranked_rows(arrays[names[0]], str(path))


def _as_rectangle(given: object) -> Array:
    is_ragged = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    if not is_ragged:
        return to_array(given, "predictions")
    lists = [to_array(each, "predictions") for each in given]  # type: ignore[attr-defined]
    if any(each.ndim > 1 for each in lists):
        # One array for each batch.
        return to_array(lists, "predictions")
    if not lists or any(each.dtype.kind not in "iuf" for each in lists):
        raise InputError("predictions", "the ranked lists are empty, or are not row numbers", _ROWS)
    width = max(each.size for each in lists)
    return np.stack([np.append(each, np.full(width - each.size, -1)) for each in lists])


def _ranked_rows(given: object, source: str) -> RankedRows:
    array = _as_rectangle(given)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size or array.dtype.kind not in "iuf":
        raise InputError(source, f"the ranked lists have shape {array.shape} and type {array.dtype}", _ROWS)
    if array.dtype.kind == "f" and (np.nan_to_num(array[:, :_DEEPEST], nan=0.5, posinf=0.5) % 1).any():
        raise InputError(source, "the ranked lists hold numbers that are not whole", _ROWS)
    return RankedRows(source, array)


def could_be_ranked_rows(piece: Piece) -> bool:
    if piece.part not in (OTHER, "rows") or not piece.is_array_file or not _names_lists(piece.column):
        return False
    array = None if piece.problem else piece.load()
    return isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype.kind in "iu"


def _names_lists(name: str) -> bool:
    return name in _NAMES_ALONE or not _NAMES.isdisjoint(name.replace("top_k", "topk").split("_"))


def listed_sizes(lists: RankedLists) -> tuple[int, int]:
    """The fewest queries and gallery rows that the lists need, if they give rows by number; else zeros."""
    if isinstance(lists, RankedRows):
        return len(lists.rows), int(lists.rows[:, :_DEEPEST].max()) + 1
    entries = {entry for line in lists.lines for entry in line.entries}
    if not all(map(str.isdecimal, entries)):
        return 0, 0
    return len(lists.lines), max(map(int, entries)) + 1


def with_ranked_lists(experiment: Experiment, lists: RankedLists, first_row: str) -> Experiment:
    """The lists take the place of any other scores, and name each image by its key."""
    if isinstance(lists, Predictions) and (rows := _array_in_text(experiment, lists)) is not None:
        lists = RankedRows(lists.source, rows)
    if isinstance(lists, RankedRows):
        lines = _of_rows(experiment, lists, first_row)
    else:
        lines = _of_names(experiment, lists)
    if experiment.has_features:
        note = f"The ranked lists in {Path(lists.source).name} were scored, and not the descriptors."
        experiment = experiment.with_places(note)
    query, gallery = (replace(side, features=None) for _, side in experiment.sides())
    predictions = Predictions(lists.source, lines)
    return replace(experiment, query=query, gallery=gallery, matrix=None, predictions=predictions)


def _array_in_text(experiment: Experiment, lists: Predictions) -> Ints | None:
    """The rows that `np.savetxt` wrote: one line for each query, which does not begin with its number."""
    lines, size = lists.lines, len(experiment.query)
    firsts = {line.query for line in lines}
    is_rectangle = len(lines) == size and len({len(line.entries) for line in lines}) == 1
    if not is_rectangle or len(firsts.intersection(image_keys(experiment.query))) > _MOSTLY * size:
        return None
    try:
        rows = np.array([[line.query, *line.entries] for line in lines], dtype=np.float64)
    except ValueError:
        return None
    is_rows = (rows <= len(experiment.gallery)).all() and (rows >= -1).all() and not (rows % 1).any()
    return rows.astype(np.int64) if is_rows and (np.diff(rows[:, 0]) != 1).any() else None


def _of_names(experiment: Experiment, lists: Predictions) -> list[PredictionLine]:
    queries = keys_of_names(experiment.query, {line.query for line in lists.lines})
    gallery = keys_of_names(experiment.gallery, {entry for line in lists.lines for entry in line.entries})
    return [
        PredictionLine(line.number, queries[line.query], [gallery[entry] for entry in line.entries])
        for line in lists.lines
    ]


def _of_rows(experiment: Experiment, lists: RankedRows, first_row: str) -> list[PredictionLine]:
    queries, size = image_keys(experiment.query), len(experiment.gallery)
    rows = lists.rows.T if len(lists.rows) != len(queries) == lists.rows.shape[1] else lists.rows
    if len(rows) != len(queries):
        cause = f"it holds lists for {len(rows):,} queries, but there are {len(queries):,}"
        raise InputError(lists.source, cause, _ROWS)
    rows = rows[:, :_DEEPEST].astype(np.int64)
    # Only rows that count from 1, as MATLAB's do, name the gallery's size and never 0.
    if rows.all() and (rows.max() == size or is_matlab(lists.source)):
        if rows.max() < size and first_row == "auto":
            cause = "it may count gallery rows from 0, or from 1, as MATLAB does"
            raise InputError(lists.source, cause, "Say which, with --first-row 0 or --first-row 1.")
        rows -= rows.max() == size or first_row == "1"
    if rows.max() >= size:
        cause = f"it names gallery row {rows.max():,}, but the gallery has {size:,} rows"
        remedy = "Count the gallery's rows alone, from 0, and give the labels of this split."
        raise InputError(lists.source, cause, remedy)
    gallery = np.array(image_keys(experiment.gallery), dtype=object)
    return [
        PredictionLine(number, query, gallery[listed[listed >= 0]].tolist())
        for number, (query, listed) in enumerate(zip(queries, rows, strict=True), 1)
    ]
