"""Label tables in JSON, Parquet and Feather, other encodings, and what spreadsheets do to labels."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from experiments import make_run

import reid_audit
from reid_audit.errors import InputError
from reid_audit.formats.arrays import read_matrix
from reid_audit.formats.tables import frames
from reid_audit.formats.tables.feature_tables import feature_table
from reid_audit.formats.tables.label_tables import holds_labels, read_table

LONG = 982000123456789001
COLUMNS = {
    "image": [f"行人{row}.jpg" for row in range(12)],
    "id": ["", *(str(LONG + row) for row in range(11))],
    "camera": [f"00{row % 3}" for row in range(12)],
}


def read(path, content=None, **options):
    if content is not None:
        path.write_text(content, "utf-8")
    return {name: cells.tolist() for name, cells in read_table(path, **options).items()}


def frame():
    ids = pd.array([int(cell) if cell else None for cell in COLUMNS["id"]], "Int64")
    return pd.DataFrame(COLUMNS | {"id": ids})


def records():
    return frame().to_dict("records")


WRITERS = {
    "records.json": lambda path: path.write_text(json.dumps(records(), indent=1)),
    "lists.json": lambda path: path.write_text(json.dumps(frame().to_dict("list"))),
    "values.json": lambda path: path.write_text(json.dumps([[*row.values()] for row in records()])),
    "split.json": lambda path: path.write_text(json.dumps(frame().to_dict("split"))),
    "index.json": lambda path: path.write_text(json.dumps(frame().to_dict("index"))),
    "by-image.json": lambda path: path.write_text(json.dumps(frame().set_index("image").to_dict("index"))),
    "sorted.json": lambda path: path.write_text(json.dumps(frame().rename(str).to_dict(), sort_keys=True)),
    "columns.json": lambda path: pd.DataFrame(COLUMNS, range(12, 0, -1)).to_json(path),
    "table.json": lambda path: pd.DataFrame(COLUMNS).to_json(path, orient="table", index=False),
    "lines.JSONL": lambda path: path.write_text("\n\n".join(map(json.dumps, records()))),
    "lines.json": lambda path: path.write_text("\n".join(map(json.dumps, records()))),
    "array.jsonl": lambda path: path.write_text(json.dumps(records(), indent=1)),
    "plain.parquet": lambda path: frame().to_parquet(path),
    "indexed.parquet": lambda path: frame().set_index("image").to_parquet(path),
    "categories.feather": lambda path: frame().astype({"camera": "category"}).to_feather(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_frames_keep_long_ids_and_leading_zeros(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name) == COLUMNS
    assert holds_labels(tmp_path / name)


@pytest.mark.parametrize(("suffix", "writer"), [("json", "to_json"), ("feather", "to_feather")])
def test_a_folder_with_such_labels_is_audited(tmp_path, suffix, writer):
    run = make_run()
    for name, side in ("query", run.query), ("gallery", run.gallery):
        np.save(tmp_path / f"{name}_features.npy", side.features)
        getattr(pd.DataFrame(side.columns), writer)(tmp_path / f"{name}.{suffix}")
    (tmp_path / "args.json").write_text('{"path": "runs/3", "label": "baseline"}')
    assert reid_audit.audit(tmp_path).audited.metrics["mAP"] == pytest.approx(run.naive()["mAP"])


def test_small_json_shapes(tmp_path):
    path = tmp_path / "a.json"
    assert read(path, "[3, 4.0, 3]") == {"id": ["3", "4", "3"]}
    assert read(path, '{"a.jpg": 1, "b.jpg": 2}') == {"image": ["a.jpg", "b.jpg"], "id": ["1", "2"]}
    assert read(path, '{"version": 1, "rows": [{"pid": 7, "camera": {"id": 2}, "meta": {"view": 3}}]}') == {
        "id": ["7"],
        "camera": ["2"],
        "meta.view": ["3"],
    }
    assert read(path, '[{"id": 1, "bbox": [1, 2, 3.5, 4]}]')["bbox"] == ["1, 2, 3.5, 4"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"mAP": 50, "id": "run"}', "does not hold a table"),
        ("a.json", '{"id": [1, 2], "camera": [1]}', "does not hold a table"),
        ("a.json", "[]", "no rows"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"id": 1}\n\n{"id": 2', "line 3 is not valid JSON"),
        ("a.parquet", "id\n1\n", "not a Parquet file"),
    ],
    ids=range(6),
)
def test_other_content_is_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, text)
    assert holds_labels(tmp_path / name) == name.endswith(".parquet")


def test_a_json_table_with_a_fault_is_not_taken_for_some_other_file(tmp_path):
    with pytest.raises(InputError, match="lost its last digits"):
        read(tmp_path / "data.json", '{"id": [9007199254740993.0, 7]}')
    assert holds_labels(tmp_path / "data.json")


def test_without_pyarrow_the_error_names_the_file_and_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"query\.feather.*reid-audit\[parquet\]"):
        read(tmp_path / "query.feather", "")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_text_in_another_encoding_is_read_only_when_that_is_given(tmp_path, encoding):
    path = tmp_path / "a.csv"
    pd.DataFrame(COLUMNS).to_csv(path, index=False, encoding=encoding)
    assert read(path, encoding=encoding) == COLUMNS
    with pytest.raises(InputError, match=r"a\.csv.*--encoding"):
        read(path)

    numbers = pd.DataFrame([[0.5] * 8] * 12, pd.Index(COLUMNS["image"], name="image"))
    numbers.to_csv(path, encoding=encoding)
    assert read_matrix(path, encoding).row_names == COLUMNS["image"]
    assert feature_table(path, {}, encoding).labels({})["image"].tolist() == COLUMNS["image"]
    with pytest.raises(InputError, match=r"a\.csv.*--encoding"):
        read_matrix(path)


@pytest.mark.parametrize("reader", [read_table, read_matrix])
@pytest.mark.parametrize("encoding", ["chinese-excel", "base64"])
def test_an_unknown_encoding(tmp_path, reader, encoding):
    (tmp_path / "a.csv").write_text("1\n2\n")
    with pytest.raises(InputError, match="not a known text encoding"):
        reader(tmp_path / "a.csv", encoding=encoding)


@pytest.mark.parametrize("part", ["id", "camera"])
@pytest.mark.parametrize(
    "cell", ["9.82000E+14", "9,82E+14", "1E+14", "1.2346e+05", "9.82000123456789e+17", "982000123456789000"]
)
def test_rounded_labels_are_refused(tmp_path, part, cell):
    with pytest.raises(InputError, match=f"the {part} .* lost its last digits"):
        read(tmp_path / "a.csv", f"image;{part}\na.jpg;7\nb.jpg;{cell}\n")


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("9.820001234567890000e+14", "982000123456789"),
        ("1,20E+01", "12"),
        ("1e+05", "100000"),
        ("12E45", "12E45"),
        ("9820001234567810", "9820001234567810"),
        ("1700000000123000000", "1700000000123000000"),
    ],
)
def test_labels_with_all_their_digits_are_kept(tmp_path, cell, label):
    assert read(tmp_path / "a.csv", f"image;id\na.jpg;{cell}\n")["id"] == [label]


@pytest.mark.parametrize(("dtype", "first"), [("float16", 4000), ("float32", 10**8), ("float64", LONG)])
def test_ids_that_a_float_array_rounded_are_refused(dtype, first):
    run = make_run()

    def audit_with_ids_from(start):
        arrays = {}
        for name, side in run.sides.items():
            arrays[f"{name}_features"] = side.features
            arrays[f"{name}_cameras"] = side.columns["camera"]
            arrays[f"{name}_ids"] = (np.asarray(side.columns["id"], np.int64) + start).astype(dtype)
        return reid_audit.audit(arrays)

    assert audit_with_ids_from(1000).audited.metrics["mAP"] == pytest.approx(run.naive()["mAP"])
    with pytest.raises(InputError, match=f"stored as {dtype}"):
        audit_with_ids_from(first)


def test_a_date_column_of_day_counts(tmp_path):
    assert read(tmp_path / "a.csv", "id,date\n1,45293\n2,\n")["time"] == ["2024-01-02", ""]
    assert read(tmp_path / "a.csv", "id,time\n1,45293\n")["time"] == ["45293"]


def read_sheet(folder, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(folder / "a.xlsx")
    return read(folder / "a.xlsx")


def test_merged_cells_give_their_value_to_each_row(tmp_path):
    rows = [["Sightings"], ["id", "camera"], [], [7, 1], [None, 2], [8, None], [None, 3], [9, 4], []]
    table = read_sheet(tmp_path, rows, ["A1:B1", "A2:A3", "B2:B3", "A4:A5", "B5:B6", "A8:A9", "B8:B9"])
    assert table == {"id": ["7", "7", "8", "", "9", "9"], "camera": ["1", "2", "2", "3", "4", "4"]}


def test_long_numbers_in_a_workbook(tmp_path):
    assert read_sheet(tmp_path, [["id"], [LONG // 1000], [str(LONG)]])["id"] == [str(LONG // 1000), str(LONG)]
    with pytest.raises(InputError, match="lost its last digits"):
        read_sheet(tmp_path, [["id"], [LONG]])


def test_uncomputed_formulas_matter_only_in_labels(tmp_path):
    assert read_sheet(tmp_path, [["id", "twice"], [1, "=A2*2"]])["id"] == ["1"]
    with pytest.raises(InputError, match="camera column holds formulas"):
        read_sheet(tmp_path, [["id", "camera"], [1, "=A2*2"]])


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        (",b.jpg,a.jpg\nq.jpg,0.5,1\np.jpg,-2,3\n", ["q.jpg", "p.jpg"], ["b.jpg", "a.jpg"]),
        ("Run 3\nquery;b;a\nq;0,5;1\np;-2;3\n", ["q", "p"], ["b", "a"]),
        (",b,a\n,-,(m)\nq,0.5,1,\np,-2,3,\nTotal,-1.5,4,\n", ["q", "p"], ["b", "a"]),
        ('"b" "a"\n"q" 0.5 1\n"p" -2 3\n', ["q", "p"], ["b", "a"]),
        ("# b.jpg a.jpg\n0.5 1\n-2 3\n", None, ["b.jpg", "a.jpg"]),
        (",1,0\n1,0.5,1\n0,-2,3\n", ["1", "0"], ["1", "0"]),
        (",0,1\n0,0.5,1\n1,-2,3\n", None, None),
    ],
)
def test_a_matrix_keeps_its_names(tmp_path, text, rows, columns):
    (tmp_path / "a.csv").write_text(text)
    matrix = read_matrix(tmp_path / "a.csv")
    assert (matrix.values.tolist(), *matrix[1:]) == ([[0.5, 1], [-2, 3]], rows, columns)
