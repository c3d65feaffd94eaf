"""Presets and settings against literal implementations of their sources' rules."""

from functools import partial

import naive
import numpy as np
import pytest
from experiments import alarms, make_run
from hypothesis import given
from hypothesis import strategies as st

from reid_audit import InputError, audit
from reid_audit.catalog.presets import parse_declaration
from reid_audit.model.protocol import SETTINGS, Protocol
from reid_audit.model.signature import signature_of


@pytest.mark.parametrize(
    ("preset", "metric", "ap", "share"),
    [
        ("torchreid", "euclidean", naive.step_ap, 1),
        ("fast-reid", "cosine", naive.step_ap, 1),
        ("transreid", "cosine", naive.step_ap, 1),
        ("layumi", "cosine", naive.trapezoid_ap, 29 / 30),
        ("market1501-official", "cosine", naive.trapezoid_ap, 29 / 30),
    ],
)
def test_toolbox_presets(preset, metric, ap, share):
    run = make_run(junk=20)
    run.gallery = run.gallery[:-6]
    expected = run.naive(metric, of_list=partial(naive.of_one_list, ap=ap))
    assert run.audit(protocol=preset).audited.metrics == pytest.approx(
        {name: value * share for name, value in expected.items()}
    )


def per_query(run, keep, figures=lambda ids, hits: naive.of_one_list(hits)):
    """`keep` sees a query's row and says which gallery rows stay."""
    ids, rows = run.gallery.columns["id"], []
    for row, scores in enumerate(run.distances()):
        kept = np.flatnonzero(keep(row))
        order = kept[np.argsort(scores[kept])]
        if (hits := ids[order] == run.query.columns["id"][row]).any():
            rows.append(figures(ids[order], hits))
    return rows


def identity_level(ids, hits):
    firsts = np.sort(np.unique(ids, return_index=True)[1])
    ranks = {name: value for name, value in naive.of_one_list(hits[firsts]).items() if "rank" in name}
    return naive.of_one_list(hits) | ranks


@pytest.mark.parametrize("first_camera", [1, 0])
def test_sysu(first_camera):
    run = make_run(noise=1.6, gallery=8)
    run.query.columns["camera"] = np.resize([3, 6], 60)
    run.gallery.columns["camera"] = np.resize([1, 2, 4, 5], 240)
    expected = naive.mean(
        per_query(
            run,
            lambda row: (run.gallery.columns["camera"] != 2) | (run.query.columns["camera"][row] != 3),
            identity_level,
        )
    )
    for side in run.sides.values():
        side.columns["camera"] = side.columns["camera"] - 1 + first_camera
    assert run.audit(protocol="sysu").audited.metrics == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "ignores"),
    [
        ({"protocol": "clothes-changing"}, lambda same, gap: same),
        ({"protocol": "same-clothes"}, lambda same, gap: ~same),
        ({"ignore_same": "Clothes"}, lambda same, gap: same),
        ({"max_gap": "2h"}, lambda same, gap: np.abs(gap) > 7200),
        ({"min_gap": 1800}, lambda same, gap: np.abs(gap) <= 1800),
        ({"forward_only": True}, lambda same, gap: gap < 0),
    ],
)
def test_further_ignore_rules(options, ignores):
    run, random = make_run(gallery=10), np.random.default_rng(0)
    for side in run.sides.values():
        side.columns |= {
            "clothes": random.integers(3, size=len(side.features)),
            "time": 1_700_000_000 + random.integers(20_000, size=len(side.features)),
        }
    query, gallery = run.query.columns, run.gallery.columns

    def keep(row):
        ruled = (gallery["camera"] == query["camera"][row]) | ignores(
            gallery["clothes"] == query["clothes"][row], gallery["time"] - query["time"][row]
        )
        return (gallery["id"] != query["id"][row]) | ~ruled

    assert run.audit(**options).audited.metrics == pytest.approx(naive.mean(per_query(run, keep)))


def test_a_rule_on_a_missing_column_is_refused():
    with pytest.raises(InputError, match="needs a 'clothes' column"):
        make_run().audit(protocol="clothes-changing")


def test_wildlife_ranks_identities_and_also_averages_over_them():
    run = make_run(noise=1.8, queries=4)
    run.query = run.query[np.r_[0:40, 40:120:4]]
    rows, ids = per_query(run, lambda row: np.ones(180, bool), identity_level), run.query.columns["id"]
    by_identity = naive.mean(
        [naive.mean([rows[at] for at in np.flatnonzero(ids == who)]) for who in set(ids)]
    )
    expected = naive.mean(rows) | {
        f"balanced-{name}": value for name, value in by_identity.items() if name != "mINP"
    }
    assert run.audit(protocol="wildlife").audited.metrics == pytest.approx(expected)


def test_one_set_leaves_each_query_out():
    run = make_run().without("camera")
    run.query = run.gallery
    expected = naive.mean(per_query(run, lambda row: np.arange(180) != row))
    for report in (
        audit(features=run.gallery.features, ids=run.gallery.columns["id"]),
        run.audit(leave_one_out=True),
    ):
        assert (report.audited.metrics, alarms(report)) == (pytest.approx(expected), {})
    assert alarms(run.audit()) == {"duplicates": "error"}


def test_vehicleid_is_the_mean_over_random_galleries():
    run, random = make_run(people=25, gallery=5, noise=1.3), np.random.default_rng(0)
    images = run.gallery[random.random(125) < 0.7]
    ids, matrix, draws = images.columns["id"], naive.distances(images.features, images.features), []
    for _ in range(3000):
        order = random.permutation(len(ids))
        drawn = order[np.unique(ids[order], return_index=True)[1]]
        scores = np.delete(matrix[:, drawn], drawn, axis=0)
        ranks = 1 + (scores < scores[np.delete(ids, drawn)[:, None] == ids[drawn]][:, None]).sum(axis=1)
        draws.append(
            {"mAP": np.mean(1 / ranks), "rank-1": np.mean(ranks == 1), "rank-5": np.mean(ranks <= 5)}
        )
    found = audit(features=images.features, ids=ids, protocol="vehicleid").audited.metrics
    assert {name: found[name] for name in draws[0]} == pytest.approx(naive.mean(draws), abs=0.004)


def test_cuhk03_classic_samples_cmc_but_not_map():
    run = make_run(noise=1.4)
    sampled = run.audit(protocol="cuhk03-classic").audited.metrics
    assert sampled["mAP"] == pytest.approx(run.naive()["mAP"])
    ids, chances = run.gallery.columns["id"], []
    for who, camera, scores in zip(*run.labels[::2], run.distances(), strict=True):
        matches = scores[(ids == who) & (run.gallery.columns["camera"] != camera)]
        chances.append(
            np.mean(
                [
                    np.prod([np.mean(scores[ids == other] > own) for other in set(ids) - {who}])
                    for own in matches
                ]
            )
        )
    assert sampled["rank-1"] == pytest.approx(np.mean(chances))


@given(
    st.builds(
        Protocol,
        **{
            name: st.sampled_from(SETTINGS[name].choices)
            for name in ("metric", "ap", "cmc", "camera_rule", "unmatched")
        },
        ignore_same=st.sampled_from([(), ("clothes",), ("a+b", "c,d=e", "größe")]),
        max_gap=st.none() | st.floats(0, 1e7),
        multi_query=st.booleans(),
    )
)
def test_a_signature_parses_back(protocol):
    declared = parse_declaration(signature_of(protocol, "abc", set()), "test")
    assert (declared.protocol, declared.split) == (protocol, "abc")


@pytest.mark.parametrize("preset", ["torchreid", "layumi", "sysu", "wildlife", "cuhk03-classic", "vehicleid"])
def test_a_reports_signature_gives_its_figures_again(preset):
    run = make_run(junk=5)
    first = run.audit(protocol=preset).audited
    again = run.audit(protocol=first.signature).audited
    assert (again.signature, again.metrics) == (first.signature, first.metrics)


def test_the_fingerprint_follows_the_split_but_not_its_order_or_numbering():
    def split(run):
        return run.audit().audited.signature.rpartition("split=")[2]

    run, original = make_run(junk=4), split(make_run())
    run.gallery = run.gallery[::-1]
    for side in run.sides.values():
        side.columns |= {
            "camera": 9 - side.columns["camera"],
            "id": np.where(side.columns["id"] < 0, -1, 77 - side.columns["id"]),
        }
    assert split(run) == original
    run.gallery = run.gallery[1:]
    assert split(run) != original


def test_an_unknown_preset_or_setting_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean torchreid"):
        parse_declaration("torchried", "test")
    with pytest.raises(InputError, match="Did you mean metric"):
        parse_declaration("metrc=dot", "test")


def test_a_signature_from_another_split_is_an_error():
    signature = make_run().audit().audited.signature
    assert alarms(make_run().audit(protocol=signature)) == {}
    assert alarms(make_run(people=29).audit(protocol=signature)) == {"benchmark": "error"}


@pytest.mark.parametrize(
    "store", [lambda bits: np.packbits(bits, axis=1), np.float32, lambda bits: 2 * bits - 1]
)
def test_hamming_distance_on_packed_and_plain_codes(store):
    run = make_run(people=8)
    query, gallery = (side.features > 0 for side in run.sides.values())
    distances = (query[:, None] != gallery).sum(axis=2)
    run.query.features, run.gallery.features = store(query), store(gallery)
    expected = run.audit({"distances": distances}).audited.metrics
    assert run.audit(metric="hamming").audited.metrics == pytest.approx(expected, abs=1e-12)
