"""NumPy, MATLAB, HDF5 and safetensors files, against the libraries that write them."""

import gc
import mmap
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

from reid_audit.errors import InputError
from reid_audit.formats.arrays import child_reader, read_arrays

MATRIX = np.random.default_rng(0).normal(size=(5, 3))
NAMES = ["0001_c1.jpg", "zoë.png", "b"]
RAGGED = [[1, 2, 3], [], [4]]


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_v73(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def matlab_dataset(group, name, array, matlab_class):
    dataset = group.create_dataset(name, data=np.asarray(array).T)
    dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    return dataset


def objects(items):
    array = np.empty(len(items), object)
    array[:] = [np.array(item) for item in items]
    return array


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, memoryview) and isinstance(array.obj, mmap.mmap)


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.mat": scipy.io.savemat,
    "packed.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "plain.H5": save_hdf5,
    "packed.hdf5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip"),
    "plain.safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_types_shapes_and_values_survive(tmp_path, name):
    types = ["float32", "float64", "int8", "uint16", "int64", "bool"] + ["float16"] * ("mat" not in name)
    arrays = {dtype: (np.abs(MATRIX) * 9).astype(dtype) for dtype in types} | {"row": MATRIX[:1]}
    WRITERS[name](tmp_path / name, arrays)
    found = read_arrays(tmp_path / name)
    assert sorted(found) == sorted(arrays)
    for key, array in arrays.items():
        assert_array_equal(found[key], array, strict=True)
        assert not found[key].flags.writeable


@pytest.mark.parametrize("name", ["plain.npz", "plain.H5", "plain.safetensors"])
def test_large_uncompressed_arrays_are_mapped(tmp_path, name):
    large = np.arange(300_000, dtype=np.float32).reshape(-1, 100)
    WRITERS[name](tmp_path / name, {"large": large})
    found = read_arrays(tmp_path / name)["large"]
    assert is_mapped(found)
    assert_array_equal(found, large)


def holders_of(path):
    """Which of this process and its child have the file open or mapped."""
    processes = [
        Path(f"/proc/{each}") for each in ("self", child_reader._child(os.getpid()).call("os:getpid"))
    ]
    return [
        process
        for process in processes
        if str(path) in (process / "maps").read_text()
        or str(path) in map(os.path.realpath, (process / "fd").iterdir())
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_let_go_with_its_last_array(tmp_path, name):
    large = np.random.default_rng(0).random((1500, 100))
    WRITERS[name](tmp_path / name, {"large": large})
    gc.disable()
    try:
        found = read_arrays(tmp_path / name)
        assert_array_equal(found["large"], large)
        assert holders_of(tmp_path / name)
        del found
        assert not holders_of(tmp_path / name)
    finally:
        gc.enable()


@pytest.mark.parametrize("array", [MATRIX, MATRIX.T, MATRIX.astype(">f4"), np.array(7), np.empty((0, 4))])
def test_npy_is_one_bare_array_in_native_order(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    (found,) = read_arrays(tmp_path / "a.npy").items()
    assert found[0] == ""
    assert_array_equal(found[1], array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_numpy_text_records_and_objects(tmp_path):
    np.savez_compressed(
        tmp_path / "a.npz",
        unicode=NAMES,
        encoded=[name.encode() for name in NAMES],
        boxed=np.array(NAMES, object),
        table=np.array([(1, "a"), (2, "b")], [("id", "i4"), ("name", "U1")]),
        bundle={"num_query": 3},
        positives=objects(RAGGED),
    )
    found = read_arrays(tmp_path / "a.npz")
    for key in "unicode", "encoded", "boxed":
        assert_array_equal(found[key], np.array(NAMES, object), strict=True)
    assert (found["table/id"].tolist(), found["table/name"].tolist()) == ([1, 2], ["a", "b"])
    assert_array_equal(found["bundle/num_query"], np.array(3), strict=True)
    assert [(row.tolist(), row.dtype.kind) for row in found["positives"]] == [(row, "i") for row in RAGGED]


def test_batches_appended_to_one_npy_are_not_read_as_the_first_batch(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, MATRIX)
        np.save(file, MATRIX)
    with pytest.raises(InputError, match="several arrays"):
        read_arrays(tmp_path / "a.npy")[""]


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_structs_cells_and_text(tmp_path, compressed):
    grid = np.array([["a", "b", "c"], ["d", "e", "f"]], object)
    contents = {
        "query": {"features": MATRIX, "inner": {"count": 3}},
        "chars": NAMES,
        "grid": grid,
        "positives": objects([np.array(row, float) for row in RAGGED]),
        "people": objects([MATRIX, MATRIX[:2]]),
        "listing": np.array([(name,) for name in NAMES], [("name", object)]),
        "sparse": scipy.sparse.eye(3).tocsc(),
    }
    scipy.io.savemat(tmp_path / "a.mat", contents, do_compression=compressed)
    found = read_arrays(tmp_path / "a.mat")
    assert_array_equal(found["query/features"], MATRIX)
    assert found["query/inner/count"].tolist() == [[3]]
    assert found["chars"].tolist() == NAMES
    assert found["listing/name"].tolist() == [NAMES]
    assert_array_equal(found["grid"], grid, strict=True)
    assert [(row.tolist(), row.dtype.kind) for row in found["positives"]] == [(row, "i") for row in RAGGED]
    assert_array_equal(found["people/1"], MATRIX[:2])
    with pytest.raises(InputError, match="sparse"):
        found["sparse"]


def test_matlab_v73(tmp_path):
    def fill(file):
        matlab_dataset(file.create_group("query"), "features", MATRIX, "double")
        matlab_dataset(file, "mask", (MATRIX > 0).astype("u1"), "logical")
        store = file.create_group("#refs#")
        names = [matlab_dataset(store, name, np.uint16([list(map(ord, name))]), "char") for name in NAMES]
        rows = [matlab_dataset(store, str(row), [row] if row else [0, 0], "double") for row in RAGGED]
        rows[1].attrs["MATLAB_empty"] = 1
        for name, cells in ("names", names), ("positives", rows):
            matlab_dataset(file, name, np.array([[cell.ref] for cell in cells], h5py.ref_dtype), "cell")

    save_v73(tmp_path / "a.mat", fill)
    found = read_arrays(tmp_path / "a.mat")
    assert sorted(found) == ["mask", "names", "positives", "query/features"]
    assert_array_equal(found["query/features"], MATRIX, strict=True)
    assert_array_equal(found["mask"], MATRIX > 0, strict=True)
    assert found["names"].tolist() == [[name] for name in NAMES]
    assert [row.tolist() for row in found["positives"]] == RAGGED


def test_numbers_written_by_matlab_itself_agree_with_scipy():
    folder = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"
    paths = [path for kind in ("matrix", "3dmatrix", "minus") for path in folder.glob(f"test{kind}_[67]*")]
    if not paths:
        pytest.skip("this build of scipy has no test data")
    for path in paths:
        for name, array in read_arrays(path).items():
            assert_array_equal(array, scipy.io.loadmat(path)[name].astype(float), strict=True)


def test_hdf5_groups_text_and_links(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["query/features"] = MATRIX.astype(">f8")
        file["names"] = NAMES
        file["fixed"] = np.array([name.encode() for name in NAMES])
        file["num_query"] = 3
        file["table"] = np.array([(1, b"a")], [("id", "i4"), ("name", "S1")])
        file["alias"] = h5py.SoftLink("/query/features")
        file["query/loop"] = file["query"]
        file.create_dataset("positives", data=objects(RAGGED), dtype=h5py.vlen_dtype(np.int64))
    found = read_arrays(tmp_path / "a.h5")
    assert_array_equal(found["query/features"], MATRIX, strict=True)
    assert_array_equal(found["alias"], MATRIX)
    assert found["names"].tolist() == found["fixed"].tolist() == NAMES
    assert (found["num_query"].shape, found["table/name"].tolist()) == ((), ["a"])
    assert [row.tolist() for row in found["positives"]] == RAGGED
    with pytest.raises(InputError, match="contains itself"):
        found["query/loop"]


def test_two_hdf5_files_can_be_read_in_turn(tmp_path):
    for number in 1, 2:
        save_hdf5(tmp_path / f"{number}.h5", {"a": [number], "b": [-number]}, compression="gzip")
    first, second = (read_arrays(tmp_path / f"{number}.h5") for number in (1, 2))
    assert [arrays[key].item() for key in "ab" for arrays in (first, second)] == [1, 2, -1, -2]


@pytest.mark.parametrize("name", ["link", "through", "stored", "virtual"])
def test_hdf5_does_not_leave_the_file(tmp_path, name):
    other = tmp_path / "other.h5"
    save_hdf5(other, {"data": MATRIX})
    layout = h5py.VirtualLayout(MATRIX.shape, float)
    layout[:] = h5py.VirtualSource(other, "data", MATRIX.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "/")
        file["through"] = h5py.SoftLink("/link/data")
        file.create_dataset("stored", (8,), "u1", external=[(other, 0, 8)])
        file.create_virtual_dataset("virtual", layout)
    with pytest.raises(InputError, match="another file"):
        read_arrays(tmp_path / "a.h5")[name]


def test_real_files_agree_with_their_usual_readers(reference_data):
    lists = reference_data / "lists"
    for path in [reference_data / "sketch-mat/pytorch_result.mat", *lists.glob("market1501/*.mat")]:
        for name, array in read_arrays(path).items():
            assert_array_equal(array, scipy.io.loadmat(path)[name])
    path = lists / "cuhk03-np/cuhk03_new_protocol_config_labeled.mat"
    names = [[cell.item()] for cell in scipy.io.loadmat(path)["filelist"].ravel()]
    assert read_arrays(path)["filelist"].tolist() == names
    with h5py.File(lists / "msmt17/query_ID.mat", locking=False) as file:
        assert_array_equal(read_arrays(lists / "msmt17/query_ID.mat")["query_ID"], file["query_ID"][()].T)
    path = lists / "msls-val/msls_val_pIdx.npy"
    for found, expected in zip(read_arrays(path)[""], np.load(path, allow_pickle=True), strict=True):
        assert_array_equal(found, expected)
