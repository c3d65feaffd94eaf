"""The audited protocol in words, to paste into a paper."""

from reid_audit.model.protocol import Protocol, parse_signature
from reid_audit.report.values import Outcome
from reid_audit.support.wording import count, duration, figures, listing

_METRICS = {
    "cosine": "cosine similarity",
    "euclidean": "Euclidean distance",
    "dot": "dot product",
    "given": "the given scores",
}
_CAMERA_RULES = {
    "same-id": "matches from the query's camera",
    "whole-camera": "all images from the query's camera",
    "sysu": "all images from the query's location",
}
_CMC_FORMS = {
    "all-shots": "all-shots CMC",
    "single-shot": "single-shot CMC",
    "identity": "CMC over identities",
}


def protocol_sentence(report: Outcome) -> str:
    """Empty when nothing was scored."""
    if not report.audited.metrics:
        return ""
    protocol = Protocol(**parse_signature(report.audited.signature, "signature")[0])
    ignored, unmatched = (
        _ignored(protocol),
        "left out" if protocol.unmatched == "drop" else "counted as misses",
    )
    clauses = [
        *(_place_clauses(protocol) if protocol.is_for_places else _identity_clauses(protocol)),
        *([f"{listing(ignored, len(ignored))} are ignored"] if ignored else []),
        f"queries without a match are {unmatched}",
    ]
    return (
        f"We obtain {figures(report.audited.metrics)} on {count(report.audited.scored, 'query')}, "
        "ranking the "
        f"gallery by {_ranking(protocol)}; {'; '.join(clauses)}."
    )


def _ranking(protocol: Protocol) -> str:
    steps = ["query expansion"] * (protocol.query_expansion != "no")
    if protocol.rerank != "no":
        k1, k2, blend, _ = protocol.rerank_parameters
        steps.append(f"k-reciprocal re-ranking (k1 = {k1}, k2 = {k2}, lambda = {blend:g})")
    return " with ".join(filter(None, [_METRICS[protocol.metric], listing(steps)]))


def _identity_clauses(protocol: Protocol) -> list[str]:
    forms = [
        "non-interpolated AP" if protocol.ap == "step" else "trapezoidal AP",
        _CMC_FORMS.get(protocol.cmc, "first-match CMC"),
        *["multi-query pooling"] * protocol.multi_query,
        *["the expectation over galleries of one image per identity"] * (protocol.gallery == "one-per-id"),
    ]
    return [f"we use {listing(forms)}"]


def _place_clauses(protocol: Protocol) -> list[str]:
    if protocol.radius is not None:
        clauses = [f"a match lies within {protocol.radius:g} m of the query"]
    elif protocol.tolerance is not None:
        clauses = [f"a match lies within {protocol.tolerance:g} frames of the query"]
    else:
        clauses = [
            f"matches follow the {'place labels' if protocol.truth == 'place' else 'ground-truth lists'}"
        ]
    clauses += [f"the task is {protocol.task}, on windows of {protocol.window} frames"] * (
        protocol.task != "im2im"
    )
    clauses += [f"the subtask is {protocol.subtask}"] * (protocol.subtask != "all")
    return clauses + [f"the cities are {', '.join(protocol.cities)}"] * bool(protocol.cities)


def _ignored(protocol: Protocol) -> list[str]:
    ignored = []
    if not protocol.is_for_places:
        ignored += [_CAMERA_RULES[protocol.camera_rule]] if protocol.camera_rule in _CAMERA_RULES else []
        ignored += ["junk images"] * (protocol.junk == "ignore")
        ignored += ["distractors"] * (protocol.distractors == "drop")
    if protocol.sequence_rule == "ignore":
        ignored.append(f"any {'images' if protocol.is_for_places else 'matches'} from the query's sequence")
    ignored += [f"matches with the query's {column}" for column in protocol.ignore_same]
    ignored += [f"matches that differ in {column}" for column in protocol.require_same]
    ignored += [f"matches within {duration(protocol.min_gap)}"] if protocol.min_gap is not None else []
    ignored += [f"matches beyond {duration(protocol.max_gap)}"] if protocol.max_gap is not None else []
    return ignored + ["matches earlier than the query"] * protocol.forward_only
