"""People who are mostly hidden.

An image is occluded when more than 0.4 of the person is hidden, according to the `occlusion` column, or to
person boxes or masks. Without those, the share is estimated from the pixels. An estimate is labelled as one
and never touches the strict figure; docs/reference/images.md gives its accuracy and its limits.

Remedy: none for a benchmark figure. The strict figure, and `fix --strict`, leave out the gallery images
that your labels mark as occluded.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Finding,
    Limits,
    Occlusion,
    StrictRule,
    Unavailable,
    check,
    count,
    note,
    on_both_sides,
    passed,
)


@check("occlusion", only="identities")
def occluded_images(occlusion_shares: Occlusion, limits: Limits) -> Iterator[Finding]:
    shares = occlusion_shares
    known = np.count_nonzero(np.isfinite(np.concatenate([shares.query, shares.gallery])))
    if not known:
        raise Unavailable(
            "Supply an `occlusion` column, person boxes or masks, or four or more upright crops per identity."
        )
    query, gallery = (np.flatnonzero(side > limits.occlusion) for side in (shares.query, shares.gallery))
    if not query.size and not gallery.size:
        yield passed(
            f"None of {count(known, 'image')} is {'estimated to be ' if shares.is_estimate else ''}occluded."
        )
    elif shares.is_estimate:
        yield note(
            f"{on_both_sides(query.size, gallery.size, 'look')} more than {limits.occlusion:.0%} occluded. "
            "This is an estimate from the pixels, "
            "and is "
            "kept out of the strict figure.",
            "Look at them. With an `occlusion` column, the strict figure measures their effect.",
            query,
            gallery,
        )
    else:
        yield note(
            f"{on_both_sides(query.size, gallery.size, 'are')} more than {limits.occlusion:.0%} occluded.",
            "Keep them for a benchmark figure. `fix --strict` leaves those in the gallery out.",
            query,
            gallery,
            fix=StrictRule("occluded gallery images left out", gallery) if gallery.size else None,
        )
