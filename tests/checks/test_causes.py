"""Causes that have a signature of their own, each beside what must not be blamed on it."""

import naive
import numpy as np
import pytest
from experiments import Run, alarms, make_run
from routes import seen_at

import reid_audit
from reid_audit import InputError


def said(report, check_id):
    return " ".join(each.message for each in report.check(check_id).findings)


def shuffled(run, seed=0):
    random = np.random.default_rng(seed)
    return Run(*(side[random.permutation(len(side.features))] for side in run.sides.values()))


def with_offset(run, size):
    for side in run.sides.values():
        side.features = (side.features / np.linalg.norm(side.features, axis=1, keepdims=True)) + np.float32(
            size
        )
    return run


@pytest.mark.parametrize(("noise", "level"), [(2.6, "error"), (1.85, "warning"), (1.5, None)])
def test_nearly_dead_features_and_a_weak_baseline(noise, level):
    report = make_run(people=900, queries=1, gallery=8, noise=noise, dimensions=24).audit()
    assert report.audited.metrics["mAP"] < 0.06
    assert alarms(report) == ({"feature-health": level} if level else {})
    assert ("weights were not loaded" in said(report, "feature-health")) == bool(level)


@pytest.mark.parametrize(("noise", "level"), [(1.0, None), (1.4, None), (3, "error"), (50, "error")])
def test_cosines_near_one_are_an_error_only_if_they_rank_badly(noise, level):
    report = with_offset(make_run(people=60, noise=noise), 6).audit()
    assert alarms(report) == ({"feature-health": level} if level else {})
    assert ("input was scaled twice" in said(report, "feature-health")) == bool(level)


@pytest.mark.parametrize("seed", range(6))
def test_float32_rounding_of_cosines_near_one_is_no_mistake(seed):
    run = with_offset(make_run(seed, people=60), 8)
    query, gallery = (
        side.features / np.linalg.norm(side.features, axis=1, keepdims=True) for side in run.sides.values()
    )
    # Row numbers break the ties, as a stable sort does.
    distances = (1 - query @ gallery.T).argsort(kind="stable").argsort()
    mean_ap = 100 * naive.score(distances, *run.labels)["mAP"]
    assert run.audit(claim={"mAP": f"{mean_ap:.4f}"}).to_dict()["claim"]["status"] == "confirmed"
    assert run.audit(claim={"mAP": f"{mean_ap + 0.2:.4f}"}).exit_code == 1


SHARINGS = {
    "one row at a time": lambda rows, count: np.arange(rows) % count,
    "one block of rows": lambda rows, count: np.arange(rows) // -(-rows // count),
    "32 rows at a time": lambda rows, count: np.arange(rows) // 32 % count,
}


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.parametrize(
    ("count", "joined", "matrix"), [(2, False, False), (4, True, False), (3, False, True)]
)
def test_ids_numbered_per_process(sharing, count, joined, matrix):
    run = shuffled(make_run(people=50, queries=3, gallery=10))
    processes = np.concatenate([SHARINGS[sharing](rows, count) for rows in ([650] if joined else [150, 500])])
    numberings = np.array([np.random.default_rng(seed).permutation(51) for seed in range(count)])
    for side, own in zip(run.sides.values(), np.split(processes, [150]), strict=True):
        side.columns["id"] = numberings[own, side.columns["id"]]
    report = run.audit({"distances": run.distances()} if matrix else None)
    assert alarms(report) == {"labels": "error"}
    assert f"{count} processes that took {sharing}" in said(report, "labels")


@pytest.mark.parametrize("sharing", ["one row at a time", "one block of rows"])
def test_each_process_counts_the_ids_that_it_sees(sharing):
    run, random = make_run(people=150, queries=5, gallery=14), np.random.default_rng(0)
    run = Run(*(side[random.random(len(side.features)) < 0.6] for side in run.sides.values()))
    for side in run.sides.values():
        ids = side.columns["id"]
        for process in range(4):
            own = SHARINGS[sharing](len(ids), 4) == process
            ids[own] = np.unique(ids[own], return_inverse=True)[1]
    assert "numbered by each process on its own" in said(run.audit(), "labels")


def test_a_model_that_knows_only_its_own_camera_is_not_blamed_on_processes():
    run, random = make_run(people=50, queries=4, gallery=8), np.random.default_rng(0)
    looks = random.standard_normal((51, 5, 32))
    for side in run.sides.values():
        side.features = 0.3 * side.features * random.choice([-1, 1], side.features.shape)
        side.features += looks[side.columns["id"], side.columns["camera"]]
    run = Run(*(side[np.argsort(side.columns["camera"], kind="stable")] for side in run.sides.values()))
    assert "labels" not in alarms(run.audit())


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("missing", [(2, 7), (1,), (9, 10)])
def test_cameras_numbered_on_each_side(missing, renumbered):
    run = make_run(people=80, queries=3, gallery=10, cameras=10)
    run.query = run.query[~np.isin(run.query.columns["camera"], missing)]
    for side in run.sides.values() if renumbered else ():
        side.columns["camera"] = np.unique(side.columns["camera"], return_inverse=True)[1]
    # Without the last cameras, counting again changes nothing.
    is_wrong = renumbered and missing != (9, 10)
    assert alarms(run.audit()) == ({"labels": "warning"} if is_wrong else {})


@pytest.mark.parametrize("noise", [1.0, 1.35])
def test_ids_numbered_on_each_side_are_not_blamed_on_processes(noise):
    run = make_run(people=90, queries=4, gallery=12, noise=noise)
    run.query = run.query[run.query.columns["id"] % 7 > 0]
    for side in run.sides.values():
        side.columns["id"] = np.unique(side.columns["id"], return_inverse=True)[1]
    report = run.audit()
    assert alarms(report) == {"labels": "error"}
    assert "for each side on its own" in said(report, "labels")


def test_cameras_in_another_order_on_one_side():
    run = make_run(people=60, queries=3, gallery=8)
    run.gallery.columns["camera"] = np.array([0, 3, 1, 4, 2])[run.gallery.columns["camera"]]
    assert "1 with 3, 2 with 1, 3 with 4 and 4 with 2" in said(run.audit(), "labels")


def test_pairs_of_similar_cameras_are_not_blamed_on_numbering():
    run = make_run(people=60, queries=1, gallery=8, cameras=2)
    # Cameras 1 and 2 share a view, as do 3 and 4. No match is from the query's own camera.
    run.query.columns["camera"] = 2 * run.query.columns["camera"] - run.query.columns["id"] // 2 % 2
    run.gallery.columns["camera"] = (
        2 * run.gallery.columns["camera"] - (run.gallery.columns["id"] // 2 + 1) % 2
    )
    assert alarms(run.audit()) == {}


@pytest.mark.parametrize("part", ["features", "columns"])
@pytest.mark.parametrize("source", ["query", "gallery"])
def test_one_array_saved_as_both_sides_of_different_sizes(part, source):
    run = make_run()
    for side in run.sides.values():
        setattr(side, part, getattr(run.sides[source], part))
    with pytest.raises(InputError, match="saved as both"):
        run.audit()


@pytest.mark.parametrize(("part", "gallery"), [("features", 4), ("features", 6), ("columns", 4)])
def test_one_array_saved_as_both_sides_that_fits_the_shapes(part, gallery):
    run = shuffled(make_run(queries=4, gallery=gallery))
    setattr(run.query, part, getattr(run.gallery[:120], part))
    report = run.audit()
    assert alarms(report).keys() - {"query-coverage"} == {"id-order"}
    assert "saved as both" in said(report, "id-order")


def test_one_array_saved_as_both_sides_is_not_blamed_on_the_numbering():
    run = make_run(people=80, queries=3, gallery=12)
    run.gallery = run.gallery[:240]
    run.gallery.features = run.query.features
    assert alarms(run.audit()).keys() == {"id-order", "query-coverage"}


def test_one_array_saved_as_both_sides_under_the_same_ids():
    run = make_run(queries=4, gallery=4)
    run.gallery.features, run.gallery.columns["camera"] = run.query.features, run.query.columns["camera"] + 4
    assert "saved as both" in said(run.audit(), "duplicates")


ROUTE = np.arange(400.0)


def route_audit(seen, query, gallery, **options):
    features = {"query_features": seen_at(seen, 0.6, 1), "gallery_features": seen_at(ROUTE, 0.5, 2)}
    return reid_audit.audit({"query": query, "gallery": gallery} | features, **options)


@pytest.mark.parametrize("drift", [12 * np.sin(ROUTE / 30), 10 * np.sin(ROUTE / 127), ROUTE // 50 % 3 * 5])
def test_frame_numbers_that_drift(drift):
    report = route_audit(ROUTE + drift, {"frame": ROUTE}, {"frame": ROUTE}, tolerance=1)
    assert alarms(report) == {"id-order": "warning"}
    assert "drifting between" in said(report, "id-order")


def on_a_grid(frames, east=0.0):
    """A route that runs back and forth, along streets that are 60 m apart."""
    street, along = np.divmod(frames, 20)
    easting = 12 * np.where(street % 2, 19 - along, along)
    return {"easting": 500_000 + easting + east, "northing": 4_000_000 + 60.0 * street}


def test_displaced_positions_are_not_blamed_on_rows():
    text = said(route_audit(ROUTE, on_a_grid(ROUTE, east=60), on_a_grid(ROUTE)), "id-order")
    assert "positions of one side seem displaced: the best matches lie 60 m" in text
    assert "rows" not in text


def test_an_offset_along_the_route_may_be_either():
    text = said(route_audit(ROUTE + 5, on_a_grid(ROUTE), on_a_grid(ROUTE)), "id-order")
    assert "a steady +5 rows. An error in the positions and shifted frames both do that" in text


@pytest.mark.parametrize(
    ("train_folder", "test_folder", "is_shared"),
    [
        ("images/{id}", "images/{id}", True),
        ("{id}", "{id}", True),
        ("train/{id}", "test/{id}", False),
        ("camera{camera}", "camera{camera}", False),
        ("images", "images", False),
    ],
)
def test_the_same_ids_and_folders_in_training_and_test(train_folder, test_folder, is_shared):
    run = make_run()
    lists = {
        "train": dict(make_run(people=40).gallery.columns),
        **{n: s.columns for n, s in run.sides.items()},
    }
    for name, columns in lists.items():
        folder = train_folder if name == "train" else test_folder
        rows = enumerate(zip(columns["id"], columns["camera"], strict=True))
        columns["image"] = [f"{folder.format(id=who, camera=by)}/{name}{row}.jpg" for row, (who, by) in rows]
    assert alarms(run.audit(train=lists["train"])) == ({"train-overlap": "warning"} if is_shared else {})


@pytest.mark.parametrize(("sizes", "notes"), [([30] * 12, 0), ([30] * 12 + [400], 1), ([30], 1)])
def test_many_gallery_only_ids_are_people(sizes, notes):
    run = make_run(gallery=4)
    strangers = make_run(seed=1, people=200, gallery=4).gallery[: sum(sizes)]
    strangers.columns["id"] = np.repeat(100 + np.arange(len(sizes)), sizes)
    assert said(Run(run.query, run.gallery + strangers).audit(), "junk").count("may be junk") == notes


@pytest.mark.parametrize(("people", "level"), [(12, "warning"), (40, "error")])
def test_chance_on_few_queries_may_be_bad_luck(people, level):
    run, random = make_run(people=people), np.random.default_rng(0)
    for side in run.sides.values():
        side.features = random.standard_normal(side.features.shape)
    assert alarms(run.audit()) == {"feature-health": level}


@pytest.mark.parametrize("noise_when_trained", [0.3, 1.0])
def test_one_model_tested_on_every_split(tmp_path, noise_when_trained):
    unseen, trained = (make_run(people=120, noise=noise) for noise in (1.0, noise_when_trained))
    random = np.random.default_rng(0)
    splits = [random.permutation(120)[:60] + 1 for _ in range(10)]
    for name, side in unseen.sides.items():
        was_trained_on = ~np.isin(side.columns["id"], splits[0])
        side.features[was_trained_on] = trained.sides[name].features[was_trained_on]
    for number, ids in enumerate(splits, 1):
        sides = (side[np.isin(side.columns["id"], ids)] for side in unseen.sides.values())
        Run(*sides).write(tmp_path / f"trial{number}")
    report = reid_audit.audit(tmp_path)
    assert alarms(report) == ({"train-overlap": "warning"} if noise_when_trained < 1 else {})
    assert ("the model of trial1 is tested" in said(report, "train-overlap")) == (noise_when_trained < 1)
