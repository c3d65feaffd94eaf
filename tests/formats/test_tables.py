import csv
import datetime
import io
import random
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import canonical_column
from reid_audit.formats.tables.label_tables import read_table
from reid_audit.formats.text import read_text

CLEAN = "image,id,camera\nq/a 1.jpg,猫,1\nq/b.jpg,,2\nq/c.jpg,NA,1e5\n"
COLUMNS = {"image": ["q/a 1.jpg", "q/b.jpg", "q/c.jpg"], "id": ["猫", "", "NA"], "camera": ["1", "2", "1e5"]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="query.csv", **renames):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return {column: cells.tolist() for column, cells in read_table(path, renames).items()}

    return read


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("name", ["query.csv", "query.txt"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Query images, March\n\n" + CLEAN.replace(",", ";"),
        "Camera,,\nDate,2024-01-02,\n,,\n" + CLEAN,
        "# image, id, camera\n" + CLEAN.replace("q/b", "# checked, twice, by hand\nq/b") + "#end\n",
        "# " + CLEAN,
        "2024\nLabels of query_features.npy\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("image,id,camera", "File Name,PID,Cam-ID"),
        CLEAN.replace("camera\n", "camera\n-,-,(number)\n") + "Total,,3\n",
        "".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(CLEAN.splitlines(True))),
        "".join(f",{line}" for line in CLEAN.splitlines(True)),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    ],
)
def test_tables_as_people_save_them(read, text, name):
    assert read(text, name) == COLUMNS


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("q.txt", "my cat.jpg\n\nb 2.PNG\n", {"image": ["my cat.jpg", "b 2.PNG"]}),
        ("q.txt", "Li, A.jpg\nNg, B.jpg\n", {"image": ["Li, A.jpg", "Ng, B.jpg"]}),
        ("q.txt", "Dan 1\nDan 2\n", {"image": ["Dan 1", "Dan 2"]}),
        ("q.txt", "Query image list\n# note\na.jpg\nb.jpg\n", {"image": ["a.jpg", "b.jpg"]}),
        ("q.txt", "file name\na.jpg\nb c.jpg\n", {"image": ["a.jpg", "b c.jpg"]}),
        (
            "q.lst",
            "a b.jpg 7\nc.jpg\nd.jpg  -1\n",
            {"image": ["a b.jpg", "c.jpg", "d.jpg"], "id": ["7", "", "-1"]},
        ),
        ("q.list", "a\\b.jpg 7 2\n", {"image": ["a/b.jpg"], "id": ["7"], "camera": ["2"]}),
        ("q.txt", "a.jpg\tDan B\nb.jpg\tEve\n", {"image": ["a.jpg", "b.jpg"], "id": ["Dan B", "Eve"]}),
        ("q.txt", "0001_c1s1_000001_00 5\n", {"image": ["0001_c1s1_000001_00"], "id": ["5"]}),
        ("q.txt", "0000017 4\n0000018 4\n", {"image": ["0000017", "0000018"], "id": ["4", "4"]}),
        (
            "q.txt",
            "path pid\na b.jpg 1\nc.jpg 2\nd.jpg 2\n",
            {"image": ["a b.jpg", "c.jpg", "d.jpg"], "id": list("122")},
        ),
        ("q.txt", "camid pid\n1 5\n2 6\n", {"camera": ["1", "2"], "id": ["5", "6"]}),
        ("q.txt", "# camid pid\n1 5\n# a remark\n2 6\n", {"camera": ["1", "2"], "id": ["5", "6"]}),
        ("q.txt", "car\nperson\nvan\n", {"image": ["car", "person", "van"]}),
        ("q.csv", '3\n""\n4\n', {"id": ["3", "", "4"]}),
        ("q.txt", "3\n-1\n3\n", {"id": ["3", "-1", "3"]}),
        ("q.csv", "0001,q/a.jpg\n,q/b.jpg\n", {"id": ["0001", ""], "image": ["q/a.jpg", "q/b.jpg"]}),
        ("q.csv", "a.jpg,\nb.jpg,\nc.jpg,4\n", {"image": ["a.jpg", "b.jpg", "c.jpg"], "id": ["", "", "4"]}),
        ("q.csv", ",0\n0,a.jpg\n1,b.jpg\n", {"image": ["a.jpg", "b.jpg"]}),
        ("q.csv", 'id\n1\n""\n\n2\n""\n\n', {"id": ["1", "", "", "2", ""]}),
        ("q.csv", "id\n\n1\n\n2\n\n", {"id": ["1", "2"]}),
        ("q.csv", "id\nDan B\nEve C\n", {"id": ["Dan B", "Eve C"]}),
        ("q.csv", "id,cam\n#12,1\n#13,2\n", {"id": ["#12", "#13"], "camera": ["1", "2"]}),
        (
            "q.csv",
            "id;Light Level\nDan;night\nEve;0,5\n",
            {"id": ["Dan", "Eve"], "light_level": ["night", "0,5"]},
        ),
        ("q.csv", "foto,wer\na.jpg,Dan\n", {"image": ["a.jpg"], "wer": ["Dan"]}),
    ],
)
def test_lists_and_headerless_files(read, name, text, expected):
    assert read(text, name) == expected


@pytest.mark.parametrize(
    ("text", "part", "expected"),
    [
        ("id,identity\n0,Dan\n1,Dan\n", "id", ["Dan", "Dan"]),
        ("label,pid\n0,17\n0,17\n1,5\n", "id", ["17", "17", "5"]),
        ("pid,label\n,4\n,4\n", "id", ["4", "4"]),
        ("file_name,path\na.jpg,x/a.jpg\n", "image", ["x/a.jpg"]),
        ("FileName,Path\na.jpg,/Good/Dan\n", "image", ["Good/Dan/a.jpg"]),
        ("folder,file\nx\\y\\,a.jpg\n,b.jpg\n", "image", ["x/y/a.jpg", "b.jpg"]),
        ("folder,file\nx,x/a.jpg\n", "image", ["x/a.jpg"]),
        ("date,time\n2024:01:02,9:30\n2024:01:03,\n", "time", ["2024:01:02 9:30", "2024:01:03"]),
        ("date,timestamp\n2024-01-02,2024-01-02 09:30\n", "time", ["2024-01-02 09:30"]),
    ],
)
def test_two_columns_for_one_part_when_it_is_plain(read, text, part, expected):
    assert read(text)[part] == expected


def test_a_folder_that_exists_stays_absolute(read, tmp_path):
    assert read(f"folder,file\n{tmp_path},a.jpg\n")["image"] == [f"{tmp_path.as_posix()}/a.jpg"]


def test_renames_win(read):
    assert read("id,Wer ist es\n1,Dan\n1,Eve\n", id="wer ist es") == {
        "id": ["Dan", "Eve"],
        "other_id": ["1", "1"],
    }
    assert read("pid,label\n1,a\n1,b\n", id="label") == {"id": ["a", "b"], "pid": ["1", "1"]}
    assert read("id,label\n1,a\n", id="who") == {"other_id": ["1"], "label": ["a"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("pid,label\n1,a\n1,b\n", r"'pid' and 'label'.*\[columns\]"),
        ("path,file\na.jpg,b.jpg\n", r"'path' and 'file'.*\[columns\]"),
        ("time,date\n17,2024-01-02\n", r"'time' and 'date'"),
        ('id,note\n1,"a\nb"\n2,x,y\n', "line 4 .* 2 columns, but 3"),
        ("image,id\na.jpg\n", "line 2 .* 2 columns, but 1"),
        ("\nid,camera,ID\n1,2,3\n", "line 2 has the header 'id' twice"),
        ('id,camera\n1,"2\n3,4\n', "line 2 opens a quotation"),
        ('id,camera\n"1,2\n3",4\n', "runs over several lines"),
        ("id,cam\n#12,1\n#N/A,2\n", "spreadsheet error #N/A"),
        ("1,2\n3,4\n", "no known header"),
        ("image,id\n", "no rows"),
        ("", "no rows"),
        ("Dan,1\nEve,2\n", "no known header"),
        pytest.param("a," * 100_001, "limit of 200,000 characters", id="long line"),
        ("id\nZoë\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("id\n1\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_messages_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_missing_and_oversized_files(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a regular file"):
        read_text(tmp_path)
    (tmp_path / "large.csv").write_bytes(b"1" * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(tmp_path / "large.csv", max_megabytes=1)


def test_workbooks(read):
    rows = [
        ["Sightings"],
        [],
        ["ID", "Date"],
        [7.0, datetime.date(2024, 1, 2)],
        [None, datetime.datetime(2024, 1, 3)],
    ]
    assert read(workbook(notes=[["Collected in spring"]], data=rows), "q.xlsx") == {
        "id": ["7", ""],
        "time": ["2024-01-02", "2024-01-03T00:00:00"],
    }
    with pytest.raises(InputError, match="'query' and 'gallery'"):
        read(workbook(query=rows, gallery=rows), "q.xlsx")


def test_headers():
    headers = [
        "person_id",
        " Vehicle ID",
        "DateTaken",
        "sequence_key",
        "Easting (m)",
        "isQuery",
        "x",
        "image_id",
    ]
    assert list(map(canonical_column, headers)) == [
        "id",
        "id",
        "time",
        "sequence",
        "easting",
        "is_query",
        None,
        None,
    ]


@given(
    ids=st.lists(st.text("ab猫 ,;\t\"'#|1-", max_size=6).map(str.strip), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, ids, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(f"{row}.jpg", identity) for row, identity in enumerate(ids)]
        csv.writer(file, delimiter=delimiter).writerows([("image", "id"), *rows])
    assert read_table(path)["id"].tolist() == ids


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", CLEAN.encode()),
        ("q.csv", b"# a\n,folder,file,date,time\n0,x,a.jpg,2024-01-02,9:30\n"),
        ("q.csv", b"1,a.jpg\n2,b.jpg\n"),
        ("q.txt", b"# path id\na b.jpg 1 2\nc.jpg 3 4\n"),
        ("q.txt", b"id cam\n1 2\n3 4\n"),
        ("q.xlsx", workbook(data=[["id"], [1]])),
    ],
    ids=range(6),
)
def test_damaged_files_give_a_table_or_a_message(read, name, content):
    generator = random.Random(0)
    for _ in range(300):
        damaged = bytearray(content[: generator.choice([None, generator.randrange(len(content))])])
        for _ in range(generator.randrange(4)):
            at = generator.randrange(len(damaged) + 1)
            damaged[at : at + generator.randrange(4)] = generator.choices(b'\n\n,;\t "#1a\xff', k=2)
        with suppress(InputError):
            assert len({len(cells) for cells in read(damaged, name).values()}) == 1


def test_benchmark_lists(reference_data):
    lists = reference_data / "lists"
    for path in [
        *lists.glob("veri776/name_*"),
        *lists.glob("msls-val/*.txt"),
        *reference_data.glob("market-osnet/*.txt"),
    ]:
        assert {k: v.tolist() for k, v in read_table(path).items()} == {"image": path.read_text().split()}
    msmt = read_table(lists / "msmt17/list_query.txt")
    assert (len(msmt["image"]), len(set(msmt["id"]))) == (11659, 3060)
    market = read_table(lists / "market1501/market1501_query.csv")
    assert (len(market["image"]), len(set(market["id"]))) == (3368, 750)
    macaques = read_table(lists / "macaques/MacaqueFaces_ImageInfo.csv")
    assert list(macaques) == ["image", "id", "time", "group", "category"]
    assert (len(macaques["id"]), len(set(macaques["id"]))) == (6280, 34)
    assert all(
        image.split("/")[1] == name for image, name in zip(macaques["image"], macaques["id"], strict=True)
    )
