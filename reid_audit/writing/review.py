"""The table in which a user accepts or rejects the suspects of `mislabels`. docs/reference/soundness.md."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import is_image_name
from reid_audit.formats.tables.label_tables import read_table
from reid_audit.model.experiment import SIDES, Experiment, SideName
from reid_audit.model.labels import JUNK_ID, canonical_label
from reid_audit.model.repairs import Change
from reid_audit.pipeline.steps import Audit
from reid_audit.support.arrays import Table
from reid_audit.support.csv_text import csv_text, unguarded

_COLUMNS = ("accept", "kind", "side", "row", "image", "id", "suggested_id", "evidence", "compare_with")
_NEEDED = ("accept", "kind", "side", "row", "id", "suggested_id")
_KINDS = ("wrong id", "one individual", "two individuals")
# A spreadsheet would round a long id, or turn 3-11 into a date. With this in front, an id stays text.
_PREFIX = "id "
_YES, _NO = ("yes", "y", "true", "1", "x", "accept"), ("no", "n", "false", "0", "reject", "?", "")
_WRITE_AGAIN = "Write the table for this experiment with `run --review FILE`."


@dataclass(frozen=True)
class Correction:
    """An accepted line of the table."""

    source: Path
    trial: str
    side: SideName
    row: int
    image: str
    old_id: str
    new_id: str
    # An id without the prefix was typed, so it must be one that the experiment has.
    may_be_new: bool
    is_for_whole_id: bool


def review_text(audits: Sequence[Audit]) -> str:
    """With a byte order mark, without which Excel does not read it as UTF-8."""
    lines = [(audit.name, line) for audit in audits for line in _lines(audit)]
    columns = {name: [line[at] for _, line in lines] for at, name in enumerate(_COLUMNS)}
    trials = {"trial": [name for name, _ in lines]} if len(audits) > 1 else {}
    return "\ufeff" + csv_text(columns | trials)


def _lines(audit: Audit) -> Iterator[tuple[object, ...]]:
    findings = audit.findings.get("mislabels")
    if not findings or findings[0].level in ("skipped", "crashed"):
        remedy = findings[0].message if findings else "Do not leave it out with --select or --ignore."
        raise InputError("--review", "the check mislabels did not run, so there is nothing to list", remedy)
    for each in cast(list[dict[str, Any]], findings[0].details.get("suspects", [])):
        witness = each["compare-with"]
        ids = (_PREFIX + each[key] for key in ("id", "suggested-id"))
        other = witness["image"] or f"{witness['side']} row {witness['row']}"
        yield "", each["kind"], each["side"], each["row"], each["image"], *ids, each["evidence"], other


def is_unmarked_review(path: Path) -> bool:
    """Whether replacing this file loses nothing that the user wrote under `accept` or in a new column."""
    if path.stat().st_size < 200:
        text = path.read_bytes().decode("utf-8-sig", "replace").strip()
        if text.removesuffix(",trial") in ("", ",".join(_COLUMNS)):
            return True
    try:
        table = read_table(path)
    except InputError:
        return False
    marks = (cells for name, cells in table.items() if name not in (*_COLUMNS[1:], "trial"))
    return table.keys() >= set(_NEEDED) and not any(map(any, marks))


def read_corrections(path: Path, encoding: str | None) -> list[Correction]:
    table = {name: unguarded(cells) for name, cells in read_table(path, encoding=encoding).items()}
    if missing := [name for name in _NEEDED if name not in table]:
        raise InputError(path, f"it has no column {missing[0]!r}, so it is no review table", _WRITE_AGAIN)
    accepted = []
    for at, mark in enumerate(table["accept"]):
        if canonical_label(mark.lower()) in _YES:
            accepted.append(_correction(path, table, at))
        elif canonical_label(mark.lower()) not in _NO:
            cause = f"under accept, {mark[:40]!r} is neither yes nor no"
            raise InputError(path, cause, "Write yes or no, or leave the cell empty.")
    if not accepted:
        raise InputError(path, "no correction is accepted in it", "Write yes under accept, and save it.")
    return accepted


def _correction(path: Path, table: Table, at: int) -> Correction:
    line = {name: str(cells[at]) for name, cells in table.items()}
    side, row, kind = line["side"].lower(), canonical_label(line["row"]), line["kind"].lower()
    if side not in SIDES or not (row.isdecimal() and len(row) < 18) or kind not in _KINDS:
        cause = f"the kind, side or row of a line was changed to {f'{kind}, {side}, {row}'[:80]!r}"
        raise InputError(path, cause, "Change only the columns accept and suggested_id.")
    old, new = (_without_prefix(line[name]) for name in ("id", "suggested_id"))
    has_prefix, is_for_whole_id = new != line["suggested_id"], kind == "one individual"
    trial, image = line.get("trial", ""), line.get("image", "")
    return Correction(path, trial, side, int(row), image, old, new, has_prefix, is_for_whole_id)


def _without_prefix(cell: str) -> str:
    return re.sub(r"(?i)^id\s+", "", cell)


def corrected(
    experiment: Experiment, audit: Audit, corrections: Sequence[Correction]
) -> tuple[Experiment, list[Change]]:
    """Every row of an image gets its new id. Ids are joined last, and take their new images along."""
    old = np.concatenate([side.column("id") for _, side in experiment.sides()])
    new, codes, images = old.copy(), experiment.codes("id").both, audit.evidence.copies.first
    # A corrected row spells its id as that id's other rows do.
    spellings = {canonical_label(cell): cell for cell in old} | {JUNK_ID: JUNK_ID}
    decided: dict[tuple[int, bool], str] = {}
    for each in sorted(corrections, key=lambda each: each.is_for_whole_id):
        row, label = _row_of(each, experiment), canonical_label(each.new_id)
        if not label or not (label in spellings or each.may_be_new):
            cause = f"{each.new_id[:40]!r}, for {each.side} row {each.row}, is no id of this experiment"
            raise InputError(
                each.source, cause, 'Write it as in "id 17", which a spreadsheet leaves as it is.'
            )
        if decided.setdefault((images[row], each.is_for_whole_id), label) != label:
            cause = f"{each.side} row {each.row} is accepted twice, with different ids"
            raise InputError(each.source, cause, "Accept only one of those lines.")
        if each.is_for_whole_id:
            rows = np.isin(new, old[codes == codes[row]])
        else:
            rows = (images == images[row]) & (codes == codes[row])
        new[rows] = spellings.setdefault(label, each.new_id)

    changes = []
    for name, ids, before in zip(
        SIDES, *(np.split(each, [len(experiment.query)]) for each in (new, old)), strict=True
    ):
        numbers = experiment.side(name).row_numbers
        if name == "query" or not experiment.one_set:
            changes += [
                Change(name, int(numbers[row]), "relabelled", f"id {before[row]} to {ids[row]}")
                for row in np.flatnonzero(ids != before)
            ]
        experiment = experiment.with_columns(name, {"id": ids})
    return experiment, changes


def _row_of(correction: Correction, experiment: Experiment) -> int:
    """Numbered queries first. The line must still describe that row."""
    side = experiment.side(correction.side)
    for row in np.flatnonzero(side.row_numbers == correction.row):
        image = side.column("image")[row]
        is_same_image = not is_image_name(image) or Path(image).name == Path(correction.image or image).name
        if is_same_image and canonical_label(side.table["id"][row]) == canonical_label(correction.old_id):
            return int(row) + (len(experiment.query) if correction.side == "gallery" else 0)
    described = f"{correction.image or 'an image'} with the id {correction.old_id}"
    cause = f"{correction.side} row {correction.row} of the experiment is not {described[:200]}"
    raise InputError(correction.source, cause, _WRITE_AGAIN)
