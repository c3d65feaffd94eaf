"""Ranked lists from a two-stage method, in each of their forms, against a plain scorer."""

import numpy as np
import pytest
import scipy.io
from experiments import alarms
from routes import audited, notes, ranked, recalls, save_descriptors, two_passes

import reid_audit
from reid_audit import InputError

FRAMES, SIZE = np.arange(0, 80, 2), 80
QUERY, GALLERY = two_passes(FRAMES, SIZE)
MATCHES = np.abs(FRAMES[:, None] - np.arange(SIZE)) <= 2
# A second stage has put the best twenty in another order.
LISTS = np.random.default_rng(3).permuted(ranked(QUERY, GALLERY)[:, :20], axis=1)
EXPECTED = pytest.approx(recalls(LISTS, MATCHES))
POSITIVES = [np.flatnonzero(row) for row in MATCHES]
UTM = {
    f"{side}_utm": np.column_stack([4e5 + 10.5 * frames, np.full(len(frames), 5e6)])
    for side, frames in (("query", FRAMES), ("gallery", np.arange(SIZE)))
}
# Each file name occurs in two folders.
QUERY_NAMES = [f"winter/{frame // 40}/{frame % 40:03}.jpg" for frame in FRAMES]
GALLERY_NAMES = [f"summer/{frame // 40}/{frame % 40:03}.jpg" for frame in range(SIZE)]


@pytest.fixture
def folder(tmp_path):
    for name, points in UTM.items():
        np.save(tmp_path / f"{name}.npy", points)
    return tmp_path


def pairs(line, header=""):
    lines = (
        line.format(q=QUERY_NAMES[query], g=GALLERY_NAMES[row], score=1 - place / 100)
        for query, rows in enumerate(LISTS)
        for place, row in enumerate(rows)
    )
    return header + "\n".join(lines) + "\n"


TEXTS = {
    "kapture": pairs("/data/./{q}, /data/./{g}", "# kapture format: 1.0\n# query_image, map_image\n"),
    "kapture, out of order": "# kapture format: 1.1\n"
    + "\n".join(np.random.default_rng(0).permutation(pairs("{q}, {g}, {score}").splitlines())),
    "spaces": pairs("{q} {g}"),
    "a header and scores": pairs("{q},{g},{score}", "query,match,score\n"),
    "a title, and other columns": pairs("{score};day;{g};{q}", "Second stage\nScore;Light;Match;Query\n"),
    "tabs and Windows paths": pairs("C:/my data/{q}\tC:/my data/{g}").replace("/", "\\"),
    "a list on each line": "".join(
        ",".join([QUERY_NAMES[query], *(GALLERY_NAMES[row] for row in rows)]) + "\n"
        for query, rows in enumerate(LISTS)
    ),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_that_names_images_by_their_paths(text, folder):
    (folder / "query.txt").write_text("\n".join(QUERY_NAMES))
    (folder / "database.txt").write_text("\n".join(GALLERY_NAMES))
    (folder / "PatchNetVLAD_predictions.txt").write_text(text)
    report = reid_audit.audit(folder)
    assert (audited(report), alarms(report)) == (EXPECTED, {})


ARRAYS = {
    "rows": LISTS,
    "from 1": LISTS + 1,
    "by columns": LISTS.T,
    "padded": np.pad(LISTS, [(0, 0), (0, 3)], constant_values=-1),
}


@pytest.mark.parametrize("rows", ARRAYS.values(), ids=ARRAYS)
def test_an_array_of_gallery_rows(rows, folder):
    np.save(folder / "predictions.npy", rows)
    report = reid_audit.audit(folder)
    assert (audited(report), alarms(report)) == (EXPECTED, {})


def test_the_lists_are_scored_and_not_the_first_stage_beside_them(folder):
    save_descriptors(folder, QUERY, GALLERY)
    (folder / "predictions.txt").write_text("0 1 2")
    report = reid_audit.audit(folder)
    assert audited(report) != EXPECTED
    assert report.to_dict()["unused"] == ["predictions.txt"]
    np.savez(folder / "results.npz", preds=LISTS, recalls=[0.5, 0.7])
    report = reid_audit.audit(folder)
    assert audited(report) == EXPECTED
    assert "and not the descriptors" in notes(report)


def test_what_faiss_returns(folder):
    np.save(folder / "indices.npy", LISTS)
    np.save(folder / "distances.npy", np.sort(np.random.default_rng(0).random(LISTS.shape)))
    assert audited(reid_audit.audit(folder)) == EXPECTED


@pytest.mark.parametrize("truth", [UTM, {"positives": POSITIVES}], ids=["positions", "lists"])
def test_in_python_and_saved(truth, tmp_path):
    report = reid_audit.audit(predictions=LISTS.tolist(), **truth)
    saved = reid_audit.audit(reid_audit.save(tmp_path, predictions=LISTS, **truth))
    assert (audited(report), audited(saved), alarms(saved)) == (EXPECTED, EXPECTED, {})
    assert saved.audited.signature == report.audited.signature
    assert ",ranked-lists=yes," in report.audited.signature
    assert "rerank=" not in report.audited.signature


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (LISTS + len(FRAMES), "the gallery has 80 rows"),
        (LISTS[:-1], "lists for 39 queries"),
        (LISTS + 0.5, "not whole"),
        (LISTS.astype(str), "type"),
    ],
)
def test_lists_that_cannot_be_this_splits_are_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        reid_audit.audit(predictions=rows, **UTM)


def test_a_repeated_row_is_an_error():
    rows = LISTS.copy()
    rows[3, 1] = rows[3, 0]
    assert alarms(reid_audit.audit(predictions=rows, **UTM)) == {"predictions": "error"}


def test_two_arrays_of_lists_are_asked_about(folder):
    np.save(folder / "preds.npy", ranked(QUERY, GALLERY)[:, :20])
    np.save(folder / "reranked_preds.npy", LISTS)
    with pytest.raises(InputError, match="--predictions"):
        reid_audit.audit(folder)
    assert audited(reid_audit.audit(folder, predictions=folder / "reranked_preds.npy")) == EXPECTED


def test_lists_do_not_stand_beside_single_stage_figures_or_get_k_reciprocal_reranking(folder, tmp_path):
    lists, descriptors = {"predictions": LISTS} | UTM, {"qf": QUERY, "gf": GALLERY} | UTM
    assert reid_audit.compare(descriptors, lists).pairs[0].comparable is False
    assert reid_audit.compare(lists, lists).pairs[0].comparable is True
    split = reid_audit.audit(**lists).audited.signature.rpartition(",")[2]

    def beside_paper(run, line):
        protocol = f"truth=radius,radius=25,unmatched=zero,{split}"
        text = f'protocol = "{protocol}"\n{line}\n[metrics]\n"recall@1" = 50.0'
        (tmp_path / "paper.toml").write_text(text)
        pair = reid_audit.compare(run, tmp_path / "paper.toml").pairs[0]
        return pair.comparable, pair.rescored

    assert beside_paper(lists, "rerank = false") == (None, None)
    assert beside_paper(lists, "two-stage = true") == (True, None)
    assert beside_paper(descriptors, "two-stage = true") == (False, None)
    assert beside_paper(descriptors, "rerank = false") == (True, None)


@pytest.mark.parametrize("style", [{"fmt": "%d"}, {}])
def test_an_array_saved_as_text_has_no_column_of_queries(folder, style):
    np.savetxt(folder / "predictions.txt", LISTS, **style)
    assert audited(reid_audit.audit(folder)) == EXPECTED


def test_matlab_rows_that_touch_neither_end_are_questioned(folder):
    inner = np.stack([rows[(rows > 0) & (rows < SIZE - 1)][:10] for rows in LISTS])
    scipy.io.savemat(folder / "predictions.mat", {"predictions": inner + 1})
    with pytest.raises(InputError, match="from 0, or from 1"):
        reid_audit.audit(folder)
    assert audited(reid_audit.audit(folder, first_row="1")) == pytest.approx(recalls(inner, MATCHES))
