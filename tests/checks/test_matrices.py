"""A saved matrix is what is scored, and is marked if it is no plain distance of the features beside it."""

import naive
import numpy as np
import pytest
from experiments import alarms, as_claim, cli, make_run
from scipy.spatial.distance import cdist

import reid_audit
from reid_audit.report.rendering.protocol_sentence import protocol_sentence

RUN = make_run()
FEATURES = {f"{name}_features": side.features for name, side in RUN.sides.items()}
QUERY, GALLERY = RUN.query.features, RUN.gallery.features
SAME_ID = RUN.labels[0][:, None] == RUN.labels[1]
SAME_CAMERA = RUN.labels[2][:, None] == RUN.labels[3]


def audit(matrix, **options):
    return RUN.audit(FEATURES | {"distances": matrix}, **options)


def by_neighbours():
    """Each gallery row is replaced by the mean of its three nearest."""
    nearest = np.argsort(naive.distances(GALLERY, GALLERY, "cosine"), axis=1)[:, :3]
    return naive.distances(QUERY, GALLERY[nearest].mean(axis=1), "cosine")


def saved(folder, matrix):
    np.save(RUN.write(folder) / "distances.npy", matrix)
    return folder


POST_PROCESSED = {
    "neighbours": by_neighbours(),
    "camera bias removed": RUN.distances() + 0.05 * SAME_CAMERA,
    "wrong answers masked": np.where(SAME_CAMERA & ~SAME_ID, np.inf, RUN.distances()),
    "labels leaked": RUN.distances() - 0.1 * SAME_ID,
    "another run": make_run(noise=1.5).distances(),
}
PLAIN = {
    "euclidean": RUN.distances("euclidean"),
    "squared": RUN.distances("euclidean") ** 2,
    "manhattan": cdist(QUERY, GALLERY, "cityblock"),
    "correlation": cdist(QUERY, GALLERY, "correlation"),
    "hamming": (32 * cdist(QUERY > 0, GALLERY > 0, "hamming")).astype(np.uint8),
    "16 bits": RUN.distances().astype(np.float16),
    "from 16-bit features": naive.distances(QUERY.astype(np.float16).astype(float), GALLERY, "cosine"),
    "two decimals": RUN.distances().round(2),
    "ranks": RUN.distances().argsort(axis=1).argsort(axis=1).astype(float),
    "ignored matches masked": np.where(SAME_ID & SAME_CAMERA, 1e6, RUN.distances()),
}


@pytest.mark.parametrize("kind", POST_PROCESSED)
def test_a_post_processed_matrix_is_scored_and_marked(kind):
    # The naive scorer tries every order of a tie, so it gets the masked scores apart.
    untied = np.where(np.isinf(POST_PROCESSED[kind]), 10 + RUN.distances(), POST_PROCESSED[kind])
    right = naive.score(untied, *RUN.labels)
    report = audit(POST_PROCESSED[kind], claim=as_claim(right))
    assert (alarms(report), report.claim.status) == ({"matrix-orientation": "warning"}, "confirmed")
    message = report.check("matrix-orientation").findings[0].message
    assert all(f"mAP {100 * each['mAP']:.1f}" in message for each in (right, RUN.naive()))
    assert "post-processed=yes" in report.audited.signature
    assert not any(each in report.audited.signature for each in ("rerank=", "query-expansion="))


@pytest.mark.parametrize("kind", PLAIN)
def test_a_plain_distance_is_scored_and_not_marked(kind):
    report = audit(PLAIN[kind])
    assert set(alarms(report)) <= {"ties"}
    assert "post-processed" not in report.audited.signature
    assert report.audited.metrics == pytest.approx(RUN.audit({"distances": PLAIN[kind]}).audited.metrics)


def test_features_in_a_narrow_cone_do_not_hide_post_processing():
    cone = {name: features + 50 for name, features in FEATURES.items()}
    assert "post-processed" in RUN.audit(cone | {"distances": by_neighbours()}).audited.signature
    plain = naive.distances(*cone.values(), "euclidean")
    assert "post-processed" not in RUN.audit(cone | {"distances": plain}).audited.signature


def test_the_mark_parses_back_and_stands_in_the_sentence():
    first = audit(by_neighbours())
    again = audit(by_neighbours(), protocol=first.audited.signature)
    assert (alarms(again), again.audited.signature) == ({}, first.audited.signature)
    assert "post-processed" in protocol_sentence(first)
    declared = RUN.audit({"distances": by_neighbours()}, post_processed=True)
    assert declared.audited.signature == first.audited.signature


@pytest.mark.parametrize("options", [{"metric": "given"}, {"post_processed": False}, {"rerank": False}])
def test_no_option_signs_it_as_plain(options):
    signature = audit(by_neighbours(), **options).audited.signature
    assert "post-processed=yes" in signature
    assert "rerank=no" not in signature


def test_a_declared_metric_scores_the_features():
    report = audit(by_neighbours(), metric="cosine")
    assert alarms(report) == {"matrix-orientation": "warning"}
    assert report.audited.metrics == pytest.approx(RUN.naive(), abs=1e-6)


@pytest.mark.parametrize("option", ["rerank", "query_expansion", "multi_query"])
def test_a_step_that_needs_features_says_that_the_matrix_was_not_scored(option):
    report = audit(by_neighbours(), claim={"mAP": "40.00", "rank-1": "55.00"}, **{option: True})
    assert alarms(report) == {"claim": "error"}
    assert "was not scored" in report.check("matrix-orientation").findings[0].message
    assert report.audited == RUN.audit(**{option: True}).audited


def test_windows_of_frames_are_scored_from_the_features():
    random = np.random.default_rng(0)
    route = {"easting": 500_000 + 20.0 * np.arange(40), "northing": np.full(40, 4e6)}
    gallery = random.standard_normal((40, 16))
    query = gallery + random.standard_normal((40, 16))
    plain = {"query_features": query, "gallery_features": gallery}
    plain |= {name: route | {"sequence": [name] * 40} for name in ("query", "gallery")}
    report = reid_audit.audit(plain | {"distances": cdist(query, gallery)}, task="seq2seq")
    assert report.audited == reid_audit.audit(plain, task="seq2seq").audited
    assert "was not scored" in report.check("matrix-orientation").findings[0].message


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_claim_of_the_features_figures_is_explained(metric):
    report = audit(by_neighbours(), claim=as_claim(RUN.naive(metric)))
    assert report.claim.explanations == [("features-scored",)]
    assert alarms(report) == {"claim": "warning", "matrix-orientation": "warning"}
    assert f"`--metric {metric}` confirms" in report.check("claim").findings[0].message


@pytest.mark.parametrize(
    ("name", "is_marked"), [("distmat_rerank", True), ("dist_AQE", True), ("dist_no_rerank", False)]
)
def test_a_matrix_without_features_is_marked_by_its_name(name, is_marked, tmp_path):
    for features in RUN.write(tmp_path).glob("*.npy"):
        features.unlink()
    np.save(tmp_path / name, by_neighbours())
    report = reid_audit.audit(tmp_path)
    assert ("post-processed=yes" in report.audited.signature, alarms(report)) == (is_marked, {})


@pytest.mark.parametrize(("column", "at"), [("id", 0), ("camera", -1)])
def test_labels_among_the_features_are_an_error(column, at):
    features = {name: side.features.copy() for name, side in RUN.sides.items()}
    for name, side in RUN.sides.items():
        features[name][:, at] = side.columns[column]
    report = RUN.audit({f"{name}_features": each for name, each in features.items()})
    assert alarms(report)["feature-health"] == "error"


def test_faults_in_a_matrix_are_not_hidden_by_its_features():
    broken = RUN.distances()
    broken[1] = np.nan
    assert alarms(audit(broken)) == alarms(audit(np.full((60, 180), 0.5))) == {"feature-health": "error"}
    assert alarms(audit(-QUERY @ GALLERY.T)) == {"normalization": "warning"}
    reversed_order = audit(-RUN.distances())
    assert alarms(reversed_order) == {"matrix-orientation": "error"}
    assert reversed_order.audited == RUN.audit().audited


def test_compare_does_not_take_it_for_like_for_like(tmp_path):
    plain, marked = RUN.write(tmp_path / "plain"), saved(tmp_path / "marked", by_neighbours())
    for runs in ((plain, marked), (marked, plain)):
        (pair,) = reid_audit.compare(*runs).pairs
        assert (pair.comparable, pair.significant) == (False, False)
        assert pair.differences[0].startswith("post-processed")
    (pair,) = reid_audit.compare(marked, saved(tmp_path / "other", POST_PROCESSED["labels leaked"])).pairs
    assert (pair.comparable, pair.significant) == (None, False)
    for rerank, comparable in (("false", False), ("true", None)):
        paper = tmp_path / "paper.toml"
        paper.write_text(f'protocol = "torchreid"\nrerank = {rerank}\n[metrics]\nmAP = 70.1\n')
        assert reid_audit.compare(marked, paper).pairs[0].comparable is comparable


def test_a_claim_that_fits_the_transpose_is_a_question(tmp_path):
    run = make_run(queries=3, gallery=3)
    claim, stored = as_claim(run.naive()), {"distances": run.distances().T}
    with pytest.raises(reid_audit.InputError, match=r"matrix or your evaluator is transposed.*--matrix-rows"):
        run.audit(stored, claim=claim)
    answered = run.audit(stored, claim=claim, matrix_rows="gallery")
    assert (alarms(answered), answered.claim.status) == ({}, "confirmed")
    assert answered.audited == run.audit({"distances": run.distances()}).audited
    assert alarms(run.audit(stored, claim=claim, matrix_rows="query")) == {"matrix-orientation": "error"}
    features = {f"{name}_features": side.features for name, side in run.sides.items()}
    assert run.audit(stored | features, claim=claim).claim.status == "confirmed"

    folder = run.write(tmp_path / "run")
    for name in features:
        (folder / f"{name}.npy").unlink()
    np.save(folder / "distances.npy", stored["distances"])
    assert cli("fix", folder, "--out", tmp_path / "fixed", "--matrix-rows", "gallery").returncode == 0
    assert reid_audit.audit(tmp_path / "fixed").audited == answered.audited
