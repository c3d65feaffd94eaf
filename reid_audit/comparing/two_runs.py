"""Two runs: whether they were measured alike, and a paired test."""

from dataclasses import replace

from reid_audit.comparing.comparison import Field, Pair
from reid_audit.comparing.fields import rule_fields
from reid_audit.comparing.rows import compare_rows
from reid_audit.comparing.runs import Run
from reid_audit.comparing.significance import difference_of
from reid_audit.support.wording import count, listing


def compare_runs(first: Run, later: Run, with_moves: bool) -> Pair:
    metric = first.task.lead_metric
    rules = _with_unexamined_matrices(rule_fields(first.active_rules, later.active_rules), first, later)
    fields, by_rows = [_split_by_fingerprint(first, later)], None
    if first.rows and later.rows:
        fields, by_rows = compare_rows({first.name: first.rows, later.name: later.rows}, rules, with_moves)
    one, other = (run.benchmark.official if run.benchmark else None for run in (first, later))
    if fields[0].status != "different" and one and other and one.shown_by and other.shown_by and one != other:
        fields = [Field("split", "different", f"their paths show {one.full_title} and {other.full_title}")]
    delta = later.entry.metrics[metric] - first.entry.metrics[metric]
    pair = Pair(first.name, later.name, metric, [*fields, *rules], delta, diagnosis=by_rows)
    if pair.comparable is False or (test := difference_of([first], [later])) is None:
        return pair
    return replace(pair, delta=test.delta, interval=test.interval, p=test.p, p_uncorrected=test.p)


def _with_unexamined_matrices(rules: list[Field], *runs: Run) -> list[Field]:
    """Most saved matrices are plain distances, so the test is run. But only features could show it."""
    names = [
        run.name
        for run in runs
        if run.protocol.metric == "given"
        and not (run.protocol.post_processed or run.protocol.ranked_lists)
        and not (run.rows and run.rows.experiment.has_features)
    ]
    if not names:
        return rules
    detail = f"the saved scores of {listing(names)} may be re-ranked; if so, declare --post-processed"
    known = [
        each for each in rules if each.status != "same" or each.name not in ("rerank", "query-expansion")
    ]
    return [*known, Field("re-ranking", "unknown", detail, decides=False)]


def _split_by_fingerprint(first: Run, later: Run) -> Field:
    """For receipts, reports and trials, whose rows are not at hand."""
    if first.entry.trials != later.entry.trials:
        return Field(
            "split", "different", f"{count(first.entry.trials, 'trial')} against {later.entry.trials}"
        )
    if first.split != later.split:
        titles = [run.entry.benchmark or "no known benchmark" for run in (first, later)]
        detail = f"the signatures' fingerprints differ ({first.split} and {later.split})"
        return Field(
            "split", "different", detail + ("; {} against {}".format(*titles) if len(set(titles)) > 1 else "")
        )
    # Trials draw their images at random, and an official split's files go by many names.
    if first.entry.trials == 1 and not (first.benchmark and first.benchmark.id):
        images = {run.receipt.trials[0].images for run in (first, later) if run.receipt} - {None}
        if len(images) > 1:
            return Field("split", "unknown", "the labels fit, but the file names differ")
    return Field("split", "same")
