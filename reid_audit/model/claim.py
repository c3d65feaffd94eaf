"""The figures that a user reported, kept as precisely as they were written."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from reid_audit.errors import InputError
from reid_audit.metrics.definitions import METRIC_NAMES, in_usual_order, metric_name

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?)\s*(%?)")


@dataclass(frozen=True)
class Figure:
    """One claimed metric, as a fraction, and the size of its last written digit."""

    value: float
    last_digit: float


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

    @classmethod
    def parse(cls, written: Mapping[str, object], source: str) -> "Claim":
        """Read figures as text, so that trailing zeros count. One unit holds for the whole claim."""
        numbers: dict[str, Decimal] = {}
        in_percent = False
        for name, text in written.items():
            metric = metric_name(name)
            if metric is None:
                raise InputError(
                    source, f"{name!r} is not a metric", f"Use one of: {', '.join(METRIC_NAMES)}."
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
        figures = {}
        for metric in in_usual_order(numbers):
            exponent = int(numbers[metric].as_tuple().exponent)
            figures[metric] = Figure(float(numbers[metric].scaleb(shift)), 10.0 ** (exponent + shift))
        return cls(figures, source, in_percent)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: figure.value for name, figure in self.figures.items()}

    def renamed(self, name_of: Callable[[str], str]) -> "Claim":
        """With other names for the same metrics, such as a task's own."""
        figures = {name_of(name): figure for name, figure in self.figures.items()}
        return replace(self, figures=figures, earlier=tuple(each.renamed(name_of) for each in self.earlier))

    def written(self, metric: str, value: float) -> str:
        """`value` in the unit and to the digits in which `metric` was claimed."""
        scale = 100 if self.in_percent else 1
        decimals = -Decimal(f"{self.figures[metric].last_digit * scale:.0e}").adjusted()
        return f"{value * scale:.{min(max(decimals, 1 if self.in_percent else 3), 6)}f}"
