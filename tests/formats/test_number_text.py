import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from reid_audit.errors import InputError
from reid_audit.formats.arrays import read_matrix


@given(
    shape=st.tuples(st.integers(2, 40), st.integers(2, 5)),
    marks=st.sampled_from([",.", "\t.", "\t,", ";,", ";."]),
    header=st.booleans(),
    index=st.booleans(),
    named=st.booleans(),
    gap=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_pandas_writes(tmp_path_factory, shape, marks, header, index, named, gap, encoding, ending):
    rng = np.random.default_rng(shape)
    matrix = rng.normal(size=shape)
    if gap:
        matrix[rng.integers(shape[0]), rng.integers(shape[1])] = np.nan
    frame = pd.DataFrame(matrix).add_prefix("f") if named else pd.DataFrame(matrix)
    path = tmp_path_factory.getbasetemp() / "pandas.csv"
    frame.to_csv(
        path,
        sep=marks[0],
        decimal=marks[1],
        header=header,
        index=index,
        encoding=encoding,
        lineterminator=ending,
    )
    assert_array_equal(read_matrix(path).values, matrix, strict=True)


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (50, 3)])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ", "])
def test_whatever_savetxt_writes(tmp_path, shape, delimiter):
    matrix = np.random.default_rng(0).normal(size=shape)
    np.savetxt(tmp_path / "a.txt", matrix, delimiter=delimiter, header="run 3, 2024", footer="end")
    assert_array_equal(read_matrix(tmp_path / "a.txt").values, matrix, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "   5.0000000e-01   1.0000000e+00\n  -2.0000000e+00   3.2500000e+00\n",
        "Distances, run 3\n\na,b\n0.5,1\n,\n-2,3.25\n\n",
        "Run 3;\n;\n0,5;1;\n-2;3,25;\n",
        '"0,5","1"\n"-2","3,25"\n',
        ",,\n,a,b\n,0.5,1\n,-2,3.25\n",
        ",17,4\nq1.jpg,0.5,1\nq2.jpg,-2,3.25\n",
        ",0.00,1.00\n0.00,0.5,1\n1.00,-2,3.25\n",
        "image,0,1\nq1.jpg,0.5,1\nq2.jpg,-2,3.25\n",
        '"","V1","V2"\n"1",0.5,1\n"2",-2,3.25\n',
    ],
)
def test_other_spellings(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_matrix(tmp_path / "a.csv").values.tolist() == [[0.5, 1], [-2, 3.25]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no numbers"),
        (b"a,b\n", "'a' on line 1"),
        (b"0.5,1\n2,oops\n", "'oops' on line 2"),
        (b"oops,1.5\n2,3\n", "'oops' on line 1"),
        (b"0.5,1,2\n3,4\n", "2 values on line 2.*truncated"),
        (b"0,1,2\n5,7,9\n", "header or data"),
        (b",4,2\n5,7,9\n", "header or data"),
        (b"0,5\n1,7\n2,9\n", "index or data"),
        (b"1,234;0.5\n1;2\n", "one decimal mark"),
        (b"pid,f0\n7,0.5\n", "label column 'pid'"),
        ("0.5,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, data, cause):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_matrix(tmp_path / "a.csv")
