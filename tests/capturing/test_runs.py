"""One program makes many calls: epochs, data sets, trials, settings and processes."""

import numpy as np
import pytest
from toolboxes import RUN, captured, note_in, only_folder

from reid_audit import audit


def names(script, **options):
    done = captured(script, **options)
    assert done.problems == []
    return [each.name for each in done.folders]


def test_epochs_keep_the_last_scores_and_all_the_figures():
    script = """
        del q_names
        def test(queries, features, order):
            eval_func(cosine(queries, features), q_pids, g_pids[order], q_camids, g_camids[order])
        for epoch in range(3):
            order = np.random.RandomState(epoch).permutation(len(gf))
            test(noisy(qf, epoch), noisy(gf, epoch)[order], order)
        test(qf, gf, slice(None))
    """
    folder = only_folder(script)
    claim = audit(folder).claim
    assert np.array_equal(np.load(folder / "gallery_features.npy"), RUN.gallery.features)
    assert (claim.status, len(claim.claim.earlier)) == ("confirmed", 3)
    of_first_epoch = audit(folder, claim=note_in(folder)["epochs"][0])
    assert "earlier" in " ".join(each.message for each in of_first_epoch.check("claim").findings)
    assert [each.name for each in folder.parent.iterdir()] == ["eval_func"]


def test_data_sets_with_the_same_labels_and_kinds_of_feature_stay_apart():
    script = """
        def score(features):
            eval_func(cosine(qf, features), *labels)
        for epoch in range(2):
            for seed, dataset_name in enumerate(["day", "../night"]):
                score(noisy(gf, 4 * epoch + seed))
                score(noisy(gf, 4 * epoch + seed + 2))
    """
    assert names(script) == ["day", "day-2", "night", "night-2"]


@pytest.mark.parametrize(
    "loop",
    [
        "for k in range(3):\n    eval_func(cosine(qf, gf), q_pids + k, g_pids + k, q_camids, g_camids)",
        # As in SYSU-MM01, where each trial draws other images with the same labels.
        "for k in range(3):\n    other = noisy(gf, k)\n    eval_func(cosine(qf, other), *labels)",
        "for trial in range(3):\n    eval_func(cosine(noisy(qf, trial), gf), *labels)",
    ],
)
def test_trials_are_one_result(loop):
    folder = only_folder(loop)
    assert sorted(each.name for each in folder.iterdir()) == ["trial0", "trial1", "trial2"]
    claimed = [float(note_in(each)["epochs"][0]["mAP"][:-1]) / 100 for each in folder.iterdir()]
    report = audit(folder)
    assert report.claim.status == "confirmed"
    assert report.audited.metrics["mAP"] == pytest.approx(np.mean(claimed), abs=1e-5)


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("name, k in {'market': 0, 'duke': 100}.items()", ["eval_func-market", "eval_func-duke"]),
        ("k, rerank in enumerate([False, True])", ["eval_func-rerank-False", "eval_func-rerank"]),
        ("data, k in [({'name': 'a'}, 0), ({'name': 'b'}, 0)]", ["eval_func-a", "eval_func-b"]),
        ("weights, k in [('10.pth', 0), ('20.pth', 0)]", ["eval_func"]),
        ("split, k in [('split_0', 0), ('split_1', 100)]", ["eval_func"]),
    ],
)
def test_a_loop_over_names_or_switches_gives_separate_results(loop, expected):
    call = "eval_func(cosine(qf, gf), q_pids + k, g_pids + k, q_camids, g_camids)"
    assert names(f"for {loop}:\n    {call}") == expected


def test_trials_inside_an_evaluator_are_audited_on_their_own_galleries():
    script = """
        def evaluate(qf, gf, q_pids, g_pids, q_camids, g_camids):
            draws = [np.random.RandomState(seed).permutation(len(gf))[:70] for seed in range(3)]
            scored = [eval_func(cosine(qf, gf[k]), q_pids, g_pids[k], q_camids, g_camids[k]) for k in draws]
            return [np.mean(each, axis=0) for each in zip(*scored)]
        np.save("mean.npy", evaluate(qf, gf, *labels)[1])
    """
    folder = only_folder(script)
    report = audit(folder)
    assert report.claim.status == "confirmed"
    assert report.audited.metrics["mAP"] == pytest.approx(np.load("mean.npy"), abs=1e-6)
    assert "inside evaluate" in note_in(folder / "trial2")["remarks"][0]


def test_two_matrices_inside_one_evaluator_each_keep_their_own_scores():
    script = """
        def evaluate(qf, gf, q_pids, g_pids):
            eval_func(cosine(qf, gf), *labels)
            return eval_func(euclidean(qf, gf), *labels)
        del q_names
        evaluate(qf, gf, q_pids, g_pids)
    """
    for folder, metric in zip(captured(script).folders, ["cosine", "euclidean"], strict=True):
        report = audit(folder)
        assert report.claim.status == "confirmed"
        assert report.audited.metrics["mAP"] == pytest.approx(RUN.naive(metric)["mAP"], abs=1e-6)


def test_epochs_of_an_evaluator_of_one_query_are_not_joined():
    script = """
        def ap(distances, ql, qc, gl, gc):
            return one_query(np.argsort(distances), ql, (gl != ql) | (gc != qc), gl)
        for epoch, queries in enumerate([noisy(qf, 0), qf]):
            for i, caption in [(row % len(qf), "text %d" % row) for row in range(2 * len(qf))]:
                ap(cosine(queries, gf)[i].copy(), q_pids[i], q_camids[i], g_pids, g_camids)
    """
    _, last = note_in(only_folder(script))["epochs"]
    assert last["mAP"] == f"{RUN.naive()['mAP']:.3%}"


def test_two_directions_from_one_line_are_neither_epochs_nor_trials():
    script = """
        for epoch in range(2):
            visible, thermal = noisy(gf, epoch), noisy(gf, 9 + epoch)
            for one, other in ((visible, thermal), (thermal, visible)):
                eval_func(cosine(one, other), g_pids, g_pids, g_camids, g_camids + 10)
    """
    done = captured(script)
    assert [each.name for each in done.folders] == ["eval_func", "eval_func-reversed"]
    assert [len(note_in(each)["epochs"]) for each in done.folders] == [2, 2]


def test_each_setting_is_audited_under_its_own_rule():
    script = """
        def evaluate_with_clothes(distmat, q_pids, g_pids, q_cams, g_cams, q_clothids, g_clothids, mode="CC"):
            scored = []
            for row, who, camera, clothes in zip(distmat, q_pids, q_cams, q_clothids):
                counts = (g_cams != camera) & ((g_clothids == clothes) == (mode == "SC"))
                scored.append(one_query(np.argsort(row), who, (g_pids != who) | counts, g_pids))
            aps, curves = zip(*scored)
            return np.mean(curves, axis=0), np.mean(aps)
        for mode in ("SC", "CC"):
            evaluate_with_clothes(cosine(qf, gf), *labels, q_pids * 0, np.arange(len(gf)) // 4 % 2, mode)
    """
    done = captured(script)
    assert [each.name for each in done.folders] == ["evaluate_with_clothes-SC", "evaluate_with_clothes-CC"]
    assert [audit(each).claim.status for each in done.folders] == ["confirmed"] * 2


WORKERS = """
    import multiprocessing, os
    def evaluate(distmat, q_pids, g_pids, q_camids, g_camids):
        return eval_func(distmat, q_pids, g_pids, q_camids, g_camids)
    def work(rank):
        os.environ["RANK"] = str(rank)
        mine = {}
        evaluate(cosine(qf[mine], gf), q_pids[mine], g_pids, q_camids[mine], g_camids)
    if __name__ == "__main__":
        for rank in range(2):
            worker = multiprocessing.get_context({!r}).Process(target=work, args=(rank,))
            worker.start()
            worker.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_ranks_that_score_the_same_gathered_features_are_one_result(method):
    assert names(WORKERS.format("slice(None)", method)) == ["evaluate"]


def test_ranks_that_each_score_a_part_are_not_taken_for_trials(old_python):
    script = WORKERS.format("slice(rank, None, 2)", "spawn")
    assert names(script, python=old_python) == ["evaluate-rank0", "evaluate-rank1"]


def test_a_function_that_runs_on_every_batch_is_given_up():
    script = """
        def mine_pairs(distmat, q_pids, g_pids): return distmat < 1
        for step in range(5):
            mine_pairs(cosine(qf, gf), q_pids + step, g_pids)
        eval_func(cosine(qf, gf), *labels)
    """
    done = captured(script)
    assert [each.name for each in done.folders] == ["eval_func"]
    assert "mine_pairs" in done.remarks[0]


def test_a_second_capture_replaces_nothing():
    first = only_folder("eval_func(cosine(qf, gf), *labels)")
    before = {each: each.read_bytes() for each in first.iterdir()}
    assert only_folder("eval_func(euclidean(qf, gf), *labels)").name == "eval_func-2"
    assert {each: each.read_bytes() for each in first.iterdir()} == before
