"""How often equal methods are told apart, when training seeds move their figures.

`python tests/comparing/test_seeds.py` prints the table in docs/reference/comparing.md.
"""

from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from reid_audit.comparing.comparison import MethodTest
from reid_audit.comparing.significance import with_seeds
from reid_audit.scoring.intervals import PairedTest, paired_test

IDENTITIES = 60
GROUPS = np.repeat(np.arange(IDENTITIES), 3)
# The standard deviations of the two methods' seeds. The test set's own standard error is about 0.007.
SEED_NOISE = {
    "none": (0, 0),
    "as the test set's": (0.007, 0.007),
    "large": (0.03, 0.03),
    "unequal": (0.01, 0.03),
}


def verdicts(seeds, noise, trials, gain=0.0):
    """Each method has luck of its own with each identity, and each seed has some more, and a shift."""
    random, found = np.random.default_rng(0), []
    for _ in range(trials):
        first, later = (
            0.6
            + random.normal(0, 0.035, IDENTITIES)[GROUPS]
            + random.normal(0, 0.03, (count, len(GROUPS)))
            + random.normal(0, spread, (count, 1))
            for count, spread in zip(seeds, noise, strict=True)
        )
        later = later + gain
        test = paired_test(later.mean(axis=0) - first.mean(axis=0), np.ones(len(GROUPS)), GROUPS)
        test = with_seeds(test, first.mean(axis=1).tolist(), later.mean(axis=1).tolist())
        assert (test.p <= 0.05) == (not test.interval[0] <= 0 <= test.interval[1]) or abs(
            test.p - 0.05
        ) < 0.01
        found.append(MethodTest("first", "mAP", test.delta, seeds, test.interval, test.p).verdict)
    return found


def told_apart(*arguments, **options):
    return fmean(each in ("better", "worse") for each in verdicts(*arguments, **options))


@pytest.mark.parametrize("seeds", [(1, 1), (2, 2), (3, 3), (5, 5), (1, 3)])
def test_equal_methods_are_seldom_told_apart(seeds):
    assert told_apart(seeds, SEED_NOISE["large"], 100) <= 0.06


def test_a_real_gain_is_found():
    assert told_apart((3, 3), SEED_NOISE["as the test set's"], 30, gain=0.05) > 0.9


def test_with_an_endless_test_set_it_is_welchs_test():
    first, later = [0.70, 0.71, 0.73], [0.75, 0.74, 0.79]
    delta, expected = fmean(later) - fmean(first), stats.ttest_ind(later, first, equal_var=False)
    test = with_seeds(PairedTest(delta, (delta, delta), 0.0), first, later)
    assert (test.p, *test.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


if __name__ == "__main__":
    for counts in [(1, 1), (2, 2), (3, 3), (5, 5), (1, 3)]:
        rates = [told_apart(counts, noise, 1000) for noise in SEED_NOISE.values()]
        rates.append(told_apart(counts, SEED_NOISE["as the test set's"], 300, gain=0.03))
        print("| {} and {} |".format(*counts), *(f"{100 * rate:.1f}% |" for rate in rates), flush=True)
