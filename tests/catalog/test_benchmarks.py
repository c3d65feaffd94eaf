"""Recognising the official splits, from their real lists."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from checkout import ROOT
from experiments import alarms, make_run
from scipy.io import loadmat

import reid_audit
from reid_audit.catalog import hashes
from reid_audit.catalog.benchmarks import benchmark_name
from reid_audit.catalog.cameras import foreign_cameras
from reid_audit.catalog.recognition import recognise
from reid_audit.comparing.fields import run_against_named
from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.places import Places
from reid_audit.model.protocol import Protocol
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment

IDENTITY_BENCHMARKS = ["market1501", "msmt17", "veri776", "cuhk03-np-detected", "cuhk03-np-labeled"]


@pytest.fixture(scope="module")
def script():
    path = ROOT / "scripts" / "derive_benchmark_hashes.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def official(script, reference_data):
    return script.official_splits(reference_data)


@pytest.fixture(scope="module")
def numbers(official):
    """Per split: query ids, query cameras, gallery ids and gallery cameras, with no names."""
    return {
        name: [
            side.table[column].astype(int)
            for _, side in official[name].sides()
            for column in ("id", "camera")
        ]
        for name in IDENTITY_BENCHMARKS
    }


def labelled(query_ids, query_cameras, gallery_ids, gallery_cameras):
    def side(ids, cameras):
        return Side({"id": as_texts(ids)} | ({} if cameras is None else {"camera": as_texts(cameras)}))

    return Experiment(side(query_ids, query_cameras), side(gallery_ids, gallery_cameras))


def found(experiment):
    return recognise(experiment, experiment, Protocol())


def outline(experiment):
    benchmark = found(experiment)
    return benchmark and (benchmark.official.name, benchmark.fit, benchmark.by)


def thinned(experiment, side, share):
    rows = np.random.default_rng(1).permutation(len(experiment.side(side)))
    return experiment.take(side, rows[: int(share * len(rows))])


def findings(labels, benchmark=None):
    """The check's outcome in a whole audit, with features that follow the ids."""
    query_ids, query_cameras, gallery_ids, gallery_cameras = labels
    random = np.random.default_rng(0)
    centres = random.standard_normal((max(query_ids.max(), gallery_ids.max()) + 2, 8))
    query, gallery = (
        (centres[ids] + 0.3 * random.standard_normal((len(ids), 8))).astype(np.float32)
        for ids in (query_ids, gallery_ids)
    )
    opened = open_experiment(
        {
            "query": {"id": query_ids, "camera": query_cameras},
            "gallery": {"id": gallery_ids, "camera": gallery_cameras},
            "query_features": query,
            "gallery_features": gallery,
        }
    )
    return run_audit(replace(opened, settings=replace(opened.settings, benchmark=benchmark)))[1]


def test_the_shipped_hashes_are_what_the_script_derives(script, reference_data):
    assert script.module_text(reference_data) == Path(hashes.__file__).read_text()


@pytest.mark.parametrize("name", IDENTITY_BENCHMARKS)
def test_recognised_when_shuffled_renumbered_or_without_cameras(numbers, name):
    query_ids, query_cameras, gallery_ids, gallery_cameras = numbers[name]
    random = np.random.default_rng(0)
    ids, cameras = np.append(random.permutation(5000), -1), random.permutation(30)
    query, gallery = random.permutation(len(query_ids)), random.permutation(len(gallery_ids))
    query_ids, gallery_ids = ids[query_ids[query]], ids[gallery_ids[gallery]]
    renumbered = labelled(
        query_ids, cameras[query_cameras[query]], gallery_ids, cameras[gallery_cameras[gallery]]
    )
    for experiment in (renumbered, labelled(query_ids, None, gallery_ids, None)):
        assert outline(experiment) == (name, "exact", "hash")
        assert foreign_cameras(experiment) is None


@pytest.mark.parametrize("name", IDENTITY_BENCHMARKS)
def test_missing_rows_and_swapped_roles(official, numbers, name):
    nameless, title = labelled(*numbers[name]), found(official[name]).official.title
    both_sides = thinned(thinned(official[name], "query", 0.8), "gallery", 0.8)
    for experiment in (thinned(nameless, "gallery", 0.75), thinned(nameless, "query", 0.9), both_sides):
        benchmark = found(experiment)
        assert (benchmark.fit, benchmark.id, benchmark.title) == ("near-miss", None, f"not {title}")
    assert outline(Experiment(nameless.gallery, nameless.query)) == (name, "swapped", "hash")


@pytest.mark.parametrize("name", IDENTITY_BENCHMARKS[:3])
def test_a_loader_that_drops_its_last_batch_on_both_sides(numbers, name):
    assert outline(labelled(*(each[: len(each) // 64 * 64] for each in numbers[name])))[:2] == (
        name,
        "near-miss",
    )


def test_market_from_its_matlab_files_and_with_its_junk_and_distractors_changed(reference_data):
    query_ids, query_cameras, ids, cameras = (
        loadmat(reference_data / f"lists/market1501/{name}.mat")[name.replace("Cam", "CAM")]
        .ravel()
        .astype(int)
        for name in ("queryID", "queryCam", "testID", "testCam")
    )

    def with_gallery(rows, ids=ids, cameras=cameras):
        return found(labelled(query_ids, query_cameras, ids[rows], cameras[rows]))

    assert [with_gallery(rows).title for rows in (ids > -2, ids > -1)] == ["Market-1501"] * 2
    renumbered = with_gallery(ids > -2, np.where(ids == -1, 9999, ids))
    assert (renumbered.id, renumbered.scored_junk) == ("market1501", 3819)
    for benchmark in (with_gallery(ids > 0), with_gallery(ids > -2, np.where(ids == 0, -1, ids))):
        assert benchmark.fit == "near-miss"
        assert benchmark.difference.startswith("its 2,798 distractors are missing")
    extras = np.concatenate([np.arange(len(ids)), np.full(500_000, np.flatnonzero(ids == 0)[0])])
    assert with_gallery(extras).title == "Market-1501 (500k)"


def test_market_with_every_test_image_as_a_query(numbers):
    query_ids, _, gallery_ids, _ = numbers["market1501"]
    everything = np.concatenate([query_ids, gallery_ids])
    for queries, gallery in (
        (gallery_ids, gallery_ids),
        (gallery_ids[gallery_ids > 0], gallery_ids[gallery_ids > 0]),
        (everything, everything),
        # As open-reid's loader divides it.
        (everything[everything > 0], everything[everything >= 0]),
    ):
        assert outline(labelled(queries, None, gallery, None))[:2] == ("market1501", "near-miss")


@pytest.mark.parametrize(
    ("image", "folder", "expected"),
    [
        ("0000/a.jpg", "runs/a", "msmt17"),
        ("D:\\data\\MSMT17_V2\\a.jpg", "runs/a", "msmt17-v2"),
        ("mask_test_v2/0000/a.jpg", "runs/msmt17_v1", "msmt17-v2"),
        ("0000/a.jpg", "runs/MSMT17_V1", "msmt17-v1"),
        ("0000/a.jpg", "runs/msmt17_v1_to_msmt17_v2", "msmt17"),
    ],
)
def test_a_path_shows_the_version_of_msmt17(numbers, image, folder, expected):
    experiment = replace(labelled(*numbers["msmt17"]), source=folder)
    experiment = experiment.with_columns("query", {"image": as_texts([image] * len(experiment.query))})
    benchmark = found(experiment)
    assert (benchmark.official.name, benchmark.id) == (expected, "msmt17")
    statuses = {
        name: run_against_named("run", benchmark, name).status
        for name in ("msmt17", "msmt17-v1", "msmt17-v2")
    }
    assert statuses.pop(expected) == "same"
    assert sorted(statuses.values()) == ["unknown" if expected == "msmt17" else "different", "unknown"]


@pytest.mark.parametrize("name", IDENTITY_BENCHMARKS)
def test_unrelated_sets_of_the_same_size_are_left_alone(numbers, name):
    query_ids, _, gallery_ids, gallery_cameras = numbers[name]
    people, cameras = len(set(query_ids)), len(set(gallery_cameras))
    for seed, gallery in enumerate((len(gallery_ids), len(gallery_ids) * 3 // 4)):
        random = np.random.default_rng(seed)
        for gallery_ids in (random.integers(people, size=gallery), np.arange(gallery) % people):
            experiment = labelled(
                np.arange(len(query_ids)) % people,
                random.integers(cameras, size=len(query_ids)),
                gallery_ids,
                random.integers(cameras, size=gallery),
            )
            assert (found(experiment), foreign_cameras(experiment)) == (None, None)


@pytest.mark.parametrize("name", IDENTITY_BENCHMARKS)
def test_one_sides_cameras_are_restored(numbers, name):
    query_ids, query_cameras, gallery_ids, gallery_cameras = numbers[name]
    # CUHK03's two views hold one query each, so nothing shows a swap of them.
    scrambled = [] if "cuhk" in name else [np.random.default_rng(0).permutation(30)[query_cameras]]
    for wrong in [query_cameras - 1, query_cameras + 1, *scrambled]:
        corrected = foreign_cameras(labelled(query_ids, wrong, gallery_ids, gallery_cameras)).corrected
        assert corrected["query"].astype(int).tolist() == query_cameras.tolist()
        assert corrected["gallery"].astype(int).tolist() == gallery_cameras.tolist()


def test_cameras_that_cannot_be_restored_get_their_cause(numbers):
    query_ids, query_cameras, gallery_ids, gallery_cameras = numbers["msmt17"]
    one_digit = (np.where(each > 9, 1, each) for each in (query_cameras, gallery_cameras))
    foreign = foreign_cameras(labelled(query_ids, next(one_digit), gallery_ids, next(one_digit)))
    assert (foreign.corrected, foreign.cause) == (None, "only the first digit of each camera was read")
    foreign = foreign_cameras(labelled(query_ids, query_cameras, gallery_ids, gallery_cameras[::-1]))
    assert (foreign.official.id, foreign.corrected) == ("msmt17", None)


@pytest.mark.parametrize(
    ("queries", "people", "gallery", "expected"),
    [
        (2228, 702, 17_661, ("dukemtmc-reid", "exact", "counts")),
        (2228, 702, 17_000, ("dukemtmc-reid", "near-miss", "counts")),
        (2228, 700, 17_661, None),
        (1980, 626, 9330, ("mars-toolbox", "exact", "counts")),
        (5693, 800, 800, ("vehicleid-800", "exact", "counts")),
        (800, 800, 5693, ("vehicleid-800", "swapped", "counts")),
        (2400, 800, 4093, ("vehicleid-800", "near-miss", "counts")),
        (3000, 3000, 38_861, ("veri-wild-3000", "exact", "counts")),
        (38_861, 3000, 3000, ("veri-wild-3000", "swapped", "counts")),
        (493, 75, 7050, ("ltcc", "exact", "counts")),
        (3543, 71, 3384, ("prcc-clothes-changing", "exact", "counts")),
        (3384, 71, 3873, ("prcc-same-clothes", "swapped", "counts")),
        (19_848, 1000, 19_848, ("icfg-pedes", "exact", "counts")),
        (37_855, 701, 951, ("university1652-drone-to-satellite", "exact", "counts")),
        (701, 701, 7010, None),
        (2000, 200, 1000, ("rstpreid", "exact", "counts")),
        (2000, 200, 2000, None),
        (1000, 200, 2000, None),
    ],
)
def test_splits_known_by_their_counts(queries, people, gallery, expected):
    assert outline(labelled(np.arange(queries) % people, None, np.arange(gallery) % people, None)) == expected


@pytest.mark.parametrize("name", ["msls-val", "pitts30k"])
def test_places(official, name):
    experiment = official[name]
    assert outline(thinned(thinned(experiment, "query", 1), "gallery", 1)) == (name, "exact", "hash")
    assert outline(thinned(experiment, "gallery", 0.75))[:2] == (name, "near-miss")


def test_pittsburgh_rounded_at_another_radius_swapped_and_imitated(official):
    def moved(change):
        sides = official["pitts30k"].sides()
        tables = ({k: as_texts(change(v.astype(float))) for k, v in side.table.items()} for _, side in sides)
        return Experiment(*map(Side, tables), places=Places("radius", radius=10))

    rounded = moved(lambda values: values.round(2))
    assert found(rounded).id == "pitts30k"
    assert outline(replace(rounded, query=rounded.gallery, gallery=rounded.query))[:2] == (
        "pitts30k",
        "swapped",
    )
    assert (
        found(moved(lambda values: np.random.default_rng(int(values[0])).uniform(0, 2000, len(values))))
        is None
    )


def test_msls_val_with_its_seven_unmatched_queries_and_unfiltered(official):
    def with_more_queries(extra):
        experiment = official["msls-val"]
        names = [*experiment.query.table["image"], *(f"{row}.jpg" for row in range(extra))]
        return found(replace(experiment, query=Side({"image": as_texts(names)})))

    assert with_more_queries(7).id == "msls-val"
    assert "11,084 queries in place of 740" in with_more_queries(10_344).difference


def test_the_check_on_a_correct_run_a_near_miss_and_a_declared_name(numbers):
    labels = numbers["veri776"]
    report = findings(labels, benchmark="VeRi-776")
    assert (report.check("benchmark").status, alarms(report)) == ("note", {})
    cut = [*labels[:2], *(each[::2] for each in labels[2:])]
    (finding,) = findings(cut).check("benchmark").findings
    assert finding.level == "warning"
    assert "not VeRi-776" in finding.message
    assert "5,790 gallery images in place of 11,579" in finding.message
    assert findings(cut, "veri").check("benchmark").status == "error"
    assert findings(labels, "market1501").check("benchmark").status == "error"


def test_market_is_a_note_and_other_data_passes(reference_data):
    (finding,) = (
        reid_audit.audit(reference_data / "market-osnet", select="benchmark").check("benchmark").findings
    )
    assert (finding.level, finding.details["benchmark"]) == ("note", "market1501")
    assert make_run().audit().check("benchmark").status == "pass"


def test_names():
    spellings = ["Market-1501", "MSMT17_V2", "CUHK03-NP (labelled)", "Market-1501 +500k"]
    names = ["market1501", "msmt17-v2", "cuhk03-np-labeled", "market1501-500k"]
    assert [benchmark_name(each, "test") for each in spellings] == names
    with pytest.raises(InputError, match="Did you mean market1501"):
        benchmark_name("markt1501", "test")
