"""Matrices and features that are turned the wrong way, or that point the wrong way.

A gallery-by-query matrix and D x N features are turned; that is a note, since the shape settles it. A
square matrix is turned only if the features show that it must be, or if it is near chance as it stands. If a
claim fits only its transpose, the audit asks whether the file or the evaluator is transposed, and
`--matrix-rows` answers. Similarities stored as distances are reversed.

A matrix is scored even if features lie beside it. If it is no plain distance between them, rounded or not,
a warning gives both figures, and the signature says `post-processed=yes`. The
features are scored if you declare their `--metric`, `--rerank`, `--query-expansion` or `--multi-query`. A
matrix that comes without features cannot be examined. It is marked as post-processed if its name says so, as
`distmat_rerank.npy` does, or if you declare `--post-processed`.

Remedy: store one row per query, and name the file `distances.npy` if lower is better or `similarities.npy`
if higher is. Save the features and the matrix from one run.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from reid_audit.plugin import (
    CHANCE,
    Agreement,
    Alignment,
    Declaration,
    Excuse,
    Experiment,
    Finding,
    InputError,
    Repair,
    SideName,
    Stage,
    StoredScores,
    Verdict,
    check,
    error,
    note,
    passed,
    stated,
    warning,
)

ONE_ROW_EACH = "Give your evaluator one row per query and one column per gallery image."
NAME_IT = "Name the file distances.npy if lower is better, and similarities.npy if higher is."
# Standard errors from chance at which the scores settle which way is better.
SURE, LIKELY = 3, 1.5
# Agreements below chance. A few gallery rows cannot cause the first. The second is just clearly below.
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
            fix=Repair(
                "matrix left gallery by query", Experiment.with_matrix_transposed, can_be_left_out=False
            ),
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


@check("matrix-orientation", Stage.SHAPES)
def as_declared(experiment: Experiment, declaration: Declaration) -> Iterator[Finding]:
    if _has_square_matrix(experiment) and declaration.protocol.matrix_rows == "gallery":
        repair = Repair("matrix left gallery by query", Experiment.with_matrix_transposed)
        yield note(
            "The matrix is declared to be gallery by query, and was transposed.", ONE_ROW_EACH, fix=repair
        )


@check("matrix-orientation", Stage.DIRECTION)
def by_the_features(experiment: Experiment, stored_scores: StoredScores | None) -> Iterator[Finding]:
    if stored_scores is None or not experiment.has_features:
        return
    matrix, named = stored_scores.matrix, stored_scores.matrix.higher_is_better
    for is_turned, higher in product(
        (False, True)[: 1 + _has_square_matrix(experiment)], (bool(named), not named)
    ):
        way = replace(matrix.transposed() if is_turned else matrix, higher_is_better=higher)
        if not stored_scores.origin.distance_behind(way):
            continue
        if is_turned:
            yield error(
                "The matrix is the transpose of the one that the features give. It was transposed.",
                ONE_ROW_EACH,
                fix=Repair("matrix left transposed", Experiment.with_matrix_transposed),
                excuse=Excuse.CONFIRMED_CLAIM,
            )
        if named is None:
            yield passed(
                "", fix=Repair("direction left open", partial(_pointing, higher), can_be_left_out=False)
            )
        elif higher != named:
            yield _reversal(named, "the features' best matches are its worst")
        return


@check("matrix-orientation", Stage.DIRECTION)
def by_direction(stored_scores: StoredScores | None, alignment: Alignment) -> Iterator[Finding]:
    if stored_scores is None:
        return
    if stored_scores.matrix.higher_is_better is not None and (
        stored_scores.is_damaged or stored_scores.distance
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
        reason = f"a match beats a random image only {clearest.mean:.0%} of the time"
        yield _reversal(matrix.higher_is_better, reason)


@check("matrix-orientation", Stage.DIRECTION)
def square_matrix(
    experiment: Experiment, stored_scores: StoredScores | None, declaration: Declaration, alignment: Alignment
) -> Iterator[Finding]:
    if not _may_be_transposed(experiment, stored_scores, declaration):
        return
    turned, standing = alignment.under(transposed=True), alignment.standing
    if turned.rescues(standing, share=0.3):
        yield error(
            "The square matrix is stored gallery by query: a match outranks a random image "
            f"{standing.mean:.0%} of "
            f"the time as it stands (chance is 50%), and {turned.mean:.0%} once transposed. "
            "It was transposed.",
            ONE_ROW_EACH,
            fix=Repair("matrix left transposed", Experiment.with_matrix_transposed),
        )


@check("matrix-orientation")
def claim_on_the_transpose(
    experiment: Experiment,
    stored_scores: StoredScores | None,
    declaration: Declaration,
    verdict: Verdict | None,
) -> None:
    # With a second mistake, the claim is wrong whichever way the file is stored.
    if verdict is None or not verdict.needs("transposed") or verdict.explanations[0].mistakes > 1:
        return
    if experiment.places is not None and experiment.places.is_gallery_first:
        raise InputError(
            experiment.query.feature_source,
            f"it was cut into equal halves: the claimed {stated(verdict.claim)} come out with the queries "
            f"first, and {stated(verdict.claim, verdict.audited)} with the database first",
            f"If the queries come first, set num-query = {len(experiment.query)} under [paths] in "
            "reid-audit.toml. Otherwise save each side in a file of its own.",
        )
    if stored_scores is not None and _may_be_transposed(experiment, stored_scores, declaration):
        raise InputError(
            stored_scores.matrix.source,
            f"either this square matrix or your evaluator is transposed: the claimed {stated(verdict.claim)} "
            f"come out with one row per gallery image, and {stated(verdict.claim, verdict.audited)} with one "
            "row per query",
            "Which is it? Pass --matrix-rows gallery if the file has a row per gallery image, or "
            "--matrix-rows query if it has a row per query.",
        )


def _has_square_matrix(experiment: Experiment) -> bool:
    return experiment.matrix is not None and len(experiment.query) == len(experiment.gallery)


def _may_be_transposed(
    experiment: Experiment, stored_scores: StoredScores | None, declaration: Declaration
) -> bool:
    """Neither the shape, nor the user, nor the features say which way the matrix is stored."""
    is_open = _has_square_matrix(experiment) and declaration.protocol.matrix_rows == "auto"
    return is_open and not (stored_scores and stored_scores.distance)


def _reversal(named_higher: bool, reason: str) -> Finding:
    named, held = ("similarities", "distances") if named_higher else ("distances", "similarities")
    return error(
        f"The matrix is named as {named} but holds {held}: {reason}. Its order was reversed.",
        NAME_IT,
        fix=Repair(f"{held} read as {named}", partial(_pointing, not named_higher)),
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
