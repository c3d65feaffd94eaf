"""Re-ranking and query expansion against dense, literal versions of the published algorithms."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from experiments import make_run
from hypothesis import given
from hypothesis import strategies as st
from naive import dense_expansion, dense_reranking, squared_distances

from reid_audit.model.experiment import Experiment, Matrix, Side
from reid_audit.model.protocol import Protocol
from reid_audit.reading.opening import open_experiment
from reid_audit.scoring import nearest, reranking
from reid_audit.scoring.blocks import map_blocks
from reid_audit.scoring.features import FeatureScores
from reid_audit.scoring.neighbours import find_neighbours
from reid_audit.scoring.query_expansion import with_expanded_queries
from reid_audit.scoring.reranking import RerankedScores
from reid_audit.scoring.scorer import Scorer

METRICS = ["cosine", "euclidean"]


def side(features):
    return Side({"id": np.full(len(features), "1", object)}, features)


def neighbours_of(query, gallery, metric="cosine", depth=21, pooled=None):
    pooled = np.ones(len(gallery), bool) if pooled is None else pooled
    (found,) = find_neighbours(FeatureScores(side(query), side(gallery)), pooled, {metric: depth})
    return found


def reranked(neighbours, blend=0.3, **settings):
    scores = RerankedScores(neighbours, blend=blend, **settings)
    (block,) = scores.blocks(np.arange(scores.shape[0]), [neighbours.metric])
    return block.astype(np.float64) + 1 - blend


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@pytest.fixture
def features():
    run = make_run(people=20)
    return run.query.features, run.gallery.features


@pytest.fixture(autouse=True)
def small_pieces(request):
    """Small inputs then cross as many boundaries as large ones do."""
    with pytest.MonkeyPatch.context() as patch:
        if "reference_data" not in request.fixturenames:
            patch.setattr(nearest, "TILE", 37)
            patch.setattr(reranking, "CACHED_VALUES", 3000)
        yield


@pytest.mark.parametrize("metric", METRICS)
def test_one_pass_serves_every_variant(features, metric):
    neighbours = neighbours_of(*features, metric, depth=51)
    for k1, k2 in [(20, 6), (50, 15), (5, 1), (7, 30), (1, 2)]:
        for power in (2, 4):
            settings = {"k1": k1, "k2": k2, "power": power}
            assert_close(reranked(neighbours, **settings), dense_reranking(*features, metric, **settings))


@pytest.mark.parametrize("zero_rows", [[], [3]])
def test_one_product_serves_both_metrics(features, zero_rows):
    query, gallery = features
    gallery[zero_rows], gallery[8], gallery[20], query[2] = 0, query[5], gallery[21], query[1]
    pooled, scores = np.arange(len(gallery)) % 7 != 0, FeatureScores(side(query), side(gallery))
    by_cosine, raw = find_neighbours(scores, pooled, {"cosine": 31, "euclidean": 21})
    assert (by_cosine.pool is raw.pool) == (not zero_rows)
    assert_close(reranked(raw)[:, pooled], dense_reranking(query, gallery[pooled], "euclidean"))
    pooled[zero_rows] = False
    assert_close(
        reranked(by_cosine, k1=30)[:, pooled], dense_reranking(query, gallery[pooled], "cosine", k1=30)
    )


@given(
    seed=st.integers(0, 10**6),
    queries=st.integers(1, 12),
    gallery=st.integers(1, 70),
    distinct=st.integers(1, 200),
    metric=st.sampled_from(METRICS),
    k1=st.integers(1, 24),
    k2=st.integers(1, 8),
    blend=st.sampled_from([0, 0.3, 1]),
)
def test_any_size_with_any_number_of_copies(seed, queries, gallery, distinct, metric, k1, k2, blend):
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((distinct, 6))[random.integers(distinct, size=queries + gallery)]
    sides, settings = np.split(vectors, [queries]), {"k1": k1, "k2": k2, "blend": blend}
    found = reranked(neighbours_of(*sides, metric, max(k1 + 1, k2)), **settings)
    assert_close(found, dense_reranking(*sides, metric, **settings))


@pytest.mark.parametrize("depth", [1, 10, 60])
def test_equal_distances_are_listed_in_pool_order(depth):
    codes = np.random.default_rng(0).permutation(1024)[:150, None] >> np.arange(10) & 1
    neighbours = neighbours_of(codes[:30], codes[30:], "euclidean", depth)
    distances = squared_distances(codes, "euclidean")
    assert (neighbours.nearest == np.argsort(distances, axis=1, kind="stable")[:, :depth]).all()
    assert (neighbours.distances == np.sort(distances, axis=1)[:, :depth]).all()
    assert (neighbours.largest == distances.max(axis=1)).all()


@pytest.mark.parametrize("metric", METRICS)
def test_identical_gallery_rows_stay_exactly_tied(features, metric):
    query, gallery = features
    found = reranked(neighbours_of(query, np.concatenate([gallery, gallery[:45]]), metric))
    assert (found[:, :45] == found[:, len(gallery) :]).all()


@pytest.mark.parametrize("metric", METRICS)
def test_broken_and_unpooled_rows_take_no_part(features, metric):
    query, gallery = features
    query[0, 3], gallery[0, 0], gallery[7, 1], query[5], gallery[9] = np.nan, np.inf, np.nan, 0, 0
    pooled = np.arange(len(gallery)) % 4 != 2
    neighbours = neighbours_of(query, gallery, metric, pooled=pooled)
    asked = ~np.isin(np.arange(len(query)), [0, 5] if metric == "cosine" else [0])
    listed = pooled & ~np.isin(np.arange(len(gallery)), [0, 7, 9] if metric == "cosine" else [0, 7])
    expected = np.full((len(query), len(gallery)), np.inf)
    expected[np.ix_(asked, listed)] = dense_reranking(query[asked], gallery[listed], metric)
    found = reranked(neighbours)
    assert_close(found, expected)
    assert (RerankedScores(neighbours).failed(np.arange(len(query)), found, metric) == ~asked).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("factors", [(np.nan, 1), (1, np.nan), (np.nan, np.nan)])
def test_a_wholly_broken_side_gives_no_scores(features, metric, factors):
    neighbours = neighbours_of(features[0] * factors[0], features[1] * factors[1], metric)
    assert (reranked(neighbours) == np.inf).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e25, 0), (1e100, 0), (1, 1e3)])
def test_scale_and_offset_change_nothing(features, scale, offset):
    moved = [each.astype(np.float64) * scale + offset for each in features]
    found = reranked(neighbours_of(*moved, "euclidean"), power=4)
    assert_close(found, dense_reranking(*features, "euclidean", power=4))


def test_rows_may_be_asked_for_in_any_order_from_many_threads(features):
    scores = RerankedScores(neighbours_of(*features))
    order = np.random.default_rng(0).permutation(scores.shape[0])
    with ThreadPoolExecutor(4) as pool:
        blocks = pool.map(lambda rows: next(scores.blocks(rows, ["cosine"])), np.array_split(order, 9))
    assert_close(np.concatenate(list(blocks)) + 0.7, dense_reranking(*features, "cosine")[order])


def test_lists_that_cannot_serve_are_refused(features):
    experiment = Experiment(*map(side, features))
    with pytest.raises(ValueError, match="k1=20"):
        RerankedScores(neighbours_of(*features, depth=20))
    with pytest.raises(ValueError, match="cosine"):
        with_expanded_queries(experiment, neighbours_of(*features, "euclidean"))


@pytest.mark.parametrize(("k", "alpha"), [(5, 3.0), (1, 3.0), (10, 0.0), (4, 0.5), (200, 3.0)])
def test_expansion_replaces_pooled_rows_only(features, k, alpha):
    query, gallery = features
    query[1], gallery[4, 0], gallery[11] = 0, np.nan, gallery[10]
    pooled = np.arange(len(gallery)) % 4 != 1
    neighbours = neighbours_of(query, gallery, depth=k + 2, pooled=pooled)
    expected = np.concatenate(features)
    members = np.concatenate([np.arange(len(query)) != 1, pooled & (np.arange(len(gallery)) != 4)])
    expected[members] = dense_expansion(expected[members], k, alpha)
    expanded = with_expanded_queries(Experiment(side(query), side(gallery)), neighbours, k, alpha)
    assert_close(np.concatenate([expanded.query.vectors, expanded.gallery.vectors]), expected)
    assert (expanded.gallery.vectors[10] == expanded.gallery.vectors[11]).all()


def test_market_gives_torchreids_figures(reference_data):
    rows = json.loads((reference_data / "expected.json").read_text())["market-osnet"]
    (expected,) = [figures for name, figures in rows.items() if name.startswith("reranked")]
    experiment = open_experiment(reference_data / "market-osnet").loaded.experiment
    pooled = ~Scorer(experiment).truth.junk
    scores = RerankedScores(neighbours_of(experiment.query.stored, experiment.gallery.stored, pooled=pooled))
    matrix = Matrix(np.concatenate(map_blocks(scores, lambda rows: next(scores.blocks(rows, ["cosine"])))))
    result = Scorer(replace(experiment, matrix=matrix)).score(Protocol(metric="given"))
    assert {name: result.metric(name) for name in expected} == pytest.approx(expected, abs=5e-4)
