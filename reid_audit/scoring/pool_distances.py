"""Queries and gallery as one set of points, with the squared distances between them."""

import numpy as np

from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.twins import first_twins
from reid_audit.support.arrays import Bools, Floats, Ints

_CACHED_VALUES = 1 << 16


class Pool:
    """The members are these query rows, then these gallery rows. Identical members are one point.

    Distances are between unit vectors under "cosine", and in an arbitrary unit under "euclidean". Both come
    from one product.
    """

    def __init__(self, scores: FeatureScores, queries: Bools, gallery: Bools) -> None:
        self.shape, self._scores = scores.shape, scores
        self.query_rows, self.gallery_rows = np.flatnonzero(queries), np.flatnonzero(gallery)
        vectors = scores.stacked(self.query_rows, self.gallery_rows)
        # Per point: its first member. Per member: its point.
        first, self.point = np.unique(first_twins([vectors]), return_inverse=True)
        self._vectors = vectors if len(first) == len(vectors) else vectors[first]
        self.size = len(first)
        self._squares = np.einsum("ij,ij->i", self._vectors, self._vectors, dtype=np.float64)
        self._gallery_squares = np.ones(self.shape[1])
        self._gallery_squares[self.gallery_rows] = self._squares[self.point[len(self.query_rows) :]]

    def products(self, down: slice, across: slice) -> Floats:
        """The products of two runs of points. NumPy sees when both are one run, and multiplies only half."""
        products: Floats = self._vectors[down] @ self._vectors[across].T
        return products

    def distances(self, products: Floats, down: slice, across: slice, metric: str) -> Floats:
        return _distances(products, self._squares[down, None], self._squares[across], metric)

    def to_gallery(self, members: Ints, metric: str) -> Floats:
        """Distances from queries to every gallery row. Those to rows outside the pool mean nothing."""
        products = self._scores.row_products(self.query_rows[members])
        return _distances(products, self._squares[self.point[members], None], self._gallery_squares, metric)

    def between(self, members: Ints, others: Ints, metric: str) -> Floats:
        """The distances of single pairs."""
        one, other = self.point[members], self.point[others]
        products = np.empty(len(one), self._vectors.dtype)
        step = max(_CACHED_VALUES // self._vectors.shape[1], 1)
        for start in range(0, len(one), step):
            part = slice(start, start + step)
            np.vecdot(self._vectors[one[part]], self._vectors[other[part]], out=products[part])
        distances = _distances(products, self._squares[one], self._squares[other], metric)
        return np.where(one == other, 0, distances.clip(0))


def _distances(products: Floats, squares: Floats, other_squares: Floats, metric: str) -> Floats:
    """From products and squared lengths. Rounding can take a distance just below zero."""
    if metric == "cosine":
        distances = products * (-2 / np.sqrt(other_squares)).astype(products.dtype)
        distances *= (1 / np.sqrt(squares)).astype(products.dtype)
        distances += 2
    else:
        distances = products * -2
        distances += other_squares.astype(products.dtype)
        distances += squares.astype(products.dtype)
    return distances.astype(np.float32, copy=False)
