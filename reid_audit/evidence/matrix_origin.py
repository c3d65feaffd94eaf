"""Whether a stored matrix is a plain distance between the features that lie beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import Matrix, Side
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.scorer import FEATURE_METRICS
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.tasks.truth import Truth

# Further plain distances, with SciPy's names. They are slow, so they are tried on few columns.
_OTHER_DISTANCES = {"manhattan": "cityblock", "correlation": "correlation", "chebyshev": "chebyshev"}
_BEST_COLUMNS, _SPREAD_COLUMNS = 16, 256
# Every query is also compared on a few columns, since a fault may touch only some rows.
_PROBED_COLUMNS = 8
# How far out of order two scores may be, as a share of the largest: in 32-bit and in 16-bit arithmetic.
_EXACT, _ROUNDED = 1e-5, 1e-2


@dataclass(frozen=True, eq=False)
class MatrixOrigin:
    truth: Truth
    # A sample of the queries.
    rows: Ints

    def distance_behind(self, matrix: Matrix) -> str | None:
        """The distance under which the features rank as this matrix does, apart from rounding and masks."""
        stored = _as_distances(matrix, matrix.rows(self.rows))
        stored[self._masked(stored)] = np.nan
        for name, computed, columns in self._distances(stored):
            if _ranks_alike(computed, stored[:, columns]):
                return name
        return None

    def is_exactly(self, matrix: Matrix, metric: str) -> bool:
        """Whether scoring the features under this metric gives the matrix's own figures."""
        if metric not in FEATURE_METRICS:
            return False
        if not _is_same_order(self._from_features[metric], _as_distances(matrix, matrix.rows(self.rows))):
            return False
        experiment = self.truth.experiment
        rows, columns = np.arange(matrix.shape[0]), _spread(matrix.shape[1], _PROBED_COLUMNS)
        probed = FeatureScores(experiment.query, Side({}, experiment.gallery.pick(columns)))
        stored = _as_distances(matrix, matrix.at(rows[:, None], columns))
        return _is_same_order(next(probed.blocks(rows, [metric])), stored)

    def _masked(self, stored: Floats) -> Bools:
        """The cells that users overwrite: junk, ignored matches, and a query's score against itself."""
        columns = np.arange(stored.shape[1])
        is_worst = stored == np.fmax.reduce(stored, axis=1, keepdims=True)
        masked: Bools = is_worst & (self.truth.is_match(self.rows[:, None], columns) | self.truth.junk)
        if self.truth.experiment.one_set:
            masked |= self.rows[:, None] == columns
        return masked

    @cached_property
    def _from_features(self) -> dict[str, Floats]:
        query, gallery = self.truth.experiment.query, self.truth.experiment.gallery
        blocks = FeatureScores(query, gallery).blocks(self.rows, FEATURE_METRICS)
        usable = query.usable[self.rows, None] & gallery.usable
        return {
            metric: np.where(usable, block, np.nan)
            for metric, block in zip(FEATURE_METRICS, blocks, strict=True)
        }

    def _distances(self, stored: Floats) -> Iterator[tuple[str, Floats, Ints | slice]]:
        """Each distance's name, its values for the sampled queries, and the columns that they are for."""
        for name, computed in self._from_features.items():
            yield name, computed, slice(None)
        from scipy.spatial.distance import cdist

        query, gallery = self.truth.experiment.query, self.truth.experiment.gallery
        best = np.argsort(stored, axis=1)[:, :_BEST_COLUMNS]
        columns = np.union1d(best, _spread(stored.shape[1], _SPREAD_COLUMNS))
        raw = query.pick(self.rows), gallery.pick(columns)
        yield "hamming", cdist(raw[0] > 0, raw[1] > 0, "hamming"), columns
        for one, other in (raw, (query.unit_rows(self.rows), gallery.unit_rows(columns))):
            for name, in_scipy in _OTHER_DISTANCES.items():
                with np.errstate(all="ignore"):
                    computed = cdist(one, other, in_scipy)  # type: ignore[call-overload]
                yield name, computed, columns


def _as_distances(matrix: Matrix, scores: Floats) -> Floats:
    return scores.astype(np.float64) * (-1 if matrix.higher_is_better else 1)


def _spread(size: int, most: int) -> Ints:
    return np.unique(np.linspace(0, size - 1, most).astype(np.int64))


def _ranks_alike(computed: Floats, stored: Floats) -> bool:
    """Scores that the matrix has rounded to one value may stand in any order."""
    # A constant, such as the Hamming distance between positive features, would fit any order.
    if not (np.fmax.reduce(computed, axis=1) > np.fmin.reduce(computed, axis=1)).any():
        return False
    computed = np.where(np.isfinite(computed) & ~np.isnan(stored), computed, np.nan)
    return _never_falls(np.take_along_axis(computed, np.lexsort((computed, stored)), axis=1), _ROUNDED)


def _is_same_order(computed: Floats, stored: Floats) -> bool:
    if not (np.isfinite(computed).all() and np.isfinite(stored).all()):
        return False
    return _never_falls(np.take_along_axis(computed, np.lexsort((-computed, stored)), axis=1), _EXACT)


def _never_falls(rows: Floats, slack: float) -> bool:
    """Whether each row only rises, apart from the slack. NaNs are skipped."""
    rows = rows[~np.isnan(rows).all(axis=1)]
    if not rows.size:
        return True
    allowed = slack * np.nanmax(np.abs(rows), axis=1, keepdims=True)
    if slack > _EXACT:
        # If all features point nearly the same way, any order would fit within that slack.
        low, high = np.nanpercentile(rows, [25, 75], axis=1, keepdims=True)
        allowed = np.minimum(allowed, (high - low) / 2)
    return not (np.fmax.accumulate(rows, axis=1) - rows > allowed).any()
