"""The tables behind `--per-query` and `--per-image`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import SIDES
from reid_audit.model.finding import Unavailable
from reid_audit.pipeline.steps import Audit

Columns = dict[str, Iterable[object]]


def of_all_trials(table_of: Callable[[Evidence], Columns], audits: Sequence[Audit]) -> Columns:
    """With several trials, their rows follow each other, and a first column names the trial."""
    tables = [{name: list(cells) for name, cells in table_of(audit.evidence).items()} for audit in audits]
    sizes = [len(table["row"]) for table in tables]
    joined: Columns = {"trial": np.repeat([audit.name for audit in audits], sizes)} if len(audits) > 1 else {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = (table.get(name, [""] * size) for table, size in zip(tables, sizes, strict=True))
        joined[name] = list(chain.from_iterable(parts))
    return joined


def per_query(evidence: Evidence) -> Columns:
    """Ranks count from 1, after ignoring. A tied match is given as the range of ranks that it may take."""
    if not evidence.is_scored:
        remedy = "Supply coordinates, or leave out --per-query."
        raise InputError(evidence.experiment.source, "its queries cannot be scored", remedy)
    side, audited = evidence.experiment.query, evidence.audited
    ranking = audited.ranking
    ranks: list[list[str]] = [[] for _ in range(len(side))]
    groups = (values.tolist() for values in (ranking.query, ranking.before, ranking.size, ranking.hits))
    for query, before, size, hits in zip(*groups, strict=True):
        settled = map(str, range(before + 1, before + hits + 1))
        ranks[query] += settled if size == hits else [f"{before + 1}..{before + size}"] * hits
    absent = f"{evidence.task.match_noun} absent from the gallery"
    reasons = np.where(evidence.truth.has_match, "all matches ignored", absent)
    return {
        "row": side.row_numbers,
        **{column: side.table[column] for column in ("image", "key", "id", "camera") if column in side.table},
        "ap": _numbers(np.where(audited.weights > 0, audited.per_query("mAP"), np.nan), ".9g"),
        "matches": ranking.matches,
        "ranks": [" ".join(each) for each in ranks],
        "unscored": np.where(audited.matched, "", reasons),
    }


def per_image(evidence: Evidence) -> Columns:
    experiment, images = evidence.experiment, evidence.images_if_any
    if images is None:
        remedy = (
            "Supply an `image` column of paths relative to the experiment folder, or leave out --per-image."
        )
        raise InputError(experiment.source, "there are no images to measure", remedy)
    measured, sides = images.both, [experiment.side(name) for name in SIDES]
    try:
        shares = evidence.occlusion_shares
        occlusion = np.concatenate([shares.query, shares.gallery])
        source = "estimate" if shares.is_estimate else "labels"
    except Unavailable:
        occlusion, source = np.full(len(measured.readable), np.nan), ""
    return {
        "side": np.repeat(SIDES, [len(side) for side in sides]),
        "row": np.concatenate([side.row_numbers for side in sides]),
        "image": np.concatenate([side.column("image") for side in sides]),
        "phash": [
            f"{bits:016x}" if ok else ""
            for bits, ok in zip(measured.phash.tolist(), measured.readable, strict=True)
        ],
        "sharpness": _numbers(measured.sharpness, ".9g"),
        "occlusion": _numbers(occlusion, ".6g"),
        "occlusion_from": np.where(np.isnan(occlusion), "", source),
        "width": np.where(measured.readable, measured.width.astype(str), ""),
        "height": np.where(measured.readable, measured.height.astype(str), ""),
    }


def _numbers(values: Iterable[float], digits: str) -> list[str]:
    return [format(value, digits) if value == value else "" for value in values]
