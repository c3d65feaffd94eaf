"""Images too blurred to match.

Sharpness is the variance of the Laplacian, measured at one size so that cameras compare. Under 100 is
blurred, unless the picture is only plain or dark: then it has little coarse detail either. Junk is left
out. The JSON report gives the quartiles of sharpness by camera.

Remedy: none for a benchmark figure. The strict figure, and `fix --strict`, leave blurred gallery images out.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Experiment,
    Finding,
    Images,
    Limits,
    StrictRule,
    check,
    note,
    on_both_sides,
    passed,
    worst_first,
)


@check("blur")
def blurred_images(experiment: Experiment, images: Images, limits: Limits) -> Iterator[Finding]:
    cameras, sharpness = experiment.codes("camera"), images.both.sharpness
    rows = worst_first(experiment, images.both.blurred(limits.sharpness), -sharpness)
    by_camera = {
        name: {
            "images": len(values),
            "blurred": int((cameras.both[rows] == code).sum()),
            "quartiles": np.percentile(values, [25, 50, 75]).round(1).tolist(),
        }
        for code, name in enumerate(cameras.names[:1000])
        if (values := sharpness[(cameras.both == code) & images.both.readable]).size
    }
    query, gallery = experiment.by_side(rows)
    if not rows.size:
        yield passed("No image is blurred.", details={"by-camera": by_camera})
        return
    message = (
        f"{on_both_sides(query.size, gallery.size, 'are')} blurred (sharpness under {limits.sharpness:g})."
    )
    if len(by_camera) > 1:
        worst = max(
            by_camera, key=lambda name: np.divide(by_camera[name]["blurred"], by_camera[name]["images"])
        )
        message += " Camera {} has the largest share, {blurred:,} of {images:,}.".format(
            worst, **by_camera[worst]
        )
    yield note(
        message,
        "Keep them for a benchmark figure. `fix --strict` leaves those in the gallery out.",
        query,
        gallery,
        fix=StrictRule("blurred gallery images left out", gallery) if gallery.size else None,
        details={"by-camera": by_camera, "values": [f"sharpness {each:.0f}" for each in sharpness[rows]]},
    )
