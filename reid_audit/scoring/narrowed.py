"""Scores for a protocol under which each query searches only a part of the gallery."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reid_audit.scoring.blocks import Scores
from reid_audit.scoring.counting import RankCounts
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.tasks.truth import Search


class NarrowedScores:
    """The rows that a query does not search rank last."""

    def __init__(self, whole: Scores, search: Search) -> None:
        self.whole, self._search = whole, search
        self.shape, self.block_rows = whole.shape, whole.block_rows
        self._failed: dict[str, Bools] = {}

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        for metric, block in zip(metrics, self.whole.blocks(rows, metrics), strict=True):
            # Afterwards, a query with nothing to search would look like one whose scores failed.
            failed = self._failed.setdefault(metric, np.zeros(self.shape[0], bool))
            failed[rows] = self.whole.failed(rows, block, metric)
            self._search.narrow(rows, block)
            yield block

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        return self._failed[metric][rows]

    def completed(self, counts: RankCounts) -> RankCounts:
        """A match that is not searched is never found."""
        return replace(counts, scores=np.where(counts.scores == np.inf, np.nan, counts.scores))


def whole_scores(scores: Scores) -> Scores:
    return scores.whole if isinstance(scores, NarrowedScores) else scores
