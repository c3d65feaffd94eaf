"""Whether two runs or two methods differ by more than chance."""

import math
from collections.abc import Sequence
from statistics import variance

import numpy as np

from reid_audit.comparing.runs import Run
from reid_audit.locking.ranks import Ranks, paired_queries
from reid_audit.locking.receipt import Receipt
from reid_audit.scoring.intervals import PairedTest, paired_test
from reid_audit.support.arrays import Floats

_NORMAL_95 = 1.959964


def difference_of(first: Sequence[Run], later: Sequence[Run]) -> PairedTest | None:
    """Tests the leading metric between two methods' seeds. None if their queries cannot be paired."""
    metric = first[0].task.lead_metric
    # A gain from unknown post-processing says nothing about the models, however sure it is.
    receipts = [run.receipt for run in (*first, *later) if run.receipt and not run.protocol.post_processed]
    if len(receipts) < len(first) + len(later):
        return None
    trials = _in_order(receipts[0])
    groups = np.concatenate([each.groups.codes for each in trials])
    # Each trial weighs the same, however many queries it has.
    weights = np.concatenate(
        [each.weights * (trials[0].weights.sum() / each.weights.sum()) for each in trials]
    )
    values = [_aligned(each, trials, metric) for each in receipts]
    aligned = [each for each in values if each is not None]
    if len(aligned) < len(values) or len(np.unique(groups[weights > 0])) < 2:
        return None
    differences = np.mean(aligned[len(first) :], axis=0) - np.mean(aligned[: len(first)], axis=0)
    # Only a group's mean counts, so its queries may be paired in any order. Rounding removes the sum's noise.
    means = np.bincount(groups, differences * weights) / np.maximum(np.bincount(groups, weights), 1e-9)
    test = paired_test(means.round(12)[groups], weights, groups)
    return with_seeds(test, *([run.entry.metrics[metric] for run in seeds] for seeds in (first, later)))


def _in_order(receipt: Receipt) -> list[Ranks]:
    """Trials are paired by their splits, and by their order where the splits look alike."""
    return sorted(receipt.trials, key=lambda each: each.split)


def _aligned(receipt: Receipt, reference: Sequence[Ranks], metric: str) -> Floats | None:
    """Each query's value, in the order of the reference's queries."""
    if len(receipt.trials) != len(reference):
        return None
    values = []
    for theirs, own in zip(reference, _in_order(receipt), strict=True):
        if (rows := paired_queries(theirs, own)) is None:
            return None
        values.append(own.weighted(metric)[0][rows])
    return np.concatenate(values)


def with_seeds(test: PairedTest, first: Sequence[float], later: Sequence[float]) -> PairedTest:
    """Widens a test of the test set's sampling by the spread of the two methods' figures over their seeds.

    Each of the two margins is taken at its own quantile. One t distribution for their sum would
    call equal methods different too often when the seeds are few.
    """
    seed_variance, freedom = _seed_variance(first, later)
    if seed_variance == 0:
        return test
    from scipy.special import ndtri, stdtrit

    def seed_margin(p: float) -> float:
        return -float(stdtrit(freedom, p / 2)) * math.sqrt(seed_variance)

    below, above = test.delta - test.interval[0], test.interval[1] - test.delta
    towards_zero = below if test.delta > 0 else above
    # The p-value is the level at which the margin just reaches zero. It is found by halving its logarithm.
    least, most = 1e-12, 1.0
    for _ in range(30):
        p = math.sqrt(least * most)
        margin = math.hypot(towards_zero * float(ndtri(p / 2)) / _NORMAL_95, seed_margin(p))
        least, most = (p, most) if margin > abs(test.delta) else (least, p)
    low = test.delta - math.hypot(below, seed_margin(0.05))
    high = test.delta + math.hypot(above, seed_margin(0.05))
    return PairedTest(test.delta, (max(low, -1.0), min(high, 1.0)), max(most, test.p))


def _seed_variance(*methods: Sequence[float]) -> tuple[float, float]:
    """The variance of the difference of the means, and its degrees of freedom.

    A method with one seed is given the other's spread.
    """
    spreads = [(variance(each), len(each)) for each in methods if len(each) > 1]
    if not any(spread for spread, _ in spreads):
        return 0, 0
    freedom = sum(seeds - 1 for _, seeds in spreads)
    pooled = sum(spread * (seeds - 1) for spread, seeds in spreads) / freedom
    # Welch's estimates hold when one method varies more, and the pooled one when few seeds agree by luck.
    separate = sum(spread / seeds for spread, seeds in spreads)
    welch = separate**2 / sum((spread / seeds) ** 2 / (seeds - 1) for spread, seeds in spreads)
    return max(separate, pooled * sum(1 / len(each) for each in methods)), welch
