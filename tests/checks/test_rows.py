"""Faults in the order, number and orientation of rows: each planted, beside a correct look-alike."""

import hashlib

import numpy as np
import pytest
from experiments import Run, alarms, as_claim, make_run

import reid_audit


def assert_repaired(report, check, clean, level="error"):
    assert alarms(report) == ({check: level} if level != "note" else {})
    assert report.check(check).status == level
    assert report.audited.metrics == pytest.approx(clean.naive(), abs=1e-6)


def gathered(rows, gpus):
    """The order in which a distributed sampler's shares are joined, padding included."""
    padded = np.resize(np.arange(rows), -(-rows // gpus) * gpus)
    return np.concatenate([padded[gpu::gpus] for gpu in range(gpus)])


@pytest.mark.parametrize("sides", [["query"], ["gallery"], ["query", "gallery"]])
@pytest.mark.parametrize(("people", "gpus"), [(30, 4), (31, 4), (30, 2), (33, 8), (8, 4)])
def test_rows_gathered_from_several_gpus_are_put_back(sides, people, gpus):
    run = make_run(people=people, noise=0.7)
    for side in (run.sides[name] for name in sides):
        side.features = np.concatenate([side.features[gpu::gpus] for gpu in range(gpus)])
    assert_repaired(run.audit(), "id-order", make_run(people=people, noise=0.7))


def test_interleaving_with_the_samplers_padding_takes_two_repairs():
    run = make_run(people=31)
    run.gallery.features = run.gallery.features[gathered(186, 4)]
    report = run.audit()
    assert alarms(report) == {"duplicates": "error", "id-order": "error"}
    assert report.audited.metrics == pytest.approx(make_run(people=31).naive(), abs=1e-6)


def test_one_array_of_both_sides_gathered_from_several_gpus():
    run = make_run()
    features = (run.query + run.gallery).features[gathered(240, 4)]
    run.query.features, run.gallery.features = features[:60], features[60:]
    assert_repaired(run.audit(), "id-order", make_run())


def test_text_order_against_naturally_ordered_labels():
    run = make_run()
    names = run.gallery.columns["image"] = [f"img{row + 1}.jpg" for row in range(180)]
    run.gallery.features = run.gallery.features[np.argsort(names)]
    assert_repaired(run.audit(), "id-order", make_run())


def test_a_claim_on_the_scrambled_files_is_one_finding():
    run = make_run()
    run.gallery.features = run.gallery.features[gathered(180, 4)]
    report = run.audit(claim=as_claim(run.naive()))
    assert (report.claim.explanations, len(report.check("id-order").findings)) == ([("unrepaired",)], 1)
    assert report.effects["repairs"].together["mAP"] == pytest.approx(
        run.naive()["mAP"] - make_run().naive()["mAP"], abs=1e-6
    )


def test_a_shift_is_repaired_only_near_chance():
    single = make_run(people=60, queries=1)
    single.query.features = np.roll(single.query.features, 1, axis=0)
    assert_repaired(single.audit(), "id-order", make_run(people=60, queries=1))

    several = make_run(people=60, queries=4)
    several.query.features = np.roll(several.query.features, 1, axis=0)
    report = several.audit()
    assert alarms(report) == {"id-order": "warning"}
    assert report.audited.metrics == pytest.approx(several.naive(), abs=1e-6)


def test_no_repair_fires_just_because_it_would_raise_the_score(reference_data):
    market = reference_data / "market-osnet"
    names = {side: (market / f"{side}.txt").read_text().split() for side in ("query", "gallery")}
    features = {f"{side}_features": np.load(market / f"{side}_features.npy") for side in names}
    shifted = reid_audit.audit(features | names | {"query": list(np.roll(names["query"], 1))})
    # The shift is the fault here, and it raises mAP from 24.7.
    assert shifted.audited.metrics["mAP"] > 0.3
    assert alarms(shifted) == {"id-order": "warning"}


@pytest.mark.parametrize("gallery", [6, 2])
def test_swapped_sides(gallery):
    def clean():
        run = make_run(gallery=gallery, cameras=3)
        run.gallery = run.gallery[np.random.default_rng(0).permutation(30 * gallery)]
        return run

    run = clean()
    run.query.features, run.gallery.features = run.gallery.features, run.query.features
    assert_repaired(run.audit(), "id-order", clean())


@pytest.mark.parametrize("side", ["query", "gallery"])
def test_a_shuffle_is_an_error_that_cannot_be_repaired(side):
    run = make_run()
    np.random.default_rng(0).shuffle(run.sides[side].features)
    report = run.audit()
    assert alarms(report) == {"id-order": "error"}
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)


@pytest.mark.parametrize(("side", "start", "end"), [("gallery", 180, 270), ("query", 60, 90)])
def test_one_shuffled_block_is_located(side, start, end):
    run = make_run(people=60)
    np.random.default_rng(0).shuffle(run.sides[side].features[start:end])
    report = run.audit()
    rows = getattr(report.check("id-order").findings[0], side)
    assert alarms(report) == {"id-order": "error"}
    assert (rows[0], rows[-1]) == pytest.approx((start, end), abs=12)


def test_rows_shuffled_with_their_labels_pass():
    run, random = make_run(), np.random.default_rng(0)
    assert alarms(Run(run.query[random.permutation(60)], run.gallery[random.permutation(180)]).audit()) == {}


@pytest.fixture
def saved(tmp_path):
    run = make_run().with_names()
    arrays = {f"{name}_features": side.features for name, side in run.sides.items()}
    return reid_audit.save(tmp_path / "saved", **arrays, query=run.query.columns, gallery=run.gallery.columns)


def reorder_table(path, order):
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *np.array(rows)[order]]))


def test_two_swapped_rows_are_put_back_by_their_recorded_hashes(saved):
    order = np.arange(180)
    order[[3, 90]] = 90, 3
    np.save(saved / "gallery_features.npy", np.load(saved / "gallery_features.npy")[order])
    report = reid_audit.audit(saved)
    assert_repaired(report, "id-order", make_run())
    assert report.check("id-order").findings[0].gallery == [3, 90]


def test_a_table_sorted_after_saving_is_repaired_unless_its_features_were_too(saved):
    order = np.random.default_rng(0).permutation(60)
    reorder_table(saved / "query.csv", order)
    assert_repaired(reid_audit.audit(saved), "id-order", make_run())
    np.save(saved / "query_features.npy", np.load(saved / "query_features.npy")[order])
    assert alarms(reid_audit.audit(saved)) == {}


def test_the_features_hash_is_that_of_their_bytes(saved):
    reported = reid_audit.audit(saved).check("id-order").details["sha256"]["query"]["features"]
    assert reported == hashlib.sha256(np.load(saved / "query_features.npy").tobytes()).hexdigest()


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("side", ["query", "gallery"])
def test_ten_rows_padded_to_twelve(side, labelled):
    def clean():
        return make_run(people=5, gallery=2, cameras=3)

    run = clean()
    padded = run.sides[side] + run.sides[side][:2]
    # The repeats went through the network in another batch.
    padded.features[10:] *= 1 + 1e-6
    padded.columns = padded.columns if labelled else run.sides[side].columns
    setattr(run, side, padded)
    report = run.audit()
    assert_repaired(report, "duplicates", clean())
    assert getattr(report.check("duplicates").findings[0], side) == [10, 11]


def test_a_padded_matrix():
    run = make_run()
    matrix = run.distances()[:, np.resize(np.arange(180), 184)]
    assert_repaired(run.audit({"distances": matrix}), "duplicates", run)


def test_last_rows_that_only_share_the_first_rows_labels_are_not_padding():
    run = make_run()
    run.gallery += make_run(seed=1).gallery[:2]
    assert alarms(run.audit()) == {}


def test_queries_copied_into_the_gallery_need_their_cameras():
    run = make_run()
    run.gallery += run.query
    assert alarms(run.audit()) == {}

    blind = run.without("camera")
    report = blind.audit(claim=as_claim(run.naive(keep=lambda who, camera, ids, cameras: ids != -1)))
    matrix = run.distances()
    matrix[np.arange(60), 180 + np.arange(60)] = np.inf
    hits = [
        (run.gallery.columns["id"] == who)[np.argsort(row)][:-1]
        for who, row in zip(run.query.columns["id"], matrix, strict=True)
    ]
    assert (alarms(report), report.claim.explanations[0]) == ({"duplicates": "error"}, ("self-match",))
    assert report.audited.metrics["rank-1"] == pytest.approx(np.mean([each[0] for each in hits]))


def test_a_query_embedded_again_in_another_batch_is_its_own_match():
    run = make_run().without("camera")
    again = run.query[:9]
    again.features = again.features * (1 + 1e-6 * np.random.default_rng(0).standard_normal((9, 32))).astype(
        np.float32
    )
    run.gallery += again
    assert run.audit().check("duplicates").findings[0].query == list(range(9))


def test_a_shared_bare_name_or_a_shared_binary_code_is_no_copy():
    named = make_run().without("camera")
    for side in named.sides.values():
        side.columns["image"] = [f"{row:05}.jpg" for row in range(len(side.features))]
    assert alarms(named.audit()) == {}

    coded = make_run(dimensions=8, noise=0.3).without("camera")
    for side in coded.sides.values():
        side.features = np.sign(side.features)
    assert alarms(coded.audit()) == {"ties": "warning"}


def test_a_gallery_image_twice_is_a_warning_and_leaves_the_strict_figure():
    run = make_run()
    run.gallery += run.gallery[[50, 70]]
    report = run.audit()
    assert alarms(report) == {"duplicates": "warning"}
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-6)
    assert report.strict.metrics == pytest.approx(make_run().naive(), abs=1e-6)


def test_an_identity_whose_gallery_is_one_picture_is_a_note():
    run = make_run()
    run.gallery.features[6:12] = run.gallery.features[6] + 0.05 * run.gallery.features[100:106]
    assert run.audit().check("duplicates").findings[0].gallery == list(range(6, 12))
    assert make_run().audit().check("duplicates").status == "pass"


def test_shapes_settle_a_transposed_matrix_or_features():
    run = make_run()
    assert_repaired(run.audit({"distances": run.distances().T}), "matrix-orientation", run, "note")
    turned = {f"{name}_features": side.features.T for name, side in run.sides.items()}
    assert_repaired(run.audit(turned), "matrix-orientation", run, "note")


@pytest.mark.parametrize(
    ("name", "sign", "level"),
    [
        ("distances", -1, "error"),
        ("similarities", 1, "error"),
        ("scores", 1, "note"),
        ("scores", -1, "note"),
        ("similarities", -1, "pass"),
    ],
)
def test_which_way_a_matrix_points(name, sign, level):
    run = make_run()
    report = run.audit({name: sign * run.distances()})
    assert (report.check("matrix-orientation").status, set(alarms(report)) - {"matrix-orientation"}) == (
        level,
        set(),
    )
    assert report.audited.metrics == pytest.approx(run.naive(), abs=1e-9)


def test_a_square_matrix_is_turned_only_near_chance():
    run = make_run(queries=3, gallery=3)
    in_step = run.audit({"distances": run.distances().T})
    assert alarms(in_step) == {}
    run.gallery = run.gallery[np.random.default_rng(0).permutation(90)]
    assert_repaired(run.audit({"distances": run.distances().T}), "matrix-orientation", run)
    assert alarms(run.audit({"distances": run.distances()})) == {}
