"""A test that can be passed without recognising anyone.

The two outer columns on each side of the 16 x 32 thumbnails are scored under the audited protocol. It is a
warning if they reach a third of the model's lead over chance at rank 1. Each unused column, folder level,
start of a file name and run of frame numbers is tested too. If the matches that share it supply most hits,
the finding gives the figure without them. docs/reference/soundness.md has the details.

Remedy: split by video, day or site, not by image. With one video for each identity, no split is sound.
"""

from collections.abc import Iterator

from reid_audit.plugin import (
    Excuse,
    Finding,
    Images,
    Recognition,
    Result,
    Truth,
    Unavailable,
    WhatIf,
    check,
    column_groupings,
    name_groupings,
    passed,
)

from .borders import border_finding
from .shared_values import shared_value_findings

SPLIT_BY_RECORDING = (
    "Look at the pairs. Split by video, day or site, so that no query shares its background with a match; "
    "a `sequence` column of videos does that. With one video for each identity, no split is sound."
)


@check("shortcut", only="identities")
def shortcut(
    truth: Truth,
    audited: Result,
    what_if: WhatIf,
    images_if_any: Images | None,
    benchmark: Recognition | None,
) -> Iterator[Finding]:
    has_camera_rule = audited.protocol.camera_rule != "off"
    # An official split is sound only under its camera rule. Its file names hold nothing more.
    is_official = has_camera_rule and benchmark is not None and benchmark.fit == "exact"
    groupings = list(column_groupings(truth, audited))
    if not is_official:
        groupings += name_groupings(truth, audited)
    findings = list(shared_value_findings(groupings, truth, audited, what_if))
    if images_if_any is not None:
        remedy = findings[0].remedy if findings else SPLIT_BY_RECORDING
        if not (findings or has_camera_rule) and len(truth.experiment.codes("camera").names) > 1:
            remedy = "Ignore the matches from the query's camera, with --camera-rule same-id."
        yield border_finding(
            images_if_any, audited, what_if, remedy, Excuse.BENCHMARK if is_official else None
        )
    elif not groupings and (is_official or not truth.experiment.has("image")):
        raise Unavailable("Supply the images, or a column that names each image's video or site.")
    else:
        yield passed("Borders were not scored, as there are no images.")
    yield from findings
