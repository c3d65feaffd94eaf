"""Pickles and torch files: what is read, what is refused, and that nothing runs."""

import argparse
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from checkout import FIXTURES
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from reid_audit.errors import InputError
from reid_audit.formats.arrays import read_arrays

FILES = FIXTURES / "formats"
MATRIX = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)
TENSOR_FILES = sorted([*FILES.glob("experiment-*"), *FILES.glob("layouts-*")])
CALLS = []


def harmless():
    CALLS.append("called")


class CallsHarmless:
    def __reduce__(self):
        return harmless, ()


@pytest.fixture(scope="module")
def through_pickle(tmp_path_factory):
    path = tmp_path_factory.mktemp("pickles") / "a.pkl"

    def read(value, protocol=4):
        path.write_bytes(value if isinstance(value, bytes) else pickle.dumps(value, protocol))
        return read_arrays(path)

    return read


@pytest.mark.parametrize("path", TENSOR_FILES, ids=lambda path: path.name)
def test_tensors_equal_what_torch_makes_of_them(path):
    stem = path.name.partition("-")[0]
    found = read_arrays(path)
    with np.load(FILES / f"{stem}.npz") as expected:
        assert sorted(found) == sorted(expected)
        for name in expected:
            assert_array_equal(found[name], expected[name], strict=True)


def test_lists_of_tensors_are_joined():
    found, expected = read_arrays(FILES / "lists.pt"), read_arrays(FILES / "experiment.npz")
    assert_array_equal(found["batches"], expected["gallery_f"], strict=True)
    assert_array_equal(found["rows"], expected["gallery_f"], strict=True)
    assert_array_equal(found["ids"], expected["query_label"], strict=True)
    assert_array_equal(found["uint16"], expected["query_label"].astype(np.uint16), strict=True)


@pytest.mark.parametrize("name", ["checkpoint.pth", "checkpoint-legacy.pth"])
def test_a_checkpoint_is_listed_and_only_its_objects_are_refused(name):
    names = list(read_arrays(FILES / name))
    assert {"epoch", "state_dict/1.running_mean", "optimizer/state/0/exp_avg", "args", "model"} <= set(names)
    found = read_arrays(FILES / name)
    assert found["epoch"] == 60
    for key, culprit in ("args", "argparse.Namespace"), ("model", "Sequential"):
        with pytest.raises(InputError, match=culprit):
            found[key]


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.integers(0, 5),
    st.randoms(),
)
def test_any_array_under_any_protocol(through_pickle, array, protocol, random):
    array = array.transpose(random.sample(range(array.ndim), array.ndim))
    expected = array.astype(array.dtype.newbyteorder("="))
    assert_array_equal(through_pickle(array, protocol)[""], expected, strict=True)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, 3),
        (np.float16(0.5), 0.5),
        ([1, -2, 2**40], [1, -2, 2**40]),
        ([np.int64(1), 2.5], [1.0, 2.5]),
        ((True, False), [True, False]),
        ([], []),
        (["a", np.str_("é"), np.str_(""), b"c", "x" * 2000], ["a", "é", "", "c", "x" * 2000]),
        (
            [PurePosixPath("/a/b.jpg"), PureWindowsPath(r"C:\a\b.jpg"), Path("c")],
            ["/a/b.jpg", "C:/a/b.jpg", "c"],
        ),
        (np.array([["a", "b"], ["c", "d"]], object).T, [["a", "c"], ["b", "d"]]),
        (MATRIX.tolist(), MATRIX.tolist()),
        (list(MATRIX), MATRIX.tolist()),
        (tuple(MATRIX), MATRIX.tolist()),
        ([MATRIX[:4], MATRIX[4:8], MATRIX[8:]], MATRIX.tolist()),
        ([row[None] for row in MATRIX], MATRIX.tolist()),
        ([number / 7 for number in range(9001)], [number / 7 for number in range(9001)]),
    ],
)
def test_values_that_are_one_array(through_pickle, value, expected, protocol):
    assert through_pickle(value, protocol)[""].tolist() == expected


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ((MATRIX, MATRIX), ["0", "1"]),
        ((np.arange(3), np.arange(4)), ["0", "1"]),
        ([MATRIX[:3], MATRIX], ["0", "1"]),
        ([MATRIX, np.arange(10), "name"], ["0", "1", "2"]),
        (OrderedDict(query={"features": MATRIX, "unset": None}), ["query/features"]),
        (defaultdict(list, {7: MATRIX, np.int64(8): MATRIX, Path("a.jpg"): MATRIX}), ["7", "8", "a.jpg"]),
    ],
)
def test_values_that_are_several_arrays(through_pickle, value, names):
    assert list(dict(through_pickle(value))) == names


def test_ragged_index_lists(through_pickle):
    rows = through_pickle([np.array([1, 2]), [], [3], np.array([])])[""]
    assert [row.tolist() for row in rows] == [[1, 2], [], [3], []]
    assert {row.dtype.kind for row in rows} == {"i"}


def test_numpy_1_module_names(through_pickle):
    old = pickle.dumps([MATRIX, np.int64(3)], 2).replace(b"numpy._core", b"numpy.core")
    assert_array_equal(through_pickle(old)["0"], MATRIX)
    assert through_pickle(old)["1"] == 3


def test_clashing_names_are_refused(through_pickle):
    with pytest.raises(InputError, match="two entries"):
        through_pickle({"a/b": 1, "a": {"b": 2}})["a/b"]


@pytest.mark.parametrize("name", ["a.pkl", "a.pt", "a.npy", "a.npz"])
def test_a_function_outside_the_allow_list_is_named_and_not_called(tmp_path, name):
    value = {"features": MATRIX, "extra": CallsHarmless()}
    with (tmp_path / name).open("wb") as file:
        {"a.npy": np.save, "a.npz": np.savez}.get(name, lambda file, value: pickle.dump(value, file))(
            file, value
        )
    features, extra = read_arrays(tmp_path / name)
    found = read_arrays(tmp_path / name)
    with pytest.raises(InputError, match=r"test_pickles\.harmless.*np\.savez"):
        found[extra]
    assert_array_equal(found[features], MATRIX)
    assert CALLS == []


def test_a_nested_load_runs_nothing(through_pickle):
    inner = pickle.dumps(CallsHarmless(), 2)
    storage = b"ctorch.storage\n_load_from_bytes\nC" + bytes([len(inner)]) + inner + b"\x85R"
    with pytest.raises(InputError):
        through_pickle(b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\x00))tR.")[""]
    assert CALLS == []


@pytest.mark.parametrize("protocol", range(6))
def test_objects_are_refused_by_name(through_pickle, protocol):
    value = {"features": MATRIX, "metadata": pd.DataFrame({"identity": ["a"]}), "args": argparse.Namespace()}
    found = through_pickle(value, protocol)
    assert_array_equal(found["features"], MATRIX)
    with pytest.raises(InputError, match=r"pandas.*DataFrame.*to_csv"):
        found["metadata"]
    with pytest.raises(InputError, match=r"argparse\.Namespace"):
        found["args"]


def test_appended_pickles_are_not_read_as_the_first(through_pickle):
    with pytest.raises(InputError, match="several objects"):
        through_pickle(pickle.dumps(MATRIX) * 2)[""]
