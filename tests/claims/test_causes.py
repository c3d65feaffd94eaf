"""Claims that a setting would confirm, and further things that evaluators do, against literal evaluators."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from experiments import alarms, as_claim, make_run

import reid_audit

ALL = ("mAP", "mINP", "rank-1", "rank-5")


@pytest.fixture(scope="module")
def run():
    return make_run(seed=5, people=40, queries=3, gallery=10, noise=1.1)


def lists(run, distances=None, ignored=None):
    """For each query, whether each result is a match, under the camera rule."""
    query_ids, ids, query_cameras, cameras = run.labels
    for row, scores in enumerate(run.distances() if distances is None else distances):
        order = np.argsort(scores, kind="stable")
        same = ids == query_ids[row]
        dropped = same & ((cameras == query_cameras[row]) | (False if ignored is None else ignored[row]))
        yield same[order][~dropped[order]]


def figures(all_hits):
    ranks = [np.flatnonzero(hits) + 1 for hits in all_hits if hits.any()]
    return {
        "mAP": np.mean([np.mean(np.arange(1, len(each) + 1) / each) for each in ranks]),
        "mINP": np.mean([len(each) / each[-1] for each in ranks]),
        **{f"rank-{k}": np.mean([each[0] <= k for each in ranks]) for k in (1, 5)},
    }


def explained(run, claimed, decimals=2, names=ALL, **options):
    report = run.audit(claim=as_claim(claimed, decimals, names), **options)
    text = " ".join(finding.message for _, finding in report.findings())
    return report, report.claim.explanations[:1], text


def with_column(run, name, values=3):
    random = np.random.default_rng(1)
    query, gallery = (
        replace(side, columns=side.columns | {name: random.integers(values, size=len(side.features))})
        for side in run.sides.values()
    )
    return replace(run, query=query, gallery=gallery)


@pytest.mark.parametrize(("column", "cause"), [("clothes", "clothes-changing"), ("session", "ignore-same")])
def test_a_column_rule_is_named_with_its_flag(run, column, cause):
    run = with_column(run, column)
    same = run.query.columns[column][:, None] == run.gallery.columns[column]
    claimed = figures(lists(run, ignored=same))
    report, causes, text = explained(run, claimed)
    assert (causes, alarms(report)) == ([(cause,)], {"claim": "warning"})
    assert f"`--ignore-same {column}`" in text
    assert explained(run, claimed, ignore_same=column)[0].claim.status == "confirmed"


def test_a_time_gap_is_named_with_its_flag(run):
    run = with_column(run, "time", values=2000)
    near = np.abs(run.query.columns["time"][:, None] - run.gallery.columns["time"]) <= 300
    _, causes, text = explained(run, figures(lists(run, ignored=near)))
    assert causes == [("min-gap",)]
    assert "`--min-gap 300`" in text


@pytest.mark.parametrize(
    "divisor", [lambda hits, k: hits.sum(), lambda hits, k: k, lambda hits, k: min(k, hits.sum())]
)
def test_ranks_that_count_the_matches_in_the_top(run, divisor):
    claimed = {
        f"rank-{k}": np.mean([hits[:k].sum() / divisor(hits, k) for hits in lists(run)]) for k in (1, 5, 10)
    }
    report, causes, _ = explained(run, claimed, names=list(claimed))
    assert (causes, alarms(report)) == ([("matches-counted",)], {"claim": "error"})


def test_cut_ap_without_the_queries_that_find_nothing(run):
    ranks = [np.flatnonzero(hits[:5]) + 1 for hits in lists(run)]
    claimed = {"mAP": np.mean([np.mean(np.arange(1, len(each) + 1) / each) for each in ranks if each.size])}
    _, causes, text = explained(run, claimed, names=["mAP"])
    assert causes == [("top-k-ap",)]
    assert "k=5, over hits found, without the queries that find none" in text


def test_the_reciprocal_rank_as_map(run):
    claimed = figures(lists(run)) | {"mAP": np.mean([1 / (1 + hits.argmax()) for hits in lists(run)])}
    assert explained(run, claimed)[1] == [("reciprocal-rank",)]


@pytest.mark.parametrize("names", [("rank-1", "mAP"), ("rank-5", "mAP", "rank-1"), ("rank-5", "rank-1")])
def test_right_figures_under_other_names(run, names):
    right = figures(lists(run))
    claimed = dict(zip(names, sorted(right[name] for name in names), strict=True))
    report, causes, _ = explained(run, claimed, decimals=1, names=names)
    assert (causes, report.exit_code) == ([("names-swapped",)], 1)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_the_other_direction(run, as_matrix):
    run = run.without("camera")
    ids, matrix = [side.columns["id"] for side in run.sides.values()], run.distances()
    claimed = figures(ids[0][np.argsort(scores)] == own for scores, own in zip(matrix.T, ids[1], strict=True))
    report, causes, _ = explained(run, claimed, matrix={"distances": matrix} if as_matrix else None)
    assert (causes, alarms(report)) == ([("other-direction",)], {"claim": "warning"})


@pytest.mark.parametrize(("processes", "start"), [(2, 0), (4, 1)])
def test_the_share_of_one_process(run, processes, start):
    run = replace(run, query=run.query[1:])
    share = replace(run, query=run.query[::processes], gallery=run.gallery[start::processes])
    assert explained(run, figures(lists(share)))[1] == [("not-gathered",)]


def test_a_mean_over_identities(run):
    run = replace(run, query=run.query[np.random.default_rng(0).random(120) < 0.7])
    ids, by_query = run.query.columns["id"], [figures([hits]) for hits in lists(run)]
    claimed = naive.mean(
        [naive.mean([by_query[at] for at in np.flatnonzero(ids == each)]) for each in set(ids)]
    )
    report, causes, _ = explained(run, claimed)
    assert (causes, alarms(report)) == ([("mean-of-identities",)], {"claim": "warning"})


def test_invented_ranks_seldom_pass_as_random_galleries(run):
    random, passes = np.random.default_rng(0), 0
    for first in random.uniform(0.15, 0.5, 10):
        claimed = {"rank-1": first, "rank-5": first + random.uniform(0.25, 0.35)}
        passes += not alarms(explained(run, claimed, names=list(claimed))[0])
    assert passes == 0


def test_ten_galleries_of_one_image_per_id(run):
    run, random = run.without("camera"), np.random.default_rng(0)
    draws = []
    for _ in range(10):
        drawn = np.arange(0, 400, 10) + random.integers(10, size=40)
        order = np.argsort(run.distances()[:, drawn], axis=1)
        draws.append(figures(run.gallery.columns["id"][drawn][order] == run.query.columns["id"][:, None]))
    claimed = {name: np.mean([each[name] for each in draws]) for name in draws[0]}
    _, causes, text = explained(run, claimed, names=("mAP", "rank-1", "rank-5"))
    assert causes == [("one-per-id",)]
    assert "`--gallery one-per-id`" in text
    # One figure is not enough to show so wide a range.
    assert ("one-per-id",) not in explained(run, claimed, names=("mAP",))[1]


def test_a_frame_tolerance_contradicts_the_declared_one():
    random = np.random.default_rng(0)
    gallery = np.cumsum(random.standard_normal((300, 32)), axis=0)
    query = gallery + 5 * random.standard_normal(gallery.shape)
    off = np.abs(np.argsort(naive.distances(query, gallery, "cosine"), axis=1) - np.arange(300)[:, None])
    claim = {f"recall@{k}": f"{(off[:, :k] <= 10).any(axis=1).mean():.2%}" for k in (1, 5)}
    report = reid_audit.audit(query_features=query, gallery_features=gallery, tolerance=1, claim=claim)
    assert (report.exit_code, report.claim.explanations[0]) == (1, ("frame-tolerance",))
    assert "`--tolerance 10`" in report.check("claim").findings[0].message


@pytest.mark.parametrize("cutoff", [3, 7, 8])
def test_ap_over_the_hits_in_the_top_k(run, cutoff):
    tops = [np.flatnonzero(hits[:cutoff]) + 1 for hits in lists(run)]
    cut_ap = np.mean([np.mean(np.arange(1, len(each) + 1) / each) if each.size else 0 for each in tops])
    _, causes, text = explained(run, figures(lists(run)) | {"mAP": cut_ap})
    assert causes == [("top-k-ap",)]
    assert "over hits found" in text


@pytest.mark.parametrize("scaled", [("rank-1", "rank-5"), ("mAP",)])
def test_two_denominators(run, scaled):
    run = replace(run, gallery=run.gallery[run.gallery.columns["id"] > 8])
    claimed = {name: value * (0.8 if name in scaled else 1) for name, value in figures(lists(run)).items()}
    assert explained(run, claimed, names=("mAP", "rank-1", "rank-5"))[1] == [("mixed-denominators",)]


def test_gallery_cameras_without_the_offset(run):
    cameras = np.concatenate(run.labels[2:])[:400]
    misread = replace(run, gallery=replace(run.gallery, columns=run.gallery.columns | {"camera": cameras}))
    report, causes, _ = explained(run, figures(lists(misread)))
    assert (causes, alarms(report)) == ([("camera-offset",)], {"camera-overlap": "error"})


def test_the_first_result_dropped(run):
    assert explained(run, figures(hits[1:] for hits in lists(run)))[1] == [("first-result-dropped",)]
    distances, (query_ids, ids, _, _) = run.distances(), run.labels
    best = np.arange(400) == distances.argmin(axis=1)[:, None]
    # A wrong answer that is dropped goes to the end of the list, where it changes nothing.
    shortened = lists(run, np.where(best, np.inf, distances), ignored=best & (ids == query_ids[:, None]))
    assert explained(run, figures(shortened))[1] == [("first-result-dropped",)]


def test_minp_from_a_clipped_curve(run):
    clipped = np.mean([1 / (np.flatnonzero(hits)[-1] + 1) for hits in lists(run)])
    assert explained(run, figures(lists(run)) | {"mINP": clipped})[1] == [("clipped-minp",)]


@pytest.mark.parametrize("is_saved", [False, True])
def test_scores_rounded_to_16_bits(is_saved):
    run = make_run(seed=5, people=40, queries=3, gallery=10, noise=1.1)
    run.gallery = run.gallery[np.random.default_rng(0).permutation(400)]
    for side in run.sides.values():
        side.features = side.features / np.linalg.norm(side.features, axis=1, keepdims=True) + 2
    similarities = (-naive.distances(run.query.features, run.gallery.features, "cosine")).astype(np.float32)
    claimed = figures(lists(run, -similarities.astype(np.float16)))
    matrix = {"similarities": similarities} if is_saved else None
    assert explained(run, claimed, matrix=matrix)[1] == [("half-precision",)]


def test_a_claim_on_padded_features_whose_labels_were_not_saved(run):
    padded = replace(run, gallery=run.gallery + run.gallery[:16])
    saved = replace(run, gallery=replace(run.gallery, features=padded.gallery.features))
    report, causes, _ = explained(saved, figures(lists(padded)), decimals=3)
    assert (causes, alarms(report)) == ([("unrepaired",)], {"duplicates": "error"})


def test_a_nearest_miss_is_shown_only_when_it_is_near(run):
    without_rule = run.audit(camera_rule="off").audited.metrics
    near = {name: value - 0.002 for name, value in without_rule.items()}
    assert "nearest miss is no-camera-rule" in explained(run, near)[2]
    far = {name: value - 0.07 for name, value in run.naive().items()}
    report, _, text = explained(run, far)
    assert (report.claim.status, "nearest miss" in text) == ("unexplained", False)
