import re

import pytest
from checkout import ROOT
from layouts import (
    PLAIN,
    RUN,
    G,
    Q,
    assert_right,
    pictures,
    refusal,
    write,
)

from reid_audit.reading.config import read_config
from reid_audit.reading.config_search import find_config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[path]", "Did you mean paths?"),
        ('fail_on = "never"', "Did you mean fail-on?"),
        ('[paths]\nquery-feature = "a"', "Did you mean query-features?"),
        ('[columns]\ncamra = "a"', "Did you mean camera?"),
        ("[thresholds]\nsharpnes = 1", "Did you mean sharpness?"),
        ('[protocol]\nmetrik = "cosine"', "Did you mean metric?"),
        ('protocol = "torchried"', "Did you mean torchreid?"),
        ('[[waivers]]\ncheck = "ties"\nreson = "x"', "Did you mean reason?"),
        ('ignore = ["blurr"]', "Did you mean blur?"),
        ('metric = "cosine"', "Put it under [protocol]"),
        ('claim = "log.txt"', "under [paths]"),
        ('[[waivers]]\ncheck = "ties"', "waivers.reason"),
        ('[[waivers]]\ncheck = "ties"\nreason = " "', "gives no reason"),
        ('fail-on = "errors"', "fail-on is not valid"),
        ("[thresholds]\nocclusion = 40", "from 0 to 1"),
        ("[thresholds]\nsharpness = nan", "thresholds.sharpness"),
        ('[thresholds]\nphash-radius = "wide"', "thresholds.phash-radius"),
        ('[columns]\nday-first = "no"', "true or false"),
        ('[columns]\nid = "animal"', "the query labels have 'camera' and 'id'"),
        ("[paths]\nquery = 3", "not a path"),
        ('[paths]\nquery = "absent.csv"', "no such file"),
        ('[paths]\nbundle = "absent.npz"', "absent.npz"),
        ('[paths]\nclaim = "absent.log"', "absent.log"),
        ('[paths]\ndistances = "."', "it is a folder"),
        ('[paths]\nquery-features = "query_features.npy:x"', "none of its arrays"),
        ('[paths]\nimages = "C:\\Users\\me"', "single quotes"),
        ('encoding = "gkb"', "not a known text encoding"),
        ('benchmark = "market1510"', "Did you mean market1501?"),
        ('inherit = "no"', "true or false"),
        ("paths = 3", "not a table"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    assert message in refusal(write(tmp_path, PLAIN | {"reid-audit.toml": text}))


def test_paths_name_files_keys_and_folders_of_any_name(tmp_path):
    paths = """\ufeff[paths]\r
    query-features = 'out\\x.npz:a'\r
    gallery-features = "out/x.npz:b"\r
    query = "left"\r
    gallery = "right.npy"\r
    """
    files = {"out/x.npz": {"a": Q.features, "b": G.features}, "right.npy": G.columns["image"]}
    images = pictures(f"left/{name}" for name in Q.columns["image"])
    assert_right(write(tmp_path, files | images | {"reid-audit.toml": paths}))


def test_the_configs_within_the_repository_count_nearest_first(tmp_path):
    write(tmp_path, {"reid-audit.toml": "", "repo/.git/HEAD": "", "repo/runs/a/x.txt": ""})
    run = tmp_path / "repo/runs/a"
    write(tmp_path, {"repo/pyproject.toml": '[project]\ndependencies = ["reid-audit"'})
    assert find_config(run).files == ()
    expected = ()
    for name, text in (
        ("repo/pyproject.toml", '[tool.reid-audit]\nfail-on = "never"'),
        ("repo/reid-audit.toml", ""),
        ("repo/runs/a/reid-audit.toml", ""),
    ):
        write(tmp_path, {name: text})
        expected = (tmp_path / name, *expected)
        assert find_config(run).files == expected
    write(run, {"reid-audit.toml": "inherit = false"})
    assert find_config(run).files == expected[:1]


def test_the_level_may_have_capitals(tmp_path):
    write(tmp_path, {"reid-audit.toml": 'fail-on = "Warning"'})
    assert find_config(tmp_path).settings.gate.fail_on == "warning"


def test_flags_win_over_the_config(tmp_path):
    write(tmp_path, PLAIN | {"reid-audit.toml": '[protocol]\nmetric = "euclidean"\n[claim]\nmAP = 72.30'})
    assert_right(tmp_path, expected=RUN.naive("euclidean"))
    assert assert_right(tmp_path, "--metric", "cosine", "--claim", "mAP=1.5")["claim"]["metrics"] == {
        "mAP": 0.015
    }
    assert find_config(tmp_path).settings.claim.figures["mAP"].last_digit == pytest.approx(1e-4)


def test_the_documented_examples_are_valid(tmp_path):
    examples = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/reference/config.md").read_text())
    assert examples
    for example in examples:
        assert read_config(write(tmp_path, {"example.toml": example}) / "example.toml").written
