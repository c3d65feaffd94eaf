"""The deviations to try on a result that is a mean of trials."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from reid_audit.claims.deviation import Deviation
from reid_audit.claims.mistakes import BEST_TRIAL, TOO_FEW_TRIALS
from reid_audit.claims.other_settings import setting_steps
from reid_audit.claims.recipes import Rescorer, Step
from reid_audit.claims.variants import Variant
from reid_audit.metrics.definitions import headline_names
from reid_audit.support.arrays import Floats


def steps_for_trials(trials: Mapping[str, Rescorer]) -> list[Step]:
    """The steps that can change the figures of any trial, and the wrong ways to summarise several."""
    applies_to = Counter(step for trial in trials.values() for step in (*trial.steps, *setting_steps(trial)))
    steps = [
        step
        for step, count in applies_to.items()
        # Another experiment, such as the transposed one, has to be made for every trial.
        if count == len(trials) or step.variant.view is None or step.variant.view.make is None
    ]
    return steps + list(_summaries(trials)) if len(trials) > 1 else steps


def _summaries(trials: Mapping[str, Rescorer]) -> Iterator[Step]:
    seen = set()
    for deviation, form, chosen in _selections(trials):
        if (key := frozenset(chosen)) not in seen:
            seen.add(key)
            yield Step(deviation, form, Variant(over_trials=partial(_mean_of, chosen)), (deviation.check,))
    yield Step(BEST_TRIAL, "for each figure separately", Variant(over_trials=max), (BEST_TRIAL.check,))


def _selections(trials: Mapping[str, Rescorer]) -> Iterator[tuple[Deviation, str, list[int]]]:
    """The trials that people pick, as positions. Where two names fit one selection, the first is used."""
    names, results = list(trials), [trial.audited for trial in trials.values()]
    total, every = len(names), list(range(len(names)))
    best_first = {
        metric: np.argsort([-result.metric(metric) for result in results], kind="stable").tolist()
        for metric in headline_names(results[0].metric_names)
    }
    for metric, order in best_first.items():
        yield BEST_TRIAL, f"{names[order[0]]}, by {metric}", order[:1]
    for position, name in enumerate(names):
        yield TOO_FEW_TRIALS, f"{name} alone, of {total}", [position]
    for count in range(2, total):
        yield TOO_FEW_TRIALS, f"the first {count} of {total}", every[:count]
        yield TOO_FEW_TRIALS, f"the last {count} of {total}", every[-count:]
        for metric, order in best_first.items():
            yield TOO_FEW_TRIALS, f"the best {count} of {total}, by {metric}", order[:count]
    for position, name in enumerate(names):
        yield TOO_FEW_TRIALS, f"all but {name}", every[:position] + every[position + 1 :]


def _mean_of(chosen: list[int], figures: Floats) -> float:
    return float(figures[chosen].mean())
