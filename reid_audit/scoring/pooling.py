"""Protocols that replace feature rows: by unit vectors, or by means of several."""

from dataclasses import replace

import numpy as np

from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import BLANK, JUNK_ID, Codes, encode
from reid_audit.support.arrays import Array, Floats, Ints


def with_pooled_queries(experiment: Experiment) -> Experiment:
    """Multi-query: each query becomes the mean of all views of its identity from its camera."""
    query = experiment.query
    views = query if experiment.multi_query is None else experiment.multi_query
    (ids, view_ids), _ = encode([query.column("id"), views.column("id")])
    (cameras, view_cameras), names = encode([query.column("camera"), views.column("camera")])
    keys = np.concatenate([ids, view_ids]) * (len(names) + 1) + np.concatenate([cameras, view_cameras]) + 1
    groups = np.unique(keys, return_inverse=True)[1]
    means, sizes = _means(views, groups[len(query) :], int(groups.max()) + 1, of_unit_rows=True)
    own = groups[: len(query)]
    # A broken query stays a miss, however good the other views are.
    pooled = (sizes[own] > 0) & (ids != BLANK) & query.usable
    return experiment.with_side(
        "query", replace(query, features=np.where(pooled[:, None], means[own], query.vectors))
    )


def with_centroids(experiment: Experiment, of_unit_rows: bool, queries_too: bool) -> Experiment:
    """Each identity's gallery images become their mean, which belongs to no camera."""
    ids: Codes = experiment.codes("id")

    def centroids(side: Side, codes: Ints) -> Side:
        means, _ = _means(side, codes, len(ids.names), of_unit_rows)
        names = np.array(ids.names, dtype=object)
        # An identity whose features are all broken keeps a row, which is broken too.
        held = np.isin(np.arange(len(names)), codes) & (names != JUNK_ID)
        return Side({"id": names[held]}, means[held])

    query = centroids(experiment.query, ids.query) if queries_too else experiment.query
    return Experiment(query, centroids(experiment.gallery, ids.gallery))


def may_be_packed(features: Array) -> bool:
    """Whole numbers that are more than signs. Bytes become floats when they pass through a text file."""
    if features.dtype.kind == "f":
        return (
            all(np.isin(rows, range(256)).all() for rows in (features[:1], features)) and features.max() > 1
        )
    return features.dtype.kind in "iu" and bool(features.min() < -1 or features.max() > 1)


def as_bits(experiment: Experiment) -> Experiment:
    """Binary codes as vectors of -1 and 1, whose dot product ranks as the Hamming distance does.

    Whole numbers other than -1, 0 and 1 are packed bits. Otherwise each positive value is a set bit.
    """
    stored = {name: side.features for name, side in experiment.sides() if side.features is not None}
    is_packed = any(map(may_be_packed, stored.values()))
    for name, features in stored.items():
        bits: Array = features > 0
        if is_packed:
            codes = features.astype(np.uint8) if features.dtype.kind == "f" else features
            bits = np.unpackbits(np.ascontiguousarray(codes).view(np.uint8), axis=1)
        signs = np.where(bits, np.float32(1), np.float32(-1))
        # A broken row stays broken, for `feature-health` to report.
        signs[~np.isfinite(features).all(axis=1)] = np.nan
        experiment = experiment.with_side(name, replace(experiment.side(name), features=signs))
    return experiment


def normalised(experiment: Experiment) -> Experiment:
    """Broken rows stay as they are."""
    for name, side in experiment.sides():
        features = np.where(side.usable[:, None], side.unit_rows(), side.vectors)
        experiment = experiment.with_side(name, replace(side, features=features))
    return experiment


def _means(side: Side, groups: Ints, count: int, of_unit_rows: bool) -> tuple[Floats, Ints]:
    """The mean of each group's usable rows, and their number."""
    rows = np.flatnonzero(side.usable & (groups != BLANK))
    sizes = np.bincount(groups[rows], minlength=count)
    means = np.zeros((count, side.stored.shape[1]), side.precision)
    for group, members in enumerate(
        np.split(rows[np.argsort(groups[rows], kind="stable")], np.cumsum(sizes)[:-1])
    ):
        if members.size:
            weights = 1 / (members.size * (side.norms[members] if of_unit_rows else np.ones(members.size)))
            means[group] = weights.astype(side.precision) @ side.pick(members)
    return means, sizes
