"""Another way to evaluate the same files: which experiment, which settings, and how the lists are read."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from reid_audit.metrics.ap_forms import ApFormula
from reid_audit.metrics.definitions import Metric
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import SETTINGS, flag_name
from reid_audit.model.setting_values import spell
from reid_audit.scoring.scorer import SETTINGS_AFTER_RANKING
from reid_audit.support.arrays import Floats

# Fields of `Protocol` with their values. Pairs, so that a variant can be a dictionary's key.
SettingValues = frozenset[tuple[str, Any]]


@dataclass(frozen=True)
class View:
    """Another experiment, made from the audited one."""

    name: str
    # None for a view without some repairs, which the audit supplies under that name.
    make: Callable[[Experiment], Experiment] | None = None
    # What can no longer be changed in this view.
    rules_out: frozenset[str] = frozenset()
    # It changes only the labels, so the scores need not be computed again.
    keeps_scores: bool = False
    # It holds a whole matrix in memory.
    is_large: bool = False


@dataclass(frozen=True)
class Variant:
    """The difference from the audited evaluation. The empty variant is the audited evaluation itself."""

    view: View | None = None
    settings: SettingValues = frozenset()
    # Settings under which only the CMC curve is computed.
    cmc_settings: SettingValues = frozenset()
    ap_formula: ApFormula | None = None
    rank_shift: int = 0
    worst_first: bool = False
    # The first result of each list is left out, "before the rules" or "after the rules" ignore any.
    drops_first: str = ""
    # The name of one of a metric's other forms.
    metric_form: str = ""
    # Each identity counts once in the mean, and not each query.
    over_identities: bool = False
    # Equal scores fall in one unknown order, so the variant gives a range of figures.
    any_tie_order: bool = False
    # Makes one figure of the trials' figures, in place of their mean.
    over_trials: Callable[[Floats], float] | None = None

    @classmethod
    def setting(cls, **settings: Any) -> "Variant":
        return cls(settings=frozenset(settings.items()))

    @cached_property
    def changed(self) -> frozenset[str]:
        """The names of all that it changes: settings, and its other fields."""
        own = {name for name in _FIELDS if getattr(self, name)} - {"settings"}
        # A wrong formula takes the place of the protocol's.
        names = {"ap" if name == "ap_formula" else name for name in own}
        return frozenset(names | dict(self.settings).keys())

    def __add__(self, other: "Variant") -> "Variant":
        """Both variants together. `fits_with` says whether that makes sense."""
        joined = {name: getattr(self, name) or getattr(other, name) for name in _FIELDS}
        joined["settings"] = self.settings | other.settings
        return Variant(**joined)

    def fits_with(self, other: "Variant") -> bool:
        return self.changed.isdisjoint(other._settled) and other.changed.isdisjoint(self._settled)

    @cached_property
    def _settled(self) -> frozenset[str]:
        return self.changed | (self.view.rules_out if self.view else set())

    @property
    def is_loose(self) -> bool:
        """Whether it gives a range of figures, and not one."""
        return self.any_tie_order or self.draws_galleries

    @property
    def draws_galleries(self) -> bool:
        return not self.settings.isdisjoint({("cmc", "single-shot"), ("gallery", "one-per-id")})

    @property
    def flags(self) -> str:
        """The command-line flags that declare it. Blank if settings alone cannot."""
        flags = []
        for name, value in sorted(self.settings):
            if value is False or value in SETTINGS[name].mistakes:
                return ""
            flags.append(f"--{flag_name(name)}" if value is True else f"--{flag_name(name)} {spell(value)}")
        return " ".join(flags) if self.changed - {"view"} <= SETTINGS.keys() else ""

    @cached_property
    def lists_key(self) -> str:
        """Variants with one key share their ranked lists, so they are cheap to score in a row."""
        shaping = sorted(item for item in self.settings if item[0] not in SETTINGS_AFTER_RANKING)
        # Each metric has a pass of its own, and a large one is kept only until the next.
        shaping.sort(key=lambda item: item[0] != "metric")
        return repr((self.view.name if self.view else "", shaping, self.worst_first, self.drops_first))

    def for_metric(self, metric: Metric) -> "Variant":
        """The variant without the changes that cannot move this metric's mean in one trial."""
        other_formulas = {"ap", "cmc"} - {metric.formula}
        settings = {name: value for name, value in self.settings if name not in other_formulas}
        if metric.formula == "cmc":
            settings |= dict(self.cmc_settings)
        return Variant(
            self.view,
            frozenset(settings.items()),
            ap_formula=self.ap_formula if metric.formula == "ap" else None,
            rank_shift=self.rank_shift if metric.formula == "cmc" else 0,
            worst_first=self.worst_first and metric.pooled is None,
            drops_first=self.drops_first if metric.pooled is None else "",
            over_identities=self.over_identities and metric.pooled is None,
            metric_form=self.metric_form if self.metric_form in metric.other_forms else "",
        )


_FIELDS = [each.name for each in fields(Variant)]
