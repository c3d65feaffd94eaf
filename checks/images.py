"""Image files that are missing, unreadable or very small.

A missing or unreadable file is a warning, since its feature row came from somewhere else or from nothing.
A path that differs from a real file only in its leading zeros is pointed out. Person crops under 64 x 128
are a note; with `min-size` set, the strict figure leaves smaller gallery images out. The check is skipped
when there are names but no images at all.

Remedy: write `image` paths relative to the experiment folder, exactly as the files are named.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    SIDES,
    Experiment,
    Finding,
    Images,
    Limits,
    StrictRule,
    check,
    count,
    note,
    on_both_sides,
    passed,
    repadded,
    warning,
    worst_first,
)

PERSON_CROP = (64, 128)


@check("images")
def files(experiment: Experiment, images: Images, limits: Limits) -> Iterator[Finding]:
    # A side whose images were not found at all has no folder, and so no paths.
    missing = {
        name: images.side(name).missing if side.folder else side.column("image") != ""
        for name, side in experiment.sides()
    }
    broken = {
        name: ~images.side(name).readable & ~missing[name] & (side.column("image") != "")
        for name, side in experiment.sides()
    }
    for fault, masks, remedy in (
        (
            "missing",
            missing,
            "Write `image` paths relative to the experiment folder, exactly as the files are named.",
        ),
        ("unreadable", broken, "Replace them, and check what your loader embedded in their place."),
    ):
        query, gallery = (np.flatnonzero(masks[name]) for name in SIDES)
        if query.size or gallery.size:
            side, row = (experiment.query, query[0]) if query.size else (experiment.gallery, gallery[0])
            example = side.table["image"][row]
            found = fault == "missing" and side.folder and repadded(side.folder, example)
            hint = f" Its zero-padding differs from that of {found}, which exists." if found else ""
            yield warning(
                f"{count(query.size + gallery.size, 'image file', 'are')} {fault}, such as {example}.{hint}",
                remedy,
                query,
                gallery,
            )

    readable = np.flatnonzero(images.both.readable)
    upright = readable.size and np.median(images.both.height[readable] / images.both.width[readable]) > 1.5
    if limits.min_size or upright:
        width, height = limits.min_size or PERSON_CROP
        widths, heights = images.both.width, images.both.height
        is_small = images.both.readable & ((widths < width) | (heights < height))
        rows = worst_first(experiment, is_small, -widths * heights)
        small_query, small_gallery = experiment.by_side(rows)
        if rows.size:
            yield note(
                f"{on_both_sides(small_query.size, small_gallery.size, 'are')} "
                f"smaller than {width} x {height}.",
                "Keep them for a benchmark figure. With `min-size` under [thresholds], "
                "the strict figure leaves them out.",
                small_query,
                small_gallery,
                fix=StrictRule("small gallery images left out", small_gallery)
                if limits.min_size and small_gallery.size
                else None,
                details={"values": [f"{widths[row]} x {heights[row]}" for row in rows]},
            )
    yield passed(f"{count(readable.size, 'image', 'were')} read.")
