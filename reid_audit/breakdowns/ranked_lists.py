"""The top results and the matches of each query, from what the scoring pass has already found."""

from collections.abc import Callable

import numpy as np

from reid_audit.evidence.supply import Evidence
from reid_audit.report.illustrations import RankedLists, Results
from reid_audit.report.rendering import quantities
from reid_audit.scoring.misses import DEPTH, NO_ROW
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.ragged import first_of_each

MOST_QUERIES = 20_000
# Past this many matches in all, each query keeps only its best, and at least DEPTH.
MOST_MATCHES = 80_000
# For each result: its query's position among those that are kept, its gallery row, and its rank.
_Listed = tuple[Ints, Ints, Ints]


def ranked_lists(evidence: Evidence) -> RankedLists:
    experiment, audited = evidence.experiment, evidence.audited
    is_many = audited.ranking.matches.sum() > MOST_MATCHES
    most = max(DEPTH, MOST_MATCHES // min(len(experiment.query), MOST_QUERIES)) if is_many else MOST_MATCHES
    query, gallery, rank = _matches(evidence, most)
    first_rank = np.zeros(len(experiment.query), np.int64)
    matched, firsts = np.unique(query, return_index=True)
    first_rank[matched] = rank[firsts]
    ap = audited.per_query("mAP")
    lateness = np.where(first_rank > 0, first_rank, np.inf)
    # Places are judged by their first match alone.
    quality = ap if evidence.task.lead_metric == "mAP" else -lateness
    rows = np.lexsort((-lateness, quality, ~audited.matched))[:MOST_QUERIES]

    position = np.full(len(experiment.query), -1)
    position[rows] = np.arange(len(rows))
    slots = np.flatnonzero(position[query] >= 0)
    slots = slots[np.argsort(position[query[slots]], kind="stable")]
    matches = position[query[slots]], gallery[slots], rank[slots]
    top = _top(evidence.scorer.best_misses(audited.protocol)[rows], matches)

    owners, results, ranks = (np.concatenate(pair) for pair in zip(top, matches, strict=True))
    gaps, texts = _gaps(evidence, rows[owners], results)
    columns = owners, experiment.gallery.file_rows(results), ranks, gaps
    return RankedLists(
        experiment.query.file_rows(rows),
        ap[rows],
        first_rank[rows],
        audited.ranking.matches[rows],
        top=Results(*(each[: len(top[0])] for each in columns)),
        matches=Results(*(each[len(top[0]) :] for each in columns)),
        gaps=texts,
    )


def _matches(evidence: Evidence, most: int) -> _Listed:
    """Each query's `most` best matches that the protocol scores, best first. Tied ones are spread evenly."""
    counts, truth = evidence.audited.counts, evidence.truth
    slots = first_of_each(truth.counted(evidence.protocol)[counts.pairs], truth.pair_edges, most)
    query, gallery = counts.layout.query[slots], counts.layout.gallery[counts.pairs[slots]]
    rank = np.zeros(len(slots), np.int64)
    is_found = ~counts.failed[query] & ~np.isnan(counts.scores[slots])
    # Untying the groups can make more of them.
    untied = evidence.audited.ranking.first_groups(most).in_order("even")
    rank[is_found] = untied.first_groups(most).before + 1
    return query, gallery, rank


def _top(misses: Ints, matches: _Listed) -> _Listed:
    """The matches stand at their ranks, and the wrong answers fill the places between them."""
    query, gallery, rank = matches
    early = (rank > 0) & (rank <= DEPTH)
    top = np.full(misses.shape, NO_ROW, np.int64)
    top[query[early], rank[early] - 1] = gallery[early]
    is_free = top == NO_ROW
    top[is_free] = np.take_along_axis(misses, np.cumsum(is_free, axis=1) - 1, axis=1)[is_free]
    query, place = np.nonzero(top != NO_ROW)
    return query, top[query, place], place + 1


def _gaps(evidence: Evidence, query: Ints, gallery: Ints) -> tuple[Ints, list[str]]:
    """How far each result is from its query: on the ground if that is known, and else in time."""
    values, unit = evidence.truth.separations(query, gallery)
    wording = {
        "seconds": quantities.time_apart,
        "metres": quantities.metres_apart,
        "frames": quantities.frames_apart,
    }
    return _in_words(values, wording[unit])


def _in_words(values: Floats, describe: Callable[[float], str]) -> tuple[Ints, list[str]]:
    """Each value's position in a short list of texts. Four digits are more than any text shows."""
    known, codes = np.isfinite(values), np.zeros(len(values), np.int64)
    unit = 10.0 ** (np.floor(np.log10(np.abs(values[known]).clip(1))) - 3)
    distinct, which = np.unique(np.round(values[known] / unit) * unit, return_inverse=True)
    described = [describe(value) for value in distinct.tolist()]
    texts = {text: code for code, text in enumerate(dict.fromkeys(["", *described]))}
    codes[known] = np.array([texts[text] for text in described], np.int64)[which]
    return codes, list(texts)
