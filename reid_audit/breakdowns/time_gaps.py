"""How matching decays with the time between a query and its match."""

from dataclasses import replace

import numpy as np

from reid_audit.breakdowns.pair_scores import measure_of, pair_scores
from reid_audit.model.times import TimeKind
from reid_audit.report.illustrations import View
from reid_audit.report.values import Slice
from reid_audit.scoring.ranking import rank
from reid_audit.scoring.result import Result
from reid_audit.tasks.truth import Truth

# Each bin's name and its lower edge in hours, which it includes.
_HOURS = {"0-1 h": 0, "1-3 h": 1, "3-6 h": 3, "6-12 h": 6, "12-24 h": 12, "24+ h": 24}
_DAYS = {"same day": 0, "1-7 d": 24, "7-30 d": 7 * 24, "30-365 d": 30 * 24, "365+ d": 365 * 24}
# A bin's mean score is taken over at most about this many of its pairs.
_MOST_PAIRS = 50_000


def time_gaps(truth: Truth, audited: Result) -> list[Slice]:
    """A bin is scored on the whole gallery, with the matches outside the bin ignored."""
    experiment, protocol, rules = truth.experiment, audited.protocol, audited.identities.rules
    query_times, gallery_times = experiment.query.times, experiment.gallery.times
    if query_times is None or gallery_times is None:
        return []
    queries, gallery = truth.pairs
    timed = truth.counted(protocol) & ~np.isnan(truth.gaps)
    query_dates, gallery_dates = (times.kind == TimeKind.DATE for times in (query_times, gallery_times))
    by_day = truth.of_pairs(lambda query, gallery: query_dates[query] | gallery_dates[gallery])
    # A date cannot be placed among hours.
    bins, timed = (_DAYS, timed) if 2 * (by_day & timed).sum() > timed.sum() else (_HOURS, timed & ~by_day)
    bin_of_pair = np.zeros(len(timed), np.int8)
    for hours in list(bins.values())[1:]:
        bin_of_pair += (truth.gaps >= 3600 * hours) | (truth.gaps <= -3600 * hours)
    measure, slices = measure_of(experiment), []
    metric = audited.task.lead_metric
    plain = replace(audited, protocol=replace(protocol, gallery="all", cmc="first-match"))
    for position, name in enumerate(bins):
        if not (inside := timed & (bin_of_pair == position)).any():
            continue
        ranking = rank(audited.counts, replace(rules, ignored=rules.ignored | (rules.match & ~inside)))
        values = plain.with_ranking(ranking).per_query(metric)[ranking.matches > 0]
        entry: Slice = {"name": name, "queries": len(values), "pairs": int(inside.sum())}
        entry[metric] = float(values.mean())
        rows = np.flatnonzero(ranking.matches > 0)
        entry["view"] = View(f"Matches with a time gap of {name}", rows, values if metric == "mAP" else None)
        if measure:
            sample = truth.sampled(inside, _MOST_PAIRS)
            scores = pair_scores(experiment, queries[sample], gallery[sample])
            scores = scores[np.isfinite(scores)]
            entry[measure.split()[-1]] = float((scores / len(scores)).sum()) if scores.size else None
        slices.append(entry)
    return slices
