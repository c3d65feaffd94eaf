"""Metrics with one threshold for all queries, against scikit-learn and plain loops."""

import numpy as np
import pytest
from experiments import alarms, as_claim, cli, make_run
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

import reid_audit
from reid_audit.errors import InputError
from reid_audit.metrics.definitions import metric_name
from reid_audit.report.rendering.plain_text import figure_rows

RATES = (0, 0.001, 0.01, 0.2)


def kept_pairs(run, camera_rule="same-id"):
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    same, same_camera = query_ids[:, None] == gallery_ids, query_cameras[:, None] == gallery_cameras
    ignored = {"same-id": same & same_camera, "whole-camera": same_camera, "off": False}[camera_rule]
    return same, (gallery_ids != -1) & ~(ignored | np.zeros_like(same))


def best_matches(run, metric="cosine"):
    same, kept = kept_pairs(run)
    distances = np.where(kept, run.distances(metric), np.inf)
    return (
        same[np.arange(len(same)), distances.argmin(axis=1)],
        -distances.min(axis=1),
        (same & kept).any(axis=1),
    )


def open_set(seed=0):
    run = make_run(seed, people=60, noise=1.3, junk=10)
    run.gallery = run.gallery[run.gallery.columns["id"] <= 40]
    return run


def scikit_learn_tar(same, distances, rate):
    false_accepts, true_accepts, _ = roc_curve(same, -distances, drop_intermediate=False)
    return true_accepts[false_accepts <= rate].max()


@pytest.mark.parametrize(
    ("metric", "camera_rule"), [("cosine", "same-id"), ("euclidean", "whole-camera"), ("dot", "off")]
)
def test_tar_is_on_the_roc_curve_of_the_kept_pairs(metric, camera_rule):
    run = open_set()
    same, kept = kept_pairs(run, camera_rule)
    report = run.audit(metric=metric, camera_rule=camera_rule, measure=[f"tar@{rate}" for rate in RATES])
    for rate in RATES:
        expected = scikit_learn_tar(same[kept], run.distances(metric)[kept], rate)
        assert report.audited.metrics[f"tar@{rate}"] == pytest.approx(expected, abs=1e-12)


def test_tied_scores_share_a_threshold():
    run = make_run(1)
    distances = run.distances().round(1)
    (same, kept), (_, _, known) = kept_pairs(run), best_matches(run)
    metrics = run.audit({"distances": distances}, measure="tar@0.01,tar@0.2").audited.metrics
    assert known.all()
    for rate in (0.01, 0.2):
        assert metrics[f"tar@{rate}"] == pytest.approx(scikit_learn_tar(same[kept], distances[kept], rate))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_metrics_of_the_best_matches(metric):
    run = open_set(2)
    right, scores, known = best_matches(run, metric)
    report = run.audit(metric=metric, measure="auc,dir@0.1,dir@0.01")
    precision, recall, _ = precision_recall_curve(right, scores)
    assert report.audited.metrics["auc"] == pytest.approx(auc(recall, precision))
    for rate in (0.1, 0.01):
        allowed = [each for each in scores if (scores[~known] >= each).mean() <= rate]
        expected = max((right & (scores >= each))[known].mean() for each in allowed)
        assert report.audited.metrics[f"dir@{rate}"] == pytest.approx(expected)
    assert alarms(report) == {}
    assert "auc" not in report.sampling.intervals


def test_recall_at_full_precision_and_its_other_denominator():
    run = open_set(2)
    right, scores, known = best_matches(run)
    precision, recall, _ = precision_recall_curve(right, scores)
    expected = recall[precision == 1].max()
    assert run.audit(measure="R@100P").audited.metrics["recall@100p"] == pytest.approx(expected)
    claim = as_claim(run.naive()) | {
        "Recall@100% precision": f"{100 * expected * right.sum() / known.sum():.2f}"
    }
    assert run.audit(claim=claim).claim.explanations[0] == ("recall-denominator",)


def test_auc_on_sped(reference_data):
    folder = reference_data / "sped-netvlad"
    scores, truth = np.load(folder / "scores.npy"), np.load(folder / "SPED_gt.npy").ravel()
    precision, recall, _ = precision_recall_curve(scores.argmax(axis=1) == truth, scores.max(axis=1))
    report = reid_audit.audit(folder, measure="auc")
    assert report.audited.metrics["auc"] == pytest.approx(auc(recall, precision), abs=1e-9)


def test_a_claimed_metric_is_measured_and_leaves_the_signature_alone():
    run = make_run(3, noise=1.3)
    same, kept = kept_pairs(run)
    rate = scikit_learn_tar(same[kept], run.distances()[kept], 0.01)
    claim = as_claim(run.naive())
    report = run.audit(claim=claim | {"TPR@FPR=1e-02": f"{rate:.4f}"})
    assert (report.claim.status, report.audited.metrics["tar@0.01"]) == ("confirmed", pytest.approx(rate))
    assert report.audited.signature == run.audit().audited.signature
    assert run.audit(claim=claim | {"TAR@FAR=1%": f"{100 * rate + 3:.2f}"}).exit_code == 1


def test_a_signature_names_the_further_metrics_only_if_there_are_any():
    run = make_run()
    report = run.audit(measure="recall@1%, TPR@FPR=1e-03, map@50")
    assert "measure" not in run.audit().audited.signature
    assert run.audit(protocol=report.audited.signature).audited == report.audited


@pytest.mark.parametrize("seed", range(3))
def test_fast_reids_swapped_classes_are_a_convention(seed):
    run = make_run(seed, people=80, noise=1.2)
    same, kept = kept_pairs(run)
    fprs, tprs, _ = roc_curve(~same[kept], run.distances()[kept])
    claim = {
        f"TPR@FPR={rate:.0e}": f"{tprs[np.abs(fprs - rate).argmin()]:.4f}" for rate in (1e-4, 1e-3, 1e-2)
    }
    report = run.audit(claim=as_claim(run.naive()) | claim)
    assert (report.claim.status, report.claim.explanations[0]) == ("convention", ("fast-reid-roc",))


@pytest.mark.parametrize("formula", [average_precision_score, roc_auc_score])
def test_other_areas_are_conventions(formula):
    run = make_run(4, noise=1.5)
    right, scores, _ = best_matches(run)
    report = run.audit(claim=as_claim(run.naive()) | {"AUC": f"{formula(right, scores):.5f}"})
    assert (report.claim.status, report.claim.explanations[0]) == ("convention", ("auc-form",))


def test_a_mistake_is_found_and_measured_in_a_pooled_metric():
    run = make_run(5, noise=1.3)
    wrong, right = (
        run.audit(camera_rule=rule, measure="tar@0.01").audited.metrics for rule in ("off", "same-id")
    )
    report = run.audit(claim=as_claim(wrong, names=("mAP", "rank-1", "tar@0.01")))
    assert report.claim.explanations[0] == ("no-camera-rule",)
    assert report.effects["claim"].together["tar@0.01"] == pytest.approx(
        wrong["tar@0.01"] - right["tar@0.01"]
    )


def test_what_cannot_be_measured_is_refused_or_reported():
    run = make_run()
    with pytest.raises(InputError, match="none is unknown"):
        run.audit(measure="dir@0.01")
    report = run.audit(claim=as_claim(run.naive()) | {"DIR@FAR=1%": "40.0"})
    assert "none is unknown" in report.check("claim").findings[0].message
    for name in ("tar", "tar@1", "tar@2.5", "eer"):
        with pytest.raises(InputError, match="tar@RATE"):
            run.audit(measure=name)


def test_compare_shows_a_metric_that_is_asked_for(tmp_path):
    runs = [make_run(noise=noise) for noise in (1.0, 1.4)]
    folders = [run.write(tmp_path / name) for run, name in zip(runs, "ab", strict=True)]
    output = cli("compare", *folders, "--measure", "tar@0.01").stdout
    assert "tar@0.01" in output
    assert f"{100 * runs[1].audit(measure='tar@0.01').audited.metrics['tar@0.01']:.1f}" in output


def test_spellings():
    spellings = [
        "TPR@FPR=1e-03",
        "TAR@FAR=0.1%",
        "tar@.001",
        "TAR @ FAR = 10^-3",
        "tar_at_far_0.001",
        "TAR@0.1%FAR",
    ]
    assert {metric_name(each) for each in spellings} == {"tar@0.001"}
    assert [metric_name(each) for each in ("tar@1e-6", "TPIR@FPIR=1%", "AUC-PR", "AUC-ROC")] == [
        "tar@0.000001",
        "dir@0.01",
        "auc",
        None,
    ]


def test_tables_show_only_what_is_usual_claimed_or_asked_for():
    run = make_run()
    plain = run.audit()
    assert "mINP" in plain.audited.metrics
    assert "mINP" not in figure_rows(plain)[0]
    assert "mINP" in figure_rows(run.audit(measure="mINP"))[0]
    assert "mINP" in figure_rows(run.audit(claim=as_claim(plain.audited.metrics, names=("mAP", "mINP"))))[0]
