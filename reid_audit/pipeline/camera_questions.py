"""The questions about cameras. Each way to lose them turns the camera rule off, and raises the figures."""

import shlex
from itertools import chain

import numpy as np

from reid_audit.errors import InputError
from reid_audit.evidence.groupings import column_groupings, path_groupings
from reid_audit.evidence.supply import Evidence
from reid_audit.metrics.definitions import figures
from reid_audit.model.experiment import SIDES, Experiment, SideName
from reid_audit.model.labels import BLANK
from reid_audit.pipeline.lifts import ONE_POINT, is_clearly_positive, lift
from reid_audit.support.arrays import Floats
from reid_audit.support.wording import listing

_NO_CAMERA_RULE = "To score without a camera rule, pass --camera-rule off."
_SAMPLED_IDENTITIES, _SAMPLED_IMAGES = 500, 100


def ask_about_cameras(evidence: Evidence) -> None:
    if lacks_camera_rule(evidence):
        _ask_about_camera_like_columns(evidence, "there are no cameras")
        _ask_about_missing_cameras(evidence)
    elif has_placeholder_cameras(evidence):
        _ask_about_camera_like_columns(evidence, "the camera column holds only placeholders")
        _ask_about_lone_camera(evidence)
    if evidence.task.has_cameras and evidence.protocol.camera_rule != "off":
        _ask_about_blank_cameras(evidence)
        _ask_about_camera_spellings(evidence)


def lacks_camera_rule(evidence: Evidence) -> bool:
    """Whether the camera rule is off only because there are no cameras to tell apart."""
    is_wanted = evidence.task.has_cameras and evidence.declaration.protocol.camera_rule != "off"
    return is_wanted and evidence.protocol.camera_rule == "off"


def has_placeholder_cameras(evidence: Evidence) -> bool:
    """One camera for a whole side, or one for each image, as people fill in to make a toolbox run."""
    if evidence.benchmark is not None or not evidence.task.has_cameras:
        return False
    cameras = evidence.experiment.codes("camera")
    is_filled_in = any(len(np.unique(side)) in (1, len(side)) for side in (cameras.query, cameras.gallery))
    is_idle = not (evidence.truth.matching & evidence.truth.same("camera")).any()
    return evidence.protocol.camera_rule == "same-id" and is_filled_in and is_idle


def _ask_about_camera_like_columns(evidence: Evidence, lack: str) -> None:
    truth, audited = evidence.truth, evidence.audited
    for grouping in chain(column_groupings(truth, audited), path_groupings(truth, audited)):
        # A video is no camera. The `shortcut` check reports it.
        if grouping.names_recordings or not grouping.acts_like_a_camera or grouping.divides_identities:
            continue
        name, ruled = grouping.name, grouping.without_shared_matches(evidence.what_if)
        if lift(audited, ruled) > ONE_POINT:
            cause = (
                f"{lack}, but the {grouping.kind} {name!r} (as in {grouping.cells[0][:40]!r}) "
                f"acts like one. Ignoring the matches that share it gives {figures(ruled.metrics)}; keeping "
                f"them gives {figures(audited.metrics)}"
            )
            remedy = f"If it is the camera, pass --column {shlex.quote(f'camera={name}')}."
            if grouping.kind == "folder level":
                remedy += f" If it is the identity, pass --column id={name}."
            raise InputError(evidence.experiment.query.label_source, cause, f"{remedy} {_NO_CAMERA_RULE}")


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


def _ask_about_lone_camera(evidence: Evidence) -> None:
    """One side has a single camera, which the other lacks. That is either true, or filled in.

    If it is true, its images resemble their matches only as much as images from two cameras do.
    """
    experiment, cameras = evidence.experiment, evidence.experiment.codes("camera")
    lone, other = SIDES if len(np.unique(cameras.query)) == 1 else SIDES[::-1]
    code, *further = np.unique(getattr(cameras, lone))
    # Cameras are coded in the order of their numbers. Nobody fills in a number that lies between the others.
    is_between = all(map(str.isdecimal, cameras.names)) and 0 < code < len(cameras.names) - 1
    if further or is_between or not experiment.has_features:
        return
    same, across, of_lone = _similarities_by_camera(experiment, lone, other)
    if is_clearly_positive(same - across) and is_clearly_positive(of_lone - (same + across) / 2):
        raise InputError(
            experiment.side(lone).label_source,
            f"every {lone} image has the camera {experiment.side(lone).column('camera')[0]!r}, which no "
            f"{other} image has, yet the features suggest that they share cameras. No match is ignored, "
            f"which gives {figures(evidence.audited.metrics)}",
            f"Give each {lone} image its own camera. If the sides share no camera, pass --camera-rule off.",
        )


def _similarities_by_camera(experiment: Experiment, lone: SideName, other: SideName) -> Floats:
    """For each identity, how much an image resembles the images from one camera of `other`.

    The three rows are for an image's own camera, for the nearest other one, and for `lone`'s nearest.
    """
    ids, cameras, means = experiment.codes("id"), getattr(experiment.codes("camera"), other), []
    for who in np.intersect1d(ids.query, ids.gallery[ids.gallery != BLANK])[:_SAMPLED_IDENTITIES]:
        own, rows = (np.flatnonzero(getattr(ids, name) == who)[:_SAMPLED_IMAGES] for name in (lone, other))
        is_from = cameras[rows, None] == np.unique(cameras[rows])
        sizes, unit = is_from.sum(axis=0), experiment.side(other).unit_rows(rows)
        if len(sizes) < 2 or sizes.max() < 2:
            continue
        within = unit @ unit.T
        np.fill_diagonal(within, 0)
        by_camera = within @ is_from / np.maximum(sizes - is_from, 1)
        nearest_other = np.where(is_from, -1, by_camera).max(axis=1)
        of_lone = (experiment.side(lone).unit_rows(own) @ unit.T @ is_from / sizes).max(axis=1)
        means.append((by_camera[is_from & (sizes > 1)].mean(), nearest_other.mean(), of_lone.mean()))
    return np.reshape(means, (-1, 3)).T


def _ask_about_blank_cameras(evidence: Evidence) -> None:
    """Some images may truly have no camera. Cells that were lost lie mostly on one side, or are most."""
    truth, cameras = evidence.truth, evidence.experiment.codes("camera")
    if BLANK not in cameras.both:
        return
    query, gallery = truth.match_rows
    blanks = cameras.query[query] == BLANK, cameras.gallery[gallery] == BLANK
    share, (fewer, more) = np.logical_or(*blanks).mean(), sorted(map(np.mean, blanks))
    if share < 0.9 and more <= 3 * fewer:
        return
    # The rule's effect on the other matches shows how much is at stake.
    at_stake = lift(evidence.what_if.result(camera_rule="off"), evidence.audited)
    if share > 0.5 or at_stake * share / (1 - share) > ONE_POINT:
        side = evidence.experiment.side("query" if blanks[0].mean() == more else "gallery")
        raise InputError(
            side.label_source,
            f"{share:.0%} of the matches have a blank camera, so the camera rule cannot be applied to them. "
            f"Counting them all gives {figures(evidence.audited.metrics)}",
            f"Fill the cameras in; an image from no known camera can have one of its own. {_NO_CAMERA_RULE}",
        )


def _ask_about_camera_spellings(evidence: Evidence) -> None:
    """Numbers on one side and names on the other never meet, so the camera rule would ignore nothing."""
    cameras = evidence.experiment.codes("camera")
    query, gallery = (
        [cameras.names[code] for code in np.unique(codes[codes != BLANK])]
        for codes in (cameras.query, cameras.gallery)
    )
    kinds = [{name.isdecimal() for name in names} for names in (query, gallery)]
    if min(len(query), len(gallery)) > 1 and kinds[0].isdisjoint(kinds[1]):
        raise InputError(
            evidence.experiment.query.label_source,
            f"its cameras are {listing(map(repr, query))}, but the gallery's are "
            f"{listing(map(repr, gallery))}. So no match is ignored, which gives "
            f"{figures(evidence.audited.metrics)}",
            "Name the cameras alike on both sides. If the sides share no camera, pass --camera-rule off.",
        )
