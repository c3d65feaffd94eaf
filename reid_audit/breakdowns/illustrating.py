"""What only the HTML report shows. Each part works on a bounded, seeded sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reid_audit.breakdowns.failures import SEED, Failures, sample
from reid_audit.breakdowns.pair_scores import measure_of, pair_scores
from reid_audit.breakdowns.tiles import tile_at
from reid_audit.breakdowns.tsne import tsne
from reid_audit.evidence.supply import Evidence
from reid_audit.report.illustrations import Dot, ScoreSpread, Strip, Tile
from reid_audit.support.arrays import Ints
from reid_audit.tasks.place_truth import RadiusTruth

_PAIRS, _SCORE_BINS = 20_000, 32
_STRIPS, _STRIP_LENGTH = 6, 5
_PERPLEXITY = 25


def score_spread(evidence: Evidence) -> ScoreSpread | None:
    experiment, truth = evidence.experiment, evidence.truth
    if (measure := measure_of(experiment)) is None:
        return None
    counted = sample(np.flatnonzero(truth.counted(evidence.protocol)), _PAIRS)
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


def failure_map(failures: Failures) -> list[Dot]:
    if not failures.rows.size:
        return []
    places = tsne(failures.points, min(_PERPLEXITY, len(failures.rows) / 4), SEED)
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    group_of = {row: at for at, (rows, _) in enumerate(failures.groups) for row in rows.tolist()}
    return [
        Dot(x, y, group_of.get(row))
        for (x, y), row in zip(places.tolist(), failures.rows.tolist(), strict=True)
    ]


def worst_strips(evidence: Evidence) -> Iterator[Strip]:
    """The queries with the lowest AP, one for each identity."""
    experiment, audited = evidence.experiment, evidence.audited
    aps = audited.per_query("mAP")
    rows = np.flatnonzero(audited.matched & ~audited.counts.failed & (aps < 1 - 1e-9))
    rows = rows[np.argsort(aps[rows], kind="stable")]
    ids = experiment.codes("id").query[rows]
    firsts = np.unique(np.where(ids < 0, -1 - rows, ids), return_index=True)[1]
    for row in rows[np.sort(firsts)[:_STRIPS]].tolist():
        yield _strip(evidence, row, float(aps[row]))


def _strip(evidence: Evidence, row: int, ap: float) -> Strip:
    experiment, truth, ranking = evidence.experiment, evidence.truth, evidence.audited.ranking

    def listed(gallery_row: int) -> Tile:
        tile = tile_at(experiment.gallery, gallery_row)
        if isinstance(truth, RadiusTruth):
            (distance,) = truth.distances(np.array([row]), np.array([gallery_row]))
            unit = "frames" if evidence.protocol.truth == "frames" else "m"
            return replace(tile, labels=[f"{distance:,.0f} {unit} away"]) if distance < np.inf else tile
        return tile

    top, matches = _top_of_list(evidence, row)
    best = np.flatnonzero(ranking.query == row)[:1]
    return Strip(
        query=tile_at(experiment.query, row),
        ap=ap,
        top=[(listed(each), each in matches) for each in top.tolist()],
        first_match=listed(int(ranking.gallery[best[0]] if best.size else matches[0])),
        first_rank=int(ranking.before[best[0]]) + 1 if best.size else None,
    )


def _top_of_list(evidence: Evidence, row: int) -> tuple[Ints, Ints]:
    """The first gallery rows that the protocol lists for this query, and all of its matches."""
    protocol, truth = evidence.protocol, evidence.truth
    layout, rules = evidence.audited.counts.layout, evidence.audited.identities.rules
    ((scores,),) = evidence.scorer.scores(protocol).blocks(np.array([row]), [protocol.metric])
    listed, related = rules.kept_classes[layout.classes], layout.query == row
    listed[layout.gallery[related & rules.ignored]] = False
    if site := truth.dropped_site(protocol):
        listed &= ~truth.sites(site).same(np.array([row]), np.arange(len(scores)))
    matches = layout.gallery[related & rules.match]
    rows = np.flatnonzero(listed & (scores < np.inf))
    return rows[np.argsort(scores[rows], kind="stable")[:_STRIP_LENGTH]], matches[listed[matches]]
