"""One experiment as different researchers leave it on disk. Every layout has the same right answer."""

import contextlib
import io
import json
import pickle
import sys
from unittest import mock

import h5py
import naive
import numpy as np
import openpyxl
import pytest
import safetensors.numpy
import scipy.io
from experiments import make_run, write_table
from PIL import Image

from reid_audit.cli import main

RUN = make_run(seed=3, people=10, queries=2, gallery=5, dimensions=16).with_names()
# In the order in which a loader lists their files.
RUN.query, RUN.gallery = (side[np.argsort(side.columns["image"])] for side in RUN.sides.values())
Q, G = RUN.query, RUN.gallery
BOTH, COUNT, EXPECTED = Q + G, len(Q.features), RUN.naive()
SPLIT = np.repeat(["query", "gallery"], [COUNT, len(G.features)])
SHUFFLE = np.random.default_rng(0).permutation(len(SPLIT))


def command(*arguments):
    """The exit code, output and errors of the command line, run in this process for speed."""
    out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["reid-audit", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return stop.value.code, out.buffer.getvalue().decode(), errors.getvalue()


def report(path, *flags):
    code, out, errors = command("run", path, "--format", "json", *flags)
    assert code in (0, 1), errors
    return json.loads(out)


def assert_right(path, *flags, expected=EXPECTED):
    found = report(path, *flags)
    assert {name: found["audited"]["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-6)
    return found


def refusal(path, *flags):
    code, out, errors = command("run", path, "--format", "json", *flags)
    assert (code, out) == (2, ""), errors
    cause, remedy = errors.strip().split("\n")
    assert cause.startswith("error: ")
    assert remedy
    return errors


def write(folder, files):
    """Each file in the format of its suffix. Any other content is text or bytes."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            _WRITERS[path.suffix](path, content)
    return folder


def _hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for key, array in arrays.items():
            file[key] = array


def _workbook(path, columns):
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*(cells.tolist() for cells in columns.values()), strict=True)]:
        book.active.append(row)
    book.save(path)


def _text(path, content, separator):
    if isinstance(content, dict):
        write_table(path, content, delimiter=separator)
    else:
        np.savetxt(path, content, "%s", separator)


_WRITERS = {
    ".npy": np.save,
    ".npz": lambda path, arrays: np.savez(path, **arrays),
    ".mat": scipy.io.savemat,
    ".h5": _hdf5,
    ".safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
    ".pkl": lambda path, value: path.write_bytes(pickle.dumps(value)),
    ".xlsx": _workbook,
    ".csv": lambda path, content: _text(path, content, ","),
    ".tsv": lambda path, content: _text(path, content, "\t"),
    ".txt": lambda path, content: _text(path, content, " "),
}


def picture():
    image = io.BytesIO()
    Image.new("RGB", (8, 16)).save(image, "JPEG")
    return image.getvalue()


def pictures(names):
    # Trailing bytes keep the files from being copies of each other.
    return {name: picture() + name.encode() for name in names}


def labels(side):
    return {name: side.columns[name] for name in ("id", "camera")}


def keyed(pattern, sides=("query", "gallery"), parts=("features", "ids", "cameras")):
    return {
        pattern.format(name, part): array
        for name, side in zip(sides, (Q, G), strict=True)
        for part, array in zip(parts, (side.features, *labels(side).values()), strict=False)
        if part
    }


def in_folders(side, folder):
    rows = enumerate(zip(*labels(side).values(), strict=True))
    return [folder.format(id=who, camera=camera) + f"/{row:03}.jpg" for row, (who, camera) in rows]


def vectors(folder, side):
    names = (name.replace(".jpg", ".npy") for name in side.columns["image"])
    return {f"{folder}/{name}": row[None] for name, row in zip(names, side.features, strict=True)}


def by_name(side):
    return dict(zip(side.columns["image"].tolist(), side.features, strict=True))


def numbered(side, pattern="f{}"):
    return {pattern.format(at): column for at, column in enumerate(side.features.T)}


def per_side(pattern, content):
    return {pattern.format(name): content(side) for name, side in RUN.sides.items()}


FEATURES = keyed("{}_{}.npy", parts=["features"])
TABLES = {"query.csv": labels(Q), "gallery.csv": labels(G)}
PLAIN = FEATURES | TABLES
LISTS = {"query.txt": Q.columns["image"], "gallery.txt": G.columns["image"]}
LAYUMI = keyed("{}_{}", parts=("f", "label", "cam"))
MIXED = BOTH[SHUFFLE]
MARKET_FOLDERS = pictures(
    [
        *(f"query/{name}" for name in Q.columns["image"]),
        *(f"bounding_box_test/{name}" for name in G.columns["image"]),
    ]
)

LAYOUTS = {
    "plain": PLAIN,
    "lists of names": FEATURES | LISTS,
    **{f"{kind} bundle": {f"result.{kind}": LAYUMI} for kind in ("npz", "mat", "h5", "safetensors", "pkl")},
    "torchreid's names": {"dump.npz": keyed("{}{}", "qg", ("f", "_pids", "_camids"))},
    "layumi's variables": {"predictions.npz": keyed("{}{}", "qg", "flc")},
    "cross-modal names": {"dump.mat": keyed("{}_{}", ("query", "gall"), ("feat", "label", "cam"))},
    "camel case": {"dump.mat": keyed("{}{}", ("probe", "test"), ("Feat", "ID", "CAM"))},
    "a dict within a dict": {"dump.pkl": {"market": LAYUMI}},
    "groups": {"dump.h5": keyed("{}/{}", parts=("embeddings", "labels", "cameras"))},
    "a file per array": keyed("{}_{}.npy", parts=("feat", "pids", "camids")),
    "part before side": keyed("{1}_{0}.npy", ("q", "g"), ("feats", "targets", "cams")),
    "a model's name": keyed("resnet50_{}_{}_epoch60.npy"),
    "arrays as text": keyed("{}_{}.csv"),
    "arrays as txt": keyed("{}_{}.txt"),
    "a subfolder per side": keyed("{}/{}.npy"),
    "in a subfolder": {f"output/{name}": content for name, content in PLAIN.items()},
    "labels in a subfolder": FEATURES | {f"lists/{name}": content for name, content in TABLES.items()},
    "a bundle per side": {
        f"{name}.npz": {"feats": side.features} | labels(side) for name, side in RUN.sides.items()
    },
    "a bundle per side's folder": {
        f"{name}/data.npz": {"feats": side.features} | labels(side) for name, side in RUN.sides.items()
    },
    "bare side names": {"query.npy": Q.features, "gallery.npy": G.features} | TABLES,
    "tsv and xlsx": FEATURES | {"query.tsv": labels(Q), "gallery.xlsx": labels(G)},
    "ids and cameras in two tables": FEATURES
    | {f"{name}.csv": {"pid": side.columns["id"]} for name, side in RUN.sides.items()}
    | LISTS,
    "1 x N and N x 1 labels": FEATURES
    | {
        name: array[None] if "query" in name else array[:, None]
        for name, array in keyed("{}_{}.npy", parts=("", "ids", "cams")).items()
    },
    "D x N features": {name: array.T for name, array in FEATURES.items()} | TABLES,
    "N x D x 1 x 1 features": {name: array[..., None, None] for name, array in FEATURES.items()} | TABLES,
    "distances": {"distmat.npy": RUN.distances()} | TABLES,
    "similarities as text": {"similarity.csv": -RUN.distances()} | TABLES,
    "scores": {"scores.npy": -RUN.distances()} | TABLES,
    "re-ranking's inputs": {"q_g_dist.npy": RUN.distances(), "q_q_dist.npy": np.eye(COUNT)} | TABLES,
    "a matrix and one table": {"dist.npy": RUN.distances(), "labels.csv": labels(BOTH)},
    "all pairs": {
        "dist.npy": naive.distances(MIXED.features, MIXED.features),
        "meta.csv": labels(MIXED) | {"split": SPLIT[SHUFFLE]},
    },
    "num_query": {"all.npz": {"feats": BOTH.features, "num_query": COUNT} | labels(BOTH)},
    "num_query in MATLAB, D x N": {
        "all.mat": {"feats": BOTH.features.T, "num_query": float(COUNT)} | labels(BOTH)
    },
    "num_query as text": {
        "feats.npy": BOTH.features,
        "labels.csv": labels(BOTH),
        "num_query.txt": f"{COUNT}\n",
    },
    "num_query in the config": {
        "feats.npy": BOTH.features,
        "list.txt": BOTH.columns["image"],
        "../reid-audit.toml": f"[paths]\nnum-query = {COUNT}\n",
    },
    "joined features, two tables": {"test_features.npy": BOTH.features} | TABLES,
    "two arrays, one table": FEATURES | {"test.csv": labels(BOTH) | {"split": SPLIT}},
    "split column": {
        "embeddings.npy": MIXED.features,
        "my data.csv": labels(MIXED) | {"split": SPLIT[SHUFFLE]},
    },
    "split array": {"all.npz": {"features": MIXED.features, "split": SPLIT[SHUFFLE]} | labels(MIXED)},
    "flags as arrays": {"all.npz": {"features": MIXED.features, "is_query": SHUFFLE < COUNT} | labels(MIXED)},
    "flags, with train rows that have no features": {
        "embeddings.npy": BOTH.features,
        "df.csv": {
            "label": [91, 92, *BOTH.columns["id"]],
            "camera": [1, 2, *BOTH.columns["camera"]],
            "split": ["train", "train", *["validation"] * len(SPLIT)],
            "is_query": ["", "", *(SPLIT == "query")],
            "is_gallery": ["", "", *(SPLIT == "gallery")],
        },
    },
    "sides in the paths": {
        "features.npy": MIXED.features,
        "paths.txt": [
            f"D:\\data\\{side}\\{name}"
            for side, name in zip(SPLIT[SHUFFLE], MIXED.columns["image"], strict=True)
        ],
    },
    "lists of rows": FEATURES
    | {
        "split.npz": labels(MIXED)
        | dict(zip(("query_idx", "gallery_idx"), np.split(np.argsort(SHUFFLE), [COUNT]), strict=True))
    },
    "features in another order, with their names": {
        "features.npy": MIXED.features,
        "names.txt": MIXED.columns["image"],
    }
    | LISTS,
    "a dict by image name": {"features.pkl": by_name(MIXED)} | LISTS,
    "a dict per side": {"query.pkl": by_name(Q), "gallery.pkl": by_name(G)},
    "ids looked up by name": FEATURES
    | {
        "query.txt": [f"{row}.png" for row in range(COUNT)],
        "gallery.txt": [f"{row}.png" for row in range(COUNT, len(SPLIT))],
        "annotations.csv": labels(MIXED) | {"file": [f"{row}.png" for row in SHUFFLE]},
    },
    "one npy per image": vectors("query", Q) | vectors("gallery", G),
    "one npy per image, with lists": vectors("features", BOTH) | LISTS,
    "one npy per image, loose": vectors(".", BOTH) | LISTS,
    "Market's folders": FEATURES | MARKET_FOLDERS,
    "Market's folders, junk skipped": FEATURES
    | MARKET_FOLDERS
    | pictures(["bounding_box_test/-1_c1s1_000001_00.jpg"]),
    "Market's folders, joined features": {"features.npy": BOTH.features} | MARKET_FOLDERS,
    "a folder per identity": FEATURES
    | pictures(
        f"{name}/{image[:4]}/{image}" for name, side in RUN.sides.items() for image in side.columns["image"]
    ),
    "a folder per camera and identity": FEATURES
    | {f"{name}.txt": in_folders(side, name + "/cam{camera}/{id:04}") for name, side in RUN.sides.items()},
    "labels and features in one table": {
        "data.csv": numbered(MIXED) | labels(MIXED) | {"split": SPLIT[SHUFFLE]}
    },
    "labels and features in a table per side": per_side(
        "{}.tsv", lambda side: labels(side) | numbered(side, "{}")
    ),
    "features under an index of names": per_side(
        "{}_features.csv", lambda side: {"": side.columns["image"]} | numbered(side, "{}")
    ),
    "numbered attributes beside features": FEATURES
    | per_side("{}.csv", lambda side: labels(side) | {str(at): side.columns["id"] % 2 for at in range(9)}),
    "a dict for each image": per_side(
        "{}.pkl",
        lambda side: [
            {"feature": row, "pid": int(who), "cid": int(camera)}
            for row, who, camera in zip(side.features, *labels(side).values(), strict=True)
        ],
    ),
    "a dict by name without extension": per_side(
        "{}.pkl", lambda side: {name[:-4]: row for name, row in by_name(side).items()}
    ),
    "ids per side, cameras in one": keyed("{}_{}.npy", parts=("feat", "pids"))
    | {"camids.npy": BOTH.columns["camera"]},
    "cameras as cam_idx, clothes as cid": FEATURES
    | per_side(
        "{}.csv",
        lambda side: (
            dict(zip(("pid", "cam_idx"), labels(side).values(), strict=True)) | {"cid": side.columns["id"]}
        ),
    ),
    "cameras as pandas writes a vector": keyed("{}_{}.npy", parts=("feat", "pids"))
    | per_side("{}_cams.csv", lambda side: {"": range(len(side.features)), "0": side.columns["camera"]}),
    "labels on one line": FEATURES
    | {name: array[None] for name, array in keyed("{}_{}.csv", parts=("", "ids", "cams")).items()},
    "listings with Thumbs.db": FEATURES
    | per_side("{}.txt", lambda side: [*side.columns["image"], "Thumbs.db"]),
    "sides in a role column": {
        "features.npy": MIXED.features,
        "meta.csv": labels(MIXED) | {"role": SPLIT[SHUFFLE]},
    },
    "roles within the test split": {
        "features.npy": BOTH.features,
        "meta.csv": {
            "id": [91, *BOTH.columns["id"]],
            "camera": [1, *BOTH.columns["camera"]],
            "split": ["train", *["test"] * len(SPLIT)],
            "type": ["", *SPLIT],
        },
    },
    "a query column": {
        "features.npy": MIXED.features,
        "meta.csv": labels(MIXED) | {"query": SHUFFLE < COUNT},
    },
    "len_query": {"all.npz": {"feats": BOTH.features, "len_query": COUNT} | labels(BOTH)},
    "the user's headers": FEATURES
    | {
        f"{name}.csv": {"Tier": side.columns["id"], "Falle": side.columns["camera"]}
        for name, side in RUN.sides.items()
    }
    | {"../pyproject.toml": '[tool.reid-audit.columns]\nid = "Tier"\ncamera = "Falle"\n'},
}
