"""Finds the queries that are also in the gallery, from a matrix alone."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import Codes
from reid_audit.support.arrays import Ints
from reid_audit.support.ragged import equal_pairs
from reid_audit.tasks import task_of

_FEWEST_QUERIES, _SAMPLED_QUERIES = 3, 32
# As shares of the usual distance. The first is as large as the square root of a rounding error.
_NO_DISTANCE, _ASYMMETRY, _ROUNDING = 3e-3, 1e-3, 1e-6
# The usual match is at least this many times further away than a copy.
_STANDS_OUT = 30
# If more than this share of the matches has no distance, they are tight clusters and not copies.
_MOST_COPIES = 0.75


def are_true_cameras(cameras: Codes) -> bool:
    """False for placeholders, which have one value for each side."""
    return bool(np.ptp(cameras.query) > 0 or np.ptp(cameras.gallery) > 0)


def copies_by_score(experiment: Experiment) -> tuple[Ints, Ints]:
    """Matches that share the very best score, as query rows and gallery rows, if they are copies.

    Ranks and rescaled scores share it too. But if gallery rows a and b are copies of queries A and B, then A
    is as far from b as B is from a, and nothing else brings that about.
    """
    matrix, ids = experiment.matrix, experiment.codes("id")
    nothing = np.zeros(0, np.int64), np.zeros(0, np.int64)
    if (
        matrix is None
        or task_of(experiment).follows_a_route
        or experiment.one_set
        or matrix.values.dtype.kind != "f"
    ):
        return nothing
    query, gallery = equal_pairs(ids.query, ids.gallery)
    sign = -1.0 if matrix.higher_is_better else 1.0
    matches = sign * matrix.at(query, gallery).astype(np.float64)
    usual = sign * matrix.rows(np.arange(1))[0].astype(np.float64)
    if not (np.isfinite(matches).any() and np.isfinite(usual).any()):
        return nothing
    # An image's score against itself is the best there is, be that 0, 1 or -1.
    best = matches[np.isfinite(matches)].min()
    distances = np.where(np.isfinite(matches), matches - best, np.inf)
    scale = float(np.median(usual[np.isfinite(usual)]) - best)
    close = np.flatnonzero(distances < _NO_DISTANCE * scale)
    close = close[np.argsort(distances[close], kind="stable")]
    # Only the closest pair of each identity, since its other images may be alike for other reasons.
    sample = close[np.unique(ids.query[query[close]], return_index=True)[1][:_SAMPLED_QUERIES]]
    if len(sample) < _FEWEST_QUERIES:
        return nothing
    reach = max(2 * distances[sample].max(), _ROUNDING * scale)
    copied, others = distances <= reach, distances[distances > reach]
    if copied.mean() > _MOST_COPIES:
        # With one image for each id, a gallery that is the queries again has no other match.
        cameras = experiment.codes("camera")
        is_elsewhere = are_true_cameras(cameras) and cameras.same(query, gallery).mean() < _MOST_COPIES
        if is_elsewhere or len(np.unique(ids.query[query])) < len(query):
            return nothing
    elif np.median(others) < _STANDS_OUT * reach:
        return nothing
    between = matrix.at(query[sample, None], gallery[sample]).astype(np.float64)
    with np.errstate(invalid="ignore"):
        mirrored = np.abs(between - between.T) <= _ASYMMETRY * scale
    varied = len(np.unique(between[~np.eye(len(sample), dtype=bool)])) >= len(sample)
    return (query[copied], gallery[copied]) if varied and mirrored.all() else nothing
