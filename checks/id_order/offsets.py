"""A steady offset, or a drift, between each query's best match and the frame that its label points to."""

from dataclasses import dataclass

import numpy as np

from reid_audit.plugin import Floats, Ints, RadiusTruth, Result, Task, Truth, evidence

_SAMPLE = 160
_TRIED_LINES = 300
# In rows. A best match is often the next frame along.
_SLACK = 2


@dataclass(frozen=True)
class Offset:
    # In gallery rows, at the first and the last query.
    start: int
    end: int
    # The share of the sampled queries whose best match is right, as labelled and once shifted back.
    recall: float
    shifted_recall: float


@evidence
def route_offset(truth: Truth, audited: Result, task: Task) -> Offset | None:
    """None unless the rows follow a route, and an offset along it costs recall."""
    if not task.follows_a_route:
        return None
    queries = np.flatnonzero(audited.matched)
    if len(queries) < 20 or truth.experiment.one_set or truth.dropped_site(audited.protocol):
        return None
    scores = audited.identities.scores
    queries = queries[np.unique(np.linspace(0, len(queries) - 1, _SAMPLE).astype(int))]
    chunks = np.array_split(queries, -(-len(queries) // scores.block_rows))
    best = np.concatenate(
        [next(scores.blocks(rows, [audited.protocol.metric])).argmin(axis=1) for rows in chunks]
    )
    offsets = best - _labelled_rows(truth, queries)

    def recall(shifts: Floats) -> float:
        rows = best - np.rint(shifts).astype(int)
        inside = (rows >= 0) & (rows < scores.shape[1])
        return float(np.sum(truth.is_match(queries[inside], rows[inside])) / len(queries))

    line = _commonest_line(queries, offsets)
    standing, shifted = recall(np.zeros(len(queries))), recall(line)
    # Among a hundred queries, a few wrong answers fall on some line by chance.
    if shifted < standing + max(0.15, 1.25 / np.sqrt(len(queries))) or np.abs(line).max() < 0.5:
        return None
    return Offset(round(line[0]), round(line[-1]), standing, shifted)


def _labelled_rows(truth: Truth, queries: Ints) -> Floats:
    """The nearest match; without distances, the middle one."""
    query, gallery = (rows[truth.matching] for rows in truth.pairs)
    spans = [slice(*np.searchsorted(query, [row, row + 1])) for row in queries]
    if isinstance(truth, RadiusTruth):
        distances = truth.pair_distances[truth.matching]
        return np.array([gallery[span][distances[span].argmin()] for span in spans], dtype=float)
    return np.array([np.median(gallery[span]) for span in spans])


def _commonest_line(queries: Ints, offsets: Floats) -> Floats:
    """The straight line through the most offsets. A level one wins unless a slope does clearly better."""
    one, other = np.random.default_rng(0).integers(len(queries), size=(2, _TRIED_LINES))
    slopes = np.concatenate(
        [
            np.zeros(len(queries)),
            (offsets[one] - offsets[other]) / np.where(one == other, 1, queries[one] - queries[other]),
        ]
    )
    anchors = np.concatenate([np.arange(len(queries)), one])
    lines = offsets[anchors, None] + slopes[:, None] * (queries - queries[anchors, None])
    close = np.abs(lines - offsets) <= _SLACK
    best = int(np.argmax(close.sum(axis=1) * np.where(slopes == 0, 1.15, 1)))
    line: Floats = lines[best] + np.median((offsets - lines[best])[close[best]])
    return line
