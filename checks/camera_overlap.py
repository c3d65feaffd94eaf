"""Matches from the query's own camera.

The camera rule ignores gallery images that have both the query's id and its camera, since they show the
same moment. Sharing cameras between the sides is normal, and a note gives the score without the rule. A
claim that needs the rule left out or misapplied is an error. With one camera for every image the rule would
ignore every match, so it is off, and that is a warning.

Remedy: give each image its true camera, and remove from each query's list only the images that have both
its id and its camera.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    BLANK,
    Declaration,
    Experiment,
    Finding,
    Protocol,
    Truth,
    Unavailable,
    Verdict,
    WhatIf,
    check,
    count,
    figures,
    note,
    passed,
    warning,
)

TRUE_CAMERAS = "If the images come from several cameras, label each with its own."


@check("camera-overlap", only="identities")
def shared_cameras(
    experiment: Experiment,
    protocol: Protocol,
    declaration: Declaration,
    truth: Truth,
    verdict: Verdict | None,
    what_if: WhatIf,
) -> Iterator[Finding]:
    if not experiment.has("camera"):
        raise Unavailable("Supply a `camera` column; without one, the camera rule is off.")
    cameras = experiment.codes("camera")
    overlap = truth.matching & truth.same("camera")
    rows = np.flatnonzero(truth.per_query(overlap))
    total = len(experiment.query)
    verb = "has a match from its" if rows.size == 1 else "have a match from their"
    overlapping = f"{rows.size:,} of {count(total, 'query')} ({rows.size / total:.1%}) {verb} own camera"
    query, gallery = truth.pairs
    blank = np.zeros_like(overlap)
    if BLANK in cameras.both:
        blank = truth.matching & ((cameras.query == BLANK)[query] | (cameras.gallery == BLANK)[gallery])
    if blank.any() and protocol.camera_rule != "off":
        yield note(
            f"{count(int(blank.sum()), 'match', 'have')} a blank camera, so the camera rule leaves them in.",
            "Fill in the cameras that are known.",
        )
    if len(cameras.names) == 1:
        report = note if declaration.protocol.camera_rule == "off" else warning
        message = (
            f"Every image has camera {cameras.names[0]}, so the camera rule is off: "
            "it would ignore every match."
        )
        yield report(message, f"{TRUE_CAMERAS} Otherwise declare --camera-rule off.")
    elif not rows.size and (
        len(cameras.names) == len(cameras.both) or (np.ptp(cameras.query) == np.ptp(cameras.gallery) == 0)
    ):
        pattern = "each side has one of its own" if len(cameras.names) == 2 else "every image has its own"
        yield note(
            f"The cameras may be placeholders: {pattern}, so the camera rule ignores nothing.", TRUE_CAMERAS
        )
    elif not rows.size:
        yield passed("No query has a match from its own camera.")
    elif protocol.camera_rule == "off":
        ruled = what_if.result(camera_rule="same-id")
        outcome = (
            f" With the rule, the score would be {figures(ruled.metrics)}." if ruled.matched.any() else ""
        )
        message = f"{overlapping}, and it counts, as the camera rule is declared off.{outcome}"
        yield note(
            message,
            "Say so beside the figure.",
            rows,
            effect=what_if(camera_rule="same-id") if outcome else None,
        )
    elif not (verdict and verdict.needs("no-camera-rule", "same-camera-as-miss", "whole-camera-removed")):
        yield note(
            f"{overlapping}. The camera rule ignores such matches; without it, "
            f"the score would be {figures(what_if.result(camera_rule='off').metrics)}.",
            "Nothing to change, so long as your evaluator applies the rule.",
            rows,
            np.flatnonzero(np.bincount(gallery[overlap])),
            effect=what_if(camera_rule="off"),
        )
