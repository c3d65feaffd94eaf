"""Faults that show only on a long gallery or with many queries."""

import numpy as np
import pytest
from probes import faulty, named, probe

from reid_audit.guest.probe.calling import observe
from reid_audit.probing.cases import crafted_cases


@pytest.mark.parametrize("form", [(25, "min"), (200, "all"), (1000, "found"), (5000, "min")], ids=str)
def test_ap_that_is_cut_off_at_any_round_rank(form):
    report = probe(faulty.on_distances({"top-k-ap": form}), large=True)
    assert (named(report), report.passed) == ({"top-k-ap"}, False)
    assert any(f"k={form[0]}," in each.message for each in report.findings)


def test_lists_that_are_cut_before_scoring():
    def evaluate(indices, q_pids, g_pids):
        hits = g_pids[indices[:, :750]] == q_pids[:, None]
        return {"mAP": np.mean([faulty.average_precision(row, {}) for row in hits if row.any()])}

    assert named(probe(evaluate, large=True)) == {"top-k-ap", "junk-kept"}


def test_distances_in_half_precision_pass_at_every_size():
    report = probe(lambda distmat, *labels: faulty.right(distmat.astype(np.float16), *labels), large=True)
    assert named(report) == set()


def scoring(rows, digits=9):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        kept = rows(len(q_pids))
        cmc, ap = faulty.right(distmat[kept], q_pids[kept], g_pids, q_camids[kept], g_camids)
        return {"rank-1": cmc[0].round(digits), "mAP": round(ap, digits)}

    return evaluate


SKIPPING = {
    "the last batch of 256": scoring(lambda count: slice(count // 256 * 256 or count)),
    "the last batch of 100, rounded": scoring(lambda count: slice(count // 100 * 100 or count), digits=3),
    "all after 2000": scoring(lambda count: slice(2000)),
    "the last query": scoring(lambda count: slice(max(count - 1, 1))),
    "the first query": scoring(lambda count: slice(min(count - 1, 1), None)),
}


@pytest.mark.parametrize("lost", SKIPPING)
def test_queries_that_are_never_scored(lost):
    report = probe(SKIPPING[lost], large="query" not in lost)
    assert report.mistakes == ["queries-skipped"]


def test_batches_pass_only_if_each_counts_by_its_size():
    def in_batches(weighted):
        def evaluate(distmat, q_pids, g_pids):
            hits = g_pids[np.argsort(distmat)[:, 0]] == q_pids
            batches = np.split(hits, range(1024, len(hits), 1024))
            sizes = [len(each) if weighted else 1 for each in batches]
            return {"rank-1": np.average([each.mean() for each in batches], weights=sizes)}

        return evaluate

    assert probe(in_batches(True), large=True).passed
    assert "many queries" in probe(in_batches(False), large=True).unexplained[0].message


def test_a_slow_evaluator_is_not_given_the_large_cases():
    call, *outcomes = observe(faulty.right, crafted_cases, seconds=0)
    assert ["too_slow" in each for each in outcomes] == [
        each.is_large for each in crafted_cases(call["form"])
    ]
