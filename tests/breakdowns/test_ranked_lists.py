import naive
import numpy as np
import pytest
from experiments import make_run
from report_cases import CASES, report_of

from reid_audit.breakdowns import ranked_lists


def own(results, at):
    return results.gallery[results.query == at].tolist(), results.rank[results.query == at].tolist()


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, naive.market_rule),
        ({"camera_rule": "whole-camera"}, lambda who, at, ids, cameras: (ids != -1) & (cameras != at)),
        ({"camera_rule": "off", "junk": "keep"}, lambda who, at, ids, cameras: ids > -9),
        ({"distractors": "drop"}, lambda *row: naive.market_rule(*row) & (row[2] != 0)),
    ],
)
@pytest.mark.parametrize("is_matrix", [False, True])
def test_every_list_equals_a_full_sort(settings, rule, is_matrix):
    run = make_run(noise=1.7, junk=30, distractors=20)
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    lists = (
        run.audit({"distances": 1 + run.distances()} if is_matrix else None, **settings).illustrate().lists
    )
    assert sorted(lists.rows) == list(range(60))
    assert lists.ap.tolist() == sorted(lists.ap)
    for at, row in enumerate(lists.rows):
        order = run.distances()[row].argsort()
        order = order[rule(query_ids[row], query_cameras[row], gallery_ids, gallery_cameras)[order]]
        hits = gallery_ids[order] == query_ids[row]
        assert own(lists.top, at) == (order[:10].tolist(), list(range(1, 11)))
        assert own(lists.matches, at) == (order[hits].tolist(), (np.flatnonzero(hits) + 1).tolist())
        assert (lists.first_rank[at], lists.ap[at]) == (hits.argmax() + 1, pytest.approx(naive.step_ap(hits)))


@pytest.mark.parametrize("case", [each for each in CASES if each != "unscorable"])
def test_no_list_names_an_image_twice(case):
    lists = report_of(case).illustrate().lists
    for results in (lists.top, lists.matches):
        assert len(set(zip(results.query, results.gallery, strict=True))) == len(results.query)


def test_rows_are_those_of_the_users_file():
    run = make_run(noise=1.5).with_names()
    plain = run.audit().illustrate().lists
    run.gallery += run.gallery[:3]
    assert run.audit().illustrate().lists.top.gallery.tolist() == plain.top.gallery.tolist()


def test_of_very_many_only_the_worst_queries_and_their_best_matches_are_kept(monkeypatch):
    report = make_run(noise=1.5, gallery=24).audit()
    whole = report.illustrate().lists
    monkeypatch.setattr(ranked_lists, "MOST_QUERIES", 20)
    monkeypatch.setattr(ranked_lists, "MOST_MATCHES", 100)
    cut = report.illustrate().lists
    assert cut.rows.tolist() == whole.rows[:20].tolist()
    for at in range(20):
        assert own(cut.top, at) == own(whole.top, at)
        assert own(cut.matches, at)[0] == own(whole.matches, at)[0][:10]


def test_a_view_holds_the_queries_of_its_slice():
    run = make_run(noise=1.6)
    report = run.audit()
    views = report.illustrate().views
    for at, cell in enumerate(report.breakdowns["camera-pairs"]):
        view = views[f"camera-pairs-{at}"]
        assert set(run.query.columns["camera"][view.rows]) == {int(cell["query"])}
        assert (len(view.rows), view.ap.mean()) == (cell["queries"], pytest.approx(cell["mAP"]))
    for name in ("losses", "ap-spread"):
        for at, each in enumerate(report.breakdowns[name]):
            assert len(views[f"{name}-{at}"].rows) == each["queries"]


def test_the_ground_map_holds_each_citys_hits_and_misses():
    report = report_of("places")
    areas = {area.name: area for area in report.illustrate().areas}
    for city in report.breakdowns["cities"]:
        area = areas[city["name"]]
        assert (len(area.gallery), len(area.hits) + len(area.misses)) == (40, 40)
        assert len(area.hits) / 40 == pytest.approx(city["recall@1"])
        assert np.ptp(area.gallery[:, 0]) == pytest.approx(39 * 20.3, abs=9)
