"""Folders as researchers leave them, against a naive scorer."""

import csv
import shutil

import naive
import numpy as np
import pytest
import scipy.io
from checkout import FIXTURES
from experiments import as_claim
from layouts import (
    COUNT,
    EXPECTED,
    FEATURES,
    LAYOUTS,
    LAYUMI,
    MARKET_FOLDERS,
    PLAIN,
    RUN,
    TABLES,
    G,
    Q,
    assert_right,
    command,
    in_folders,
    labels,
    pictures,
    refusal,
    report,
    write,
)

from reid_audit.reading import piece_reader
from reid_audit.reading.opening import open_experiment

TORCH_FILES = FIXTURES / "formats"
CHECKPOINT = (TORCH_FILES / "checkpoint.pth").read_bytes()
CLUTTER = {
    "model_best.pth": CHECKPOINT,
    "net_G.pth": CHECKPOINT,
    "model_120.pth": CHECKPOINT[:900],
    "epoch_9_score_0.81.pth": CHECKPOINT[:900],
    "checkpoints/last.pt": CHECKPOINT,
    "events.out.tfevents.1700000000.host": b"\x18\0\0\0\xa3\x7f",
    "config.yaml": "TEST:\n  METRIC: cosine\n",
    "loss.csv": "epoch,loss\n1,2.5\n2,1.5\n",
    "train.csv": "epoch,loss,time\n1,2.5,30\n2,1.5,31\n",
    "val.csv": "epoch,mAP\n1,0.2\n2,0.3\n",
    "test.csv": "epoch,mAP\n1,0.2\n2,0.3\n",
    "scores.csv": "epoch,mAP,rank1\n1,0.2,0.3\n2,0.3,0.4\n",
    "runs.csv": "id,lr\n1,0.1\n2,0.01\n",
    "ragged.csv": "a,b\n1\n1,2,3\n",
    "class_names.txt": "person\ncar\n",
    "references.txt": "Bag of tricks\nOmni-scale features\n",
    "notes.txt": "the paper has mAP: 88.1% Rank-1: 95.2%\n",
    "requirements.txt": "torch==2.1\nnumpy\n",
    "query_track_ids.npy": np.arange(COUNT),
    "query_pred_labels.npy": np.ones(COUNT, int),
    "gallery_features_tsne.npy": np.ones((len(G.features), 2)),
    "camera_gps.npy": np.ones((4, 2)),
    "camera_coords.csv": "camera,x,y\n1,0,0\n2,5,5\n",
    "query_masks.npy": np.ones((COUNT, 4, 2), bool),
    "quality_scores.npy": np.ones(COUNT),
    "train_features.npy": b"\x93NUMPY",
    "curve.png": b"\x89PNG",
    "._query_features.npy": b"\0\5",
    "~$query.xlsx": b"lock",
}
LOG = "** Results **\nmAP: {mAP}\nCMC curve\nRank-1  : {rank-1}\nRank-5  : {rank-5}\n"
RIGHT_LOG = LOG.format_map(as_claim(EXPECTED))
WRONG_LOG = LOG.format_map({"mAP": "12.34%", "rank-1": "23.45%", "rank-5": "34.56%"})


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_figures_with_and_without_clutter(name, tmp_path):
    folder = write(tmp_path / "run", LAYOUTS[name])
    clean = assert_right(folder)
    assert clean["verdict"] == "pass"
    write(
        folder,
        {file: content for file, content in CLUTTER.items() if file not in LAYOUTS[name]},
    )
    assert open_experiment(folder).inputs == clean["inputs"]


@pytest.mark.parametrize("file", sorted(path.name for path in TORCH_FILES.glob("experiment*")))
def test_files_written_by_torch(file):
    saved = np.load(TORCH_FILES / "experiment.npz")
    ids_and_cameras = [saved[f"{side}_{part}"] for part in ("label", "cam") for side in ("query", "gallery")]
    expected = naive.score(naive.distances(saved["query_f"], saved["gallery_f"]), *ids_and_cameras)
    assert_right(TORCH_FILES / file, expected=expected)


def test_one_file_is_audited_without_its_rivals_and_borrows_only_missing_labels(tmp_path):
    other = LAYUMI | {"query_f": Q.features[::-1], "distmat": -RUN.distances()}
    write(tmp_path, {"a.npz": LAYUMI, "b.npz": other})
    assert 'bundle = "a.npz"' in refusal(tmp_path)
    assert_right(tmp_path / "a.npz")
    assert_right(write(tmp_path, {"reid-audit.toml": '[paths]\nbundle = "a.npz"'}))
    folder = write(tmp_path / "two", {"dist_a.npy": RUN.distances(), "dist_b.npy": -RUN.distances()} | TABLES)
    assert_right(folder / "dist_a.npy")


@pytest.mark.parametrize(
    ("rival", "content", "setting"),
    [
        ("query_feats_v2.npy", Q.features[::-1], 'query-features = "query_features.npy"'),
        ("query_old.csv", labels(Q[::-1]), 'query = "query.csv"'),
        ("query_pids.npy", Q.columns["id"][::-1], 'query = "query.csv"'),
    ],
)
def test_rivals_are_both_named_and_one_setting_decides(rival, content, setting, tmp_path):
    message = refusal(write(tmp_path, PLAIN | {rival: content}))
    assert rival in message
    assert setting.split('"')[1] in message
    assert_right(write(tmp_path, {"reid-audit.toml": f"[paths]\n{setting}"}))


def test_a_choice_keeps_the_columns_that_it_does_not_give(tmp_path):
    wrong_ids = {"query.csv": labels(Q) | {"id": np.arange(COUNT)}, "who.npy": Q.columns["id"]}
    assert_right(write(tmp_path, PLAIN | wrong_ids | {"reid-audit.toml": '[paths]\nquery-ids = "who.npy"'}))
    only_ids = {"mine.csv": {"id": Q.columns["id"]}, "query_cams.npy": Q.columns["camera"]}
    assert_right(write(tmp_path, only_ids | {"reid-audit.toml": '[paths]\nquery = "mine.csv"'}))


def test_our_own_outputs_change_nothing(tmp_path):
    folder = write(tmp_path, FEATURES | MARKET_FOLDERS)
    before = report(folder, "--per-query", folder / "queries.csv", "--per-image", folder / "images.csv")
    write(
        folder,
        {
            "audit.log": command("run", folder)[1] + RIGHT_LOG,
            "results.json": command("run", folder, "--format", "json")[1],
        },
    )
    assert command("fix", folder, "--out", folder / "fixed", "--requery")[0] == 0
    after = assert_right(folder)
    assert (after["inputs"], after["claim"]) == (before["inputs"], None)


def test_series_of_files_are_not_opened_one_by_one(tmp_path, monkeypatch):
    write(tmp_path, PLAIN | {f"net_{epoch}.pth": CHECKPOINT for epoch in range(15)})
    write(tmp_path, {f"feat_{row}.npy": np.ones(4) for row in range(300)})
    opened, read = [], piece_reader.read_arrays
    monkeypatch.setattr(piece_reader, "read_arrays", lambda path: opened.append(path.name) or read(path))
    assert_right(tmp_path)
    assert len(opened) == 4


@pytest.mark.parametrize(
    "name", ["train.txt", "test.txt", "log.txt", "test.log-2024-01-02-03-04-05", "logs/run.log"]
)
def test_a_log_gives_the_claim_and_is_no_list(name, tmp_path):
    found = assert_right(write(tmp_path, PLAIN | {name: WRONG_LOG + RIGHT_LOG}))
    assert found["claim"]["status"] == "confirmed"


def test_an_earlier_result_that_fits_is_pointed_out(tmp_path):
    found = report(write(tmp_path, PLAIN | {"log.txt": RIGHT_LOG + WRONG_LOG}))
    assert (found["verdict"], found["claim"]["status"]) == ("fail", "unexplained")
    assert "An earlier result in the log does fit" in str(found["checks"])


def test_logs_that_disagree_are_both_named(tmp_path):
    message = refusal(write(tmp_path, PLAIN | {"a.log": RIGHT_LOG, "b.log": WRONG_LOG}))
    assert "both a.log and b.log" in message
    assert report(tmp_path, "--claim", "a.log")["claim"]["status"] == "confirmed"


def test_odd_ids_stay_text_and_zero_padding_does_not_count(tmp_path):
    odd = {1: "NA", 2: "1e5", 3: "100000", 4: "猫", 5: "null"}
    tables = {
        f"{name}.csv": labels(side) | {"id": [odd.get(who, f"{who:0{width}}") for who in side.columns["id"]]}
        for (name, side), width in zip(RUN.sides.items(), (3, 1), strict=True)
    }
    assert_right(write(tmp_path, FEATURES | tables))


def test_ids_as_savetxt_writes_them_or_in_full_width_digits(tmp_path):
    wide = [
        f"{who}".translate({48 + digit: 0xFF10 + digit for digit in range(10)}) for who in Q.columns["id"]
    ]
    write(tmp_path, FEATURES | {"query.csv": labels(Q) | {"id": wide}})
    for part, cells in labels(G).items():
        np.savetxt(tmp_path / f"gallery_{part}s.txt", cells)
    assert_right(tmp_path)


def test_windows_paths_lead_to_the_images(tmp_path):
    tables = {
        f"{name}.csv": {"path": [f"{folder}\\{image}" for image in side.columns["image"]]}
        for (name, side), folder in zip(
            RUN.sides.items(), ("query", "C:\\me\\bounding_box_test"), strict=True
        )
    }
    experiment = open_experiment(write(tmp_path, FEATURES | MARKET_FOLDERS | tables)).loaded.experiment
    assert all(
        (side.folder / image).is_file() for _, side in experiment.sides() for image in side.table["image"]
    )
    assert_right(tmp_path)


def test_one_set_in_a_folder_per_identity(tmp_path):
    write(tmp_path, {"features.npy": G.features} | pictures(in_folders(G, "images/animal{id:02}")))
    own = np.arange(len(G.features))
    expected = naive.score(naive.distances(G.features, G.features), *[G.columns["id"]] * 2, own, own)
    assert_right(tmp_path, expected=expected)


def test_a_read_only_folder_is_left_as_it_was(tmp_path):
    folder = write(tmp_path / "run", PLAIN | {"log.txt": RIGHT_LOG})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    folder.chmod(0o555)
    try:
        assert command("run", folder)[0] == 0
    finally:
        folder.chmod(0o755)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("log", "figures"),
    [
        ("transreid-test", (0.819, 0.928)),
        ("fast-reid-train", (0.3941, 0.5934)),
        ("strong-baseline-train", (0.844, 0.937)),
        ("layumi-result", (0.170039, 0.329892)),
        ("transreid-no-result", None),
    ],
)
def test_real_logs_under_any_name(log, figures, reference_data, tmp_path):
    for name in (f"{log}.txt", "train.txt", "test.txt", "query.txt"):
        folder = write(tmp_path / name, PLAIN | {name: (reference_data / "logs" / f"{log}.txt").read_bytes()})
        opened = open_experiment(folder)
        claim = opened.settings.claim
        assert (claim and (claim.metrics["mAP"], claim.metrics["rank-1"])) == figures
        assert (opened.loaded.experiment.train, len(opened.loaded.experiment.gallery)) == (
            None,
            len(G.features),
        )


def real_sides(name, lists, folder):
    """Copies the files as distributed, and gives each side's ids and cameras as parsed here."""
    if name == "cuhk03-np":
        split = scipy.io.loadmat(shutil.copy(lists / "cuhk03_new_protocol_config_detected.mat", folder))
        rows = [split[f"{side}_idx"].ravel() - 1 for side in ("query", "gallery")]
        return [(split["labels"].ravel()[each], split["camId"].ravel()[each]) for each in rows]
    shutil.copytree(lists, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    if name == "market1501":
        return [
            [
                next(v for k, v in scipy.io.loadmat(lists / f"{side}{part}.mat").items() if k[0] != "_")
                .ravel()
                .astype(int)
                for part in ("ID", "Cam")
            ]
            for side in ("query", "test")
        ]
    files, camera = {
        "msmt17": (("list_query", "list_gallery"), 2),
        "veri776": (("name_query", "name_test"), 1),
    }[name]
    names = [
        [line.split("/")[-1].split("_") for line in (lists / f"{file}.txt").read_text().splitlines()]
        for file in files
    ]
    return [np.array([(int(parts[0]), int(parts[camera].lstrip("c"))) for parts in side]).T for side in names]


@pytest.mark.parametrize("name", ["market1501", "veri776", "cuhk03-np", "msmt17"])
def test_official_lists_as_distributed(name, reference_data, tmp_path):
    sides = real_sides(name, reference_data / "lists" / name, tmp_path)
    random = np.random.default_rng(0)
    centres = random.standard_normal((5000, 16))
    features = [
        (centres[ids] + 0.4 * random.standard_normal((len(ids), 16))).astype("f4") for ids, _ in sides
    ]
    write(tmp_path, dict(zip(FEATURES, features, strict=True)))
    experiment = open_experiment(tmp_path).loaded.experiment
    for (_, side), (ids, cameras) in zip(experiment.sides(), sides, strict=True):
        assert np.array_equal(side.table["id"].astype(int), ids)
        assert np.array_equal(side.table["camera"].astype(int), cameras)


def test_the_animal_table(reference_data, tmp_path):
    table = shutil.copy(reference_data / "lists" / "macaques" / "MacaqueFaces_ImageInfo.csv", tmp_path)
    with open(table, encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    np.save(tmp_path / "embeddings.npy", np.ones((len(rows), 4)))
    experiment = open_experiment(tmp_path).loaded.experiment
    assert experiment.one_set
    assert experiment.query.table["id"].tolist() == [row["ID"] for row in rows]
    assert experiment.query.times.seconds[0] == np.datetime64("2014-07-03", "s").astype(int)
