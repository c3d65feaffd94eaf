"""Whether the features or scores are broken, which is the likeliest cause of ties or low scores."""

from functools import cached_property

import numpy as np

from reid_audit.evidence.copies import Copies
from reid_audit.evidence.stored_scores import StoredScores
from reid_audit.model.experiment import SIDES, Experiment, Matrix, Side
from reid_audit.scoring.blocks import MatrixScores
from reid_audit.scoring.narrowed import whole_scores
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Bools, Floats, Ints

_COLLAPSED_SPREAD = 1e-6
_FEWEST_EQUAL_SCORES = 40


class Health:
    def __init__(
        self, experiment: Experiment, audited: Result, copies: Copies, stored_scores: StoredScores | None
    ) -> None:
        self._experiment, self._scores = experiment, whole_scores(audited.identities.scores)
        self._copies, self._stored_scores = copies, stored_scores

    @property
    def is_broken(self) -> bool:
        """As a whole, in a way that `feature-health` or `integer-division` reports."""
        stored = self._stored_scores
        return bool(self.collapsed or self._copies.crowded.any() or (stored and stored.is_broken))

    @cached_property
    def collapsed(self) -> bool:
        """One side's features all point one way, to within float32's rounding, or all scores are equal."""
        experiment, ids = self._experiment, self._experiment.codes("id")
        if experiment.matrix is not None:
            return _is_constant(experiment.matrix)
        if not experiment.has_features:
            return False
        # The queries of a single identity may well be alike.
        sides = SIDES if len(np.unique(ids.query)) > 2 else SIDES[1:]
        samples = (unit_sample(experiment.side(name), 512).astype(np.float64) for name in sides)
        return any(len(each) > 2 and each.var(axis=0).sum() < _COLLAPSED_SPREAD for each in samples)

    @property
    def nans_by_query(self) -> Ints | None:
        """How many NaNs each row of the matrix holds. None unless a matrix was scored."""
        return self._scores.nans_by_row if isinstance(self._scores, MatrixScores) else None

    @property
    def broken_gallery(self) -> Bools:
        """The gallery rows that rank last whatever their labels are."""
        if isinstance(self._scores, MatrixScores):
            return self._scores.columns_with_nan
        gallery = self._experiment.gallery
        return ~gallery.usable if self._experiment.has_features else np.zeros(len(gallery), bool)


def unit_sample(side: Side, size: int) -> Floats:
    """Up to `size` usable rows, evenly spaced and scaled to length 1."""
    usable = np.flatnonzero(side.usable)
    return side.unit_rows(usable[:: max(1, -(-len(usable) // size))])


def _is_constant(matrix: Matrix) -> bool:
    rows = np.arange(0, matrix.shape[0], matrix.shape[0] // 8 + 1)
    scores = matrix.rows(rows)
    return bool(scores.size >= _FEWEST_EQUAL_SCORES and (scores == scores[0, 0]).all())
