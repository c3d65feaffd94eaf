"""Whether a paper's figures can all be right. This needs no features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations

from reid_audit.catalog.benchmarks import MSLS_VAL_FILTERED, Benchmark
from reid_audit.metrics.definitions import BALANCED, metric_named
from reid_audit.model.claim import Claim
from reid_audit.model.protocol import Protocol
from reid_audit.support.wording import listing

# Their papers leave out the queries that have no match, so the number in the mean is not the catalog's.
_LOSE_QUERIES = ("ltcc", "mars")
_SLACK = 1e-9


class _Figures:
    """A printed figure stands for a range, since some authors round and some cut digits off."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self.names = [name for name in claim.figures if not name.startswith(BALANCED)]
        self.ranks = {rank: name for name in self.names if (rank := metric_named(name).rank)}

    def least(self, name: str) -> float:
        return self._claim.figures[name].value - self._last_digit(name) / 2 - _SLACK

    def most(self, name: str) -> float:
        return self._claim.figures[name].value + self._last_digit(name) + _SLACK

    def exceeds(self, name: str, other: str) -> bool:
        """Cutting digits off keeps the order of two figures, so here only rounding counts."""
        figures = self._claim.figures
        digits = {figures[each].last_digit for each in (name, other)}
        if len(digits) == 1:
            return figures[name].value > figures[other].value + _SLACK
        return self.least(name) > self.most(other)

    def shown(self, name: str) -> str:
        return f"{name} {self.written(name, self._claim.figures[name].value)}"

    def written(self, name: str, value: float) -> str:
        return self._claim.written(name, value)

    def _last_digit(self, name: str) -> float:
        """Tables pad 94.8 to 94.80, so such zeros do not count."""
        figure = self._claim.figures[name]
        exponent = int(Decimal(repr(figure.value)).normalize().as_tuple().exponent)
        return max(figure.last_digit, min(10.0**exponent, 0.001))


def impossible_figures(claim: Claim, splits: Sequence[Benchmark], protocol: Protocol, runs: int) -> list[str]:
    """`splits` are those that the paper's benchmark can mean, and `runs` is how many runs it averages."""
    figures = _Figures(claim)
    found = [*_falling_curves(figures), *_beyond_bounds(figures, protocol)]
    if splits and all(map(_has_one_match, splits)):
        found += _beyond_bounds_for_one_match(figures)
    return [*found, *_between_whole_queries(figures, _query_counts(splits, protocol), runs)]


def unlikely_figures(claim: Claim) -> list[str]:
    """Possible, if queries have many matches that are ranked late and close together. Real models do not."""
    figures, found = _Figures(claim), []
    if "mAP" not in figures.names:
        return []
    if "mINP" in figures.names and figures.exceeds("mINP", "mAP"):
        found.append("mINP")
    for rank, name in figures.ranks.items():
        # That is the most for queries with one match.
        if figures.least("mAP") > (figures.most(name) + 1 / rank) / (1 + 1 / rank):
            found.append(name)
    advice = "Check that the columns are not swapped, and that the figures come from one run."
    return [
        f"{figures.shown(name)} is unlikely beside {figures.shown('mAP')}. {advice}" for name in found[:1]
    ]


def _falling_curves(figures: _Figures) -> Iterator[str]:
    """A CMC curve, and a rate at a looser threshold, can only rise."""
    for one, other in combinations(map(metric_named, figures.names), 2):
        if one.names == other.names and (one.rank or (one.pooled and one.parameter)):
            earlier, later = (figures.ranks.get(each.rank or 0, each.name) for each in (one, other))
            if figures.exceeds(earlier, later):
                yield f"{figures.shown(later)} is below {figures.shown(earlier)}, but this curve cannot fall."


def _beyond_bounds(figures: _Figures, protocol: Protocol) -> Iterator[str]:
    has_both = {"mAP", "mINP"} <= set(figures.names)
    if has_both and protocol.ap == "step" and figures.least("mINP") > 2 * figures.most("mAP"):
        yield f"{figures.shown('mINP')} is more than twice {figures.shown('mAP')}, which no ranking gives."
    for rank, name in figures.ranks.items() if protocol.cmc == "first-match" else ():
        if (cut := f"map@{rank}") not in figures.names:
            continue
        if figures.exceeds(cut, name):
            yield f"{figures.shown(cut)} is above {figures.shown(name)}, but a query with no hit has AP 0."
        elif rank == 1 and figures.exceeds(name, cut):
            yield f"{figures.shown(cut)} differs from {figures.shown(name)}, but they are the same quantity."


def _has_one_match(split: Benchmark) -> bool:
    return split.rules.get("gallery") == "one-per-id" or split.gallery == split.identities is not None


def _beyond_bounds_for_one_match(figures: _Figures) -> Iterator[str]:
    """A match at rank r gives an AP of at most 1 / r, and one at rank 1 an AP of 1."""
    if "mAP" not in figures.names or 1 not in figures.ranks:
        return
    most, found, best_rank = 0.0, 0.0, 1
    for rank, name in sorted(figures.ranks.items()):
        most += (figures.most(name) - found) / best_rank
        found, best_rank = figures.most(name), rank + 1
    most += max(1 - found, 0) / best_rank
    least = figures.least(figures.ranks[1])
    if figures.most("mAP") < least or figures.least("mAP") > most:
        written = figures.shown("mAP").removeprefix("mAP ")
        ends = " and ".join(figures.written("mAP", each) for each in (least, min(most, 1)))
        yield f"With one match for each query, these ranks put mAP between {ends}, not at {written}."


def _query_counts(splits: Sequence[Benchmark], protocol: Protocol) -> Mapping[int, str]:
    """How many queries a rank may be a share of. Empty if that is not known."""
    default = Protocol()
    changes_count = ("gallery", "ignore_same", "require_same", "task", "subtask", "cities", "multi_query")
    if (
        protocol.cmc not in ("first-match", "identity")
        or protocol.limits_time
        or any(getattr(protocol, name) != getattr(default, name) for name in changes_count)
        or any(not split.queries or split.trials > 1 or split.id in _LOSE_QUERIES for split in splits)
    ):
        return {}
    counts = {split.queries or 0: split.title for split in splits}
    if splits and splits[0].id == "msls-val":
        counts[MSLS_VAL_FILTERED] = splits[0].title
    return counts


def _between_whole_queries(figures: _Figures, counts: Mapping[int, str], runs: int) -> Iterator[str]:
    for name in figures.ranks.values() if counts else ():
        least, most = figures.least(name), figures.most(name) - 2 * _SLACK
        if any(math.ceil(least * count * runs) <= most * count * runs for count in counts):
            continue
        queries, title = next(iter(counts.items()))
        below = math.floor(least * queries * runs)
        nearest = [figures.written(name, hits / (queries * runs)) for hits in (below, below + 1)]
        yield (
            f"No whole number of the {queries:,} queries of {title} gives {figures.shown(name)}. "
            f"The nearest are {listing(nearest)}. For a mean of several runs, say how many, as in runs = 3."
        )
