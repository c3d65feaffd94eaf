import dataclasses
import json
import os
import runpy
import select
from collections import namedtuple
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from checkout import FIXTURES
from experiments import cli

import reid_audit
from reid_audit.claims.deviations import BY_ID
from reid_audit.errors import InputError
from reid_audit.probing.calling import observe
from reid_audit.probing.diagnosis import diagnose
from reid_audit.probing.output import lines
from reid_audit.probing.process import observe_in_child

FAULTY = FIXTURES / "evaluators" / "faulty.py"
faulty = SimpleNamespace(**runpy.run_path(str(FAULTY)))
WRAPPER = "from reid_audit import evaluate_rank as evaluate\n"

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


def probe(function):
    return diagnose("test", json.loads(json.dumps(list(observe(function, "test")))))


def named(diagnosis):
    assert not diagnosis.unexplained
    return set(diagnosis.deviations) - {"tie-order"}


def returning(shape, faults):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        return shape(*faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, faults))

    return evaluate


@pytest.mark.parametrize("faults", ON_DISTANCES + ON_FEATURES, ids=str)
def test_each_deviation_is_named_alone(faults):
    diagnosis = probe((faulty.on_features if faults in ON_FEATURES else faulty.on_distances)(faults))
    (name,) = faults
    assert named(diagnosis) == {name}
    assert diagnosis.passed == (name == "junk-kept" or not BY_ID[name].is_mistake)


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
    diagnosis = probe(faulty.on_distances(faults))
    assert (named(diagnosis), diagnosis.passed) == (set(faults), True)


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
    diagnosis = probe(reid_audit.evaluate_rank)
    assert diagnosis.deviations == []
    assert diagnosis.passed


def test_layumis_per_query_form():
    diagnosis = probe(faulty.per_query)
    assert named(diagnosis) == {"trapezoid-ap", "unmatched-as-zero"}
    assert diagnosis.passed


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
    diagnosis = probe(returning(lambda cmc, ap, inp: {"rank1": cmc[0], "mAP@10": 0.5}, {}))
    assert diagnosis.passed
    assert "mAP@10" in diagnosis.remarks[0]


def test_a_toolbox_evaluator_gets_notes_only():
    diagnosis = probe(faulty.fast_reid_shaped)
    assert diagnosis.deviations == ["junk-kept", "tie-order", "rank-overflow"]
    assert diagnosis.read_as == "CMC, mAP, mINP"
    assert diagnosis.passed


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
    "one set": lambda dist, labels, cams: faulty.right(dist, labels, labels, cams, cams),
    "queries first": lambda dist, pids, camids, num_query: faulty.right(
        dist, *np.split(pids, [num_query]), *np.split(camids, [num_query])
    ),
}


@pytest.mark.parametrize("signature", SIGNATURES)
def test_signatures(signature):
    assert named(probe(SIGNATURES[signature])) == set()


def test_an_unknown_fault_is_shown_on_a_small_input_and_hides_no_known_one():
    diagnosis = probe(returning(lambda cmc, ap, inp: (cmc, ap**2), {"no-camera-rule": True}))
    assert "no-camera-rule" in diagnosis.deviations
    (example,) = diagnosis.unexplained
    ranks = 1 + np.flatnonzero(
        np.array(example.input["gallery ids"])[np.argsort(example.input["distances"][0])] == 1
    )
    right = np.mean(np.arange(1, len(ranks) + 1) / ranks)
    assert example.expected == pytest.approx({"mAP": right})
    assert example.returned == pytest.approx({"mAP": right**2})
    assert "nothing known reproduces" in list(lines(diagnosis))[-1]


def test_a_slightly_wrong_curve_does_not_pass_for_a_random_one():
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        cmc, _ = faulty.right(distmat, q_pids, g_pids, q_camids, g_camids)
        return cmc * (0.97 if len(set(g_pids)) < len(g_pids) else 1)

    diagnosis = probe(evaluate)
    assert "single-shot-cmc" not in diagnosis.deviations
    assert not diagnosis.passed


@pytest.mark.parametrize("outcome", [lambda: 1 / 0, lambda: float("nan")], ids=["raises", "NaN"])
def test_tripping_on_an_unmatched_query_fails_and_hides_nothing(outcome):
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        if not np.isin(q_pids, g_pids).all():
            return outcome()
        return faulty.score(distmat, q_pids, g_pids, q_camids, g_camids, {"trapezoid-ap": True})[1]

    diagnosis = probe(evaluate)
    assert "trapezoid-ap" in diagnosis.deviations
    assert not diagnosis.passed
    assert diagnosis.unexplained[0].input["query ids"] == [1, 3]
    assert "NaN" not in json.dumps(diagnosis.to_dict())


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda model, loader: 0.5, "none of its parameters takes"),
        (lambda distmat, q_pids, g_pids, q_camids, g_camids, cfg: 0.5, "parameter cfg"),
        (lambda indices, q_pids, g_pids: 0.5, "parameter indices"),
        (lambda distmat, q_pids, g_pids: None, "returns no figure"),
        (lambda distmat, q_pids, g_pids: {"loss": 0.5}, "nothing that reads as"),
        (lambda distmat, q_pids, g_pids: distmat.missing, "AttributeError at test_probe.py"),
    ],
)
def test_functions_that_cannot_be_used(function, cause):
    with pytest.raises(InputError, match=cause):
        probe(function)


def test_exit_codes_and_output():
    Path("wrapper.py").write_text(
        f"{WRAPPER}import numpy as np\nassert np.in1d([[1]], [np.int(1)]).ndim == 1\n"
    )
    done = cli("probe", "wrapper.py:evaluate", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["deviations"]) == (0, [])
    done = cli("probe", f"{FAULTY}:no_camera_rule")
    assert done.returncode == 1
    assert "error   no-camera-rule" in done.stdout
    done = cli("probe", "wrapper.py:evalute")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: wrapper.py: it has no function evalute.\nName one of: evaluate.\n"


def test_imports_and_prints_work_and_nothing_is_left_behind(tmp_path):
    files = {
        tmp_path / "box/__init__.py": "import a_missing_trainer\n",
        tmp_path / "box/shared.py": WRAPPER,
        tmp_path / "box/metrics/__init__.py": "",
        tmp_path / "box/metrics/sibling.py": "",
        tmp_path / "box/metrics/rank.py": "import os, sibling, here\nfrom ..shared import evaluate\n"
        "print('{')\nos.write(1, b'\\xff')\nopen('no results.mat')\n",
        Path("here.py"): "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    target = f"{tmp_path}/box/metrics/rank.py:evaluate"
    diagnosis = diagnose(target, observe_in_child(target, 60))
    assert diagnosis.deviations == []
    assert len(diagnosis.remarks) == 2
    assert not [*tmp_path.rglob("__pycache__"), *Path().rglob("__pycache__")]


@pytest.mark.parametrize(
    ("text", "target", "cause"),
    [
        ("", "mine.py", "not of the form"),
        ("", "absent.py:f", "no such file"),
        ("def f(:", "mine.py:f", "SyntaxError"),
        ("import sys\nsys.exit(0)", "mine.py:f", "SystemExit at mine.py:2"),
        ("import os\ndef f(*a): os._exit(7)", "mine.py:f", "exit code 7"),
    ],
)
def test_files_that_cannot_be_used(text, target, cause):
    Path("mine.py").write_text(text)
    with pytest.raises(InputError, match=cause):
        observe_in_child(target, 60)


def test_a_crash_on_a_short_gallery_in_a_package_without_init():
    Path("box").mkdir()
    Path("box/shared.py").write_text(WRAPPER)
    Path("box/rank.py").write_text(
        "import os\nfrom .shared import evaluate\n"
        "def f(dist, *labels): return os._exit(9) if len(dist[0]) < 50 else evaluate(dist, *labels)\n"
    )
    assert diagnose("f", observe_in_child("box/rank.py:f", 60)).deviations == ["rank-overflow"]


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_time_out_ends_what_the_evaluator_started():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    Path("slow.py").write_text("import os, time\nos.open('pipe', os.O_WRONLY)\nos.fork()\ntime.sleep(60)\n")
    with pytest.raises(InputError, match="did not finish within 1 s"):
        observe_in_child("slow.py:f", 1)
    # The pipe reads as ended only once no process holds its other end.
    select.select([reader], [], [], 5)
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_the_compiled_peer_garbles_short_galleries():
    spec = find_spec("pyppbox_torchreid")
    if spec is None:
        pytest.skip("the compiled peer is absent; `pip install --no-deps pyppbox-torchreid` brings it")
    module = Path(spec.origin).parent / "metrics" / "rank_cylib" / f"rank_cy{EXTENSION_SUFFIXES[0]}"
    if not module.is_file():
        pytest.skip("the peer was not compiled for this Python")
    target = f"{module}:evaluate_cy"
    diagnosis = diagnose(target, observe_in_child(target, 60))
    assert diagnosis.deviations == ["junk-kept", "tie-order", "rank-overflow"]
    assert "returns" in diagnosis.findings[-1].message
    assert diagnosis.passed
