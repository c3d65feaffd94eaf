"""Samples of the queries save the claim search time, and must change none of its answers."""

from dataclasses import replace
from itertools import islice

import naive
import numpy as np
import pytest
from experiments import as_claim, make_run

import reid_audit
from reid_audit.claims import costly, sampling
from reid_audit.claims.sampling import SampleEstimator
from reid_audit.model.protocol import Protocol
from reid_audit.reading.opening import open_experiment
from reid_audit.scoring import features
from reid_audit.scoring.scorer import Scorer

FORMS = {
    "k1=20, k2=6, squared distance": ("cosine", 20, 6, 0.3, 2),
    "k1=20, k2=6, fourth-power distance": ("cosine", 20, 6, 0.3, 4),
    "k1=50, k2=15, squared distance": ("cosine", 50, 15, 0.3, 2),
    "k1=50, k2=15, fourth-power distance": ("cosine", 50, 15, 0.3, 4),
    "k1=20, k2=6, fourth-power distance, raw features": ("euclidean", 20, 6, 0.3, 4),
}


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(costly, "SMALL_POOL", 0)
    monkeypatch.setattr(costly.CostlySearch, "_may_explain", lambda self, claim: True)
    monkeypatch.setattr(sampling, "FIRST_SAMPLE", 20)


@pytest.fixture(scope="module")
def run():
    return make_run(people=40, queries=3, gallery=8, noise=1.2)


def causes(report):
    return " ".join(finding.message for check in report.checks for finding in check.findings)


def scorer_of(run):
    arrays = {name: side.columns for name, side in run.sides.items()}
    arrays |= {f"{name}_features": side.features for name, side in run.sides.items()}
    return Scorer(open_experiment(arrays).loaded.experiment)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_reranking_is_found(as_if_large, run, form):
    distances = naive.dense_reranking(run.query.features, run.gallery.features, *FORMS[form])
    report = run.audit(claim=as_claim(naive.score(distances, *run.labels), decimals=3))
    assert report.claim.explanations == [("reranked",)]
    assert f"({form})" in causes(report)


def test_expansion_is_found_with_conventions(as_if_large, run):
    run = replace(run, gallery=run.gallery[run.gallery.columns["id"] > 4])
    vectors = naive.dense_expansion(np.concatenate([run.query.features, run.gallery.features]), 5, 3.0)
    figures = naive.score(naive.distances(vectors[:120], vectors[120:], "cosine"), *run.labels)
    with_zeros = {name: value * 36 / 40 for name, value in figures.items()}
    report = run.audit(claim=as_claim(with_zeros, decimals=3))
    assert report.claim.explanations == [("query-expansion", "unmatched-as-zero")]


@pytest.mark.parametrize("kind", ["one set", "places"])
def test_reranking_is_found_in_other_kinds_of_experiment(as_if_large, run, kind):
    if kind == "one set":
        arrays = {"features": run.gallery.features, "labels": run.gallery.columns}
    else:
        arrays = {f"{name}_features": side.features for name, side in run.sides.items()}
        for name, side in run.sides.items():
            arrays[name] = {
                "easting": 500_000.0 + 300 * side.columns["id"],
                "northing": 4e6 + side.columns["camera"],
            }
    declared = reid_audit.audit(arrays, rerank=True).audited.metrics
    report = reid_audit.audit(arrays, claim=as_claim(declared, 3, list(declared)[:4]))
    assert report.claim.explanations == [("reranked",)]


def test_estimates_close_in_on_the_figure_and_their_errors_are_honest():
    misses = []
    for seed in range(12):
        run = make_run(seed, people=400, queries=3, gallery=4, noise=0.9, dimensions=24)
        scorer, protocol = scorer_of(run), Protocol(metric="euclidean")
        survey = SampleEstimator(scorer, scorer.score(Protocol()))
        for name in ("mAP", "rank-1", "rank-20"):
            *early, last = survey.estimates(protocol, name)
            truth = scorer.score(protocol).metric(name)
            assert last[:2] == pytest.approx((truth, 0), abs=1e-12)
            misses += [(estimate - truth) / error for estimate, error, _ in early]
    assert len(misses) == 72
    assert 0.6 < np.std(misses) < 1.3
    assert np.abs(misses).max() < 4


def test_an_unfinished_estimate_sharpens_that_of_a_like_form():
    scorer = scorer_of(make_run(people=700, queries=3, gallery=4, noise=1.2, dimensions=24))
    first, second = (Protocol(rerank=True, rerank_with=f"20:6:0.3:{power}") for power in (2, 4))
    alone, helped = (SampleEstimator(scorer, scorer.score(Protocol())) for _ in range(2))
    list(islice(helped.estimates(first, "mAP"), 2))
    blunt, sharp = (next(survey.estimates(second, "mAP")) for survey in (alone, helped))
    assert sharp.standard_error < 0.8 * blunt.standard_error
    assert sharp.figure == pytest.approx(scorer.score(second).metric("mAP"), abs=3 * sharp.standard_error)


@pytest.mark.parametrize("claimed", ["1.00%", "99.00%"])
def test_the_claim_changes_no_bit_of_the_audited_figures(monkeypatch, claimed):
    # In float32, with so much in common that last bits decide many ranks.
    monkeypatch.setattr(features, "SMALL_PRODUCT", 0)
    monkeypatch.setattr(costly, "LARGEST_POOL", 0)
    run = make_run(people=251, queries=4, gallery=5, dimensions=77, junk=31, distractors=17)
    for side in run.sides.values():
        side.features += 300
    plain, searched = run.audit(), run.audit(claim={"mAP": claimed})
    assert searched.audited.metrics == plain.audited.metrics
    assert searched.breakdowns == plain.breakdowns
