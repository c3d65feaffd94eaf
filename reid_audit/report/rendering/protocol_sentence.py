"""The audited protocol in words, to paste into a paper."""

from collections.abc import Iterator

from reid_audit.metrics.definitions import figures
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


def protocol_sentence(report: Outcome) -> str:
    """Empty when nothing was scored."""
    if not report.audited.metrics:
        return ""
    protocol = Protocol(**parse_signature(report.audited.signature, "signature")[0])
    task = TASKS[protocol.task_name]
    clauses = task.describe_matching(protocol)
    if ignored := [*task.describe_ignored(protocol).values(), *_ignored_matches(protocol)]:
        clauses.append(f"{listing(ignored, len(ignored))} are ignored")
    unmatched = "left out" if protocol.unmatched == "drop" else "counted as misses"
    clauses.append(f"queries without a match are {unmatched}")
    return (
        f"We obtain {figures(report.audited.metrics)} on {count(report.audited.scored, 'query')}, "
        f"ranking the gallery by {_ranking(protocol)}; {'; '.join(clauses)}."
    )


def _ranking(protocol: Protocol) -> str:
    steps = []
    if protocol.query_expansion:
        steps.append("query expansion")
    if protocol.rerank:
        chosen = protocol.rerank_with
        steps.append(
            f"k-reciprocal re-ranking (k1 = {chosen.k1}, k2 = {chosen.k2}, lambda = {chosen.blend:g})"
        )
    return " with ".join(filter(None, [_METRICS[protocol.metric], listing(steps)]))


def _ignored_matches(protocol: Protocol) -> Iterator[str]:
    yield from (f"matches with the query's {column}" for column in protocol.ignore_same)
    yield from (f"matches that differ in {column}" for column in protocol.require_same)
    if protocol.min_gap is not None:
        yield f"matches within {duration(protocol.min_gap)}"
    if protocol.max_gap is not None:
        yield f"matches beyond {duration(protocol.max_gap)}"
    if protocol.forward_only:
        yield "matches earlier than the query"
