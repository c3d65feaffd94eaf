"""Metrics that hold all queries to one threshold, and so are no mean over queries. Lower is better."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, SupportsFloat

import numpy as np

from reid_audit.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Pairs:
    """The ROC curve of all pairs that the protocol keeps, with one entry for each match, best first."""

    # Infinite for a pair that has no score, which no threshold accepts.
    scores: Floats
    # The wrong pairs that score better than the match, and those that score at least as well.
    better: Ints
    as_good: Ints
    wrong_pairs: int


class Accepted(NamedTuple):
    """How many best matches are accepted as the threshold is loosened, starting from none."""

    queries: Floats
    right: Floats
    unknown: Floats

    @property
    def precision(self) -> Floats:
        return np.append(1, self.right[1:] / self.queries[1:])


@dataclass(frozen=True, eq=False)
class BestMatches:
    """Each query's first answer."""

    scores: Floats
    # Where a match ties with a wrong answer for first place, this is the chance that it comes first.
    right: Floats
    # The query has a match in the gallery.
    known: Bools

    @cached_property
    def accepted(self) -> Accepted:
        answered = self.scores < np.inf
        level = np.unique(self.scores[answered], return_inverse=True)[1] + 1
        columns = np.ones(len(self.scores)), self.right, 1.0 * ~self.known
        return Accepted(*(np.bincount(level, each[answered], minlength=1).cumsum() for each in columns))


def true_accept_rate(pairs: Pairs, false_accept_rate: float) -> float:
    """The highest at that false-accept rate or less."""
    allowed = pairs.as_good / max(pairs.wrong_pairs, 1) <= false_accept_rate
    return _share(np.count_nonzero(allowed & (pairs.scores < np.inf)), len(pairs.scores))


def true_reject_rate(pairs: Pairs, false_reject_rate: float) -> float:
    """What fast-reid prints as TPR@FPR. It takes the wrong pairs for the positive class.

    It reads the point that is nearest to the rate, and scikit-learn gives it only the curve's corners.
    """
    first = np.unique(pairs.scores, return_index=True)[1]
    better, as_good = pairs.better[first], pairs.as_good[first]
    is_corner = (as_good > better) | (better > np.append(-1, as_good[:-1]))
    rejected_matches = np.append(0, len(pairs.scores) - first[is_corner][::-1])
    rejected_wrong = np.append(0, pairs.wrong_pairs - better[is_corner][::-1])
    nearest = np.abs(rejected_matches / max(len(pairs.scores), 1) - false_reject_rate).argmin()
    return _share(rejected_wrong[nearest], pairs.wrong_pairs)


def detection_and_identification_rate(best: BestMatches, false_alarm_rate: float) -> float:
    """The highest share of known queries that are right and accepted, at that rate or less."""
    allowed = best.accepted.unknown / max(int((~best.known).sum()), 1) <= false_alarm_rate
    return _share(best.accepted.right[allowed].max(), best.known.sum())


def precision_recall_area(best: BestMatches, by_steps: bool = False, of_known: bool = False) -> float:
    """As in VPR-Bench: by trapezoids, with recall as a share of the best matches that are right."""
    precision = best.accepted.precision
    heights = precision[1:] if by_steps else (precision[1:] + precision[:-1]) / 2
    return _share(heights @ np.diff(best.accepted.right), (best.known if of_known else best.right).sum())


def recall_at_full_precision(best: BestMatches, of_known: bool = False) -> float:
    """The last point of that curve before a wrong best match is accepted."""
    flawless = best.accepted.right[best.accepted.right == best.accepted.queries]
    return _share(flawless.max(), (best.known if of_known else best.right).sum())


def roc_area(best: BestMatches) -> float:
    """The area under the ROC curve that separates the right best matches from the wrong ones."""
    right, wrong = best.accepted.right, best.accepted.queries - best.accepted.right
    return _share(np.trapezoid(right, wrong), right[-1] * wrong[-1])


def _share(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else 0.0
