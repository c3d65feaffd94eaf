"""95% intervals and paired tests for the sampling of the test set. They say nothing of training seeds.

Queries of one identity, sequence or location rise and fall together, so whole groups are resampled.
docs/reference/comparing.md gives the methods and their measured coverage.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Protocol

import numpy as np

from reid_audit.metrics.definitions import is_pooled, rank_of
from reid_audit.support.arrays import Array, Floats, Ints
from reid_audit.tasks.truth import Groups

FEW_GROUPS = 50
_TAILS = (0.025, 0.975)
_RESAMPLES, _SIGN_FLIPS = 2000, 9999
# Beyond this, groups are pooled at random, which keeps the variance and bounds the cost.
_MOST_UNITS = 500

Interval = tuple[float, float]


class Measured(Protocol):
    """A result, or the ranks in a receipt."""

    @property
    def metric_names(self) -> Sequence[str]: ...

    @property
    def weights(self) -> Floats: ...

    def weighted(self, name: str) -> tuple[Floats, Floats]: ...


class Grouped(Protocol):
    def query_groups(self) -> Groups: ...


@dataclass(frozen=True)
class Intervals:
    # Empty when there is only one group.
    bounds: Mapping[str, Interval]
    groups: int
    unit: str

    @property
    def caution(self) -> str:
        """Blank when there are enough groups."""
        if self.groups >= FEW_GROUPS:
            return ""
        if self.groups < 2:
            return f"Caution: an interval needs several {self.unit}, and the queries come from one."
        return (
            f"Caution: the queries come from only {self.groups} {self.unit}. "
            f"Under {FEW_GROUPS}, intervals and p-values are rough."
        )


@dataclass(frozen=True)
class PairedTest:
    delta: float
    interval: Interval
    p: float


def intervals(trials: Sequence[tuple[Measured, Grouped]]) -> Intervals:
    """Intervals for the mean of the trials. A group that several trials share is resampled once for all.

    A pooled metric has none, since each resample would need a threshold, and so a pass, of its own.
    """
    results, groups = [result for result, _ in trials], [truth.query_groups() for _, truth in trials]
    codes = np.concatenate([each.codes for each in groups])
    scored = np.unique(codes[np.concatenate([result.weights for result in results]) > 0])
    bounds = {}
    if len(scored) > 1:
        draws = _draws(min(len(scored), _MOST_UNITS))
        for name in filterfalse(is_pooled, results[0].metric_names):
            values, weights = zip(*(result.weighted(name) for result in results), strict=True)
            # Each trial weighs the same, however many queries it has.
            equalised = [each * (weights[0].sum() / each.sum()) for each in weights]
            pooled = np.concatenate(values), np.concatenate(equalised)
            bounds[name] = mean_interval(*pooled, codes, bool(rank_of(name)), draws)
    return Intervals(bounds, len(scored), groups[0].unit)


def mean_interval(
    values: Floats, weights: Floats, groups: Ints, hit_or_miss: bool, draws: Floats | None = None
) -> Interval:
    """A Bayesian bootstrap of the groups, with half a group added at the worst value and half at the best.

    The halves keep an interval honest near a perfect score. For single hits and misses it is Jeffreys'.
    """
    units = _units(values * weights, weights, groups)
    draws = _draws(len(units)) if draws is None else draws
    scored, mean = values[weights > 0], float(np.average(values, weights=weights))
    ends = (0, 1) if hit_or_miss or np.ptp(scored) == 0 else (scored.min(), scored.max())
    size = weights.sum() / np.count_nonzero(np.bincount(groups, weights))
    units = np.concatenate([units, size * np.column_stack([ends, (1, 1)])])
    totals, sizes = (draws @ units.astype(np.float32)).T
    low, high = np.quantile(totals / sizes, _TAILS).tolist()
    return min(low, mean), max(high, mean)


def paired_test(differences: Floats, weights: Floats, groups: Ints) -> PairedTest:
    """A randomisation test that swaps the two runs group by group. The interval holds each shift it keeps.

    Swapping a random half of the groups moves the statistic past the observed one exactly when that half's
    mean lies on the other side of the shift, so the halves' means give both.
    """
    delta = float(np.average(differences, weights=weights))
    # Measured in the direction of the difference, so that swapping the runs only changes signs.
    sign = -1 if delta < 0 else 1
    units = _units(sign * differences * weights, weights, groups)
    random_bytes = np.random.default_rng(0).integers(
        256, size=(_SIGN_FLIPS, len(units) // 8 + 1), dtype=np.uint8
    )
    halves = np.unpackbits(random_bytes, axis=1, count=len(units)).astype(np.float32)
    totals, sizes = (halves @ units.astype(np.float32)).T
    tail = min(np.count_nonzero(totals <= 0), np.count_nonzero(totals >= 0))
    # An empty half ties with every shift, so it lies in both tails.
    means, empty = np.sort(totals[sizes > 0] / sizes[sizes > 0]), np.count_nonzero(sizes == 0)
    beyond = round(_TAILS[0] * (_SIGN_FLIPS + 1)) - 1 - empty
    unbounded = (-1.0, 1.0) if differences[weights > 0].any() else (0.0, 0.0)
    ends = (means[beyond], means[-1 - beyond]) if beyond >= 0 else unbounded
    low, high = sorted(float(sign * each) + 0.0 for each in ends)
    return PairedTest(delta, (low, high), min(1.0, 2 * (int(tail) + 1) / (_SIGN_FLIPS + 1)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    corrected: list[float] = np.minimum(stepped, 1)[np.argsort(order)].tolist()
    return corrected


def _units(totals: Floats, weights: Floats, groups: Ints) -> Floats:
    """Each group's total and weight, in an order that depends on neither rows nor labels."""
    units: Array = np.column_stack([np.bincount(groups, totals), np.bincount(groups, weights)])
    units = units[units[:, 1] > 0]
    # Rounded, because a sum's last bits follow the row order.
    units = units[np.argsort(np.round(units[:, 0] + np.pi * units[:, 1], 8))]
    if len(units) <= _MOST_UNITS:
        return units
    pools = np.random.default_rng(0).permutation(len(units)) % _MOST_UNITS
    pooled: Array = np.column_stack([np.bincount(pools, column) for column in units.T])
    return pooled


def _draws(units: int) -> Floats:
    """Dirichlet weights, unnormalised: one column per unit, and two for the half groups."""
    random = np.random.default_rng(0)
    halves = random.standard_gamma(0.5, (_RESAMPLES, 2), np.float32)
    return np.hstack([random.standard_exponential((_RESAMPLES, units), np.float32), halves])
