"""Average query expansion as fast-reid does it: one round, which replaces the gallery's vectors too."""

from dataclasses import replace

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.scoring.neighbours import Neighbours, entry_rows


def with_expanded_queries(
    experiment: Experiment, neighbours: Neighbours, k: int = 5, alpha: float = 3.0
) -> Experiment:
    """Each pooled row becomes the mean of its k nearest raw vectors, its own included, times cosine ** alpha.

    Broken rows and rows outside the pool stay as they are.
    """
    if neighbours.metric != "cosine" or not 0 < k <= neighbours.depth:
        raise ValueError(f"query expansion needs lists of {k} by cosine")
    from scipy.sparse import csr_array

    cosines = 1 - neighbours.distances[:, :k] / 2
    # A negative number has no fractional power.
    weights = (cosines if alpha == round(alpha) else cosines.clip(0)) ** alpha / cosines.shape[1]
    means = neighbours.graph(weights)
    queries = neighbours.pool.shape[0]
    rows = np.concatenate([neighbours.pool.query_rows, queries + neighbours.pool.gallery_rows])
    vectors = np.concatenate([experiment.query.vectors, experiment.gallery.vectors])
    # The other rows are their own means, which saves a copy of all the vectors.
    others = np.delete(np.arange(len(vectors)), rows)
    entries = np.append(rows[entry_rows(means)], others), np.append(rows[means.indices], others)
    shares = np.append(means.data, np.ones(len(others), np.float32))
    vectors = csr_array((shares, entries), (len(vectors), len(vectors))) @ vectors
    return replace(
        experiment,
        query=replace(experiment.query, features=vectors[:queries]),
        gallery=replace(experiment.gallery, features=vectors[queries:]),
        matrix=None,
    )
