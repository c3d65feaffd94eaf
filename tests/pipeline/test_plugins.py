"""Checks from another installed distribution."""

import os
import re
import sys
from importlib import import_module

import pytest
from checkout import ROOT
from experiments import cli, cli_json, make_run

import reid_audit
from reid_audit import plugin
from reid_audit.pipeline import registry
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment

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
        monkeypatch.syspath_prepend(site)
        return make_run(gallery=3).write(tmp_path / "run")

    yield install
    sys.modules.pop("lab_checks", None)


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


WITH_THRESHOLDS = """
from __future__ import annotations
from typing import Annotated
from pydantic import Field
from reid_audit.plugin import check, note

@check("mine")
def mine(audited, fewest_matches=3, share: Annotated[float, Field(le=1)] = 0.5):
    yield note(f"{fewest_matches!r} {share!r}")
"""


def test_a_threshold_comes_from_the_nearest_config_that_sets_it(install):
    folder = install(WITH_THRESHOLDS)
    assert reid_audit.audit(folder).check("mine").findings[0].message == "3 0.5"
    (folder.parent / ".git").mkdir()
    (folder.parent / "reid-audit.toml").write_text("[thresholds.mine]\nfewest-matches = 4\nshare = 0.25")
    (folder / "reid-audit.toml").write_text("[thresholds]\nsharpness = 5\nmine.fewest-matches = 7")
    assert reid_audit.audit(folder).check("mine").findings[0].message == "7 0.25"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mine.fewest-match = 4", "Did you mean fewest-matches"),
        ("mine.fewest-matches = 4.5", "thresholds.mine.fewest-matches is not valid"),
        ("mine.share = 1.5", "less than or equal to 1"),
        ("mine.audited = 1", "not a known setting"),
        ("mien.share = 1", "Did you mean mine"),
        ("ties.share = 1", "no thresholds of its own"),
        ("share = 1", "not a known setting"),
    ],
)
def test_a_threshold_that_is_unknown_or_invalid_is_refused(install, line, cause):
    folder = install(WITH_THRESHOLDS)
    (folder / "reid-audit.toml").write_text(f"[thresholds]\n{line}")
    with pytest.raises(reid_audit.InputError, match=f"reid-audit.toml.*{cause}"):
        reid_audit.audit(folder, ignore="mine")


def test_the_manuals_evidence_reaches_its_check(install):
    folder = install(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[2])
    assert reid_audit.audit(folder).check("most-matches").findings[0].message == "One query has 2 matches."


def test_added_evidence_is_computed_once_and_can_be_unavailable(install):
    folder = install(
        "from reid_audit.plugin import *\ncalls = []\n"
        "@evidence\ndef counted(experiment):\n    calls.append(1)\n"
        "@evidence\ndef of_pictures(counted, images): ...\n"
        "@check('one')\ndef one(counted): ...\n"
        "@check('two')\ndef two(of_pictures): ...\n"
    )
    report = reid_audit.audit(folder)
    assert (report.check("one").status, report.check("two").status) == ("pass", "skipped")
    assert sys.modules["lab_checks"].calls == [1]


@pytest.mark.parametrize(
    "body",
    [
        "@check('labels')\ndef mine():\n    yield error('mine')",
        "@evidence\ndef audited(): ...",
        "@evidence\ndef route_offset(): ...",
    ],
)
def test_a_taken_id_or_evidence_name_is_refused(install, body):
    report = reid_audit.audit(install(f"from reid_audit.plugin import *\n{body}\n"))
    assert (report.exit_code, report.check("labels").status) == (3, "pass")
    assert "is taken" in report.check("lab").findings[0].message


def test_the_names_in_the_manual_of_0_1_0_still_work(install):
    names = (
        "check Unavailable Experiment Protocol Declaration Limits Result WhatIf Truth Verdict Images Copies "
        "Occlusion error warning note passed StrictRule Excuse Repair Stage"
    )
    assert set(names.split()) <= set(plugin.__all__)
    folder = install(
        "from reid_audit.plugin import *\n@check('mine')\n"
        "def mine(experiment, original, protocol, declaration, limits, audited, what_if, truth, verdict,\n"
        "         copies, occlusion_shares):\n"
        "    experiment.codes('id'), audited.per_query('mAP'), truth.pairs, truth.matching, truth.gaps\n"
        "    Stage.SHAPES, Stage.RECORD, Stage.PADDING, Stage.LABELS, Stage.DIRECTION, Stage.ROW_ORDER\n"
        "    yield warning('', effect=what_if(camera_rule='off'), excuse=Excuse.BENCHMARK,\n"
        "                  fix=StrictRule('rule', drop_gallery=[0]))\n"
        "@check('with-images', Stage.FEATURES, only='identities')\ndef other(images): ...\n"
    )
    report = reid_audit.audit(folder)
    assert (report.check("mine").status, report.check("with-images").status) == ("warning", "skipped")


def test_built_in_checks_that_cannot_load_stop_the_run(monkeypatch):
    monkeypatch.setattr(registry, "import_module", lambda name: import_module("a_lost_dependency"))
    with pytest.raises(ModuleNotFoundError, match="a_lost_dependency"):
        make_run().audit(claim={"mAP": "99.12"})


@pytest.fixture
def evidence():
    return run_audit(open_experiment(make_run().write("run")))[0][0].evidence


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
