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
    if len(set(scores)) == len(scores):
        yield [hit for _, hit in ordered]
        return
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


def squared_distances(vectors, metric):
    vectors = vectors.astype(np.float64)
    if metric == "cosine":
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return ((vectors[:, None] - vectors) ** 2).sum(axis=2)


def dense_reranking(query, gallery, metric, k1=20, k2=6, blend=0.3, power=2):
    base = squared_distances(np.concatenate([query, gallery]), metric) ** (power / 2)
    base /= np.maximum(base.max(axis=1, keepdims=True), 1e-300)
    order = np.argsort(base, axis=1, kind="stable")

    def mutual(k):
        near = [set(row[: k + 1].tolist()) for row in order]
        return [{j for j in row if i in near[j]} for i, row in enumerate(near)]

    halves, weights = mutual(round(k1 / 2)), np.zeros_like(base)
    for i, own in enumerate(mutual(k1)):
        joined = list(own.union(*(halves[j] for j in own if len(halves[j] & own) > 2 / 3 * len(halves[j]))))
        weights[i, joined] = np.exp(-base[i, joined]) / np.exp(-base[i, joined]).sum()
    if k2 > 1:
        weights = weights[order[:, :k2]].mean(axis=1)
    shared = np.minimum(weights[: len(query), None], weights[len(query) :]).sum(axis=2)
    return (1 - blend) * (1 - shared / (2 - shared)) + blend * base[: len(query), len(query) :]


def dense_expansion(vectors, k, alpha):
    cosines = 1 - squared_distances(vectors, "cosine") / 2
    best = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    return (vectors[best] * np.take_along_axis(cosines, best, axis=1)[..., None] ** alpha).mean(axis=1)
