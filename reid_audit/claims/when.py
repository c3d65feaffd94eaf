"""When a deviation can change a figure at all, and so is worth trying."""

import numpy as np

from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer

_MOST_ROUNDED_SCORES = 10**8


def has_features(scorer: Scorer, audited: Result) -> bool:
    return audited.protocol.metric != "given"


def has_a_radius(scorer: Scorer, audited: Result) -> bool:
    return audited.protocol.radius is not None


def may_lack_matches(scorer: Scorer, audited: Result) -> bool:
    """A narrower radius can leave a query with no match."""
    return not audited.matched.all() or has_a_radius(scorer, audited)


def lengths_vary(scorer: Scorer, audited: Result) -> bool:
    """Otherwise cosine, Euclidean distance and dot product all rank alike."""
    if not has_features(scorer, audited):
        return False
    norms = scorer.experiment.gallery.norms[scorer.experiment.gallery.usable]
    return bool(norms.size and np.ptp(norms) > 1e-5 * norms.max())


def has_cameras(scorer: Scorer, audited: Result) -> bool:
    return audited.protocol.camera_rule != "off"


def sides_share_no_camera(scorer: Scorer, audited: Result) -> bool:
    """As in SYSU-MM01, whose queries are infrared and whose gallery is not."""
    cameras = scorer.experiment.codes("camera")
    return has_cameras(scorer, audited) and not np.isin(cameras.query, cameras.gallery).any()


def has_two_directions(scorer: Scorer, audited: Result) -> bool:
    """Sides of two kinds, such as infrared and visible images, have no camera and no image in common."""
    experiment = scorer.experiment
    is_plain = not (experiment.has_predictions or audited.protocol.needs_features or experiment.same_image)
    return is_plain and (not experiment.has("camera") or sides_share_no_camera(scorer, audited))


def clothes_may_count(scorer: Scorer, audited: Result) -> bool:
    """Some images share their clothes, and the protocol has no rule about such columns yet."""
    if not scorer.experiment.has("clothes") or audited.protocol.ignore_same or audited.protocol.require_same:
        return False
    clothes = scorer.experiment.codes("clothes").gallery
    return len(np.unique(clothes)) < len(clothes)


def is_square(scorer: Scorer, audited: Result) -> bool:
    experiment = scorer.experiment
    return len(experiment.query) == len(experiment.gallery) and not (
        experiment.one_set or experiment.has_predictions
    )


def has_views_to_pool(scorer: Scorer, audited: Result) -> bool:
    experiment = scorer.experiment
    groups = np.column_stack([experiment.codes("id").query, experiment.codes("camera").query])
    several = experiment.multi_query is not None or len(np.unique(groups, axis=0)) < len(groups)
    return has_features(scorer, audited) and several and not experiment.one_set


def may_pair_by_row(scorer: Scorer, audited: Result) -> bool:
    """This mistake is not made on a large benchmark with far more gallery images than queries."""
    queries, gallery = len(scorer.experiment.query), len(scorer.experiment.gallery)
    return not scorer.experiment.one_set and (
        queries == gallery or queries * gallery < 2e7 or audited.task.follows_a_route
    )


def may_post_process(scorer: Scorer, audited: Result) -> bool:
    protocol = audited.protocol
    return protocol.metric in ("cosine", "euclidean") and not protocol.is_post_processed


def has_several_matches(scorer: Scorer, audited: Result) -> bool:
    return bool((audited.ranking.matches > 1).any())


def identities_differ_in_queries(scorer: Scorer, audited: Result) -> bool:
    sizes = np.unique(scorer.experiment.codes("id").query[audited.matched], return_counts=True)[1]
    return bool(np.ptp(sizes))


def may_be_rounded(scorer: Scorer, audited: Result) -> bool:
    """The rounded scores are held as one matrix, which must fit in memory."""
    experiment = scorer.experiment
    if experiment.matrix is not None and experiment.matrix.values.dtype not in (np.float32, np.float64):
        return False
    is_plain = not (experiment.has_predictions or audited.protocol.needs_features)
    return is_plain and len(experiment.query) * len(experiment.gallery) <= _MOST_ROUNDED_SCORES


def is_near_zero(claimed: float, audited: float) -> bool:
    """A list that is unsorted or worst first scores next to nothing."""
    return claimed < max(audited / 2, 0.1)


def is_raised(claimed: float, audited: float) -> bool:
    return claimed >= audited


def is_near_audited(claimed: float, audited: float) -> bool:
    return abs(claimed - audited) < 0.005
