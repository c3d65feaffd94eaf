import csv
import json
from importlib.resources import files
from pathlib import Path

import naive
import numpy as np
import pytest
from experiments import alarms, cli
from reid_audit_samples import flawed_evaluator
from reid_audit_samples.drives import image_path
from reid_audit_samples.embedding import embed, embed_street
from reid_audit_samples.experiments import draw_all

import reid_audit

ROOT = Path(str(files("reid_audit_samples")))
SAMPLES, SIDES = ("clean", "flawed"), ("query", "gallery")


def column(folder, side, name):
    with (folder / f"{side}.csv").open(encoding="utf-8") as file:
        return np.array([row[name] for row in csv.DictReader(file)])


def evaluator_inputs(folder):
    distances = naive.distances(*(np.load(folder / f"{side}_features.npy") for side in SIDES))
    return distances, *(column(folder, side, name).astype(int) for name in ("id", "camera") for side in SIDES)


def claim(folder):
    written = json.loads((folder / "claim.json").read_text())
    return {name: float(text.rstrip("%")) / 100 for name, text in written.items()}


def test_clean_sample_passes_with_every_check_run():
    report = reid_audit.audit(ROOT / "clean")
    result = report.to_dict()
    assert alarms(report) == {}
    assert result["claim"]["status"] == "confirmed"
    assert {each.id for each in report.checks if each.status == "skipped"} <= {"coordinates", "predictions"}
    expected = naive.score(*evaluator_inputs(ROOT / "clean"))
    assert result["audited"]["metrics"] == pytest.approx(expected)
    assert 0.55 < expected["mAP"] < 0.8


def test_flawed_sample_shows_its_planted_faults_and_no_others():
    report = reid_audit.audit(ROOT / "flawed")
    result = report.to_dict()
    assert result["claim"]["explanations"] == [["no-camera-rule", "unrepaired"]]
    assert "thin" not in json.dumps([each["findings"] for each in result["checks"]]).split()
    found = alarms(report)
    found.pop("claim", None)
    assert found == {"camera-overlap": "error", "duplicates": "error", "timezone": "warning"}
    findings = {each["id"]: each["findings"] for each in result["checks"]}
    assert len(findings["blur"][0]["rows"]["gallery"]) == 8
    assert len(findings["occlusion"][0]["rows"]["gallery"]) == 10
    assert any("4 pairs of images are near copies" in each["message"] for each in findings["duplicates"])


def test_flawed_claim_is_what_the_flawed_evaluator_gives():
    cmc, mean_ap = flawed_evaluator.evaluate(*evaluator_inputs(ROOT / "flawed"))
    expected = {"mAP": mean_ap, "rank-1": cmc[0], "rank-5": cmc[4], "rank-10": cmc[9]}
    assert claim(ROOT / "flawed") == pytest.approx(expected, abs=5.1e-5)


def test_place_sample_passes_with_every_breakdown():
    report = reid_audit.audit(ROOT / "places")
    result = report.to_dict()
    assert alarms(report) == {}
    assert result["claim"]["status"] == "confirmed"
    assert result["queries"] == {"total": 128, "scored": 128}
    assert 0.6 < result["audited"]["metrics"]["recall@1"] < 0.95
    statuses = {each.id: each.status for each in report.checks}
    assert [statuses[name] for name in ("images", "train-overlap", "coordinates")] == ["pass"] * 3
    slices = {
        name: {each["name"]: each for each in result["breakdowns"][name]}
        for name in ("sequences", "day-night", "cities", "radii")
    }
    assert [len(each) for each in slices.values()] == [2, 2, 2, 5]
    day, night = slices["day-night"].values()
    assert (day["queries"], night["queries"]) == (96, 32)
    assert night["recall@1"] < day["recall@1"]


def test_place_descriptors_come_from_the_saved_pixels():
    with (ROOT / "places/postprocessed_csv/val.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[::10]
    again = np.array([embed_street(ROOT / "places" / image_path("val", row)) for row in rows])
    assert np.load(ROOT / "places/val_descriptors.npy")[::10] == pytest.approx(again, abs=0.01)


def test_demo_writes_its_report_and_succeeds():
    done = cli("demo")
    assert done.returncode == 0, done.stderr
    assert "camera-overlap" in done.stdout
    assert Path("reid-audit-report.html").is_file()


def test_samples_stay_small():
    assert sum(path.stat().st_size for path in ROOT.rglob("*.*") if path.suffix != ".pyc") < 2.8e6


@pytest.mark.parametrize("name", SAMPLES)
def test_features_come_from_the_saved_pixels(name):
    images = column(ROOT / name, "gallery", "image")[::10]
    again = np.array([embed(ROOT / name / image) for image in images])
    assert np.load(ROOT / name / "gallery_features.npy")[::10] == pytest.approx(again, abs=0.01)


def test_redrawing_gives_the_same_samples(tmp_path):
    draw_all(tmp_path)
    for name in SAMPLES:
        old, new = ROOT / name, tmp_path / name
        assert {path.relative_to(old) for path in old.rglob("*")} == {
            path.relative_to(new) for path in new.rglob("*")
        }
        for table in ("query.csv", "gallery.csv", "train.txt"):
            assert (new / table).read_text() == (old / table).read_text()
        # JPEG libraries differ a little, which may move a query or two by a rank.
        assert claim(new) == pytest.approx(claim(old), abs=0.045)
        assert claim(new)["mAP"] == pytest.approx(claim(old)["mAP"], abs=0.01)
    for table in ("places/postprocessed_csv/train.csv", "places/postprocessed_csv/val.csv"):
        assert (tmp_path / table).read_text() == (ROOT / table).read_text()
    assert claim(tmp_path / "places") == pytest.approx(claim(ROOT / "places"), abs=0.045)
