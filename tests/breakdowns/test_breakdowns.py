import json

import naive
import numpy as np
import pytest
from experiments import cli, make_run

from reid_audit.breakdowns import curves
from reid_audit.breakdowns.clustering import dbscan
from reid_audit.breakdowns.tsne import affinities, tsne

HOURS = {"0-1 h": (0, 1), "1-3 h": (1, 3), "3-6 h": (3, 6), "6-12 h": (6, 12), "12-24 h": (12, 24)}
HOURS["24+ h"] = (24, np.inf)


def naive_aps(run, columns=True, rule=naive.market_rule, matrix=None, ap=naive.step_ap):
    """Each query's AP, or NaN. `columns`, by query and gallery row, says what stays in its list."""
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    matrix = run.distances() if matrix is None else matrix
    aps = np.full(len(matrix), np.nan)
    for row, allowed in enumerate(np.broadcast_to(columns, matrix.shape)):
        kept = allowed & rule(query_ids[row], query_cameras[row], gallery_ids, gallery_cameras)
        if (hits := (gallery_ids == query_ids[row])[kept]).any():
            orders = naive.tie_orders(matrix[row, kept].tolist(), hits.tolist())
            aps[row] = np.mean([ap(order) for order in orders])
    return aps


def naive_cells(run, **options):
    _, _, query_cameras, gallery_cameras = run.labels
    cells = {}
    for gallery in set(gallery_cameras):
        aps = naive_aps(run, gallery_cameras == gallery, **options)
        for query in set(query_cameras[~np.isnan(aps)]):
            own = aps[(query_cameras == query) & ~np.isnan(aps)]
            cells[str(query), str(gallery)] = (len(own), pytest.approx(own.mean()))
    return cells


def cells_of(report):
    pairs = report.to_dict()["breakdowns"]["camera-pairs"]
    return {(each["query"], each["gallery"]): (each["queries"], each["mAP"]) for each in pairs}


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"ap": "trapezoid"}, {"ap": naive.trapezoid_ap}),
        ({"camera_rule": "off"}, {"rule": lambda who, camera, ids, cameras: ids != -1}),
        (
            {"camera_rule": "whole-camera"},
            {"rule": lambda who, at, ids, cameras: (ids != -1) & (cameras != at)},
        ),
        ({"junk": "keep"}, {"rule": lambda who, at, ids, cameras: (ids != who) | (cameras != at)}),
        ({"distractors": "drop"}, {"rule": lambda *row: naive.market_rule(*row) & (row[2] != 0)}),
    ],
)
def test_camera_pairs_equal_scoring_each_camera_alone(settings, options):
    run = make_run(seed=3, noise=1.6, gallery=9, junk=20, distractors=20)
    assert cells_of(run.audit(**settings)) == naive_cells(run, **options)


def test_camera_pairs_average_over_ties():
    run = make_run(people=6, noise=1.5, gallery=8)
    matrix = (1 + run.distances()).round(1)
    assert cells_of(run.audit({"distances": matrix})) == naive_cells(run, matrix=matrix)


def test_a_claim_that_needs_another_pass_leaves_the_breakdowns_alone():
    run = make_run(noise=1.5)
    assert run.audit(claim={"mAP": "12.34"}).breakdowns == run.audit().breakdowns


def test_curves_and_losses_equal_naive_ones():
    run = make_run(people=40, noise=1.7)
    run.query.columns["weather"] = np.resize(["sun", "sun", "rain"], 80)
    breakdowns, aps = run.audit().breakdowns, naive_aps(run)
    curve = run.naive(of_list=lambda hits: naive.of_one_list(hits, range(1, 21)))
    assert breakdowns["cmc"] == pytest.approx([curve[f"rank-{k}"] for k in range(1, 21)])
    assert [each["queries"] for each in breakdowns["ap-spread"]] == np.histogram(
        aps + 1e-12, 10, (0, 1 + 1e-12)
    )[0].tolist()
    assert breakdowns["losses"]
    for loss in breakdowns["losses"]:
        inside = run.query.columns[loss["column"]].astype(str) == loss["name"].split()[1]
        assert loss["queries"] == inside.sum()
        assert loss["mAP"] == pytest.approx(aps[inside].mean())
        assert loss["cost"] == pytest.approx(aps[~inside].mean() - aps.mean())
        assert not loss["significant"]


@pytest.mark.parametrize("preset", ["sysu", "cuhk03-classic", "wildlife"])
def test_the_curve_follows_the_protocol(preset):
    run = make_run(noise=1.8, cameras=6)
    report = run.audit(protocol=preset, leave_one_out=False)
    assert [report.breakdowns["cmc"][k - 1] for k in (1, 5, 20)] == [
        report.audited.metrics[f"rank-{k}"] for k in (1, 5, 20)
    ]


def with_times(run, drift=0.0):
    random, direction = np.random.default_rng(1), np.random.default_rng(2).standard_normal((99, 32))
    for name, side in run.sides.items():
        # Whole hours, so that some gaps lie on the bins' edges.
        hours = random.choice([0, 1, 2, 3, 5, 6, 9, 12, 20, 24, 30, -4], len(side.features)) * (
            name == "gallery"
        )
        side.columns["time"] = 1_700_000_000 + 3600 * hours
        lengths = np.linalg.norm(side.features, axis=1, keepdims=True)
        side.features = (
            side.features / lengths + drift * np.abs(hours)[:, None] * direction[side.columns["id"]]
        )
    return run


def test_time_gaps_equal_naive_ones():
    run = with_times(make_run(noise=1.5, junk=10))
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    hours = np.abs(run.gallery.columns["time"] - run.query.columns["time"][:, None]) / 3600
    same = query_ids[:, None] == gallery_ids
    found = run.audit().breakdowns["time-gaps"]
    assert [each["name"] for each in found] == list(HOURS)
    for each, (low, high) in zip(found, HOURS.values(), strict=True):
        inside = same & (low <= hours) & (hours < high) & (query_cameras[:, None] != gallery_cameras)
        aps = naive_aps(run, ~same | inside)
        assert (each["queries"], each["pairs"]) == (np.isfinite(aps).sum(), inside.sum())
        assert each["mAP"] == pytest.approx(np.nanmean(aps))
        assert each["similarity"] == pytest.approx(-run.distances()[inside].mean(), abs=1e-6)


def test_a_matrix_gives_the_mean_of_its_own_scores():
    run = with_times(make_run())
    from_features = run.audit().breakdowns["time-gaps"]
    from_matrix = run.audit({"distances": 1 + run.distances()}).breakdowns["time-gaps"]
    assert [1 - each["distance"] for each in from_matrix] == pytest.approx(
        [each["similarity"] for each in from_features], abs=1e-6
    )


def test_dates_are_binned_by_day():
    run = make_run()
    run.query.columns["time"] = np.full(60, "2024-03-01")
    run.gallery.columns["time"] = np.resize(["2024-03-01", "2024-03-02", "2025-06-01"], 180)
    assert [each["name"] for each in run.audit().breakdowns["time-gaps"]] == ["same day", "1-7 d", "365+ d"]


def test_a_planted_decay_shows():
    gaps = with_times(make_run(people=60, gallery=12), drift=0.02).audit().breakdowns["time-gaps"]
    similarities = [each["similarity"] for each in gaps]
    assert similarities == sorted(similarities, reverse=True)
    assert min(gaps, key=lambda each: each["mAP"])["name"] == "24+ h"


def spoil(side, rows, strength=3.0):
    lengths = np.linalg.norm(side.features[rows], axis=1, keepdims=True)
    noise = np.random.default_rng(5).standard_normal(side.features[rows].shape) / np.sqrt(32)
    side.features[rows] += strength * lengths * noise


def test_a_planted_weak_camera_comes_out_on_top():
    run = make_run(people=60, cameras=6, queries=3)
    for side in run.sides.values():
        spoil(side, side.columns["camera"] == 5)
    breakdowns = run.audit().breakdowns
    assert (breakdowns["losses"][0]["name"], breakdowns["losses"][0]["significant"]) == ("camera 5", True)
    weakest = sorted(breakdowns["camera-pairs"], key=lambda each: each["mAP"])[:10]
    assert all("5" in (each["query"], each["gallery"]) for each in weakest)


@pytest.mark.parametrize(
    ("column", "numbers"),
    [
        ("row", np.random.default_rng(0).permutation(120) * 3),
        ("sample", np.arange(120) * 5 + 1000),
        ("sample", np.random.default_rng(0).permutation(120) + 1),
        ("shot", np.arange(120) % 60),
    ],
)
def test_a_row_number_is_no_trait(column, numbers):
    run = make_run(people=60)
    run.query.columns[column] = numbers
    spoil(run.query, numbers > np.quantile(numbers, 0.75))
    assert column not in [each["column"] for each in run.audit().breakdowns["losses"]]


def test_a_quantity_is_cut_into_quarters():
    run = make_run(people=60)
    run.query.columns["height"] = heights = np.random.default_rng(0).permutation(120) + 100
    spoil(run.query, heights < 130)
    assert run.audit().breakdowns["losses"][0]["name"] == "height under 130"


def test_dbscan_equals_scikit_learns():
    from sklearn.cluster import DBSCAN

    for seed in range(12):
        points = np.random.default_rng(seed).random((120, 2))
        distances, radius = np.linalg.norm(points[:, None] - points, axis=2), 0.05 + seed / 150
        expected = DBSCAN(eps=radius, min_samples=4).fit_predict(points)
        assert dbscan(distances, radius, 4).tolist() == expected.tolist()


@pytest.mark.parametrize(("count", "groups"), [(12, 2), (60, 1), (150, 6)])
def test_tsne_fits_as_well_as_scikit_learns(count, groups):
    from sklearn.manifold import TSNE

    random, perplexity = np.random.default_rng(count), min(25, count / 4)
    points = random.normal(size=(count, 8)) + 3 * random.normal(size=(groups, 8))[np.arange(count) % groups]
    theirs = TSNE(perplexity=perplexity, method="exact", random_state=0).fit(points)

    def divergence(places):
        pairs = ~np.eye(count, dtype=bool)
        wanted = affinities(points, perplexity)[pairs]
        kernel = 1 / (1 + np.square(places[:, None] - places).sum(axis=2)[pairs])
        return wanted @ np.log(wanted * kernel.sum() / kernel)

    assert divergence(theirs.embedding_) == pytest.approx(theirs.kl_divergence_, rel=0.01)
    assert divergence(tsne(points, perplexity, 0)) < 1.15 * theirs.kl_divergence_ + 0.02


@pytest.mark.parametrize("distinct", [1, 2, 7])
def test_tsne_draws_identical_points(distinct):
    assert np.isfinite(tsne(np.eye(8)[np.arange(40) % distinct], 10, 0)).all()


def test_a_crashed_breakdown_is_reported_beside_the_verdict(monkeypatch):
    whole = make_run().audit()
    monkeypatch.setattr(curves, "camera_pairs", lambda *_: 1 / 0)
    report = make_run().audit(fail_on="never")
    assert (report.exit_code, report.audited) == (3, whole.audited)
    assert report.headline.startswith(whole.headline)
    assert "ZeroDivisionError" in report.check("breakdowns").findings[0].message
    assert set(whole.breakdowns) - set(report.breakdowns) == {"camera-pairs"}
    assert "ZeroDivisionError" in report.to_html()


def test_json_is_the_same_on_reruns_and_imports_nothing_heavy(tmp_path, monkeypatch):
    folder, outputs = with_times(make_run(noise=2)).write(tmp_path), set()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        done = cli("run", folder, "--format", "json")
        outputs.add(done.stdout)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert len(outputs) == 1
    assert json.loads(done.stdout)["breakdowns"]["failures"]["sampled"]
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "jinja2", "rich", "pandas"}
