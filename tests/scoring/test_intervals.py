"""Intervals and paired tests, against exact answers and SciPy's."""

from itertools import product

import numpy as np
import pytest
from experiments import Run, make_run
from scipy import stats

from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.places import Places
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment
from reid_audit.scoring.intervals import holm, intervals, mean_interval, paired_test
from reid_audit.tasks import truth_of


def intervals_of(run, **options):
    arrays = {name: side.columns for name, side in run.sides.items()}
    arrays |= {f"{name}_features": side.features for name, side in run.sides.items()}
    evidence = run_audit(open_experiment(arrays, select="claim", **options))[0][0].evidence
    return intervals([(evidence.audited, evidence.truth)]), evidence.audited.metrics


@pytest.mark.parametrize("hits", [0, 37, 99, 100])
def test_single_hits_give_jeffreys_interval(hits):
    values = (np.arange(100) < hits).astype(float)
    expected = stats.beta(hits + 0.5, 100.5 - hits).ppf([0.025, 0.975])
    assert mean_interval(values, np.ones(100), np.arange(100), True) == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize("groups", [300, 20_000])
def test_copies_of_a_query_add_nothing_and_pooling_keeps_the_width(groups):
    values = np.random.default_rng(0).random(groups)
    low, high = mean_interval(values.repeat(5), np.ones(5 * groups), np.arange(groups).repeat(5), False)
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)
    assert (low + high) / 2 == pytest.approx(values.mean(), abs=0.1 * (high - low))


def test_neither_row_order_nor_numbering_matters():
    run, random = make_run(people=60, queries=3), np.random.default_rng(0)
    shuffled = Run(*(side[random.permutation(len(side.features))] for side in run.sides.values()))
    for side in shuffled.sides.values():
        side.columns["id"] = 1000 - side.columns["id"]
    (one, metrics), (other, _) = intervals_of(run, balanced=True), intervals_of(shuffled, balanced=True)
    assert (one.groups, one.unit, one.caution) == (60, "identities", "")
    for name, value in metrics.items():
        assert one.bounds[name] == pytest.approx(other.bounds[name], abs=1e-6)
        assert one.bounds[name][0] <= value <= one.bounds[name][1]


def test_few_identities_bring_a_caution_and_one_brings_no_interval():
    assert "only 49 identities" in intervals_of(make_run(people=49))[0].caution
    run = make_run()
    assert intervals_of(Run(run.query[:2], run.gallery))[0].bounds == {}


def test_the_paired_test_agrees_with_every_swap_enumerated():
    random = np.random.default_rng(3)
    groups = np.arange(12).repeat(random.integers(1, 5, 12))
    differences = random.normal(0.04, 0.1, len(groups))

    def exact_p(shift):
        totals = np.bincount(groups, differences - shift)
        return np.mean(np.abs(np.array([*product((1, -1), repeat=12)]) @ totals) >= abs(totals.sum()) - 1e-12)

    test, mirrored = (paired_test(each, np.ones(len(groups)), groups) for each in (differences, -differences))
    assert (test.p, test.delta) == pytest.approx((exact_p(0), differences.mean()), abs=0.01)
    assert [exact_p(end) for end in test.interval] == pytest.approx([0.05, 0.05], abs=0.01)
    assert (mirrored.p, mirrored.interval) == (test.p, (-test.interval[1], -test.interval[0]))


def test_no_difference_and_too_few_groups():
    nothing = paired_test(np.zeros(200), np.ones(200), np.arange(200))
    assert (nothing.delta, nothing.interval, nothing.p) == (0, (0, 0), 1)
    three = paired_test(np.full(3, 0.5), np.ones(3), np.arange(3))
    assert (three.interval, three.p) == ((-1, 1), pytest.approx(0.25, abs=0.02))


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert (holm([0.7, 0.6]), holm([])) == ([1, 1], [])


def test_places_are_grouped_by_sequence_or_else_by_location():
    east = np.arange(20).repeat(24) * 200.0 + 10
    table = {"easting": as_texts(east), "northing": as_texts(east * 0 + 10)}

    def groups(places, **columns):
        query = Side(table | {name: as_texts(cells) for name, cells in columns.items()})
        found = truth_of(Experiment(query, Side(table), places=places)).query_groups()
        return len(set(found.codes)), found.unit

    listed = Places("lists", listed=np.nonzero(east[:, None] == east))
    assert (groups(Places("radius")), groups(listed)) == ((20, "areas"), (20, "locations"))
    assert groups(Places("radius"), sequence=east // 1000) == (4, "sequences")
    assert groups(Places("radius"), sequence=east * 0) == (20, "areas")
