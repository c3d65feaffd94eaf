"""Moves what was recorded out of the spool, into plain folders."""

import json
import os
import re
import shutil
from collections import Counter
from contextlib import chdir
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tomli_w

from reid_audit.capturing.calls import Call, Event, source_line
from reid_audit.capturing.results import CapturedResult, Series
from reid_audit.catalog.presets import PRESETS
from reid_audit.guest.recording.saving import ARGUMENTS_FILE, ARRAYS_FILE
from reid_audit.guest.recording.snapshot import LABELS_FILE
from reid_audit.model.experiment import SIDES
from reid_audit.reading.capture_note import NOTE_FILE, CaptureNote
from reid_audit.reading.claim_discovery import CLAIM_FILE
from reid_audit.reading.config import CONFIG_FILE
from reid_audit.support.csv_text import csv_text
from reid_audit.support.files import staged
from reid_audit.support.ragged import padded_rows
from reid_audit.support.wording import count as counted
from reid_audit.writing.saving import save

# An evaluator that is named after one of these, as `eval_sysu` is, means to follow its rules.
_BENCHMARKS = ("sysu", "regdb", "llcm")
_CLOTHES_MODES = {"cc": "clothes-changing", "sc": "same-clothes"}


class FolderWriter:
    def __init__(self, spool: Path, out: Path, results: list[CapturedResult]) -> None:
        self._spool, self._out = spool, out
        self._uses = Counter(series.last.folder for result in results for series in result.trials)

    def write(self, result: CapturedResult) -> Path:
        target = free_path(self._out / result.name)
        with staged(target) as draft:
            numbers = [series.last.trial for series in result.trials]
            are_numbered = None not in numbers and len(set(numbers)) == len(numbers)
            for at, series in enumerate(result.trials):
                name = f"trial{numbers[at] if are_numbered else at}" if len(result.trials) > 1 else ""
                self._write_series(series, draft / name)
        return target

    def _write_series(self, series: Series, folder: Path) -> None:
        call, source = series.last, self._spool / series.last.folder
        folder.mkdir(parents=True)
        labels = json.loads((source / LABELS_FILE).read_bytes())
        tables = {str(side): labels[side] for side in SIDES if labels[side]}
        arrays = {name: name for name in call.scores}
        if _is_one_set(call, labels):
            tables, arrays = {"labels": labels["query"]}, {"query_features": "features"}
        texts = {f"{name}.csv": csv_text(table, for_reading_back=True) for name, table in tables.items()}
        if labels["positives"] is not None:
            lists = labels["positives"]
            padded = padded_rows(np.concatenate(lists), np.array([len(each) for each in lists]))
            np.save(folder / "positives.npy", padded.astype(np.int32))
        if call.figures:
            texts[CLAIM_FILE] = json.dumps(series.epochs[-1], indent=1) + "\n"
        declared = {"preset": _preset(call, labels), "metric": call.metric}
        if any(declared.values()):
            texts[CONFIG_FILE] = tomli_w.dumps(
                {"protocol": {key: each for key, each in declared.items() if each}}
            )
        texts[NOTE_FILE] = _note(series).text()
        for name, text in texts.items():
            (folder / name).write_bytes(text.encode(errors="replace"))
        self._uses[call.folder] -= 1
        for name, final_name in arrays.items():
            # The spool lies in the output folder, so a move copies nothing.
            transfer = shutil.copyfile if self._uses[call.folder] else os.replace
            transfer(source / f"{name}.npy", folder / f"{final_name}.npy")


def free_path(wanted: Path, suffix: str = "") -> Path:
    """The first of name, name-2, name-3 and so on that does not exist."""
    names = chain([wanted.name], (f"{wanted.name}-{number}" for number in count(2)))
    paths = (wanted.with_name(name + suffix) for name in names)
    return next(path for path in paths if not os.path.lexists(path))


def _is_one_set(call: Call, labels: dict[str, Any]) -> bool:
    """Whether the same images stand on both sides, so that each query must be left out of its own list."""
    has_same_features = len(call.scores) == 2 and len(set(call.scores.values())) == 1
    return has_same_features and labels["positives"] is None and labels["query"] == labels["gallery"]


def _preset(call: Call, labels: dict[str, Any]) -> str | None:
    if "clothes" in labels["query"]:
        modes = (_CLOTHES_MODES.get(str(value).lower()) for value in call.setting.values())
        return next(filter(None, modes), None)
    words = re.findall(r"[a-z]+", f"{call.function} {call.within}".lower())
    return next((name for name in _BENCHMARKS if name in words and name in PRESETS), None)


def _note(series: Series) -> CaptureNote:
    call, remarks = series.last, []
    if call.per_query:
        remarks.append("It takes one query at a time, so the claim is the mean of what it returned.")
    if call.within:
        remarks.append(f"It ran inside {call.within}, and what that made of the figures was not checked.")
    if call.raised:
        remarks.append(f"It raised {call.raised}, so there is no claim.")
    elif call.unnamed:
        remarks.append(
            f"It returned {counted(call.unnamed, 'number')} of unknown meaning; --claim names figures."
        )
    elif not call.figures:
        remarks.append("It returned no figures; give those that it printed with --claim.")
    if "query_features" not in call.scores:
        remarks.append("No features nearby give its matrix, so the matrix was saved.")
    evaluators = [each.last.evaluator for each in (series.partner, series) if each]
    return CaptureNote(evaluators, source_line(*call.chain[0]), call.setting, series.epochs, remarks)


def finish_save(event: Event, spool: Path) -> None:
    """Makes the call of `save` that the stand-in module recorded."""
    source = (spool / event["arguments"]).absolute()
    with (source / ARRAYS_FILE).open("rb") as arrays:
        arguments = _restored(json.loads((source / ARGUMENTS_FILE).read_bytes()), arrays)
    # Image paths are relative to the program's current folder.
    with chdir(event["cwd"] if os.path.isdir(event["cwd"]) else "."):
        save(event["folder"], **arguments)


def _restored(plain: Any, arrays: BinaryIO) -> Any:
    if isinstance(plain, list):
        return [_restored(each, arrays) for each in plain]
    if not isinstance(plain, dict):
        return plain
    if "items" in plain:
        return {name: _restored(each, arrays) for name, each in plain["items"].items()}
    arrays.seek(plain["offset"])
    return np.load(arrays)
