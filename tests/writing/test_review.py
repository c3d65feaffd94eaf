"""`run --review` writes the suspects, and `fix --review` applies those that the user accepted."""

import csv

import numpy as np
import pytest
from experiments import make_run, write_table
from layouts import command

import reid_audit

# As an ear tag: a spreadsheet would round it.
TAG = 998230000006400


def right_run():
    run = make_run(people=20, gallery=8, noise=0.5)
    for name, side in run.sides.items():
        side.columns["id"] = side.columns["id"] + TAG
        side.columns["image"] = np.array([f"{name}/vache é{row}.jpg" for row in range(len(side.features))])
    return run


@pytest.fixture
def folder(tmp_path):
    run = right_run()
    run.gallery.columns["id"][[3, 50]] = TAG + 12, TAG + 15
    run.gallery.columns["id"][150:154] = TAG + 77
    folder = run.write(tmp_path / "run")
    assert command("run", folder, "--no-html", "--review", folder / "review.csv")[0] == 0
    return folder


def lines_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def mark(folder, change=None, accept="yes", encoding="utf-8-sig", **dialect):
    lines = [
        line | {"accept": accept} | (change(line) if change else {})
        for line in lines_of(folder / "review.csv")
    ]
    with (folder / "review.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([lines[0], *(line.values() for line in reversed(lines))])


def fix(folder, *flags):
    return command("fix", folder, "--review", folder / "review.csv", "--out", folder.parent / "fixed", *flags)


def fixed_ids(folder):
    return [int(line["id"]) for line in lines_of(folder.parent / "fixed" / "gallery.csv")]


@pytest.mark.parametrize(
    "saved", [{}, {"accept": "TRUE", "delimiter": ";"}, {"accept": " X", "delimiter": "\t"}]
)
def test_accepted_corrections_give_the_right_labels(saved, folder):
    mark(folder, **saved)
    code, out, _ = fix(folder)
    assert (code, fixed_ids(folder)) == (0, right_run().gallery.columns["id"].tolist())
    assert "relabelled 6 gallery rows" in out
    assert "not comparable" in out


def test_only_accepted_lines_count_and_the_user_may_name_another_id(folder):
    decisions = {"3": {"suggested_id": "-1"}, "50": {"accept": "No"}}
    mark(folder, lambda line: decisions.get(line["row"], {"accept": ""}))
    assert fix(folder)[0] == 0
    assert [fixed_ids(folder)[row] for row in (3, 50, 150)] == [-1, TAG + 15, TAG + 77]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"accept": "maybe so"}, "neither yes nor no"),
        ({"accept": ""}, "no correction is accepted"),
        ({"suggested_id": "9.9823E+14"}, "no id of this experiment"),
        ({"suggested_id": ""}, "no id of this experiment"),
        ({"row": "4"}, "row 4 of the experiment is not"),
        ({"row": "9999"}, "row 9999 of the experiment is not"),
        ({"image": "another.jpg"}, "is not another.jpg"),
        ({"side": "train"}, "was changed"),
    ],
)
def test_a_table_that_is_unclear_or_stale_is_refused(change, cause, folder):
    mark(folder, lambda _: change)
    code, _, errors = fix(folder)
    assert (code, cause in errors, (folder.parent / "fixed").exists()) == (2, True, False)


def test_a_table_in_a_windows_code_page_needs_its_encoding(folder):
    mark(folder, encoding="cp1252")
    assert "--encoding" in fix(folder)[2]


def test_decisions_and_inputs_are_never_overwritten(folder):
    def write(target, flag="--review"):
        before = target.read_bytes()
        code = command("run", folder, "--no-html", flag, target)[0]
        return code, target.read_bytes() == before

    review, outside = folder / "review.csv", folder.parent / "copy.csv"
    assert write(review) == (0, True)
    assert write(folder / "gallery.csv") == (2, True)
    mark(folder, accept="no", delimiter=";")
    outside.write_bytes(review.read_bytes())
    assert [write(review), write(outside), write(outside, "--per-query")] == [(2, True)] * 3
    assert reid_audit.audit(folder).unused == []


def test_with_no_suspects_the_table_is_empty_and_can_be_written_again(tmp_path):
    arguments = "run", right_run().write(tmp_path), "--no-html", "--review", tmp_path / "review.csv"
    assert [command(*arguments)[0] for _ in range(2)] == [0, 0]
    assert lines_of(tmp_path / "review.csv") == []
    assert "did not run" in command(*arguments, "--ignore", "mislabels")[2]


def test_one_set_is_corrected_on_both_sides(tmp_path):
    folder, gallery = tmp_path / "run", right_run().gallery
    right, gallery.columns["id"][3] = gallery.columns["id"].tolist(), TAG + 12
    folder.mkdir()
    np.save(folder / "features.npy", gallery.features)
    write_table(folder / "labels.csv", gallery.columns)
    command("run", folder, "--no-html", "--review", folder / "review.csv")
    mark(folder)
    assert fix(folder)[0] == 0
    assert [int(line["id"]) for line in lines_of(tmp_path / "fixed" / "labels.csv")] == right
