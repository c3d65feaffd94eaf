"""Where two readings give different figures, the audit asks. Look-alikes stay quiet."""

import io

import naive
import numpy as np
import pandas as pd
import pytest
from experiments import Run, alarms, as_claim, make_run
from layouts import (
    BOTH,
    EXPECTED,
    FEATURES,
    RUN,
    SPLIT,
    G,
    assert_right,
    keyed,
    per_side,
    refusal,
    report,
    write,
)

import reid_audit
from reid_audit.reading.opening import open_experiment

WITHOUT_RULE = RUN.without("camera", "image").audit().audited.metrics
IDS = keyed("{}_{}.npy", parts=("features", "ids"))


def tables(pattern="{}.csv", **columns):
    return per_side(pattern, lambda side: {header: side.columns[name] for header, name in columns.items()})


def plain_names(side):
    return [f"photo{name[-13:].replace('_', '')}" for name in side.columns["image"]]


def paths(pattern):
    def of_side(side):
        rows = zip(side.columns["id"], side.columns["camera"], side.columns["image"], strict=True)
        return [
            pattern.format(id=who, site=["north", "east", "south", "west"][at - 1], n=name[-13:])
            for who, at, name in rows
        ]

    return per_side("{}.txt", of_side)


def two_sheets(side):
    book = io.BytesIO()
    sheets = {"labels": {"id": side.columns["id"]}, "notes": {"remark": ["checked twice"]}}
    sheets["more"] = {"view": side.columns["camera"], "checked": 1}
    with pd.ExcelWriter(book) as writer:
        for title, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=title, index=False)
    return book.getvalue()


# The files, and the header that the question must offer.
HIDDEN_CAMERAS = {
    "a column": (FEATURES | tables(id="id", view="camera"), "view"),
    "a header with a space": (FEATURES | tables(**{"id": "id", "Trap No": "camera"}), "trap_no"),
    "a file per array": (keyed("{}_{}.npy", parts=("feat", "pids", "view")), "view"),
    "a bundle": ({"dump.npz": keyed("{}_{}", "qg", ("feat", "pids", "sensor"))}, "sensor"),
    "a MATLAB file": ({"dump.mat": keyed("{}_{}", parts=("f", "label", "device"))}, "device"),
    "one array for both sides": (IDS | {"sites.npy": BOTH.columns["camera"]}, "sites"),
    "one-hot arrays": (IDS | per_side("{}_view.npy", lambda side: np.eye(5)[side.columns["camera"]]), "view"),
    "a second sheet": (FEATURES | per_side("{}.xlsx", two_sheets), "view"),
    "a second table": (IDS | tables("{}_more.csv", id="id", station="camera"), "station"),
    "lists of their own": (IDS | per_side("{}_views.txt", lambda side: side.columns["camera"]), "views"),
    "a subfolder": (IDS | keyed("meta/{}_{}.npy", parts=("", "", "cams")), "cams"),
    "a table in a subfolder": (
        FEATURES
        | per_side("{}.csv", lambda side: {"id": side.columns["id"], "image": plain_names(side)})
        | {"meta/images.csv": {"image": plain_names(BOTH), "device": BOTH.columns["camera"]}},
        "device",
    ),
    "a first column without a header": (FEATURES | tables(**{"": "camera", "id": "id"}), "column_1"),
    "a column called split": (FEATURES | tables(id="id", split="camera"), "split"),
    "a column called row": (FEATURES | tables(id="id", row="camera"), "row"),
    "ids that were not chosen": (
        keyed("{}_{}.npy", parts=("feat", "pids", "sensor_ids"))
        | {"reid-audit.toml": '[paths]\nquery-ids = "query_pids.npy"\ngallery-ids = "gallery_pids.npy"'},
        "sensor_ids",
    ),
    "a folder level": (FEATURES | paths("{site}/{id}/{n}"), "folder-2"),
    "beside a constant camera": (
        FEATURES
        | per_side(
            "{}.csv",
            lambda side: {
                "id": side.columns["id"],
                "cam": 0 * side.columns["id"],
                "view": side.columns["camera"],
            },
        ),
        "view",
    ),
}


@pytest.mark.parametrize("name", HIDDEN_CAMERAS)
def test_what_acts_like_a_camera_is_asked_about_and_each_answer_works(name, tmp_path):
    files, header = HIDDEN_CAMERAS[name]
    question = refusal(write(tmp_path, files))
    assert f"--column camera={header}" in question
    for figures in (EXPECTED, WITHOUT_RULE):
        assert f"mAP {100 * figures['mAP']:.1f}" in question
    assert header not in str(assert_right(tmp_path, "--column", f"camera={header}")["unused"])
    assert_right(tmp_path, "--camera-rule", "off", expected=WITHOUT_RULE)


def test_a_rule_on_the_column_or_a_protocol_without_cameras_settles_it(tmp_path):
    write(tmp_path, HIDDEN_CAMERAS["a file per array"][0])
    assert assert_right(tmp_path, "--ignore-same", "view")["unused"] == []
    assert "camera rule" not in report(tmp_path, "--protocol", "wildlife")["headline"]
    assert "--column camera=view" in refusal(tmp_path, "--protocol", "fast-reid")


def test_cameras_beside_a_bundle_that_has_none_are_asked_about(tmp_path):
    write(
        tmp_path,
        {"dump.npz": keyed("{}_{}", parts=("f", "label"))} | keyed("{}_{}.npy", parts=("", "", "cams")),
    )
    assert "--column camera=cams" in refusal(tmp_path / "dump.npz")
    assert_right(tmp_path / "dump.npz", "--column", "camera=cams")


def test_arrays_in_python_are_asked_about_too():
    arrays = keyed("{}_{}", parts=["features"]) | tables("{}", id="id", view="camera")
    with pytest.raises(reid_audit.InputError, match="'view'"):
        reid_audit.audit(arrays)
    for given in (arrays, keyed("{}_{}", parts=("features", "ids", "view"))):
        found = reid_audit.audit(given, columns={"camera": "view"})
        assert found.audited.metrics["mAP"] == pytest.approx(EXPECTED["mAP"])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"cameras.npy": b"\x93NUMPY"}, "cameras.npy"),
        ({"extra.npz": b"PK\3\4"}, "extra.npz"),
        ({"cameras.yaml": "- 1\n- 2\n"}, "not read"),
        ({"cameras.json": '{"1": '}, "not valid JSON"),
        ({"info.csv": "图像,相机\n甲,一\n乙,二\n".encode("gbk")}, "--encoding"),
        ({"camera_onehot.npy": np.eye(5)[BOTH.columns["camera"]]}, "camera_onehot.npy"),
        ({"camids.npy": BOTH.columns["camera"][1:]}, "could not be matched"),
        (per_side("{}_cams.npy", lambda side: np.full(len(side.features), np.nan)), "blank"),
    ],
)
def test_cameras_that_could_not_be_read_are_asked_about(files, cause, tmp_path):
    question = refusal(write(tmp_path, IDS | files))
    assert cause in question
    assert f"mAP {100 * WITHOUT_RULE['mAP']:.1f}" in question
    assert_right(tmp_path, "--camera-rule", "off", expected=WITHOUT_RULE)


def test_a_file_that_may_give_the_sides_is_asked_about(tmp_path):
    files = {"features.npy": G.features, "ids.npy": G.columns["id"], "cams.npy": G.columns["camera"]}
    assert "--leave-one-out" in refusal(write(tmp_path, files | {"split.json": '{"query": [1, '}))
    assert report(tmp_path, "--leave-one-out")["unused"] == ["split.json"]


@pytest.mark.parametrize(
    "files",
    [
        {"meta.csv": BOTH.columns | {"is_probe": SPLIT == "query"}},
        {"meta.csv": BOTH.columns | {"split": [""] * len(SPLIT)}},
        {"meta.csv": BOTH.columns, "nb_probe.npy": 20},
        {
            "meta.csv": BOTH.columns,
            "split_v2.csv": {"image": BOTH.columns["image"][::-1], "split": SPLIT[::-1]},
        },
    ],
)
def test_sides_that_were_not_understood_are_asked_about(files, tmp_path):
    assert "--leave-one-out" in refusal(write(tmp_path, files | {"features.npy": BOTH.features}))
    assert report(tmp_path, "--leave-one-out")["queries"]["total"] == len(SPLIT)


def test_a_benchmark_that_needs_cameras_is_asked_about(tmp_path):
    random = np.random.default_rng(0)
    centres, arrays = random.standard_normal((703, 8)), {}
    # The sizes of DukeMTMC-reID.
    for side, rows in (("query", 2228), ("gallery", 17_661)):
        ids = arrays[f"{side}_ids"] = np.arange(rows) % 702 + 1
        arrays[f"{side}_features"] = centres[ids] + 0.2 * random.standard_normal((rows, 8))
    question = refusal(reid_audit.save(tmp_path, **arrays))
    assert "DukeMTMC-reID" in question
    assert "--camera-rule off" in question


def test_market_from_its_ids_alone(reference_data):
    experiment = open_experiment(reference_data / "market-osnet").loaded.experiment
    arrays = {f"{name}_features": side.features for name, side in experiment.sides()}
    arrays |= {f"{name}_ids": side.table["id"] for name, side in experiment.sides()}
    with pytest.raises(reid_audit.InputError, match=r"Market-1501.*39\.2.*--camera-rule off"):
        reid_audit.audit(arrays, claim={"mAP": 39.18, "rank-1": 98.78})


def harmless_columns(run, random):
    sex = random.choice(["f", "m"], 1000)
    for side in run.sides.values():
        ids, rows = side.columns["id"], len(side.features)
        nearest = naive.distances(side.features, run.gallery.features).argsort(axis=1)[:, 1]
        side.columns |= {
            "sex": sex[ids],
            "sex_as_guessed": np.where(random.random(rows) < 0.1, "?", sex[ids]),
            "annotator": random.choice(["a", "b", "c"], rows),
            "coin": random.integers(0, 2, rows),
            "die": random.integers(0, 20, rows),
            "confidence": random.random(rows),
            "number": np.arange(rows),
            "name": np.char.add("animal", ids.astype(str)),
            "guess": run.gallery.columns["id"][nearest],
        }
    return run


@pytest.mark.parametrize(("people", "seeds"), [(4, 8), (12, 8), (150, 2)])
def test_harmless_columns_are_listed_and_raise_no_question(people, seeds):
    for seed in range(seeds):
        run = make_run(seed, people, noise=0.9).without("camera")
        plain = run.audit()
        claim = as_claim(plain.audited.metrics)
        found = harmless_columns(run, np.random.default_rng(seed)).audit(claim=claim)
        assert (found.claim.status, alarms(found)) == ("confirmed", alarms(plain))
        assert list(found.unused) == list(run.query.columns)[1:]
        assert "No camera rule was applied" in found.headline


def test_packed_bits_are_asked_about_and_quantised_features_are_not():
    run = make_run(dimensions=128, noise=1.3)
    signs = [np.where(side.features > 0, 1.0, -1.0) for side in run.sides.values()]
    # The naive scorer tries every order of a tie, so they are broken at random.
    distances = naive.distances(*signs)
    distances += 1e-6 * np.random.default_rng(0).random(distances.shape)
    expected = naive.score(distances, *run.labels)["mAP"]
    packed = {f"{name}_features": np.packbits(side.features > 0, axis=1) for name, side in run.sides.items()}
    with pytest.raises(reid_audit.InputError, match=r"packed bits.*--metric hamming.*--metric cosine"):
        run.audit(packed)
    assert run.audit(packed, metric="hamming").audited.metrics["mAP"] == pytest.approx(expected, abs=0.02)
    assert run.audit(packed, metric="cosine").audited.metrics["mAP"] < expected - 0.1
    for kind, lowest in ((np.int8, -127), (np.uint8, 0)):
        rounded = {
            f"{name}_features": np.clip(15 * side.features, lowest, 127).round().astype(kind)
            for name, side in run.sides.items()
        }
        assert run.audit(rounded).passed


def test_cameras_named_on_one_side_and_numbered_on_the_other_are_questioned():
    run = make_run()
    run.query.columns["camera"] = np.array(["gate", "hall", "yard", "roof"])[run.query.columns["camera"] - 1]
    with pytest.raises(reid_audit.InputError, match="So no match is ignored"):
        run.audit()


@pytest.mark.parametrize("seed", range(3))
def test_one_camera_for_all_queries_is_questioned_only_if_it_was_filled_in(seed):
    run = make_run(seed, people=50, queries=4, gallery=12)
    query, gallery = run.query.columns["camera"], run.gallery.columns["camera"]
    apart = Run(run.query[query == 1], run.gallery[gallery != 1])
    assert apart.audit().audited.metrics["mAP"] == pytest.approx(apart.naive()["mAP"])
    query[:] = 0
    with pytest.raises(reid_audit.InputError, match="every query image has the camera '0'"):
        run.audit()
    assert run.audit(camera_rule="off").audited.metrics["mAP"] == pytest.approx(run.naive()["mAP"])
