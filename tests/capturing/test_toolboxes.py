"""Each way of writing an evaluator, and of keeping features and paths, that toolboxes have."""

import csv
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from checkout import ROOT
from toolboxes import METRICS, RUN, arrays_in, captured, only_folder

from reid_audit import InputError, audit

FEATURES = ["gallery_features", "query_features"]
PLAIN = "eval_func(euclidean(qf, gf), *labels)"


@pytest.fixture(params=["this", "old"])
def python(request):
    return sys.executable if request.param == "this" else request.getfixturevalue("old_python")


def assert_confirmed(folder, metric="cosine"):
    report = audit(folder)
    assert (report.claim.status, report.passed) == ("confirmed", True)
    assert report.check("claim").findings == []
    assert report.audited.metrics["mAP"] == pytest.approx(RUN.naive(metric)["mAP"], abs=1e-6)
    return report


def images_in(folder, side):
    with (folder / f"{side}.csv").open() as file:
        return [row.get("image") for row in csv.DictReader(file)]


def test_features_metric_and_claim_are_saved_and_the_first_finding_names_the_evaluator(python):
    folder = only_folder(PLAIN, python=python)
    assert arrays_in(folder) == FEATURES
    report = assert_confirmed(folder, "euclidean")
    assert "metric=euclidean" in report.audited.signature
    assert "eval_func (metrics.py:9), called at test.py:4" in report.findings()[0][1].message


def test_the_output_folder_of_one_result_names_the_evaluator_too():
    report = assert_confirmed(only_folder(PLAIN).parent, "euclidean")
    assert "eval_func (metrics.py:9)" in report.findings()[0][1].message


def test_the_metric_stays_declared_beside_a_given_config():
    Path("strict.toml").write_text('fail-on = "warning"')
    assert "metric=euclidean" in audit(only_folder(PLAIN), config="strict.toml").audited.signature


def test_a_missing_camera_rule_is_named_at_the_function():
    broken = METRICS.replace("(g_pids != who) | (g_camids != camera)", "g_pids == g_pids")
    report = audit(only_folder(PLAIN, metrics=broken))
    first = report.findings()[0][1].message
    assert not report.passed
    assert "metrics.py:9" in first
    assert "no-camera-rule" in first


EVALUATORS = {
    "a method in the script": """
        class Base: pass
        class Scorer(Base):
            def rank(self, similarity, q_pids, g_pids, q_cams, g_cams):
                super().__init__()
                cmc, mAP = eval_func(-similarity, q_pids, g_pids, q_cams, g_cams)
                return {"val/mAP": 100 * mAP, "Rank-1": 100 * cmc[0]}
        Scorer().rank(1 - cosine(qf, gf), *labels)
    """,
    "ranked indices, and figures named by the return statement": """
        def score(indices, q_pids, g_pids, q_cams, g_cams):
            cmc, mAP = eval_func(np.argsort(indices), q_pids, g_pids, q_cams, g_cams)
            return cmc[4], round(mAP, 9), cmc[0]
        score(np.argsort(cosine(qf, gf)), *labels)
    """,
    "one query at a time": """
        def evaluate(qf, ql, qc, gf, gl, gc):
            ap, found = one_query(np.argsort(cosine(qf[None], gf)[0]), ql, (gl != ql) | (gc != qc), gl)
            return ap, found.astype(int)
        for i in range(len(qf)):
            evaluate(qf[i], q_pids[i], q_camids[i], gf, g_pids, g_camids)
    """,
    "one function for mAP and one for the ranks": """
        def each_query(scores):
            for row, who, camera in zip(scores, q_pids, q_camids):
                yield one_query(np.argsort(row), who, (g_pids != who) | (g_camids != camera), g_pids)
        def mean_ap(distmat, query_ids, gallery_ids, query_cams, gallery_cams):
            return np.mean([each[0] for each in each_query(distmat)])
        def cmc(distmat, query_ids, gallery_ids, query_cams, gallery_cams):
            return np.mean([each[1] for each in each_query(distmat)], axis=0)
        mean_ap(cosine(qf, gf), *labels)
        cmc(cosine(qf, gf), *labels)
    """,
    "it only prints what another returns": """
        def report(distmat, query_ids, gallery_ids, query_cams, gallery_cams):
            print(eval_func(distmat, *labels))
        report(cosine(qf, gf), *labels)
    """,
    "a decorator without functools.wraps, and a result object": """
        from types import SimpleNamespace
        def timed(function):
            return lambda *args, **kwargs: function(*args, **kwargs)
        @timed
        def evaluate(sims, q_pids, g_pids, q_cams, g_cams):
            cmc, mAP = eval_func(-sims, *labels)
            return SimpleNamespace(cmc=cmc, mAP=mAP, queries=len(sims))
        evaluate(-cosine(qf, gf), *labels)
    """,
    "both sides in one": """
        def evaluate(feats, pids, camids, num_query):
            return eval_func(cosine(feats[:num_query], feats[num_query:]), *labels)
        evaluate(np.r_[qf, gf], np.r_[q_pids, g_pids], np.r_[q_camids, g_camids], len(qf))
    """,
    "a constructor that takes the matrix transposed": """
        class Scores:
            def __init__(self, distmat, q_pids, g_pids, q_cams, g_cams):
                self.cmc, self.mAP = eval_func(distmat.T, *labels)
        Scores(cosine(gf, qf), *labels)
    """,
    "it changes its arguments": """
        def evaluate(distmat, q_pids, g_pids, q_cams, g_cams):
            result = eval_func(distmat, q_pids, g_pids, q_cams, g_cams)
            distmat[:], g_pids[:], gf[:] = 0, 0, 0
            return result
        evaluate(cosine(qf, gf), *labels)
    """,
}


@pytest.mark.parametrize("kind", EVALUATORS)
def test_kinds_of_evaluator(kind, python):
    folder = only_folder(EVALUATORS[kind], python=python)
    assert arrays_in(folder) == FEATURES
    assert {"mAP", "rank-1"} <= assert_confirmed(folder).claim.claim.figures.keys()


def test_an_evaluator_that_a_registry_took_before_its_module_had_loaded():
    metrics = METRICS + "\nREGISTRY = {'market': eval_func}\n"
    script = "import metrics\nmetrics.REGISTRY['market'](cosine(qf, gf), *labels)"
    assert_confirmed(only_folder(script, metrics=metrics))


def test_a_module_that_evaluates_while_it_is_imported(python):
    metrics = METRICS + "\nfrom data import *\neval_func(cosine(qf, gf), *labels)\n"
    assert_confirmed(only_folder("", metrics=metrics, python=python))


def test_similarities_under_the_name_of_distances():
    script = "def rank(distmat, q_pids, g_pids, q_cams, g_cams): return eval_func(-distmat, *labels)\n"
    folder = only_folder(script + "similar = -cosine(qf, gf)\ngf *= 0\nrank(similar, *labels)")
    assert arrays_in(folder) == ["scores"]
    assert_confirmed(folder)


@pytest.mark.parametrize(
    "change",
    [
        "d = d.astype('float16')",
        "d[np.arange(len(d)), np.arange(len(d))] = 9",
        "gf[:] = gf[::-1].copy()",
        "gf *= 0",
    ],
)
def test_features_that_do_not_give_the_matrix_are_left_out(change):
    folder = only_folder(f"d = cosine(qf, gf)\n{change}\neval_func(d, *labels)\nnp.save('seen.npy', d)")
    assert arrays_in(folder) == ["distances"]
    assert np.array_equal(np.load(folder / "distances.npy"), np.load("seen.npy"))


def test_the_right_features_are_told_from_others_of_the_same_shape():
    folder = only_folder("other = noisy(gf, 1)\neval_func(np.arccos(1 - cosine(qf, other)), *labels)")
    assert not np.allclose(np.load(folder / "gallery_features.npy"), RUN.gallery.features)
    assert audit(folder).claim.status == "confirmed"


HIDE_NAMES = "q, g = list(q_names), list(g_names)\n{}\ndel q, g, q_names, g_names\n" + PLAIN


@pytest.mark.parametrize(
    ("listing", "is_found"),
    [
        ("img_path_list = q + g", True),
        ("loaders = {'test': [list(zip(q, q_pids, q_camids)), list(zip(g, g_pids, g_camids))]}", True),
        ("paths = q + g[1:] + g[:1]", False),
        ("paths = q + [g[1], g[0]] + g[2:]", False),
        ("paths, copies = q + g, ['other/' + each for each in q + g]", False),
    ],
)
def test_paths_are_taken_only_if_one_list_agrees_row_by_row(listing, is_found):
    folder = only_folder(HIDE_NAMES.format(listing))
    for name, side in RUN.sides.items():
        assert (images_in(folder, name) == side.columns["image"].tolist()) == is_found
        assert is_found or set(images_in(folder, name)) == {None}


def test_descriptors_with_lists_of_positives(python):
    script = """
        def get_validation_recalls(r_list, q_list, k_values, gt, dataset_name):
            order = np.argsort(cosine(q_list, r_list))
            first = np.array([np.isin(row, true).argmax() for row, true in zip(order, gt)])
            return {k: np.mean(first < k) for k in k_values}
        positives = [np.flatnonzero(g_pids == who)[who % 3:] for who in q_pids]
        get_validation_recalls(gf, qf, [1, 3], positives, "msls")
    """
    folder = only_folder(script, python=python)
    report = audit(folder)
    assert folder.name == "msls"
    assert (report.claim.status, list(report.claim.claim.figures)) == ("confirmed", ["recall@1", "recall@3"])


def test_a_function_that_the_user_names():
    script = "from metrics import judge\njudge(cosine(qf, gf), *labels)"
    metrics = METRICS.replace("distmat", "a").replace("q_pids", "b").replace("eval_func", "judge")
    metrics += "eval_func = None\n"
    (problem,) = captured(script, metrics=metrics).problems
    assert "No evaluation was seen" in problem
    assert "--function" in problem
    assert not Path("out").exists()
    assert_confirmed(only_folder(script, metrics=metrics, functions=["metrics.py:judge"]))


@pytest.mark.parametrize(
    "script",
    [
        """
        def judge(feat1, label1, a, feat2, label2, b):
            return eval_func(cosine(feat1, feat2), label1, label2, a, b)
        judge(qf, q_pids, q_camids, gf, g_pids, g_camids)
        """,
        """
        class Test:
            def judge(self):
                (q_ids, g_ids), distmat = labels[:2], cosine(qf, gf)
                q_id, dist = q_ids[0], distmat[0]
                return eval_func(distmat, *labels)
        test = Test()
        test.q_cams, test.g_cams = q_camids, g_camids
        del q_names
        test.judge()
        """,
    ],
)
def test_a_named_function_is_read_by_its_lengths_or_its_variables(script, python):
    assert_confirmed(only_folder(script, functions=["judge"], python=python))


def test_two_matrices_among_the_variables_are_not_guessed_between():
    script = "def judge():\n    dist, final_dist = cosine(qf, gf), euclidean(qf, gf)\njudge()"
    done = captured(script, functions=["judge"])
    assert done.folders == []
    assert "both dist and final_dist" in done.remarks[0]


def test_one_set_is_saved_as_one_set():
    script = """
        def judge(features, labels):
            nearest = np.argsort(cosine(features, features))[:, 1]
            return {"rank1": np.mean(labels[nearest] == labels)}
        del g_names
        judge(gf + 2 * noisy(0 * gf, 0), g_pids)
    """
    folder = only_folder(script, functions=["judge"])
    report = audit(folder)
    assert (arrays_in(folder), report.claim.status, report.passed) == (["features"], "confirmed", True)


def test_short_ranked_lists_with_lists_of_positives():
    script = """
        def recall(predictions, positives_per_query):
            hits = [np.isin(*each).any() for each in zip(predictions, positives_per_query)]
            return {"recall@5": np.mean(hits)}
        positives = [np.flatnonzero(g_pids == who)[:1] for who in q_pids]
        recall(np.argsort(cosine(noisy(qf, 0), gf))[:, :5], positives)
    """
    assert audit(only_folder(script)).claim.status == "confirmed"


def test_save_works_with_nothing_installed(python):
    script = """
        import reid_audit
        for features in (noisy(gf, 0), gf):
            reid_audit.save("mine", qf=list(qf), gf=features, query=list(zip(q_names, q_pids, q_camids)),
                            gallery={"id": g_pids, "camera": g_camids}, claim={"mAP": np.float32(%r)})
    """
    folder = only_folder(script % float(RUN.naive()["mAP"]), python=python)
    assert folder == Path("mine")
    assert_confirmed(folder)


@pytest.mark.parametrize("text", ["{", '{"format": 2}', '{"format": 1}'])
def test_a_damaged_or_newer_note_is_refused(text, tmp_path):
    (RUN.write(tmp_path) / "reid-audit-capture.json").write_text(text)
    with pytest.raises(InputError, match="reid-audit-capture"):
        audit(tmp_path)


def test_the_manuals_plain_numpy_line(python):
    line = re.search(r"(?m)^np\.savez.*", (ROOT / "docs/saving.md").read_text(encoding="utf-8"))[0]
    captured(line, python=python)
    assert audit("experiment.npz").audited.metrics["mAP"] == pytest.approx(RUN.naive()["mAP"], abs=1e-6)
