"""Matches that show the same moment as the query.

A match taken within 300 s of the query, or on the same day where times are dates, can be found by its light
and background. They stay in the audited figure and leave the strict one. It is a warning if that moves a
headline metric by a point. Matches from the query's own `sequence` are ignored, and a claim that needs them
is an error. With `--max-gap` or `--forward-only`, this check counts the matches that they ignore.

Remedy: split by encounter or by day, not by image. `--min-gap 300` puts the rule in the protocol.
"""

from collections.abc import Iterator

import numpy as np

from reid_audit.plugin import (
    Excuse,
    Experiment,
    Finding,
    Limits,
    Result,
    StrictRule,
    TimeKind,
    Truth,
    Unavailable,
    Verdict,
    WhatIf,
    check,
    count,
    duration,
    figures,
    headline_names,
    note,
    passed,
    warning,
    worst_first,
)

ONE_POINT = 0.01


@check("same-encounter")
def close_in_time(
    experiment: Experiment, truth: Truth, audited: Result, limits: Limits, what_if: WhatIf
) -> Iterator[Finding]:
    if (times := experiment.query.times) is None:
        raise Unavailable("Supply a `time` or a `sequence` column.")
    by_day = (times.kind == TimeKind.DATE).any()
    if by_day and experiment.places:
        raise Unavailable("Supply times of day; a place seen twice in one day is no single encounter.")
    if audited.protocol.loop_closure and audited.protocol.min_gap is not None:
        yield passed(f"No frame within {duration(audited.protocol.min_gap)} of its query is searched.")
        return
    close = truth.counted(audited.protocol) & (truth.gaps <= limits.encounter_seconds)
    close &= truth.gaps >= -limits.encounter_seconds
    when = "on the same day as" if by_day else f"within {duration(limits.encounter_seconds)} of"
    if not close.any():
        yield passed(f"No scored match was taken {when} its query.")
        return
    nearest = np.full(len(experiment.query) + len(experiment.gallery), np.inf)
    for own, first in zip(truth.pairs, (0, len(experiment.query)), strict=True):
        np.minimum.at(nearest, first + own[close], np.abs(truth.gaps[close]))
    rows = worst_first(experiment, np.isfinite(nearest), -nearest)
    query, gallery = experiment.by_side(rows)
    without = what_if.result(min_gap=limits.encounter_seconds)
    effect, left = without.minus(audited), int(without.matched.sum())
    fewer = f", over the {count(left, 'query')} left with a match" if left < audited.matched.sum() else ""
    outcome = (
        f"Without them the score is {figures(without.metrics)}{fewer}."
        if left
        else "Without them no query has a match."
    )
    moves = 2 * left <= audited.matched.sum() or any(
        abs(effect[name]) >= ONE_POINT for name in headline_names(effect)
    )
    yield (warning if moves else note)(
        f"For {count(query.size, 'query')}, {count(close.sum(), 'match', 'were')} taken {when} the query. "
        f"{outcome}",
        "Benchmark by encounter or by day, not by image. --min-gap puts the rule in the protocol.",
        query,
        gallery,
        fix=StrictRule("same-encounter matches ignored", settings={"min_gap": limits.encounter_seconds}),
        effect=effect if left else None,
        details={} if by_day else {"values": [f"{duration(each)} from a match" for each in nearest[rows]]},
        excuse=Excuse.BENCHMARK,
    )


@check("same-encounter")
def ignored_by_the_protocol(
    truth: Truth, audited: Result, verdict: Verdict | None, what_if: WhatIf
) -> Iterator[Finding]:
    protocol, query = audited.protocol, truth.pairs[0]
    match = truth.matching
    if protocol.max_gap is not None and (late := match & (np.abs(truth.gaps) > protocol.max_gap)).any():
        message = (
            f"As declared, {count(late.sum(), 'match', 'are')} ignored for lying more than "
            f"{duration(protocol.max_gap)} from the query."
        )
        yield note(message, "Say so beside the figure.", np.unique(query[late]), effect=what_if(max_gap=None))
    if protocol.forward_only and not protocol.loop_closure and (early := match & (truth.gaps < 0)).any():
        message = (
            f"As declared, {count(early.sum(), 'match', 'are')} ignored for being earlier than the query."
        )
        yield note(
            message, "Say so beside the figure.", np.unique(query[early]), effect=what_if(forward_only=False)
        )
    if not truth.experiment.has("sequence") or (verdict and verdict.needs("sequence-kept")):
        return
    other = "keep" if protocol.sequence_rule == "ignore" else "ignore"
    own, changed = match & truth.same("sequence"), what_if.result(sequence_rule=other)
    if np.array_equal(changed.ranking.matches, audited.ranking.matches):
        yield passed("No scored match is from its query's own sequence.")
        return
    effect = changed.minus(audited)
    lost = np.flatnonzero(changed.matched & ~audited.matched)
    if (
        protocol.task_name == "places"
        and not truth.experiment.one_set
        and 2 * lost.size > changed.matched.sum()
    ):
        yield warning(
            f"{count(lost.size, 'query', 'have')} matches only in a gallery sequence with the same name as "
            f"their own, which is ignored. With it the score would be {figures(changed.metrics)}.",
            "If each side numbers its sequences separately, pass --sequence-rule keep.",
            lost,
            effect=effect,
        )
        return
    inflated = other == "ignore" and any(effect[name] <= -ONE_POINT for name in headline_names(effect))
    yield (warning if inflated else note)(
        f"{count(own.sum(), 'match', 'are')} from the query's own sequence. "
        f"Such matches {'are ignored' if other == 'keep' else 'count, as declared'}. "
        f"{'With' if other == 'keep' else 'Without'} them the score would be {figures(changed.metrics)}.",
        "Leave each query's own sequence out of its ranked list.",
        np.unique(query[own]),
        effect=effect,
    )
