"""A slow scorer that follows the definitions word for word. It shares no code with the package."""

from itertools import groupby, permutations, product

import numpy as np


def distances(query, gallery, metric="cosine"):
    query, gallery = np.asarray(query, np.float64), np.asarray(gallery, np.float64)
    if metric == "euclidean":
        return np.array([np.linalg.norm(gallery - row, axis=1) for row in query])
    if metric == "cosine":
        query, gallery = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (query, gallery))
    return np.array([-(gallery * row).sum(axis=1) for row in query])


def step_ap(hits):
    ranks = np.flatnonzero(hits) + 1
    return np.mean([found / rank for found, rank in enumerate(ranks, 1)])


def trapezoid_ap(hits):
    ranks = np.flatnonzero(hits) + 1
    return np.mean(
        [
            (found / rank + ((found - 1) / (rank - 1) if rank > 1 else 1)) / 2
            for found, rank in enumerate(ranks, 1)
        ]
    )


def of_one_list(hits, ranks=(1, 5, 10, 20), ap=step_ap):
    figures = {"mAP": ap(hits), "mINP": sum(hits) / (np.flatnonzero(hits)[-1] + 1)}
    return figures | {f"rank-{k}": float(any(hits[:k])) for k in ranks}


def tie_orders(scores, hits):
    """Every distinct list of hits that some order of the ties gives. All are equally likely."""
    ordered = sorted(zip(scores, hits, strict=True))
    groups = [[hit for _, hit in group] for _, group in groupby(ordered, key=lambda pair: pair[0])]
    for choice in product(*(set(permutations(group)) for group in groups)):
        yield [hit for group in choice for hit in group]


def market_rule(query_id, query_camera, gallery_ids, gallery_cameras):
    """Which gallery rows stay in a query's list."""
    return (gallery_ids != -1) & ~((gallery_ids == query_id) & (gallery_cameras == query_camera))


def mean(rows):
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def score(
    matrix,
    query_ids,
    gallery_ids,
    query_cameras,
    gallery_cameras,
    keep=market_rule,
    of_list=of_one_list,
    over_ties=mean,
):
    """The mean over the queries that have a match, or None if none has."""
    gallery_ids, gallery_cameras = np.asarray(gallery_ids), np.asarray(gallery_cameras)
    rows = []
    for scores, who, camera in zip(np.asarray(matrix), query_ids, query_cameras, strict=True):
        kept = keep(who, camera, gallery_ids, gallery_cameras)
        if (hits := (gallery_ids == who)[kept]).any():
            rows.append(
                over_ties([of_list(order) for order in tie_orders(scores[kept].tolist(), hits.tolist())])
            )
    return mean(rows) if rows else None
