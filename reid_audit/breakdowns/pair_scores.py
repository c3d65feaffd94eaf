"""The scores of chosen pairs as users know them. Ranking scores will not do: they leave constants out."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.support.arrays import Floats, Ints

# Rows gathered at once; this many numbers stay in the processor's cache.
_CHUNK_VALUES = 1 << 17


def measure_of(experiment: Experiment) -> str | None:
    """What `pair_scores` gives; None for a prediction file, which holds no scores."""
    if experiment.has_predictions:
        return None
    if experiment.has_features or experiment.matrix is None:
        return "cosine similarity"
    return "stored similarity" if experiment.matrix.higher_is_better else "stored distance"


def pair_scores(experiment: Experiment, queries: Ints, gallery: Ints) -> Floats:
    """Not finite where a row is unusable."""
    if not experiment.has_features and experiment.matrix is not None:
        return experiment.matrix.at(queries, gallery).astype(np.float64)
    one, other = experiment.query, experiment.gallery
    products, step = np.empty(len(queries)), _CHUNK_VALUES // one.stored.shape[1] + 1
    with np.errstate(all="ignore"):
        for start in range(0, len(queries), step):
            chunk = slice(start, start + step)
            products[chunk] = np.einsum(
                "ij,ij->i", one.pick(queries[chunk]), other.pick(gallery[chunk]), dtype=np.float64
            )
        cosines: Floats = products / one.norms[queries] / other.norms[gallery]
    return cosines
