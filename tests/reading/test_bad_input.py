"""Unusable input exits 2 with a cause and a remedy: never a crash, and never a figure."""

import io
import os
import pickle
import random

import numpy as np
import pytest
from layouts import (
    BOTH,
    COUNT,
    FEATURES,
    LAYOUTS,
    LAYUMI,
    LISTS,
    MIXED,
    PLAIN,
    RUN,
    SPLIT,
    TABLES,
    G,
    Q,
    labels,
    refusal,
    vectors,
    write,
)

import reid_audit


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def whole(features=BOTH.features, **columns):
    return {"features.npy": features, "labels.csv": labels(BOTH) | columns}


ARRAYS = LAYOUTS["a file per array"]
DATED = {
    f"{name}.csv": labels(side) | {"date": ["01/02/2024"] * len(side.features)}
    for name, side in RUN.sides.items()
}
CASES = {
    "empty folder": ({}, "no features and no matrix"),
    "truncated features": (PLAIN | {"query_features.npy": npy(Q.features)[:-9]}, "truncated"),
    "truncated cameras": (ARRAYS | {"query_camids.npy": npy(Q.columns["camera"])[:-9]}, "truncated"),
    "truncated matrix beside features": (PLAIN | {"distances.npy": npy(RUN.distances())[:-9]}, "truncated"),
    "truncated bundle": ({"result.pkl": pickle.dumps(LAYUMI)[:-99]}, "result.pkl"),
    "empty array file": (PLAIN | {"gallery_features.npy": b""}, "gallery_features.npy"),
    "too few rows": (PLAIN | {"query_features.npy": Q.features[:-1]}, "19 rows of query features"),
    "too many rows": (PLAIN | {"gallery.csv": labels(G[:-3])}, "47 label rows"),
    "dimensions": (PLAIN | {"query_features.npy": Q.features[:, :8]}, "8 dimensions"),
    "matrix shape": (TABLES | {"distances.npy": RUN.distances()[:, :-2]}, "20 x 48"),
    "no matching ids": (
        PLAIN | {"query.csv": labels(Q) | {"id": Q.columns["id"] + 99}},
        "no query id matches",
    ),
    "no labels": (FEATURES, "no query labels"),
    "no id column": (
        PLAIN | {"query.csv": {"who": ["a"] * COUNT, "camera": Q.columns["camera"]}},
        "no id column",
    ),
    "no known header": (
        {"features.npy": BOTH.features, "zoo.csv": {"who": SPLIT, "zone": SPLIT}},
        "[columns]",
    ),
    "cameras on one side": (PLAIN | {"gallery.csv": {"id": G.columns["id"]}}, "gives no cameras"),
    "only a header": (PLAIN | {"query.csv": "id,camera\n"}, "no rows"),
    "one side": ({"query_features.npy": Q.features} | TABLES, "no gallery features"),
    "cameras of another length": (ARRAYS | {"query_camids.npy": np.ones(7)}, "query_camids.npy holds 7"),
    "a model's cameras of another length": (
        LAYOUTS["a model's name"] | {"resnet50_query_cameras_epoch60.npy": np.ones(7)},
        "7",
    ),
    "feature maps": (PLAIN | {"query_features.npy": np.ones((COUNT, 4, 4))}, "(20, 4, 4)"),
    "unnamed arrays": ({"dump.pkl": (Q.features, Q.columns["id"])}, "dump.pkl:0 (20, 16)"),
    "ambiguous dates": (FEATURES | DATED, "day-first"),
    "not UTF-8": (PLAIN | {"query.csv": "id,camera\nZoë,1\n".encode("cp1252")}, "line 2 is not UTF-8"),
    "num_query too large": (whole() | {"num_query.npy": 70}, "70 are to be queries"),
    "joined features too short": ({"features.npy": BOTH.features[:-1]} | TABLES, "69 feature rows"),
    "split features too short": (whole(BOTH.features[:9], split=["val", "test"] * 35), "9 feature rows"),
    "split without queries": (whole(split=["gallery", "train"] * 35), "no query rows"),
    "two evaluations": (whole(split=["val_query", "test_query", *SPLIT[2:]]), "could be the query rows"),
    "a typo in the split": (whole(split=["qeury", *SPLIT[1:]]), "holds 'qeury'"),
    "odd flags": (whole(is_query=["ja", "nein"] * 35), "holds 'ja'"),
    "a list's image has no vector": (vectors("features", BOTH[1:]) | LISTS, Q.columns["image"][0]),
    "names that miss an image": (
        {"features.npy": MIXED.features, "names.txt": ["other.jpg", *MIXED.columns["image"][1:]]} | LISTS,
        "exactly once",
    ),
    "two runs in subfolders": (
        {f"{run}/{name}": content for run in "ab" for name, content in PLAIN.items()},
        "both a/query_features.npy and b/",
    ),
    "roles in two splits": (
        whole(split=["val", "test"] * 35, role=SPLIT),
        "both the 'test' and the 'val' split",
    ),
    "ids as a column of the features": (
        TABLES
        | {"gallery_features.npy": G.features, "query_features.csv": np.c_[Q.columns["id"], Q.features]},
        "whole numbers in its first column",
    ),
    "a truncated table of features": (
        {"features.csv": "id,f0,f1,f2,f3,f4,f5,f6,f7\n" + "1,.5,.5,.5,.5,.5,.5,.5,.5\n" * 3 + "2,.5,.5\n"},
        "3 cells on line 5",
    ),
    "cameras of both sides in another order": (
        LAYOUTS["ids per side, cameras in one"] | {"pids.npy": MIXED.columns["id"]},
        "not in the order queries, gallery",
    ),
    "broken claim": (PLAIN | {"claim.json": '{"mAP": '}, "not valid JSON"),
    "broken record": (PLAIN | {"reid-audit-record.json": "[]"}, "damaged"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named(name, tmp_path):
    files, cause = CASES[name]
    assert cause in refusal(write(tmp_path, files))


def test_paths_that_lead_nowhere(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for name in ("absent", "loop"):
        assert "no such file or folder" in refusal(tmp_path / name)
    (tmp_path / "query_features.npy").symlink_to("gone.npy")
    assert "query_features.npy" in refusal(write(tmp_path, {"gallery_features.npy": G.features} | TABLES))


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("place", ["alone", "features", "beside the arrays", "object array"])
def test_a_pickle_that_names_a_function_is_refused_and_not_called(place, tmp_path):
    call = MakesAFolder(tmp_path / "called")
    files = {
        "alone": {"dump.pkl": call},
        "features": {"dump.pkl": LAYUMI | {"query_f": call}},
        "beside the arrays": {"dump.pkl": LAYUMI | {"extra": call}},
        "object array": PLAIN | {"query_features.npy": np.array([call])},
    }
    assert "mkdir" in refusal(write(tmp_path / "run", files[place]))
    assert not (tmp_path / "called").exists()


def mutate(folder, draw):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    path, other = draw.choice(files), draw.choice(files)
    content, kind = path.read_bytes(), draw.randrange(8)
    at = draw.randrange(len(content) + 1)
    if kind == 0 and len(files) > 1:
        path.unlink()
    elif kind == 1:
        path.write_bytes(content[:at])
    elif kind == 2:
        path.write_bytes(content[:at] + draw.randbytes(1) + content[at + 1 :])
    elif kind == 3:
        path.write_bytes(other.read_bytes())
    elif kind == 4:
        lines = content.splitlines(keepends=True)
        path.write_bytes(b"".join(draw.choices(lines, k=draw.choice([1, 2, len(lines)])) if lines else []))
    elif kind == 5:
        path.rename(path.with_stem(draw.choice(STEMS)))
    elif kind == 6:
        shape = draw.choice(
            [(), (0,), (1, 1), (0, 16), (20,), (50, 1), (70, 16), (16, 70), (20, 50), (70, 70)]
        )
        array = (
            np.arange(np.prod(shape, dtype=int))
            .reshape(shape)
            .astype(draw.choice(["f4", "i8", "?", "U4", "c8", "O"]))
        )
        write(folder, {draw.choice([path.stem, *STEMS]) + ".npy": array})
    else:
        write(
            folder, {name: each for name, each in LAYOUTS[draw.choice(QUICK)].items() if draw.random() < 0.5}
        )


STEMS = (
    "query",
    "gallery",
    "test",
    "train",
    "labels",
    "features",
    "scores",
    "distmat",
    "num_query",
    "split",
    "names",
    "q_pids",
    "query_idx",
    "is_query",
    "multi_query",
    "x",
)
# HDF5 starts a process for each file, and has a mutation test of its own.
QUICK = [
    name for name, files in LAYOUTS.items() if len(files) < 9 and not any(".h5" in file for file in files)
]


def test_mutated_folders_give_a_result_or_a_refusal(tmp_path):
    outcomes = set()
    for seed in range(int(os.environ.get("REID_AUDIT_MUTATIONS", "150"))):
        draw = random.Random(seed)
        folder = write(tmp_path / str(seed) / "run", LAYOUTS[draw.choice(QUICK)])
        for _ in range(draw.randint(1, 3)):
            mutate(folder, draw)
        try:
            assert reid_audit.audit(folder).exit_code in (0, 1), seed
            outcomes.add("result")
        except reid_audit.InputError:
            outcomes.add("refusal")
    assert outcomes == {"result", "refusal"}
