"""Scores from a prediction file: an entry's score is its place in its query's list."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import numpy as np

from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.image_keys import image_keys
from reid_audit.scoring.counting import RankCounts
from reid_audit.scoring.sorted_lines import BETTER
from reid_audit.support.arrays import Bools, Floats, Ints

# In `PredictedScores.lists`: an entry that is a miss because it is no unit of the gallery, or a repeat.
UNKNOWN, REPEATED, NOTHING = -1, -2, -3


def unit_keys(side: Side) -> list[str]:
    """As the MSLS toolbox names them: an image's key, or a window's keys joined by commas."""
    frames, members = side.windows or (side, None)
    keys = image_keys(frames)
    return keys if members is None else [",".join(keys[row] for row in window) for window in members.tolist()]


class PredictedScores:
    def __init__(self, experiment: Experiment) -> None:
        assert experiment.predictions is not None
        self.predictions = experiment.predictions
        self.query_keys, self.gallery_keys = unit_keys(experiment.query), unit_keys(experiment.gallery)
        self.shape = len(self.query_keys), len(self.gallery_keys)
        self.block_rows = max(8, (1 << 20) // self.shape[1])

    @cached_property
    def entries(self) -> list[Sequence[str]]:
        """Each query's list as written; empty if the file lacks it. Of two lists, the first counts."""
        by_query = {line.query: line.entries for line in reversed(self.predictions.lines)}
        return [by_query.get(key, ()) for key in self.query_keys]

    @cached_property
    def lists(self) -> Ints:
        """Queries by places in the list: a gallery row, or why there is none."""
        rows = {key: row for row, key in reversed(list(enumerate(self.gallery_keys)))}
        lists = np.full((self.shape[0], max(1, *map(len, self.entries))), NOTHING)
        for query, entries in enumerate(self.entries):
            lists[query, : len(entries)] = list(map(rows.get, entries, repeat(UNKNOWN)))
            if len(set(entries)) < len(entries):
                firsts = np.unique(entries, return_index=True)[1]
                lists[query, np.setdiff1d(np.arange(len(entries)), firsts)] = REPEATED
        return lists

    def blocks(self, rows: Ints, metrics: Sequence[str]) -> Iterator[Floats]:
        line, place = np.nonzero(self.lists[rows] >= 0)
        for _ in metrics:
            block = np.full((len(rows), self.shape[1]), np.inf, np.float32)
            block[line, self.lists[rows][line, place]] = place
            yield block

    def failed(self, rows: Ints, block: Floats, metric: str) -> Bools:
        failed: Bools = self.lists[rows, 0] == NOTHING
        return failed

    def completed(self, counts: RankCounts) -> RankCounts:
        """An unlisted match is never found, and an entry that is no gallery row still takes up its rank."""
        listed = np.isfinite(counts.scores)
        wasted = np.cumsum(self.lists < 0, axis=1)[
            counts.layout.query[listed], counts.scores[listed].astype(int)
        ]
        rivals = counts.rivals.copy()
        rivals[BETTER, 0, listed] += wasted
        return replace(
            counts,
            scores=np.where(listed, counts.scores, np.nan),
            rivals=rivals,
            nearly_tied=np.zeros_like(listed),
        )
