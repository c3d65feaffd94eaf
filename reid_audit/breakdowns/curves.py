"""The CMC curve, the spread of AP and the camera pairs, all from the rank counts."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK
from reid_audit.report.illustrations import View
from reid_audit.report.values import Slice
from reid_audit.scoring.result import Result

_SHALLOWEST, _DEEPEST = 20, 50
_AP_BINS = 10


def cmc(audited: Result) -> list[float]:
    """From rank 1 on, under the audited protocol."""
    protocol = audited.protocol
    # Single-shot ranks beyond the declared ones would take another pass over the scores.
    is_single_shot = protocol.cmc == "single-shot" or protocol.gallery == "one-per-id"
    depth = max(*protocol.ranks, 1 if is_single_shot else _SHALLOWEST)
    depth = min(depth, _DEEPEST, int(audited.ranking.length.max()))
    return [audited.metric(f"rank-{k}") for k in range(1, depth + 1)]


def ap_spread(audited: Result) -> list[Slice]:
    """Each bin holds its lower edge, and the last holds 1 too."""
    # Rounded, since APs such as 3/10 lie on an edge.
    bins = np.round(audited.per_query("mAP") * _AP_BINS, 9).astype(np.int64).clip(0, _AP_BINS - 1)
    slices: list[Slice] = []
    for at in range(_AP_BINS):
        low, high = at / _AP_BINS, (at + 1) / _AP_BINS
        rows = np.flatnonzero((bins == at) & (audited.weights > 0))
        view = View(f"AP from {100 * low:.0f} to {100 * high:.0f}", rows)
        slices.append({"from": low, "to": high, "queries": len(rows), "view": view})
    return slices


def camera_pairs(experiment: Experiment, audited: Result) -> list[Slice]:
    """A cell's queries are those with a match in its gallery camera, scored on that camera's images alone."""
    if (scored := audited.by_gallery_camera()) is None:
        return []
    queries, gallery_cameras, aps = scored
    cameras = experiment.codes("camera")
    known, width = cameras.query[queries] != BLANK, len(cameras.names)
    cells, cell, sizes = np.unique(
        (cameras.query[queries] * width + gallery_cameras)[known], return_inverse=True, return_counts=True
    )
    means = np.bincount(cell, aps[known]) / sizes
    order = np.flatnonzero(known)[np.argsort(cell, kind="stable")]
    queries, aps, slices = queries[order], aps[order], []
    for at, size, mean, end in zip(
        *(each.tolist() for each in (cells, sizes, means, sizes.cumsum())), strict=True
    ):
        query, gallery, own = cameras.names[at // width], cameras.names[at % width], slice(end - size, end)
        view = View(f"From camera {query} to camera {gallery}", queries[own], aps[own], gallery)
        slices.append({"query": query, "gallery": gallery, "queries": size, "mAP": mean, "view": view})
    return slices
