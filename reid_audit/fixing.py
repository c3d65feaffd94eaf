"""Writes a repaired experiment, with a list of every row that was dropped or moved."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from reid_audit.arrays import Bools, Ints
from reid_audit.csv_text import csv_text
from reid_audit.errors import InputError
from reid_audit.experiment import Experiment, Side
from reid_audit.files import staged
from reid_audit.fixes import Change
from reid_audit.labels import BLANK
from reid_audit.protocol import Protocol
from reid_audit.reading.config import CONFIG_FILE
from reid_audit.runner import Audit
from reid_audit.saving import Contents, plain_form, write_content
from reid_audit.scoring.pooling import normalised
from reid_audit.settings import Limits
from reid_audit.strict import Strict
from reid_audit.times import TimeKind
from reid_audit.toml_text import toml_text

CHANGES_FILE = "changes.csv"


@dataclass(frozen=True)
class Fixed:
    # What was done, in a few words each.
    summary: list[str]
    # Each change with its reason.
    changes: list[tuple[Change, str]]


def require_new_folder(out: Path) -> None:
    if out.is_symlink() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(
            out, "it exists, and fix never overwrites", "Choose a new or empty folder for --out."
        )


def write_fixed(audit: Audit, out: Path, strict: bool, requery: bool) -> Fixed:
    require_new_folder(out)
    experiment = audit.evidence.experiment
    settings = dict(audit.settings.declaration.settings)
    summary = [
        f"{check_id}: {finding.message}"
        for check_id, findings in audit.findings.items()
        for finding in findings
        if any(finding.fix is repair for _, repair in audit.repairs)
    ]
    changes = [(change, check_id) for check_id, repair in audit.repairs for change in repair.changes]
    if experiment.same_image is not None:
        # A query's own image must stay in the gallery, where it is a match or a miss for the other queries.
        settings["leave_one_out"] = audit.evidence.protocol.leave_one_out
    if audit.evidence.protocol.metric == "cosine" and any(
        each.query or each.gallery for each in audit.findings.get("normalization", [])
    ):
        # Cosine hid the mismatch from the audit, but the next evaluator may not use it.
        experiment = normalised(experiment)
        summary.append("normalization: both sides were normalised")
    if strict:
        rules = Strict(audit)
        for check_id, rule in rules.rules:
            rows = experiment.gallery.file_rows(np.asarray(rule.drop_gallery, dtype=np.int64)).tolist()
            changes += [(Change("gallery", row, "dropped", rule.title), check_id) for row in rows]
            summary.append(f"{check_id}: {rule.title}")
            settings |= rule.settings
        if (dropped := rules.dropped(rules.all_rules)).all():
            raise InputError(
                experiment.source, "the strict rules leave no gallery image", "Relax [thresholds]."
            )
        if dropped.any():
            experiment = replace(experiment.take("gallery", np.flatnonzero(~dropped)), one_set=False)
    if requery:
        experiment, moves = _requeried(experiment, audit)
        changes += [(move, "--requery") for move in moves]
        summary.append("--requery: each id's queries now come from the camera that saw it least")
    if experiment.matrix is not None and experiment.matrix.higher_is_better is None:
        raise InputError(
            experiment.matrix.source,
            "its direction could not be settled",
            "Name it distances.npy or similarities.npy.",
        )

    listed = {name: [getattr(change, name) for change, _ in changes] for name in Change._fields}
    further: Contents = {CHANGES_FILE: csv_text(listed | {"reason": [reason for _, reason in changes]})}
    further[CONFIG_FILE] = _config_text(audit, settings)
    contents = plain_form(_with_plain_times(experiment), out, further)
    with staged(out) as draft:
        draft.mkdir()
        for name, content in contents.items():
            write_content(draft / name, content)
    return Fixed(summary, changes)


def _config_text(audit: Audit, settings: dict[str, object]) -> str:
    spelled = Protocol(**settings).settings()  # type: ignore[arg-type]
    protocol = {key: value for key, value in spelled.items() if key.replace("-", "_") in settings}
    preset, limits = audit.settings.declaration.preset, audit.settings.limits
    thresholds = {
        each.name.replace("_", "-"): getattr(limits, each.name)
        for each in fields(Limits)
        if getattr(limits, each.name) != each.default
    }
    return toml_text(
        {"protocol": ({"preset": preset} if preset else {}) | protocol, "thresholds": thresholds}
    )


def _with_plain_times(experiment: Experiment) -> Experiment:
    """Dates as 2024-01-31, since the rows that are left may no longer show whether the day comes first."""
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
            experiment = experiment.with_side(name, replace(side, table=side.table | {"time": cells}))
    return experiment


def _requeried(experiment: Experiment, audit: Audit) -> tuple[Experiment, list[Change]]:
    """Pools both sides, then makes queries of each queried id's images from its least-seen camera."""
    if experiment.matrix is not None or not experiment.has("camera"):
        raise InputError(
            experiment.source, "--requery needs features and cameras", "Save both, or leave the flag out."
        )
    ids, cameras, cut = experiment.codes("id"), experiment.codes("camera").both, len(experiment.query)
    copies = audit.evidence.copies
    # A query that is in the gallery too enters the pool once.
    gallery_images = copies.codes.gallery[
        np.searchsorted(_file_rows(audit.evidence.experiment.gallery), _file_rows(experiment.gallery))
    ]
    pooled = np.concatenate(
        [~np.isin(copies.codes.query, gallery_images), np.ones(len(experiment.gallery), bool)]
    )
    is_query = _least_seen(
        np.where(pooled & np.isin(ids.both, ids.query[audit.evidence.truth.has_match]), ids.both, BLANK),
        cameras,
    )
    if not is_query.any():
        raise InputError(experiment.source, "no queried id was seen by two cameras", "Leave out --requery.")
    file_rows = np.concatenate([_file_rows(experiment.query), _file_rows(experiment.gallery)]).tolist()
    changes = [
        Change(
            "query" if row < cut else "gallery",
            file_rows[row],
            *(
                ("moved", f"to the {'query set' if is_query[row] else 'gallery'}")
                if pooled[row]
                else ("dropped", "it is in the gallery too")
            ),
        )
        for row in np.flatnonzero((is_query != (np.arange(len(pooled)) < cut)) | ~pooled)
    ]
    query, gallery = (_pooled_side(experiment, rows) for rows in (is_query, pooled & ~is_query))
    return Experiment(query, gallery, train=experiment.train, source=experiment.source), changes


def _file_rows(side: Side) -> Ints:
    return side.file_rows(np.arange(len(side)))


def _least_seen(ids: Ints, cameras: Ints) -> Bools:
    """Among equals, the first camera. An id seen by one camera gives no query."""
    width = int(cameras.max()) + 1
    keys = np.where((ids != BLANK) & (cameras != BLANK), ids * width + cameras, BLANK)
    groups, sizes = np.unique(keys[keys != BLANK], return_counts=True)
    groups = groups[np.lexsort((sizes, groups // width))]
    _, first, seen_by = np.unique(groups // width, return_index=True, return_counts=True)
    return np.isin(keys, groups[first[seen_by > 1]])


def _pooled_side(experiment: Experiment, rows: Bools) -> Side:
    sides = [_with_plain_times(experiment).side(name) for name in ("query", "gallery")]
    table = {
        name: np.concatenate([side.column(name) for side in sides])[rows]
        for name in sides[0].table | sides[1].table
    }
    if "image" in table:
        paths = [
            (side.folder.resolve() / name).as_posix() if side.folder and name else name
            for side in sides
            for name in side.column("image")
        ]
        table["image"] = np.array(paths, dtype=object)[rows]
    features = np.concatenate([np.asarray(side.features) for side in sides])[rows]
    return Side(table, features)
