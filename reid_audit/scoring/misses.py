"""Each query's best-scoring wrong answers. With the ranks of its matches, they give the top of its list.

They are noted during the pass that counts ranks, so that showing the lists takes no second pass.
"""

from dataclasses import dataclass

import numpy as np

from reid_audit.model.labels import Codes
from reid_audit.model.protocol import Protocol
from reid_audit.support.arrays import Bools, Floats, Ints

DEPTH = 10
# In place of a gallery row, where a list runs out.
NO_ROW = -1
# A line is cut into groups of this many scores. Only the groups with the best minimum are sorted.
_GROUP = 32
# This many scores stay in the processor's cache.
_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class MissRule:
    """What is no wrong answer under one protocol."""

    protocol: Protocol
    # Per gallery row.
    dropped: Bools
    # Per related pair: it is a match, or is ignored.
    excused: Bools
    # With these, the rows at the query's own site are dropped too.
    sites: Codes | None


@dataclass(frozen=True, eq=False)
class Misses:
    """Queries by DEPTH, best first. The score is infinite where there is no row."""

    rows: Ints
    scores: Floats

    @classmethod
    def none(cls, queries: int) -> "Misses":
        return cls(np.full((queries, DEPTH), NO_ROW, np.int32), np.full((queries, DEPTH), np.inf))

    def merged(self, other: "Misses") -> "Misses":
        """Joins these misses with those of another shard of the gallery."""
        return _best(np.hstack([self.rows, other.rows]), np.hstack([self.scores, other.scores]))

    def note(
        self, rule: MissRule, queries: Ints, block: Floats, window: slice, excused: tuple[Ints, Ints]
    ) -> None:
        """`block` scores these queries against a `window` of the gallery. `excused` are places in it."""
        width = block.shape[1]
        groups, step = max(-(-width // _GROUP), DEPTH), _CHUNK_VALUES // width + 1
        floor = np.where(rule.dropped[window], np.inf, -np.inf).astype(block.dtype)
        buffer = np.full((min(step, len(queries)), _GROUP * groups), np.inf, block.dtype)
        for start in range(0, len(queries), step):
            rows = queries[start : start + step]
            padded = buffer[: len(rows)]
            scores = np.maximum(block[start : start + step], floor, out=padded[:, :width])
            own = slice(*np.searchsorted(excused[0], [start, start + step]))
            scores[excused[0][own] - start, excused[1][own]] = np.inf
            if rule.sites is not None:
                sites = rule.sites.query[rows, None]
                scores[(sites == rule.sites.gallery[window]) & (sites >= 0)] = np.inf
            minima = padded.reshape(len(rows), _GROUP, groups).min(axis=1)
            chosen = np.sort(np.argpartition(minima, DEPTH - 1, axis=1)[:, :DEPTH], axis=1)
            columns = (chosen[:, None] + groups * np.arange(_GROUP)[:, None]).reshape(len(rows), -1)
            best = _best(columns + window.start, np.take_along_axis(padded, columns, axis=1))
            self.rows[rows], self.scores[rows] = best.rows, best.scores


def _best(rows: Ints, scores: Floats) -> Misses:
    places = np.argpartition(scores, DEPTH - 1, axis=1)[:, :DEPTH]
    rows, scores = np.take_along_axis(rows, places, axis=1), np.take_along_axis(scores, places, axis=1)
    order = np.lexsort((rows, scores))
    rows, scores = np.take_along_axis(rows, order, axis=1), np.take_along_axis(scores, order, axis=1)
    return Misses(np.where(scores < np.inf, rows, NO_ROW), scores)
