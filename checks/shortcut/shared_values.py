"""Matches that are found because they share a video, a folder or some other value with the query."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from reid_audit.plugin import (
    FRAME_BLOCK,
    FRAME_RUN,
    NAME_START,
    Bools,
    Codes,
    Experiment,
    Finding,
    Grouping,
    Ints,
    Result,
    StrictRule,
    Truth,
    WhatIf,
    count,
    figures,
    headline_names,
    note,
    warning,
)

NEARLY_ALL = 0.9
SAMPLED_MATCHES = 100_000
# The fall of a headline figure that makes a warning. Any column may be something harmless, such as the
# side of the animal that is seen, but a video is not.
FALL_FOR_RECORDINGS, FALL_FOR_OTHERS = 0.01, 0.05
NO_SOUND_SPLIT = (
    "No split of this data is sound, as most identities seem to have only one recording. Record each one "
    "again, on another day or in another place, and take the queries from there."
)
_TITLES = {
    NAME_START: "the start of their file name",
    FRAME_RUN: "a run of frame numbers",
    FRAME_BLOCK: "a quarter of a run of frame numbers",
}


def shared_value_findings(
    groupings: Sequence[Grouping], truth: Truth, audited: Result, what_if: WhatIf
) -> Iterator[Finding]:
    """Groupings often say the same, so one is reported only for hits that no earlier one explains."""
    sample = truth.sampled(truth.counted(audited.protocol), SAMPLED_MATCHES)
    matches, hits = [rows[sample] for rows in truth.pairs], audited.ranking.leading
    explained = np.zeros(len(hits[0]), bool)
    for grouping in groupings:
        supplied = grouping.same(*hits)
        if 2 * (supplied & ~explained).sum() <= len(supplied):
            continue
        shared = grouping.codes.same(*matches)
        if (
            shared.mean() >= NEARLY_ALL
            and grouping.names_recordings
            and audited.protocol.camera_rule == "off"
        ):
            yield warning(
                f"{shared.mean():.0%} of the matches share {_title(grouping)} with their query, so they seem "
                "to come from its own recording.",
                NO_SOUND_SPLIT,
            )
            return
        # What most matches share, most hits share too. It must at least halve the hits that do not.
        if 2 * (~supplied).mean() > (~shared).mean():
            continue
        if (
            _restates_the_cameras(grouping, truth.experiment, matches, hits)
            or not grouping.acts_like_a_camera
        ):
            continue
        without = grouping.without_shared_matches(what_if)
        fall = -min(without.minus(audited)[name] for name in headline_names(audited.metrics))
        is_one_run = grouping.name == FRAME_BLOCK and _is_one_run(groupings, matches)
        if fall >= FALL_FOR_RECORDINGS or grouping.names_recordings or is_one_run:
            explained |= supplied
            yield _finding(grouping, audited, without, fall, supplied, is_one_run)


def _restates_the_cameras(
    grouping: Grouping, experiment: Experiment, matches: Sequence[Ints], hits: Sequence[Ints]
) -> bool:
    """`camera-overlap` reports matches from the query's camera, and `labels` the cameras in file names."""
    cameras, is_in_names = experiment.codes("camera"), grouping.kind == "part of the file names"
    if is_in_names and experiment.query.named and experiment.gallery.named:
        cameras = Codes.of(
            experiment.query.named.columns["camera"], experiment.gallery.named.columns["camera"]
        )
    # Several parts of a name go with the camera, so there it is enough that the hits are the camera's.
    pairs = hits if is_in_names else matches
    shared, same_camera = grouping.codes.same(*pairs), cameras.same(*pairs)
    either = shared if is_in_names else shared | same_camera
    return len(cameras.names) > 1 and bool((shared & same_camera).sum() >= NEARLY_ALL * either.sum())


def _is_one_run(groupings: Sequence[Grouping], matches: Sequence[Ints]) -> bool:
    return any(
        each.name == FRAME_RUN and each.codes.same(*matches).mean() >= NEARLY_ALL for each in groupings
    )


def _finding(
    grouping: Grouping, audited: Result, without: Result, fall: float, supplied: Bools, is_one_run: bool
) -> Finding:
    left, queries = int(without.matched.sum()), int(audited.matched.sum())
    message = (
        f"For {supplied.sum():,} of {count(len(supplied), 'query')} that are right at rank 1, the match "
        f"shares {_title(grouping)}. Without such matches the score is {figures(without.metrics)}"
        f"{f', over the {left:,} queries left with a match' * (left < queries)}."
    )
    keeps_most, rule = 2 * left > queries, None
    if is_one_run or not keeps_most:
        remedy = NO_SOUND_SPLIT
    elif grouping.kind == "column" and "+" not in grouping.name:
        remedy = f"Split by that column, not by image, or pass --ignore-same {shlex.quote(grouping.name)}."
        ignored = (*audited.protocol.ignore_same, grouping.name)
        rule = StrictRule(
            f"matches with the query's {grouping.name} ignored", settings={"ignore_same": ignored}
        )
    else:
        flag = f"sequence={grouping.name}"
        remedy = f"Split by recording, not by image, or pass --column {shlex.quote(flag)}."
    is_recording = grouping.names_recordings or grouping.divides_identities
    is_grave = fall >= (FALL_FOR_RECORDINGS if is_recording else FALL_FOR_OTHERS) or not keeps_most
    query, gallery = (rows[supplied] for rows in audited.ranking.leading)
    before, after = (each.per_query("mAP")[query] for each in (audited, without))
    shown = np.argsort(after - before, kind="stable")[:100]
    return (warning if is_grave else note)(
        message,
        remedy,
        fix=rule,
        effect=without.minus(audited),
        pairs=[(("query", query[at]), ("gallery", gallery[at])) for at in shown],
        details={"values": [f"AP {100 * before[at]:.0f}, and {100 * after[at]:.0f} without" for at in shown]},
    )


def _title(grouping: Grouping) -> str:
    example = next(filter(None, grouping.cells))[:40]
    if grouping.name in (FRAME_RUN, FRAME_BLOCK):
        return _TITLES[grouping.name]
    return _TITLES.get(grouping.name, f"the {grouping.kind} {grouping.name!r}") + f" (as in {example!r})"
