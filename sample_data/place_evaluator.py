"""The evaluator behind the place sample's claim. It shares no code with the audit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RADIUS, EARTH_RADIUS = 25, 6_371_000


def evaluate(descriptors: NDArray[np.float32], rows: Sequence[dict[str, str]]) -> dict[str, float]:
    """Each image is a query against the images of all other sequences. Descriptors are of unit length."""
    lat, lon = (np.radians([float(row[name]) for row in rows]) for name in ("latitude", "longitude"))
    sequences = np.array([row["sequence_id"] for row in rows])
    first_hits = []
    for query, descriptor in enumerate(descriptors):
        metres = EARTH_RADIUS * np.hypot(lat - lat[query], (lon - lon[query]) * np.cos(lat[query]))
        ranking = np.argsort(-descriptors @ descriptor)
        hits = metres[ranking[sequences[ranking] != sequences[query]]] <= RADIUS
        first_hits.append(1 + hits.argmax() if hits.any() else np.inf)
    return {f"recall@{k}": float(np.mean(np.array(first_hits) <= k)) for k in (1, 5, 10)}
