"""The CMC curve, the spread of AP and the camera pairs, all from the rank counts."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK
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
    bins = np.round(audited.per_query("mAP")[audited.weights > 0] * _AP_BINS, 9).astype(np.int64)
    sizes = np.bincount(bins.clip(0, _AP_BINS - 1), minlength=_AP_BINS).tolist()
    return [
        {"from": at / _AP_BINS, "to": (at + 1) / _AP_BINS, "queries": size} for at, size in enumerate(sizes)
    ]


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
    return [
        {
            "query": cameras.names[at // width],
            "gallery": cameras.names[at % width],
            "queries": size,
            "mAP": mean,
        }
        for at, size, mean in zip(cells.tolist(), sizes.tolist(), means.tolist(), strict=True)
    ]
