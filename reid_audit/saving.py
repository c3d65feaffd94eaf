"""Writes an experiment in the plain form."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from reid_audit.arrays import Array, Table
from reid_audit.claim import Claim
from reid_audit.csv_text import csv_text
from reid_audit.errors import InputError
from reid_audit.evidence.padding import find_padding
from reid_audit.experiment import SIDES, Experiment, Side
from reid_audit.files import staged
from reid_audit.presets import Declaration
from reid_audit.reading.claim_discovery import CLAIM_FILE
from reid_audit.reading.config import CONFIG_FILE
from reid_audit.reading.loading import load_arrays
from reid_audit.reading.text import read_text
from reid_audit.record import RECORD_FILE, parse_record, record_text
from reid_audit.validation import require_consistent_shapes

Contents = dict[str, Array | str]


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
    `gallery` and `train` take a table or a list of file names. Torch tensors are taken as they are.

    An earlier `save` in the folder is replaced. Other files are replaced only with `overwrite=True`.
    """
    path = Path(folder)
    declaration = Declaration.parse(protocol, "protocol") if protocol else Declaration()
    experiment = load_arrays(arrays, declaration, source="save").experiment
    # Padding is for the audit to report, but any other mismatch is best caught while the arrays are at hand.
    if not any(find_padding(experiment, name) for name in SIDES):
        require_consistent_shapes(experiment)
    further: Contents = {}
    if claim is not None:
        written = {
            name: str(value.item() if hasattr(value, "item") else value) for name, value in claim.items()
        }
        Claim.parse(written, "claim")
        further[CLAIM_FILE] = json.dumps(written, indent=1) + "\n"
    if protocol is not None:
        further[CONFIG_FILE] = f"protocol = {json.dumps(protocol)}\n"
    contents = plain_form(experiment, path, further)

    record = path / RECORD_FILE
    earlier = parse_record(read_text(record), str(record)).files if record.is_file() else []
    # People add their own settings to the config, so it is theirs unless it is unchanged.
    ours = [name for name in earlier if name != CONFIG_FILE or _holds_only_a_protocol(path / name)]
    if not overwrite and (
        foreign := [name for name in contents if name not in (*ours, RECORD_FILE) and (path / name).exists()]
    ):
        remedy = "Save to another folder, or pass overwrite=True."
        raise InputError(path / foreign[0], "it exists, and is not as an earlier save left it", remedy)
    with ExitStack() as stack:
        for name, content in contents.items():
            write_content(stack.enter_context(staged(path / name)), content)
    for name in (set(ours) & _PLAIN_FILES) - contents.keys():
        (path / name).unlink(missing_ok=True)
    return path


_TABLES = ("query", "gallery", "train", "multi_query")
_PLAIN_FILES = {
    *(f"{name}{ending}" for name in _TABLES for ending in (".csv", "_features.npy")),
    *(
        "labels.csv",
        "features.npy",
        "distances.npy",
        "similarities.npy",
        "scores.npy",
        CLAIM_FILE,
        CONFIG_FILE,
    ),
}


def plain_form(experiment: Experiment, folder: Path, further: Contents) -> Contents:
    """The files of an experiment that is to lie in `folder`, by name."""
    sides = {name: side for name in _TABLES if (side := getattr(experiment, name)) is not None}
    tables = {name: _table(side, folder) for name, side in sides.items()}
    contents: Contents = {}
    for name, side in sides.items():
        if experiment.one_set and name == "gallery":
            continue
        alone = experiment.one_set and name == "query"
        contents["labels.csv" if alone else f"{name}.csv"] = csv_text(tables[name], for_reading_back=True)
        if side.features is not None:
            contents["features.npy" if alone else f"{name}_features.npy"] = side.features
    if (matrix := experiment.matrix) is not None:
        kind = {False: "distances", True: "similarities", None: "scores"}[matrix.higher_is_better]
        is_whole = all(picked is None for picked in matrix.picked)
        contents[f"{kind}.npy"] = matrix.values if is_whole else matrix.rows(np.arange(matrix.shape[0]))
    contents |= further
    recorded = {str(name): (tables[name], sides[name].features) for name in SIDES}
    return contents | {RECORD_FILE: record_text(recorded, list(contents))}


def write_content(path: Path, content: Array | str) -> None:
    with path.open("wb") as file:
        if isinstance(content, str):
            file.write(content.encode(errors="replace"))
        else:
            np.save(file, content, allow_pickle=False)


def _table(side: Side, folder: Path) -> Table:
    """With image paths that lead from `folder` to the images, and a row number so that no row is empty."""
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


def _holds_only_a_protocol(path: Path) -> bool:
    text = read_text(path) if path.is_file() else ""
    return text.count("\n") <= 1
