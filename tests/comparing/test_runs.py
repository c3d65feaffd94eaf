"""Two runs side by side: comparability, the paired test, and what differs."""

import copy
import json

import numpy as np
import pytest
from experiments import Run, Side, cli, make_run

import reid_audit
from reid_audit import InputError, compare


def arrays(run):
    return {name: side.columns for name, side in run.sides.items()} | {
        f"{name}_features": side.features for name, side in run.sides.items()
    }


def changed(run, change):
    return Run(*(Side(change(side.features), dict(side.columns)) for side in run.sides.values()))


def noisier(run, noise=0.7, seed=1):
    random = np.random.default_rng(seed)
    return changed(run, lambda rows: (rows + noise * random.standard_normal(rows.shape)).astype(np.float32))


def shuffled(run):
    return Run(
        *(side[np.random.default_rng(0).permutation(len(side.features))] for side in run.sides.values())
    )


def places(noise):
    random = np.random.default_rng(0)
    looks = random.standard_normal((300, 16))
    labels = {"easting": np.arange(300) * 30.5 + 500_000, "northing": np.full(300, 4_000_000.5)}
    return {
        "query": labels | {"sequence": np.arange(300) // 10},
        "gallery": labels | {"sequence": np.full(300, 99)},
        "query_features": looks + noise * random.standard_normal(looks.shape),
        "gallery_features": looks,
    }


def pair(first, later, **options):
    return compare(arrays(first), arrays(later), names=["A", "B"], **options).pairs[0]


def aspects(found):
    return {each.name: each for each in found.diagnosis.aspects}


def differing(found):
    return {name for name, each in aspects(found).items() if each.status == "different"}


@pytest.fixture
def run():
    return make_run(people=60, queries=4, gallery=8, junk=10, distractors=20).with_names()


def test_a_run_against_itself(run, tmp_path):
    done = cli("compare", run.write(tmp_path / "a"), tmp_path / "a", "--format", "json")
    document = json.loads(done.stdout)
    expected = {"comparable": True, "differences": [], "delta": 0, "interval": [0, 0], "p": 1}
    assert (done.returncode, document["seeds"]) == (0, [])
    assert {key: document["pairs"][0][key] for key in expected} == expected
    assert document["entries"][0]["signature"] == reid_audit.audit(tmp_path / "a").audited.signature
    assert document == compare(tmp_path / "a", tmp_path / "a").to_dict()


@pytest.mark.parametrize("dropped", [(), ("image",)])
def test_the_test_follows_neither_row_order_nor_junk(run, dropped):
    run = run.without(*dropped)
    worse = noisier(run)
    straight = pair(run, worse)
    assert straight.delta == pytest.approx(worse.naive()["mAP"] - run.naive()["mAP"], abs=1e-6)
    assert straight.interval[0] < straight.delta < straight.interval[1] < 0
    assert (straight.comparable, straight.significant) == (True, True)
    other = pair(run, shuffled(Run(worse.query, worse.gallery[10:])))
    assert (other.comparable, other.p, *other.interval) == pytest.approx(
        (True, straight.p, *straight.interval)
    )


@pytest.mark.parametrize("dropped", [(), ("image",)])
def test_a_shuffled_loader_differs_in_order_alone(run, dropped):
    run = make_run(queries=8, gallery=12).with_names().without(*dropped)
    found = pair(run, shuffled(run))
    assert (differing(found), found.diagnosis.moved, found.p) == ({"order"}, [], 1)


def test_renumbered_ids_and_other_folders_are_the_same_split(run):
    other = copy.deepcopy(run)
    for side in other.sides.values():
        side.columns["image"] = np.char.add("D:\\data\\", side.columns["image"])
    assert (differing(pair(run, other)), pair(run, other).diagnosis.paired_by) == (set(), "name")
    other = other.without("image")
    for side in other.sides.values():
        side.columns["id"] = np.where(side.columns["id"] > 0, side.columns["id"] * 7, side.columns["id"])
    assert (pair(run, other).comparable, pair(run, other).p) == (True, 1)
    unpaired = pair(run, shuffled(noisier(other, 3)))
    assert (unpaired.comparable, unpaired.p) == (True, None)


@pytest.mark.parametrize("dropped", [(), ("image",)])
def test_another_gallery_is_not_comparable(run, tmp_path, dropped):
    run = run.without(*dropped)
    smaller = Run(run.query, run.gallery[:-40])
    done = cli("compare", run.write(tmp_path / "a"), smaller.write(tmp_path / "b"), "--format", "json")
    (found,) = json.loads(done.stdout)["pairs"]
    assert (done.returncode, found["comparable"], found["p"]) == (1, False, None)
    assert found["differences"] == ["split: only a has 40 gallery images"]


def test_nameless_rows_of_other_splits_are_not_taken_for_the_same_images():
    found = pair(make_run(), noisier(make_run(people=12)))
    assert found.comparable is False
    assert (aspects(found)["features"].status, aspects(found)["order"].status) == ("unknown", "unknown")


@pytest.mark.parametrize(("shift", "comparable"), [(0, True), (1, False)])
def test_places_with_coordinates_beside_places_with_listed_matches(shift, comparable):
    listed = {name: value for name, value in places(1.2).items() if name.endswith("features")}
    positives = [[row] for row in range(300)]
    positives[7] = [7 + shift]
    (found,) = compare(places(0.5), listed | {"positives": positives}).pairs
    assert (found.comparable, found.significant) == (comparable, comparable)


def test_other_images_under_the_same_labels(run):
    other = noisier(run)
    other.gallery.columns["image"] = np.char.replace(run.gallery.columns["image"], "s1", "s2")
    assert pair(run, other).comparable is False
    other.query.columns["image"] = np.char.replace(run.query.columns["image"], "s1", "s2")
    assert pair(run, other).comparable is None


@pytest.mark.parametrize("column", ["id", "camera"])
@pytest.mark.parametrize("named", [True, False])
def test_changed_labels_are_found(run, column, named):
    run = run.without("image")
    for name, side in run.sides.items() if named else ():
        side.columns["image"] = np.array([f"{name}{row}.jpg" for row in range(len(side.features))])
    other = copy.deepcopy(run)
    other.query.columns[column][5] += 1
    found = pair(run, other)
    assert (found.comparable, differing(found)) == (False, {"labels"})
    assert "1 query has other matches (rows 5 of A)" in found.differences[0]
    # The query ranks all its matches first from either camera.
    assert [each.rows for each in found.diagnosis.moved] == ([(5, 5)] if column == "id" else [])


@pytest.mark.parametrize(
    ("setting", "comparable", "named"),
    [('ap = "trapezoid"', False, 1), ('metric = "euclidean"', True, 1), ('sequence-rule = "keep"', True, 0)],
)
def test_protocols_that_differ(run, tmp_path, setting, comparable, named):
    folders = run.write(tmp_path / "a"), run.write(tmp_path / "b")
    (folders[1] / "reid-audit.toml").write_text(f"[protocol]\n{setting}\n")
    (found,) = compare(*folders).pairs
    assert (found.comparable, len(found.differences)) == (comparable, named)
    assert compare(*folders, protocol="fast-reid").pairs[0].p == 1


def in_training_mode(rows):
    batches = np.split(rows, range(32, len(rows), 32))
    return np.concatenate([(each - each.mean(axis=0)) / each.std(axis=0) for each in batches])


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (lambda rows: rows.astype(np.float16), "same", "but for rounding"),
        (lambda rows: rows / np.linalg.norm(rows, axis=1, keepdims=True), "different", "lengths alone"),
        (lambda rows: (rows * 4).round() / 4, "different", "slight"),
        (lambda rows: rows + rows[:, ::-1] / 2, "different", "RGB or BGR"),
        (in_training_mode, "different", "In B, every batch"),
        (lambda rows: np.roll(rows, 1, axis=1), "different", "unrelated"),
        (lambda rows: np.random.default_rng(0).permutation(rows), "different", "under other labels"),
        (np.ones_like, "different", "unrelated"),
        (lambda rows: rows[:, :16], "different", "32 dimensions against 16"),
    ],
)
def test_how_features_differ(run, change, status, words):
    features = aspects(pair(run, changed(run, change)))["features"]
    assert features.status == status
    assert words in features.detail


def test_the_queries_that_moved_and_a_runs_errors(run):
    other = copy.deepcopy(run)
    other.query.features[[3, 9]] = np.nan
    other = shuffled(other)
    comparison = compare(arrays(run), arrays(other))
    moved = comparison.pairs[0].diagnosis.moved
    assert {each.rows[0] for each in moved} == {3, 9}
    for each in moved:
        assert (
            each.image
            == run.query.columns["image"][each.rows[0]]
            == other.query.columns["image"][each.rows[1]]
        )
    assert "2 of 740 rows, all in the query set" in aspects(comparison.pairs[0])["features"].detail
    assert [len(each.errors) for each in comparison.entries] == [0, 1]


def test_runs_are_compared_as_repaired(run):
    padded = Run(run.query, run.gallery + run.gallery[:3])
    comparison = compare(arrays(run), arrays(padded))
    assert (comparison.pairs[0].comparable, comparison.pairs[0].p) == (True, 1)
    assert comparison.entries[1].repairs[0].startswith("duplicates: ")


def test_matrices(run):
    def stored(run):
        return {name: side.columns for name, side in run.sides.items()} | {"distances": run.distances()}

    same, other = compare(stored(run), stored(shuffled(run)), stored(noisier(run))).pairs
    assert (differing(same), differing(other)) == ({"order"}, {"features"})
    (mixed,) = compare(arrays(run), stored(run)).pairs
    assert (mixed.comparable, mixed.p, aspects(mixed)["features"].status) == (True, 1, "unknown")


def test_seeds_and_holms_correction(run, tmp_path):
    runs = {"base/seed1": 0.1, "base/seed2": 0.2, "ours-seed1": 0.3, "ours-seed2": 0.35}
    runs = {name: noisier(run, noise, seed) for seed, (name, noise) in enumerate(runs.items())}
    comparison = compare(*(each.write(tmp_path / name) for name, each in runs.items()))
    figures = [each.naive()["mAP"] for each in runs.values()]
    assert [each.method for each in comparison.seeds] == ["base", "ours"]
    ours = comparison.seeds[1]
    assert (ours.mean["mAP"], ours.spread["mAP"]) == pytest.approx(
        (np.mean(figures[2:]), np.std(figures[2:], ddof=1))
    )
    least = min(comparison.pairs, key=lambda each: each.p_uncorrected)
    assert least.p == pytest.approx(3 * least.p_uncorrected)
    named = compare(*map(arrays, runs.values()), names=["x", "y", "x", "x"])
    assert [(each.method, len(each.runs)) for each in named.seeds] == [("x", 3)]


def test_seeds_are_distinct_folders_that_differ_in_nothing_else(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["base/market/seed1", "ours/market/seed2", "ours/market/seed3"]
    comparison = compare(*(run.write(tmp_path / name) for name in names), names[2])
    assert [(each.method, len(each.runs)) for each in comparison.seeds] == [("ours/market", 2)]
    assert [each.method for each in comparison.table] == ["base", "ours"]


def test_every_row_has_a_name_of_its_own(run):
    comparison = compare(*[arrays(run)] * 3, names=["a", "a", "a (1)"])
    assert len({each.name for each in comparison.entries}) == 3


def test_places_are_tested_by_sequence(run):
    comparison = compare(places(0.5), places(1.2), arrays(run))
    worse, people = comparison.pairs
    assert (worse.metric, worse.significant, people.comparable) == ("recall@1", True, False)
    assert "only 30 sequences" in comparison.entries[0].caution


def test_usage_errors(run, tmp_path):
    folder = run.write(tmp_path / "a")
    assert [cli("compare", folder, *rest).returncode for rest in ([], [tmp_path / "absent"])] == [2, 2]
    with pytest.raises(InputError, match="1 name for 2 arguments"):
        compare(folder, folder, names=["a"])
    with pytest.raises(InputError, match="Did you mean metric"):
        compare(folder, folder, metrik="dot")


def test_a_matrix_without_features_is_not_said_to_have_no_reranking():
    run = make_run()
    matrix = {name: side.columns for name, side in run.sides.items()} | {"distances": run.distances()}
    fields = {each.name: each.status for each in compare(arrays(run), matrix).pairs[0].fields}
    assert (fields["re-ranking"], "rerank" in fields) == ("unknown", False)
