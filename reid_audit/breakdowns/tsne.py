"""Exact t-SNE (van der Maaten and Hinton, 2008) of a few hundred points.

Importing and running scikit-learn's takes longer than a whole audit of Market-1501.
"""

import numpy as np

from reid_audit.breakdowns.clustering import squared_distances
from reid_audit.scoring.blocks import single_threaded_blas
from reid_audit.support.arrays import Floats

# Exaggeration, momentum and number of steps: groups form first, and then spread out.
_PHASES = ((4, 0.5, 80), (1, 0.8, 220))
_BISECTIONS = 20


def tsne(points: Floats, perplexity: float, seed: int) -> Floats:
    places = np.random.default_rng(seed).normal(0, 1e-2, (len(points), 2)).astype(np.float32)
    step, gains = np.zeros_like(places), np.ones_like(places)
    # One thread adds in one order, so that reruns draw the same map.
    with single_threaded_blas():
        wanted = affinities(points, perplexity).astype(np.float32)
        for exaggeration, momentum, steps in _PHASES:
            exaggerated = exaggeration * wanted
            for _ in range(steps):
                gradient = _gradient(places, exaggerated)
                gains = np.where(step * gradient < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
                step = momentum * step - len(points) / 4 * gains * gradient
                places += step
    return places.astype(np.float64)


def affinities(points: Floats, perplexity: float) -> Floats:
    """Symmetric, and summing to 1. Each point's kernel is as wide as holds `perplexity` neighbours."""
    distances, others = squared_distances(points), ~np.eye(len(points), dtype=bool)
    distances = (distances - distances.min(axis=1, where=others, initial=np.inf, keepdims=True)).clip(0)
    log_sharpness = np.zeros((len(points), 1))
    for stride in 16 / 2.0 ** np.arange(_BISECTIONS):
        # Capped, as numbers that underflow are slow to compute with.
        energies = np.minimum(np.exp(log_sharpness) * distances, 40)
        chances = np.exp(-energies) * others
        totals = chances.sum(axis=1, keepdims=True)
        chances /= totals
        entropy = np.log(totals) + np.vecdot(chances, energies)[:, None]
        log_sharpness += np.where(entropy > np.log(perplexity), stride, -stride)
    joint: Floats = (chances + chances.T) / (2 * len(points))
    return joint


def _gradient(places: Floats, wanted: Floats) -> Floats:
    squares, ones = np.vecdot(places, places), np.ones(len(places), places.dtype)
    kernel = np.column_stack([-2 * places, squares + 1, ones]) @ np.vstack([places.T, ones, squares])
    np.reciprocal(kernel, out=kernel)
    np.fill_diagonal(kernel, 0)
    forces = kernel / -kernel.sum()
    forces += wanted
    forces *= kernel
    gradient: Floats = 4 * ((forces @ ones)[:, None] * places - forces @ places)
    return gradient
