"""Every metric: its name, how people spell it, and how it is computed."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np

from reid_audit.metrics import pooled
from reid_audit.metrics.ap_forms import ap_at
from reid_audit.metrics.formulas import inverse_negative_penalty, matches_within
from reid_audit.metrics.ranking import Ranking
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.wording import listing, percent

# Before a metric's name, this asks for the mean over identities in place of the mean over queries.
BALANCED = "balanced-"


class Scored(Protocol):
    """What a metric can ask of an evaluation. Arrays have one value for each query."""

    @property
    def ranking(self) -> Ranking: ...

    @property
    def pairs(self) -> pooled.Pairs: ...

    @property
    def best_matches(self) -> pooled.BestMatches: ...

    def average_precisions(self) -> Floats:
        """By the protocol's formula."""

    def hits_within(self, rank: int) -> Floats:
        """By the protocol's form of CMC."""

    def expected_on_one_per_id(self, depth: int) -> tuple[Floats, Floats] | None:
        """If the gallery is one random image per id: the expected CMC curve and the expected 1 / rank."""


Pooled = Callable[[Scored, Any], float]


@dataclass(frozen=True)
class Metric:
    """Either the mean of `per_query`, or one figure that `pooled` gives for all queries together."""

    # `{}` stands for the parameter, such as the 5 of rank-5. A further name is the same quantity.
    names: tuple[str, ...]
    # Its definition, for the manual.
    meaning: str
    # Matches the name in lower case without spaces, underscores and hyphens. Its group is the parameter.
    spelling: str
    per_query: Callable[[Scored, Any], Floats] | None = None
    pooled: Pooled | None = None
    # By name, the ways in which other sources compute it. The claim search tries them.
    other_forms: Mapping[str, Callable[[Scored, Any], Any]] = field(default_factory=dict, hash=False)
    # It has no meaning unless some queries have no match in the gallery.
    needs_unknown_queries: bool = False
    read_parameter: Callable[[str], Any] = int
    # The protocol setting that chooses its formula, if there is one.
    formula: str = ""
    # The parameter is a rank, and nothing below that rank is read.
    stops_at_rank: bool = False
    # Papers put it in their headline.
    leads: bool = True
    # Tables show it even if nobody asks for it.
    is_usual: bool = False
    parameter: Any = None

    @property
    def name(self) -> str:
        return self.names[0].format(self.parameter)

    @property
    def general_names(self) -> list[str]:
        """With a word in place of the parameter, as in rank-K."""
        return [name.format("K" if self.read_parameter is int else "RATE") for name in self.names]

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


def _inverse_last_rank(scored: Scored, _: None) -> Floats:
    return scored.ranking.measured(inverse_negative_penalty) / np.maximum(scored.ranking.matches, 1)


def _matches_over(divisor: Callable[[Ints, int], Ints | int]) -> Callable[[Scored, int], Floats]:
    """Text retrieval counts all matches in the top K. `divisor` takes each query's matches, and K."""

    def per_query(scored: Scored, rank: int) -> Floats:
        ranking = scored.ranking
        values: Floats = ranking.measured(matches_within, rank) / np.maximum(
            divisor(ranking.matches, rank), 1
        )
        return values

    return per_query


def _cut_ap(scored: Scored, rank: int) -> Floats:
    if (expected := scored.expected_on_one_per_id(rank)) is None:
        return scored.ranking.measured(ap_at, rank)
    chance_of_rank = np.diff(expected[0][:, :rank], prepend=0)
    values: Floats = chance_of_rank @ (1 / np.arange(1, chance_of_rank.shape[1] + 1))
    return values


def _recall_at_one_percent(scored: Scored, _: None, rounded: Callable[[float], int] = round) -> Floats:
    """As University-1652 computes it. Its code indexes the CMC curve from 0, which adds one rank."""
    return scored.hits_within(rounded(int(scored.ranking.length.max()) * 0.01) + 1)


def _rate(text: str) -> str | None:
    """A rate such as 0.1%, 1e-3 or 10^-3 in plain digits. The caller has removed the minus sign."""
    rate = Decimal(text.removesuffix("%").replace("10^", "1e").replace("e", "e-"))
    rate /= 100 if text.endswith("%") else 1
    return f"{rate.normalize():f}" if rate < 1 else None


def _of_pairs(formula: Callable[[pooled.Pairs, float], float]) -> Pooled:
    return lambda scored, rate: formula(scored.pairs, float(rate))


def _of_best_matches(formula: Callable[[pooled.BestMatches], float]) -> Pooled:
    return lambda scored, _: formula(scored.best_matches)


_WHOLE_NUMBER = r"0*([1-9]\d{0,6})"
_RATE = r"=?((?:\d{0,2}\.\d{1,9}|\d{1,2})(?:%|e\d\d?)?|10\^\d)"

# In the order in which a claim lists them.
METRICS = (
    Metric(
        ("mAP",),
        "The mean of average precision, by the protocol's formula",
        "m?ap|meanap|(?:mean|m)?averageprecision",
        lambda scored, _: scored.average_precisions(),
        formula="ap",
        is_usual=True,
    ),
    Metric(
        ("mINP",),
        "The mean of the number of matches divided by the rank of the last match",
        "minp",
        _inverse_negative_penalty,
        other_forms={"from a clipped curve": _inverse_last_rank},
        leads=False,
    ),
    Metric(
        ("rank-{}", "recall@{}"),
        "The share of queries that have a match in the top K",
        f"(?:rank|top|cmc|cmcrank|recall|r)@?{_WHOLE_NUMBER}",
        lambda scored, rank: scored.hits_within(rank),
        other_forms={
            "divided by all matches": _matches_over(lambda matches, rank: matches),
            "divided by k, which is precision": _matches_over(lambda matches, rank: rank),
            "divided by the smaller of k and all matches": _matches_over(np.minimum),
        },
        formula="cmc",
        stops_at_rank=True,
        is_usual=True,
    ),
    Metric(
        ("recall@1%",),
        "The recall at rank `round(G / 100) + 1` in a gallery of G images, as in University-1652",
        "(?:recall|r)@?top1%?|(?:recall@?|r@|top)1(?:%|percent)",
        _recall_at_one_percent,
        other_forms={"rounded down": partial(_recall_at_one_percent, rounded=int)},
        formula="cmc",
        leads=False,
    ),
    Metric(
        ("map@{}",),
        "AP over the top K, divided by the smaller of K and the number of matches, as in the MSLS toolbox",
        f"map@{_WHOLE_NUMBER}",
        _cut_ap,
        stops_at_rank=True,
    ),
    Metric(
        ("tar@{}",),
        "The highest true-accept rate at that false-accept rate or less, over all pairs that the protocol "
        "keeps",
        f"(?:tar|tpr)(?:@|at)?(?:far|fpr)?{_RATE}(?:far|fpr)?",
        pooled=_of_pairs(pooled.true_accept_rate),
        other_forms={"with the classes swapped": _of_pairs(pooled.true_reject_rate)},
        read_parameter=_rate,
        leads=False,
    ),
    Metric(
        ("dir@{}",),
        "The highest share of known queries that are right at rank 1 and accepted, while at most that share "
        "of unknown queries is accepted. A query is unknown if it has no match",
        f"(?:dir|tpir)(?:@|at)(?:far|fpr|fpir)?{_RATE}(?:far|fpr|fpir)?",
        pooled=lambda scored, rate: pooled.detection_and_identification_rate(
            scored.best_matches, float(rate)
        ),
        needs_unknown_queries=True,
        read_parameter=_rate,
        leads=False,
    ),
    Metric(
        ("auc",),
        "The area under the precision-recall curve of each query's best match, as in VPR-Bench: by "
        "trapezoids, with recall as a share of the best matches that are right",
        "auc|aucpr|prauc|auprc?",
        pooled=_of_best_matches(pooled.precision_recall_area),
        other_forms={
            "by steps": _of_best_matches(partial(pooled.precision_recall_area, by_steps=True)),
            "with recall over all queries that have a match": _of_best_matches(
                partial(pooled.precision_recall_area, of_known=True)
            ),
            "under the ROC curve": _of_best_matches(pooled.roc_area),
        },
        leads=False,
    ),
    Metric(
        ("recall@100p",),
        "The highest recall at full precision on the curve of `auc`",
        "(?:recall|r)(?:@|at)100%?p(?:recision)?|rp100",
        pooled=_of_best_matches(pooled.recall_at_full_precision),
        other_forms={
            "of known queries": _of_best_matches(partial(pooled.recall_at_full_precision, of_known=True))
        },
        leads=False,
    ),
)
METRIC_NAMES = [name for metric in METRICS for name in metric.general_names]


@lru_cache(maxsize=4096)
def metric_spelled(spelling: str) -> Metric | None:
    """The metric that people mean by this spelling, as in `Top 1` or `R@5`."""
    plain = re.sub(r"[\s_-]", "", spelling.lower())
    for metric in METRICS:
        if found := re.fullmatch(metric.spelling, plain):
            if not found.lastindex:
                return metric
            if (parameter := metric.read_parameter(found[1])) is not None:
                return replace(metric, parameter=parameter)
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


def is_pooled(name: str) -> bool:
    """Whether it is one figure for all queries together. It then has no value per query, and no interval."""
    return metric_named(name).pooled is not None


def in_usual_order(names: Iterable[str]) -> list[str]:
    def position(name: str) -> tuple[int, float]:
        metric = metric_named(name)
        return METRICS.index(replace(metric, parameter=None)), float(metric.parameter or 0)

    return sorted(names, key=position)


def headline_names(names: Iterable[str]) -> list[str]:
    """The two metrics that a paper leads with."""
    names = list(names)
    return [name for name in names if metric_named(name).leads][:2] or names


def figures(metrics: Mapping[str, float]) -> str:
    """As in "mAP 24.7 and rank-1 49.7"."""
    return listing(f"{name} {percent(metrics[name])}" for name in headline_names(metrics))
