"""Scores from features. Every metric follows from one product and the gallery's lengths.

Terms that are constant along a query's row are left out, as they change no ranking.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import HELD_BYTES, Side
from reid_audit.scoring.blocks import rows_per_block
from reid_audit.scoring.twins import first_twins
from reid_audit.support.arrays import Array, Bools, Floats, Ints

# Below this many multiplications float64 is free, and one chance tie in float32 could move a printed digit.
SMALL_PRODUCT = 10**9
_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Factors:
    """What turns the queries' products with some gallery rows into scores."""

    queries: Floats
    # A power of two that keeps products within float32's range.
    scale: float
    query_norms: Floats
    gallery_norms: Floats

    def prepared(self, rows: Array, norms: Floats) -> Floats:
        """Ready to multiply: no NaN or Inf, scaled, and in the queries' precision."""
        finite = np.isfinite(norms)
        rows = rows if finite.all() else np.where(finite[:, None], rows, 0)
        return np.ascontiguousarray(
            rows if self.scale == 1 else rows * np.float64(self.scale), self.queries.dtype
        )

    def finish(
        self, products: Floats, metric: str, columns: Ints | slice = slice(None), out: Floats | None = None
    ) -> Floats:
        """The last axis of `products` runs over these gallery rows. Negates them, since lower is better."""
        norms = self.gallery_norms[columns]
        broken = _broken(norms, metric)
        scaled = np.where(broken, 1, norms * self.scale)
        scores: Floats
        if metric == "euclidean":
            scores = np.subtract((scaled**2 / 2).astype(products.dtype), products, out=out)
        else:
            scores = np.multiply(
                products, (-1 / scaled).astype(products.dtype) if metric == "cosine" else -1, out=out
            )
        scores[..., np.flatnonzero(broken)] = np.inf
        return scores

    def with_query_terms(self, scores: Floats, rows: Ints, metric: str) -> Floats:
        """Puts back what `finish` leaves out, so that the scores of different queries can be compared."""
        scores = scores.astype(self.queries.dtype, copy=False)
        norms = np.where(self.failed(rows, metric), 1, self.query_norms[rows] * self.scale)[:, None]
        if metric == "cosine":
            scores *= (1 / norms).astype(scores.dtype)
        elif metric == "euclidean":
            scores += (norms**2 / 2).astype(scores.dtype)
        return scores

    def blocks(self, products: Floats, metrics: Sequence[str]) -> Iterator[Floats]:
        spare = None
        for metric in metrics[:-1]:
            yield (spare := self.finish(products, metric, out=spare))
        yield self.finish(products, metrics[-1], out=products)

    def failed(self, rows: Ints, metric: str) -> Bools:
        return _broken(self.query_norms[rows], metric)

    def whole(self, metric: str) -> tuple[Bools, Bools]:
        """The queries and the gallery rows that are not broken."""
        return ~_broken(self.query_norms, metric), ~_broken(self.gallery_norms, metric)


class FeatureScores:
    def __init__(self, query: Side, gallery: Side) -> None:
        self.shape, self.gallery = (len(query.stored), len(gallery.stored)), gallery
        self._is_small = query.stored.size * self.shape[1] < SMALL_PRODUCT
        dtype = np.dtype(np.float64) if self._is_small else np.result_type(query.precision, gallery.precision)
        scale = _safe_scale(np.concatenate([query.norms[query.usable], gallery.norms[gallery.usable]]))
        typed = Factors(np.empty(0, dtype), scale, query.norms, gallery.norms)
        self.factors = Factors(typed.prepared(query.vectors, query.norms), scale, query.norms, gallery.norms)
        self.first_twin = first_twins([gallery.stored])
        self._twins = np.flatnonzero(self.first_twin != np.arange(self.shape[1]))
        self.block_rows = rows_per_block(2 * dtype.itemsize * self.shape[1])
        fits = gallery.stored.size * dtype.itemsize <= HELD_BYTES
        self._held = self.factors.prepared(gallery.vectors, gallery.norms) if fits else None

    @property
    def is_held(self) -> bool:
        """Otherwise each block converts the gallery again, which suits only a sample of the queries."""
        return self._held is not None

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        return self.factors.blocks(self.row_products(rows), metrics)

    def row_products(self, rows: Ints) -> Floats:
        """The products of these queries with the whole gallery. The caller may overwrite them."""
        queries = self.factors.queries[rows]
        if self._held is not None:
            products = queries @ self._held.T
        else:
            products = np.empty((len(rows), self.shape[1]), queries.dtype)
            for start in range(0, self.shape[1], self._step):
                part = slice(start, start + self._step)
                products[:, part] = queries @ self._prepared(part).T
        # BLAS gives identical rows different last bits, which would break their tie.
        products[:, self._twins] = products[:, self.first_twin[self._twins]]
        return products

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self.factors.failed(rows, metric)

    def products(self, queries: Ints, gallery: Ints) -> Floats:
        """The products of single pairs. Identical gallery rows get identical values."""
        products = np.empty(len(queries), self.factors.queries.dtype)
        for start in range(0, len(queries), self._step):
            part = slice(start, start + self._step)
            products[part] = np.vecdot(self.factors.queries[queries[part]], self._prepared(gallery[part]))
        return products

    def stacked(self, queries: Ints, gallery: Ints) -> Floats:
        """These rows as they are multiplied, but in float32 where float64 would be slow."""
        shape = len(queries) + len(gallery), self.factors.queries.shape[1]
        rows = np.empty(shape, np.float64 if self._is_small else np.float32)
        rows[: len(queries)] = self.factors.queries[queries]
        for start in range(0, len(gallery), self._step):
            part = slice(start, start + self._step)
            rows[len(queries) :][part] = self._prepared(gallery[part])
        return rows

    @cached_property
    def _step(self) -> int:
        return int(_CHUNK_VALUES // self.gallery.stored.shape[1] + 1)

    def _prepared(self, rows: Ints | slice) -> Floats:
        if self._held is not None:
            return self._held[rows]
        return self.factors.prepared(self.gallery.stored[rows], self.gallery.norms[rows])


def _broken(norms: Floats, metric: str) -> Bools:
    """A zero row has a distance and a dot product, but no cosine."""
    broken: Bools = ~np.isfinite(norms) | ((norms == 0) & (metric == "cosine"))
    return broken


def _safe_scale(norms: Floats) -> float:
    largest = float(norms.max(initial=0))
    return 1.0 if largest == 0 or 1e-12 < largest < 1e15 else float(2.0 ** -np.round(np.log2(largest)))
