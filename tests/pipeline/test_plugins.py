"""Checks from another installed distribution."""

import os
import re
from importlib import import_module

import pytest
from checkout import ROOT
from experiments import cli, cli_json, make_run

from reid_audit.api import open_experiment
from reid_audit.pipeline import registry

MANUAL = ROOT / "docs" / "plugins.md"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a module and its metadata out as pip does."""

    def install(source):
        site = tmp_path / "site"
        (site / "lab_checks-1.0.dist-info").mkdir(parents=True)
        (site / "lab_checks-1.0.dist-info" / "METADATA").write_text(
            "Metadata-Version: 2.1\nName: lab-checks\nVersion: 1.0\n"
        )
        (site / "lab_checks-1.0.dist-info" / "entry_points.txt").write_text(
            "[reid_audit.checks]\nlab = lab_checks\n"
        )
        (site / "lab_checks.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        return make_run(gallery=3).write(tmp_path / "run")

    return install


def statuses(report):
    return {check["id"]: check["status"] for check in report["checks"]}


def test_the_manuals_example_appears_in_the_report(install):
    folder = install(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1])
    code, report = cli_json(folder, "--fail-on", "warning")
    assert (code, statuses(report)["few-matches"]) == (1, "warning")
    assert "Queries with so few matches" in cli("explain", "few-matches").stdout


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ('@check("mine")\ndef mine(audited):\n    yield 1 / 0', "mine"),
        ('@check("mine")\ndef mine():\n    raise SystemExit(0)', "mine"),
        ('@check("mine")\ndef mine(no_such_evidence): ...', "mine"),
        ('@check("mine")\ndef mine():\n    yield "text"', "mine"),
        ("import a_module_that_is_not_installed", "lab"),
    ],
)
def test_a_crash_spares_the_others_and_never_passes(install, body, name):
    code, report = cli_json(install(f"from reid_audit import check\n{body}\n"), "--fail-on", "never")
    assert (code, report["verdict"], statuses(report)[name], statuses(report)["id-order"]) == (
        3,
        "fail",
        "crashed",
        "pass",
    )
    assert report["audited"]["metrics"]["mAP"] == pytest.approx(make_run(gallery=3).naive()["mAP"])


def test_what_a_plugin_prints_stays_out_of_the_json(install):
    _, report = cli_json(
        install('from reid_audit import check\n@check("mine")\ndef mine():\n    print("hello")\n')
    )
    assert statuses(report)["mine"] == "pass"


def test_built_in_checks_that_cannot_load_stop_the_run(monkeypatch):
    monkeypatch.setattr(registry, "import_module", lambda name: import_module("a_lost_dependency"))
    with pytest.raises(ModuleNotFoundError, match="a_lost_dependency"):
        make_run().audit(claim={"mAP": "99.12"})


@pytest.fixture
def evidence():
    return open_experiment(make_run().write("run")).run()[0][0].evidence


@pytest.mark.parametrize("name", ["rank1", "map", "Rank-1", "rank-0", "accuracy", "balanced-"])
def test_an_unknown_metric_raises(evidence, name):
    with pytest.raises(ValueError, match="metric"):
        evidence.audited.metric(name)


@pytest.mark.parametrize(
    "settings", [{"camera_rule": "same_id"}, {"camera": "off"}, {"rerank": "maybe"}, {"min_gap": "5 weeks"}]
)
def test_an_unknown_setting_or_value_raises(evidence, settings):
    with pytest.raises(ValueError, match="what_if"):
        evidence.what_if(**settings)


@pytest.mark.parametrize("value", [True, "yes"])
def test_what_if_reranks(evidence, value):
    assert evidence.what_if.result(rerank=value).metrics == make_run().audit(rerank=True).audited.metrics
    assert evidence.what_if(rerank=value)["mAP"] != 0
