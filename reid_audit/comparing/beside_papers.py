"""A run beside a paper, rescored under the paper's protocol; and two papers beside each other."""

from dataclasses import replace

from reid_audit.comparing.comparison import Field, Pair
from reid_audit.comparing.fields import (
    named_against_named,
    post_processing_fields,
    rule_fields,
    rules_of,
    run_against_named,
)
from reid_audit.comparing.papers import Paper
from reid_audit.comparing.runs import Run
from reid_audit.errors import InputError
from reid_audit.model.places import DEFAULT_RADIUS
from reid_audit.model.protocol import Protocol
from reid_audit.model.setting_values import spell
from reid_audit.support.wording import count
from reid_audit.tasks import TASKS

# Most splits give these rules nothing to act on, and only labels can show whether one does.
_OFTEN_IDLE = ("sequence-rule", "unmatched", "leave-one-out")


def compare_with_paper(run: Run, paper: Paper, paper_first: bool) -> Pair:
    wanted = {name: value for name, value in paper.settings.items() if name in (*run.rules, "rerank-with")}
    wanted.pop("post-processed", None)
    stages = _stage_fields(run, paper)
    for name in ("ranked-lists", *(("rerank", "rerank-with", "query-expansion") if stages else ())):
        wanted.pop(name, None)
    # A stored matrix has no other distance, and listed matches have no other radius.
    for name in ("metric", "radius", "tolerance"):
        if name not in run.active_rules or wanted.get(name) in ("given", "none"):
            wanted.pop(name, None)
    scored, refusal = run, ""
    if any(run.active_rules.get(name, value) != value for name, value in wanted.items()):
        try:
            scored = run.under(wanted)
        except InputError as problem:
            refusal = problem.cause
    fields = [*_split_fields(run, scored, paper), *_unknown_fields(run, paper), *stages]
    fields += post_processing_fields(scored.rules, paper.settings)
    for name, value in wanted.items():
        own = run.rules.get(name, value)
        if scored.active_rules.get(name, value) != value:
            reason = f"it cannot be rescored, as {refusal or 'the labels give that rule nothing to act on'}"
            detail = f"{run.name} has {own} and the paper {value}; {reason}"
            fields.append(Field(name, "different", detail, decides=name != "metric"))
        elif own != value and name in run.active_rules | scored.active_rules:
            detail = f"{run.name} has {own} and the paper {value}, so it was rescored with {value}"
            # Another tolerance is another ground truth, so the run as it stands is not the paper's equal.
            fields.append(Field(name, "different", detail, decides=name == "tolerance"))
        elif name in scored.active_rules:
            fields.append(Field(name, "same"))

    metric, claim = run.task.lead_metric, paper.claim
    entry = replace(scored.entry, name=f"{run.name}, scored as {paper.name}", kind="rescored")
    names = (paper.name, run.name) if paper_first else (run.name, paper.name)
    pair = Pair(*names, metric, fields, rescored=None if scored is run else entry)
    sign = -1 if paper_first else 1
    if metric in claim.figures:
        pair = replace(pair, delta=sign * (claim.metrics[metric] - entry.metrics[metric]))
    if pair.comparable is False or metric not in entry.intervals:
        return pair
    if metric in claim.figures:
        low, high = sorted(sign * (claim.metrics[metric] - end) for end in entry.intervals[metric])
        pair = replace(pair, interval=(low, high))
    # A printed figure stands for everything that rounds to it.
    within = {
        name: entry.intervals[name][0] - figure.last_digit / 2
        <= figure.value
        <= entry.intervals[name][1] + figure.last_digit / 2
        for name, figure in claim.figures.items()
        if name in entry.intervals
    }
    return replace(pair, within=within)


def _stage_fields(run: Run, paper: Paper) -> list[Field]:
    """A second stage cannot be done or undone by rescoring, and is not k-reciprocal re-ranking."""
    is_two_stage = paper.settings.get("ranked-lists") == "yes"
    if run.protocol.ranked_lists and is_two_stage:
        return [Field("ranked-lists", "same")]
    if run.protocol.ranked_lists:
        detail = (
            f"{run.name} holds lists that may come from a second stage, and the paper lacks two-stage = true"
        )
        return [Field("ranked-lists", "unknown", detail)]
    if is_two_stage:
        return [Field("ranked-lists", "different", f"the paper has a second stage, and {run.name} has none")]
    is_vague = paper.settings.get("rerank") == "yes" and "rerank-with" not in paper.settings
    if is_vague and run.task.takes_ranked_lists and not run.protocol.is_post_processed:
        detail = "the paper re-ranks, which for places means a second stage unless it gives rerank-with"
        return [Field("rerank", "different", detail)]
    return []


def compare_papers(first: Paper, later: Paper) -> Pair:
    fields = [named_against_named(first.benchmark, later.benchmark)]
    if first.split and later.split:
        fields = _with_split(fields, first.split, later.split)
    fields += [each for paper in (first, later) for each in _unstated(paper)]
    reranked = all(paper.settings.get("rerank") == "yes" for paper in (first, later))
    task = first.task or TASKS["identities"]
    rules = rules_of(Protocol(task.usual_truth, rerank=reranked))
    fields += [
        _between_papers(each, first, later)
        for each in rule_fields(first.settings, later.settings)
        if each.name in (*rules, "post-processed")
    ]
    if later.is_listed:
        # A published table may well hold rows with and without re-ranking. They are marked, and do not fail.
        fields = [
            replace(each, decides=each.status != "different" or each.name in ("benchmark", "split"))
            for each in fields
        ]
    metric = task.lead_metric
    one, other = (each.claim.metrics.get(metric) for each in (first, later))
    return Pair(first.name, later.name, metric, fields, None if one is None or other is None else other - one)


def _between_papers(rule: Field, *papers: Paper) -> Field:
    if rule.status == "different" and rule.name in _OFTEN_IDLE:
        return Field(rule.name, "unknown", f"{rule.detail}, which changes nothing on most splits")
    if rule.status == "different" and rule.name in ("radius", "tolerance"):
        for paper in papers:
            if paper.settings[rule.name] == "none":
                return Field(rule.name, "unknown", f"the matches of {paper.name} are not drawn by it")
    return rule


def _split_fields(run: Run, scored: Run, paper: Paper) -> list[Field]:
    fields = [run_against_named(run.name, run.benchmark, paper.benchmark)]
    if paper.split:
        fields = _with_split(fields, scored.split, paper.split)
    if run.benchmark and run.benchmark.scored_junk and paper.settings.get("junk") != "keep":
        junk = count(run.benchmark.scored_junk, "junk image")
        fields.append(Field("labels", "different", f"{run.name} scores {junk}, which do not have id -1"))
    return fields


def _with_split(fields: list[Field], one: str, other: str) -> list[Field]:
    """Two fingerprints settle what the benchmarks' names left unknown."""
    known = [each for each in fields if each.status != "unknown"]
    if one == other:
        return [*known, Field("split", "same")]
    return [*known, Field("split", "different", f"the signatures' fingerprints differ ({one} and {other})")]


def _unknown_fields(run: Run, paper: Paper) -> list[Field]:
    fields, settings = _unstated(paper), run.protocol.settings_of_task()
    stated = {name: paper.settings.get(name, "none") for name in ("radius", "tolerance") if name in settings}
    official = run.benchmark.official if run.benchmark and run.benchmark.by == "hash" else None
    if official is not None and official.tolerance is not None and "radius" not in run.active_rules:
        # A preset's radius means nothing on a route that has no positions.
        stated["radius"] = "none"
    # The hash of an official split's matches shows at which radius or tolerance they were drawn.
    proven = {"radius": spell(DEFAULT_RADIUS), "tolerance": spell(official.tolerance)} if official else {}
    for name, value in stated.items() if paper.has_protocol else ():
        if name in run.active_rules and value == "none":
            fields.append(Field(name, "unknown", f"{paper.name} does not state it"))
        elif name not in run.active_rules and value not in ("none", proven.get(name)):
            fields.append(Field(name, "unknown", f"the matches of {run.name} are not drawn by it"))
    return fields


def _unstated(paper: Paper) -> list[Field]:
    given = {
        "protocol": paper.has_protocol,
        "rerank": "rerank" in paper.settings or paper.settings.get("ranked-lists") == "yes",
    }
    return [Field(name, "unknown", f"{paper.name} does not state it") for name in given if not given[name]]
