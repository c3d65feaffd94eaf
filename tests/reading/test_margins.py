"""A matrix saved as text is read by the names in its margins."""

import naive
import numpy as np
import pytest
from layouts import BOTH, MIXED, RUN, SHUFFLE, SPLIT, G, Q, assert_right, labels, per_side, refusal, write

RANDOM = np.random.default_rng(1)
ROWS, COLUMNS = Q[RANDOM.permutation(len(Q.features))], G[RANDOM.permutation(len(G.features))]
NAMED = per_side("{}.csv", lambda side: side.columns)


def matrix(rows, columns, spell=lambda side: side.columns["image"], index=True):
    values = naive.distances(rows.features, columns.features)
    lines = [["", *spell(columns)], *([name, *row] for name, row in zip(spell(rows), values, strict=True))]
    return {"distances.csv": "".join(",".join(map(str, line[not index :])) + "\n" for line in lines)}


def stems(side):
    return [name.removesuffix(".jpg") for name in side.columns["image"]]


def keys(side):
    return [f"key{name[-13:-4]}" for name in side.columns["image"]]


@pytest.mark.parametrize(
    "files",
    [
        NAMED | matrix(ROWS, COLUMNS),
        NAMED | matrix(COLUMNS, ROWS),
        NAMED | matrix(Q, COLUMNS, index=False),
        NAMED | matrix(ROWS, COLUMNS, stems),
        NAMED | matrix(ROWS, COLUMNS, lambda side: np.char.upper(side.columns["image"])),
        NAMED | matrix(MIXED, MIXED),
        per_side("{}.csv", lambda side: labels(side) | {"key": keys(side)}) | matrix(ROWS, COLUMNS, keys),
        {"meta.csv": MIXED.columns | {"split": SPLIT[SHUFFLE]}} | matrix(BOTH, BOTH),
        matrix(ROWS, COLUMNS),
        NAMED
        | {
            f"{name}_features.npz": {"features": side.features, "names": side.columns["image"]}
            for name, side in (("query", ROWS), ("gallery", COLUMNS))
        },
    ],
)
def test_any_order_gives_the_same_figures(files, tmp_path):
    assert_right(write(tmp_path, files))


def test_names_that_no_label_holds_are_listed(tmp_path):
    found = assert_right(write(tmp_path, per_side("{}.csv", labels) | matrix(Q, G, keys)))
    assert found["unused"] == ["the row names of distances.csv", "the column names of distances.csv"]


def test_names_that_contradict_the_labels_are_refused(tmp_path):
    assert f"does not name {G.columns['image'][0]}" in refusal(write(tmp_path, NAMED | matrix(Q, G[1:])))
    fewer = NAMED | {"gallery.csv": G[1:].columns} | matrix(Q, G)
    assert f"it names {G.columns['image'][0]}" in refusal(write(tmp_path, fewer))
    by_id = matrix(Q, COLUMNS, lambda side: [f"p{who}" for who in side.columns["id"]])
    tables = {
        f"{name}.csv": {"id": [f"p{who}" for who in side.columns["id"]]} for name, side in RUN.sides.items()
    }
    assert "in another order" in refusal(write(tmp_path, tables | by_id))
