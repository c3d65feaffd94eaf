"""Equal scores whose order changes the figure.

The audit reports the mean over all tie orders. Other evaluators take whichever order their sort gives, which
follows row order and differs between machines. This is a warning when the best and the worst order differ
by half a printed digit (0.05 points), and for any matrix of 16-bit scores.

Remedy: compute and store scores as float32. For binary codes, report the mean over tie orders.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Chance,
    Finding,
    Result,
    StoredScores,
    Verdict,
    check,
    count,
    listing,
    passed,
    percent,
    warning,
)

HALF_A_DIGIT = 5e-4


@check("ties")
def tied_scores(
    audited: Result, stored_scores: StoredScores | None, chance: Chance, verdict: Verdict | None
) -> Iterator[Finding]:
    if chance.collapsed or (stored_scores and stored_scores.is_damaged):
        yield passed("The scores are broken, which another check reports.")
        return
    ranking = audited.ranking
    bounds = {name: audited.tie_bounds(name) for name in audited.metrics}
    ranges = [
        f"{name} from {percent(worst)} to {percent(best)}"
        for name, (worst, best) in bounds.items()
        if best - worst >= HALF_A_DIGIT
    ]
    details = {"bounds": {name: list(each) for name, each in bounds.items()}}
    half = "The scores have only 16 bits. " if stored_scores and stored_scores.is_16_bit else ""
    used = verdict is not None and verdict.needs("tie-order")
    if not (ranges or half or used):
        yield passed("No tie moves a printed digit.", details=details)
        return
    rows = np.unique(ranking.query[ranking.size > ranking.hits])
    spread = (
        f"The order of the ties moves {listing(ranges[:2])}"
        if ranges
        else "No order of the ties moves a first decimal"
    )
    yield warning(
        f"{half}For {count(rows.size, 'query')}, a match ties with a wrong answer. {spread}; "
        "the audit gives the mean over all "
        f"orders.{' The claim is one such order.' if used else ''}",
        "Compute and store scores as float32. If ties are inherent, as with binary codes, report the mean.",
        rows,
        effect={name: best - audited.metrics[name] for name, (_, best) in bounds.items()},
        details=details,
    )
