import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from reid_audit.formats.tables.label_tables import read_table
from reid_audit.model.names import labels_from_names, natural_order, times_in_names


def texts(*cells):
    return np.array(cells, dtype=object)


@pytest.mark.parametrize(
    ("name", "grammar", "labels"),
    [
        ("0012_c3s1_000551_00.jpg", "Market-1501", ["12", "3"]),
        ("9_c9/-1_C10S1_000551_00.JPG.jpg", "Market-1501", ["-1", "10"]),
        ("D:\\x\\0000_c1s1_000551_00.npy", "Market-1501", ["0", "1"]),
        ("0005_c2_f0046985", "DukeMTMC-reID", ["5", "2"]),
        ("0007_c014_00012345_0.jpg", "VeRi-776", ["7", "14"]),
        ("0031/0031_008_12_0303noon_0019_2_ex.jpg", "MSMT17", ["31", "12"]),
        ("2_084_1_07.png", "CUHK03", ["2-84", "1"]),
        ("094_02_c11_015923.png", "LTCC", ["94", "11", "94-2"]),
        ("0065C1T0002F016.jpg", "MARS", ["65", "1"]),
        ("00-1C3T0002F016.jpg", "MARS", ["-1", "3"]),
        ("0001_c1_any thing.jpg", "Market-style", ["1", "1"]),
        ("17_c2.png", "Market-style", ["17", "2"]),
    ],
)
def test_grammars(name, grammar, labels):
    named = labels_from_names(texts(name))
    assert named.grammar == grammar
    assert [cells[0] for cells in named.columns.values()] == labels
    assert named.camera_is_per_identity == (grammar == "CUHK03")


@pytest.mark.parametrize(
    "name",
    [
        "IMG_2024_01.jpg",
        "20240102_130455_1.jpg",
        "001_002.jpg",
        "20240102_c1_7.jpg",
        "0001_c1_x/a.jpg",
        "1_cat.jpg",
        "",
    ],
)
def test_other_names_do_not_fit(name):
    assert labels_from_names(texts(name)) is None


def test_rows_that_do_not_fit_are_blank():
    regular = ["0001_c1s1_000001_00.jpg"] * 4
    named = labels_from_names(texts("", *regular, "a\nb", "0002_c2s1_000001_00 copy.jpg", ""))
    assert named.columns["id"].tolist() == ["", "1", "1", "1", "1", "", "2", ""]
    assert labels_from_names(texts(regular[0], "a.jpg", "b.jpg")) is None
    assert labels_from_names(texts()) is None


@given(st.lists(st.text("01_cs-./\\\n\r İ", max_size=12), max_size=5))
def test_every_name_gets_one_row(others):
    images = texts(*others, *["0003_c1_20240102_130455.jpg"] * 6)
    assert labels_from_names(images).columns["id"][len(others) :].tolist() == ["3"] * 6
    assert times_in_names(images)[len(others) :].tolist() == ["2024-01-02T13:04:55"] * 6


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_20240102_130455.jpg", "2024-01-02T13:04:55"),
        ("IMG20240102130455.jpg", "2024-01-02T13:04:55"),
        ("PXL_20240102_130455123.jpg", "2024-01-02T13:04:55.123"),
        ("2024-01-02 13.04.55.jpg", "2024-01-02T13:04:55"),
        ("a_20240102T130455Z_1.jpg", "2024-01-02T13:04:55Z"),
        ("20240102T130455Z-1.jpg", "2024-01-02T13:04:55Z"),
        ("2024-01-02T13-04-55+05-30.jpg", "2024-01-02T13:04:55+05:30"),
        ("2024-01-02T13-04-55-0500.jpg", "2024-01-02T13:04:55-05:00"),
        ("20240102-130455-0100.jpg", "2024-01-02T13:04:55"),
        ("20240102_130455_zebra.jpg", "2024-01-02T13:04:55"),
        ("20240102_130455/a.jpg", ""),
        ("20240102.jpg", ""),
        ("20240231_130455.jpg", ""),
        ("120240102_130455.jpg", ""),
    ],
)
def test_times_in_names(name, expected):
    assert times_in_names(texts("plain.jpg", name)).tolist() == ["", expected]


@pytest.mark.parametrize("counters", [range(1, 20), range(1200, 1500)])
def test_a_counter_after_a_date_is_not_a_time(counters):
    assert not times_in_names(texts(*[f"20240102_{count:06}.jpg" for count in counters])).any()


@given(st.lists(st.integers(0, 10**30)))
def test_natural_order_follows_the_numbers(numbers):
    assert [numbers[at] for at in natural_order([f"a{n}.jpg" for n in numbers])] == sorted(numbers)


def test_cuhk03_names_agree_with_the_official_labels(reference_data):
    official = loadmat(
        reference_data / "lists/cuhk03-np/cuhk03_new_protocol_config_labeled.mat", squeeze_me=True
    )
    columns = labels_from_names(official["filelist"]).columns
    assert columns["camera"].astype(int).tolist() == official["camId"].tolist()
    assert len(set(zip(columns["id"], official["labels"], strict=True))) == len(set(columns["id"])) == 1467


def test_market_and_msmt17_names_agree_with_the_official_labels(reference_data):
    columns = labels_from_names(read_table(reference_data / "market-osnet/gallery.txt")["image"]).columns
    for column, file, key in [("id", "testID", "testID"), ("camera", "testCam", "testCAM")]:
        official = loadmat(reference_data / f"lists/market1501/{file}.mat")[key]
        assert columns[column].astype(int).tolist() == official.ravel().tolist()
    msmt = read_table(reference_data / "lists/msmt17/list_query.txt")
    columns = labels_from_names(msmt["image"]).columns
    assert columns["id"].tolist() == msmt["id"].tolist()
    assert set(columns["camera"].astype(int)) == set(range(1, 16))
