"""A folder of trials is one result, against the mean of a naive scorer's figures."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from experiments import alarms, as_claim, cli, make_run
from layouts import command, write

import reid_audit
from reid_audit import InputError


@pytest.fixture(scope="module")
def runs():
    """One set of queries against galleries that are drawn afresh, as for SYSU-MM01."""
    whole, random = make_run(people=20, queries=4, gallery=12), np.random.default_rng(0)
    return [replace(whole, gallery=whole.gallery[np.sort(random.permutation(240)[:120])]) for _ in range(5)]


def written(runs, folder, pattern="trial{}"):
    for number, run in enumerate(runs):
        run.write(folder / pattern.format(number))
    return folder


def mean(runs, **rules):
    figures = [run.naive(**rules) for run in runs]
    return {name: np.mean([each[name] for each in figures]) for name in figures[0]}


@pytest.mark.parametrize("pattern", ["trial{}", "trial_{}", "Split{}", "regdb_fold-{}"])
def test_the_figures_are_the_mean_of_the_trials(runs, tmp_path, pattern):
    (tmp_path / "claim.json").write_text(json.dumps(as_claim(mean(runs))))
    report = reid_audit.audit(written(runs, tmp_path, pattern))
    assert report.audited.metrics == pytest.approx(mean(runs))
    assert (report.claim.status, alarms(report), report.experiment) == ("confirmed", {}, str(tmp_path))
    trials, each = report.to_dict()["trials"], [run.naive()["mAP"] for run in runs]
    assert [trial["metrics"]["mAP"] for trial in trials["each"]] == pytest.approx(each)
    assert trials["sd"]["mAP"] == pytest.approx(np.std(each, ddof=1))
    low, high = report.sampling.intervals["mAP"]
    assert low < mean(runs)["mAP"] < high
    assert "standard deviation" in report.to_html()


def test_the_best_trial_and_a_mean_of_too_few_are_named(runs, tmp_path):
    best = max(runs, key=lambda run: run.naive()["mAP"])
    for claimed, cause in (([best], "best-trial"), (runs[:3], "too-few-trials")):
        report = reid_audit.audit(written(runs, tmp_path), claim=as_claim(mean(claimed)))
        assert (report.exit_code, report.claim.explanations[0]) == (1, (cause,))


def test_a_deviation_is_found_in_the_mean(runs, tmp_path):
    figures = [run.audit(camera_rule="off").audited.metrics for run in runs]
    claimed = {name: np.mean([each[name] for each in figures]) for name in figures[0]}
    report = reid_audit.audit(written(runs, tmp_path), claim=as_claim(claimed))
    assert report.claim.explanations[0] == ("no-camera-rule",)
    assert len(report.check("camera-overlap").findings) == 1


def test_each_trials_own_claim_is_held_to_that_trial(runs, tmp_path):
    claims = [as_claim(run.naive()) for run in runs]
    written(runs, tmp_path)
    for order, expected in (([0, 1, 2, 3, 4], {}), ([1, 0, 2, 3, 4], {"claim": "error"})):
        for number, claim in enumerate(order):
            (tmp_path / f"trial{number}" / "claim.json").write_text(json.dumps(claims[claim]))
        report = reid_audit.audit(tmp_path)
        assert (report.claim.status, alarms(report)) == ("confirmed", expected)


def test_a_claim_in_the_config_is_about_the_mean(runs, tmp_path):
    (tmp_path / "reid-audit.toml").write_text(f"[claim]\nmAP = {100 * mean(runs)['mAP']:.2f}\n")
    report = reid_audit.audit(written(runs, tmp_path))
    assert (report.claim.status, alarms(report)) == ("confirmed", {})


def test_one_finding_stands_for_the_trials_that_share_it_and_fix_repairs_each(runs, tmp_path):
    padded = [replace(run, gallery=run.gallery[:-3] + run.gallery[:3]) for run in runs[1:3]]
    folder = written([runs[0], *padded], tmp_path / "run")
    report = reid_audit.audit(folder)
    (finding,) = [each for each in report.check("duplicates").findings if each.level != "note"]
    assert finding.details["trials"] == ["trial1", "trial2"]
    assert "trial1 and trial2" in report.to_html()

    assert cli("fix", folder, "--out", tmp_path / "fixed").returncode == 0
    fixed = reid_audit.audit(tmp_path / "fixed")
    assert (fixed.audited.metrics, alarms(fixed)) == (pytest.approx(report.audited.metrics), {})


def test_a_signature_is_for_all_trials(runs, tmp_path):
    signature = reid_audit.audit(written(runs, tmp_path / "all")).audited.signature
    assert alarms(reid_audit.audit(tmp_path / "all", protocol=signature)) == {}
    assert "benchmark" in alarms(reid_audit.audit(written(runs[:4], tmp_path / "few"), protocol=signature))


def test_copies_of_one_trial_are_a_warning(runs, tmp_path):
    assert alarms(reid_audit.audit(written([runs[0]] * 3, tmp_path))) == {"benchmark": "warning"}


def test_a_trial_that_cannot_join_the_mean_is_named(runs, tmp_path):
    (written(runs, tmp_path) / "trial3" / "reid-audit.toml").write_text('[protocol]\nmetric = "dot"\n')
    with pytest.raises(InputError, match=r"trial3.*metric=dot"):
        reid_audit.audit(tmp_path)
    (tmp_path / "trial2" / "gallery.csv").unlink()
    with pytest.raises(InputError, match="trial2"):
        reid_audit.audit(tmp_path)


def test_folds_of_checkpoints_beside_an_experiment_are_no_trials(runs, tmp_path):
    for name in ("fold0", "fold1"):
        (runs[0].write(tmp_path) / name).mkdir()
    assert reid_audit.audit(tmp_path).audited.metrics == pytest.approx(runs[0].naive())


def test_the_table_of_queries_names_each_trial(runs, tmp_path):
    done = cli("run", written(runs[:2], tmp_path / "run"), "--per-query", "queries.csv", "--no-html")
    assert "over 2 trials" in done.stdout
    with open("queries.csv", encoding="utf-8") as file:
        assert [row["trial"] for row in csv.DictReader(file)] == ["trial0"] * 80 + ["trial1"] * 80


@pytest.mark.parametrize("form", ["log", "json", "json with a mean"])
def test_a_file_with_each_trials_result_claims_their_mean(runs, tmp_path, form):
    each = {f"trial{number}": as_claim(run.naive()) for number, run in enumerate(runs)}
    if form == "log":
        lines = (f"{name}: mAP: {its['mAP']} Rank-1: {its['rank-1']}\n" for name, its in each.items())
        (tmp_path / "test.log").write_text("".join(lines))
    else:
        each |= {} if form == "json" else {"average": as_claim(mean(runs))}
        (tmp_path / "results.json").write_text(json.dumps(each))
    report = reid_audit.audit(written(runs, tmp_path))
    assert (report.claim.status, alarms(report)) == ("confirmed", {})


@pytest.mark.parametrize(
    ("query", "gallery"),
    [
        ("query{}", "trial{n}/gallery{}"),
        ("query{}", "gallery{}_trial{n}"),
        ("trial{n}_query{}", "trial{n}_gallery{}"),
    ],
)
def test_trials_may_share_the_queries_or_a_folder(runs, tmp_path, query, gallery):
    for n, run in enumerate(runs):
        for name, side in zip((query, gallery), run.sides.values(), strict=True):
            files = {name.format("_features", n=n) + ".npy": side.features}
            write(tmp_path, files | {name.format("", n=n) + ".csv": side.columns})
    (tmp_path / "claim.json").write_text(json.dumps(as_claim(mean(runs))))
    report = reid_audit.audit(tmp_path)
    assert report.audited.metrics == pytest.approx(mean(runs))
    assert (report.claim.status, alarms(report), list(report.unused)) == ("confirmed", {}, [])


def test_each_trial_may_be_a_bundle_with_a_log(runs, tmp_path):
    for n, run in enumerate(runs):
        arrays = dict(zip(("q_pids", "g_pids", "q_camids", "g_camids"), run.labels, strict=True))
        np.savez(tmp_path / f"trial{n}.npz", qf=run.query.features, gf=run.gallery.features, **arrays)
        (tmp_path / f"trial{n}.log").write_text(f"mAP: {run.naive()['mAP']:.2%}\n")
    report = reid_audit.audit(tmp_path)
    assert report.audited.metrics == pytest.approx(mean(runs))
    assert (report.claim.status, alarms(report), report.experiment) == ("confirmed", {}, str(tmp_path))


def test_a_trial_whose_scores_are_missing_is_not_left_out(runs, tmp_path):
    for n, run in enumerate(runs[:3]):
        write(tmp_path, {"query.csv": run.query.columns, f"gallery_trial{n}.csv": run.gallery.columns})
        np.save(tmp_path / f"distances_trial{n}.npy", run.distances())
    assert command("init", tmp_path)[0] == 0
    assert reid_audit.audit(tmp_path).audited.metrics == pytest.approx(mean(runs[:3]))
    (tmp_path / "distances_trial1.npy").unlink()
    with pytest.raises(InputError, match="trial1: it holds no features"):
        reid_audit.audit(tmp_path)
