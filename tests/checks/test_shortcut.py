"""Video frames split at random are found out. The same animals split by video are not."""

import naive
import numpy as np
import pytest
from experiments import alarms, make_run
from layouts import command, report
from videos import write_videos

import reid_audit
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment

VIDEO = "{animal}-{video}"
# How the videos can be told apart, and the flag that the finding must give.
TRACES = {
    "a column": ({"columns": {"video": "{video}"}}, ["--ignore-same", "video"]),
    "a column of another name": ({"columns": {"visit": VIDEO}}, ["--ignore-same", "visit"]),
    "a folder level": ({"name": "{animal}/clip{video}/{serial}.png"}, ["--column", "sequence=folder-1"]),
    "a word of the names": ({"name": "{animal}_v{video}_{serial}.png"}, ["--column", "sequence=name-2"]),
    "the start of the names": (
        {"name": "farm-a-b-c-d-e-f-g-" + VIDEO + "_{serial:05}.png"},
        ["--column", "sequence=name-start"],
    ),
    "frame numbers": ({"name": "{animal}_{frame:05}.png"}, ["--column", "sequence=frame-run"]),
    "a column of frames": (
        {"name": "{serial}x.png", "columns": {"Frame No": "{frame}"}},
        ["--column", "sequence=frame-run"],
    ),
}


def findings(folder, **options):
    return reid_audit.audit(folder, select="shortcut", **options).check("shortcut").findings


@pytest.mark.parametrize("split", ["random", "none"])
def test_borders_give_away_frames_that_were_split_at_random(split, tmp_path):
    (finding,) = findings(write_videos(tmp_path, split))
    scores = finding.details["rank-1"]
    assert (finding.level, scores["borders"] > 0.9, scores["chance"] < 0.1) == ("warning", True, True)
    differences = [float(each.split()[3]) for each in finding.details["values"]]
    assert (len(differences), differences) == (len(finding.pairs), sorted(differences))
    assert all(one != other for (_, one), (_, other) in finding.pairs) or split != "none"


def test_the_same_animals_split_by_video_pass(tmp_path):
    found = reid_audit.audit(write_videos(tmp_path, "video"), select="shortcut").check("shortcut")
    assert (found.status, found.details["rank-1"]["borders"] < 0.25) == ("pass", True)


def test_borders_are_scored_under_the_audited_protocol(tmp_path):
    write_videos(tmp_path, columns={"camera": "{video}"})
    assert findings(tmp_path) == []
    assert "--camera-rule same-id" in findings(tmp_path, camera_rule="off")[0].remedy


@pytest.mark.parametrize("trace", TRACES)
def test_what_the_hits_share_is_named_with_a_flag_that_gives_the_figure(trace, tmp_path):
    layout, flag = TRACES[trace]
    folder = write_videos(tmp_path / "random", pictures=False, **layout)
    (finding,) = findings(folder)
    assert (finding.level, " ".join(flag) in finding.remedy) == ("warning", True)

    by_video = write_videos(tmp_path / "known", pictures=False, columns={"camera": "{video}"})
    expected = reid_audit.audit(by_video, select="claim").audited.metrics["mAP"]
    assert f"mAP {100 * expected:.1f}" in finding.message
    flagged = report(folder, *flag, "--select", "shortcut")
    assert flagged["audited"]["metrics"]["mAP"] == pytest.approx(expected)
    assert not any(each["findings"] for each in flagged["checks"])
    assert findings(write_videos(tmp_path / "video", "video", pictures=False, **layout)) == []


@pytest.mark.parametrize(
    "layout",
    [
        {"columns": {"video": VIDEO}},
        {"name": "video_{animal}/{serial}.png"},
        {"name": "{animal}_{frame:05}.png", "frames": 24, "drift": 0.4},
    ],
)
def test_with_one_video_for_each_animal_no_split_is_sound(layout, tmp_path):
    (finding,) = findings(write_videos(tmp_path, videos=1, pictures=False, **layout))
    # Numbers alone do not prove a video, and this model loses nothing without the nearest frames.
    level = "note" if "drift" in layout else "warning"
    assert (finding.level, finding.remedy.startswith("No split")) == (level, True)


def test_numbered_photographs_and_a_name_for_each_animal_are_no_videos(tmp_path):
    layout = {"name": "{animal}/{frame}.png", "columns": {"nickname": "cow {animal}"}}
    assert findings(write_videos(tmp_path, videos=1, frames=24, pictures=False, **layout)) == []


def test_a_strict_fix_does_not_hide_the_shortcut(tmp_path):
    folder = write_videos(tmp_path / "frames", videos=1, frames=12)
    code, out, _ = command("fix", folder, "--strict", "--out", tmp_path / "fixed")
    assert (code, "Not repaired, shortcut" in out) == (0, True)
    assert alarms(reid_audit.audit(tmp_path / "fixed"))["shortcut"] == "warning"


def test_a_strict_fix_applies_the_rule_of_a_column(tmp_path):
    folder = write_videos(tmp_path / "frames", pictures=False, columns={"video": VIDEO})
    command("fix", folder, "--strict", "--out", tmp_path / "fixed")
    ruled = reid_audit.audit(folder, ignore_same="video", select="claim").audited.metrics
    assert reid_audit.audit(tmp_path / "fixed").audited.metrics == pytest.approx(ruled)


def test_other_features_and_labels_are_scored_as_a_plain_evaluator_scores_them(tmp_path):
    run, other = make_run(junk=5), make_run(seed=1, junk=5)
    other.gallery.columns = run.gallery.columns
    what_if = run_audit(open_experiment(run.write(tmp_path), rerank=True))[0][0].evidence.what_if
    features = (other.query + other.gallery).features
    assert what_if.result(features=features).metrics["mAP"] == pytest.approx(other.naive()["mAP"])

    some, cameras = np.arange(0, 60, 3), np.arange(len(features)) % 2
    found = what_if.result(
        features=features, columns={"camera": cameras.astype(str).astype(object)}, queries=some
    )
    labels = other.query.columns["id"][some], other.gallery.columns["id"], cameras[some], cameras[60:]
    assert found.metrics["mAP"] == pytest.approx(naive.score(other.distances()[some], *labels)["mAP"])
