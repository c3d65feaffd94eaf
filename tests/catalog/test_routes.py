"""Benchmarks along a route are the same only with the same ground truth."""

import numpy as np
import pytest
from routes import ranked, recalls, two_passes

import reid_audit
from reid_audit.catalog.recognition import recognise
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import as_texts
from reid_audit.model.places import Places
from reid_audit.model.protocol import Protocol

FRAMES = np.arange(607)
APART = np.abs(FRAMES[:, None] - FRAMES)


@pytest.mark.parametrize(
    ("query", "gallery", "expected"),
    [
        (np.arange(0, 27_592, 10), np.arange(27_592), ("nordland", "exact")),
        (np.arange(2760), np.arange(27_592), ("nordland", "near-miss")),
        (np.arange(27_592), np.arange(27_592), ("nordland-patch-netvlad", "exact")),
        (np.arange(15_100, 18_100), np.arange(15_100, 18_100), ("nordland-seqnet", "exact")),
        (np.arange(3000), np.arange(3000), None),
    ],
)
def test_nordlands_splits_are_known_at_any_tolerance(query, gallery, expected):
    sides = (Side({"easting": as_texts(each), "northing": as_texts(0 * each)}) for each in (query, gallery))
    experiment = Experiment(*sides, places=Places("frames", 10))
    found = recognise(experiment, experiment, Protocol("frames"))
    assert (found and (found.official.name, found.fit)) == expected


def test_a_run_with_wider_lists_is_not_comparable_and_gets_its_figure_at_the_papers_tolerance(tmp_path):
    query, gallery = two_passes(FRAMES, len(FRAMES))
    paper = tmp_path / "paper.toml"
    paper.write_text('benchmark = "sped"\nprotocol = "vpr"\nrerank = false\n[metrics]\n"recall@1" = 50.0')

    def beside_paper(matches):
        run = {"qf": query, "gf": gallery, "positives": [np.flatnonzero(row) for row in matches]}
        return reid_audit.compare(run, paper).pairs[0]

    wide = beside_paper(APART <= 3)
    assert wide.comparable is False
    assert wide.rescored.metrics["recall@1"] == recalls(ranked(query, gallery), APART == 0)["recall@1"]
    assert beside_paper(APART == 0).comparable is True
    assert beside_paper(FRAMES[:, None] // 2 == FRAMES // 2).comparable is False
