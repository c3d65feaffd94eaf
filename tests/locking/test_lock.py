"""`lock` and `verify`, as in a repository."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from comparing.test_runs import changed, noisier, shuffled
from experiments import Run, as_claim, cli, make_run

from reid_audit import InputError, lock, verify

RUN = make_run(people=20).with_names()
MAP = round(100 * RUN.naive()["mAP"], 4)
LOCK = Path("reid-audit.lock")


@pytest.fixture
def locked():
    assert lock(RUN.write("runs/ours")).exit_code == 0


def failures(**options):
    outcome = verify(**options)
    text = " ".join(each for run in outcome.runs for each in run.failures)
    assert outcome.exit_code == bool(text)
    return text


def test_a_regression_is_named_and_receipts_need_no_features():
    assert cli("lock", RUN.write("runs/ours"), noisier(RUN).write("runs/base")).returncode == 0
    entry = tomllib.loads(LOCK.read_text())["runs"][1]
    assert (entry["path"], entry["metrics"]["mAP"]) == ("runs/ours", MAP)
    regressed = noisier(RUN, 0.3)
    regressed.write("runs/ours")
    done = cli("verify", "--format", "json")
    base, ours = json.loads(done.stdout)["runs"]
    assert (done.returncode, base["failures"]) == (1, [])
    old, new = (f"{100 * each.naive()['mAP']:.4f}" for each in (RUN, regressed))
    assert ours["failures"][0].startswith(f"mAP was {old}, and is now {new}")
    Path("runs/ours/query_features.npy").unlink()
    shutil.rmtree("runs/base")
    base, ours = verify().runs
    assert ("missing" in base.failures[0], "cannot be audited" in ours.failures[0]) == (True, True)
    done = cli("verify", "--receipts")
    assert (done.returncode, "cannot show that the ranks came from the model" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"mAP = {MAP}", f"mAP = {MAP + 0.0001:.4f}"),
        ("ap=step", "ap=trapezoid"),
        ('benchmark = "unknown"', 'benchmark = "Market-1501"'),
        ("mINP = ", "rank-3 = "),
    ],
)
def test_an_edited_lock_fails(locked, old, new):
    assert old in LOCK.read_text()
    LOCK.write_text(LOCK.read_text().replace(old, new))
    assert all("but its receipt gives" in failures(receipts=each) for each in (False, True))


def test_a_missing_or_swapped_receipt_fails(locked):
    lock(noisier(RUN).write("runs/base"))
    Path("reid-audit-receipts/runs--base.receipt").replace("reid-audit-receipts/runs--ours.receipt")
    text = failures(receipts=True)
    assert ("is missing" in text, "not the receipt that was locked" in text) == (True, True)


def test_another_protocol_split_or_error_fails(locked):
    Path("runs/ours/reid-audit.toml").write_text('[protocol]\nap = "trapezoid"')
    assert "ap was step, and is now trapezoid" in failures()
    Path("runs/ours/reid-audit.toml").unlink()
    Run(RUN.query[2:], RUN.gallery).write("runs/ours")
    assert "split was" in failures()
    RUN.write("runs/ours")
    Path("runs/ours/claim.json").write_text('{"mAP": 99.12}')
    assert failures().startswith("New error in claim")


def test_new_features_with_the_same_figures_are_a_note(locked):
    shuffled(changed(RUN, lambda rows: rows.astype(np.float64) * 3)).write("runs/ours")
    (run,) = verify().runs
    assert (run.failures, "The figures are the same" in run.notes[0]) == ([], True)


def test_a_near_tie_may_fall_either_way():
    def with_rival(scale):
        distances = RUN.distances() + 1.5
        query_ids, gallery_ids, query_cameras, gallery_cameras = RUN.labels
        match = np.flatnonzero((gallery_ids == query_ids[0]) & (gallery_cameras != query_cameras[0]))[0]
        distances[0, [match, -1]] = 0.01, 0.01 * scale
        RUN.write("run")
        for path in Path("run").glob("*_features.npy"):
            path.unlink()
        np.save("run/distances.npy", distances)

    with_rival(1 + 1e-6)
    lock("run")
    with_rival(1 - 1e-6)
    (run,) = verify().runs
    assert (run.failures, run.notes[1].startswith("Within rounding")) == ([], True)
    with_rival(0.5)
    assert "rank-1 was" in failures()


def test_ties_everywhere_hide_no_regression():
    codes = changed(make_run(people=100, dimensions=12, noise=0.6), np.sign)
    assert lock(codes.write("run"), metric="dot", ranks="1").exit_code == 0
    codes.query.features[:30, :3] *= -1
    codes.write("run")
    assert "rank-1 was" in failures()


def test_a_damaged_receipt_is_unusable_input(locked):
    Path("reid-audit-receipts/runs--ours.receipt").write_text("edited")
    assert (verify().exit_code, verify(receipts=True).exit_code) == (2, 2)
    assert (lock().exit_code, failures()) == (0, "")


def test_a_run_with_errors_is_refused_unless_they_are_waived():
    folder = RUN.write("run")
    (folder / "claim.json").write_text(json.dumps(as_claim(noisier(RUN).naive())))
    assert (lock(folder).exit_code, [*Path().glob("reid-audit*")]) == (1, [])
    (folder / "reid-audit.toml").write_text('[[waivers]]\ncheck = "claim"\nreason = "an older checkpoint"')
    assert (lock(folder).exit_code, failures()) == (0, "")
    assert tomllib.loads(LOCK.read_text())["runs"][0]["waived"] == ["claim"]


def test_options_are_kept_and_locking_again_changes_no_byte(monkeypatch):
    lock(RUN.write("project/run"), file="project" / LOCK, protocol="layumi", min_gap=None, ranks="1,3")
    Path("project").rename("moved")
    monkeypatch.chdir("moved")
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert (failures(), lock().exit_code, lock("run").exit_code) == ("", 0, 0)
    assert files == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "ap=trapezoid" in LOCK.read_text()


def test_trials_are_one_entry():
    for number in range(3):
        noisier(RUN, seed=number).write(f"run/trial{number}")
    lock("run")
    (entry,) = tomllib.loads(LOCK.read_text())["runs"]
    mean = np.mean([noisier(RUN, seed=number).naive()["mAP"] for number in range(3)])
    assert (entry["trials"], entry["metrics"]["mAP"], failures()) == (3, round(100 * mean, 4), "")
    shutil.rmtree("run/trial2")
    assert "trials was 3, and is now 2" in failures()


def test_a_path_that_the_lock_cannot_hold_is_refused():
    with pytest.raises(InputError, match="not UTF-8"):
        lock("run\udcff")


def test_the_lock_may_lie_in_the_runs_own_folder():
    assert (lock(RUN.write(".")).exit_code, failures(), verify().runs[0].notes) == (0, "", [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<<<<<<< HEAD", "not valid TOML"),
        ('name = "a config"', "damaged"),
        ("format = 2", "format 2"),
        ("format = 1\nruns = [1]", "damaged"),
    ],
)
def test_a_file_that_is_no_lock_is_refused_and_kept(text, words):
    LOCK.write_text(text)
    for command in (verify, lambda: lock(RUN.write("run"))):
        with pytest.raises(InputError, match=words):
            command()
    assert LOCK.read_text() == text


def test_a_lock_cannot_set_the_gate_or_choose_what_is_overwritten(locked):
    text, labels = LOCK.read_text(), Path("runs/ours/query.csv").read_bytes()
    LOCK.write_text(text + '[runs.options]\nignore = "claim"\n')
    with pytest.raises(InputError, match="option"):
        verify()
    LOCK.write_text(text.replace("reid-audit-receipts/runs--ours.receipt", "runs/ours/query.csv"))
    assert (lock().exit_code, Path("runs/ours/query.csv").read_bytes()) == (0, labels)
