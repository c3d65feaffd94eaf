"""A figure that was picked on the test set, among the epochs of a log or a capture."""

import json

import pytest
from experiments import alarms, as_claim, make_run

import reid_audit
from reid_audit.reading.capture_note import NOTE_FILE, CaptureNote

NAMES = ("mAP", "rank-1")
# One model as it learns, overfits and stops. The third is the best.
RUNS = [make_run(noise=noise) for noise in (1.6, 1.3, 1.0, 1.1, 1.15)]
EPOCHS = [as_claim(run.naive(), names=NAMES) for run in RUNS]
BEST, LAST = 2, 4
FORMATS = {
    "lines": ("log.txt", "", "Validation Results - Epoch: {0}\nmAP: {1}\nCMC curve, Rank-1  :{2}\n"),
    "one line": ("train.log", "", "[epoch {0}] test mAP: {1} rank-1: {2}\n"),
    "progress": ("log.txt", "", "Epoch[{0}] Iteration[50/50] Loss: 1.2\nmAP: {1}\nRank-1: {2}\n"),
    "iterations": ("log.txt", "", "iter: {0}00 total_loss: 1.2\nmAP: {1}\nRank-1: {2}\n"),
    "table": ("log.txt", "| epoch | mAP | Rank-1 |\n", "| {0} | {1} | {2} |\n"),
    "csv": ("results.csv", "epoch,mAP,rank-1\n", "{0},{1},{2}\n"),
}


def log(epochs, row=FORMATS["lines"][2]):
    return "".join(row.format(at + 1, *figures.values()) for at, figures in enumerate(epochs))


def audit(folder, files_of, text, claim=None, name="log.txt"):
    RUNS[files_of].write(folder)
    (folder / name).write_text(text)
    if claim:
        (folder / "claim.json").write_text(json.dumps(claim))
    return reid_audit.audit(folder)


def said(report):
    return " ".join(each.message for each in report.check("claim").findings)


@pytest.mark.parametrize("form", FORMATS)
def test_the_best_epoch_is_claimed_for_the_last_ones_files(form, tmp_path):
    name, header, row = FORMATS[form]
    report = audit(tmp_path, LAST, header + log(EPOCHS, row), EPOCHS[BEST], name)
    assert report.to_dict()["claim"]["explanations"] == [["best-epoch"]]
    assert "best-epoch" in report.headline
    assert (alarms(report), len(report.check("claim").findings)) == ({"claim": "error"}, 1)
    gap = float(EPOCHS[LAST]["mAP"][:-1]) - float(EPOCHS[BEST]["mAP"][:-1])
    assert "best of 5 evaluations" in said(report)
    assert f"{gap:.2f}" in said(report)
    assert report.check("claim").findings[0].effect["mAP"] == pytest.approx(-gap / 100, abs=1e-4)


def test_the_log_may_follow_a_convention(tmp_path):
    epochs = [as_claim(run.audit(ap="trapezoid").audited.metrics, names=NAMES) for run in RUNS]
    report = audit(tmp_path, LAST, log(epochs), epochs[BEST])
    assert report.to_dict()["claim"]["explanations"] == [["best-epoch", "trapezoid-ap"]]


@pytest.mark.parametrize(
    "ending", ["", "Test with the best model\n", "Loaded checkpoint (epoch 3)\n", "Epoch 6\n"]
)
def test_the_best_epochs_own_files_are_confirmed_with_a_warning(ending, tmp_path):
    retest = ending and ending + log([EPOCHS[BEST]], "mAP: {1}\nCMC curve, Rank-1  :{2}\n")
    report = audit(tmp_path, BEST, log(EPOCHS) + retest, None if retest else EPOCHS[BEST])
    assert (report.claim.status, alarms(report)) == ("confirmed", {"claim": "warning"})
    assert "best of 5 evaluations" in said(report)


def test_each_figure_may_be_its_own_best(tmp_path):
    epochs = [EPOCHS[0] | {"rank-1": "99.00%"}, *EPOCHS[1:]]
    report = audit(tmp_path, LAST, log(epochs), EPOCHS[BEST] | {"rank-1": "99.00%"})
    assert "best-epoch" in report.headline


def test_files_of_no_epoch_are_not_explained_by_it(tmp_path):
    report = audit(tmp_path, 0, log(EPOCHS[1:]), EPOCHS[BEST])
    assert report.claim.status == "unexplained"
    assert "best of 4 evaluations" in said(report)


@pytest.mark.parametrize("overwritten", [False, True])
def test_the_epochs_of_a_capture(overwritten, tmp_path):
    RUNS[LAST].write(tmp_path)
    (tmp_path / NOTE_FILE).write_text(CaptureNote(["eval_func"], "train.py:9", epochs=EPOCHS).text())
    (tmp_path / "claim.json").write_text(json.dumps(EPOCHS[BEST if overwritten else LAST]))
    report = reid_audit.audit(tmp_path, claim=None if overwritten else EPOCHS[BEST])
    assert "best-epoch" in report.headline
    assert "best of 5 evaluations" in said(report)


@pytest.mark.parametrize(("epochs", "files_of"), [(EPOCHS[:3], BEST), (EPOCHS, LAST)])
def test_the_last_epoch_is_no_pick(epochs, files_of, tmp_path):
    report = audit(tmp_path, files_of, log(epochs), epochs[-1])
    assert (report.claim.status, said(report)) == ("confirmed", "")


@pytest.mark.parametrize(
    "row",
    [
        "Test Trial: {0}\nmAP: {1}\nRank-1: {2}\n",
        "Trial {0}: loaded checkpoint (epoch {0}0)\nmAP: {1}\nRank-1: {2}\n",
        "Epoch 60, with head {0}\nmAP: {1}\nRank-1: {2}\n",
        "mAP: {1}\nRank-1: {2}\n",
    ],
)
def test_trials_and_variants_are_no_epochs(row, tmp_path):
    assert "best of" not in said(audit(tmp_path, BEST, log(EPOCHS, row), EPOCHS[BEST]))


def test_two_evaluations_in_each_epoch_are_two_series(tmp_path):
    row = "Epoch {0}\nmAP: {1}\nRank-1: {2}\nThe other direction\nmAP: 1{0}.00%\nRank-1: 2{0}.00%\n"
    assert "best of" not in said(audit(tmp_path / "rises", BEST, log(EPOCHS[:3], row), EPOCHS[BEST]))
    assert "best of 5" in said(audit(tmp_path / "falls", BEST, log(EPOCHS, row), EPOCHS[BEST]))
