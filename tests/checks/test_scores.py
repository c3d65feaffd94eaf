"""Faults in features, scores and labels: each planted, beside a correct look-alike."""

from datetime import UTC, datetime, timedelta
from functools import partial

import naive
import numpy as np
import pytest
from experiments import alarms, as_claim, make_run


def unit(features):
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def test_one_side_normalised():
    run = make_run()
    run.query.features = unit(run.query.features)
    assert alarms(run.audit()) == {"normalization": "error"}
    assert alarms(run.audit(claim=as_claim(run.naive()))) == {"normalization": "warning"}
    assert run.audit(metric="euclidean").audited.metrics == pytest.approx(run.naive(), abs=1e-6)


def test_some_rows_normalised():
    run = make_run()
    run.query.features, run.gallery.features[:170] = (
        unit(run.query.features),
        unit(run.gallery.features[:170]),
    )
    assert run.audit().check("normalization").findings[0].gallery == list(range(170, 180))


@pytest.mark.parametrize("spread", [0, 0.004, 0.02, 0.1, 0.3])
def test_lengths_that_only_scatter_around_one_pass(spread):
    run, random = make_run(), np.random.default_rng(0)
    for side in run.sides.values():
        side.features = (
            unit(side.features) * np.exp(random.normal(0, spread, (len(side.features), 1)))
        ).astype(np.float16)
    assert alarms(run.audit()) == {}


def test_truncated_and_overflowed_scores_but_not_hamming_distances():
    run = make_run(dimensions=64)
    distances = 1 + run.distances()
    for broken in (
        distances.astype(np.int32),
        np.floor(distances),
        (distances * 260).astype(np.int64).astype(np.uint8),
    ):
        assert alarms(run.audit({"distances": broken})) == {"integer-division": "error"}
    hamming = ((run.query.features > 0)[:, None] != (run.gallery.features > 0)).sum(axis=2).astype(np.uint8)
    scaled = ((distances - distances.min()) / np.ptp(distances) * 255).astype(np.uint8)
    for sound in (hamming, scaled):
        assert alarms(run.audit({"distances": sound})) == {"ties": "warning"}


@pytest.mark.parametrize("value", [np.nan, np.inf, 0])
def test_broken_feature_rows(value):
    run = make_run()
    run.query.features[4], run.gallery.features[[9, 50]] = value, value
    report = run.audit()
    (finding,) = report.check("feature-health").findings
    assert (alarms(report), finding.query, finding.gallery) == ({"feature-health": "error"}, [4], [9, 50])
    assert report.audited.scored == 60


def test_nans_in_a_matrix_but_not_masking_by_infinity():
    run = make_run()
    matrix = run.distances()
    matrix[3], matrix[:, 7] = np.nan, np.nan
    (finding,) = run.audit({"distances": matrix}).check("feature-health").findings
    assert (finding.query, finding.gallery) == ([3], [7])
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    masked = np.where(
        (query_ids[:, None] == gallery_ids) & (query_cameras[:, None] == gallery_cameras),
        np.inf,
        run.distances(),
    )
    assert alarms(run.audit({"distances": masked})) == {}


@pytest.mark.parametrize("noise", [0, 1e-6, 1000])
def test_collapsed_or_random_features_give_one_finding(noise):
    run, random = make_run(), np.random.default_rng(0)
    point = random.standard_normal(32)
    for side in run.sides.values():
        side.features = (point + noise * random.standard_normal(side.features.shape)).astype(np.float32)
    assert alarms(run.audit()) == {"feature-health": "error"}


def test_a_weak_model_and_a_narrow_cone_are_healthy():
    assert alarms(make_run(noise=2.5).audit()) == {}
    run = make_run()
    for side in run.sides.values():
        side.features = unit(side.features) + 3
    assert alarms(run.audit()) == {}


def test_ties_that_matter_and_ties_that_do_not():
    run = make_run()
    assert alarms(run.audit({"distances": run.distances().round(1)})) == {"ties": "warning"}
    assert alarms(run.audit({"distances": run.distances().astype(np.float16)})) == {"ties": "warning"}
    easy = make_run(noise=0.1)
    query_ids, gallery_ids = easy.labels[:2]
    assert (
        alarms(easy.audit({"distances": np.where(query_ids[:, None] == gallery_ids, easy.distances(), 0.5)}))
        == {}
    )


def test_ranks_beyond_a_short_gallery_are_a_note():
    assert make_run(people=4, gallery=3).audit().check("rank-bounds").status == "note"
    assert make_run().audit().check("rank-bounds").status == "pass"


@pytest.mark.parametrize("claim", [{"rank-1": "80.0", "rank-5": "70.0"}, {"mAP": "50.0", "rank-10": "100.4"}])
def test_an_impossible_cmc(claim):
    assert alarms(make_run().audit(claim=claim)) == {"rank-bounds": "error"}


def test_one_camera_turns_the_rule_off_and_placeholders_are_a_note():
    run = make_run()
    run.query.columns["camera"][:] = run.gallery.columns["camera"][:] = 0
    report = run.audit()
    assert alarms(report) == {"camera-overlap": "warning"}
    assert "camera-rule=off" in report.audited.signature
    assert report.audited.metrics == pytest.approx(
        run.naive(keep=lambda who, camera, ids, cameras: ids != -1), abs=1e-6
    )
    run.gallery.columns["camera"][:] = 1
    report = run.audit()
    assert "placeholders" in report.check("camera-overlap").findings[0].message
    assert report.headline.endswith("The camera rule ignored nothing.")


START = datetime(2024, 5, 6, 9, tzinfo=UTC)


def timed(spell=lambda moment, row: moment.isoformat(), gap=timedelta(hours=1)):
    run = make_run()
    for offset, side in enumerate(run.sides.values()):
        side.columns["time"] = [
            spell(START + gap * (2 * row + offset), row) for row in range(len(side.features))
        ]
    return run


@pytest.mark.parametrize(
    ("spell", "expected"),
    [
        (lambda moment, row: moment.isoformat()[: 19 if row % 5 else None], {"timezone": "warning"}),
        (lambda moment, row: int(moment.timestamp()) * (1 if row % 5 else 1000), {"timezone": "warning"}),
        (lambda moment, row: moment.isoformat()[:19], {}),
        (lambda moment, row: int(moment.timestamp()) * 1000, {}),
        (lambda moment, row: (moment + timedelta(hours=row % 2)).isoformat()[:19] + f"+0{row % 2}:00", {}),
    ],
)
def test_clocks_that_mix(spell, expected):
    assert alarms(timed(spell).audit()) == expected


@pytest.mark.parametrize(("hours", "expected"), [(2, {"timezone": "warning"}), (0, {})])
def test_table_and_file_name_hours_apart(hours, expected):
    run = timed(lambda moment, row: moment.isoformat()[:19])
    for side in run.sides.values():
        moments = [
            datetime.fromisoformat(text) + timedelta(hours=hours * (row % 3 == 0))
            for row, text in enumerate(side.columns["time"])
        ]
        side.columns["image"] = [f"{moment:%Y%m%d_%H%M%S}.jpg" for moment in moments]
    assert alarms(run.audit()) == expected


@pytest.mark.parametrize("zones", [("+02:00", "+01:00"), ("", "")])
def test_the_hour_that_repeats(zones):
    run = timed(lambda moment, row: moment.isoformat()[:19] + zones[0])
    assert alarms(run.audit()) == {}
    run.gallery.columns["camera"][-2:] = 1
    run.gallery.columns["time"][-2:] = f"2024-10-27T02:50:00{zones[0]}", f"2024-10-27T02:10:00{zones[1]}"
    assert run.audit().check("timezone").findings[0].gallery == [178, 179]


def bursts(split_by_day):
    """Two days of five-frame bursts per animal, with a background per day."""
    run, random = make_run(people=20, queries=10, gallery=1, noise=0.2), np.random.default_rng(0)
    frames, day = run.query, np.tile(np.repeat([0, 1], 5), 20)
    frames.features = unit(frames.features) + 0.25 * random.standard_normal((40, 32)).repeat(
        5, axis=0
    ).astype(np.float32)
    frames.columns["time"] = 1_700_000_000 + 86_400 * day + 3600 * frames.columns["id"] + np.arange(200) % 5
    frames.columns["camera"] = np.arange(200)
    is_query = day == 0 if split_by_day else random.random(200) < 0.3
    run.query, run.gallery = frames[is_query], frames[~is_query]
    return run, day[is_query], day[~is_query]


def test_bursts_split_at_random_show_the_score_without_them():
    run, query_days, gallery_days = bursts(split_by_day=False)
    report = run.without("camera").audit()
    run.query.columns["camera"], run.gallery.columns["camera"] = query_days, gallery_days
    without = run.naive()
    assert alarms(report) == {"same-encounter": "warning"}
    assert f"mAP {100 * without['mAP']:.1f}" in report.check("same-encounter").findings[0].message
    assert bursts(split_by_day=True)[0].audit().check("same-encounter").status == "pass"


def test_dates_count_the_same_day_as_one_encounter():
    run = timed(lambda moment, row: moment.date().isoformat())
    assert "same day" in run.audit().check("same-encounter").findings[0].message


def test_training_overlap():
    run = make_run().with_names()
    others = [f"{who:04}_c1s1_000001_00.jpg" for who in range(100, 140)]

    def status(train):
        return run.audit(train=train).check("train-overlap").status

    assert status(others) == "pass"
    assert status([*others, "0007_c1s1_999999_00.jpg"]) == "warning"
    assert status([*others, run.gallery.columns["image"][5]]) == "error"


@pytest.mark.parametrize(
    ("train_ids", "level"), [(range(50), "pass"), (range(25, 70), "warning"), (range(31, 70), "pass")]
)
def test_training_ids_numbered_on_their_own_are_no_overlap(train_ids, level):
    assert make_run().audit(train_ids=list(train_ids)).check("train-overlap").status == level


def test_known_individuals_are_normal_for_wildlife():
    run = make_run()
    for side in run.sides.values():
        side.columns["id"] = [f"ape{who}" for who in side.columns["id"]]
    assert run.audit(train_ids=["ape1", "ape2"]).check("train-overlap").status == "warning"
    assert run.audit(train_ids=["ape1", "ape2"], protocol="wildlife").check("train-overlap").status == "pass"


@pytest.mark.parametrize("seed", range(100))
def test_no_error_on_correct_experiments(seed):
    random = np.random.default_rng(seed)
    people, cameras = int(random.choice([4, 8, 15, 40, 90])), int(random.integers(2, 9))
    sizes = {
        "queries": int(random.integers(1, 5)),
        "gallery": int(random.integers(2, 9)),
        "dimensions": int(random.choice([16, 64, 200])),
    }
    run = make_run(
        seed,
        people,
        cameras=cameras,
        noise=random.uniform(0.3, 2.2),
        junk=seed % 3 * people,
        distractors=seed % 4 * people // 2,
        **sizes,
    )
    if seed % 2:
        run.query, run.gallery = (
            side[random.permutation(len(side.features))] for side in (run.query, run.gallery)
        )
    metric, ap = random.choice(["cosine", "euclidean"]), random.choice(["step_ap", "trapezoid_ap"])
    claimed = run.naive(metric, of_list=partial(naive.of_one_list, ap=getattr(naive, ap)))
    report = (run.with_names() if seed % 5 == 0 else run).audit(
        claim=as_claim(claimed, decimals=1 + seed % 2)
    )
    assert "error" not in alarms(report).values()
    assert set(alarms(report)) <= {"claim"}
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)
