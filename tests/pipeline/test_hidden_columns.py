"""Cameras, sides and ids that hide under other names are asked about, and each answer works."""

import re
import shlex

import numpy as np
import pytest
from experiments import alarms, make_run
from layouts import assert_right, refusal, write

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
def test_cameras_that_are_blank_in_many_rows_are_asked_about(blank, tmp_path):
    def cameras(is_kept):
        return tables(lambda side, ids, at: {"camera": np.where(is_kept[: len(at)], at.astype(str), blank)})

    rows = np.arange(len(IS_QUERY))
    assert "blank camera" in refusal(write(tmp_path, cameras(rows % 3 > 0)))
    assert reid_audit.audit(write(tmp_path, cameras(rows != 100))).passed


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
    columns = {"sex": ids % 2, "flank": rows % 2, "annotator": rows * 3 // len(rows) + (rows > 7)}
    columns |= {f"coin{at}": random.random(len(rows)) < at / 40 for at in range(1, 40)}
    assert not alarms(reid_audit.audit(features=side.features, meta=side.columns | columns))


@pytest.mark.parametrize("seed", range(6))
def test_a_camera_among_ten_identities_is_asked_about(seed):
    run = make_run(seed, people=10, queries=1, gallery=4, dimensions=16)
    for side in run.sides.values():
        side.columns["view"] = side.columns.pop("camera")
    with pytest.raises(reid_audit.InputError, match="camera=view"):
        run.audit()
