"""The figures that a user reported, kept as precisely as they were written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from reid_audit.errors import InputError

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?)\s*(%?)")
_RANK = re.compile(r"(?:rank|top|cmc|cmcrank|recall|r)@?(\d{1,7})")
_CUT_AP = re.compile(r"map@(\d{1,7})")
_NAMES = {"map": "mAP", "meanap": "mAP", "minp": "mINP"}


@dataclass(frozen=True)
class Figure:
    """One claimed metric, as a fraction, and the size of its last written digit."""

    value: float
    last_digit: float


@dataclass(frozen=True)
class Claim:
    """Figures by metric name: `mAP`, `mINP`, `rank-K`, `map@K`."""

    figures: Mapping[str, Figure]
    source: str
    in_percent: bool = True
    # Results that precede this one in the same log, oldest first.
    earlier: tuple["Claim", ...] = ()
    # What the log says about how it was computed. Shown to the user; never part of the protocol.
    hints: tuple[str, ...] = ()

    @classmethod
    def parse(cls, written: Mapping[str, object], source: str) -> "Claim":
        """Read figures as text, so that trailing zeros count. One unit holds for the whole claim."""
        numbers: dict[str, Decimal] = {}
        in_percent = False
        for name, text in written.items():
            metric = metric_name(name)
            if metric is None:
                raise InputError(
                    source, f"{name!r} is not a metric", "Use mAP, mINP, rank-K, recall@K or map@K."
                )
            found = _NUMBER.fullmatch(str(text).strip())
            if found is None:
                raise InputError(source, f"{name} is {text!r}, not a number", "Write it as in 72.3 or 0.723.")
            number = Decimal(found[1].replace(",", "."))
            if numbers.setdefault(metric, number) != number:
                raise InputError(source, f"{metric} is given twice, with different values", "Keep one.")
            # Evaluators that sum in float32 report a perfect score as 1.0000001.
            in_percent |= bool(found[2]) or number > Decimal("1.000001")
        if not numbers:
            raise InputError(source, "the claim holds no figure", 'Give at least one, as in {"mAP": 72.3}.')
        shift = -2 if in_percent else 0
        figures = {
            metric: Figure(float(number.scaleb(shift)), 10.0 ** (int(number.as_tuple().exponent) + shift))
            for metric, number in sorted(
                numbers.items(), key=lambda item: (cutoff_of(item[0]) or 0, rank_of(item[0]) or 0, item[0])
            )
        }
        return cls(figures, source, in_percent)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: figure.value for name, figure in self.figures.items()}

    def about_places(self) -> "Claim":
        """With `rank-K` called `recall@K`."""
        figures = {name.replace("rank-", "recall@"): figure for name, figure in self.figures.items()}
        return replace(self, figures=figures, earlier=tuple(each.about_places() for each in self.earlier))

    def written(self, metric: str, value: float) -> str:
        """`value` in the unit and to the digits in which `metric` was claimed."""
        scale = 100 if self.in_percent else 1
        decimals = -Decimal(f"{self.figures[metric].last_digit * scale:.0e}").adjusted()
        return f"{value * scale:.{min(max(decimals, 1 if self.in_percent else 3), 6)}f}"


def metric_name(spelling: str) -> str | None:
    """The canonical name of a metric as people spell it, or None."""
    plain = re.sub(r"[\s_-]", "", spelling.lower())
    if (rank := _RANK.fullmatch(plain)) and int(rank[1]) > 0:
        return f"rank-{int(rank[1])}"
    if (cut := _CUT_AP.fullmatch(plain)) and int(cut[1]) > 0:
        return f"map@{int(cut[1])}"
    return _NAMES.get(plain)


def rank_of(metric: str) -> int | None:
    """K for `rank-K` or `recall@K`, which are one quantity; None for any other metric."""
    return int(re.split("[-@]", metric)[1]) if metric.startswith(("rank-", "recall@")) else None


def cutoff_of(metric: str) -> int | None:
    """K for `map@K`, None for any other metric."""
    return int(metric.removeprefix("map@")) if metric.startswith("map@") else None
