"""`save` beside other processes, on a full disk, and with the user's own modes."""

import errno
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from layouts import RUN, assert_right, keyed

from reid_audit import InputError, save
from reid_audit.reading.opening import open_experiment

ARRAYS = keyed("{}_{}")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork, modes or resource limits")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def save_as_rank(folder, rank):
    """Ranks differ in every file, and in which files they write."""
    arrays = {name: array[rank:] for name, array in ARRAYS.items()}
    further = {"claim": {"mAP": 50 + rank}, "protocol": "layumi"} if rank % 2 else {}
    for _ in range(4):
        save(folder, **arrays, **further)
    return folder


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("workers", ["threads", "processes"])
def test_ranks_that_save_at_once_leave_one_ranks_folder(workers, tmp_path):
    alone = [contents(save_as_rank(tmp_path / str(rank), rank)) for rank in range(4)]
    forked = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"))
    with (ThreadPoolExecutor if workers == "threads" else forked)(4) as pool:
        list(pool.map(partial(save_as_rank, tmp_path / "new/shared"), range(4)))
    assert contents(tmp_path / "new/shared") in alone
    assert not list((tmp_path / "new/shared").glob(".*"))


@posix_only
def test_a_failed_write_names_its_cause_and_keeps_the_earlier_save(tmp_path):
    import resource

    before = contents(save(tmp_path, **ARRAYS))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The query's files fit, and the gallery's features do not.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(InputError, match=f"gallery_features.npy.*{os.strerror(errno.EFBIG)}"):
            save(tmp_path, **{name: array[::-1] for name, array in ARRAYS.items()})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


@posix_only
def test_a_saved_file_keeps_its_mode(tmp_path):
    (save(tmp_path, **ARRAYS) / "query.csv").chmod(0o640)
    assert (save(tmp_path, **ARRAYS) / "query.csv").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["gallery.csv", "claim.json"])
def test_a_read_only_file_is_neither_replaced_nor_removed(name, tmp_path):
    before = contents(save(tmp_path, **ARRAYS, claim={"mAP": 1.5}))
    (tmp_path / name).chmod(0o444)
    with pytest.raises(InputError, match=f"{name}.*read-only"):
        save(tmp_path, **{name: array[::-1] for name, array in ARRAYS.items()}, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("dtype", ["str", "string[python]", "string[pyarrow]", "category"])
@pytest.mark.parametrize(
    "form", ["table", "columns", "batches", "names", "numpy", "indexed", "rows", "records"]
)
def test_text_columns_of_pandas(dtype, form, tmp_path):
    arrays = keyed("{}_{}", parts=["features"])
    for name, side in RUN.sides.items():
        table = pd.DataFrame(side.columns).astype(str).astype(dtype)
        columns = {f"{name}_{part}s": table[part] for part in table}
        arrays |= {
            "table": {name: table},
            "columns": {key: cells.array for key, cells in columns.items()},
            "batches": {key: [cells[:7], cells[7:]] for key, cells in columns.items()},
            "names": {name: table["image"]},
            "numpy": {name: np.array(list(table["image"]), np.dtypes.StringDType())},
            "indexed": {name: table.set_index("image")},
            "rows": {name: table.to_dict("records")},
            "records": {name: table.to_records(index=False)},
        }[form]
    assert_right(save(tmp_path, **arrays))
    saved = open_experiment(tmp_path).loaded.experiment.query.table["image"]
    assert saved.tolist() == RUN.query.columns["image"].tolist()
