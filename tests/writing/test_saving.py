import json
from pathlib import Path
from types import SimpleNamespace

import naive
import numpy as np
import pandas as pd
import pytest
from experiments import alarms
from layouts import (
    BOTH,
    COUNT,
    EXPECTED,
    LAYUMI,
    MARKET_FOLDERS,
    MIXED,
    RUN,
    SHUFFLE,
    SPLIT,
    G,
    Q,
    assert_right,
    keyed,
    labels,
    write,
)

import reid_audit
from reid_audit import InputError, save
from reid_audit.reading.opening import open_experiment


class Tensor:
    """Like a torch tensor on a GPU, it gives up its values only once detached and moved."""

    def __init__(self, values, dtype="torch.float32", steps=()):
        self.values, self.dtype, self.steps, self.shape = values, dtype, steps, np.shape(values)

    def detach(self):
        return Tensor(self.values, self.dtype, (*self.steps, "detach"))

    def cpu(self):
        return Tensor(self.values, self.dtype, (*self.steps, "cpu"))

    def float(self):
        return Tensor(self.values, steps=self.steps)

    def numpy(self):
        if set(self.steps) != {"detach", "cpu"} or self.dtype == "torch.bfloat16":
            raise TypeError("cannot convert")
        return self.values


def batches(array):
    return [Tensor(array[start : start + 16]) for start in range(0, len(array), 16)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


ARRAYS = keyed("{}_{}")
SCORES = keyed("{}_{}", parts=["features"])
CALLS = {
    "arrays": ARRAYS,
    "lists": {name: array.tolist() for name, array in ARRAYS.items()},
    "tensors": {name: Tensor(array, "torch.bfloat16") for name, array in ARRAYS.items()},
    "batches": {name: batches(array) for name, array in ARRAYS.items()},
    "a tensor per image": {name: [Tensor(row) for row in array] for name, array in ARRAYS.items()},
    "dict values": {name: dict(enumerate(array)).values() for name, array in ARRAYS.items()},
    "frames and series": {
        name: (pd.DataFrame if array.ndim > 1 else pd.Series)(array) for name, array in ARRAYS.items()
    },
    "tables": SCORES | {name: pd.DataFrame(side.columns) for name, side in RUN.sides.items()},
    "paths": SCORES | {name: list(map(Path, side.columns["image"])) for name, side in RUN.sides.items()},
    "records": SCORES
    | {
        name: [
            (f"{name}{row}.jpg", *pair, 0)
            for row, pair in enumerate(zip(*labels(side).values(), strict=True))
        ]
        for name, side in RUN.sides.items()
    },
    "joined": {
        "feats": batches(BOTH.features),
        "pids": list(BOTH.columns["id"]),
        "camids": BOTH.columns["camera"],
        "num_query": COUNT,
    },
    "split": {"features": MIXED.features, "labels": pd.DataFrame(labels(MIXED) | {"split": SPLIT[SHUFFLE]})},
    "matrix": {"distmat": Tensor(RUN.distances())} | keyed("{}_{}", "qg", ("", "pids", "camids")),
}


@pytest.mark.parametrize("name", CALLS)
def test_saved_and_in_memory_figures_are_right(name, tmp_path):
    in_memory = reid_audit.audit(**CALLS[name])
    assert (in_memory.audited.metrics, alarms(in_memory)) == (pytest.approx(EXPECTED), {})
    assert assert_right(save(tmp_path / "new" / "run", **CALLS[name]))["verdict"] == "pass"


SYSU_CAMERAS = np.resize([3, 6], COUNT), np.resize([1, 2, 4, 5], len(G.features))


def toolbox_variables(toolbox):
    """Those in scope where the documented line goes, as each toolbox names and holds them."""
    (q_pids, g_pids, q_camids, g_camids), qf, gf = RUN.labels, Tensor(Q.features), Tensor(G.features)
    figures = {"mAP": np.float64(EXPECTED["mAP"]), "cmc": np.float32([EXPECTED["rank-1"]])}
    family = figures | {
        "qf": qf,
        "gf": gf,
        "q_pids": q_pids,
        "g_pids": g_pids,
        "q_camids": q_camids,
        "g_camids": g_camids,
    }
    joined = {"features": Tensor(BOTH.features), "pids": BOTH.columns["id"], "camids": BOTH.columns["camera"]}
    return {
        "torchreid": family | {"dataset_name": "market1501"},
        "fast-reid": figures | joined | {"self": SimpleNamespace(_num_query=COUNT)},
        "Strong baseline": family,
        "TransReID": family,
        "CLIP-ReID": family,
        "layumi": {
            "result": {key: array if key.endswith("_f") else array.tolist() for key, array in LAYUMI.items()}
        },
        "open-reid": {
            "distmat": Tensor(RUN.distances()),
            "mAP": figures["mAP"],
            "cmc_scores": {"market1501": figures["cmc"]},
        }
        | {key: array.tolist() for key, array in keyed("{}_{}", parts=("", "ids", "cams")).items()},
        "Simple-CCReID": family
        | {"q_clothes_ids": q_pids * 9 + q_camids, "g_clothes_ids": g_pids * 9 + g_camids},
        "Cross-modal baseline": {"trial": 0, "query_feat_fc": Q.features, "gall_feat_fc": G.features}
        | figures
        | {
            "query_label": q_pids,
            "gall_label": g_pids,
            "query_cam": SYSU_CAMERAS[0],
            "gall_cam": SYSU_CAMERAS[1],
        },
    }[toolbox]


# People have pasted these into their toolboxes.
TOOLBOX_LINES = {
    "torchreid": (
        'reid_audit.save(f"audit/{dataset_name}", qf=qf, gf=gf, q_pids=q_pids, g_pids=g_pids, '
        'q_camids=q_camids, g_camids=g_camids, claim={"mAP": mAP, "rank-1": cmc[0]})'
    ),
    "fast-reid": (
        'reid_audit.save("audit", features=features, pids=pids, camids=camids, '
        'num_query=self._num_query, claim={"mAP": mAP, "rank-1": cmc[0]})'
    ),
    "Strong baseline": (
        'reid_audit.save("audit", qf=qf, gf=gf, q_pids=q_pids, g_pids=g_pids, q_camids=q_camids, '
        'g_camids=g_camids, claim={"mAP": mAP, "rank-1": cmc[0]})'
    ),
    "layumi": ('reid_audit.save("audit", **result)'),
    "open-reid": (
        'reid_audit.save("audit", distmat=distmat, query_ids=query_ids, gallery_ids=gallery_ids, '
        'query_cams=query_cams, gallery_cams=gallery_cams, claim={"mAP": mAP, "rank-1": '
        'cmc_scores["market1501"][0]})'
    ),
    "Simple-CCReID": (
        'reid_audit.save("audit", qf=qf, gf=gf, q_pids=q_pids, g_pids=g_pids, q_camids=q_camids, '
        'g_camids=g_camids, q_clothes_ids=q_clothes_ids, g_clothes_ids=g_clothes_ids, claim={"mAP": mAP,'
        ' "rank-1": cmc[0]})'
    ),
    "Cross-modal baseline": (
        'reid_audit.save(f"audit/trial{trial}", query_feat=query_feat_fc, gall_feat=gall_feat_fc, '
        "query_label=query_label, gall_label=gall_label, query_cam=query_cam, gall_cam=gall_cam, "
        'protocol="sysu", claim={"mAP": mAP, "rank-1": cmc[0]})'
    ),
}


@pytest.mark.parametrize("toolbox", TOOLBOX_LINES)
def test_a_call_with_each_toolboxs_own_names(toolbox):
    line = TOOLBOX_LINES[toolbox]
    folder = eval(line, {"reid_audit": reid_audit} | toolbox_variables(toolbox))
    if toolbox == "Cross-modal baseline":
        # Queries from camera 3 skip camera 2, and nothing else is ignored.
        expected = naive.score(
            RUN.distances(),
            *RUN.labels[:2],
            *SYSU_CAMERAS,
            keep=lambda who, camera, ids, cameras: (cameras != 2) | (camera != 3),
        )
        assert_right(folder, expected={"mAP": expected["mAP"]})
    else:
        claim = assert_right(folder)["claim"]
        assert claim is None if toolbox == "layumi" else claim["status"] == "confirmed"


def test_odd_text_reads_back_as_it_was_given(tmp_path):
    ids = ["=1+1", "-1", "a,b", 'say "hi"', "NA", "猫", "#12", "", "@me", "#a", "total", "m"]
    save(tmp_path, features=np.eye(len(ids)), ids=ids)
    assert open_experiment(tmp_path).loaded.experiment.query.table["id"].tolist() == ids


def test_images_are_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, MARKET_FOLDERS))
    names = list(MARKET_FOLDERS)
    save("out", **SCORES, query=names[:COUNT], gallery=names[COUNT:])
    monkeypatch.chdir(tmp_path / "query")
    query = open_experiment(tmp_path / "out").loaded.experiment.query
    assert (query.folder / query.table["image"][0]).samefile(tmp_path / names[0])


def test_computed_figures_keep_their_precision_and_typed_ones_their_digits(tmp_path):
    save(
        tmp_path,
        **ARRAYS,
        claim={"mAP": Tensor(np.float32(0.5)), "rank-1": np.float64(1), "rank-5": "0.90", "mINP": 0.3},
    )
    assert json.loads((tmp_path / "claim.json").read_text()) == {
        "mAP": "0.500000",
        "rank-1": "1.000000",
        "rank-5": "0.90",
        "mINP": "0.3",
    }


def test_a_later_save_leaves_nothing_of_the_earlier(tmp_path):
    save(tmp_path / "a", **CALLS["matrix"], claim={"mAP": 1.5}, protocol="layumi")
    assert contents(save(tmp_path / "a", **ARRAYS)) == contents(save(tmp_path / "b", **ARRAYS))


@pytest.mark.parametrize("saved_before", [False, True])
@pytest.mark.parametrize("name", ["query.csv", "gallery_features.npy", "claim.json", "reid-audit.toml"])
def test_a_users_file_is_replaced_only_on_request(name, saved_before, tmp_path):
    call = ARRAYS | {"claim": {"mAP": 1.5}, "protocol": "layumi"}
    if saved_before:
        save(tmp_path, **call)
    before = contents(write(tmp_path, {name: "# mine"}))
    with pytest.raises(InputError, match=f"{name}.*overwrite=True"):
        save(tmp_path, **call)
    assert contents(tmp_path) == before
    assert contents(save(tmp_path, **call, overwrite=True))[name] != b"# mine"


def test_edited_files_outlive_later_saves(tmp_path):
    save(tmp_path, **ARRAYS, claim={"mAP": 1.5}, protocol="layumi")
    edits = {"claim.json": b'{"mAP": 2.5}', "reid-audit.toml": b'protocol = "layumi"\nfail-on = "never"\n'}
    write(tmp_path, edits)
    for protocol in ("layumi", None):
        assert contents(save(tmp_path, **ARRAYS, protocol=protocol)).items() >= edits.items()


def test_the_record_shows_moved_rows_but_does_not_judge_other_features(tmp_path):
    write(save(tmp_path / "a", **ARRAYS), {"query.csv": labels(Q[::-1])})
    assert assert_right(tmp_path / "a")["verdict"] == "fail"
    other = {"v2.npz": {name: 2 * array for name, array in SCORES.items()}}
    assert assert_right(write(save(tmp_path / "b", **ARRAYS), other) / "v2.npz")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query_ids": Q.columns["id"][1:], "query_cameras": Q.columns["camera"][1:]}, "19 label rows"),
        ({"gallery_features": None}, "no gallery features"),
        ({"qurey_ids": [1]}, "not known"),
        ({"qf": Q.features}, "both query_features and qf"),
        ({"query_features": [np.ones(3), np.ones(4)]}, "differ in shape"),
        ({"query_features": []}, "shape"),
        ({"claim": {"accuracy": 1}}, "not a metric"),
        ({"claim": 72.3}, "not a mapping"),
        ({"protocol": "layum"}, "Did you mean layumi"),
    ],
)
def test_a_bad_call_writes_nothing(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        save(tmp_path / "run", **ARRAYS | change)
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        save(write(tmp_path, {"file": "text"}) / "file", **ARRAYS)
