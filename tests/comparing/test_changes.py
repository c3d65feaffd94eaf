"""What `compare` says changed between two runs of the same images."""

import copy

import numpy as np
import pytest
from experiments import make_run

from reid_audit import compare


def diagnosis(first, later, folder):
    report = compare(first.write(folder / "before"), later.write(folder / "after"))
    return {each.name: each for each in report.pairs[0].diagnosis.aspects}


def shuffled_run():
    run, random = make_run(people=40, queries=4, gallery=12), np.random.default_rng(0)
    run.query, run.gallery = (side[random.permutation(len(side.features))] for side in run.sides.values())
    return run


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("side", "column", "change", "expected"),
    [
        ("query", "camera", lambda cells: cells + 2, "has +2 added to every value"),
        ("gallery", "camera", lambda cells: np.array([0, 2, 1, 4, 3])[cells], "was renumbered"),
        ("gallery", "camera", lambda cells: np.minimum(cells, 3), "has its 4 values merged into 3"),
        ("gallery", "camera", lambda cells: np.roll(cells, 2), "is shifted 2 rows down"),
        ("query", "camera", np.sort, "holds the same values in another order"),
        ("gallery", "id", lambda cells: np.r_[cells[:5] % 40 + 1, cells[5:]], "differs in 5 of 480 rows"),
    ],
)
def test_equal_features_show_which_column_changed(side, column, change, expected, named, tmp_path):
    first = shuffled_run()
    if named:
        for name, each in first.sides.items():
            each.columns["image"] = np.array([f"{name}-{row}.jpg" for row in range(len(each.features))])
    later = copy.deepcopy(first)
    later.sides[side].columns[column] = change(first.sides[side].columns[column])
    found = diagnosis(first, later, tmp_path)
    assert found["features"].status == "same"
    assert f"In the {side} set, the column {column} {expected}" in found["labels"].detail
    assert found["labels"].detail.count("the column") == 1


def test_one_new_numbering_for_both_sides_is_not_blamed(tmp_path):
    first = shuffled_run()
    later = copy.deepcopy(first).without("camera")
    for side in later.sides.values():
        side.columns["id"] = 100 - side.columns["id"]
    first.gallery.columns["camera"][:5] = 1
    later.query.columns["camera"] = first.query.columns["camera"]
    later.gallery.columns["camera"] = np.r_[np.full(5, 2), first.gallery.columns["camera"][5:]]
    detail = diagnosis(first, later, tmp_path)["labels"].detail
    assert "the column camera differs in 5" in detail
    assert "the column id" not in detail


@pytest.mark.parametrize(("batch", "strength"), [(16, 0.3), (10, 0.5), (64, 0.6), (32, 3)])
def test_descriptors_that_depend_on_their_batch_are_not_blamed_on_precision(batch, strength, tmp_path):
    first = shuffled_run()
    later = copy.deepcopy(first)
    for side in later.sides.values():
        for start in range(0, len(side.features), batch):
            side.features[start : start + batch] += strength * side.features[start : start + batch].mean(0)
    detail = diagnosis(first, later, tmp_path)["features"].detail
    assert f"each batch of {batch} changed together" in detail
    assert "precision" not in detail


def test_a_change_that_goes_with_the_identity_is_not_blamed_on_batches(tmp_path):
    first = make_run(people=60, gallery=12)
    first.gallery = first.gallery[np.random.default_rng(0).random(720) < 0.7]
    later, by_id = copy.deepcopy(first), np.random.default_rng(1).normal(0, 0.1, (61, 32))
    for side in later.sides.values():
        side.features += by_id[side.columns["id"]].astype(np.float32)
    assert "slight" in diagnosis(first, later, tmp_path)["features"].detail
