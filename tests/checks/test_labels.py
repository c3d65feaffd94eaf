"""The labels, query-coverage and junk checks."""

import numpy as np
import pytest
from experiments import alarms, make_run


def renumbered(cells):
    return np.unique(cells, return_inverse=True)[1]


def with_cameras_3_and_7():
    run = make_run(cameras=3)
    for side in run.sides.values():
        side.columns["camera"] = np.array([0, 1, 3, 7])[side.columns["camera"]]
    run.query = run.query[run.query.columns["camera"] != 1]
    return run.with_names()


def test_cameras_renumbered_per_side_are_repaired_from_the_names():
    run = with_cameras_3_and_7()
    for side in run.sides.values():
        side.columns["camera"] = renumbered(side.columns["camera"])
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert "for each side on its own" in report.check("labels").findings[0].message
    assert report.audited.metrics == pytest.approx(with_cameras_3_and_7().naive(), abs=1e-6)


def test_labels_renumbered_once_for_both_sides_pass():
    run = with_cameras_3_and_7()
    for side in run.sides.values():
        side.columns |= {"camera": side.columns["camera"] - 1, "id": 1000 - side.columns["id"]}
    assert alarms(run.audit()) == {}


def test_camera_10_read_as_1():
    run = make_run(cameras=12, gallery=12).with_names()
    expected = run.naive()
    for side in run.sides.values():
        side.columns["camera"] = np.array([int(str(camera)[0]) for camera in side.columns["camera"]])
    report = run.audit()
    assert "first digit" in report.check("labels").findings[0].message
    assert report.audited.metrics == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("named", [True, False])
def test_ids_renumbered_per_side(named):
    run = make_run()
    run.query = run.query[10:]
    run, expected = run.with_names() if named else run, run.naive()
    for side in run.sides.values():
        side.columns["id"] = renumbered(side.columns["id"])
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert (report.audited.metrics == pytest.approx(expected, abs=1e-6)) == named


def test_junk_renumbered_as_a_person_is_junk_again():
    run = make_run(junk=30).with_names()
    expected = run.naive()
    for side in run.sides.values():
        side.columns["id"] = side.columns["id"] + 1
    assert run.audit().audited.metrics == pytest.approx(expected, abs=1e-6)


def test_names_that_are_out_of_step_do_not_overrule_good_labels():
    run = make_run().with_names()
    np.random.default_rng(0).shuffle(run.gallery.columns["image"])
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)


def test_one_camera_spelled_two_ways():
    run = make_run()
    expected = run.naive()
    run.query.columns["camera"] = [f"cam{camera:02}" for camera in run.query.columns["camera"]]
    run.gallery.columns["camera"] = [f"{camera:02}" for camera in run.gallery.columns["camera"]]
    report = run.audit()
    assert (alarms(report), report.audited.metrics) == (
        {"labels": "warning"},
        pytest.approx(expected, abs=1e-6),
    )
    run.gallery.columns["camera"] = [f"ir{camera}" for camera in run.gallery.columns["camera"]]
    assert alarms(run.audit()) == {}


@pytest.mark.parametrize("source", ["query", "gallery"])
def test_one_image_under_two_ids(source):
    run = make_run()
    run.gallery.features[100] = run.sides[source].features[20]
    assert alarms(run.audit()).items() >= {("labels", "error")}
    assert "duplicates" not in alarms(run.audit())


@pytest.mark.parametrize(("kept", "level"), [(11, "error"), (70, "warning"), (78, "note"), (80, "pass")])
def test_query_coverage(kept, level):
    run = make_run(people=80, queries=1)
    run.gallery = run.gallery[: 6 * kept]
    check = run.audit().check("query-coverage")
    assert check.status == level
    if kept == 11:
        share = run.naive()["mAP"]
        assert f"Over those 11 the score is mAP {100 * share:.1f}" in check.findings[0].message
        assert f"over all 80 it is mAP {100 * share * 11 / 80:.1f}" in check.findings[0].message
        assert alarms(run.audit(unmatched="drop")) == {}


def test_a_large_gallery_only_id_may_be_junk_but_id_0_is_a_distractor():
    run = make_run(distractors=60)
    assert run.audit().check("junk").status == "pass"
    run.gallery.columns["id"][:60] = 9999
    assert run.audit().check("junk").findings[0].gallery == list(range(60))
