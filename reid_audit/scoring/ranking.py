"""From rank counts and a protocol's rules to a `Ranking`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from reid_audit.metrics.ranking import Ranking
from reid_audit.scoring.counting import BETTER, EQUAL, PAIRS_AT_A_TIME, Layout, RankCounts
from reid_audit.support.arrays import Array, Bools, Ints
from reid_audit.support.ragged import run_starts, sum_before


@dataclass(frozen=True, eq=False)
class Rules:
    """A protocol, applied to one layout of counts."""

    # Per related pair.
    match: Bools
    ignored: Bools
    # Per class of gallery rows.
    kept_classes: Bools
    drop_own_site: bool = False


def rank(counts: RankCounts, rules: Rules) -> Ranking:
    layout = counts.layout
    kept_rows = rules.kept_classes[layout.classes]
    length = np.full(len(counts.failed), kept_rows.sum())
    if rules.drop_own_site and layout.sites is not None:
        # The last slot, which blank sites index, stays zero.
        at_site = np.bincount(layout.sites.gallery[kept_rows] + 1, minlength=len(layout.sites.names) + 2)[1:]
        length -= at_site[layout.sites.query]
    matches, parts = np.zeros_like(length), []
    for part, part_rules in _parts(counts, rules):
        query, listed = part.layout.query, kept_rows[part.layout.gallery] & ~_at_dropped_site(part, rules)
        length -= np.bincount(query[listed & part_rules.ignored], minlength=len(length))
        listed &= ~part_rules.ignored
        matches += np.bincount(query[listed & part_rules.match], minlength=len(length))
        parts.append(_tie_groups(part, part_rules, listed))
    query, before, size, hits, gallery, nearly_tied = map(np.concatenate, zip(*parts, strict=True))
    return Ranking(query, before, size, hits, gallery, nearly_tied, matches, length)


def _tie_groups(counts: RankCounts, rules: Rules, listed: Bools) -> tuple[Array, ...]:
    layout = counts.layout
    rivals = counts.rivals[:, rules.kept_classes].sum(axis=1)
    if rules.drop_own_site:
        assert counts.rivals_at_site is not None
        rivals -= counts.rivals_at_site[:, rules.kept_classes].sum(axis=1)
    slots = np.flatnonzero(listed[counts.pairs] & ~counts.failed[layout.query] & ~np.isnan(counts.scores))
    query = layout.query[slots]
    starts = np.flatnonzero(run_starts(query, counts.scores[slots]))
    related = np.diff(starts, append=len(slots))
    hits = np.add.reduceat(rules.match[counts.pairs[slots]], starts, dtype=np.int64)
    related_before = sum_before(related, run_starts(query[starts]))
    held = np.flatnonzero(hits)
    slot = slots[starts[held]]
    before, size = rivals[BETTER, slot] + related_before[held], rivals[EQUAL, slot] + related[held]
    columns = layout.query[slot], before, size, hits[held], layout.gallery[counts.pairs[slot]]
    return *(column.astype(np.int32) for column in columns), counts.nearly_tied[slot]


def rank_within_strata(counts: RankCounts, rules: Rules) -> Iterator[tuple[Ints, Ints, Ranking]]:
    """Ranks each query once for each stratum that holds a related row, some queries at a time.

    Gives the query and the stratum of each list, and the lists' ranking.
    """
    all_strata = counts.layout.strata
    assert all_strata is not None
    width = max(int(all_strata.max()), 0) + 1
    for part, part_rules in _parts(counts, rules):
        assert part.rivals_in_stratum is not None
        strata = all_strata[part.layout.gallery[part.pairs]]
        slots = np.flatnonzero((strata >= 0) & ~_at_dropped_site(part, rules)[part.pairs])
        keys = part.layout.query[slots] * width + strata[slots]
        order = np.argsort(keys, kind="stable")
        slots, starts = slots[order], run_starts(keys[order])
        pairs, (queries, strata) = part.pairs[slots], np.divmod(keys[order][starts], width)
        within = RankCounts(
            Layout(np.cumsum(starts) - 1, part.layout.gallery[pairs], np.zeros_like(all_strata)),
            pairs=np.arange(len(slots)),
            scores=part.scores[slots],
            rivals=part.rivals_in_stratum[:, None, slots],
            rivals_at_site=None,
            rivals_in_stratum=None,
            nearly_tied=part.nearly_tied[slots],
            failed=part.failed[queries],
        )
        yield (
            queries,
            strata,
            rank(within, Rules(part_rules.match[pairs], part_rules.ignored[pairs], np.ones(1, bool))),
        )


def _at_dropped_site(counts: RankCounts, rules: Rules) -> Bools:
    layout = counts.layout
    if rules.drop_own_site and layout.sites is not None:
        return layout.sites.same(layout.query, layout.gallery)
    return np.zeros(len(layout.query), bool)


def _parts(counts: RankCounts, rules: Rules) -> Iterator[tuple[RankCounts, Rules]]:
    """Whole queries, few enough pairs at a time that the working arrays stay in the cache."""
    layout = counts.layout
    cuts = np.unique(np.searchsorted(layout.query, layout.query[::PAIRS_AT_A_TIME])).tolist() or [0]
    for start, end in pairwise([*cuts, len(layout.query)]):
        span = slice(start, end)
        at_site, in_stratum = (
            None if each is None else each[..., span]
            for each in (counts.rivals_at_site, counts.rivals_in_stratum)
        )
        part = RankCounts(
            replace(layout, query=layout.query[span], gallery=layout.gallery[span]),
            counts.pairs[span] - start,
            counts.scores[span],
            counts.rivals[..., span],
            at_site,
            in_stratum,
            counts.nearly_tied[span],
            counts.failed,
        )
        yield part, replace(rules, match=rules.match[span], ignored=rules.ignored[span])
