"""Per-query metrics of a ranking, each the exact mean over all tie orders.

In a tie group of n rows with m matches, each place holds a match with probability m/n, and given that it
does, each earlier place holds one with probability (m-1)/(n-1). Sums over places are then harmonic numbers.
"""

from functools import cache

import numpy as np

from reid_audit.metrics.ranking import Ranking, in_parts
from reid_audit.support.arrays import Floats, Ints


@in_parts
def step_ap(ranking: Ranking) -> Floats:
    return ranking.per_match(precision_sums(ranking))


@in_parts
def trapezoid_ap(ranking: Ranking) -> Floats:
    """Averages the precision at each match with the precision one rank earlier, which is 1 at the top."""
    before, hits_before = ranking.before, ranking.hits_before
    earlier = np.where(before > 0, hits_before / np.maximum(before, 1), 1)
    if (tied := ranking.tied).size:
        density = _match_density(ranking, tied)
        later_places = _ratio_sums(hits_before[tied] + density, density, before[tied], ranking.size[tied] - 1)
        earlier[tied] = (earlier[tied] + later_places) * ranking.hits[tied] / ranking.size[tied]
    return ranking.per_match((earlier + precision_sums(ranking)) / 2)


def precision_sums(ranking: Ranking, cutoff: int | Ints | None = None) -> Floats:
    """Per group, the sum of the precisions at its matches, down to rank `cutoff` (one, or one per query)."""
    places = ranking.size
    sums: Floats = (ranking.hits_before + 1) / (ranking.before + 1)
    if cutoff is not None:
        last = cutoff if isinstance(cutoff, int) else ranking.for_groups(cutoff)
        places = np.clip(last - ranking.before, 0, places)
        sums *= places > 0
    if (tied := ranking.tied).size:
        density = _match_density(ranking, tied)
        at_places = _ratio_sums(ranking.hits_before[tied] + 1, density, ranking.before[tied], places[tied])
        sums[tied] = at_places * ranking.hits[tied] / ranking.size[tied]
    return sums


def first_match_within(ranking: Ranking, k: int) -> Floats:
    """CMC at rank k."""
    by_query = np.zeros(len(ranking.matches))
    by_query[ranking.found] = _found_within(ranking, ranking.first, k)
    return by_query


def cmc_curve(ranking: Ranking, max_rank: int) -> Floats:
    """How many queries find a match within each rank from 1 to `max_rank`."""
    groups = ranking.first[ranking.before[ranking.first] < max_rank]
    is_sure = ranking.size[groups] == ranking.hits[groups]
    curve = np.bincount(ranking.before[groups[is_sure]], minlength=max_rank).cumsum().astype(np.float64)
    if not is_sure.all():
        curve += [_found_within(ranking, groups[~is_sure], k).sum() for k in range(1, max_rank + 1)]
    return curve


def _found_within(ranking: Ranking, groups: Ints, k: int) -> Floats:
    size = ranking.size[groups]
    misses, places = size - ranking.hits[groups], np.clip(k - ranking.before[groups], 0, size)
    found = (places > misses).astype(np.float64)
    if (open_ := np.flatnonzero((places > 0) & (places <= misses))).size:
        size, misses, places = size[open_], misses[open_], places[open_]
        log_factorial = _log_factorials(int(size.max()))
        all_misses = log_factorial[misses] - log_factorial[misses - places]
        found[open_] = -np.expm1(all_misses - (log_factorial[size] - log_factorial[size - places]))
    return found


@in_parts
def all_matches_within(ranking: Ranking, k: int) -> Floats:
    """All-shots CMC: the share of matches with fewer than k misses ahead of them."""
    room = k - (ranking.before - ranking.hits_before)
    return ranking.per_match(ranking.hits * np.clip(room / (ranking.size - ranking.hits + 1), 0, 1))


def matches_within(ranking: Ranking, k: int) -> Floats:
    """How many matches the top k hold."""
    top = ranking.head(k)
    return top.total(top.hits * np.clip((k - top.before) / top.size, 0, 1))


def inverse_negative_penalty(ranking: Ranking) -> Floats:
    """The number of matches over the rank of the last."""
    complete = ranking.found[(ranking.total(ranking.hits) == ranking.matches)[ranking.found]]
    last = ranking.edges[complete + 1] - 1
    before, size, hits = ranking.before[last], ranking.size[last], ranking.hits[last]
    inverse_rank = np.zeros(len(ranking.matches))
    inverse_rank[complete] = 1 / (before + size)
    if (open_ := np.flatnonzero(size > hits)).size:
        groups = np.column_stack([before[open_], size[open_], hits[open_]])
        distinct, position = np.unique(groups, axis=0, return_inverse=True)
        means = np.array([_mean_inverse_last_rank(*group) for group in distinct.tolist()])
        inverse_rank[complete[open_]] = means[position.ravel()]
    return inverse_rank * ranking.matches


def _mean_inverse_last_rank(before: int, size: int, hits: int) -> float:
    places = np.arange(size, hits - 1, -1)
    none_later = np.cumprod(np.concatenate([[1], 1 - hits / places[:-1]]))
    return float(np.sum(none_later * hits / places / (before + places)))


def _match_density(ranking: Ranking, tied: Ints) -> Floats:
    return (ranking.hits[tied] - 1) / (ranking.size[tied] - 1)


def _ratio_sums(start: Floats | Ints, step: Floats, before: Ints, places: Ints) -> Floats:
    """The sum of (start + j * step) / (before + 1 + j) over j in range(places)."""
    harmonic = _harmonic_numbers(1 << int((before + places).max()).bit_length())
    sums: Floats = step * places + (start - step * (before + 1)) * (
        harmonic[before + places] - harmonic[before]
    )
    return sums


@cache
def _harmonic_numbers(largest: int) -> Floats:
    return np.concatenate([[0], np.cumsum(1 / np.arange(1, largest + 1))])


def _log_factorials(largest: int) -> Floats:
    return np.concatenate([[0], np.cumsum(np.log(np.arange(1, largest + 1)))])
