"""`evaluate_rank`: a stand-in for the evaluator that the field copies from repository to repository."""

from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.metrics.formulas import cmc_curve
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.protocol import Protocol
from reid_audit.reading.pieces import pieces_in_memory
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Floats
from reid_audit.tasks.validation import require_consistent_shapes, require_matches


def evaluate_rank(
    distmat: Any, q_pids: Any, g_pids: Any, q_camids: Any = None, g_camids: Any = None, max_rank: int = 50
) -> tuple[Floats, float]:
    """The CMC curve and mAP of a query-by-gallery distance matrix, under Market-1501's rules.

    Gallery images with the query's id and camera are ignored, and so is id -1. Queries with no match are
    left out. Under ties each figure is its mean over all tie orders. Takes arrays, lists or torch tensors.
    The curve has `max_rank` entries, or one per gallery image if there are fewer.
    """
    if max_rank < 1:
        raise InputError("max_rank", f"it is {max_rank}", "Give 1 or more.")
    given = {
        "distmat": distmat,
        "q_pids": q_pids,
        "g_pids": g_pids,
        "q_camids": q_camids,
        "g_camids": g_camids,
    }
    matrix, *labels = pieces_in_memory(given)
    sides = []
    for side, name in (("query", "q_pids"), ("gallery", "g_pids")):
        table = {
            column: cells
            for piece in labels
            if piece.side == side
            for column, cells in piece.columns().items()
        }
        if len({len(cells) for cells in table.values()}) != 1:
            raise InputError(name, "the ids and the cameras differ in length", "Give one of each per image.")
        sides.append(Side(table, label_source=name))
    experiment = Experiment(sides[0], sides[1], Matrix(matrix.numbers(), "distmat"), source="evaluate_rank")
    protocol, scorer = Protocol(metric="given"), Scorer(experiment)
    require_consistent_shapes(experiment)
    result = scorer.score(protocol)
    if not result.scored:
        require_matches(scorer.truth, protocol)
    curve = cmc_curve(result.ranking, min(max_rank, len(experiment.gallery))) / result.scored
    return np.minimum(curve, 1), result.metric("mAP")
