"""Re-ranking as fast-reid and layumi's baseline do it, against a dense computation."""

from functools import partial

import naive
import numpy as np
import pytest
from experiments import as_claim, make_run

from reid_audit.reading.opening import open_experiment
from reid_audit.scoring.scorer import Scorer


def jaccard(distances, neighbours, half, k2):
    """`distances` is square, and each list of `neighbours` images begins with the image itself."""
    order = np.argsort(distances, axis=1)

    def mutual(row, count):
        return {other for other in order[row, :count] if row in order[other, :count]}

    weights = np.zeros_like(distances)
    for row in range(len(order)):
        own = mutual(row, neighbours)
        further = [each for other in own if 3 * len((each := mutual(other, half)) & own) > 2 * len(each)]
        members = list(own.union(*further))
        weights[row, members] = np.exp(-distances[row, members])
    weights = (weights / weights.sum(axis=1, keepdims=True))[order[:, :k2]].mean(axis=1)
    shared = np.minimum(weights[:, None], weights).sum(axis=2)
    return 1 - shared / (2 - shared)


def expected(toolbox, run, k1=20):
    if toolbox == "fast-reid":
        run.gallery = run.gallery[run.gallery.columns["id"] != -1]
    features, queries = (run.query + run.gallery).features.astype(float), len(run.query.features)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    base = 1 - features @ features.T
    if toolbox == "fast-reid":
        distances = jaccard(2 * base, k1, k1 // 2 + 1, 6)
    else:
        base = base**2 / (base**2).max(axis=1, keepdims=True)
        distances = jaccard(base, k1 + 1, k1 // 2 + 1, 6)
    blended = (0.7 * distances + 0.3 * base)[:queries, queries:]
    ap = naive.step_ap if toolbox == "fast-reid" else naive.trapezoid_ap
    return naive.score(blended, *run.labels, of_list=partial(naive.of_one_list, ap=ap))


def sample():
    return make_run(noise=1.2, people=20, junk=30)


@pytest.mark.parametrize("toolbox", ["fast-reid", "layumi"])
def test_the_preset_and_the_claim_search(toolbox):
    figures = expected(toolbox, sample())
    claim = as_claim(figures, decimals=3)
    report = sample().audit(protocol=toolbox, rerank=True, claim=claim)
    assert report.audited.metrics["mAP"] == pytest.approx(figures["mAP"], abs=1e-6)
    assert sample().audit(protocol=report.audited.signature).audited.metrics == report.audited.metrics
    undeclared, declared = sample().audit(claim=claim).claim, sample().audit(rerank=True, claim=claim).claim
    assert (undeclared.status, undeclared.explanations[0][0]) == ("mistake", "reranked")
    assert (declared.status, declared.explanations[0][0]) == ("convention", "reranking-form")


def test_other_parameters_keep_the_presets_form():
    report = sample().audit(protocol="fast-reid", rerank=True, rerank_with="12:6")
    assert report.audited.metrics["mAP"] == pytest.approx(
        expected("fast-reid", sample(), 12)["mAP"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("toolbox", "figures"), [("fast-reid", (0.361590, 0.551366)), ("layumi", (0.350866, 0.552850))]
)
def test_market_gives_the_toolboxes_figures(reference_data, toolbox, figures):
    experiment = open_experiment(reference_data / "market-osnet", protocol=toolbox, rerank=True)
    result = Scorer(experiment.loaded.experiment).score(experiment.settings.declaration.protocol)
    assert (result.metric("mAP"), result.metric("rank-1")) == pytest.approx(figures, abs=2e-4)
