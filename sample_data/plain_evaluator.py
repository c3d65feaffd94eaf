"""The evaluator behind the clean sample's claim. It shares no code with the audit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def evaluate(
    distmat: Array, q_pids: Array, g_pids: Array, q_camids: Array, g_camids: Array, max_rank: int = 20
) -> tuple[Array, float]:
    curves, precisions = [], []
    for distances, person, camera in zip(distmat, q_pids, q_camids, strict=True):
        kept = (g_pids != -1) & ~((g_pids == person) & (g_camids == camera))
        ranks = 1 + np.flatnonzero(g_pids[kept][np.argsort(distances[kept])] == person)
        if ranks.size:
            curves.append(np.arange(1, max_rank + 1) >= ranks[0])
            precisions.append(np.mean(np.arange(1, ranks.size + 1) / ranks))
    return np.mean(curves, axis=0), float(np.mean(precisions))
