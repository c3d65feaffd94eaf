"""Writes an experiment in the plain form."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tomli_w

from reid_audit.catalog.presets import parse_declaration
from reid_audit.errors import InputError
from reid_audit.evidence.padding import find_padding
from reid_audit.formats.text import read_text
from reid_audit.model.claim import Claim, with_curve_as_ranks
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, Side
from reid_audit.model.record import RECORD_FILE, parse_record, record_text
from reid_audit.reading.claim_discovery import CLAIM_FILE
from reid_audit.reading.config import CONFIG_FILE, read_config
from reid_audit.reading.loading import load_arrays
from reid_audit.reading.pieces import to_array
from reid_audit.reading.vocabulary import SCORES
from reid_audit.scoring.predicted import REPEATED, UNKNOWN, PredictedScores
from reid_audit.support.arrays import Array, Table
from reid_audit.support.csv_text import csv_text
from reid_audit.support.files import locked, require_writable, staged
from reid_audit.tasks import task_of
from reid_audit.tasks.validation import require_consistent_shapes
from reid_audit.writing.outputs import require_separate_files

Contents = dict[str, Array | str]

_TABLES = ("query", "gallery", "train", "multi_query")
_PLAIN_FILES = {
    *(f"{name}{ending}" for name in _TABLES for ending in (".csv", "_features.npy")),
    *(f"{name}.npy" for name in SCORES),
    *("labels.csv", "threshold.npy", "positives.npy", "predictions.npy", CLAIM_FILE, CONFIG_FILE),
}


def save(
    folder: str | os.PathLike[str],
    /,
    *,
    claim: Mapping[str, object] | None = None,
    protocol: str | None = None,
    overwrite: bool = False,
    **arrays: Any,
) -> Path:
    """Save features and labels for `reid-audit run`, with hashes that show if rows move later.

    Arrays go by name: `query_features`, `gallery_ids`, `query_cameras`, `query_images`, `distances`, or
    `features`, `ids` and `cameras` with `num_query`; the toolboxes' `qf` and `g_pids` work too. `query`,
    `gallery` and `train` take a table or a list of file names. Torch tensors are taken as they are. For
    places, `predictions` takes each query's ranked gallery rows.

    An earlier `save` in the folder is replaced. A file that it did not write, or that has been changed since,
    is replaced only with `overwrite=True`. Processes that save to one folder at once take turns.
    """
    path = Path(folder)
    declaration = parse_declaration(protocol, "protocol") if protocol else Declaration()
    experiment = load_arrays(arrays, declaration, source="save").experiment
    # The audit reports padding. Any other mismatch is refused now, while the user still has the arrays.
    if not any(find_padding(experiment, name) for name in SIDES):
        require_consistent_shapes(experiment)
    further: Contents = {} if claim is None else {CLAIM_FILE: _claim_text(claim)}
    if experiment.has_predictions:
        further["predictions.npy"] = _ranked_rows(experiment)
    with locked(path):
        untouched = _as_last_saved(path, overwrite)
        # People add their own settings to the config. It stays if it declares the same protocol.
        is_declared = CONFIG_FILE not in untouched and _declares(path / CONFIG_FILE, declaration)
        if protocol and not is_declared:
            further[CONFIG_FILE] = tomli_w.dumps({"protocol": protocol})
        _replace_files(path, plain_form(experiment, path, further), untouched, overwrite)
    return path


def _ranked_rows(experiment: Experiment) -> Array:
    assert experiment.predictions is not None
    lists = PredictedScores(experiment).lists
    # The array has no way to keep the rank of an entry that is no gallery row.
    if np.isin(lists, (UNKNOWN, REPEATED)).any():
        cause = "a list repeats a gallery row, or names an image that is not in the gallery"
        raise InputError(experiment.predictions.source, cause, "List each gallery row at most once.")
    return np.maximum(lists, -1)


def _replace_files(path: Path, contents: Contents, untouched: set[str], overwrite: bool) -> None:
    """No old file is replaced until every new one is complete."""
    for name in () if overwrite else contents.keys() - {RECORD_FILE, *untouched}:
        if os.path.lexists(path / name):
            remedy = "Save to another folder, or pass overwrite=True."
            raise InputError(path / name, "it exists, and is not as an earlier save left it", remedy)
    require_separate_files([path / name for name in contents])
    for name in untouched:
        require_writable(path / name)
    with ExitStack() as stack:
        for name, content in contents.items():
            write_content(stack.enter_context(staged(path / name)), content)
    for name in untouched - contents.keys():
        (path / name).unlink(missing_ok=True)


def _claim_text(claim: Mapping[str, object]) -> str:
    if not isinstance(claim, Mapping):
        raise InputError("claim", "it is not a mapping", 'Write it as {"mAP": 72.3, "rank-1": 88.1}.')
    # A NumPy or torch number was computed, not rounded: its 0.5 is 0.500000.
    written = {
        name: f"{np.ravel(to_array(value, 'claim'))[0]:.6f}" if _is_computed(value) else str(value)
        for name, value in with_curve_as_ranks({str(name): each for name, each in claim.items()}).items()
    }
    Claim.parse(written, "claim")
    return json.dumps(written, indent=1) + "\n"


def _is_computed(value: object) -> bool:
    array = to_array(value, "claim") if hasattr(value, "dtype") else np.empty(0)
    return array.size == 1 and array.dtype.kind == "f"


def _declares(config: Path, declaration: Declaration) -> bool:
    try:
        return read_config(config).settings.declaration == declaration
    except InputError:
        return False


def _as_last_saved(folder: Path, overwrite: bool) -> set[str]:
    """The files that an earlier `save` wrote and nobody has changed since."""
    try:
        record = folder / RECORD_FILE
        recorded = parse_record(read_text(record), record).files if os.path.lexists(record) else {}
    except InputError:
        if overwrite:
            return set()
        raise
    untouched = set()
    for name in _PLAIN_FILES & recorded.keys():
        with suppress(OSError), (folder / name).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == recorded[name]:
                untouched.add(name)
    return untouched


def plain_form(experiment: Experiment, folder: Path, further: Contents) -> Contents:
    """The files of an experiment that is to lie in `folder`, by name."""
    sides = {name: side for name in _TABLES if (side := getattr(experiment, name)) is not None}
    tables = {name: _table(side, folder) for name, side in sides.items()}
    contents: Contents = {}
    for name, side in sides.items():
        if experiment.one_set and name == "gallery":
            continue
        alone = experiment.one_set and name == "query"
        if tables[name].keys() != {"row"} or experiment.has_predictions:
            contents["labels.csv" if alone else f"{name}.csv"] = csv_text(tables[name], for_reading_back=True)
        if side.features is not None:
            contents["features.npy" if alone else f"{name}_features.npy"] = side.features
    if (matrix := experiment.matrix) is not None:
        kind = {False: "distances", True: "similarities", None: "scores"}[matrix.higher_is_better]
        is_whole = all(picked is None for picked in matrix.picked)
        contents[f"{kind}.npy"] = matrix.values if is_whole else matrix.rows(np.arange(matrix.shape[0]))
    contents |= {**task_of(experiment).ground_truth_arrays(experiment), **further}
    recorded = {str(name): (tables[name], sides[name].features) for name in SIDES}
    return contents | {
        RECORD_FILE: record_text(recorded, {name: _sha256(content) for name, content in contents.items()})
    }


def write_content(path: Path, content: Array | str) -> None:
    with path.open("wb") as file:
        _write(file.write, content)


def _write(write: Callable[[bytes], object], content: Array | str) -> None:
    if isinstance(content, str):
        write(content.encode(errors="replace"))
    else:
        # Given a real file, NumPy bypasses Python's `write`, and loses the cause of a failure such as a full
        # disk.
        np.save(SimpleNamespace(write=write), content, allow_pickle=False)


def _sha256(content: Array | str) -> str:
    digest = hashlib.sha256()
    _write(digest.update, content)
    return digest.hexdigest()


def _table(side: Side, folder: Path) -> Table:
    """The table to save. Image paths start at `folder`, and row numbers are added if a row is all blank."""
    table = {
        name: cells for name, cells in side.table.items() if name not in ("split", "is_query", "is_gallery")
    }
    if side.folder is not None:
        root, target = os.path.realpath(side.folder), Path(os.path.realpath(folder))
        paths = (Path(root, name) if name else None for name in table["image"])
        cells = [
            ""
            if path is None
            else (path.relative_to(target) if path.is_relative_to(target) else path).as_posix()
            for path in paths
        ]
        table["image"] = np.array(cells, dtype=object)
    if not np.any([cells != "" for cells in table.values()], axis=0).all():
        table["row"] = np.arange(len(side)).astype(str).astype(object)
    return table
