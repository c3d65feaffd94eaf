"""Equal scores whose order changes the figure.

The audit reports the mean over all tie orders. Other evaluators take whichever order their sort gives, which
follows row order and differs between machines. This is a warning when the best and the worst order differ
by half a printed digit (0.05 points), and for any matrix of 16-bit scores. This check also reports a claim
that needs one particular order.

Remedy: compute and store scores as float32. For binary codes, report the mean over tie orders.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Bools,
    Copies,
    Finding,
    Health,
    Result,
    StoredScores,
    Task,
    Verdict,
    caveats,
    check,
    count,
    headline_names,
    listing,
    passed,
    percent,
    stated,
    warning,
)

HALF_A_DIGIT = 5e-4


@check("ties")
def tied_scores(
    task: Task,
    audited: Result,
    stored_scores: StoredScores | None,
    health: Health,
    copies: Copies,
    verdict: Verdict | None,
) -> Iterator[Finding]:
    ranking = audited.ranking
    mixed = ranking.size > ranking.hits
    if health.is_broken or (
        mixed.any() and _faulty_gallery_rows(task, health, copies)[ranking.gallery[mixed]].all()
    ):
        yield passed("The ties come from a fault that another check reports.")
        return
    bounds = {name: audited.tie_bounds(name) for name in audited.metrics}
    moved = [name for name, (worst, best) in bounds.items() if best - worst >= HALF_A_DIGIT]
    details = {"bounds": {name: list(each) for name, each in bounds.items()}}
    sentences = ["The scores have only 16 bits."] if stored_scores and stored_scores.is_16_bit else []
    if not (moved or sentences or (verdict and verdict.needs("tie-order"))):
        yield passed("No tie moves a printed digit.", details=details)
        return
    rows = np.flatnonzero(ranking.total(mixed))
    if rows.size:
        sentences.append(f"For {count(rows.size, 'query')}, a match ties with a wrong answer.")
    ranges = [
        f"{name} from {percent(bounds[name][0])} to {percent(bounds[name][1])}"
        for name in headline_names(moved)
    ]
    sentences.append(
        f"The order of the ties moves {listing(ranges)}; the audit gives the mean over all orders."
        if ranges
        else "No order of the ties moves a first decimal."
    )
    if verdict and verdict.is_only_tie_order:
        sentences.append(
            f"The claim of {stated(verdict.claim)} fits one such order, "
            f"and the mean is {stated(verdict.claim, verdict.audited)}.{caveats(verdict)}"
        )
    yield warning(
        " ".join(sentences),
        "Compute and store scores as float32. If ties are inherent, as with binary codes, report the mean.",
        rows,
        effect={name: best - audited.metrics[name] for name, (_, best) in bounds.items()},
        details=details,
    )


def _faulty_gallery_rows(task: Task, health: Health, copies: Copies) -> Bools:
    """Broken rows tie in last place, and an image under two ids ties with itself."""
    relabelled = copies.under_two_ids[copies.queries :] & (not task.follows_a_route)
    return relabelled | health.broken_gallery
