"""Look-alikes that must pass, and faults that must give one finding."""

import numpy as np
import pytest
from experiments import Run, Side, alarms, as_claim, make_run

import reid_audit


def messages(report, check_id):
    checks = report.to_dict()["checks"]
    return [each["message"] for check in checks if check["id"] == check_id for each in check["findings"]]


def mean_ap(report):
    return report.audited.metrics["mAP"]


def noise_free(queries, gallery, noise=0.0, dimensions=16):
    random = np.random.default_rng(0)
    centres = random.standard_normal((40, dimensions))

    def side(each, turn):
        ids = np.repeat(np.arange(40), each)
        features = centres[ids] + noise * random.standard_normal((len(ids), dimensions))
        return Side(features.astype(np.float32), {"id": ids, "camera": (ids + turn) % 3})

    return Run(side(queries, 0), side(gallery, 1))


@pytest.mark.parametrize(("queries", "gallery"), [(1, 1), (1, 2), (3, 1), (2, 5)])
def test_features_without_noise_are_no_copies(queries, gallery):
    run = noise_free(queries, gallery)
    for report in (run.audit(), run.audit({"distances": run.distances()})):
        assert (alarms(report), mean_ap(report)) == ({}, 1)


def test_close_images_in_few_dimensions_are_no_copies():
    assert alarms(noise_free(4, 12, noise=1e-3, dimensions=4).audit()) == {}


def test_a_gallery_of_nothing_but_the_queries_is_an_error():
    query = make_run(queries=1).without("camera").query
    report = Run(query, query[::-1]).audit()
    assert alarms(report) == {"duplicates": "error"}
    assert "no other match" in messages(report, "duplicates")[0]


@pytest.mark.parametrize("name", ["distances", "similarities"])
def test_a_matrix_alone_shows_queries_in_the_gallery(name):
    def audit(run):
        distances = run.distances().astype(np.float32)
        return run.audit({name: distances if name == "distances" else 1 - distances})

    run = make_run()
    run = Run(run.query, run.gallery + run.query)
    assert alarms(audit(run)) == {}
    report = audit(run.without("camera"))
    assert alarms(report) == {"duplicates": "error"}
    assert mean_ap(report) == pytest.approx(mean_ap(run.without("camera").audit()), abs=1e-6)


def test_distances_rescaled_to_start_at_zero_are_no_copies():
    run = make_run(noise=0.3).without("camera")
    distances = run.distances()
    assert alarms(run.audit({"distances": distances - distances.min(axis=1, keepdims=True)})) == {}


@pytest.mark.parametrize("gpus", [2, 3, 8])
def test_a_gallery_embedded_by_every_gpu_is_cut_to_one_copy(gpus):
    run = make_run()
    report = Run(run.query, run.gallery[np.tile(np.arange(180), gpus)]).audit()
    assert alarms(report) == {"duplicates": "error"}
    assert mean_ap(report) == pytest.approx(run.naive()["mAP"])


def test_padded_shares_cut_to_length_are_put_back_but_for_the_lost_rows():
    run = make_run(people=41, gallery=1, noise=0.3).without("camera")
    gathered = np.resize(np.arange(41), 44).reshape(-1, 4).T.ravel()
    run.gallery.features = run.gallery.features[gathered[:41]]
    report = run.audit()
    assert "cut to length" in messages(report, "id-order")[0]
    assert mean_ap(report) > 0.9


@pytest.mark.parametrize("value", [0, np.nan])
def test_broken_gallery_rows_are_not_reported_as_ties(value):
    run = make_run()
    distances = run.distances()
    run.gallery.features[-60:], distances[:, -60:] = value, np.nan
    assert alarms(run.audit()) == alarms(run.audit({"distances": distances})) == {"feature-health": "error"}


def test_an_image_under_two_ids_is_not_reported_as_a_tie():
    run = make_run(people=8, noise=0.5).without("camera")
    copy = run.gallery[[20]]
    copy.columns["id"] = np.array([1])
    assert alarms(Run(run.query, run.gallery + copy).audit()) == {"labels": "error"}


def test_collapsed_queries_and_constant_scores_are_one_finding():
    run = make_run()
    assert alarms(run.audit({"distances": np.full((60, 180), 0.5)})) == {"feature-health": "error"}
    run.query.features[:] = run.query.features[0]
    assert alarms(run.audit()) == {"feature-health": "error"}


@pytest.mark.parametrize("value", [0, np.inf])
def test_unfilled_rows_of_a_matrix(value):
    run = make_run()
    distances = run.distances()
    distances[-3:] = value
    assert alarms(run.audit({"distances": distances})) == {"feature-health": "error"}


def test_truncated_squared_distances_are_an_error_and_an_oracle_is_not():
    run = make_run(dimensions=8)
    assert alarms(run.audit({"distances": (2 * run.distances()).astype(int)})) == {
        "integer-division": "error"
    }
    oracle = run.query.columns["id"][:, None] != run.gallery.columns["id"]
    assert alarms(run.audit({"distances": oracle.astype(float)})) == {}


@pytest.mark.parametrize("word", ["n/a", "nan", "None", "NA", "unknown"])
@pytest.mark.parametrize("column", ["camera", "sequence"])
def test_words_for_no_value_are_blank(word, column, tmp_path):
    def audit(cell):
        run = make_run()
        for side in run.sides.values():
            side.columns[column] = np.where(
                side.columns["camera"] < 3, cell, side.columns["camera"].astype(str)
            )
        return reid_audit.audit(run.write(tmp_path / str(len(cell))))

    assert alarms(audit(word)) == {}
    assert mean_ap(audit(word)) == mean_ap(audit("")) != mean_ap(audit("9"))


def test_an_id_called_na_stays_text(tmp_path):
    run = make_run()
    for side in run.sides.values():
        side.columns["id"] = np.where(side.columns["id"] == 1, "NA", side.columns["id"].astype(str))
    assert reid_audit.audit(run.write(tmp_path)).audited.scored == 60


def test_cameras_counted_from_zero_on_one_side_only():
    run = make_run()
    run.query.columns["camera"] -= 1
    assert alarms(run.audit()) == {"labels": "warning"}
    run.gallery.columns["camera"] -= 1
    assert alarms(run.audit()) == {}


def test_a_confirmed_claim_softens_a_repaired_normalization():
    run = make_run()
    claim = as_claim(run.naive())
    run.query.features /= np.linalg.norm(run.query.features, axis=1, keepdims=True)
    assert alarms(run.audit(metric="euclidean")) == {"normalization": "error"}
    assert alarms(run.audit(metric="euclidean", claim=claim)) == {"normalization": "warning"}


def test_a_claim_that_needs_one_tie_order_is_one_finding():
    run = make_run()
    for side in run.sides.values():
        side.features = np.sign(side.features)
    mean = run.audit().audited.metrics
    claim = as_claim({"mAP": mean["mAP"] + 0.002}, names=["mAP"])
    report = run.audit(claim=claim)
    assert report.to_dict()["claim"]["explanations"][0] == ["tie-order"]
    assert alarms(report) == {"ties": "warning"}
    assert claim["mAP"].rstrip("%") in messages(report, "ties")[0]
    assert alarms(run.audit(claim=claim, ignore="ties")) == {"claim": "warning"}


def test_a_claim_is_quoted_as_written_and_one_cause_is_named_once():
    run = make_run()
    whole = round(100 * run.naive()["mAP"])
    assert f"claim of mAP {whole} fits" in messages(run.audit(claim={"mAP": str(whole)}), "claim")[0]
    copied = Run(run.query, run.gallery + run.query).without("camera")
    claim = as_claim(copied.audit(leave_one_out=False).audited.metrics)
    assert "unrepaired" not in messages(copied.audit(claim=claim), "duplicates")[0]


def test_an_official_split_excuses_its_own_flaws_but_not_the_runs(reference_data):
    sides = {}
    for name in ("query", "gallery"):
        folder = reference_data / "market-osnet"
        names = np.array((folder / f"{name}.txt").read_text().split())
        sides[name] = Side(np.load(folder / f"{name}_features.npy")[:, :64].copy(), {"image": names})
        sides[name].columns["time"] = np.full(len(names), "2015-06-01")
    run = Run(**sides)
    run.gallery.features[-1] = run.gallery.features[-2]
    train = {"image": ["0001_c1s1_999999_00.jpg", "0002_c1s1_999999_00.jpg", "0007_c1s1_999999_00.jpg"]}
    flaws = dict.fromkeys(["duplicates", "same-encounter", "train-overlap"], "warning")
    assert alarms(Run(run.query[::2], run.gallery).audit(train=train)) == flaws | {"benchmark": "warning"}
    padded = Run(run.query + run.query[:2], run.gallery).audit(train=train)
    assert alarms(padded) == {"duplicates": "error", "train-overlap": "warning"}
    assert "comes with Market-1501" in messages(padded, "duplicates")[1]


def test_a_last_row_that_happens_to_equal_the_first_is_no_padding():
    run = noise_free(2, 2)
    assert alarms(Run(run.query[np.r_[0, 2:80, 1]], run.gallery).audit()) == {}


def test_one_identity_of_unit_length_is_no_mix():
    run = noise_free(4, 4)
    for side in run.sides.values():
        side.features /= np.linalg.norm(side.features[0])
    assert alarms(run.audit()) == {}


def test_a_guessed_direction_is_a_warning():
    run = make_run(people=3, queries=1, gallery=2).without("camera")
    # Each query's matches come first and last, so they favour neither direction.
    scores = np.array([np.roll([0.1, 0.9, 0.3, 0.4, 0.5, 0.6], 2 * row) for row in range(3)])
    assert alarms(run.audit({"scores": scores})) == {"matrix-orientation": "warning"}
