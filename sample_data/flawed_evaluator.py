"""The evaluator behind the flawed sample's claim. It takes the cameras and never looks at them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def evaluate(
    distmat: Array, q_pids: Array, g_pids: Array, q_camids: Array, g_camids: Array, max_rank: int = 20
) -> tuple[Array, float]:
    hits = g_pids[np.argsort(distmat, axis=1)] == q_pids[:, None]
    hits = hits[hits.any(axis=1)]
    found = hits.cumsum(axis=1)
    precision = found / np.arange(1, hits.shape[1] + 1)
    average_precision = (precision * hits).sum(axis=1) / hits.sum(axis=1)
    return (found > 0).mean(axis=0)[:max_rank], float(average_precision.mean())
