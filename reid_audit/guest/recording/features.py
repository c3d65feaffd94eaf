"""Finds the features behind a matrix: those that order the gallery as the matrix does."""

from itertools import islice
from typing import Any, Iterator, List, Optional, Tuple

import numpy as np

from ..arrays import blocks, is_array, shape_of, spread, to_numpy
from .arguments import Evaluation

# Unit features rank alike under all three, and then the first is declared.
_METRICS = ("cosine", "euclidean", "dot")
# Scores this close, as a share of their standard deviation, may be in either order. Rounding to float32 stays
# below it. Rounding to float16 does not: its ties change the figures, so such a matrix is kept as it is.
_TOLERANCE = 1e-4
_MOST_PAIRS = 500
_SAMPLED_LINES = 16


def find_features(evaluation: Evaluation, values: List[Any]) -> Optional[Tuple[Any, Any, str]]:
    """The query features, the gallery features and the metric."""
    queries, gallery = evaluation.shape
    # A few cells rule out most pairs. Whole rows and columns then show any cell that was masked or changed.
    samples = [
        (spread(queries, 2), spread(gallery, 64)),
        (spread(queries, _SAMPLED_LINES), None),
        (None, spread(gallery, _SAMPLED_LINES)),
    ]
    for query_features, gallery_features in islice(_pairs(values, queries, gallery), _MOST_PAIRS):
        fitting = [(metric, sign) for metric in _METRICS for sign in (1, -1)]
        for rows, columns in samples:
            theirs = _cells(evaluation, rows, columns)
            with np.errstate(all="ignore"):
                ours = _distances(_picked(query_features, rows), _picked(gallery_features, columns))
                fitting = [
                    (metric, sign)
                    for metric, sign in fitting
                    if _orders_alike(
                        ours[_METRICS.index(metric)], sign * theirs, evaluation.kind == "indices"
                    )
                ]
            if not fitting:
                break
        else:
            return query_features, gallery_features, fitting[0][0]
    return None


def as_places(indices: Any, gallery: int) -> Any:
    """From lists of gallery rows to each gallery row's place in the list. Unlisted rows share the last."""
    places = np.full((len(indices), gallery), indices.shape[1], np.float32)
    # faiss fills a short list with -1.
    rows, columns = np.nonzero(indices >= 0)
    places[rows, indices[rows, columns].astype(np.int64)] = columns
    return places


def _pairs(values: List[Any], queries: int, gallery: int) -> Iterator[Tuple[Any, Any]]:
    arrays = [
        each for each in values if is_array(each) and len(shape_of(each)) == 2 and _is_dense_float(each)
    ]
    for one in arrays:
        if one.shape[0] == queries:
            yield from ((one, other) for other in arrays if shape_of(other) == (gallery, one.shape[1]))
    for joined in arrays:
        if joined.shape[0] == queries + gallery:
            yield joined[:queries], joined[queries:]
            yield joined[gallery:], joined[:gallery]


def _is_dense_float(array: Any) -> bool:
    return "float" in str(array.dtype) and not getattr(array, "is_sparse", False) and array.shape[1] > 0


def _picked(array: Any, rows: Optional[List[int]]) -> Any:
    return array if rows is None else array[rows]


def _cells(evaluation: Evaluation, rows: Optional[List[int]], columns: Optional[List[int]]) -> Any:
    parts = [_picked(evaluation.ranking, rows)]
    if evaluation.kind == "indices":
        parts = (as_places(block, evaluation.shape[1]) for block in blocks(parts[0]))  # type: ignore[assignment]
    kept = [to_numpy(part if columns is None else part[:, columns]) for part in parts]
    return np.concatenate(kept).astype(np.float64)


def _distances(queries: Any, gallery: Any) -> Any:
    """One matrix for each of `_METRICS`."""
    if queries.shape[0] > gallery.shape[0]:
        return _distances(gallery, queries).transpose(0, 2, 1)
    few = to_numpy(queries).astype(np.float64)
    few_squares = np.einsum("ij,ij->i", few, few)[:, None]
    parts = []
    for block in blocks(gallery):
        many = block.astype(np.float64)
        products, squares = few.dot(many.T), np.einsum("ij,ij->i", many, many)
        cosines = products / np.sqrt(few_squares * squares)
        parts.append([-cosines, few_squares + squares - 2 * products, -products])
    return np.concatenate(parts, axis=2)


def _orders_alike(ours: Any, theirs: Any, ties_are_unlisted: bool) -> bool:
    """Whether our scores only rise when each row is sorted by theirs. Their ties take the worst order."""
    # It is taken within the rows, or a gallery of zeros would fit every matrix.
    deviation = (ours - ours[:, :1]).std(axis=1).mean()
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all() and deviation > 0):
        return False
    order = np.lexsort((ours if ties_are_unlisted else -ours, theirs))
    in_their_order = ours[np.arange(len(ours))[:, None], order]
    falls = np.maximum.accumulate(in_their_order, axis=1) - in_their_order
    return bool(falls.max() <= _TOLERANCE * deviation)
