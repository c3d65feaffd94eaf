"""Seeded place experiments along a route, and a plain scorer for them."""

import naive
import numpy as np

RECALLS = ("recall@1", "recall@5", "recall@10")


def seen_at(along, noise, seed, scale=2.0):
    """Unit descriptors of views at these points of one route. Views `scale` apart are still alike."""
    route = np.random.default_rng(0)
    waves, phases = route.normal(0, 1 / scale, 32), route.uniform(0, 7, 32)
    views = np.cos(np.asarray(along)[:, None] * waves + phases)
    views += np.random.default_rng(seed).normal(0, noise, views.shape)
    return views / np.linalg.norm(views, axis=1, keepdims=True)


def two_passes(query_frames, gallery_size):
    return seen_at(query_frames, 1.1, 1), seen_at(np.arange(gallery_size), 0.5, 2)


def ranked(query, gallery):
    return np.argsort(naive.distances(query, gallery), axis=1)


def recalls(lists, matches):
    """`lists` holds each query's ranked gallery rows, and `matches` is true or false for each pair."""
    return {
        f"recall@{k}": np.mean([matches[query, rows[:k]].any() for query, rows in enumerate(lists)])
        for k in (1, 5, 10)
    }


def audited(report):
    return {name: report.audited.metrics[name] for name in RECALLS}


def notes(report):
    return " ".join(finding.message for check in report.checks for finding in check.findings)


def save_descriptors(folder, query, gallery):
    np.save(folder / "query_descriptors.npy", query)
    np.save(folder / "database_descriptors.npy", gallery)
