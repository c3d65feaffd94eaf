"""MSLS and SPED, against the official toolbox's figures."""

import json
import shutil

import pytest
from experiments import alarms, as_claim, cli

import reid_audit
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment
from reid_audit.writing.fixing import write_fixed


@pytest.fixture(scope="module")
def expected(reference_data):
    return json.loads((reference_data / "expected.json").read_text())


def outcome(report):
    return {
        **report.audited.metrics,
        "queries": report.queries,
        "scored": report.audited.scored,
        "database": report.gallery,
    }


def test_msls_from_descriptors_equals_the_official_toolbox(reference_data, expected):
    for row, figures in expected["msls-amman"].items():
        task, subtask, radius = (part.removeprefix("subtask ") for part in row.split(", "))
        report = reid_audit.audit(
            reference_data / "msls-amman", task=task, subtask=subtask, radius=radius.replace(" ", "")
        )
        assert (outcome(report), alarms(report)) == (pytest.approx(figures, abs=2e-6), {}), row


@pytest.mark.parametrize("task", ["im2im", "im2seq", "seq2im", "seq2seq"])
def test_msls_from_a_prediction_file_given_or_written_by_fix(task, reference_data, expected, tmp_path):
    folder = reference_data / "msls-amman"
    write_fixed(
        run_audit(open_experiment(folder, task=task))[0], tmp_path / "out", strict=False, requery=False
    )
    reports = [
        reid_audit.audit(folder, predictions=path)
        for path in (
            reference_data / "msls-amman-predictions" / f"{task}.csv",
            tmp_path / "out" / "predictions.csv",
        )
    ]
    for report in [*reports, reid_audit.audit(tmp_path / "out")]:
        assert (outcome(report), alarms(report)) == (
            pytest.approx(expected["msls-amman"][f"{task}, subtask all, 25 m"], abs=2e-6),
            {},
        )


def test_a_square_matrix_of_unnamed_scores(reference_data, expected):
    folder, rows = reference_data / "sped-netvlad", expected["sped-netvlad"]
    report = reid_audit.audit(folder)
    assert ({name: outcome(report)[name] for name in rows["audited"]}, alarms(report)) == (
        pytest.approx(rows["audited"], abs=2e-6),
        {},
    )
    claim = as_claim(rows["transposed"], 1, ("recall@1", "recall@5", "recall@10"))
    with pytest.raises(reid_audit.InputError, match="--matrix-rows"):
        reid_audit.audit(folder, claim=claim)
    assert reid_audit.audit(folder, claim=claim, matrix_rows="gallery").claim.status == "confirmed"
    claimed = reid_audit.audit(folder, claim=claim, matrix_rows="query")
    assert (claimed.claim.explanations, alarms(claimed)) == (
        [("transposed",)],
        {"matrix-orientation": "error"},
    )


LOGS = {
    "MSLS": lambda f: "".join(
        f"all_{name}@{k}: {f[f'{name}@{k}']:.3f}\n" for k in (1, 5, 10, 20) for name in ("recall", "map")
    ),
    "VPR-methods-evaluation": lambda f: (
        "2024-01-02 03:04:05 "
        + ", ".join(f"R@{k}: {100 * f[f'recall@{k}']:.1f}" for k in (1, 5, 10, 20))
        + "\n"
    ),
    "gsv-cities": lambda f: (
        "+--------+\n| Performance on amman |\n+----------+-------+\n|    K     |   1   |   5   "
        "|\n+----------+-------+\n"
        f"| Recall@K | {100 * f['recall@1']:.2f} | {100 * f['recall@5']:.2f} |\n+----------+-------+\n"
    ),
}


@pytest.mark.parametrize("toolbox", LOGS)
def test_a_logged_claim_at_10_metres_is_explained_as_radius(toolbox, reference_data, expected, tmp_path):
    (tmp_path / "log.txt").write_text(LOGS[toolbox](expected["msls-amman"]["im2im, subtask all, 10 m"]))
    claim = reid_audit.audit(reference_data / "msls-amman", claim=tmp_path / "log.txt").claim
    assert (claim.status, claim.explanations, toolbox in claim.claim.source) == (
        "convention",
        [("radius",)],
        True,
    )
    assert len(claim.claim.figures) == {"MSLS": 8, "VPR-methods-evaluation": 4, "gsv-cities": 2}[toolbox]


@pytest.fixture
def amman(reference_data, tmp_path):
    """A writable copy with no descriptors, and the lines of its im2im predictions."""
    for path in (reference_data / "msls-amman").rglob("*.csv"):
        copy = tmp_path / path.relative_to(reference_data / "msls-amman")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    return tmp_path, [
        line.split()
        for line in (reference_data / "msls-amman-predictions" / "im2im.csv").read_text().splitlines()[1:]
    ]


def with_predictions(folder, lines):
    (folder / "predictions.csv").write_text("".join(" ".join(line) + "\n" for line in lines))
    return reid_audit.audit(folder)


@pytest.mark.parametrize(
    ("fault", "level", "words"),
    [
        (lambda lines: lines[3:], "error", "no line"),
        (lambda lines: [*lines, lines[0]], "error", "several lines"),
        (lambda lines: [[*lines[0][:2], *lines[0][1:-1]], *lines[1:]], "error", "repeats a key"),
        (
            lambda lines: [[lines[0][0], "nonsense", *lines[0][1:]], *lines[1:]],
            "error",
            "not in the database",
        ),
        (lambda lines: [*lines, ["nonsense", *lines[0][1:]]], "error", "no query's"),
        (lambda lines: [line[:6] for line in lines], "warning", "fewer than 20"),
    ],
)
def test_faulty_predictions(amman, fault, level, words):
    folder, lines = amman
    report = with_predictions(folder, fault(lines))
    assert (alarms(report), words in report.check("predictions").findings[0].message) == (
        {"predictions": level},
        True,
    )


def test_an_unknown_key_takes_up_its_rank(amman):
    folder, lines = amman
    before = with_predictions(folder, lines).audited.metrics
    after = with_predictions(folder, [[line[0], *"abcd", *line[1:]] for line in lines]).audited.metrics
    assert (after["recall@1"], after["recall@5"]) == (0, pytest.approx(before["recall@1"]))


def test_test_cities_are_validated_but_not_scored(amman):
    folder, lines = amman
    shutil.move(folder / "train_val", folder / "test")
    for path in [*folder.rglob("raw.csv"), *folder.rglob("postprocessed.csv")]:
        path.unlink()
    # Without raw.csv nothing marks the panoramas, so each needs a line too.
    listed = {line[0] for line in lines}
    rows = [row.split(",") for row in next(folder.rglob("query/subtask_index.csv")).read_text().splitlines()]
    lines += [[row[1], *lines[0][1:]] for row in rows if row[2] == "True" and row[1] not in listed]
    report = with_predictions(folder, lines)
    assert (report.exit_code, report.audited.metrics, report.check("predictions").status) == (0, {}, "pass")
    assert "cannot be scored offline" in " ".join(cli("run", folder).stdout.split())
    assert alarms(with_predictions(folder, lines[1:])) == {"predictions": "error"}
