"""Each query's best gallery rows, for a prediction file."""

import numpy as np

from reid_audit.model.protocol import Protocol
from reid_audit.scoring.blocks import map_blocks
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Ints


def top_lists(scorer: Scorer, protocol: Protocol) -> Ints:
    """To the largest rank, without the query's own image or ignored sequence; -1 where they run out."""
    scores, site = scorer.scores(protocol), scorer.truth.dropped_site(protocol)
    left_out = [
        scorer.experiment.same_image if protocol.leave_one_out else None,
        scorer.truth.sites(site) if site else None,
    ]
    depth = min(max(protocol.ranks), scores.shape[1])

    def best(rows: Ints) -> Ints:
        (block,) = scores.blocks(rows, [protocol.metric])
        for codes in filter(None, left_out):
            block[codes.same(rows[:, None], np.arange(scores.shape[1]))] = np.nan
        columns = np.argpartition(block, depth - 1, axis=1)[:, :depth]
        columns = np.take_along_axis(columns, np.take_along_axis(block, columns, 1).argsort(axis=1), 1)
        return np.where(np.isnan(np.take_along_axis(block, columns, 1)), -1, columns)

    return np.concatenate(map_blocks(scores, best))
