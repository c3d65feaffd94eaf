import dataclasses
import json
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from probes import faulty, named, probe

import reid_audit
from reid_audit.claims.deviations import DEVIATIONS
from reid_audit.errors import InputError
from reid_audit.guest.probe.problems import Refusal
from reid_audit.probing.output import lines

ON_DISTANCES = [
    *(
        {name: True}
        for name in [
            "trapezoid-ap",
            "unmatched-as-zero",
            "allshots-cmc",
            "no-camera-rule",
            "same-camera-as-miss",
            "whole-camera-removed",
            "junk-kept",
            "distractors-dropped",
            "transposed",
            "reversed-order",
            "eleven-point-ap",
            "unsorted",
            "diagonal-truth",
        ]
    ),
    {"single-shot-cmc": 1},
    *({"integer-division": form} for form in ("precision", "step", "recall")),
    *({"rank-off-by-one": shift} for shift in (1, -1)),
    *({"top-k-ap": form} for form in ((5, "found"), (100, "all"), ("R", "min"))),
]
ON_FEATURES = [
    {name: True} for name in ("euclidean", "dot-product", "multi-query", "centroids", "query-expansion")
]


def returning(shape, faults):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        return shape(*faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, faults))

    return evaluate


@pytest.mark.parametrize("faults", ON_DISTANCES + ON_FEATURES, ids=str)
def test_each_deviation_is_named_alone(faults):
    report = probe((faulty.on_features if faults in ON_FEATURES else faulty.on_distances)(faults))
    (name,) = faults
    assert named(report) == {name}
    is_mistake = any(each.is_mistake for each in DEVIATIONS if each.id == name)
    assert report.passed == (name == "junk-kept" or not is_mistake)


@pytest.mark.parametrize(
    "faults",
    [
        {"trapezoid-ap": True, "unmatched-as-zero": True},
        {"reversed-order": True, "integer-division": "precision", "no-camera-rule": True, "junk-kept": True},
        {"transposed": True, "top-k-ap": (10, "min"), "distractors-dropped": True, "unmatched-as-zero": True},
        {"single-shot-cmc": 1, "no-camera-rule": True, "rank-off-by-one": 1, "junk-kept": True},
        {"unsorted": True, "whole-camera-removed": True, "eleven-point-ap": True, "allshots-cmc": True},
        {"single-shot-cmc": 1, "reversed-order": True},
    ],
    ids=str,
)
def test_one_fault_hides_no_other(faults):
    assert named(probe(faulty.on_distances(faults))) == set(faults)


@pytest.mark.parametrize("fault", ["junk-kept", "distractors-dropped"])
def test_a_random_curve_alone_hides_no_small_fault(fault):
    faults = {"single-shot-cmc": 1, "no-camera-rule": True, fault: True}
    assert named(probe(returning(SHAPES["bare curve"], faults))) == set(faults)


@pytest.mark.parametrize("form", ["cameras 3 and 2", "by location"])
def test_sysu_evaluators_get_notes_only(form):
    faults = {"sysu-camera-rule": form, "identity-cmc": True}
    report = probe(faulty.on_distances(faults), large=form == "by location")
    assert (named(report), report.passed) == (set(faults), True)


@pytest.mark.parametrize("faults", [{}, {"self-match": True, "dot-product": True}], ids=str)
def test_one_set_scored_against_itself(faults):
    assert named(probe(faulty.on_one_set(faults))) == set(faults)


def test_sequences_are_given_to_an_evaluator_that_takes_them():
    def evaluator(rule):
        def evaluate(dist, q_ids, g_ids, q_cams, g_cams, q_seqs, g_seqs):
            return faulty.score(
                dist, q_ids, g_ids, q_cams, g_cams, {}, ignored=rule & (q_seqs[:, None] == g_seqs)
            )

        return evaluate

    assert named(probe(evaluator(True))) == set()
    assert named(probe(evaluator(False))) == {"sequence-kept"}


def test_our_own_evaluator_is_cleared():
    report = probe(reid_audit.evaluate_rank, large=True)
    assert report.deviations == []
    assert report.passed


def test_layumis_per_query_form():
    report = probe(faulty.per_query)
    assert named(report) == {"trapezoid-ap", "unmatched-as-zero"}
    assert report.passed


@pytest.mark.parametrize("nothing", [(0, np.zeros(9)), (None, None)], ids=["zeros", "None"])
def test_a_call_that_finds_no_match_is_not_taken_for_the_right_one(nothing):
    def evaluate(qf, ql, qc, gf, gl, gc):
        # Old NumPy does this with all the queries at once, where new NumPy raises.
        return nothing if np.ndim(ql) else faulty.per_query(qf, ql, qc, gf, gl, gc)

    assert named(probe(evaluate)) == {"trapezoid-ap", "unmatched-as-zero"}


Scores = dataclasses.make_dataclass("Scores", ["cmc", "mean_ap"], slots=True)
SHAPES = {
    "mAP first": lambda cmc, ap, inp: (ap, cmc.tolist()),
    "with mINP": lambda cmc, ap, inp: [cmc, ap, inp],
    "dict": lambda cmc, ap, inp: {"Rank-1": 100 * cmc[0], "top5": 100 * cmc[4], "mAP (%)": 100 * ap, "n": 7},
    "bare mAP, rounded": lambda cmc, ap, inp: round(100 * ap, 1),
    "bare curve": lambda cmc, ap, inp: cmc.astype(np.float32),
    "scalars": lambda cmc, ap, inp: (cmc[0], cmc[4], cmc[9], ap),
    "whole percents": lambda cmc, ap, inp: ((100 * cmc).round(), round(100 * ap)),
    "named tuple": lambda cmc, ap, inp: namedtuple("Result", "mINP mAP")(inp, ap),
    "other ranks": lambda cmc, ap, inp: (ap, cmc[0], cmc[2], cmc[9]),
    "logger's keys": lambda cmc, ap, inp: {"val_mAP": ap, "top1_acc": cmc[0]},
    "with labels": lambda cmc, ap, inp: (np.arange(60) % 7, cmc, ap),
    "with a count": lambda cmc, ap, inp: (cmc, ap, 0),
    "pandas": lambda cmc, ap, inp: {
        "cmc": pd.Series(cmc),
        "means": pd.DataFrame({"mINP": [inp], "mAP": [ap]}),
    },
    "dataclass": lambda cmc, ap, inp: Scores(cmc, ap),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_return_shapes(shape):
    faults = {"no-camera-rule": True, "junk-kept": True}
    assert named(probe(returning(SHAPES[shape], faults))) == set(faults)


def test_a_figure_that_is_always_zero_is_not_taken_for_a_count():
    assert not probe(returning(lambda cmc, ap, inp: (cmc[0], ap // 1), {})).passed


def test_keys_that_were_not_judged_are_told():
    report = probe(returning(lambda cmc, ap, inp: {"rank1": cmc[0], "mAP@10": 0.5}, {}))
    assert report.passed
    assert "mAP@10" in report.remarks[0]


def test_a_toolbox_evaluator_gets_notes_only():
    report = probe(faulty.fast_reid_shaped)
    assert report.deviations == ["junk-kept", "tie-order", "rank-overflow"]
    assert report.read_as == "CMC, mAP, mINP"
    assert report.passed


SIGNATURES = {
    "another order": lambda gallery_cams, query_cams, gallery_labels, query_labels, *, dist: faulty.right(
        dist, query_labels, gallery_labels, query_cams, gallery_cams
    ),
    "similarities": lambda sim, ql, qc, gl, gc: faulty.right(-sim, ql, gl, qc, gc),
    "scores": lambda scores, ql, gl, qc, gc: faulty.right(-scores, ql, gl, qc, gc),
    "no cameras": lambda d, a, b: faulty.right(d, a, b, np.zeros(len(a)), np.ones(len(b))),
    "open": lambda *arguments: faulty.right(*arguments[:5], arguments[5]),
    "optional": faulty.listed_ranks,
    "numbered": lambda dist, label1, cam1, label2, cam2: faulty.right(dist, label1, label2, cam1, cam2),
    "one rank": lambda dist, ql, gl, qc, gc, k=7: faulty.right(dist, ql, gl, qc, gc)[0][k - 1],
    "required ranks": lambda dist, ql, gl, qc, gc, ranks: [
        faulty.right(dist, ql, gl, qc, gc)[0][k - 1] for k in ranks
    ],
    "ranked indices": lambda indices, ql, gl, qc, gc: faulty.right(np.argsort(indices), ql, gl, qc, gc),
    "indices called ranks": lambda ranks, ql, gl, qc, gc: faulty.right(np.argsort(ranks), ql, gl, qc, gc),
    "ranks as an array": lambda dist, ql, gl, qc, gc, topk=[1, 5]: faulty.right(dist, ql, gl, qc, gc)[0][
        topk - 1
    ],
    "unused parameter": lambda cfg, dist, ql, gl, qc, gc, logger: faulty.right(dist, ql, gl, qc, gc),
    "image names": lambda dist, ql, gl, qc, gc, g_paths: faulty.right(
        dist, ql, np.array([int(each.split("_")[0]) for each in g_paths]), qc, gc
    ),
    "printed": lambda dist, ql, gl, qc, gc: print(f"mAP: {faulty.right(dist, ql, gl, qc, gc)[1]:.2%}"),
    "one set": lambda dist, labels, cams: faulty.right(dist, labels, labels, cams, cams),
    "queries first": lambda dist, pids, camids, num_query: faulty.right(
        dist, *np.split(pids, [num_query]), *np.split(camids, [num_query])
    ),
}


@pytest.mark.parametrize("signature", SIGNATURES)
def test_signatures(signature):
    assert named(probe(SIGNATURES[signature])) == set()


def test_an_unknown_fault_is_shown_on_a_small_input_and_hides_no_known_one():
    report = probe(returning(lambda cmc, ap, inp: (cmc, ap**2), {"no-camera-rule": True}))
    assert "no-camera-rule" in report.deviations
    (example,) = report.unexplained
    ranks = 1 + np.flatnonzero(
        np.array(example.input["gallery ids"])[np.argsort(example.input["distances"][0])] == 1
    )
    right = np.mean(np.arange(1, len(ranks) + 1) / ranks)
    assert example.expected == pytest.approx({"mAP": right})
    assert example.returned == pytest.approx({"mAP": right**2})
    assert "nothing known reproduces" in list(lines(report))[-1]


def test_a_slightly_wrong_curve_does_not_pass_for_a_random_one():
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        cmc, _ = faulty.right(distmat, q_pids, g_pids, q_camids, g_camids)
        return cmc * (0.97 if len(set(g_pids)) < len(g_pids) else 1)

    report = probe(evaluate)
    assert "single-shot-cmc" not in report.deviations
    assert not report.passed


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: float("nan")], ids=["raises", "NaN"])
def test_needing_a_match_for_every_query_is_a_note_and_hides_nothing(outcome):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        if not ((q_pids[:, None] == g_pids) & (q_camids[:, None] != g_camids)).any(axis=1).all():
            return outcome()
        return faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, {"trapezoid-ap": True})[1]

    report = probe(evaluate)
    assert (named(report), report.passed) == ({"trapezoid-ap", "needs-a-match"}, True)


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: float("nan")], ids=["raises", "NaN"])
def test_failing_on_a_distractor_is_an_error(outcome):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        return outcome() if 0 in g_pids else faulty.right(distmat, q_pids, g_pids, q_camids, g_camids)[1]

    report = probe(evaluate)
    assert not report.passed
    assert 0 in report.unexplained[0].input["gallery ids"]
    assert "NaN" not in json.dumps(report.to_dict())


def test_a_lone_all_shots_rank_1_is_told_from_floored_ap():
    def places(distmat, q_pids, g_pids):
        hits = (g_pids[np.argsort(row)] == pid for row, pid in zip(distmat, q_pids, strict=True))
        return [np.flatnonzero(each) for each in hits if each.any()]

    def one(distmat, q_pids, g_pids):
        return np.mean([np.mean(each == np.arange(len(each))) for each in places(distmat, q_pids, g_pids)])

    def other(distmat, q_pids, g_pids):
        found = places(distmat, q_pids, g_pids)
        return np.mean([np.mean(np.arange(1, len(each) + 1) // (each + 1)) for each in found])

    def mean_ap(distmat, q_pids, g_pids):
        return one(distmat, q_pids, g_pids)

    assert named(probe(one)) == {"allshots-cmc", "junk-kept"}
    assert named(probe(other)) == named(probe(mean_ap)) == {"integer-division", "junk-kept"}


def with_clothes(dist, q_ids, g_ids, q_cams, g_cams, q_clothids, g_clothids, mode="CC"):
    same = q_clothids[:, None] == g_clothids
    ignored = {"CC": same, "SC": ~same, "general": None}[mode]
    return faulty.score(dist, q_ids, g_ids, q_cams, g_cams, {}, ignored=ignored)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("CC", {"clothes-changing"}), ("SC", {"same-clothes"}), ("general", {"clothes-unused"})],
)
def test_the_part_that_clothes_play_is_told(mode, expected):
    report = probe(with_clothes, mode=mode, large=mode == "CC")
    assert (named(report), report.passed) == (expected, True)


def test_place_recognition_with_lists_of_positives():
    def recalls(r_list, q_list, k_values, gt):
        order = np.argsort(-faulty.unit(q_list) @ faulty.unit(r_list).T)
        return {
            k: np.mean([np.isin(order[row, :k], each).any() for row, each in enumerate(gt)]) for k in k_values
        }

    report = probe(recalls)
    assert (named(report), report.passed) == ({"unmatched-as-zero"}, True)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda model, loader: 0.5, "none of its parameters takes"),
        (lambda distmat, q_pids, g_pids, q_camids, g_camids, cfg: cfg.TEST, "parameter cfg"),
        (lambda distmat, q_pids, g_pids, mode: 0.5 if mode == "all" else 0.4, "--set mode=VALUE"),
        (lambda distmat, q_pids, g_pids: None, "returns no figure"),
        (lambda distmat, q_pids, g_pids: {"loss": 0.5}, "nothing that reads as"),
        (lambda distmat, q_pids, g_pids: distmat.missing, "AttributeError at test_probe.py"),
    ],
)
def test_functions_that_cannot_be_used(function, cause):
    with pytest.raises((InputError, Refusal)) as raised:
        probe(function)
    assert cause in f"{raised.value.cause} {raised.value.remedy}"
