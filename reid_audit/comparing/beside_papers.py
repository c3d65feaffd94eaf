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
from reid_audit.support.wording import count
from reid_audit.tasks import TASKS

# Most splits give these rules nothing to act on, and only labels can show whether one does.
_OFTEN_IDLE = ("sequence-rule", "unmatched", "leave-one-out")


def compare_with_paper(run: Run, paper: Paper, paper_first: bool) -> Pair:
    wanted = {name: value for name, value in paper.settings.items() if name in (*run.rules, "rerank-with")}
    wanted.pop("post-processed", None)
    # A stored matrix has no other distance, and listed matches have no other radius.
    for name in ("metric", "radius", "tolerance"):
        if name not in run.active_rules or wanted.get(name) in ("given", "none"):
            wanted.pop(name, None)
    scored, refusal = run, ""
    if any(run.active_rules.get(name, value) != value for name, value in wanted.items()):
        try:
            scored = run.under(f"{run.name}, scored as {paper.name}", wanted)
        except InputError as problem:
            refusal = problem.cause
    fields = [*_split_fields(run, scored, paper), *_unknown_fields(run, paper)]
    fields += post_processing_fields(scored.rules, paper.settings)
    for name, value in wanted.items():
        own = run.rules.get(name, value)
        if scored.active_rules.get(name, value) != value:
            reason = f"it cannot be rescored, as {refusal or 'the labels give that rule nothing to act on'}"
            detail = f"{run.name} has {own} and the paper {value}; {reason}"
            fields.append(Field(name, "different", detail, decides=name != "metric"))
        elif own != value and name in run.active_rules | scored.active_rules:
            detail = f"{run.name} has {own} and the paper {value}, so it was rescored with {value}"
            fields.append(Field(name, "different", detail, decides=False))
        elif name in scored.active_rules:
            fields.append(Field(name, "same"))

    metric, claim = run.lead_metric, paper.claim
    entry = scored.entry(list(claim.figures))
    names = (paper.name, run.name) if paper_first else (run.name, paper.name)
    pair = Pair(*names, metric, fields, rescored=None if scored is run else replace(entry, kind="rescored"))
    sign = -1 if paper_first else 1
    if metric in claim.figures:
        pair = replace(pair, delta=sign * (claim.metrics[metric] - entry.metrics[metric]))
    if pair.comparable is False or not entry.intervals:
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
    }
    return replace(pair, within=within)


def compare_papers(first: Paper, later: Paper) -> Pair:
    fields = [named_against_named(first.benchmark, later.benchmark)]
    if first.split and later.split:
        fields = _with_split(fields, first.split, later.split)
    fields += [each for paper in (first, later) for each in _unstated(paper)]
    reranked = all(paper.settings.get("rerank") == "yes" for paper in (first, later))
    task = first.task or TASKS["identities"]
    rules = rules_of(Protocol("radius" if task.name == "places" else "id", rerank=reranked))
    fields += [
        _between_papers(each, first, later)
        for each in rule_fields(first.settings, later.settings)
        if each.name in (*rules, "post-processed")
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
    fields = _unstated(paper)
    # The hash of an official split's matches is taken at the usual radius.
    usual = run.benchmark is not None and paper.settings.get("radius") == f"{DEFAULT_RADIUS:g}"
    for name in ("radius", "tolerance") if paper.has_protocol and run.experiment.places else ():
        stated = paper.settings.get(name, "none") != "none"
        if name in run.active_rules and not stated:
            fields.append(Field(name, "unknown", f"{paper.name} does not state it"))
        elif stated and name not in run.active_rules and not usual:
            fields.append(Field(name, "unknown", f"the matches of {run.name} are not drawn by it"))
    return fields


def _unstated(paper: Paper) -> list[Field]:
    given = {"protocol": paper.has_protocol, "rerank": "rerank" in paper.settings}
    return [Field(name, "unknown", f"{paper.name} does not state it") for name in given if not given[name]]
