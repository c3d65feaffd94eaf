"""Derives reid_audit/catalog/hashes.py from the official lists, which are not shipped.

    python scripts/derive_benchmark_hashes.py DATA > hashes.py
    mv hashes.py reid_audit/catalog/hashes.py

DATA holds these files, which belong to the authors named:

- market-osnet/{query,gallery}.txt, the names in query/ and bounding_box_test/ (Zheng et al.)
- lists/msmt17/list_{query,gallery}.txt (Wei et al.)
- lists/veri776/name_{query,test}.txt (Liu et al.)
- lists/cuhk03-np/cuhk03_new_protocol_config_{detected,labeled}.mat (Zhong et al.)
- lists/sysu-mm01/{rand_perm_cam,test_id}.mat (Wu et al.)
- lists/msls-val/mapillary{cph,sf}_imageNames_{query,index}.txt and msls_val_pIdx.npy (Warburg et al.)
- lists/pitts30k/pitts30k_test.npz and lists/tokyo247/tokyo247.npz (as distributed with QVPR/Patch-NetVLAD)

Without the files of SYSU-MM01 or Tokyo 24/7, their shipped hashes stay.
"""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from reid_audit.catalog.benchmarks import BENCHMARKS
from reid_audit.catalog.hashes import HASHES
from reid_audit.catalog.hashing import (
    IdentityHashes,
    SplitHashes,
    location_marks,
    matches_hash,
    matching_pairs,
    name_marks,
)
from reid_audit.formats.arrays import read_arrays
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.names import labels_from_names
from reid_audit.model.places import Places
from reid_audit.support.arrays import Ints
from reid_audit.tasks.fingerprint import digest

MARKS = 24
TOKYO = "lists/tokyo247/tokyo247.npz"
# An identity's profile is a landmark only if chance is unlikely to give another set the same one.
LANDMARK_CAMERAS = 4
HEADER = '''"""Hashes of the official splits. Written by scripts/derive_benchmark_hashes.py; do not edit."""

from reid_audit.catalog.hashing import SplitHashes

HASHES = {'''


def official_splits(data: Path) -> dict[str, Experiment]:
    lists = data / "lists"
    return {
        "market1501": _named(*(_lines(data / f"market-osnet/{side}.txt") for side in ("query", "gallery"))),
        "msmt17": _named(*(_lines(lists / f"msmt17/list_{side}.txt") for side in ("query", "gallery"))),
        "veri776": _named(*(_lines(lists / f"veri776/name_{side}.txt") for side in ("query", "test"))),
        **{
            f"cuhk03-np-{variant}": _cuhk03(lists / f"cuhk03-np/cuhk03_new_protocol_config_{variant}.mat")
            for variant in ("detected", "labeled")
        },
        **{
            f"sysu-mm01-{search}{suffix}": _sysu(lists / "sysu-mm01", cameras, shots)
            for search, cameras in (("all", (1, 2, 4, 5)), ("indoor", (1, 2)))
            for suffix, shots in (("", 1), ("-multi-shot", 10))
            if (lists / "sysu-mm01").exists()
        },
        "msls-val": _msls(lists / "msls-val"),
        "pitts30k": _positions(lists / "pitts30k/pitts30k_test.npz"),
        "nordland": _route("frame", np.arange(0, 27_592, 10), np.arange(27_592)),
        "nordland-patch-netvlad": _route("frame", np.arange(27_592), np.arange(27_592)),
        "nordland-seqnet": _route("easting", np.arange(15_100, 18_100), np.arange(15_100, 18_100)),
        "sped": _route("frame", np.arange(607), np.arange(607)),
        **({"tokyo247": _positions(data / TOKYO)} if (data / TOKYO).exists() else {}),
    }


def hashes_of(experiment: Experiment, tolerance: float | None) -> SplitHashes:
    names = _hexadecimal(np.unique(name_marks(experiment))[:MARKS])
    if experiment.places is not None:
        query, gallery = matching_pairs(experiment, tolerance)
        landmarks = _hexadecimal(np.unique(location_marks(experiment))[:MARKS])
        return SplitHashes(
            matches=matches_hash(query, gallery), pairs=len(query), names=names, landmarks=landmarks
        )
    hashes, ids, cameras = IdentityHashes(experiment), experiment.codes("id"), experiment.codes("camera")
    first_digits = np.array([int(name[0]) for name in cameras.names])
    one_digit = hashes.cameras(first_digits[cameras.query], first_digits[cameras.gallery])
    asked, locations = hashes.queries_per_id > 0, ""
    if experiment.has("location"):
        locations = hashes.cameras(experiment.codes("location").query, experiment.codes("location").gallery)
    seen_by = np.bincount(np.unique(np.column_stack([ids.query, cameras.query]), axis=0)[:, 0])
    widely_seen = np.flatnonzero(seen_by >= LANDMARK_CAMERAS)
    largest = widely_seen[np.argsort(-hashes.gallery_per_id[widely_seen], kind="stable")]
    return SplitHashes(
        ids=hashes.ids,
        cameras=hashes.cameras(cameras.query, cameras.gallery),
        one_digit_cameras=one_digit if len(cameras.names) > 9 else "",
        locations=locations,
        query=hashes.query,
        gallery=hashes.gallery,
        matched=digest(hashes.gallery_per_id[asked]),
        merged=digest((hashes.gallery_per_id + hashes.queries_per_id)[asked]),
        largest=hashes.largest,
        names=names,
        landmarks=_hexadecimal(hashes.landmarks[largest[:MARKS]]),
    )


def module_text(data: Path) -> str:
    lines = [HEADER]
    tolerances = {split.name: split.tolerance for split in BENCHMARKS}
    derived = {name: hashes_of(each, tolerances[name]) for name, each in official_splits(data).items()}
    if absent := [name for name in HASHES if name not in derived]:
        print(f"The lists of {', '.join(absent)} are absent, so their hashes stay.", file=sys.stderr)
    for name, hashes in (HASHES | derived).items():
        lines.append(f'    "{name}": SplitHashes(')
        for field, value in asdict(hashes).items():
            if value:
                lines.append(f"        {field}={_literal(value)},")
        lines.append("    ),")
    return "\n".join([*lines, "}", ""])


def _literal(value: str | int) -> str:
    if isinstance(value, int):
        return str(value)
    return "\n        ".join(f'"{value[start : start + 64]}"' for start in range(0, len(value), 64))


def _hexadecimal(marks: Ints) -> str:
    return marks.astype(">u4").tobytes().hex()


def _lines(path: Path) -> list[str]:
    return [line.split()[0] for line in path.read_text(encoding="utf-8").splitlines()]


def _named(*sides: Sequence[str]) -> Experiment:
    def side(names: Sequence[str]) -> Side:
        labels = labels_from_names(as_texts(names))
        assert labels is not None
        return Side({"image": as_texts(names), **labels.columns})

    return Experiment(side(sides[0]), side(sides[1]))


def _cuhk03(path: Path) -> Experiment:
    split = loadmat(path, squeeze_me=True)
    columns = {"image": split["filelist"], "id": split["labels"], "camera": split["camId"]}
    query, gallery = (
        Side({name: as_texts(cells[split[rows] - 1]) for name, cells in columns.items()})
        for rows in ("query_idx", "gallery_idx")
    )
    return Experiment(query, gallery)


def _sysu(folder: Path, gallery_cameras: Sequence[int], shots: int) -> Experiment:
    """Every trial draws other images, but equally many of each identity and camera."""
    people = loadmat(folder / "test_id.mat")["id"].ravel().tolist()
    orders = [each.ravel() for each in loadmat(folder / "rand_perm_cam.mat")["rand_perm_cam"].ravel()]

    def side(cameras: Sequence[int], most: int | None) -> Side:
        rows = [
            (person, camera)
            for camera in cameras
            for person in people
            for _ in orders[camera - 1][person - 1][:1, :most].ravel()
        ]
        ids, seen_by = np.array(rows).T
        columns = {"id": ids, "camera": seen_by, "location": np.where(seen_by == 3, 2, seen_by)}
        return Side({name: as_texts(cells) for name, cells in columns.items()})

    return Experiment(side((3, 6), None), side(gallery_cameras, shots))


def _msls(folder: Path) -> Experiment:
    query, gallery = (
        Side(
            {
                "image": as_texts(
                    [name for city in ("cph", "sf") for name in _lines(folder / file.format(city))]
                )
            }
        )
        for file in ("mapillary{}_imageNames_query.txt", "mapillary{}_imageNames_index.txt")
    )
    # The file is a pickle, which this reader takes apart without running it.
    (matches,) = read_arrays(folder / "msls_val_pIdx.npy").values()
    askers = np.repeat(np.arange(len(matches)), [len(rows) for rows in matches])
    return Experiment(query, gallery, places=Places("lists", listed=(askers, np.concatenate(list(matches)))))


def _route(column: str, *frames: Ints) -> Experiment:
    """A split whose ground truth follows from its frame numbers. seqNet gives those as eastings."""
    tables = [{column: as_texts(each), "northing": as_texts(0 * each)} for each in frames]
    return Experiment(Side(tables[0]), Side(tables[1]), places=Places("frames"))


def _positions(path: Path) -> Experiment:
    with np.load(path) as split:
        query, gallery = (
            Side({"easting": as_texts(split[name][:, 0]), "northing": as_texts(split[name][:, 1])})
            for name in ("utmQ", "utmDb")
        )
    return Experiment(query, gallery, places=Places("radius"))


if __name__ == "__main__":
    sys.stdout.write(module_text(Path(sys.argv[1])))
