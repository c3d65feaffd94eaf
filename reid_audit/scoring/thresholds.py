"""Scores that can be compared between queries, summed up for the metrics that use one threshold.

As with rank counts, a pass looks only at the unrelated pairs, so it serves every rule about related ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import TypeVar, cast

import numpy as np

from reid_audit.metrics.pooled import BestMatches, Pairs
from reid_audit.scoring.blocks import Scores, map_blocks
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.narrowed import whole_scores
from reid_audit.scoring.ranking import Rules
from reid_audit.support.arrays import Bools, Floats, Ints

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Thresholds:
    scores: Scores
    metric: str
    counts: RankCounts
    rules: Rules

    def pairs(self) -> Pairs:
        """A wrong pair that has no score is left out, so that it cannot flatter the rate."""
        better, as_good, unrelated = self._once(Thresholds._count_unrelated)
        order = self._best_first
        listed, match, scores = self._listed[order], self._match[order], self._related[order]
        wrong, matches = scores[listed & ~match & (scores < np.inf)], listed & match
        return Pairs(
            scores[matches],
            better[matches] + np.searchsorted(wrong, scores[matches], "left"),
            as_good[matches] + np.searchsorted(wrong, scores[matches], "right"),
            unrelated + len(wrong),
        )

    def best_matches(self, right: Floats, known: Bools) -> BestMatches:
        best = self._once(Thresholds._best_unrelated).copy()
        np.minimum.at(best, self.counts.layout.query[self._listed], self._related[self._listed])
        return BestMatches(best, right, known)

    def _once(self, one_pass: Callable[["Thresholds"], T]) -> T:
        key = one_pass, self.rules.kept_classes.tobytes(), self.rules.drop_own_site
        if key not in self.counts.further_passes:
            self.counts.further_passes[key] = one_pass(self)
        return cast(T, self.counts.further_passes[key])

    @cached_property
    def _related(self) -> Floats:
        """The score of each related pair, in the order of the rank counts."""
        return self._comparable(self.counts.scores[:, None].copy(), self.counts.layout.query)[:, 0]

    @cached_property
    def _best_first(self) -> Ints:
        return np.argsort(self._related, kind="stable")

    @cached_property
    def _match(self) -> Bools:
        return self.rules.match[self.counts.pairs]

    @cached_property
    def _listed(self) -> Bools:
        layout, rules = self.counts.layout, self.rules
        listed = rules.kept_classes[layout.classes[layout.gallery]] & ~rules.ignored
        if rules.drop_own_site and layout.sites is not None:
            listed &= ~layout.sites.same(layout.query, layout.gallery)
        return listed[self.counts.pairs] & ~np.isnan(self.counts.scores)

    def _count_unrelated(self) -> tuple[Ints, Ints, int]:
        """How many beat each related pair, how many beat or equal it, and how many there are in all."""
        thresholds = self._related[self._best_first]
        better, as_good, lock = (
            np.zeros(len(thresholds), np.int64),
            np.zeros(len(thresholds), np.int64),
            Lock(),
        )

        def count(rows: Ints) -> int:
            scores = self._unrelated(rows).reshape(-1)
            scores.sort()
            own = thresholds.astype(scores.dtype, copy=False)
            left, right = np.searchsorted(scores, own, "left"), np.searchsorted(scores, own, "right")
            with lock:
                better[:] += left
                as_good[:] += right
            return int(np.searchsorted(scores, scores.dtype.type(np.inf)))

        return better, as_good, sum(map_blocks(self.scores, count))

    def _best_unrelated(self) -> Floats:
        def best(rows: Ints) -> Floats:
            lowest: Floats = np.fmin.reduce(self._unrelated(rows), axis=1, initial=np.inf)
            return lowest

        return np.concatenate(map_blocks(self.scores, best)).astype(np.float64)

    def _unrelated(self, rows: Ints) -> Floats:
        """The scores of consecutive queries, with NaN for related pairs and for rows that are left out."""
        layout, rules = self.counts.layout, self.rules
        (block,) = self.scores.blocks(rows, [self.metric])
        block = self._comparable(block, rows)
        block[:, np.flatnonzero(~rules.kept_classes[layout.classes])] = np.nan
        if rules.drop_own_site and layout.sites is not None:
            block[layout.sites.same(rows[:, None], np.arange(block.shape[1]))] = np.nan
        related = layout.pairs_of(rows)
        block[layout.query[related] - rows[0], layout.gallery[related]] = np.nan
        return block

    def _comparable(self, block: Floats, rows: Ints) -> Floats:
        """It may overwrite the block."""
        if isinstance(scores := whole_scores(self.scores), FeatureScores):
            block = scores.factors.with_query_terms(block, rows, self.metric)
        block[self.counts.failed[rows]] = np.inf
        return block
