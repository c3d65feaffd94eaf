"""Finds out whether a claim is the best of a training run's evaluations, and not the last."""

from collections.abc import Iterable, Sequence

from reid_audit.metrics.definitions import headline_names
from reid_audit.model.claim import Claim


def epochs_picked_from(claim: Claim, results: Iterable[Claim]) -> tuple[Claim, ...]:
    """The evaluations that the claim is the best of, if any. `results` are the last ones of their files."""
    for last in results:
        by_series: dict[str, list[Claim]] = {}
        for each in (*last.earlier, last):
            if each.series:
                by_series.setdefault(each.series, []).append(each)
        for epochs in map(_without_final_test, by_series.values()):
            if _is_best_and_not_last(claim, epochs):
                return tuple(epochs)
    return ()


def _without_final_test(epochs: list[Claim]) -> list[Claim]:
    """Many scripts end by loading their best checkpoint and testing it again."""
    figures = epochs[-1].metrics
    # One figure, or a perfect one, may well come twice by chance.
    is_telling = sum(value < 1 for value in figures.values()) > 1
    return epochs[:-1] if is_telling and any(each.metrics == figures for each in epochs[:-2]) else epochs


def _is_best_and_not_last(claim: Claim, epochs: Sequence[Claim]) -> bool:
    names = [name for name in claim.figures if all(name in each.figures for each in epochs)]
    if not names:
        return False
    best = {name: max(epochs, key=lambda each: each.figures[name].value) for name in names}
    equals_best = [name for name in names if claim.figures[name].agrees_with(best[name].figures[name])]
    is_one_epoch = any(
        all(claim.figures[name].agrees_with(each.figures[name]) for name in names) for each in epochs
    )
    # Some scripts keep the highest value of each metric, wherever it came.
    return (is_one_epoch or equals_best == names) and any(
        name in equals_best and not claim.figures[name].agrees_with(epochs[-1].figures[name])
        for name in headline_names(names)
    )
