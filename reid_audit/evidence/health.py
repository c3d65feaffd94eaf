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

_COLLAPSED_SPREAD, _NARROW_SPREAD = 1e-6, 5e-3
_FEWEST_EQUAL_SCORES = 40


class Health:
    def __init__(
        self, experiment: Experiment, audited: Result, copies: Copies, stored_scores: StoredScores | None
    ) -> None:
        self._experiment, self._scores = experiment, whole_scores(audited.identities.scores)
        self._copies, self._stored_scores = copies, stored_scores

    @property
    def is_broken(self) -> bool:
        """Whether all scores have a fault that `feature-health`, `integer-division` or `id-order` reports."""
        stored, copies = self._stored_scores, self._copies
        return bool(
            self.collapsed
            or copies.crowded.any()
            or copies.sides_share_an_array
            or (stored and stored.is_broken)
        )

    @cached_property
    def collapsed(self) -> bool:
        """One side's features all point one way, to within float32's rounding, or all scores are equal."""
        if self._experiment.matrix is not None:
            return _is_constant(self._experiment.matrix)
        return self.mean_cosine > 1 - _COLLAPSED_SPREAD

    @property
    def is_narrow(self) -> bool:
        """The features point nearly one way. Dead ones do, and so do good ones with a large offset."""
        return self.mean_cosine > 1 - _NARROW_SPREAD

    @cached_property
    def mean_cosine(self) -> float:
        """Between any two images of one side, on the side where it is higher. 0 without features."""
        experiment, ids = self._experiment, self._experiment.codes("id")
        if not experiment.has_features:
            return 0.0
        # The queries of a single identity may well be alike.
        sides = SIDES if len(np.unique(ids.query)) > 2 else SIDES[1:]
        samples = (unit_sample(experiment.side(name), 512).astype(np.float64) for name in sides)
        return max((1 - float(each.var(axis=0).sum()) for each in samples if len(each) > 2), default=0.0)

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
