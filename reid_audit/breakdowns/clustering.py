"""DBSCAN on a few hundred points. Importing scikit-learn's would take longer than a whole JSON run."""

import numpy as np

from reid_audit.support.arrays import Floats, Ints

NOISE = -1
_RADIUS_QUANTILES = np.linspace(0.1, 1, 10)


def dense_groups(points: Floats, fewest: int) -> Ints:
    """DBSCAN's labels, at the radius whose groups best keep neighbours together, by Newman's modularity."""
    distances = squared_distances(points)
    # Measured against the spacing around each point, loose groups show as well as tight ones.
    spacing = np.sqrt(np.sort(distances, axis=1)[:, fewest - 1]).clip(1e-6)
    distances = (distances / np.outer(spacing, spacing)).round(9)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :fewest]
    reach = distances[np.arange(len(points)), nearest[:, -1]]

    def modularity(labels: Ints) -> float:
        grouped = labels != NOISE
        within = (labels[nearest[:, 1:]] == labels[:, None])[grouped].sum() / nearest[:, 1:].size
        return float(within - np.square(np.bincount(labels[grouped]) / len(labels)).sum())

    radii = np.quantile(reach, _RADIUS_QUANTILES)
    return max((dbscan(distances, radius, fewest) for radius in radii), key=modularity)


def squared_distances(points: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", points, points)
    distances: Floats = np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0).round(9)
    return distances


def dbscan(distances: Floats, radius: float, fewest: int) -> Ints:
    """A core point has `fewest` points within `radius`, itself included. Groups spread through those."""
    near = distances <= radius
    core = near.sum(axis=1) >= fewest
    labels = np.full(len(near), NOISE)
    while (seeds := np.flatnonzero(core & (labels == NOISE))).size:
        label, reached = labels.max() + 1, seeds[:1]
        while reached.size:
            labels[reached] = label
            reached = np.flatnonzero(near[reached[core[reached]]].any(axis=0) & (labels == NOISE))
    return labels
