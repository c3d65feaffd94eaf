"""What the user's tables state wins, unless a known fault shows its own signature."""

import numpy as np
import pytest
from experiments import Run, alarms, as_claim, make_run


def assert_scored_as(report, run):
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)


def message(report, check_id):
    return report.check(check_id).findings[0].message


@pytest.mark.parametrize("queries", [1, 2, 4])
@pytest.mark.parametrize(("side", "step"), [("query", -1), ("gallery", -1), ("query", 1), ("query", 7)])
def test_ids_counted_in_two_ways_are_named_and_no_row_moves(queries, side, step):
    run, clean = make_run(queries=queries), make_run(queries=queries)
    run.sides[side].columns["id"] += step
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert "query ids count from" in message(report, "labels")
    assert_scored_as(report, clean)


def test_ids_counted_in_two_ways_among_junk_in_a_matrix_of_either_direction():
    run, clean = (make_run(junk=20, distractors=20) for _ in range(2))
    run.query, clean.query = run.query[:40], clean.query[:40]
    run.query.columns["id"] = run.query.columns["id"] - 1
    for matrix in (None, {"distances": run.distances()}, {"similarities": -run.distances()}):
        report = run.audit(matrix)
        assert alarms(report) == {"labels": "error"}
        assert_scored_as(report, clean)


def test_shifted_rows_are_not_blamed_on_the_ids_beside_distractors():
    run, clean = (make_run(people=60, queries=1, distractors=20) for _ in range(2))
    run.query.features = np.roll(run.query.features, 1, axis=0)
    report = run.audit()
    assert alarms(report) == {"id-order": "error"}
    assert_scored_as(report, clean)


def test_no_row_moves_where_that_would_hide_only_half_of_wrong_ids():
    run = make_run(people=60, noise=0.7)
    run.query.columns["id"] = [f"p{who + 1:02}" for who in run.query.columns["id"]]
    run.gallery.columns["id"] = [f"p{who:02}" for who in run.gallery.columns["id"]]
    report = run.audit()
    assert alarms(report) == {"id-order": "error"}
    assert report.audited.metrics["mAP"] < 0.1


@pytest.mark.parametrize("side", ["query", "gallery"])
@pytest.mark.parametrize("cameras", [2, 4])
def test_cameras_counted_in_two_ways_are_renumbered(side, cameras):
    run, clean = make_run(cameras=cameras), make_run(cameras=cameras)
    run.sides[side].columns["camera"] -= 1
    report = run.audit()
    assert alarms(report) == {"labels": "warning"}
    assert_scored_as(report, clean)
    assert alarms(run.audit(claim=as_claim(run.naive()))) == {"labels": "error"}


def test_sides_that_really_have_other_cameras_are_left_alone():
    run = make_run(people=60, queries=4, gallery=8)
    run.query = run.query[run.query.columns["camera"] != 4]
    run.gallery = run.gallery[run.gallery.columns["camera"] != 1]
    for side in run.sides.values():
        side.columns["camera"] -= 1
    report = run.audit()
    assert alarms(report) == {}
    assert_scored_as(report, run)


def test_camera_minus_one_is_no_spelling_of_camera_one():
    run = make_run()
    for side in run.sides.values():
        side.columns["camera"][side.columns["camera"] == 4] = -1
    assert_scored_as(run.audit(), make_run())


@pytest.mark.parametrize(
    ("side", "column", "rows", "wrong"),
    [
        ("gallery", "id", [0, 40, 80, 120, 160], 17),
        ("query", "id", [0, 1], 99),
        ("query", "id", [0, 1, 8, 9], [5, 5, 1, 1]),
        ("gallery", "camera", [0, 40, 80], 1),
        ("gallery", "id", [3, 50], -1),
    ],
)
def test_a_table_that_corrects_some_names_is_scored(side, column, rows, wrong):
    run, misnamed = make_run(), make_run()
    misnamed.sides[side].columns[column][rows] = wrong
    for name, named in misnamed.with_names().sides.items():
        run.sides[name].columns["image"] = named.columns["image"]
    report = run.audit(claim=as_claim(run.naive()))
    assert (alarms(report), report.claim.status) == ({}, "confirmed")
    assert f"names would give mAP {100 * misnamed.naive()['mAP']:.1f}" in message(report, "labels")


def test_a_table_that_marks_more_junk_or_merges_cameras_is_scored():
    run = make_run().with_names()
    run.gallery.columns["id"][[3, 50]] = -1
    assert (alarms(run.audit()), run.audit().check("labels").status) == ({}, "note")
    for side in run.sides.values():
        side.columns["camera"] = np.minimum(side.columns["camera"], 3)
    assert alarms(run.audit()) == {"labels": "warning"}
    assert_scored_as(run.audit(), run)


def placeholder_cameras(run):
    run.query.columns["camera"][:], run.gallery.columns["camera"][:] = 0, 1


def ids_numbered_by_shard(run):
    run.gallery.columns["id"] = (run.gallery.columns["id"] - 1) % 15 + 1


def shuffled_ids(run):
    np.random.default_rng(0).shuffle(run.gallery.columns["id"])


@pytest.mark.parametrize("fault", [placeholder_cameras, ids_numbered_by_shard, shuffled_ids])
def test_the_names_win_over_a_known_fault(fault):
    run = make_run().with_names()
    fault(run)
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert_scored_as(report, make_run())


def test_cameras_that_have_nothing_to_do_with_the_names_do_not_pass():
    run = make_run().with_names()
    np.random.default_rng(0).shuffle(run.gallery.columns["camera"])
    assert alarms(run.audit()) == {"labels": "error"}


def with_sequences(key, spell=str):
    """Rows with the same key are numbered from 1, each as a sequence of its own."""
    run, seen = make_run(gallery=9), {}
    both, numbers = run.query + run.gallery, {}
    for row in np.random.default_rng(0).permutation(len(both.features)):
        group = key(both.columns["id"][row], both.columns["camera"][row])
        numbers[row] = seen[group] = seen.get(group, 0) + 1
    both.columns["sequence"] = [spell(numbers[row]) for row in range(len(numbers))]
    return Run(both[:60], both[60:])


@pytest.mark.parametrize("spell", [str, "T{:04}".format])
@pytest.mark.parametrize("key", [lambda who, camera: (who, camera), lambda who, camera: camera])
def test_tracklets_numbered_within_cameras_are_told_apart(key, spell):
    run = with_sequences(key, spell)
    report = run.audit(claim=as_claim(run.naive()))
    assert (alarms(report), report.claim.status) == ({}, "confirmed")
    assert run.audit(ignore_same="sequence").audited.metrics["mAP"] != report.audited.metrics["mAP"]


def test_tracklets_numbered_within_each_id_and_side_are_told_apart():
    run = make_run(queries=2, gallery=6)
    run.query.columns["sequence"], run.gallery.columns["sequence"] = (
        np.tile([2, 1], 30),
        np.tile(range(1, 7), 30),
    )
    report = run.audit(claim=as_claim(run.naive()))
    assert (alarms(report), report.claim.status) == ({}, "confirmed")


def test_a_recording_by_several_cameras_stays_one_sequence():
    run = make_run()
    for side in run.sides.values():
        side.columns["sequence"] = 2 * side.columns["id"] + side.columns["camera"] % 2
    by_sequence = Run(run.query[:], run.gallery[:])
    for side in by_sequence.sides.values():
        side.columns["camera"] = side.columns["sequence"]
    assert_scored_as(run.audit(), by_sequence)


@pytest.mark.parametrize("sides", [["query"], ["gallery"], ["query", "gallery"]])
@pytest.mark.parametrize(
    ("column", "dead"), [("camera", [5]), ("camera", [1]), ("camera", [3, 4]), ("light", [2])]
)
def test_a_model_that_fails_on_one_camera_is_no_error(sides, column, dead):
    run, random = make_run(people=60, queries=5, gallery=10, cameras=5, noise=0.7), np.random.default_rng(0)
    if column == "light":
        for side in run.sides.values():
            side.columns["light"] = random.integers(1, 6, len(side.features))
    if len(dead) > 1 and len(sides) > 1:
        dead = dead[:1]
    for name in sides:
        side = run.sides[name][np.argsort(run.sides[name].columns[column], kind="stable")]
        rows = np.isin(side.columns[column], dead)
        side.features[rows] = random.standard_normal(side.features[rows].shape)
        setattr(run, name, side)
    report = run.audit(claim=as_claim(run.naive()))
    assert (report.passed, report.claim.status) == (True, "confirmed")


def test_a_shuffled_block_within_one_camera_is_still_an_error():
    run = make_run(people=120, queries=2, cameras=2, noise=0.7)
    run.query = run.query[np.argsort(run.query.columns["camera"], kind="stable")]
    np.random.default_rng(0).shuffle(run.query.features[-50:])
    assert alarms(run.audit()) == {"id-order": "error"}


@pytest.mark.parametrize("each", [1, 2, 5])
@pytest.mark.parametrize(
    "again",
    [
        lambda features: features + 1e-7 * np.random.default_rng(0).standard_normal(features.shape),
        lambda features: features.astype(np.float16),
        lambda features: 3.3 * features,
    ],
)
def test_a_gallery_that_is_the_queries_embedded_again(each, again):
    query = make_run(queries=each).without("camera").query
    run = Run(query, query[::-1])
    run.gallery.features = again(run.gallery.features).astype(np.float32)
    report = run.audit()
    assert alarms(report) == {"duplicates": "error"}
    assert len(report.check("duplicates").findings[0].query) == 30 * each
    assert alarms(run.audit({"distances": run.distances()})) == {"duplicates": "error"}


@pytest.mark.parametrize("sides", [["query"], ["gallery"], ["query", "gallery"]])
@pytest.mark.parametrize(
    ("value", "options"),
    [(np.nan, {}), (np.inf, {"rerank": True}), (0, {"query_expansion": True, "multi_query": True})],
)
def test_features_that_are_all_broken(value, sides, options):
    run = make_run(people=8, gallery=3)
    for name in sides:
        run.sides[name].features[:] = value
    report = run.audit(claim={"mAP": "1.2", "rank-1": "1.0"}, **options)
    assert (report.exit_code, alarms(report)["feature-health"]) == (1, "error")


def test_a_matrix_that_is_all_nan():
    report = make_run().audit({"scores": np.full((60, 180), np.nan)}, claim={"mAP": "1.2", "rank-1": "1.0"})
    assert (report.exit_code, alarms(report)["feature-health"]) == (1, "error")
