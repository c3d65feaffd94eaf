"""A steady offset, or a drift, between each query's best match and the frame or position of its label."""

from dataclasses import dataclass

import numpy as np

from reid_audit.plugin import Floats, Ints, RadiusTruth, Result, Task, Truth, evidence, geography

_SAMPLE = 160
_TRIED_LINES = 300
# In rows. A best match is often the next frame along.
_SLACK = 2
# In recall: how much better a curve or a displacement must fit than a straight line of rows.
_CLEARLY = 0.1
# A curve follows the median of this many sampled queries on either side,
# in steps that are nearly all at most this share of the route.
_NEIGHBOURS, _LONGEST_STEP = 4, 0.03


@dataclass(frozen=True)
class Offset:
    # As in "a steady +6 rows". None if a displacement on the map fits clearly better.
    in_rows: str | None
    # How far the best matches lie from the queries. None without coordinates.
    in_metres: float | None
    # The share of the sampled queries whose best match is right, as labelled and once shifted back.
    recall: float
    shifted_recall: float


@evidence
def route_offset(truth: Truth, audited: Result, task: Task) -> Offset | None:
    """None unless the rows follow a route, and an offset along it costs recall."""
    if not task.follows_a_route:
        return None
    # A query with no scores has no best match.
    queries = np.flatnonzero(audited.matched & ~audited.counts.failed)
    if len(queries) < 20 or truth.experiment.one_set or truth.dropped_site(audited.protocol):
        return None
    scores = audited.identities.scores
    queries = queries[np.unique(np.linspace(0, len(queries) - 1, _SAMPLE).astype(int))]
    chunks = np.array_split(queries, -(-len(queries) // scores.block_rows))
    best = np.concatenate(
        [next(scores.blocks(rows, [audited.protocol.metric])).argmin(axis=1) for rows in chunks]
    )
    offsets = best - truth.nearest_matches(queries)

    def recall(shifts: Floats) -> float:
        rows = best - np.rint(shifts).astype(int)
        inside = (rows >= 0) & (rows < scores.shape[1])
        return float(np.sum(truth.is_match(queries[inside], rows[inside])) / len(queries))

    shifts = _commonest_line(queries, offsets)
    start, end = round(shifts[0]), round(shifts[-1])
    in_rows = f"a steady {start:+} rows" if start == end else f"drifting from {start:+} to {end:+} rows"
    curve = _running_median(offsets)
    is_smooth = np.quantile(np.abs(np.diff(curve)), 0.95) <= max(2 * _SLACK, _LONGEST_STEP * scores.shape[1])
    if is_smooth and recall(curve) > max(recall(shifts), recall(0 * curve) + _CLEARLY) + _CLEARLY:
        shifts, in_rows = curve, f"drifting between {round(curve.min()):+} and {round(curve.max()):+} rows"
    standing, shifted = recall(0 * shifts), recall(shifts)
    # Among a hundred queries, a few wrong answers fall on some line by chance.
    needed = standing + max(0.15, 1.25 / np.sqrt(len(queries)))
    metres, moved = _displacement(truth, queries, best) or (None, 0.0)
    if moved >= max(needed, shifted + _CLEARLY):
        return Offset(None, metres, standing, moved)
    if shifted < needed or np.abs(shifts).max() < 0.5:
        return None
    if metres is not None and isinstance(truth, RadiusTruth):
        metres = float(np.median(truth.distances(queries, best)))
    return Offset(in_rows, metres, standing, shifted)


def _displacement(truth: Truth, queries: Ints, best: Ints) -> tuple[float, float] | None:
    """The length of the commonest step from a query to its best match, and the recall without that step."""
    experiment, places = truth.experiment, truth.experiment.places
    if places is None or places.truth != "radius" or experiment.query.windows or experiment.gallery.windows:
        return None
    query, gallery = geography.positions(experiment)
    steps = gallery[best] - query[queries]
    close = np.linalg.norm(steps[:, None] - steps, axis=2) <= places.radius
    if not close.any():
        return None
    step = np.median(steps[close[close.sum(axis=1).argmax()]], axis=0)
    return float(np.linalg.norm(step)), float(np.mean(np.linalg.norm(steps - step, axis=1) <= places.radius))


def _running_median(offsets: Floats) -> Floats:
    """The median offset of each query's neighbours.

    Its own is left out, so the curve cannot fit by itself.
    """
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(offsets, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1
    )
    medians: Floats = np.median(np.delete(windows, _NEIGHBOURS, axis=1), axis=1)
    return medians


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
