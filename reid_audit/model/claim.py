"""The figures that a user reported, kept as precisely as they were written."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from reid_audit.errors import InputError
from reid_audit.metrics.definitions import (
    BALANCED,
    METRIC_NAMES,
    headline_names,
    in_usual_order,
    is_pooled,
    rank_of,
)
from reid_audit.metrics.spellings import read_name
from reid_audit.support.wording import listing, points

# Evaluators that sum in float32 are off by about this much.
ARITHMETIC_SLACK = 2e-5
NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?)\s*(%?)")
# The ranks that a whole CMC curve claims.
CURVE_RANKS = (1, 5, 10, 20)
TRIAL_NAME = r"(trial|split|fold|draw|repeat)[-_ ]?(\d{1,4})"
_TRIAL = re.compile(rf"(?i)(?:.*[-_ .])?{TRIAL_NAME}")
# An evaluation that prints several results starts with one of these.
_FIRST_VARIANTS = ("", "general", "FC")
# No real result pairs an mAP under 1% with a rank-1 over this, or the other way round.
_MOST_BESIDE_ONE_PERCENT = 20


@dataclass(frozen=True)
class Figure:
    """One claimed metric, as a fraction, and the size of its last written digit."""

    value: float
    last_digit: float

    @property
    def tolerance(self) -> float:
        """How far the true value can lie from the written one."""
        return self.last_digit / 2 + ARITHMETIC_SLACK

    def agrees_with(self, other: "Figure") -> bool:
        """To the digits of the one that has fewer."""
        return abs(self.value - other.value) <= max(self.last_digit, other.last_digit) * 0.51


@dataclass(frozen=True)
class Claim:
    """Figures by metric name."""

    figures: Mapping[str, Figure]
    source: str
    in_percent: bool = True
    # Results that precede this one in the same log, oldest first.
    earlier: tuple["Claim", ...] = ()
    # What the log says about how it was computed. Shown to the user; never part of the protocol.
    hints: tuple[str, ...] = ()
    # Names of figures that look like metrics and were not understood, as they were written.
    unread: tuple[str, ...] = ()
    # The other unknown numbers beside its figures, as "claim.json:identities". They do not look like figures.
    unused: tuple[str, ...] = ()
    # The data set or stage that a file names it for. Only a file with several needs this.
    label: str = ""
    # The same file's results under other labels. `choose_result` picks the one that is audited.
    alternatives: tuple["Claim", ...] = ()
    # Results of one file with the same series are one evaluation at several epochs. Blank if it is no epoch.
    series: str = ""
    # The evaluations that it is the best of, oldest first. Empty if the last of them is as good.
    picked_from: tuple["Claim", ...] = ()
    # Which of one evaluation's results it is, such as "POOL" or "re-ranked". Blank for the plain one.
    variant: str = ""
    # The number of the trial that its file says it is. None for a mean, and where there are no trials.
    trial: int | None = None

    @classmethod
    def parse(cls, written: Mapping[str, object], source: str) -> "Claim":
        """From figures that the user typed. A name that resembles no metric is refused as a typing error."""
        written = with_curve_as_ranks(written)
        for name in written:
            spelling = read_name(name)
            if not (spelling.looks_like_metric or spelling.is_no_figure):
                raise _not_a_metric(name, source)
        groups, unread = group_figures((name, str(text)) for name, text in written.items())
        if len(groups) > 1:
            raise InputError(source, f"it holds results for {listing(groups)}", "Keep one.")
        if unread and not groups:
            raise _not_a_metric(unread[0], source)
        return cls.of(next(iter(groups.values()), []), source, unread)

    @classmethod
    def of(cls, written: Iterable[tuple[str, str]], source: str, unread: Iterable[str] = ()) -> "Claim":
        """From exact metric names, and figures as text so that trailing zeros count. All have one unit.

        Beside percents, pooled metrics may be fractions: fast-reid prints TPR@FPR so, and papers AUC.
        So may mAP or the ranks, where the other is too large to go with less than 1%.
        """
        numbers: dict[str, Decimal] = {}
        percents: set[str] = set()
        for metric, text in written:
            found = NUMBER.fullmatch(text.strip())
            if found is None:
                remedy = "Write it as in 72.3 or 0.723."
                raise InputError(source, f"{metric} is {text!r}, not a number", remedy)
            number = Decimal(found[1].replace(",", "."))
            if numbers.setdefault(metric, number) != number:
                raise InputError(source, f"{metric} is given twice, with different values", "Keep one.")
            # Evaluators that sum in float32 report a perfect score as 1.0000001.
            if found[2] or number > Decimal("1.000001"):
                percents.add(metric)
        if not numbers:
            raise InputError(source, "the claim holds no figure", 'Give at least one, as in {"mAP": 72.3}.')
        figures = {}
        for metric in in_usual_order(numbers):
            shift = -2 if _is_percent(metric, numbers, percents) else 0
            exponent = int(numbers[metric].as_tuple().exponent)
            figures[metric] = Figure(float(numbers[metric].scaleb(shift)), 10.0 ** (exponent + shift))
        return cls(figures, source, bool(percents), unread=tuple(dict.fromkeys(unread)))

    @property
    def file(self) -> str:
        """Its source, without the line and the variant."""
        return re.split(r", line | \(", self.source)[0]

    @property
    def metrics(self) -> dict[str, float]:
        return {name: figure.value for name, figure in self.figures.items()}

    @property
    def variants(self) -> list["Claim"]:
        """All the results that its evaluation printed, in their order. It is the last of them."""
        found = [self]
        for each in reversed(self.earlier):
            is_repeat = any(each.variant == other.variant for other in found)
            if found[0].variant in _FIRST_VARIANTS or is_repeat or each.label != self.label:
                break
            found.insert(0, each)
        return found

    def renamed(self, name_of: Callable[[str], str]) -> "Claim":
        """With other names for the same metrics, such as a task's own."""
        figures = {
            name if name.startswith(BALANCED) else name_of(name): figure
            for name, figure in self.figures.items()
        }
        return replace(self, figures=figures, earlier=tuple(each.renamed(name_of) for each in self.earlier))

    def written(self, metric: str, value: float) -> str:
        """`value` as a percentage, like every other figure, to the digits in which `metric` was claimed."""
        decimals = -Decimal(f"{100 * self.figures[metric].last_digit:.0e}").adjusted()
        return f"{100 * value:.{min(max(decimals, 1), 6)}f}"

    def how_it_was_picked(self) -> str:
        """From how many evaluations, and how far the last one lies below."""
        last = self.picked_from[-1]
        names = headline_names(name for name in self.figures if name in last.figures)
        decimals = 1 if last.figures[names[0]].last_digit > 5e-4 else 2
        figures = listing(f"{name} {last.written(name, last.metrics[name])}" for name in names)
        gaps = listing(points(last.metrics[name] - self.metrics[name], decimals) for name in names)
        return (
            f"The claim is the best of {len(self.picked_from):,} evaluations on the test set. "
            f"The last one, in {last.source}, gives {figures} ({gaps} points)."
        )


def _is_percent(metric: str, numbers: Mapping[str, Decimal], percents: set[str]) -> bool:
    if is_pooled(metric) or not percents:
        return any(map(is_pooled, percents))
    ranks = [name for name in in_usual_order(numbers) if rank_of(name)]
    if not ranks or "mAP" not in numbers:
        return True
    own, other = (ranks, "mAP") if metric in ranks else (numbers.keys() - ranks, ranks[0])
    return not percents.isdisjoint(own) or numbers[other] <= _MOST_BESIDE_ONE_PERCENT


def with_curve_as_ranks(written: Mapping[str, object]) -> dict[str, object]:
    """Evaluators return CMC as an array. Its values were computed, not rounded, so 0.5 is 0.500000."""
    curve: Any = written.get("cmc")
    if not (isinstance(curve, list | tuple) or getattr(curve, "ndim", 0) == 1):
        return dict(written)
    spelled_out = {read_name(name).metric for name in written}
    ranks = [rank for rank in CURVE_RANKS if rank <= len(curve) and f"rank-{rank}" not in spelled_out]
    return {name: value for name, value in written.items() if name != "cmc"} | {
        f"rank-{rank}": f"{curve[rank - 1]:.6f}" if hasattr(curve, "ndim") else curve[rank - 1]
        for rank in ranks
    }


def trial_number(name: str) -> int | None:
    """For a name such as `trial0`, `fold_3` or `regdb-split2`."""
    found = _TRIAL.fullmatch(name)
    return int(found[2]) if found else None


def group_figures(written: Iterable[tuple[str, str]]) -> tuple[dict[str, list[tuple[str, str]]], list[str]]:
    """Metrics with their figures, by label; and the names that look like metrics and are not understood.

    Figures without a label are the result. Beside them, `mAP_reranked` is a figure that nothing verifies,
    and `trial3/mAP` is only a part of it.
    """
    named = [(name, read_name(name), text) for name, text in written]
    results = [each for _, each, _ in named if each.metric and not each.is_aside]
    has_unlabelled = any(not each.label for each in results)
    groups: dict[str, list[tuple[str, str]]] = {}
    unread = []
    for name, spelling, text in named:
        if spelling.is_aside:
            # "best rank-1" is no claim if the last rank-1 is given too. Alone, it may be meant as one.
            if spelling.metric and all(each.metric != spelling.metric for each in results):
                unread.append(name)
        elif spelling.metric and not (spelling.label and has_unlabelled):
            figure = text + "%" if spelling.in_percent and "%" not in text else text
            groups.setdefault(spelling.label, []).append((spelling.metric, figure))
        elif spelling.looks_like_metric and trial_number(spelling.label) is None:
            unread.append(name)
    return groups, unread


def _not_a_metric(name: str, source: str) -> InputError:
    return InputError(source, f"{name!r} is not a metric", f"Use one of: {', '.join(METRIC_NAMES)}.")
