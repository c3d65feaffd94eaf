"""Cameras, sides and ids that hide under other names are asked about, and each answer works."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from experiments import alarms, make_run
from layouts import assert_right, refusal, report, write

import reid_audit

RUN = make_run(people=30)
EXPECTED, BOTH = RUN.naive(), RUN.query + RUN.gallery
FEATURES = {f"{name}_features.npy": side.features for name, side in RUN.sides.items()}
IS_QUERY = np.arange(len(BOTH.features)) < len(RUN.query.features)


def tables(columns):
    """`columns` is given a side's name, ids and cameras."""
    return FEATURES | {
        f"{name}.csv": {"id": side.columns["id"]} | columns(name, *side.columns.values())
        for name, side in RUN.sides.items()
    }


def names(pattern, side, ids, cameras):
    rows = enumerate(zip(ids, cameras, strict=True))
    return {"image": [pattern.format(side=side, row=row, id=who, camera=at) for row, (who, at) in rows]}


def one_set(rows=slice(None), **columns):
    table = {name: cells[rows] for name, cells in (BOTH.columns | columns).items()}
    return {"features.npy": BOTH.features[rows], "labels.csv": table}


SHUFFLE = np.random.default_rng(0).permutation(len(IS_QUERY))
HIDDEN = {
    "a header for each side": tables(lambda side, ids, at: {"view" if side == "query" else "sensor": at}),
    "arrays with the side glued on": {
        "dump.npz": {
            name[0] + part: array
            for name, side in RUN.sides.items()
            for part, array in zip(
                ("f", "pids", "views"), (side.features, *side.columns.values()), strict=True
            )
        }
    },
    "a dummy camera for each side": tables(lambda side, ids, at: {"camera": 0 * at + len(side), "view": at}),
    "a dummy camera for each image": tables(
        lambda side, ids, at: {"camera": [f"{side}{row}" for row in range(len(at))], "view": at}
    ),
    "in the file names": tables(lambda *side: names("p{id}-site{camera}-{side}{row}.jpg", *side)),
    "a value for each image name": tables(lambda *side: names("{side}{row}.jpg", *side))
    | {
        "where.txt": "".join(
            f"{name}{row}.jpg {camera}\n"
            for name, side in RUN.sides.items()
            for row, camera in enumerate(side.columns["camera"])
        )
    },
    "queries marked 1": one_set(partition=IS_QUERY.astype(int)),
    "queries marked false, shuffled": one_set(SHUFFLE, enrolled=~IS_QUERY),
    "q and g": one_set(SHUFFLE, part=np.where(IS_QUERY, "q", "g")),
    "a mask": one_set() | {"mask.npy": IS_QUERY},
    "classes as ids": tables(lambda side, ids, at: {"id": ids % 2, "camera": at, "animal": ids}),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_the_flag_in_the_question_gives_the_right_figures(name, tmp_path):
    question = refusal(write(tmp_path, HIDDEN[name]))
    flag = shlex.split(re.search(r"--column \S+(?=\. )", question)[0])
    assert assert_right(tmp_path, *flag, expected=EXPECTED)["unused"] in ([], ["camera"], ["id"])


@pytest.mark.parametrize("blank", ["", "unknown"])
def test_cameras_that_were_lost_on_one_side_are_asked_about(blank, tmp_path):
    def cameras(query, gallery):
        """Each side loses one camera in so many."""

        def columns(side, ids, at):
            is_kept = np.arange(len(at)) % (query if side == "query" else gallery) != 2
            return {"camera": np.where(is_kept, at.astype(str), blank)}

        return write(tmp_path, tables(columns))

    assert "gallery.csv: 33% of the matches have a blank camera" in refusal(cameras(1, 3))
    for folder in (lambda: cameras(1, 200), lambda: cameras(3, 3)):
        assert "blank camera" in str(report(folder())["checks"])


def test_minus_one_is_no_camera(tmp_path):
    files = tables(lambda side, ids, at: {"camera": at if side == "query" else 0 * at - 1})
    assert "it gives no cameras" in refusal(write(tmp_path, files))


def test_dates_in_file_names_are_not_cameras(tmp_path):
    files = tables(lambda *side: names("2020-01-0{camera}_{side}{row}.jpg", *side))
    assert reid_audit.audit(write(tmp_path, files)).passed


@pytest.mark.parametrize("people", [6, 15, 60])
def test_traits_and_chance_do_not_divide_one_set(people):
    side, random = make_run(people=people).gallery, np.random.default_rng(people)
    ids, rows = side.columns["id"], np.arange(len(side.features))
    columns = {
        "sex": ids % 2,
        "flank": rows % 2,
        "turn": rows % 3,
        "annotator": rows * 3 // len(rows) + (rows > 7),
    }
    columns |= {f"coin{at}": random.random(len(rows)) < at / 40 for at in range(1, 40)}
    assert not alarms(reid_audit.audit(features=side.features, meta=side.columns | columns))


@pytest.mark.parametrize("seed", range(6))
def test_a_camera_among_ten_identities_is_asked_about(seed):
    run = make_run(seed, people=10, queries=1, gallery=4, dimensions=16)
    for side in run.sides.values():
        side.columns["view"] = side.columns.pop("camera")
    with pytest.raises(reid_audit.InputError, match="camera=view"):
        run.audit()


def as_json(value):
    return json.dumps(value, default=lambda array: array.tolist())


def records(side):
    return [{"pid": int(who), "camid": int(at)} for who, at in zip(*side.columns.values(), strict=True)]


LISTS = {
    f"{name[0]}_{part}": cells for name, side in RUN.sides.items() for part, cells in side.columns.items()
}
IN_JSON = {
    "a list for each part": FEATURES | {"labels.json": as_json(LISTS)},
    "records for each side": FEATURES
    | {"split.json": as_json({"version": 1} | {name: records(side) for name, side in RUN.sides.items()})},
    "only the cameras": tables(lambda *side: {})
    | {"extra.json": as_json({key: cells for key, cells in LISTS.items() if "camera" in key})},
    "the number of queries": one_set()
    | {"meta.json": as_json({"model": "r50", "num_query": IS_QUERY.sum()})},
    "another split": tables(lambda side, ids, at: {"camera": at})
    | {"split_old.json": as_json({key: cells[:9] for key, cells in LISTS.items()})},
}


@pytest.mark.parametrize("name", IN_JSON)
def test_json_that_names_its_lists_is_read_as_a_bundle(name, tmp_path):
    assert_right(write(tmp_path, IN_JSON[name]), expected=EXPECTED)


def test_packed_bits_that_became_floats_are_asked_about():
    packed = {name[:-4]: np.packbits(each > 0, axis=1) for name, each in FEATURES.items()}
    floats = {name: each.astype(float) for name, each in packed.items()}
    with pytest.raises(reid_audit.InputError, match="packed bits"):
        RUN.audit(floats)
    assert RUN.audit(floats, metric="hamming").audited == RUN.audit(packed, metric="hamming").audited


def test_one_id_beside_junk_is_asked_about(tmp_path):
    files = tables(lambda side, ids, at: {"id": np.where(at == 1, -1, 0), "camera": at, "animal": ids})
    assert "--column id=animal" in refusal(write(tmp_path, files))


def test_a_data_frame_of_distances_is_aligned_by_its_names():
    run = make_run(people=30).with_names()
    frame = pd.DataFrame(run.distances(), *(side.columns["image"] for side in run.sides.values()))
    found = run.audit({"distances": frame.iloc[::-1, np.roll(np.arange(frame.shape[1]), 1)]})
    assert found.audited.metrics["mAP"] == pytest.approx(EXPECTED["mAP"])


def test_a_claim_as_powershell_writes_it(tmp_path):
    claim = json.dumps({"mAP": f"{100 * EXPECTED['mAP']:.2f} ± 0.4", "precision": 16}).encode("utf-16")
    assert reid_audit.audit(write(RUN.write(tmp_path), {"claim.json": claim})).claim.status == "confirmed"


def test_settings_in_json_do_not_divide_one_set(tmp_path):
    files = one_set() | {"train_args.json": '{"n_query": 15}'}
    assert report(write(tmp_path, files))["queries"]["total"] == len(IS_QUERY)


@pytest.mark.parametrize(("marks", "flag"), [([1, 0], "is_query=part"), (["q", "db"], "split=part")])
def test_places_whose_sides_are_in_an_unknown_column(marks, flag, tmp_path):
    easting = np.tile(500_000 + 20.0 * np.arange(40), 2)
    labels = {"easting": easting, "northing": np.full(80, 4e6), "part": np.repeat(marks, 40)}
    descriptors = np.tile(np.random.default_rng(0).standard_normal((40, 8)), (2, 1))
    descriptors += 0.3 * np.random.default_rng(1).standard_normal((80, 8))
    assert f"--column {flag}" in refusal(
        write(tmp_path, {"descriptors.npy": descriptors, "labels.csv": labels})
    )
    assert report(tmp_path, "--column", flag)["queries"]["total"] == 40
