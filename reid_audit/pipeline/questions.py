"""Stops the audit with a question where the input can be read in two ways that give different figures."""

import shlex
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.camera_like import acts_like_a_camera
from reid_audit.evidence.supply import Evidence
from reid_audit.metrics.definitions import figures, headline_names
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.reading.image_folders import folder_levels
from reid_audit.scoring.pooling import as_bits
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.wording import listing

# Two readings differ when a headline figure does by more than this.
_ONE_POINT = 0.01
_NO_CAMERA_RULE = "To score without a camera rule, pass --camera-rule off."


def ask_if_unclear(evidence: Evidence) -> None:
    _ask_about_packed_bits(evidence)
    _ask_about_sides(evidence)
    if lacks_camera_rule(evidence):
        _ask_about_camera_like_columns(evidence)
        _ask_about_missing_cameras(evidence)


def lacks_camera_rule(evidence: Evidence) -> bool:
    """Whether the camera rule is off only because there are no cameras to tell apart."""
    is_wanted = evidence.task.has_cameras and evidence.declaration.protocol.camera_rule != "off"
    return is_wanted and evidence.protocol.camera_rule == "off"


def _ask_about_packed_bits(evidence: Evidence) -> None:
    """Bytes may be quantised features, or eight bits each. Only bits score better by Hamming distance."""
    experiment, protocol = evidence.experiment, evidence.protocol
    if "metric" in evidence.declaration.settings or protocol.metric in ("given", "hamming"):
        return
    if not _may_be_packed(evidence):
        return
    by_numbers = evidence.scorer.score(replace(protocol, rerank=False, query_expansion=False))
    by_bits = Scorer(as_bits(experiment)).score(replace(by_numbers.protocol, metric="hamming"))
    if _lift(by_bits, by_numbers) > _ONE_POINT:
        raise InputError(
            experiment.query.feature_source,
            f"its whole numbers may be packed bits: as bits they give {figures(by_bits.metrics)}, "
            f"and as numbers {figures(by_numbers.metrics)}",
            f"Pass --metric hamming if they are bits, or --metric {protocol.metric} if they are numbers.",
        )


def _may_be_packed(evidence: Evidence) -> bool:
    """The lowest bit of a quantised number is noise. In a packed code, matches tend to agree on it."""
    query, gallery = (side.stored for _, side in evidence.experiment.sides())
    if not all(each.dtype.kind in "iu" and (each.min() < -1 or each.max() > 1) for each in (query, gallery)):
        return False
    pairs = np.stack(evidence.truth.pairs)[:, evidence.truth.matching]
    query_rows, gallery_rows = pairs[:, :: pairs.shape[1] // 2000 + 1]
    others = np.random.default_rng(0).permutation(gallery_rows)
    of_matches, of_others = (
        np.mean(query[query_rows] & 1 == gallery[rows] & 1) for rows in (gallery_rows, others)
    )
    return bool(of_matches > of_others + 0.01)


def _ask_about_sides(evidence: Evidence) -> None:
    experiment, unused = evidence.original, evidence.original.unused
    if not experiment.one_set or evidence.declaration.stated.get("leave_one_out"):
        return
    if unused.unreadable:
        source, remedy = unused.unreadable[0].source, unused.unreadable[0].remedy
        cause = f"{unused.unreadable[0].cause.rstrip('.')}. It may say which images are the queries"
    elif unused.sides:
        source, cause = experiment.source, f"{unused.sides[0]} may mark the queries, but was not understood"
        remedy = "Give the labels a split column, or name yours, as in --column is_query=HEADER."
    elif "split" in experiment.query.table and not experiment.has("split"):
        source, cause = experiment.query.label_source, "its split column is blank"
        remedy = "Mark each row as query or gallery."
    else:
        return
    cause += f". Without it all images are one set, which gives {figures(evidence.audited.metrics)}"
    raise InputError(source, cause, f"{remedy} To score one set against itself, pass --leave-one-out.")


def _ask_about_camera_like_columns(evidence: Evidence) -> None:
    experiment, audited = evidence.experiment, evidence.audited
    levels = _with_folder_levels(experiment)
    names = [
        *experiment.unused.columns,
        *(name for name in levels.query.table if name not in experiment.query.table),
    ]
    for name in filter(levels.has, names):
        if not acts_like_a_camera(levels.codes(name), evidence.truth, audited):
            continue
        is_column = experiment.has(name)
        scorer = evidence.scorer if is_column else Scorer(levels, sources=evidence.scorer.sources)
        ruled = scorer.score(replace(audited.protocol, ignore_same=(*audited.protocol.ignore_same, name)))
        if _lift(audited, ruled) > _ONE_POINT:
            what = "column" if is_column else "folder level"
            cause = (
                f"there are no cameras, but the {what} {name!r} (as in {levels.query.table[name][0][:40]!r}) "
                f"acts like one. Ignoring the matches that share it gives {figures(ruled.metrics)}; keeping "
                f"them gives {figures(audited.metrics)}"
            )
            remedy = f"If it is the camera, pass --column {shlex.quote(f'camera={name}')}."
            if not is_column:
                remedy += f" If it is the identity, pass --column id={name}."
            raise InputError(experiment.query.label_source, cause, f"{remedy} {_NO_CAMERA_RULE}")


def _with_folder_levels(experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        experiment = experiment.with_columns(name, folder_levels(side.column("image")))
    return experiment


def _ask_about_missing_cameras(evidence: Evidence) -> None:
    experiment, benchmark = evidence.experiment, evidence.benchmark
    unused, source = experiment.unused, experiment.query.label_source
    remedy = "Add the cameras, or name their column with --column camera=HEADER."
    if unused.columns:
        remedy += f" The unused columns are {listing(unused.columns, 8)}."
    if unused.unreadable:
        problem = unused.unreadable[0]
        source, remedy = problem.source, problem.remedy
        cause = f"{problem.cause.rstrip('.')}. It may hold the cameras, and no other file does"
    elif unused.cameras:
        cause = f"there are no cameras, and those in {unused.cameras[0]} could not be matched to the rows"
        remedy = "Give one per image, in the files that query-cameras and gallery-cameras under [paths] name."
    elif benchmark is not None and (benchmark.id or benchmark.by == "hash"):
        lack = "every image has the same camera" if experiment.has("camera") else "there are no cameras"
        cause = f"these are the ids of {benchmark.official.title}, whose protocol needs cameras, but {lack}"
    elif not experiment.has("camera") and any("camera" in experiment.side(name).table for name in SIDES):
        cause = "its camera column is blank"
    elif not experiment.has("camera") and "camera_rule" in evidence.declaration.settings:
        cause = "a camera rule is declared, but there are no cameras"
    else:
        return
    cause += f". With no camera rule the figures are {figures(evidence.audited.metrics)}"
    raise InputError(source, cause, f"{remedy} {_NO_CAMERA_RULE}")


def _lift(result: Result, other: Result) -> float:
    """By how much the larger of the two headline figures' differences is in favour of `result`."""
    return max(result.metric(name) - other.metric(name) for name in headline_names(result.metrics))
