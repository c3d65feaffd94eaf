"""Wrong labels are planted under a good model, and must be found. Right labels must be left alone."""

import numpy as np
import pytest
from experiments import Run, alarms, make_run


def good_run(seed=0, people=100, **options):
    return make_run(seed, people, **{"gallery": 8, "noise": 0.8, "dimensions": 64} | options)


def suspects(run, **options):
    findings = run.audit(select="mislabels", **options).check("mislabels").findings
    return findings[0].details["suspects"] if findings else []


def plant(run, share, seed):
    """Gives the true id of each row whose id was changed."""
    random, planted, people = np.random.default_rng(seed), {}, run.query.columns["id"].max()
    for name, side in run.sides.items():
        ids = side.columns["id"]
        for row in random.choice(len(ids), round(share * len(ids)), replace=False):
            planted[name, row] = str(ids[row])
            ids[row] = (ids[row] + random.integers(people - 1)) % people + 1
    return planted


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"noise": 0.3}, {"noise": 1.0}, {"people": 12, "gallery": 60}])
def test_two_percent_of_wrong_labels_are_found(options, seed):
    run = good_run(seed, **options)
    assert len(suspects(run)) <= 1
    planted = plant(run, 0.02, seed)
    found = {(each["side"], each["row"]): each["suggested-id"] for each in suspects(run)}
    right = len(found.items() & planted.items())
    assert right >= 0.8 * max(len(planted), len(found))


@pytest.mark.parametrize(("noise", "most"), [(0.0, 0), (1.3, 10), (2.0, 10), (10.0, 10)])
def test_a_perfect_model_lists_nothing_and_a_weak_one_at_most_one_percent(noise, most):
    assert len(suspects(good_run(noise=noise, dimensions=32, junk=30, distractors=30))) <= most


def test_the_note_gives_the_effect_and_leaves_the_figure_alone():
    run, right = good_run(noise=0.6), good_run(noise=0.6).naive()["mAP"]
    plant(run, 0.02, 0)
    report = run.audit()
    (finding,) = report.check("mislabels").findings
    assert (finding.level, alarms(report), report.strict) == ("note", {}, None)
    assert report.audited.metrics["mAP"] == pytest.approx(run.naive()["mAP"])
    assert finding.details["if-all-are-corrected"]["mAP"] == pytest.approx(right - run.naive()["mAP"])
    assert len(finding.pairs) == len(finding.details["values"]) == 20


def test_one_individual_under_two_ids():
    run = good_run()
    run.gallery.columns["id"][np.flatnonzero(run.gallery.columns["id"] == 7)[:4]] = 500
    (found,) = suspects(run)
    assert (found["kind"], found["id"], found["suggested-id"]) == ("one individual", "500", "7")


def test_two_individuals_under_one_id():
    run = good_run()
    run = Run(run.query[run.query.columns["id"] != 9], run.gallery)
    rows = np.flatnonzero(run.gallery.columns["id"] == 9)
    run.gallery.columns["id"][rows] = 8
    found = suspects(run)
    assert {(each["kind"], each["suggested-id"]) for each in found} == {("two individuals", "101")}
    assert sorted(each["row"] for each in found) == rows.tolist()


def test_a_camera_on_which_the_model_fails_holds_no_suspects():
    run = good_run(people=200, noise=0.5, dimensions=12, cameras=8)
    dead = run.gallery.columns["camera"] == 3
    run.gallery.features[dead] = np.random.default_rng(0).standard_normal((dead.sum(), 12))
    assert [each for each in suspects(run) if each["kind"] == "wrong id"] == []


def test_junk_broken_features_and_a_matrix():
    run = good_run(junk=40, distractors=40)
    run.gallery.features[100], run.gallery.features[101] = np.nan, 0
    assert suspects(run) == []
    assert good_run().audit({"distances": good_run().distances()}).check("mislabels").status == "skipped"
