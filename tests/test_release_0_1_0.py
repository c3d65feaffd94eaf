"""What release 0.1.0 stored, and the names that its manual gave, still work."""

import json

import pytest
from checkout import FIXTURES

import reid_audit

STORED = FIXTURES / "release-0.1.0"
REPORT = json.loads((STORED / "report.json").read_text(encoding="utf-8"))
SIGNATURES = json.loads((STORED / "signatures.json").read_text(encoding="utf-8"))


def test_a_saved_folder_gives_the_stored_figures():
    report = reid_audit.audit(STORED / "saved")
    assert (report.passed, report.claim.status) == (True, "confirmed")
    assert report.audited.metrics == pytest.approx(REPORT["audited"]["metrics"])


def test_a_config_is_read_whole():
    report = reid_audit.audit(STORED / "saved", config=STORED / "config.toml")
    assert list(report.audited.metrics) == ["mAP", "mINP", "rank-1", "rank-5"]
    assert report.check("camera-overlap").status == "waived"
    assert report.check("claim").required


@pytest.mark.parametrize("signature", SIGNATURES)
def test_a_signature_gives_its_stored_figures(signature):
    report = reid_audit.audit(STORED / "saved", protocol=signature, claim=False)
    assert report.passed
    assert report.audited.metrics == pytest.approx(SIGNATURES[signature], abs=1e-6)


def test_a_paper_is_read():
    comparison = reid_audit.compare(STORED / "saved", STORED / "paper.toml")
    assert "Their method" in json.dumps(comparison.to_dict())


def test_a_report_keeps_every_key():
    document = reid_audit.audit(STORED / "saved").to_dict()
    assert document["schema"] == REPORT["schema"]
    assert document.keys() >= REPORT.keys()
    for section in ("audited", "claim", "queries"):
        assert document[section].keys() >= REPORT[section].keys()


@pytest.mark.parametrize(
    "name",
    ["audit", "save", "compare", "check", "evaluate_rank", "read_places", "InputError", "Report", "Finding"],
)
def test_a_public_name_is_still_there(name):
    assert callable(getattr(reid_audit, name))
