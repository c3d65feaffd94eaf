import numpy as np
import pytest
from experiments import make_run
from PIL import Image

import reid_audit


def with_hard_queries(run, hard, features_know):
    """Those queries fail. If the features know why, they all lean one way."""
    random = np.random.default_rng(5)
    run.query.features[hard] = 6 * random.standard_normal((hard.sum(), 32))
    run.query.features[hard] += features_know * 12 * random.standard_normal(32).astype(np.float32)
    return run


@pytest.mark.parametrize(
    ("colour", "name"), [((25, 25, 25), "dark images"), ((230, 210, 30), "yellow upper half")]
)
def test_a_group_is_named_by_what_its_pictures_share(tmp_path, colour, name):
    random = np.random.default_rng(0)
    hard = random.permutation(120) < 25
    run = with_hard_queries(make_run(people=40, queries=3, gallery=3, noise=1.25).with_names(), hard, True)
    for side in run.sides.values():
        for row, image in enumerate(side.columns["image"]):
            pixels = random.integers(0, 255, (32, 16, 3))
            if side is run.query and hard[row]:
                pixels = pixels // 12 + colour
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / image)
    report = reid_audit.audit(run.write(tmp_path))
    group = report.breakdowns["failures"]["groups"][0]
    trait = {each["name"]: each for each in group["traits"]}[name]
    assert hard[group["rows"]].mean() == trait["share"] > 0.8
    assert group["queries"] >= 15
    assert set(report.illustrate().examples[0]) <= set(group["rows"])


def test_the_map_and_the_groups_come_from_the_features_alone():
    hard = np.random.default_rng(0).permutation(150) < 40
    run = with_hard_queries(make_run(people=50, queries=3, noise=1.3), hard, False)
    plain = run.audit()
    run.query.columns["weather"] = np.where(hard, "fog", "sun")
    labelled = run.audit()
    assert labelled.breakdowns["losses"][0]["name"] == "weather fog"
    places = [
        [(dot.row, dot.x, dot.y) for dot in each.illustrate().failure_map] for each in (plain, labelled)
    ]
    assert places[0] == places[1] != []


def test_a_group_counts_all_of_its_failures_and_not_only_the_sample():
    hard = np.random.default_rng(0).permutation(1500) < 600
    run = with_hard_queries(make_run(people=100, queries=15, gallery=4, noise=1.2), hard, True)
    run.query.columns["weather"] = np.where(hard, "fog", "sun")
    failures = run.audit().breakdowns["failures"]
    group = failures["groups"][0]
    assert (failures["sampled"], group["name"]) == (400, "weather fog")
    assert 500 < group["queries"] == len(group["rows"])
    assert group["traits"][0]["failures"] == round(600 * group["traits"][0]["failure_rate"])


def test_failures_are_counted_and_random_columns_describe_nothing():
    run = make_run(people=150, noise=2.0, cameras=2, queries=1, gallery=4)
    for number in range(8):
        run.query.columns[f"tag{number}"] = np.random.default_rng(number).integers(0, 4, 150)
    failures = run.audit().breakdowns["failures"]
    assert failures["total"] == round(150 * (1 - run.naive()["rank-1"]))
    assert failures["sampled"] == failures["total"] > 50
    assert not [each for group in failures["groups"] for each in group["traits"]]
