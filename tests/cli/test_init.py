import tomllib

import pytest
from layouts import (
    LAYOUTS,
    LAYUMI,
    PLAIN,
    RUN,
    Q,
    assert_right,
    command,
    labels,
    write,
)

from reid_audit.api import open_experiment
from reid_audit.reading.config import read_config


def what_was_read(path):
    opened = open_experiment(path)
    experiment = opened.loaded.experiment
    sides = [
        (
            {name: cells.tolist() for name, cells in side.table.items()},
            side.folder,
            side.features is None or side.features.tolist(),
        )
        for _, side in experiment.sides()
    ]
    matrix = experiment.matrix and (experiment.matrix.values.tolist(), experiment.matrix.higher_is_better)
    return sides, matrix, opened.loaded.paths, opened.loaded.division, opened.settings


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_written_config_reads_the_same_experiment(name, tmp_path):
    folder = write(tmp_path / "run", LAYOUTS[name] | {"log.txt": "mAP: 50.0%\nRank-1: 60.0%\n"})
    before = what_was_read(folder)
    assert command("init", folder)[0] == 0
    assert what_was_read(folder) == before


def test_the_config_holds_against_a_later_rival(tmp_path):
    command("init", write(tmp_path, PLAIN))
    assert_right(write(tmp_path, {"query_feats.npy": Q.features[::-1], "query_new.csv": labels(Q[::-1])}))


def test_a_bundle_stays_chosen(tmp_path):
    write(tmp_path, {'my "best" é.npz': LAYUMI, "other.npz": LAYUMI | {"distmat": -RUN.distances()}})
    assert command("init", tmp_path / 'my "best" é.npz')[0] == 0
    assert_right(tmp_path)


def test_settings_from_above_are_taken_over(tmp_path):
    settings = """[tool.reid-audit]
    fail-on = "warning"
    protocol = { preset = "torchreid", ranks = [1, 3] }
    thresholds = { sharpness = 50.5, min-size = [8, 16] }
    claim = { mAP = 72.30, "Rank@1" = 80 }
    waivers = [{ check = "ties", reason = "codes" }]
    """
    write(tmp_path / "run", PLAIN | {"../pyproject.toml": settings})
    assert command("init", tmp_path / "run")[0] == 0
    above, written = (
        read_config(tmp_path / name).settings for name in ("pyproject.toml", "run/reid-audit.toml")
    )
    assert (written.declaration, written.limits, written.gate) == (
        above.declaration,
        above.limits,
        above.gate,
    )
    assert written.claim.figures == above.claim.figures


def test_the_commented_examples_are_valid(tmp_path):
    command("init", write(tmp_path, PLAIN))
    path = tmp_path / "reid-audit.toml"
    path.write_text(path.read_text().replace("\n# ", "\n"))
    assert set(tomllib.loads(path.read_text())) == {"paths", "columns", "protocol", "thresholds", "waivers"}
    assert read_config(path).columns == {"id": "individual"}


def test_nothing_is_overwritten_and_a_failure_writes_nothing(tmp_path):
    assert command("init", tmp_path)[0] == 2
    assert not list(tmp_path.iterdir())
    write(tmp_path, PLAIN | {"reid-audit.toml": "# mine"})
    assert command("init", tmp_path)[0] == 2
    assert (tmp_path / "reid-audit.toml").read_text() == "# mine"
