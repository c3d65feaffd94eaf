"""The trials of a result. Papers on some benchmarks report the mean over several galleries or splits."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev


@dataclass(frozen=True)
class Trial:
    # The name of its folder. It is blank for a result that has no further trials.
    name: str
    # The fingerprint of its split.
    split: str
    metrics: Mapping[str, float]
    queries: int
    gallery: int


def joint_split(splits: Iterable[str]) -> str:
    """One fingerprint for the splits of all trials, in any order."""
    first, *others = sorted(splits)
    return hashlib.sha256("".join([first, *others]).encode()).hexdigest()[: len(first)] if others else first


def mean_of(figures: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each metric. A missing one counts as zero, since a trial may lack an effect."""
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: fmean(each.get(name, 0.0) for each in figures) for name in names}


def standard_deviations(trials: Sequence[Trial]) -> dict[str, float]:
    """The sample standard deviation of each metric, with n - 1 in the denominator."""
    return {name: stdev(trial.metrics[name] for trial in trials) for name in trials[0].metrics}
