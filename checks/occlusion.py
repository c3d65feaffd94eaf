"""People who are mostly hidden.

An image is occluded when more than 0.4 of the person is hidden, according to the `occlusion` column, or to
person boxes or masks. Without those, the share is estimated from the pixels, for standing people only, and
is stated only where it stands clear of the false alarms. An estimate is labelled as one and never touches
the strict figure; docs/reference/images.md gives its accuracy and its limits.

Remedy: none for a benchmark figure. The strict figure, and `fix --strict`, leave out the gallery images
that your labels mark as occluded.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Experiment,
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
    worst_first,
)


@check("occlusion", only="identities")
def occluded_images(experiment: Experiment, occlusion_shares: Occlusion, limits: Limits) -> Iterator[Finding]:
    shares = np.concatenate([occlusion_shares.query, occlusion_shares.gallery])
    is_estimate, known = occlusion_shares.is_estimate, np.count_nonzero(np.isfinite(shares))
    if not known:
        raise Unavailable(
            "Supply an `occlusion` column, boxes or masks, or four or more crops of each standing person."
        )
    rows = worst_first(experiment, shares > limits.occlusion, shares)
    query, gallery = experiment.by_side(rows)
    details = {"values": [f"{'about ' if is_estimate else ''}{each:.0%} hidden" for each in shares[rows]]}
    if not rows.size:
        yield passed(f"None of {count(known, 'image')} is {'clearly ' if is_estimate else ''}occluded.")
    elif is_estimate:
        yield note(
            f"{on_both_sides(query.size, gallery.size, 'look')} more than {limits.occlusion:.0%} occluded. "
            "This is an estimate from the pixels, and is kept out of the strict figure.",
            "Look at them. With an `occlusion` column, the strict figure measures their effect.",
            query,
            gallery,
            details=details,
        )
    else:
        yield note(
            f"{on_both_sides(query.size, gallery.size, 'are')} more than {limits.occlusion:.0%} occluded.",
            "Keep them for a benchmark figure. `fix --strict` leaves those in the gallery out.",
            query,
            gallery,
            fix=StrictRule("occluded gallery images left out", gallery) if gallery.size else None,
            details=details,
        )
