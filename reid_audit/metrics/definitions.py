"""Every metric: its name, how people spell it, and how it is computed."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from reid_audit.metrics.ap_forms import ap_at
from reid_audit.metrics.formulas import inverse_negative_penalty
from reid_audit.metrics.ranking import Ranking
from reid_audit.support.arrays import Floats
from reid_audit.support.wording import listing, percent

# Before a metric's name, this asks for the mean over identities in place of the mean over queries.
BALANCED = "balanced-"


class Scored(Protocol):
    """What a metric can ask of an evaluation. Arrays have one value for each query."""

    @property
    def ranking(self) -> Ranking: ...

    def average_precisions(self) -> Floats:
        """By the protocol's formula."""

    def hits_within(self, rank: int) -> Floats:
        """By the protocol's form of CMC."""

    def expected_on_one_per_id(self, depth: int) -> tuple[Floats, Floats] | None:
        """If the gallery is one random image per id: the expected CMC curve and the expected 1 / rank."""


@dataclass(frozen=True)
class Metric:
    # `{}` stands for the parameter, such as the 5 of rank-5. A further name is the same quantity.
    names: tuple[str, ...]
    # Matches the name in lower case without spaces, underscores and hyphens. Its group is the parameter.
    spelling: str
    per_query: Callable[[Scored, Any], Floats]
    # The protocol setting that chooses its formula, if there is one.
    formula: str = ""
    # The parameter is a rank, and nothing below that rank is read.
    stops_at_rank: bool = False
    # Papers put it in their headline.
    leads: bool = True
    parameter: Any = None

    @property
    def name(self) -> str:
        return self.names[0].format(self.parameter)

    @property
    def rank(self) -> int | None:
        """K for a point of the CMC curve."""
        return self.parameter if self.formula == "cmc" else None

    @property
    def depth(self) -> int | None:
        """How many ranks it reads. None means the whole list."""
        return self.parameter if self.stops_at_rank else None


def _inverse_negative_penalty(scored: Scored, _: None) -> Floats:
    expected = scored.expected_on_one_per_id(1)
    return scored.ranking.measured(inverse_negative_penalty) if expected is None else expected[1]


def _cut_ap(scored: Scored, rank: int) -> Floats:
    if (expected := scored.expected_on_one_per_id(rank)) is None:
        return scored.ranking.measured(ap_at, rank)
    chance_of_rank = np.diff(expected[0][:, :rank], prepend=0)
    values: Floats = chance_of_rank @ (1 / np.arange(1, chance_of_rank.shape[1] + 1))
    return values


def _recall_at_one_percent(scored: Scored, _: None) -> Floats:
    """As University-1652 computes it. Its code indexes the CMC curve from 0, which adds one rank.

    CVM-Net's code for CVUSA adds that rank too, but rounds the hundredth down.
    """
    return scored.hits_within(round(int(scored.ranking.length.max()) * 0.01) + 1)


_WHOLE_NUMBER = r"0*([1-9]\d{0,6})"

# In the order in which a claim lists them.
METRICS = (
    Metric(
        ("mAP",),
        "m?ap|meanap|(?:mean|m)?averageprecision",
        lambda scored, _: scored.average_precisions(),
        formula="ap",
    ),
    Metric(("mINP",), "minp", _inverse_negative_penalty, leads=False),
    Metric(
        ("rank-{}", "recall@{}"),
        f"(?:rank|top|cmc|cmcrank|recall|r)@?{_WHOLE_NUMBER}",
        lambda scored, rank: scored.hits_within(rank),
        formula="cmc",
        stops_at_rank=True,
    ),
    Metric(
        ("recall@1%",),
        "(?:recall|r)@?top1%?|(?:recall@?|r@|top)1(?:%|percent)",
        _recall_at_one_percent,
        formula="cmc",
        leads=False,
    ),
    Metric(("map@{}",), f"map@{_WHOLE_NUMBER}", _cut_ap, stops_at_rank=True),
)
METRIC_NAMES = [name.format("K") for metric in METRICS for name in metric.names]


@lru_cache(maxsize=4096)
def metric_spelled(spelling: str) -> Metric | None:
    """The metric that people mean by this spelling, as in `Top 1` or `R@5`."""
    plain = re.sub(r"[\s_-]", "", spelling.lower())
    for metric in METRICS:
        if found := re.fullmatch(metric.spelling, plain):
            return replace(metric, parameter=int(found[1])) if found.lastindex else metric
    return None


@lru_cache(maxsize=4096)
def metric_named(name: str) -> Metric:
    """The metric of exactly this name. Any other text raises ValueError."""
    plain = name.removeprefix(BALANCED)
    metric = metric_spelled(plain)
    if metric is None:
        raise ValueError(f"{name!r} is not a metric. Use one of: {', '.join(METRIC_NAMES)}.")
    if plain not in (each.format(metric.parameter) for each in metric.names):
        raise ValueError(f"{name!r} is not the name of a metric. Did you mean {metric.name}?")
    return metric


def metric_name(spelling: str) -> str | None:
    """The name of the metric that people mean by this spelling, or None."""
    metric = metric_spelled(spelling)
    return None if metric is None else metric.name


def rank_of(name: str) -> int | None:
    """K for `rank-K` or `recall@K`, and None for any other metric."""
    return metric_named(name).rank


def in_usual_order(names: Iterable[str]) -> list[str]:
    def position(name: str) -> tuple[int, float]:
        metric = metric_named(name)
        return METRICS.index(replace(metric, parameter=None)), metric.parameter or 0

    return sorted(names, key=position)


def headline_names(names: Iterable[str]) -> list[str]:
    """The two metrics that a paper leads with."""
    names = list(names)
    return [name for name in names if metric_named(name).leads][:2] or names


def figures(metrics: Mapping[str, float]) -> str:
    """As in "mAP 24.7 and rank-1 49.7"."""
    return listing(f"{name} {percent(metrics[name])}" for name in headline_names(metrics))
