"""The audited protocol in words, to paste into a paper."""

from collections.abc import Iterator

from reid_audit.catalog.benchmarks import benchmarks_named
from reid_audit.metrics.definitions import figures
from reid_audit.model.finding import Status
from reid_audit.model.protocol import Protocol
from reid_audit.model.signature import parse_signature
from reid_audit.report.values import Outcome
from reid_audit.support.wording import count, duration, listing
from reid_audit.tasks import TASKS

_METRICS = {
    "cosine": "cosine similarity",
    "euclidean": "Euclidean distance",
    "dot": "dot product",
    "hamming": "Hamming distance",
    "given": "the given scores",
}


def why_withheld(report: Outcome) -> str:
    """Empty unless the audited figures are in doubt. A wrong claim or a repaired fault casts none."""
    doubts = [
        (check_id, finding.message)
        for check_id, finding in report.findings()
        if check_id not in ("claim", "breakdowns")
        and (finding.level == Status.CRASHED or (finding.level == Status.ERROR and not finding.spares_figure))
    ]
    if not doubts or not report.audited.metrics:
        return ""
    checks = listing(dict.fromkeys(check_id for check_id, _ in doubts))
    return f"No sentence is offered while the figures are in doubt; see {checks}. {doubts[0][1]}"


def protocol_sentence(report: Outcome) -> str:
    """It names only the rules that acted. Empty when nothing was scored, or the figures are in doubt."""
    if not report.audited.metrics or why_withheld(report):
        return ""
    protocol = Protocol(**parse_signature(report.audited.signature, "signature")[0])
    task, idle = TASKS[protocol.task_name], report.audited.idle_settings
    clauses = task.describe_matching(protocol)
    rules = [*task.describe_ignored(protocol).items(), *_ignored_matches(protocol)]
    if ignored := [text for setting, text in rules if setting not in idle]:
        clauses.append(f"{listing(ignored, len(ignored))} are ignored")
    if protocol.leave_one_out and "leave-one-out" not in idle:
        clauses.append("each query's own image is left out of its gallery")
    if "unmatched" not in idle:
        unmatched = "left out" if protocol.unmatched == "drop" else "counted as misses"
        clauses.append(f"queries without a match are {unmatched}")
    if report.trials:
        clauses.append(f"the figures are means of {len(report.trials)} trials")
    queries = count(report.audited.scored, "query")
    if splits := benchmarks_named(report.benchmark or ""):
        queries += f" of {splits[0].title}"
    return (
        f"We obtain {figures(report.audited.metrics)} on {queries}, "
        f"ranking the gallery by {_ranking(protocol)}; {'; '.join(clauses)}."
    )


def _ranking(protocol: Protocol) -> str:
    if protocol.ranked_lists:
        return "the method's own ranked lists"
    steps = []
    if protocol.query_expansion:
        steps.append("query expansion")
    if protocol.rerank:
        chosen = protocol.rerank_with
        steps.append(
            f"k-reciprocal re-ranking (k1 = {chosen.k1}, k2 = {chosen.k2}, lambda = {chosen.blend:g})"
        )
    scores = _METRICS[protocol.metric]
    if protocol.post_processed:
        scores = (
            "post-processed scores" if protocol.metric == "given" else f"{scores} of post-processed features"
        )
    return " with ".join(filter(None, [scores, listing(steps)]))


def _ignored_matches(protocol: Protocol) -> Iterator[tuple[str, str]]:
    """Each with its setting."""
    yield from (("ignore-same", f"matches with the query's {column}") for column in protocol.ignore_same)
    yield from (("require-same", f"matches that differ in {column}") for column in protocol.require_same)
    if protocol.loop_closure:
        # The task has said which frames are searched.
        return
    if protocol.min_gap is not None:
        yield "min-gap", f"matches within {duration(protocol.min_gap)}"
    if protocol.max_gap is not None:
        yield "max-gap", f"matches beyond {duration(protocol.max_gap)}"
    if protocol.forward_only:
        yield "forward-only", "matches earlier than the query"
