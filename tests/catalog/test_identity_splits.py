"""A recognised benchmark is scored by its own rules, and a look-alike is left alone."""

import naive
import numpy as np
import pytest
from experiments import Run, Side, alarms

import reid_audit
from reid_audit.report.rendering.plain_text import figure_rows


def made(query, gallery, seed=0):
    """Each side is its ids and its cameras, which may be None."""
    random = np.random.default_rng(seed)
    centres = random.standard_normal((1100, 16))

    def side(ids, cameras):
        features = (centres[ids] + 0.9 * random.standard_normal((len(ids), 16))).astype(np.float32)
        return Side(features, {"id": ids} | ({} if cameras is None else {"camera": np.asarray(cameras)}))

    return Run(side(*query), side(*gallery))


def spread(images, people, cameras=None):
    rows = np.arange(images)
    return rows % people + 1, None if cameras is None else np.array(cameras)[rows // people % len(cameras)]


def plain_figures(run, ignored, identity_cmc=False):
    """`ignored` marks the pairs that leave the lists."""
    aps, ranks = [], []
    for row, distances in enumerate(naive.distances(run.query.features, run.gallery.features, "cosine")):
        order = np.argsort(distances)
        ids = run.gallery.columns["id"][order[~ignored[row, order]]]
        if (places := np.flatnonzero(ids == run.query.columns["id"][row])).size:
            hits = np.arange(1, len(places) + 1)
            aps.append((hits / (places + 1)).mean())
            ranks.append(len(set(ids[: places[0]].tolist())) if identity_cmc else places[0])
    return {"mAP": np.mean(aps), "rank-5": np.mean(np.array(ranks) < 5)}


def assert_scored_as(report, benchmark, expected):
    assert (report.benchmark, alarms(report)) == (benchmark, {})
    assert {name: report.audited.metrics[name] for name in expected} == pytest.approx(expected, abs=2e-6)


def nothing_ignored(run):
    return np.zeros((len(run.query.features), len(run.gallery.features)), bool)


@pytest.mark.parametrize("spelling", ["{}", "cam{}"])
def test_sysu_has_its_camera_rule_and_ranks_identities(spelling):
    run = made(spread(3803, 96, (3, 6)), spread(301, 96, (1, 2, 4, 5)))
    ignored = (run.query.columns["camera"] == 3)[:, None] & (run.gallery.columns["camera"] == 2)
    for side in run.sides.values():
        side.columns["camera"] = [spelling.format(each) for each in side.columns["camera"]]
    report = run.audit()
    assert_scored_as(report, "sysu-mm01", plain_figures(run, ignored, identity_cmc=True))
    assert "mINP" in figure_rows(report)[0]
    assert any("10 trials" in each.message for each in report.check("benchmark").findings)


def test_other_cameras_with_sysus_counts_are_not_sysu():
    run = made(spread(3803, 96, (1, 2, 3)), spread(301, 96, (1, 2, 3, 4)))
    report = run.audit()
    assert report.benchmark is None
    assert "cmc=" not in report.audited.signature
    assert "sysu" not in report.audited.signature


@pytest.mark.parametrize(("queries", "gallery"), [(7166, 702), (702, 8680)])
def test_llcm_ranks_identities_in_both_directions(queries, gallery):
    run = made(spread(queries, 351, (1, 2, 4)), spread(gallery, 351, (1, 3)))
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    same_camera = (query_ids[:, None] == gallery_ids) & (query_cameras[:, None] == gallery_cameras)
    assert_scored_as(run.audit(), "llcm", plain_figures(run, same_camera, identity_cmc=True))


def test_a_declared_rule_is_a_warning_only_if_it_changes_the_figures():
    apart = made(spread(3543, 71, (3,)), spread(71, 71, (1,)))
    assert alarms(apart.audit(protocol="fast-reid")) == {}
    sysu = made(spread(3803, 96, (3, 6)), spread(301, 96, (1, 2, 4, 5)))
    assert alarms(sysu.audit(protocol="fast-reid")) == {"benchmark": "warning"}


def test_round_counts_change_no_figure_unless_the_benchmark_is_named(tmp_path):
    run = made(spread(2000, 200, (1, 2, 3)), spread(1000, 200, (1, 2, 3, 4, 5)))
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    same_camera = (query_ids[:, None] == gallery_ids) & (query_cameras[:, None] == gallery_cameras)
    assert_scored_as(run.audit(), None, plain_figures(run, same_camera))
    expected = plain_figures(run, nothing_ignored(run))
    assert_scored_as(run.audit(benchmark="RSTPReid"), "rstpreid", expected)
    assert_scored_as(reid_audit.audit(run.write(tmp_path / "irra_RSTPReid")), "rstpreid", expected)


def test_a_caption_may_match_the_image_that_it_describes():
    run = made((np.repeat(spread(1000, 200)[0], 2), None), spread(1000, 200))
    run.gallery.columns["image"] = np.array([f"imgs/p{row}.jpg" for row in range(1000)])
    run.query.columns["image"] = np.repeat(run.gallery.columns["image"], 2)
    assert_scored_as(run.audit(benchmark="rstpreid"), "rstpreid", plain_figures(run, nothing_ignored(run)))


def test_the_paths_show_the_direction_of_regdb():
    def run(query, gallery):
        both = made(spread(2060, 206), spread(2060, 206))
        for side, folder in ((both.query, query), (both.gallery, gallery)):
            side.columns["image"] = [f"RegDB/{folder}/{folder[0]}{row}.bmp" for row in range(2060)]
        return both

    report = run("Thermal", "Visible").audit(benchmark="regdb-t2v")
    assert (report.benchmark, alarms(report)) == ("regdb", {})
    assert alarms(run("Visible", "Thermal").audit(benchmark="regdb-t2v")) == {"benchmark": "error"}


def test_university_has_trapezoid_ap_and_its_recall_at_one_percent():
    run = made(spread(37_855, 701), spread(951, 951))
    report = run.audit()
    distances = run.distances()
    ranks = (distances < distances[np.arange(37_855), run.query.columns["id"] - 1, None]).sum(1)
    expected = {"mAP": np.where(ranks, 0.5 / (ranks + 1), 1).mean(), "recall@1%": (ranks <= 10).mean()}
    assert_scored_as(report, "university1652", expected)
