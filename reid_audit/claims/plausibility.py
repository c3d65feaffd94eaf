"""What a claim's own figures show, with no search."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from reid_audit.metrics.definitions import BALANCED, rank_of
from reid_audit.model.claim import ARITHMETIC_SLACK, Claim

# Just under the last digit of 72 and of 72.3, as fractions.
_WHOLE_PERCENT, _ONE_DECIMAL = 9e-3, 9e-4
# Figures that are all this near to their audited values could be off for any small reason.
_SMALL_GAP = 0.005


def in_whole_percents(claim: Claim) -> bool:
    return all(figure.last_digit > _WHOLE_PERCENT for figure in claim.figures.values())


def is_one_short_figure(claim: Claim) -> bool:
    first, *others = claim.figures.values()
    return not others and first.last_digit > _ONE_DECIMAL


def has_swapped_names(claim: Claim, audited: Mapping[str, float]) -> bool:
    """The claim holds the audited figures, but in another order."""
    claimed = claim.figures

    def fit(pairs: Iterable[tuple[str, str]], slack: float = 0) -> bool:
        return all(
            abs(claimed[one].value - audited[other]) <= claimed[one].tolerance + slack for one, other in pairs
        )

    if in_whole_percents(claim) or fit(zip(claimed, claimed, strict=True), _SMALL_GAP):
        return False
    by_claimed, by_audited = (sorted(claimed, key=values.__getitem__) for values in (claim.metrics, audited))
    return fit(zip(by_claimed, by_audited, strict=True))


def impossibility(claim: Claim) -> str | None:
    def stated(name: str) -> str:
        return f"{name} is {claim.written(name, claim.figures[name].value)}"

    for name, figure in claim.figures.items():
        if not 0 <= figure.value <= 1 + ARITHMETIC_SLACK:
            return f"{stated(name)}, which is outside 0 to 100%"
    curve = (name for name in claim.figures if rank_of(name) and not name.startswith(BALANCED))
    ranks = sorted(curve, key=lambda name: rank_of(name) or 0)
    for lower, higher in pairwise(ranks):
        one, other = claim.figures[lower], claim.figures[higher]
        rounding = 0 if one.last_digit == other.last_digit else max(one.last_digit, other.last_digit) / 2
        if one.value - other.value > rounding + 1e-6:
            return f"{stated(lower)} but {stated(higher)}, and a CMC curve never falls"
    return None
