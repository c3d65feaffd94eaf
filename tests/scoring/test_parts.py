"""Long lists of pairs are counted, ranked and measured in parts. Where they are cut must not matter."""

import numpy as np
import pytest
from experiments import make_run

from reid_audit import audit, evaluate_rank
from reid_audit.support import ragged


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)
        ]
    return [value]


@pytest.mark.parametrize("settings", [{}, {"camera_rule": "whole-camera", "ap": "trapezoid"}])
@pytest.mark.parametrize("items", [1, 37])
def test_a_report_is_the_same_in_parts_of_any_size(items, settings, monkeypatch):
    run = make_run(people=6, noise=1.6, gallery=12, junk=9)
    run.query.columns["id"][[0, -1]] = 999
    matrix = (1 + run.distances()).round(1)

    def report():
        return leaves(run.audit({"distances": matrix}, **settings).to_dict())

    whole = report()
    monkeypatch.setattr(ragged, "ITEMS_AT_A_TIME", items)
    assert report() == pytest.approx(whole, abs=1e-12)


def test_counts_that_outgrow_16_bits_stay_exact(monkeypatch):
    """The second query's whole list is one tie, in one camera. The first query's has none."""
    monkeypatch.setattr(ragged, "ITEMS_AT_A_TIME", 1)
    rows = 70_000
    matrix = np.stack([np.arange(rows, dtype=float), np.ones(rows)])
    ids = np.where(np.arange(rows) % 2, 1, 2)
    labels = [np.array([1, 2]), ids, np.array([0, 1]), np.full(rows, 2)]
    places = np.arange(1, rows + 1)
    # In a random order, each place holds a match with probability 1/2.
    tied = np.mean((1 + (places - 1) * (rows / 2 - 1) / (rows - 1)) / places)
    assert evaluate_rank(matrix, *labels)[1] == pytest.approx((0.5 + tied) / 2, abs=1e-9)
    names = "query_ids", "gallery_ids", "query_cameras", "gallery_cameras"
    cells = audit({"distances": matrix, **dict(zip(names, labels, strict=True))}).to_dict()["breakdowns"]
    assert [each["mAP"] for each in cells["camera-pairs"]] == pytest.approx([0.5, tied], abs=1e-9)
