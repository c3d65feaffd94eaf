"""Writes a repaired experiment, with a list of every row that was dropped or moved."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.formats.tables.columns import bare_header
from reid_audit.images.masks import FULL, VISIBLE, mask_path
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Finding, Status
from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import Change, Repair, StrictRule
from reid_audit.model.settings import Gate, Limits
from reid_audit.model.times import TimeKind
from reid_audit.pipeline.steps import Audit
from reid_audit.pipeline.strict import Strict
from reid_audit.reading.config import CONFIG_FILE
from reid_audit.reading.config_search import CHANGES_FILE
from reid_audit.reading.places.prediction_file import predictions_text
from reid_audit.scoring.pooling import normalised
from reid_audit.scoring.predicted import unit_keys
from reid_audit.scoring.top_lists import top_lists
from reid_audit.support.arrays import Ints
from reid_audit.support.choices import choose
from reid_audit.support.csv_text import csv_text
from reid_audit.support.files import staged
from reid_audit.support.wording import count
from reid_audit.tasks import truth_of
from reid_audit.writing.requery import requeried
from reid_audit.writing.review import Correction, corrected
from reid_audit.writing.saving import Contents, plain_form, write_content

PREDICTIONS_FILE = "predictions.csv"


@dataclass(frozen=True)
class Fixed:
    # What was done, in a few words each.
    summary: list[str]
    # Each change with its reason.
    changes: list[tuple[Change, str]]
    # The errors that remain, and with --strict the warnings.
    unrepaired: list[str]


def require_new_folder(out: Path) -> None:
    if out.is_symlink() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(
            out, "it exists, and fix never overwrites", "Choose a new or empty folder for --out."
        )


def write_fixed(
    audits: Sequence[Audit], out: Path, strict: bool, requery: bool, corrections: Sequence[Correction] = ()
) -> Fixed:
    """Each trial goes into a subfolder of its own name."""
    require_new_folder(out)
    for each in corrections:
        choose(each.trial, [audit.name for audit in audits], "trial", str(each.source))
    contents: Contents = {}
    whole = Fixed([], [], [])
    for audit in audits:
        accepted = [each for each in corrections if each.trial == audit.name]
        own, fixed = _repaired_files(audit, out / audit.name, strict, requery, accepted)
        contents |= {Path(audit.name, name).as_posix(): content for name, content in own.items()}
        prefix = f"{audit.name}, " if audit.name else ""
        whole.summary.extend(prefix + line for line in fixed.summary)
        whole.changes.extend((change, prefix + reason) for change, reason in fixed.changes)
        whole.unrepaired.extend(prefix + line for line in fixed.unrepaired)
    _write_folder(out, contents)
    return whole


def _repaired_files(
    audit: Audit, out: Path, strict: bool, requery: bool, corrections: Sequence[Correction]
) -> tuple[Contents, Fixed]:
    experiment, protocol = _with_mask_paths(_with_plain_times(audit.repaired)), audit.evidence.protocol
    settings = _settings_to_keep(audit)
    summary, unrepaired = [], []
    changes: list[tuple[Change, str]] = []
    # Query expansion averages the raw features, so there lengths matter even under cosine.
    ignores_lengths = protocol.metric == "cosine" and not protocol.query_expansion
    for check_id, finding in ((id, each) for id, found in audit.findings.items() for each in found):
        if isinstance(finding.fix, Repair):
            summary += [f"{check_id}: {finding.message}"] if finding.level != Status.PASS else []
            changes += [(change, check_id) for change in finding.fix.changes or _rows_of(finding)]
        elif finding.level == Status.ERROR and check_id == "normalization" and ignores_lengths:
            # Cosine hid the mismatch from the audit, but the next evaluator may not use it.
            experiment = normalised(experiment)
            summary.append("normalization: both sides were normalised")
        elif finding.level == Status.ERROR or (
            strict and finding.level == Status.WARNING and not finding.fix
        ):
            unrepaired.append(f"{check_id}: {finding.message}")
    if corrections:
        experiment, relabelled = corrected(experiment, audit, corrections)
        changes += [(change, "--review") for change in relabelled]
        summary.append(f"--review: {count(len(corrections), 'accepted correction', 'were')} applied")
    for check_id, rule in _strict_rules(audit) if strict else ():
        rows = audit.evidence.experiment.gallery.file_rows(np.asarray(rule.drop_gallery, dtype=np.int64))
        experiment = _without_gallery_rows(experiment, rows)
        changes += [(Change("gallery", row, "dropped", rule.title), check_id) for row in rows.tolist()]
        summary.append(f"{check_id}: {rule.title}")
        settings |= rule.settings
    if requery:
        experiment, moves = requeried(experiment, audit.evidence)
        changes += [(move, "--requery") for move in moves]
        summary.append("--requery: each id's queries now come from the camera that saw it least")
    if strict or requery or corrections:
        _require_a_match(experiment, replace(protocol, **settings))  # type: ignore[arg-type]

    listed = {name: [getattr(change, name) for change, _ in changes] for name in Change._fields}
    further: Contents = {CHANGES_FILE: csv_text(listed | {"reason": [reason for _, reason in changes]})}
    further[CONFIG_FILE] = _config_text(audit, settings)
    has_keys = audit.evidence.task.takes_ranked_lists and experiment.has("key")
    if experiment.has_predictions or (has_keys and not strict):
        further[PREDICTIONS_FILE] = predictions_text(_ranked_keys(audit.evidence))
        summary.append(f"{PREDICTIONS_FILE} holds the ranked lists in the MSLS toolbox's format")
    return plain_form(experiment, out, further), Fixed(summary, changes, unrepaired)


def _write_folder(out: Path, contents: Contents) -> None:
    """An empty folder is filled, not replaced: it may be a mount point, or the shell's current folder."""
    with ExitStack() as stack:
        if out.exists():
            for name, content in contents.items():
                write_content(stack.enter_context(staged(out / name)), content)
        else:
            draft = stack.enter_context(staged(out))
            for name, content in contents.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                write_content(draft / name, content)


def _rows_of(finding: Finding) -> list[Change]:
    """The finding's rows as changes, for a repair that lists no changes of its own."""
    sides = {"query": finding.query, "gallery": finding.gallery}
    return [Change(name, int(row), "repaired", finding.message) for name in sides for row in sides[name]]


def _require_a_match(experiment: Experiment, protocol: Protocol) -> None:
    if not (len(experiment.gallery) and truth_of(experiment).counted(protocol).any()):
        remedy = "Relax [thresholds], or leave out --strict or --requery."
        raise InputError(experiment.source, "no query would be left with a match", remedy)


def _settings_to_keep(audit: Audit) -> dict[str, object]:
    """What the written folder must declare if it is to give the audited figures."""
    settings, protocol = dict[str, object](audit.settings.declaration.settings), audit.evidence.protocol
    # After --strict or --requery, the benchmark is no longer recognised.
    settings |= {name: getattr(protocol, name) for name in audit.evidence.declaration.from_benchmark}
    # The matrix is written with one row per query.
    settings.pop("matrix_rows", None)
    if audit.repaired.same_image is not None:
        # A query's own image must stay in the gallery, where it is a match or a miss for the other queries.
        settings["leave_one_out"] = protocol.leave_one_out
    # The plain folder no longer shows the layout that these came from.
    return settings | {name: getattr(protocol, name) for name in audit.evidence.task.settings_from_layout}


def _strict_rules(audit: Audit) -> list[tuple[str, StrictRule]]:
    protocol = audit.evidence.protocol
    if protocol.truth == "none" or protocol.task.endswith("seq") or audit.repaired.has_predictions:
        cause = "--strict needs a scored gallery of single images, with descriptors"
        raise InputError(audit.repaired.source, cause, "Leave the flag out.")
    return Strict(audit).rules


def _without_gallery_rows(experiment: Experiment, file_rows: Ints) -> Experiment:
    kept = np.flatnonzero(~np.isin(experiment.gallery.row_numbers, file_rows))
    return replace(experiment.take("gallery", kept), one_set=False) if file_rows.size else experiment


def _ranked_keys(evidence: Evidence) -> Iterable[tuple[str, Sequence[str]]]:
    experiment = evidence.experiment
    if (given := experiment.predictions) is not None:
        return [(line.query, line.entries) for line in given.lines]
    gallery = unit_keys(experiment.gallery)
    lists = (
        [gallery[row] for row in rows if row >= 0]
        for rows in top_lists(evidence.scorer, evidence.protocol).tolist()
    )
    return zip(unit_keys(experiment.query), lists, strict=True)


def _config_text(audit: Audit, settings: dict[str, object]) -> str:
    spelled = Protocol(**settings).settings()  # type: ignore[arg-type]
    protocol = {key: value for key, value in spelled.items() if key.replace("-", "_") in settings}
    preset, limits = audit.settings.declaration.preset, audit.settings.limits
    # `require` may name the claim, which is not carried over.
    gate = _changed_fields(replace(audit.settings.gate, require=()))
    protocol = ({"preset": preset} if preset else {}) | protocol
    thresholds: dict[str, Any] = _changed_fields(limits)
    for each in audit.settings.thresholds:
        thresholds.setdefault(each.check, {})[each.name] = each.value
    document = gate | {"protocol": protocol, "thresholds": thresholds}
    return tomli_w.dumps({key: value for key, value in document.items() if value})


def _changed_fields(section: Gate | Limits) -> dict[str, object]:
    defaults = asdict(type(section)())
    return {name.replace("_", "-"): each for name, each in asdict(section).items() if each != defaults[name]}


def _with_mask_paths(experiment: Experiment) -> Experiment:
    """Makes the masks' paths absolute. Like images, masks are not copied."""
    root = Path(experiment.source).resolve()
    for name, side in experiment.sides():
        for column in (each for each in side.table if bare_header(each) in (*VISIBLE, *FULL)):
            paths = ((cell, mask_path(root, cell)) for cell in side.table[column])
            cells = [path.as_posix() if os.path.isfile(path) else cell for cell, path in paths]
            experiment = experiment.with_columns(name, {column: np.array(cells, dtype=object)})
    return experiment


def _with_plain_times(experiment: Experiment) -> Experiment:
    """Writes dates as 2024-01-31, since the remaining rows may not show whether the day comes first."""
    for name, side in experiment.sides():
        if side.times is not None:
            cells, kind = side.table["time"].copy(), side.times.kind
            rows = np.flatnonzero(np.isin(kind, [TimeKind.DATE, TimeKind.NAIVE]))
            moments = np.datetime_as_string(
                (side.times.seconds[rows] * 1000).round().astype("datetime64[ms]")
            ).tolist()
            cells[rows] = [
                text[:10] if kind[row] == TimeKind.DATE else text.removesuffix(".000")
                for row, text in zip(rows, moments, strict=True)
            ]
            experiment = experiment.with_columns(name, {"time": cells})
    return experiment
