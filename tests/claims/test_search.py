"""Claims from evaluators written here with one deviation each, traced back to it."""

from functools import partial

import naive
import numpy as np
import pytest
from experiments import alarms, as_claim, make_run


def full_run():
    run = make_run(people=50, noise=1.3, junk=40, distractors=60)
    # Three people are not in the gallery.
    run.gallery = run.gallery[:-18]
    return run


def with_lists(**changes):
    return lambda run: run.naive(of_list=partial(naive.of_one_list, **changes))


def keeping(keep):
    return lambda run: run.naive(keep=keep)


def precisions(hits):
    return np.cumsum(hits) / np.arange(1, len(hits) + 1)


def eleven_points(hits):
    found = np.cumsum(hits)
    return np.mean([precisions(hits)[10 * found >= level * found[-1]].max() for level in range(11)])


def all_shots(run):
    def of_list(hits):
        misses_ahead = np.flatnonzero(hits) - np.arange(sum(hits))
        return {"mAP": naive.step_ap(hits)} | {f"rank-{k}": np.mean(misses_ahead < k) for k in (1, 5)}

    return run.naive(of_list=of_list)


def single_shot(run):
    random = np.random.default_rng(1)

    def drawn(who, camera, ids, cameras):
        kept = np.flatnonzero(naive.market_rule(who, camera, ids, cameras))
        kept = random.permutation(kept)
        return np.isin(np.arange(len(ids)), kept[np.unique(ids[kept], return_index=True)[1]])

    rows = [run.naive(keep=drawn) for _ in range(10)]
    return naive.mean(rows) | {"mAP": run.naive()["mAP"]}


def same_camera_as_miss(run):
    query_ids, ids, query_cameras, cameras = run.labels
    lists = [
        ((ids == who) & (cameras != camera))[ids != -1][np.argsort(row[ids != -1])]
        for who, camera, row in zip(query_ids, query_cameras, run.distances(), strict=True)
    ]
    return naive.mean([naive.of_one_list(hits) for hits in lists if hits.any()])


def centroids(run):
    ids = run.gallery.columns["id"]
    people = np.unique(ids[ids >= 0])
    means = [run.gallery.features[ids == who].mean(axis=0) for who in people]
    return naive.score(
        naive.distances(run.query.features, means),
        run.labels[0],
        people,
        run.labels[2],
        np.zeros_like(people),
    )


def off_by_one(run):
    figures = with_lists(ranks=(2, 6))(run)
    return figures | {"rank-1": figures["rank-2"], "rank-5": figures["rank-6"]}


def by_row(run):
    return naive.score(np.tile(np.arange(len(run.gallery.features)), (100, 1)), *run.labels)


CASES = [
    (["euclidean"], "claim", lambda run: run.naive("euclidean")),
    (["trapezoid-ap"], None, with_lists(ap=naive.trapezoid_ap)),
    (["unmatched-as-zero"], None, lambda run: {name: value * 0.94 for name, value in run.naive().items()}),
    (
        ["trapezoid-ap", "unmatched-as-zero"],
        None,
        lambda run: {name: value * 0.94 for name, value in with_lists(ap=naive.trapezoid_ap)(run).items()},
    ),
    (["allshots-cmc"], None, all_shots),
    (["single-shot-cmc"], None, single_shot),
    (["no-camera-rule"], "camera-overlap", keeping(lambda who, camera, ids, cameras: ids != -1)),
    (["same-camera-as-miss"], "camera-overlap", same_camera_as_miss),
    (
        ["whole-camera-removed"],
        "camera-overlap",
        keeping(lambda who, camera, ids, cameras: (ids != -1) & (cameras != camera)),
    ),
    (["junk-kept"], "junk", keeping(lambda who, camera, ids, cameras: (ids != who) | (cameras != camera))),
    (
        ["distractors-dropped"],
        "junk",
        keeping(lambda who, camera, ids, cameras: (ids > 0) & ((ids != who) | (cameras != camera))),
    ),
    (["dot-product"], "normalization", lambda run: run.naive("dot")),
    (
        ["integer-division"],
        "integer-division",
        with_lists(ap=lambda hits: np.mean(np.floor(precisions(hits))[hits])),
    ),
    (["rank-off-by-one"], "rank-bounds", off_by_one),
    (["reversed-order"], "matrix-orientation", lambda run: naive.score(-run.distances(), *run.labels)),
    (["eleven-point-ap"], "claim", with_lists(ap=eleven_points)),
    (
        ["top-k-ap"],
        "claim",
        with_lists(ap=lambda hits: (precisions(hits) * hits)[:10].sum() / max(sum(hits[:10]), 1)),
    ),
    (["unsorted"], "claim", by_row),
    (["centroids"], "claim", centroids),
    (
        ["euclidean", "trapezoid-ap", "no-camera-rule"],
        "camera-overlap",
        lambda run: run.naive(
            "euclidean",
            keep=lambda who, camera, ids, cameras: ids != -1,
            of_list=partial(naive.of_one_list, ap=naive.trapezoid_ap),
        ),
    ),
]


@pytest.mark.parametrize(
    ("deviations", "owner", "evaluate"), CASES, ids=["+".join(case[0]) for case in CASES]
)
@pytest.mark.parametrize("keeps_counts", [True, False])
def test_each_deviation_is_named_and_reported_once(deviations, owner, evaluate, keeps_counts, monkeypatch):
    if not keeps_counts:
        monkeypatch.setattr("reid_audit.scoring.scorer.MANY_PAIRS", 0)
    run = full_run()
    report = run.audit(claim=as_claim(evaluate(run), decimals=3))
    errors = [name for name, level in alarms(report).items() if level == "error"]
    assert list(report.claim.explanations[0]) == deviations
    assert errors == ([owner] if report.claim.status == "mistake" else [])
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)


def test_transposed_and_diagonal_truth_on_a_square_experiment():
    run = make_run(people=40, queries=3, gallery=3, noise=1.5)
    transposed = naive.score(run.distances().T, *run.labels)
    diagonal = naive.score(run.distances(), np.arange(120), np.arange(120), np.zeros(120), np.ones(120))
    assert run.audit(claim=as_claim(transposed)).claim.explanations == [("transposed",)]
    assert run.audit(claim=as_claim(diagonal)).claim.explanations == [("diagonal-truth",)]


def test_own_sequence_left_in():
    run = make_run()
    for side in run.sides.values():
        side.columns["sequence"] = side.columns["id"] * 10 + side.columns["camera"]
    kept = run.naive(keep=lambda who, camera, ids, cameras: ids != -1)
    report = run.without("camera").audit(claim=as_claim(kept))
    assert (alarms(report), report.claim.explanations) == ({"same-encounter": "error"}, [("sequence-kept",)])
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)


def test_multi_query_raises_the_figure_so_it_warns():
    run = make_run(queries=8, noise=1.6)
    unit = run.query.features / np.linalg.norm(run.query.features, axis=1, keepdims=True)
    groups = run.query.columns["id"] * 10 + run.query.columns["camera"]
    pooled = naive.score(
        naive.distances([unit[groups == each].mean(axis=0) for each in groups], run.gallery.features),
        *run.labels,
    )
    report = run.audit(claim=as_claim(pooled))
    assert (alarms(report), report.claim.explanations) == ({"claim": "warning"}, [("multi-query",)])
    assert run.audit(multi_query=True).audited.metrics == pytest.approx(pooled, abs=1e-6)


def test_a_random_tie_order_is_a_convention_but_the_best_order_is_not():
    run = make_run(people=60)
    coarse = run.distances().round(1)
    matches = run.labels[0][:, None] == run.labels[1]
    shuffled = naive.score(coarse + np.random.default_rng(0).random(360) * 1e-3, *run.labels)
    best = naive.score(coarse - matches * 1e-3 + np.arange(360) * 1e-8, *run.labels)
    report = run.audit({"distances": coarse}, claim=as_claim(shuffled))
    assert (report.claim.status, report.claim.explanations[0]) == ("convention", ("tie-order",))
    assert not run.audit({"distances": coarse}, claim=as_claim(best)).passed


def test_few_digits_are_inconclusive():
    run = make_run()
    trapezoid = with_lists(ap=naive.trapezoid_ap)(run)
    for claim in (as_claim(run.naive(), decimals=0), as_claim(trapezoid, decimals=1, names=["mAP"])):
        report = run.audit(claim=claim)
        assert (report.claim.status, alarms(report), report.exit_code) == (
            "inconclusive",
            {"claim": "warning"},
            0,
        )
        assert run.audit(claim=claim, require="claim").exit_code == 1
    assert run.audit(claim=as_claim(run.naive(), decimals=1, names=["mAP"])).claim.status == "confirmed"


def test_a_convention_that_contradicts_a_declaration_is_an_error():
    run = make_run()
    claim = as_claim(with_lists(ap=naive.trapezoid_ap)(run))
    assert alarms(run.audit(claim=claim, protocol="fast-reid")) == {"claim": "error"}
    assert alarms(run.audit(claim=claim, metric="cosine")) == {}
    assert run.audit(claim=claim, protocol="layumi").claim.status == "confirmed"


def test_claim_reports_a_mistake_whose_own_check_is_off():
    run = make_run()
    claim = as_claim(run.naive(keep=lambda who, camera, ids, cameras: ids != -1))
    assert alarms(run.audit(claim=claim, ignore="camera-overlap")) == {"claim": "error"}
    assert alarms(run.audit(claim=claim, select="camera-overlap")) == {"camera-overlap": "error"}


def test_an_unexplained_claim_shows_the_nearest_miss():
    run = make_run()
    off = {name: value - 0.003 for name, value in run.naive("dot").items()}
    report = run.audit(claim=as_claim(off, decimals=3))
    assert (report.claim.status, alarms(report)) == ("unexplained", {"claim": "error"})
    assert "nearest miss is dot-product" in report.check("claim").findings[0].message


def test_effects_are_measured_alone_and_together():
    run = full_run()

    def no_rule(who, camera, ids, cameras):
        return ids != -1

    both = run.naive("euclidean", keep=no_rule)
    effects = run.audit(claim=as_claim(both, decimals=3)).effects["claim"]
    alone = [
        run.naive("euclidean")["mAP"] - run.naive()["mAP"],
        run.naive(keep=no_rule)["mAP"] - run.naive()["mAP"],
    ]
    assert [change.effect["mAP"] for change in effects.changes] == pytest.approx(alone, abs=1e-6)
    assert effects.interaction["mAP"] == pytest.approx(
        both["mAP"] - run.naive()["mAP"] - sum(alone), abs=1e-6
    )


def test_a_reversed_order_is_found_where_cmc_ranks_identities():
    run = make_run(people=8, noise=2.5)
    ids, gallery_ids, cameras, gallery_cameras = run.labels
    ignored = (ids[:, None] == gallery_ids) & (cameras[:, None] == gallery_cameras)
    orders = gallery_ids[np.argsort(np.where(ignored, np.inf, -run.distances()), axis=1)]
    ranks = np.array([list(dict.fromkeys(order)).index(who) for who, order in zip(ids, orders, strict=True)])
    backwards = naive.score(-run.distances(), *run.labels) | {"rank-5": np.mean(ranks < 5)}
    report = run.audit(claim=as_claim(backwards), cmc="identity")
    assert report.claim.explanations == [("reversed-order",)]
