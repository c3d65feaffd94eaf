"""The histogram and the failure map, which only the page shows. Each works on a bounded, seeded sample."""

import numpy as np

from reid_audit.breakdowns.failures import SEED, Failures
from reid_audit.breakdowns.pair_scores import measure_of, pair_scores
from reid_audit.breakdowns.tsne import tsne
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Side
from reid_audit.report.illustrations import Dot, ScoreSpread

_PAIRS, _SCORE_BINS = 20_000, 32
_PERPLEXITY = 25


def score_spread(evidence: Evidence) -> ScoreSpread | None:
    experiment, truth = evidence.experiment, evidence.truth
    if (measure := measure_of(experiment)) is None:
        return None
    counted = truth.sampled(truth.counted(evidence.protocol), _PAIRS)
    random = np.random.default_rng(SEED)
    queries, gallery = (
        np.sort(random.integers(len(experiment.query), size=_PAIRS)),
        random.integers(len(experiment.gallery), size=_PAIRS),
    )
    listed = evidence.audited.identities.rules.kept_classes[evidence.audited.counts.layout.classes[gallery]]
    rivals = listed & ~truth.is_match(queries, gallery)
    kinds = [
        pair_scores(experiment, truth.pairs[0][counted], truth.pairs[1][counted]),
        pair_scores(experiment, queries[rivals], gallery[rivals]),
    ]
    # Some evaluators mask pairs with the largest number there is.
    kinds = [each[np.abs(each) < 1e30] for each in kinds]
    if not all(each.size for each in kinds):
        return None
    ends = [np.quantile(each, [0.002, 0.998], method="nearest") for each in kinds]
    low, high = float(np.min(ends)), float(np.max(ends))
    if high - low <= 1e-6 * max(abs(low), abs(high)):
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    matches, others = (
        (np.histogram(each.clip(low, high), _SCORE_BINS, (low, high))[0] / each.size).tolist()
        for each in kinds
    )
    return ScoreSpread(measure, low, high, matches, others)


def failure_map(failures: Failures, query: Side) -> list[Dot]:
    if not failures.sampled.size:
        return []
    places = tsne(failures.points[failures.sampled], min(_PERPLEXITY, len(failures.sampled) / 4), SEED)
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    group_of = {row: at for at, group in enumerate(failures.groups) for row in group.rows.tolist()}
    rows = failures.rows[failures.sampled]
    return [
        Dot(file_row, x, y, group_of.get(row))
        for (x, y), row, file_row in zip(
            places.tolist(), rows.tolist(), query.file_rows(rows).tolist(), strict=True
        )
    ]
