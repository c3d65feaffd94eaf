"""Arithmetic that was done in whole numbers.

Floor division in precision or recall turns AP into another number; a claim that it reproduces is reported
here. So is a matrix that was truncated to a few whole numbers, or that overflowed its integer type. Hamming
distances are whole numbers too, and pass.

Remedy: divide with `/` on floats, and compute and store distances as float32.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from reid_audit.plugin import Experiment, Finding, Repair, Stage, StoredScores, check, count, error


@check("integer-division", Stage.LABELS)
def whole_number_scores(experiment: Experiment, stored_scores: StoredScores | None) -> Iterator[Finding]:
    if stored_scores is None or not stored_scores.is_damaged:
        return
    if stored_scores.is_truncated:
        fault = f"were truncated: they take only {count(stored_scores.distinct, 'whole value')}"
    else:
        fault = (
            f"overflowed {stored_scores.matrix.values.dtype}: the worst have wrapped round to become the best"
        )
    repair = (
        Repair("the integer matrix scored in place of the features", partial(replace, matrix=None))
        if experiment.has_features
        else None
    )
    outcome = (
        "The features were scored instead." if repair else "The true ranking cannot be recovered from them."
    )
    yield error(
        f"The stored scores {fault}. {outcome}", "Compute and store distances as float32.", fix=repair
    )
