"""From rank counts and a protocol's rules to a `Ranking`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from reid_audit.metrics.ranking import Ranking
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.sorted_lines import BETTER, EQUAL
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.cores import threaded
from reid_audit.support.ragged import edges_of, narrowest, parts, run_starts, sums

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rules:
    """A protocol, applied to one layout of counts."""

    # Per related pair.
    match: Bools
    ignored: Bools
    # Per class of gallery rows.
    kept_classes: Bools
    drop_own_site: bool = False


@dataclass(frozen=True, eq=False)
class _Lists:
    """The related rows of some ranked lists, best first in each."""

    edges: Ints
    gallery: Ints
    scores: Floats
    # Indexed [BETTER or EQUAL, row].
    rivals: Ints
    nearly_tied: Bools
    # The protocol keeps the row in this list; and it does so, and the row is a match.
    listed: Bools
    match: Bools

    def taken(self, rows: Ints, edges: Ints, rivals: Ints) -> "_Lists":
        columns: tuple[Array, ...] = self.gallery, self.scores, self.nearly_tied, self.listed, self.match
        gallery, scores, nearly_tied, listed, match = (column.take(rows) for column in columns)
        return _Lists(edges, gallery, scores, rivals.take(rows, axis=1), nearly_tied, listed, match)


def rank(counts: RankCounts, rules: Rules) -> Ranking:
    layout = counts.layout
    kept_rows = rules.kept_classes[layout.classes]
    length = np.full(len(counts.failed), kept_rows.sum())
    if rules.drop_own_site and layout.sites is not None:
        # The last slot, which blank sites index, stays zero.
        at_site = np.bincount(layout.sites.gallery[kept_rows] + 1, minlength=len(layout.sites.names) + 2)[1:]
        length -= at_site[layout.sites.query]

    def of_part(queries: slice, pairs: slice, lists: _Lists, ignored: Ints) -> Ranking:
        return _tie_groups(lists, counts.failed[queries], length[queries] - ignored)

    return _joined(_map_parts(counts, rules, of_part), int(np.count_nonzero(rules.match)))


def measure_within_strata(
    counts: RankCounts, rules: Rules, formula: Callable[[Ranking], Floats]
) -> tuple[Ints, Ints, Floats]:
    """Ranks each query once for each stratum that holds a match. Gives the queries, strata and values."""
    all_strata, in_stratum = counts.layout.strata, counts.rivals_in_stratum
    assert all_strata is not None
    assert in_stratum is not None
    # A stable sort of 16-bit keys is a radix sort.
    narrow_strata = all_strata.astype(np.min_scalar_type(-int(all_strata.max()) - 2))

    def of_part(queries: slice, pairs: slice, lists: _Lists, ignored: Ints) -> tuple[Ints, Ints, Floats]:
        strata = narrow_strata.take(lists.gallery)
        rows = np.argsort(strata, kind="stable")[np.count_nonzero(strata < 0) :]
        query, strata = counts.layout.query[pairs].take(rows), strata.take(rows)
        starts = np.flatnonzero(run_starts(query, strata))
        query, strata = query[starts], strata[starts].astype(np.int64)
        within = lists.taken(rows, np.append(starts, len(rows)), in_stratum[:, pairs])
        ranking = _tie_groups(within, counts.failed[query], np.diff(within.edges))
        matched = ranking.matches > 0
        return query[matched], strata[matched], formula(ranking)[matched]

    query, strata, values = map(np.concatenate, zip(*_map_parts(counts, rules, of_part), strict=True))
    order = np.lexsort((strata, query))
    return query[order], strata[order], values[order]


def _map_parts(
    counts: RankCounts, rules: Rules, work: Callable[[slice, slice, _Lists, Ints], T]
) -> Iterator[T]:
    """A few queries at a time: their rows, their pairs, their lists, and how many rows each one ignores."""
    layout, kept_classes = counts.layout, np.flatnonzero(rules.kept_classes)
    kept_rows, all_edges = rules.kept_classes[layout.classes], edges_of(layout.query, len(counts.failed))

    def of_part(part: tuple[slice, slice]) -> T:
        queries, span = part
        edges, pairs = (
            all_edges[queries.start : queries.stop + 1] - span.start,
            counts.pairs[span].astype(np.intp),
        )
        gallery, ignored = layout.gallery.take(pairs), rules.ignored.take(pairs)
        rivals = counts.rivals[:, kept_classes, span].sum(axis=1, dtype=np.int32)
        kept = kept_rows.take(gallery)
        if rules.drop_own_site and layout.sites is not None:
            assert counts.rivals_at_site is not None
            rivals -= counts.rivals_at_site[:, kept_classes, span].sum(axis=1, dtype=np.int32)
            kept &= ~layout.sites.same(layout.query[span], gallery)
        listed = kept & ~ignored
        match = listed & rules.match.take(pairs)
        lists = _Lists(edges, gallery, counts.scores[span], rivals, counts.nearly_tied[span], listed, match)
        return work(queries, span, lists, sums(kept & ignored, edges, np.int32))

    return threaded(of_part, parts(all_edges))


def _tie_groups(lists: _Lists, failed: Bools, length: Ints) -> Ranking:
    retrieved = lists.listed & ~np.isnan(lists.scores) & np.repeat(~failed, np.diff(lists.edges))
    rows = np.flatnonzero(retrieved)
    edges = np.searchsorted(rows, lists.edges)
    # Runs of one score within one list. The last edge ends the last run.
    is_edge = np.append(run_starts(lists.scores.take(rows)), True)
    is_edge[edges] = True
    runs = np.flatnonzero(is_edge)
    matches_before = np.zeros(len(rows) + 1, np.int32)
    np.cumsum(lists.match.take(rows), dtype=np.int32, out=matches_before[1:])
    hits = np.diff(matches_before.take(runs))
    held = np.flatnonzero(hits > 0)
    starts = runs.take(held)
    first, group_edges = rows.take(starts), np.searchsorted(starts, edges)
    related_before = starts - np.repeat(edges[:-1], np.diff(group_edges))
    return Ranking(
        group_edges,
        before=lists.rivals[BETTER].take(first) + related_before,
        size=lists.rivals[EQUAL].take(first) + (runs[1:].take(held) - starts),
        hits=hits.take(held),
        gallery=lists.gallery.take(first),
        nearly_tied=lists.nearly_tied.take(first),
        matches=sums(lists.match, lists.edges, np.int32).astype(np.int64),
        length=length,
    )


def _joined(rankings: Iterator[Ranking], most_groups: int) -> Ranking:
    """Copies each part as it comes, so that the parts and the whole are never held together."""
    before, gallery = (np.empty(most_groups, np.int32) for _ in range(2))
    size, hits = (np.empty(most_groups, narrowest(1)) for _ in range(2))
    nearly_tied, end = np.empty(most_groups, bool), 0
    edges: list[Ints] = [np.zeros(1, np.int64)]
    matches, length = [], []
    for part in rankings:
        if (dtype := np.promote_types(size.dtype, narrowest(part.size.max(initial=0)))) != size.dtype:
            size, hits = size.astype(dtype), hits.astype(dtype)
        edges.append(end + part.edges[1:])
        matches.append(part.matches)
        length.append(part.length)
        groups = slice(end, end := end + len(part.hits))
        before[groups], size[groups], hits[groups] = part.before, part.size, part.hits
        gallery[groups], nearly_tied[groups] = part.gallery, part.nearly_tied
    columns = before[:end], size[:end], hits[:end], gallery[:end], nearly_tied[:end]
    return Ranking(np.concatenate(edges), *columns, np.concatenate(matches), np.concatenate(length))
