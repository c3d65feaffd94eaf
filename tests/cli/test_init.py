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

from reid_audit.reading.config import read_config
from reid_audit.reading.opening import open_experiment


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


@pytest.mark.parametrize("place", ["..", "."])
def test_other_configs_still_apply_and_are_not_copied(place, tmp_path):
    pinned = '[tool.reid-audit]\nfail-on = "warning"\nclaim = { mAP = 72.30 }'
    run = write(tmp_path / "run", PLAIN | {f"{place}/pyproject.toml": pinned})
    before = what_was_read(run)
    assert command("init", run)[0] == 0
    assert what_was_read(run) == before
    assert set(read_config(run / "reid-audit.toml").written) == {"paths"}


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
