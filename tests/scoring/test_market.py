"""The whole Market-1501 test split, against figures from independent evaluators."""

import json

import pytest
from experiments import alarms, as_claim, cli, cli_json

from reid_audit.claims.search import ClaimSearch
from reid_audit.model.claim import Claim
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment


@pytest.fixture(scope="module")
def market(reference_data):
    expected = json.loads((reference_data / "expected.json").read_text())["market-osnet"]
    (audit,), report = run_audit(open_experiment(reference_data / "market-osnet"))
    return expected, audit, report


def test_audited_figures_with_no_alarm(market):
    expected, _, report = market
    assert {**report.audited.metrics, "scored": report.audited.scored} == pytest.approx(
        expected["audited"], abs=2e-6
    )
    assert (report.exit_code, alarms(report)) == (0, {})


def test_each_known_row_gets_its_own_deviations_first(market):
    expected, audit, _ = market
    search = ClaimSearch({"": audit.rescorer()})
    for row, figures in expected.items():
        if row == "audited":
            continue
        recipe = search.explain(Claim.parse(as_claim(figures, decimals=1), "test")).explanations[0]
        assert recipe.ids == row.partition(" (")[0].split(" + ")
        found = {
            name: search.rescorer.result(recipe.variant, name).metric(name)
            for name in figures
            if name != "scored"
        }
        assert found == pytest.approx(
            {name: figures[name] for name in found}, abs=5e-4 if "reranked" in row else 2e-6
        ), row


def test_a_claim_without_the_camera_rule_fails_the_gate(reference_data):
    code, report = cli_json(reference_data / "market-osnet", "--claim", "mAP=39.2", "--claim", "rank-1=98.8")
    (failed,) = [check for check in report["checks"] if check["status"] in ("warning", "error")]
    (finding,) = failed["findings"]
    assert (code, failed["id"], report["claim"]["explanations"]) == (
        1,
        "camera-overlap",
        [["no-camera-rule"]],
    )
    assert "camera rule is left out" in finding["message"]
    assert "mAP 24.7 and rank-1 49.7" in finding["message"]


def test_a_researchers_own_folder_is_explained_as_trapezoid_ap(reference_data):
    done = cli("run", reference_data / "sketch-mat")
    text = " ".join(done.stdout.split())
    assert done.returncode == 0
    assert "mAP 17.8000 and rank-1 14.0000 comes out when AP is trapezoid AP" in text
    assert "Step AP and the rest of the audited protocol give mAP 21.7137" in text


def test_the_report_names_the_benchmark_and_gives_intervals(market):
    report = market[2].to_dict()
    low, high = report["audited"]["intervals"]["mAP"]
    assert (report["benchmark"], report["audited"]["groups"], report["audited"]["caution"]) == (
        "market1501",
        750,
        "",
    )
    assert 0.22 < low < report["audited"]["metrics"]["mAP"] < high < 0.27
