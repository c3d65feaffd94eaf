"""Matrices and features that are turned the wrong way, or that point the wrong way.

A gallery-by-query matrix and D x N features are turned; that is a note, since the shape settles it. A
square matrix is turned only if it is near chance as it stands. Similarities stored as distances are
reversed. A matrix that does not come from the features beside it is set aside, and the features are scored.
This check also reports a claim that needs a transposed or reversed matrix.

Remedy: store one row per query, and name the file `distances.npy` if lower is better or `similarities.npy`
if higher is. To score a re-ranked or learned matrix that lies beside its features, pass `--metric given`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from reid_audit.plugin import (
    CHANCE,
    Agreement,
    Alignment,
    Experiment,
    Finding,
    Repair,
    SideName,
    Stage,
    StoredScores,
    check,
    error,
    note,
    passed,
    transpose_matrix,
    warning,
)

ONE_ROW_EACH = "Give your evaluator one row per query and one column per gallery image."
NAME_IT = "Name the file distances.npy if lower is better, and similarities.npy if higher is."
# Standard errors from chance at which the scores settle which way is better.
SURE, LIKELY = 3, 1.5
# Agreements below chance: so far that a few gallery rows cannot have caused it, and just clearly.
FAR_BELOW, BELOW = 0.2, 0.35


@check("matrix-orientation", Stage.SHAPES)
def by_shape(experiment: Experiment) -> Iterator[Finding]:
    lengths = len(experiment.query), len(experiment.gallery)
    if (matrix := experiment.matrix) and _surplus(matrix.shape[::-1], lengths) < _surplus(
        matrix.shape, lengths
    ):
        yield note(
            "The matrix is stored gallery by query ({:,} x {:,}), and was transposed.".format(*matrix.shape),
            ONE_ROW_EACH,
            fix=Repair("matrix left gallery by query", transpose_matrix, can_be_left_out=False),
        )
    shapes = {
        name: (side.features.shape, len(side))
        for name, side in experiment.sides()
        if side.features is not None
    }
    if any(rows != images == columns for (rows, columns), images in shapes.values()):
        # A square side says nothing, and is taken to be stored as the other is.
        turned = [name for name, ((_, columns), images) in shapes.items() if columns == images]
        yield note(
            f"The {' and '.join(turned)} features are stored D x N, one column per image, "
            "and were transposed.",
            "Give your evaluator one row per image.",
            fix=Repair("features left D x N", partial(_turned, turned), can_be_left_out=False),
        )


@check("matrix-orientation", Stage.DIRECTION)
def against_the_features(experiment: Experiment, stored_scores: StoredScores | None) -> Iterator[Finding]:
    if stored_scores is None or not experiment.has_features:
        return
    matrix = stored_scores.matrix
    ways = (
        [matrix]
        if matrix.higher_is_better is not None
        else [replace(matrix, higher_is_better=way) for way in (False, True)]
    )
    if metric := next(filter(None, map(stored_scores.metric_behind, ways)), None):
        fix = Repair("matrix set aside", partial(replace, matrix=None), can_be_left_out=False)
        yield passed(f"The matrix ranks as the features do under the {metric} metric.", fix=fix)
        return
    if stored_scores.metric_behind(replace(matrix, higher_is_better=not matrix.higher_is_better)):
        fault, remedy = "runs the opposite way to its name: the features' best matches are its worst", NAME_IT
    elif matrix.shape[0] == matrix.shape[1] and any(
        stored_scores.metric_behind(way.transposed()) for way in ways
    ):
        fault, remedy = "is the transpose of the one that the features give", ONE_ROW_EACH
    else:
        fault = "does not rank as the features beside it do, under cosine, Euclidean distance or dot product"
        remedy = (
            "Save both from one run. If the matrix is re-ranked or learned, pass --metric given to score it."
        )
    yield error(
        f"The matrix {fault}. The features were scored.",
        remedy,
        fix=Repair("the matrix scored in place of the features", partial(replace, matrix=None)),
    )


@check("matrix-orientation", Stage.DIRECTION)
def by_direction(stored_scores: StoredScores | None, alignment: Alignment) -> Iterator[Finding]:
    if stored_scores is None or (
        stored_scores.is_damaged and stored_scores.matrix.higher_is_better is not None
    ):
        return
    matrix, standing = stored_scores.matrix, alignment.standing
    turned = alignment.under(transposed=True) if matrix.shape[0] == matrix.shape[1] else standing
    # A square matrix that is also the wrong way round shows its direction only once turned.
    clearest = turned if abs(turned.mean - CHANCE) > 3 * abs(standing.mean - CHANCE) else standing
    surety = clearest.deviations_from_chance()
    if matrix.higher_is_better is None:
        is_guess = abs(surety) <= LIKELY
        higher = stored_scores.looks_like_similarities if is_guess else surety < 0
        reason = f"{'its outliers lie' if is_guess else 'its matches score'} {'high' if higher else 'low'}"
        # With no known match there is no figure for a wrong guess to spoil.
        is_risky = is_guess and clearest.wins.size > 0
        doubt = " That is a guess, as its matches favour neither reading." if is_risky else ""
        yield (warning if is_risky else note)(
            f"The matrix was read as {'similarities' if higher else 'distances'}, since {reason}.{doubt}",
            NAME_IT,
            fix=Repair("direction left open", partial(_pointing, higher), can_be_left_out=False),
        )
    elif _is_backwards(clearest):
        named, held = (
            ("similarities", "distances") if matrix.higher_is_better else ("distances", "similarities")
        )
        yield error(
            f"The matrix is named as {named} but holds {held}: a match beats a random image only "
            f"{clearest.mean:.0%} of the time. Its order was reversed.",
            NAME_IT,
            fix=Repair(f"{held} read as {named}", partial(_pointing, not matrix.higher_is_better)),
        )


@check("matrix-orientation", Stage.DIRECTION)
def square_matrix(experiment: Experiment, alignment: Alignment) -> Iterator[Finding]:
    if experiment.matrix is None or len(experiment.query) != len(experiment.gallery):
        return
    turned, standing = alignment.under(transposed=True), alignment.standing
    if turned.rescues(standing, share=0.3):
        yield error(
            "The square matrix is stored gallery by query: a match outranks a random image "
            f"{standing.mean:.0%} of "
            f"the time as it stands (chance is 50%), and {turned.mean:.0%} once transposed. "
            "It was transposed.",
            ONE_ROW_EACH,
            fix=Repair("matrix left transposed", transpose_matrix),
        )


def _is_backwards(agreement: Agreement) -> bool:
    # Queries that share a misplaced gallery row are all unlucky at once.
    rows = min(len(np.unique(agreement.queries)), len(np.unique(agreement.gallery)))
    surety = agreement.deviations_from_chance(None if agreement.mean < FAR_BELOW else rows)
    return agreement.mean < BELOW and surety < -SURE


def _surplus(shape: tuple[int, ...], lengths: tuple[int, int]) -> float:
    """Rows and columns beyond the labels, as sampler padding would leave; infinite if there are too few."""
    spare = [size - length for size, length in zip(shape, lengths, strict=True)]
    return max(spare) if min(spare) >= 0 else float("inf")


def _turned(names: list[SideName], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        if name in names and side.features is not None:
            experiment = experiment.with_side(name, replace(side, features=side.features.T))
    return experiment


def _pointing(higher_is_better: bool, experiment: Experiment) -> Experiment:
    return replace(
        experiment, matrix=experiment.matrix and replace(experiment.matrix, higher_is_better=higher_is_better)
    )
