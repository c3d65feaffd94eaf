"""These download the default backbone."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import train
from huggingface_hub import hf_hub_download
from network import DEFAULT_BACKBONE, PlaceNetwork
from wrong_extractions import WAYS, extract

import reid_audit

SAMPLE = train.SMOKE["data"]


@pytest.fixture
def run(monkeypatch, tmp_path):
    def audited(*arguments):
        monkeypatch.setattr(sys, "argv", ["train.py", "--out", str(tmp_path / "out"), *map(str, arguments)])
        assert train.main(train.arguments()) == 0
        report = reid_audit.audit(tmp_path / "out", fail_on="warning")
        assert (report.exit_code, report.to_dict()["claim"]["status"]) == (0, "confirmed")
        return report

    return audited


def test_smoke_run_overfits_and_is_confirmed_on_held_out_cities(run, capfd):
    report = run("--smoke")
    losses = [float(each) for each in re.findall(r"^epoch \d+: loss ([\d.]+)", capfd.readouterr().out, re.M)]
    assert losses[0] > 0.05
    assert max(losses[-3:]) < 0.005
    assert {each.id: each.status for each in report.checks}["train-overlap"] == "pass"
    assert report.audited.metrics["recall@1"] > 0.8


def test_images_alone_get_a_baseline_from_a_backbone_in_a_folder(run, tmp_path):
    for name in ("config.json", "preprocessor_config.json", "model.safetensors"):
        backbone = Path(hf_hub_download(DEFAULT_BACKBONE, name)).parent
    images = reid_audit.read_places(SAMPLE).query("sequence in ['17', '18', '21']")
    for row in images.itertuples():
        folder = tmp_path / "data" / ("database" if row.sequence == "17" else "queries")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.image, folder / f"@@@@@{row.lat}@{row.lon}@.jpg".replace("@@@", "@0@0@", 1))
    report = run(
        "--data", tmp_path / "data", "--backbone", backbone, "--epochs", 0, "--size", 64, 96, "--workers", 0
    )
    # The third drive is along a street that the database lacks.
    assert report.to_dict()["queries"] == {"total": 16, "scored": 8}


def test_place_labels_do_without_coordinates(run, tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    for table in (data / "postprocessed_csv").iterdir():
        pd.read_csv(table).assign(latitude=0, longitude=0).to_csv(table, index=False)
    assert "truth=place" in run("--smoke", "--data", data, "--epochs", 1).audited.signature


def test_held_out_cities_leave_the_training_set(monkeypatch):
    images = reid_audit.read_places(SAMPLE)
    monkeypatch.setattr(sys, "argv", ["train.py", "--smoke", "--out", "out", "--val-cities", "1", "4"])
    options = train.arguments()
    assert [set(each["city"]) for each in train.split_by_city(images, options)] == [{"2", "3"}, {"1", "4"}]
    options.val_cities = None
    images.loc[images["split"].eq("train").idxmax(), "city"] = "3"
    assert [set(each["city"]) for each in train.split_by_city(images, options)] == [{"1", "2"}, {"3", "4"}]
    options.val_cities = ["paris"]
    with pytest.raises(reid_audit.InputError, match="1, 2, 3, 4"):
        train.split_by_city(images, options)


def test_compare_tells_wrong_extractions_of_real_photographs_apart(reference_data, tmp_path):
    people = reference_data / "partial-reid"
    extract(PlaceNetwork(DEFAULT_BACKBONE), people / "occluded", people / "whole", tmp_path, (128, 64))
    pairs = reid_audit.compare(
        *(tmp_path / way for way in ("right", *WAYS)), names=["first", *WAYS]
    ).to_dict()["pairs"]
    again, bgr, training = (pair["diagnosis"]["aspects"][0] for pair in pairs)
    assert [each["status"] for each in (again, bgr, training)] == ["same", "different", "different"]
    assert "RGB or BGR" in bgr["detail"]
    assert "batch norm" in training["detail"]
    assert pairs[2]["delta"] < 0
    assert pairs[2]["p"] < 0.05
