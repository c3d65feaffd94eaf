"""No error on correct experiments. Set REID_AUDIT_CORRECT_RUNS=300 to try more of them."""

import os

import pytest
from correct_runs import correct_experiment
from experiments import alarms

import reid_audit


@pytest.mark.parametrize("seed", range(int(os.environ.get("REID_AUDIT_CORRECT_RUNS", "30"))))
def test_a_correct_experiment_passes(seed):
    arrays, options = correct_experiment(seed)
    report = reid_audit.audit(arrays, **options)
    assert report.claim.status in ("confirmed", "convention")
    # Unmatched queries, and a convention that the run does not declare, are worth a warning.
    expected = {"query-coverage", "claim"} if report.claim.status == "convention" else {"query-coverage"}
    assert alarms(report).items() <= {(each, "warning") for each in expected}
