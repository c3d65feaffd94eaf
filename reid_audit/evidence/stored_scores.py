"""What a sample of a stored matrix shows: its precision, and whether it came from the features beside it."""

from functools import cached_property

import numpy as np

from reid_audit.evidence.matrix_origin import MatrixOrigin
from reid_audit.model.experiment import Experiment
from reid_audit.support.arrays import Array, Bools, Ints
from reid_audit.tasks.truth import Truth

_SAMPLED_ROWS = 32
# Smaller matrices can hold so few values by chance.
_FEWEST_SCORES = 100
# Truncated, the squared distances between unit vectors are 0 to 3.
_TRUNCATED_VALUES = 4
# A type's range is cut into this many bins.
_BINS = 16


class StoredScores:
    def __init__(self, experiment: Experiment, truth: Truth) -> None:
        assert experiment.matrix is not None
        self._experiment, self._truth, self.matrix = experiment, truth, experiment.matrix
        self._rows = np.unique(np.linspace(0, self.matrix.shape[0] - 1, _SAMPLED_ROWS).astype(np.int64))

    @cached_property
    def _sample(self) -> Array:
        return self.matrix.rows(self._rows)

    @cached_property
    def _finite(self) -> Array:
        return self._sample[np.isfinite(self._sample)]

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self._finite))

    @cached_property
    def is_whole(self) -> bool:
        return self._sample.dtype.kind != "f" or bool(self._finite.size and (self._finite % 1 == 0).all())

    @cached_property
    def is_16_bit(self) -> bool:
        """Whether it is stored as float16, or was widened from float16 or bfloat16."""
        if self.is_whole or self._sample.dtype == np.float16:
            return not self.is_whole
        with np.errstate(over="ignore"):
            singles = self._finite.astype(np.float32)
        spare_bits = np.bitwise_or.reduce(singles.view(np.uint32)) & 0x1FFF
        return bool(self.distinct > 64 and spare_bits == 0 and (singles == self._finite).all())

    @cached_property
    def is_truncated(self) -> bool:
        """Whether the scores were cut to whole numbers.

        Hamming distances take more values than such scores.
        """
        if not self.is_whole or self._finite.size < _FEWEST_SCORES:
            return False
        if self._experiment.has_features and len(np.unique(np.abs(self._experiment.query.vectors[:8]))) > 8:
            return self.distinct < 32 and self.distance != "hamming"
        # An oracle's matrix has one value for the matches and another for the rest.
        mixed = np.intersect1d(self._sample[self._matches], self._sample[~self._matches])
        is_oracle = self.distinct == 2 and not mixed.size
        return self.distinct <= _TRUNCATED_VALUES and not is_oracle

    @cached_property
    def _matches(self) -> Bools:
        return self._truth.is_match(self._rows[:, None], np.arange(self.matrix.shape[1]))

    @cached_property
    def unfilled_rows(self) -> Ints:
        """Queries whose scores are all infinite or, among fractions, all zero."""
        queries, gallery = self.matrix.shape
        if self.is_whole or gallery < _BINS:
            return np.zeros(0, np.int64)

        def is_empty(scores: Array) -> Bools:
            empty: Bools = np.isinf(scores).all(axis=1) | (scores == 0).all(axis=1)
            return empty

        probes = self.matrix.at(np.arange(queries)[:, None], np.arange(0, gallery, gallery // 4))
        suspects = np.flatnonzero(is_empty(probes))
        return suspects[[is_empty(self.matrix.rows(row))[0] for row in suspects[:, None]]]

    @cached_property
    def has_overflowed(self) -> bool:
        """Whether integer scores have wrapped round.

        Wrong answers then fill both ends of the type's range.
        """
        if self._sample.dtype.kind not in "iu" or self._sample.size < _FEWEST_SCORES:
            return False
        limits = np.iinfo(self._sample.dtype)
        edge = (limits.max - limits.min) // _BINS
        ends = [self._sample <= limits.min + edge, self._sample >= limits.max - edge]
        if min(end.mean() for end in ends) <= 0.004 or not self._crosses_the_seam(
            limits.min, limits.max, edge
        ):
            return False
        # Scores scaled to fill the range have thin tails, and one of them is where the matches are.
        usual = self._matches.mean()
        if all(self._matches[end].mean() < max(2 * usual, 0.5 * usual + 0.02) for end in ends):
            return True
        wrong = np.histogram(self._sample[~self._matches], _BINS, (float(limits.min), float(limits.max)))[0]
        return bool(min(wrong[0], wrong[-1]) > 2 * wrong.min() + _BINS)

    def _crosses_the_seam(self, lowest: int, highest: int, edge: int) -> bool:
        """Whether the scores stay dense up to the type's limits. Scores that did not wrap thin out there."""
        outer = np.count_nonzero((self._sample <= lowest + edge // 2) | (self._sample >= highest - edge // 2))
        return bool(
            outer
            > 0.35 * np.count_nonzero((self._sample <= lowest + edge) | (self._sample >= highest - edge))
        )

    @property
    def is_damaged(self) -> bool:
        return self.is_truncated or self.has_overflowed

    @property
    def is_broken(self) -> bool:
        """Whether it has a fault that `integer-division` or `feature-health` reports."""
        return self.is_damaged or self.unfilled_rows.size > 0

    @cached_property
    def looks_like_similarities(self) -> bool:
        """Matches are the outliers, so similarities have their long tail on the high side."""
        values = self._finite.astype(np.float64)
        return bool(values.size and np.mean((values - values.mean()) ** 3) > 0)

    @cached_property
    def origin(self) -> MatrixOrigin:
        """Only for experiments that have features too."""
        return MatrixOrigin(self._truth, self._rows)

    @cached_property
    def distance(self) -> str | None:
        """The plain distance of the features that the matrix holds. None if there is none, or no features."""
        return self.origin.distance_behind(self.matrix) if self._experiment.has_features else None
