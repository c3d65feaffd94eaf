import json
from fractions import Fraction
from functools import partial
from itertools import product

import naive
import numpy as np
import pytest
from experiments import make_run
from hypothesis import assume, given
from hypothesis import strategies as st

from reid_audit import InputError, audit, evaluate_rank
from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.protocol import Protocol
from reid_audit.scoring import blocks
from reid_audit.scoring.scorer import Scorer

RANKS = (1, 2, 3, 5)
NAMES = ("query_ids", "gallery_ids", "query_cameras", "gallery_cameras")


def scorer_of(labels, distances=None, query_features=None, gallery_features=None):
    query_ids, ids, query_cameras, cameras = map(as_texts, labels)
    query = Side({"id": query_ids, "camera": query_cameras}, query_features)
    gallery = Side({"id": ids, "camera": cameras}, gallery_features)
    return Scorer(Experiment(query, gallery, None if distances is None else Matrix(np.asarray(distances))))


def scored(matrix, labels, **settings):
    return scorer_of(labels, distances=matrix).score(Protocol(metric="given", ranks=RANKS, **settings))


@st.composite
def tied_cases(draw):
    queries, gallery = draw(st.integers(1, 4)), draw(st.integers(1, 7))

    def numbers(size, low, high):
        return np.array(draw(st.lists(st.integers(low, high), min_size=size, max_size=size)))

    matrix = numbers(queries * gallery, 0, draw(st.sampled_from([0, 2, 20]))).reshape(queries, gallery)
    return matrix, [
        numbers(queries, 1, 2),
        numbers(gallery, -1, 2),
        numbers(queries, 0, 2),
        numbers(gallery, 0, 2),
    ]


def test_small_cases_exactly(reference_data):
    for case in json.loads((reference_data / "small-cases.json").read_text()).values():
        labels = [case[name] for name in NAMES]
        cmc, mean_ap = evaluate_rank(case["distances"], *labels, max_rank=len(case["cmc"]))
        result = scored(np.array(case["distances"]), labels)
        found = [mean_ap, *result.tie_bounds("mAP"), result.metric("mINP"), *cmc]
        expected = [case["mAP"], case["mAP_worst"], case["mAP_best"], case["mINP"], *case["cmc"]]
        assert found == pytest.approx([float(Fraction(each)) for each in expected], abs=1e-14)
        assert result.scored == case["scored"]


RULES = [
    ({}, naive.market_rule),
    ({"camera_rule": "off"}, lambda who, camera, ids, cameras: ids != -1),
    ({"camera_rule": "whole-camera"}, lambda who, camera, ids, cameras: (ids != -1) & (cameras != camera)),
    ({"junk": "keep"}, lambda who, camera, ids, cameras: (ids != who) | (cameras != camera)),
]


@pytest.mark.parametrize(("settings", "keep"), RULES)
@pytest.mark.parametrize("ap", ["step", "trapezoid"])
@given(case=tied_cases())
def test_every_metric_is_the_mean_over_tie_orders(case, ap, settings, keep):
    matrix, labels = case
    of_list = partial(naive.of_one_list, ranks=RANKS, ap=getattr(naive, f"{ap}_ap"))
    expected = naive.score(matrix, *labels, keep=keep, of_list=of_list)
    assume(expected)
    assert scored(matrix, labels, ap=ap, **settings).metrics == pytest.approx(expected, abs=1e-12)


@given(case=tied_cases())
def test_bounds_are_the_worst_and_best_tie_orders(case):
    matrix, labels = case
    result = scored(matrix, labels)
    assume(result.scored)
    for end, pick in enumerate((min, max)):
        extreme = partial(
            lambda pick, rows: {name: pick(row[name] for row in rows) for name in rows[0]}, pick
        )
        expected = naive.score(
            matrix, *labels, of_list=partial(naive.of_one_list, ranks=RANKS), over_ties=extreme
        )
        assert {name: result.tie_bounds(name)[end] for name in expected} == pytest.approx(expected, abs=1e-12)


@given(case=tied_cases())
def test_truncated_ap_and_all_shots_cmc_under_ties(case):
    def of_list(hits):
        ranks = np.flatnonzero(hits) + 1
        total = sum(found / rank for found, rank in enumerate(ranks, 1) if rank <= 5)
        misses_ahead = ranks - np.arange(1, len(ranks) + 1)
        return {"map@5": total / min(len(ranks), 5), "rank-2": np.mean(misses_ahead < 2)}

    matrix, labels = case
    expected = naive.score(matrix, *labels, of_list=of_list)
    assume(expected)
    result = scored(matrix, labels, cmc="all-shots")
    assert {name: result.metric(name) for name in expected} == pytest.approx(expected, abs=1e-12)


@given(case=tied_cases())
def test_single_shot_is_the_mean_over_every_possible_gallery(case):
    matrix, (query_ids, ids, query_cameras, cameras) = case
    rows = []
    for scores, who, camera in zip(matrix, query_ids, query_cameras, strict=True):
        kept = np.flatnonzero(naive.market_rule(who, camera, ids, cameras))
        if who in ids[kept]:
            draws = map(list, product(*(kept[ids[kept] == each] for each in set(ids[kept]))))
            orders = (naive.tie_orders(scores[draw], ids[draw] == who) for draw in draws)
            rows.append(
                naive.mean([naive.mean([naive.of_one_list(hits, RANKS) for hits in each]) for each in orders])
            )
    assume(rows)
    result = scored(matrix, [query_ids, ids, query_cameras, cameras], gallery="one-per-id")
    assert result.metrics == pytest.approx(naive.mean(rows), abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_and_block_size_change_nothing_for_a_matrix(seed, monkeypatch):
    run, random = make_run(seed, junk=9), np.random.default_rng(seed)
    matrix, labels = run.distances().round(1), run.labels
    expected = scored(matrix, labels, camera_rule="whole-camera").metrics
    monkeypatch.setattr("reid_audit.support.ragged.ITEMS_AT_A_TIME", int(random.integers(1, 100)))
    monkeypatch.setattr(blocks, "COPY_BYTES", int(random.integers(1, 40_000)))
    rows, columns = map(random.permutation, matrix.shape)
    shuffled = [cells[order] for cells, order in zip(labels, (rows, columns) * 2, strict=True)]
    assert scored(matrix[rows][:, columns], shuffled, camera_rule="whole-camera").metrics == pytest.approx(
        expected, abs=1e-14
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_sorting_part_of_each_line_counts_as_sorting_all_of_it(seed, dtype, monkeypatch):
    run, random = make_run(seed, junk=9), np.random.default_rng(seed)
    matrix = (run.distances().round(2) - 0.7) * random.choice([1, 1 + 2e-6], run.distances().shape)
    odd = random.random(matrix.shape) < 0.01
    matrix[odd] = random.choice([np.nan, np.inf, -np.inf, np.finfo(dtype).max], odd.sum())

    def counts(wide):
        monkeypatch.setattr("reid_audit.scoring.sorted_lines.WIDE", wide)
        found = scored(matrix.astype(dtype), run.labels, camera_rule="whole-camera").counts
        return [found.rivals.tolist(), found.rivals_at_site.tolist(), found.nearly_tied.tolist()]

    assert counts(0) == counts(10**9)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "dot"])
@pytest.mark.parametrize("block_rows", [16, 23, 256])
def test_identical_rows_stay_tied_in_any_order_and_block(metric, block_rows, monkeypatch):
    monkeypatch.setattr(blocks, "PRODUCT_ROWS", block_rows)
    monkeypatch.setattr("reid_audit.scoring.features.SMALL_PRODUCT", 0)
    run, random = make_run(1, dimensions=131, noise=2), np.random.default_rng(block_rows)
    twins = run.gallery[::3]
    twins.columns["id"] = twins.columns["id"] + 100
    run.gallery += twins
    expected = run.naive(metric)
    run.query, run.gallery = (
        side[random.permutation(len(side.features))] for side in (run.query, run.gallery)
    )
    scorer = scorer_of(run.labels, query_features=run.query.features, gallery_features=run.gallery.features)
    result = scorer.score(Protocol(metric=metric))
    assert result.ranking.tied.size > 50
    assert result.metrics == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_extreme_lengths_do_not_leave_float32(scale, monkeypatch):
    monkeypatch.setattr("reid_audit.scoring.features.SMALL_PRODUCT", 0)
    run = make_run()
    features = {f"{name}_features": side.features * np.float32(scale) for name, side in run.sides.items()}
    for metric in ("cosine", "euclidean"):
        assert scorer_of(run.labels, **features).score(Protocol(metric=metric)).metrics == pytest.approx(
            run.naive(metric), abs=1e-6
        )


def test_a_broken_query_is_a_miss_and_a_broken_gallery_row_ranks_last():
    query, gallery = np.array([[np.nan, 0], [1, 0]]), np.array([[np.inf, 0], [0, 1], [-1, 0]])
    report = audit(query_features=query, gallery_features=gallery, query_ids=[2, 1], gallery_ids=[1, 2, 3])
    assert (report.audited.scored, report.audited.metrics["mAP"]) == (2, pytest.approx((0 + 1 / 3) / 2))


def test_blank_and_unknown_ids_match_nothing():
    report = audit(
        distances=[[1, 2, 3]] * 3,
        query_ids=["", "unknown", "007"],
        gallery_ids=["unknown", "", 7],
        query_cameras=[1] * 3,
        gallery_cameras=[2] * 3,
    )
    assert (report.audited.scored, report.audited.metrics["mAP"]) == (1, pytest.approx(1 / 3))


def test_evaluate_rank_leaves_its_input_alone_and_clips_the_curve():
    run = make_run(junk=5)
    matrix = run.distances().astype(np.float32)
    before = matrix.copy()
    cmc, mean_ap = evaluate_rank(matrix, *run.labels, max_rank=1000)
    expected = run.naive()
    assert (mean_ap, cmc[0], cmc[4], len(cmc)) == pytest.approx(
        (expected["mAP"], expected["rank-1"], expected["rank-5"], 185)
    )
    assert np.array_equal(matrix, before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2]], [1], [2, 3], [0], [1, 1]), "no query id matches"),
        (([[1, 2]], [1], [1, 3], [0], [0, 0]), "ignores every match"),
        (([[1], [2]], [1], [1, 3], [0], [1, 1]), "the matrix is 2 x 1"),
        (([[1, 2]], [1], [1, 3], [0], [1]), "differ in length"),
    ],
)
def test_evaluate_rank_refuses_what_it_cannot_score(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_rank(*arguments)
