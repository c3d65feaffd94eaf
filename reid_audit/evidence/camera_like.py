"""Whether a column acts like a camera: among an identity's images, those that share its value look alike.

Ignoring any share of the matches lowers mAP and rank-1, so a lower figure alone shows nothing: a column of
random numbers gives one too. The column is therefore compared with shuffles of itself within each identity.
"""

import re

import numpy as np

from reid_audit.model.labels import BLANK, Codes
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.ragged import spans
from reid_audit.tasks.truth import Truth

# In standard deviations of the shuffles. A column without an effect passes about once in 5,000 tries.
_LEAST_EVIDENCE = 3.7
# A few matches cannot give that much evidence. There, less is enough if the header points the same way.
_FEW_PAIRS, _LEAST_WITH_HEADER = 400, 1.7
_TELLING_HEADER = re.compile("cam|view|sensor|device|site|station|trap|source|location|angle")
_SHUFFLES = 100
_MOST_PAIRS = 20_000
# A column is a copy of the ids if each predicts the other for this share of the images.
_COPY_SHARE = 0.6


def acts_like_a_camera(column: Codes, truth: Truth, result: Result, header: str = "") -> bool:
    query, gallery, closeness = _matches(truth, result)
    shared = column.same(query, gallery)
    lead, share = closeness[shared].sum(), shared.mean() if len(shared) else 0
    # Most columns are far from the limit, and need no shuffles.
    if lead <= max(1e-6, np.sqrt(share * (1 - share) * (closeness**2).sum())):
        return False
    ids = truth.experiment.codes("id")
    # In one set, a row has the same value as a query and as a gallery image.
    gallery = gallery + (0 if truth.experiment.one_set else len(ids.query))
    rows, pairs = np.unique(np.stack([query, gallery]), return_inverse=True)
    shuffled = _shuffled_leads(column.both[rows], ids.both[rows], pairs.reshape(2, -1), closeness)
    is_suspected = len(shared) < _FEW_PAIRS and _TELLING_HEADER.search(header)
    needed = _LEAST_WITH_HEADER if is_suspected else _LEAST_EVIDENCE
    return bool(lead - shuffled.mean() > needed * shuffled.std() + 1e-6)


def _matches(truth: Truth, result: Result) -> tuple[Ints, Ints, Floats]:
    """The scored matches of some queries, and how near the top each is among its query's, around zero."""
    counted, edges = truth.counted(result.protocol), truth.pair_edges
    draws = np.random.default_rng(0).random(len(truth.experiment.query))
    drawn = np.flatnonzero(draws * np.count_nonzero(counted) < _MOST_PAIRS)
    slots = spans(edges[drawn], np.diff(edges)[drawn])
    pairs, scores = result.counts.pairs[slots], result.counts.scores[slots].astype(np.float64)
    kept = counted[pairs] & np.isfinite(scores)
    query, gallery, scores = truth.pairs[0][pairs[kept]], truth.pairs[1][pairs[kept]], scores[kept]
    # The pairs stand best first within a query. Tied ones share their mean place.
    ties = np.cumsum((np.diff(query, prepend=-1) != 0) | (np.diff(scores, prepend=np.nan) != 0)) - 1
    places = np.arange(len(query))
    sizes = np.bincount(query)[query]
    tied_place = np.bincount(ties, places)[ties] / np.bincount(ties)[ties]
    return query, gallery, (np.bincount(query, places)[query] / sizes - tied_place) / sizes


def _shuffled_leads(values: Ints, ids: Ints, pairs: Ints, closeness: Floats) -> Floats:
    random, by_id = np.random.default_rng(0), np.argsort(ids, kind="stable")
    leads, shuffled = np.zeros(_SHUFFLES), np.empty_like(values)
    for shuffle in range(_SHUFFLES):
        shuffled[by_id] = values[np.argsort(ids + random.random(len(ids)))]
        query, gallery = shuffled[pairs]
        leads[shuffle] = closeness[(query == gallery) & (query != BLANK)].sum()
    return leads


def copies_the_ids(column: Codes, ids: Codes) -> bool:
    """Whether the column copies the ids, as predicted labels and clusters do. No rule should use those."""
    asked = np.isin(ids.both, ids.query)
    pairs, sizes = np.unique(np.stack([column.both, ids.both])[:, asked] + 1, axis=1, return_counts=True)
    for groups in pairs:
        largest = np.zeros(groups.max() + 1, int)
        np.maximum.at(largest, groups, sizes)
        if largest.sum() < _COPY_SHARE * sizes.sum():
            return False
    return True
