import csv
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from reid_audit import InputError, read_places

SAMPLE = Path(str(files("reid_audit_samples") / "places"))


def test_flat_msls_gives_paths_and_points_in_metres():
    images = read_places(SAMPLE)
    assert images.groupby("split")["city"].agg(set).to_dict() == {"train": {"1", "2"}, "val": {"3", "4"}}
    assert set(images["side"]) == {"both"}
    assert all(Path(path).is_file() for path in images["image"])
    # The frames were drawn 12 m apart.
    for _, drive in images.groupby("sequence"):
        assert np.linalg.norm(np.diff(drive[["x", "y", "z"]], axis=0), axis=1) == pytest.approx(12, abs=0.1)


def test_clusters_stand_in_for_coordinates_that_are_all_zero(tmp_path):
    tables = shutil.copytree(SAMPLE / "postprocessed_csv", tmp_path / "postprocessed_csv")
    (tables / "train.csv").unlink()
    rows = pd.read_csv(tables / "val.csv").assign(latitude=0, longitude=0)
    rows.to_csv(tables / "val.csv", index=False)
    near = pdist(read_places(tmp_path)[["x", "y", "z"]]) <= 25
    assert (near == (pdist(rows[["city_id", "cluster"]]) == 0)).all()


def test_official_msls_gives_the_images_that_its_toolbox_scores(reference_data):
    images = read_places(reference_data / "msls-amman")
    for side, folder in (("query", "query"), ("gallery", "database")):
        city = reference_data / "msls-amman/train_val/amman" / folder
        raw, subtasks = (
            csv.DictReader((city / name).read_text().splitlines())
            for name in ("raw.csv", "subtask_index.csv")
        )
        expected = [
            str(city / "images" / f"{row['key']}.jpg")
            for row, subtask in zip(raw, subtasks, strict=True)
            if row["pano"] == "False" and subtask["all"] == "True"
        ]
        assert images["image"][images["side"] == side].tolist() == expected != []
    assert set(images["split"]) == {"train"}


@pytest.mark.parametrize("parent", ["", "test", "images/val"])
def test_named_images(tmp_path, parent):
    for folder, east in (("queries", 500_000), ("database", 500_030)):
        (tmp_path / parent / folder).mkdir(parents=True)
        (tmp_path / parent / folder / f"@{east}.5@4000000@17@T@@@@@@@@@@@.jpg").touch()
    images = read_places(tmp_path)
    assert images[["split", "side"]].to_numpy().tolist() == [["val", "query"], ["val", "gallery"]]
    assert pdist(images[["x", "y", "z"]]).tolist() == [30]


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be listed"):
        read_places(tmp_path / "absent")
    with pytest.raises(InputError, match="no place data set"):
        read_places(tmp_path)
    (tmp_path / "queries").mkdir()
    (tmp_path / "queries/1.jpg").touch()
    with pytest.raises(InputError, match="neither coordinates nor place labels"):
        read_places(tmp_path)
