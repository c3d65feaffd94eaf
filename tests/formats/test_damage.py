"""Damaged and oversized files end in a result or an InputError.

REID_AUDIT_MUTATIONS sets how many damaged copies of each sample are tried.
"""

import io
import os
import pickle
import random
import signal
import struct
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import pytest
import scipy.io
from checkout import FIXTURES
from formats.test_arrays import MATRIX, NAMES, RAGGED, WRITERS, matlab_dataset, objects, save_hdf5, save_v73

from reid_audit.errors import InputError
from reid_audit.formats.arrays import child_reader, read_arrays, read_matrix, source

FILES = FIXTURES / "formats"
MUTATIONS = int(os.environ.get("REID_AUDIT_MUTATIONS", "60"))
NESTED = {"query": {"features": MATRIX}, "names": np.array(NAMES, object), "positives": objects(RAGGED)}


def copy_fixture(path):
    path.write_bytes((FILES / path.name).read_bytes())


def fill_v73(file):
    cell = matlab_dataset(file.create_group("#refs#"), "a", np.uint16([[97, 98]]), "char")
    matlab_dataset(file, "names", np.array([[cell.ref]], h5py.ref_dtype), "cell")
    matlab_dataset(file, "features", MATRIX, "double")


SAMPLES = {
    **{name: lambda path: WRITERS[path.name](path, {"features": MATRIX}) for name in WRITERS},
    **dict.fromkeys(["layouts-zip.pt", "layouts-legacy.pth", "experiment-tensors.pkl"], copy_fixture),
    "plain.npy": lambda path: np.save(path, MATRIX),
    "objects.npy": lambda path: np.save(path, NESTED),
    "nested.mat": lambda path: scipy.io.savemat(path, NESTED),
    "v73.mat": lambda path: save_v73(path, fill_v73),
    "text.h5": lambda path: save_hdf5(path, {"group/names": NAMES}),
    "protocol2.pkl": lambda path: path.write_bytes(pickle.dumps([NESTED, MATRIX.tolist()], 2)),
    "protocol5.pkl": lambda path: path.write_bytes(pickle.dumps([NESTED, MATRIX.tolist()], 5)),
}


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data))
        patch = rng.choice([rng.randbytes(1), rng.randbytes(1), b"\0", b"\xff" * 4, b"\xff\xff\xff\x7f"])
        data[at : at + rng.choice([len(patch)] * 9 + [0])] = patch
    return bytes(data)


def load_all(path):
    return dict(read_arrays(path))


@pytest.mark.parametrize("name", SAMPLES)
def test_mutations(tmp_path, name):
    path = tmp_path / name
    SAMPLES[name](path)
    clean, rng, refusals = path.read_bytes(), random.Random(name), 0
    assert load_all(path)
    for _ in range(MUTATIONS):
        path.unlink()
        path.write_bytes(mutated(clean, rng))
        try:
            found = read_arrays(path)
        except InputError:
            refusals += 1
            continue
        for key in found:
            with suppress(InputError):
                assert found[key].dtype.isnative
                found[key].tolist()
    assert refusals < MUTATIONS


@pytest.mark.parametrize("name", SAMPLES)
def test_truncation_is_called_by_its_name(tmp_path, name):
    path = tmp_path / name
    SAMPLES[name](path)
    clean = path.read_bytes()
    for length in [0, len(clean) - 1, *random.Random(name).sample(range(8, len(clean)), 15)]:
        path.write_bytes(clean[:length])
        with pytest.raises(InputError, match=r"is truncated.*again"):
            load_all(path)


def test_mutated_text(tmp_path):
    path, rng = tmp_path / "a.csv", random.Random(0)
    for _ in range(5 * MUTATIONS):
        path.write_bytes(mutated(b',0,1\n0,0.5,"1.5"\n1,2.5,3.5\n', rng))
        with suppress(InputError):
            assert read_matrix(path).values.ndim == 2


def doubling_list():
    value = [1.5]
    for _ in range(30):
        value = [value, value]
    return pickle.dumps(value)


def npy_header(dtype, shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def tensor_file(shape, strides):
    file = io.BytesIO()
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x04tQ"
    layout = b"".join(pickle.dumps(part, 2)[2:-1] for part in (shape, strides))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "a/data.pkl", b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\0" + layout + b"tR."
        )
        archive.writestr("a/data/0", bytes(16))
    return file.getvalue()


OVERSIZED = {
    "shape.npy": (npy_header("<f4", (10**9, 10**9)), "truncated"),
    "hollow.npy": (npy_header("<f4", (10**15, 0)), "expand"),
    "letter.npy": (npy_header("<U1", (1,)) + b"\xff" * 4, "not Unicode"),
    "length.pkl": (b"\x80\x05\x96" + struct.pack("<Q", 2**60), "truncated"),
    "deep.pkl": (b"\x80\x02)" + b"\x85" * 5000 + b".", "nested too deeply"),
    "loop.pkl": (b"\x80\x02]q\x00h\x00a.", "contains itself"),
    "doubling.pkl": (doubling_list(), "far more items"),
    "strides.pt": (tensor_file((2, 2), (3, 1)), "beyond its storage"),
    "backwards.pt": (tensor_file((2,), (-1,)), "impossible shape"),
    "repeated.pt": (tensor_file((10**9, 10**9), (0, 0)), "expand"),
    "pointer.h5": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "other.csv": (b"1,2", "not a known kind"),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_refusals(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "BASE_STEPS", 10_000)
    data, cause = OVERSIZED[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        load_all(tmp_path / name)


def test_a_huge_memo_index_and_a_deep_key_cost_nothing(tmp_path):
    (tmp_path / "a.pkl").write_bytes(b"\x80\x02}r\xff\xff\xff\xff)" + b"\x85" * 200_000 + b"K\x07s.")
    assert load_all(tmp_path / "a.pkl") == {"#0": 7}


def test_compression_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BASE_BYTES", 1000)
    np.savez_compressed(tmp_path / "a.npz", zeros=np.zeros((1000, 1000)), features=MATRIX)
    found = read_arrays(tmp_path / "a.npz")
    with pytest.raises(InputError, match="expand"):
        found["zeros"]
    assert found["features"].shape == MATRIX.shape


def test_a_matlab_matrix_that_declares_a_huge_shape_is_not_allocated(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"huge": np.zeros((7, 9)), "features": MATRIX})
    path.write_bytes(path.read_bytes().replace(struct.pack("=ii", 7, 9), struct.pack("=ii", 10**6, 10**6)))
    found = read_arrays(path)
    with pytest.raises(InputError, match="expand"):
        found["huge"]
    assert found["features"].shape == MATRIX.shape


def test_an_unwritten_hdf5_dataset_is_not_allocated(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", (10**6, 10**6), "f4", chunks=True)
    with pytest.raises(InputError, match="expand"):
        load_all(tmp_path / "a.h5")


def test_reading_goes_on_after_the_hdf5_process_dies(tmp_path):
    save_hdf5(tmp_path / "a.h5", {"names": NAMES})
    found = read_arrays(tmp_path / "a.h5")
    os.kill(child_reader._child(os.getpid()).call("os:getpid"), signal.SIGTERM)
    with pytest.raises(InputError, match="crashed"):
        found["names"]
    assert found["names"].tolist() == NAMES


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_arrays(tmp_path / "a.npy")
