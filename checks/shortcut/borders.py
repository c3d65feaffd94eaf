"""Scores the edges of the pictures, which are mostly background."""

from dataclasses import replace

import numpy as np

from reid_audit.plugin import Excuse, Finding, Floats, Images, Result, WhatIf, passed, percent, warning

BORDER_COLUMNS = [0, 1, -2, -1]
# Enough to know rank-1 within 5 points.
MOST_QUERIES = 400
# Of the model's lead over chance.
LARGE_PART = 1 / 3
# The borders' own lead must be this large, and this many standard errors.
LEAST_LEAD, LEAST_ERRORS = 0.1, 4
MOST_PAIRS = 100


def border_finding(
    images: Images, audited: Result, what_if: WhatIf, remedy: str, excuse: Excuse | None
) -> Finding:
    queries = np.flatnonzero(audited.matched & images.query.readable)
    if not queries.size or images.gallery.readable.mean() < 0.5:
        return passed("Borders were not scored, as too few images were read.")
    is_sample = queries.size > MOST_QUERIES
    if is_sample:
        queries = np.sort(np.random.default_rng(0).choice(queries, MOST_QUERIES, replace=False))
    borders = _borders(images)
    result = what_if.result(features=borders, queries=queries, metric="euclidean")
    by_borders, by_model = result.per_query("rank-1").mean(), audited.per_query("rank-1")[queries].mean()
    chance = float(np.mean(result.ranking.matches / result.ranking.length))
    details: dict[str, object] = {
        "rank-1": {"borders": float(by_borders), "model": float(by_model), "chance": float(chance)},
        "queries": queries.size,
    }
    scores = (
        f"The borders of the pictures alone give rank-1 {percent(by_borders)}, against {percent(by_model)} "
        f"for the model and {percent(chance)} by chance{f', on {queries.size} sampled queries' * is_sample}."
    )
    noise = np.sqrt(chance * (1 - chance) / queries.size)
    if by_borders - chance < max(LARGE_PART * (by_model - chance), LEAST_LEAD, LEAST_ERRORS * noise):
        return passed(scores, details=details)

    hits = result.ranking.before == 0
    query, gallery = queries[result.ranking.query[hits]], result.ranking.gallery[hits]
    differences = np.abs(borders[query] - borders[images.queries + gallery]).mean(axis=1)
    shown = np.argsort(differences, kind="stable")[:MOST_PAIRS]
    return replace(
        warning(f"{scores} So the test can be passed without recognising anyone.", remedy, excuse=excuse),
        pairs=[(("query", query[at]), ("gallery", gallery[at])) for at in shown],
        details=details | {"values": [f"borders differ by {each:.1f} of 255" for each in differences[shown]]},
    )


def _borders(images: Images) -> Floats:
    """Each two rows are averaged, which halves the cost. An unreadable image ranks last."""
    edges = images.both.thumbnail[:, :, BORDER_COLUMNS]
    borders: Floats = np.add(edges[:, 0::2], edges[:, 1::2], dtype=np.float32).reshape(len(edges), -1) / 2
    borders[~images.both.readable] = np.nan
    return borders
