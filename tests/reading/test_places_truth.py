"""Ground truth for places as toolboxes write it, against a plain scorer."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io
from experiments import alarms
from routes import audited, notes, ranked, recalls, save_descriptors, seen_at, two_passes

import reid_audit
from reid_audit import InputError

SIZE = 90
FRAMES = np.arange(SIZE)


def band(frames, reach, size=SIZE):
    return np.abs(np.asarray(frames)[:, None] - np.arange(size)) <= reach


def ragged(lists):
    return np.fromiter(lists, object)


def expected(frames, reach):
    return pytest.approx(recalls(ranked(*two_passes(frames, SIZE)), band(frames, reach)))


def folder_with(tmp_path, frames):
    save_descriptors(tmp_path, *two_passes(frames, SIZE))
    return tmp_path


def from_one(frames, reach):
    return [np.flatnonzero(row) + 1 for row in band(frames, reach)]


def zero_padded(lists):
    return np.stack([np.pad(row, (0, 5 - len(row))) for row in lists])


FROM_ONE = {
    "a cell array in a column": lambda lists: ragged(lists)[:, None],
    "a cell array in a row": lambda lists: ragged(lists)[None],
    "a rectangle padded with zeros": zero_padded,
    "doubles": lambda lists: zero_padded(lists).astype(float),
}


@pytest.mark.parametrize("form", FROM_ONE.values(), ids=FROM_ONE)
def test_matlab_lists_that_reach_the_last_row_count_from_one(form, tmp_path):
    scipy.io.savemat(tmp_path / "ground_truth.mat", {"gt": form(from_one(FRAMES, 1))})
    report = reid_audit.audit(folder_with(tmp_path, FRAMES))
    assert (audited(report), alarms(report)) == (expected(FRAMES, 1), {})
    assert "from 1" in notes(report)


def test_lists_from_one_in_a_numpy_file(tmp_path):
    np.save(tmp_path / "gt.npy", FRAMES[:, None] + 1)
    assert audited(reid_audit.audit(folder_with(tmp_path, FRAMES))) == expected(FRAMES, 0)


def test_a_band_that_is_cut_short_at_row_one_counts_from_one():
    query, gallery = two_passes(FRAMES[:60], SIZE)
    report = reid_audit.audit(qf=query, gf=gallery, positives=from_one(FRAMES[:60], 2))
    assert audited(report) == expected(FRAMES[:60], 2)


def test_matlab_lists_that_could_count_from_either_are_asked_about(tmp_path):
    frames = FRAMES[5:-5]
    scipy.io.savemat(tmp_path / "ground_truth.mat", {"gt": np.stack(from_one(frames, 1))})
    right = recalls(ranked(*two_passes(frames, SIZE)), band(frames, 1))["recall@1"]
    with pytest.raises(InputError, match=rf"from 1.*recall@1 {100 * right:.1f}.*--first-row 1"):
        reid_audit.audit(folder_with(tmp_path, frames))
    assert audited(reid_audit.audit(tmp_path, first_row=1)) == expected(frames, 1)
    shifted = recalls(ranked(*two_passes(frames, SIZE)), band(frames + 1, 1))
    assert audited(reid_audit.audit(tmp_path, first_row=0)) == pytest.approx(shifted)


@pytest.mark.parametrize("lists", [np.arange(SIZE)[:, None], band(FRAMES, 0)], ids=["rows", "mask"])
def test_a_matlab_file_that_counts_from_zero_is_not_shifted(lists, tmp_path):
    scipy.io.savemat(tmp_path / "ground_truth.mat", {"gt": lists})
    assert audited(reid_audit.audit(folder_with(tmp_path, FRAMES))) == expected(FRAMES, 0)


def test_a_band_may_overhang_the_gallery_and_other_lists_may_not():
    query, gallery = two_passes(FRAMES, SIZE)
    sides = {"query_features": query, "gallery_features": gallery}
    report = reid_audit.audit(**sides, positives=FRAMES[:, None] + np.arange(-2, 3))
    assert (audited(report), alarms(report)) == (expected(FRAMES, 2), {})
    assert "2 lists name rows past" in notes(report)
    with pytest.raises(InputError, match="row 179, but the gallery has 90"):
        reid_audit.audit(**sides, positives=2 * FRAMES[:, None] + np.arange(2))


def test_a_band_is_a_tolerance_and_another_is_measured_from_its_middle(tmp_path):
    frames = FRAMES[::3]
    query, gallery = two_passes(frames, SIZE)
    lists = [np.flatnonzero(row) for row in band(frames, 10)]
    reid_audit.save(tmp_path, query_features=query, gallery_features=gallery, positives=lists)
    report = reid_audit.audit(tmp_path)
    assert audited(report) == expected(frames, 10)
    assert ",tolerance=10," in report.audited.signature
    assert audited(reid_audit.audit(tmp_path, tolerance=1)) == expected(frames, 1)
    as_lists = reid_audit.audit(
        query_features=query, gallery_features=gallery, positives=lists, truth="lists"
    )
    assert as_lists.audited.signature.split("split=")[1] == report.audited.signature.split("split=")[1]


def test_three_views_of_each_place_are_no_band():
    query, gallery = two_passes(FRAMES[1::3], SIZE)
    report = reid_audit.audit(query_features=query, gallery_features=gallery, positives=FRAMES.reshape(-1, 3))
    assert "truth=lists" in report.audited.signature


@pytest.mark.parametrize("step", [(1, 0), (0, 1), (1, 1), (0, 2.4), (3, 4), (-1, 1)], ids=str)
def test_a_tolerance_counts_frames_however_the_coordinates_step(step, tmp_path):
    frames = FRAMES[::2]
    query, gallery = (np.round(each[:, None] * step + (700, 500), 1) for each in (frames, FRAMES))
    np.savez(tmp_path / "route.npz", utmQ=query, utmDb=gallery, posDistThr=10)
    assert audited(reid_audit.audit(folder_with(tmp_path, frames), tolerance=1)) == expected(frames, 1)


def test_a_threshold_on_diagonal_frames_is_signed_as_the_frames_that_it_reaches(tmp_path):
    query, gallery = two_passes(FRAMES, SIZE)
    diagonal = np.column_stack([FRAMES, FRAMES])
    arrays = {"query_features": query, "gallery_features": gallery, "query_utm": diagonal}
    arrays |= {"gallery_utm": diagonal, "threshold": 10}
    for report in (reid_audit.audit(**arrays), reid_audit.audit(reid_audit.save(tmp_path, **arrays))):
        assert audited(report) == expected(FRAMES, 7)
        assert ",tolerance=7," in report.audited.signature


def test_a_tolerance_beside_real_positions_counts_frames_and_not_metres():
    query, gallery = two_passes(FRAMES, SIZE)
    road = np.column_stack([4e5 + 8 * FRAMES, 5e6 + 30 * np.sin(FRAMES / 5)])
    sides = {"query_features": query, "gallery_features": gallery, "query_utm": road + 3, "gallery_utm": road}
    assert audited(reid_audit.audit(**sides, tolerance=2)) == expected(FRAMES, 2)


def test_row_numbers_are_no_frames_when_one_side_is_much_shorter():
    query, gallery = two_passes(FRAMES[::10], SIZE)
    with pytest.raises(InputError, match="frame column"):
        reid_audit.audit(query_features=query, gallery_features=gallery, tolerance=1)


@pytest.mark.parametrize("headers", ["x y z", "x z y", "X Y Z", "tx ty tz", "pos_x pos_y pos_z", "array"])
def test_poses_match_by_all_three_axes(headers, tmp_path):
    """A ramp passes over itself, so that two of the axes are not enough."""
    query, gallery = two_passes(FRAMES, SIZE)
    ramp = np.column_stack([9 * np.cos(FRAMES / 3), 9 * np.sin(FRAMES / 3), FRAMES / 3.1])
    for side, poses in (("query", ramp + 0.4), ("gallery", ramp)):
        if headers == "array":
            np.save(tmp_path / f"{side}_coords.npy", poses)
        else:
            pd.DataFrame(poses, columns=headers.split()).to_csv(tmp_path / f"{side}.csv", index=False)
    report = reid_audit.audit(folder_with(tmp_path, FRAMES), radius=4)
    matches = np.linalg.norm(ramp[:, None] + 0.4 - ramp, axis=2) <= 4
    assert (audited(report), alarms(report)) == (pytest.approx(recalls(ranked(query, gallery), matches)), {})


def test_seqnet_files_with_frames_beside_gps_and_with_an_unmatched_query(tmp_path):
    names = np.array([f"images-{frame:05}.png" for frame in FRAMES], dtype=object)[:, None]
    gps = np.stack([65.7 + FRAMES / 5000, 13.1 + FRAMES / 9000])
    frames = np.append(FRAMES[:-1], 500)
    structure = {"dbImageFns": names, "qImageFns": names, "posDistThr": 1, "gpsDb": gps, "gpsQ": gps}
    structure |= {"utmDb": FRAMES[None] + 15_100, "utmQ": frames[None] + 15_100, "numQueries": SIZE}
    with (tmp_path / "nordland_test_d-1_d2-1.db").open("wb") as file:
        scipy.io.savemat(file, {"dbStruct": structure})
    (tmp_path / "Thumbs.db").write_bytes(bytes(range(256)))
    query, gallery = seen_at(frames, 1.1, 1), seen_at(FRAMES, 0.5, 2)
    save_descriptors(tmp_path, query, gallery)
    report = reid_audit.audit(tmp_path)
    assert audited(report) == pytest.approx(recalls(ranked(query[:-1], gallery), band(FRAMES[:-1], 1)))
    assert "Thumbs.db" not in str(report.to_dict())


def test_a_declared_radius_wins_over_the_files_threshold():
    query, gallery = two_passes(FRAMES, SIZE)
    road = np.column_stack([4e5 + 10.5 * FRAMES, np.full(SIZE, 5e6)])
    sides = {"query_features": query, "gallery_features": gallery, "query_utm": road, "gallery_utm": road}
    assert audited(reid_audit.audit(**sides, threshold=5)) == expected(FRAMES, 0)
    assert audited(reid_audit.audit(**sides, threshold=5, protocol="vpr")) == expected(FRAMES, 2)


def test_two_columns_that_may_be_pairs_of_a_query_and_its_match_are_asked_about():
    query, gallery = two_passes(FRAMES[::-1], SIZE)
    with pytest.raises(InputError, match="may number the queries"):
        reid_audit.audit(qf=query, gf=gallery, positives=np.column_stack([FRAMES, FRAMES[::-1]]))


INNER = np.arange(5, SIZE - 5)


@pytest.mark.parametrize("reach", [0, 1])
def test_lists_that_touch_neither_end_are_questioned_only_if_they_fit_from_one(reach, tmp_path):
    query, gallery = seen_at(INNER, 0.7, 1, scale=1), seen_at(FRAMES, 0.3, 2, scale=1)
    right = pytest.approx(recalls(ranked(query, gallery), band(INNER, reach)))
    save_descriptors(tmp_path, query, gallery)
    np.save(tmp_path / "gt.npy", ragged(row - 1 for row in from_one(INNER, reach)))
    assert audited(reid_audit.audit(tmp_path)) == right
    np.save(tmp_path / "gt.npy", ragged(from_one(INNER, reach)))
    with pytest.raises(InputError, match="or from 1, which fits the scores better"):
        reid_audit.audit(tmp_path)
    assert audited(reid_audit.audit(tmp_path, first_row="1")) == right


@pytest.mark.parametrize("first", [0, 1])
def test_zeros_that_pad_lists_of_unequal_length_are_no_matches(first, tmp_path):
    matches = band(FRAMES, 0) | (band(FRAMES, 2) & (FRAMES[:, None] % 3 == 1))
    padded = zero_padded([np.flatnonzero(row) + first for row in matches])
    if first:
        scipy.io.savemat(tmp_path / "gt.mat", {"gt": padded})
    else:
        np.save(tmp_path / "gt.npy", padded)
    found = audited(reid_audit.audit(folder_with(tmp_path, FRAMES)))
    assert found == pytest.approx(recalls(ranked(*two_passes(FRAMES, SIZE)), matches))


@pytest.mark.parametrize("frames", [FRAMES[::3], np.roll(FRAMES, 20)], ids=["fewer queries", "equal halves"])
def test_one_array_with_the_queries_first_is_questioned(frames, tmp_path):
    np.save(tmp_path / "descriptors.npy", np.concatenate(two_passes(frames, SIZE)))
    np.save(tmp_path / "gt.npy", band(frames, 1))
    with pytest.raises(InputError, match="with the queries first") as raised:
        reid_audit.audit(tmp_path)
    assert f"num-query = {len(frames)} " in raised.value.remedy
    (tmp_path / "reid-audit.toml").write_text(f"[paths]\nnum-query = {len(frames)}")
    assert audited(reid_audit.audit(tmp_path)) == expected(frames, 1)


def test_equal_halves_are_read_with_the_database_first_and_a_note(tmp_path):
    np.save(tmp_path / "descriptors.npy", np.concatenate(two_passes(FRAMES, SIZE)[::-1]))
    np.save(tmp_path / "gt.npy", band(FRAMES, 1))
    report = reid_audit.audit(tmp_path)
    assert (audited(report), alarms(report)) == (expected(FRAMES, 1), {})
    assert f"num-query = {SIZE} " in notes(report)


def test_equal_halves_ask_when_the_claim_needs_the_queries_first(tmp_path):
    np.save(tmp_path / "descriptors.npy", np.concatenate(two_passes(FRAMES, SIZE)))
    np.save(tmp_path / "gt.npy", band(FRAMES, 1))
    right = recalls(ranked(*two_passes(FRAMES, SIZE)), band(FRAMES, 1))
    claim = {name: f"{100 * value:.2f}" for name, value in right.items()}
    with pytest.raises(InputError, match="cut into equal halves"):
        reid_audit.audit(tmp_path, claim=claim)
    (tmp_path / "reid-audit.toml").write_text(f"[paths]\nnum-query = {SIZE}\n")
    assert reid_audit.audit(tmp_path, claim=claim).claim.status == "confirmed"


def test_a_table_of_poses_gives_the_labels_under_any_name(tmp_path):
    descriptors = seen_at(FRAMES, 1.1, 1)
    np.save(tmp_path / "descriptors.npy", descriptors)
    pd.DataFrame({"tx": 2.5 * FRAMES, "ty": 0.01 * FRAMES**1.5}).to_csv(tmp_path / "poses.csv", index=False)
    others = ranked(descriptors, descriptors)[:, 1:]
    assert audited(reid_audit.audit(tmp_path, radius=3)) == pytest.approx(recalls(others, band(FRAMES, 1)))


WRITTEN_LISTS = {
    "ground_truth.json": json.dumps,
    "positives.json": lambda lists: json.dumps(dict(enumerate(lists)), sort_keys=True),
    "route_gt.json": lambda lists: json.dumps({"gt": list(enumerate(lists))[::-1]}),
    "ground_truth.csv": lambda lists: "".join(",".join(map(str, each)) + "\n" for each in lists),
    "route_gt.csv": lambda lists: pd.DataFrame({"positives": lists}).to_csv(),
    "gt.tsv": lambda lists: (
        "query\tmatch\n" + "".join(f"{query}\t{row}\n" for query, each in enumerate(lists) for row in each)
    ),
}


@pytest.mark.parametrize("name", WRITTEN_LISTS)
def test_lists_in_json_or_text(tmp_path, name):
    frames = np.random.default_rng(0).permutation(SIZE)
    lists = [np.flatnonzero(row).tolist() for row in band(frames, 2)]
    (tmp_path / name).write_text(WRITTEN_LISTS[name](lists))
    report = reid_audit.audit(folder_with(tmp_path, frames))
    assert (audited(report), list(report.unused)) == (expected(frames, 2), [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,4\n1,7\n2,9\n3,1\n", "may number the queries"),
        ("query,match\na.jpg,b.jpg\n", "by number"),
        ("query,first,last\n0,3,7\n", "by number"),
    ],
)
def test_written_lists_that_are_unclear_are_refused(tmp_path, text, cause):
    (tmp_path / "ground_truth.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        reid_audit.audit(folder_with(tmp_path, FRAMES))
