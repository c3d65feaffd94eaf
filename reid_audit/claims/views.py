"""The other experiments that an evaluator can score by mistake, made from the audited one."""

from dataclasses import replace
from functools import partial

import numpy as np

from reid_audit.claims.variants import View
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.labels import as_texts
from reid_audit.scoring.pooling import with_centroids
from reid_audit.support.arrays import Floats, Ints

_ROWS_AT_A_TIME = 256


def _transposed(experiment: Experiment) -> Experiment:
    return experiment.with_matrix_transposed() if experiment.matrix else experiment.with_features_swapped()


def _other_direction(experiment: Experiment) -> Experiment:
    matrix = experiment.matrix and experiment.matrix.transposed()
    return Experiment(experiment.gallery, experiment.query, matrix)


def _first_share(processes: int, is_one_loader: bool, experiment: Experiment) -> Experiment:
    """The rows that a distributed sampler gives to the first process."""
    queries, gallery = len(experiment.query), len(experiment.gallery)
    start = min(-queries % processes, gallery - 1) if is_one_loader and not experiment.one_set else 0
    taken = experiment.take("query", np.arange(0, queries, processes))
    return taken.take("gallery", np.arange(start, gallery, processes))


def _unsorted(experiment: Experiment) -> Experiment:
    shape = len(experiment.query), len(experiment.gallery)
    matrix = Matrix(np.broadcast_to(np.arange(shape[1], dtype=np.float32), shape))
    return replace(experiment, matrix=matrix, predictions=None)


def _paired_by_row(experiment: Experiment) -> Experiment:
    def numbered(side: Side) -> Side:
        names = {name: cells for name, cells in side.table.items() if name in ("image", "key")}
        return Side(names | {"id": as_texts(np.arange(len(side)))}, side.features, windows=side.windows)

    query, gallery = numbered(experiment.query), numbered(experiment.gallery)
    return Experiment(query, gallery, experiment.matrix, predictions=experiment.predictions)


def _cameras_without_offset(experiment: Experiment) -> Experiment:
    joined = np.concatenate([side.column("camera") for _, side in experiment.sides()])
    return experiment.with_columns("gallery", {"camera": joined[: len(experiment.gallery)]})


def _scores_of(measure: str, experiment: Experiment, rows: Ints) -> Floats:
    """These queries' scores, lower being better. They keep their true size, which decides their rounding."""
    query, gallery, matrix = experiment.query, experiment.gallery, experiment.matrix
    if matrix is not None:
        return matrix.rows(rows).astype(np.float32) * (-1 if matrix.higher_is_better else 1)
    products: Floats = query.pick(rows) @ gallery.vectors.T
    if measure == "squared Euclidean distances":
        return query.norms[rows, None] ** 2 + gallery.norms**2 - 2 * products
    cosines: Floats = products / query.norms[rows, None] / gallery.norms
    return 1 - cosines if measure == "cosine distances" else -cosines


def _to_bfloat16(scores: Floats) -> Floats:
    """The upper half of a float32, rounded to the nearest even."""
    bits = scores.astype(np.float32).view(np.uint32)
    rounded: Floats = ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(np.float32)
    return rounded


def _rounded(measure: str, number_type: str, experiment: Experiment) -> Experiment:
    count = len(experiment.query)
    values = np.empty((count, len(experiment.gallery)), "float16" if number_type == "float16" else "float32")
    with np.errstate(all="ignore"):
        for rows in np.array_split(np.arange(count), count // _ROWS_AT_A_TIME + 1):
            scores = _scores_of(measure, experiment, rows)
            values[rows] = scores if number_type == "float16" else _to_bfloat16(scores)
    return replace(experiment, matrix=Matrix(values))


_NEEDS_OWN_SCORES = frozenset({"multi_query", "any_tie_order"})
_NEEDS_OWN_LABELS = _NEEDS_OWN_SCORES | {
    *("camera_rule", "sequence_rule", "ignore_same", "require_same", "junk", "leave_one_out"),
    *("min_gap", "max_gap", "forward_only", "radius", "tolerance"),
}

WITHOUT_MATRIX = View("without the matrix", partial(replace, matrix=None))
TRANSPOSED = View("transposed", _transposed, _NEEDS_OWN_SCORES)
OTHER_DIRECTION = View("in the other direction", _other_direction)
UNSORTED = View("unsorted", _unsorted, _NEEDS_OWN_SCORES | {"metric"})
PAIRED_BY_ROW = View("diagonal", _paired_by_row, _NEEDS_OWN_LABELS, keeps_scores=True)
CAMERAS_WITHOUT_OFFSET = View(
    "cameras without the offset", _cameras_without_offset, frozenset({"camera_rule"}), keeps_scores=True
)


def centroids(name: str, of_unit_rows: bool = False, queries_too: bool = False) -> View:
    make = partial(with_centroids, of_unit_rows=of_unit_rows, queries_too=queries_too)
    return View(name, make, _NEEDS_OWN_LABELS)


def first_share(processes: int, is_one_loader: bool) -> View:
    name = (
        f"{processes} processes, {'one loader for both sides' if is_one_loader else 'a loader for each side'}"
    )
    return View(name, partial(_first_share, processes, is_one_loader))


def rounded(measure: str, number_type: str) -> View:
    """The scores as a matrix of "float16" or "bfloat16" numbers."""
    make = partial(_rounded, measure, number_type)
    return View(f"{measure} as {number_type}", make, frozenset({"metric", "multi_query"}), is_large=True)
