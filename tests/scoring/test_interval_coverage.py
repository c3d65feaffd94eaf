"""Coverage and false-positive rates over seeded trials with identity-level noise.

The tests run a few hundred trials. `python tests/test_intervals_trials.py` prints the table in
docs/reference/comparing.md from 2,000.
"""

from dataclasses import dataclass

import numpy as np
import pytest

from reid_audit.scoring.intervals import mean_interval, paired_test


@dataclass(frozen=True)
class Population:
    """Each identity has a skill, drawn from a beta distribution, about which its queries scatter."""

    title: str
    mean: float
    hit_or_miss: bool
    identities: int = 100
    uneven: bool = False

    def sizes(self, random):
        if self.uneven:
            return np.ceil(random.lognormal(1, 1, self.identities)).astype(int)
        return random.integers(2, 7, self.identities)

    def draw(self, random):
        """Two equally good methods, each with luck of its own per identity, and the queries' identities."""
        groups = np.repeat(np.arange(self.identities), self.sizes(random))
        shared, *own = random.beta(4 * self.mean, 4 * (1 - self.mean), (3, self.identities))
        runs = []
        for luck in own:
            skill = ((shared + luck) / 2)[groups].clip(1e-9, 1 - 1e-9)
            hits = random.random(len(groups)) < skill
            runs.append(hits.astype(float) if self.hit_or_miss else random.beta(3 * skill, 3 * (1 - skill)))
        return *runs, groups


POPULATIONS = [
    Population("AP near 0.6", 0.6, False),
    Population("AP near 0.6, 750 identities", 0.6, False, 750),
    Population("AP near 0.6, uneven identities", 0.6, False, uneven=True),
    Population("AP near 0.05", 0.05, False),
    Population("AP near 0.98", 0.98, False),
    Population("rank-1 near 0.5", 0.5, True),
    Population("rank-1 near 0.95", 0.95, True),
    Population("rank-1 near 0.95, uneven identities", 0.95, True, uneven=True),
    Population("rank-1 near 0.99", 0.99, True),
    Population("rank-1 near 0.99, 750 identities", 0.99, True, 750),
    Population("AP near 0.6, 15 identities", 0.6, False, 15),
]


def rates(population, trials):
    """How often the interval covers the mean, that of a difference covers it, and equals are told apart."""
    random, outcomes = np.random.default_rng(1), []
    for _ in range(trials):
        one, other, groups = population.draw(random)
        weights = np.ones(len(groups))
        low, high = mean_interval(one, weights, groups, population.hit_or_miss)
        equal = paired_test(other - one, weights, groups)
        # A method that fails on a tenth of the identities is worse by a tenth of the mean.
        failing = (random.random(population.identities) < 0.1)[groups]
        least, most = paired_test(other * ~failing - one, weights, groups).interval
        outcomes.append(
            [low <= population.mean <= high, least <= -population.mean / 10 <= most, equal.p <= 0.05]
        )
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize("population", [POPULATIONS[2], POPULATIONS[6]], ids=lambda each: each.title)
def test_coverage_and_false_positives(population):
    # The bounds allow for 300 trials' own noise.
    covered, difference_covered, called_different = rates(population, 300)
    assert 0.91 <= covered <= 0.99
    assert 0.91 <= difference_covered <= 0.99
    assert called_different <= 0.08


if __name__ == "__main__":
    for each in POPULATIONS:
        print(f"| {each.title} |", *(f"{100 * rate:.1f}% |" for rate in rates(each, 2000)), flush=True)
