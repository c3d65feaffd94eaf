import naive
import numpy as np
import pytest
from experiments import make_run

from reid_audit.api import open_experiment
from reid_audit.model.protocol import Protocol
from reid_audit.scoring import shards
from reid_audit.scoring.scorer import Gather, Scorer

RULES = {
    "same-id": naive.market_rule,
    "whole-camera": lambda who, camera, ids, cameras: (ids != -1) & (cameras != camera),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("people", "shard_rows"), [(2, 1000), (120, 1000), (120, 170)])
@pytest.mark.parametrize("gather", [Gather.MISSES, Gather.RANKS])
def test_the_best_misses_equal_a_full_sort(monkeypatch, tmp_path, rule, people, shard_rows, gather):
    monkeypatch.setattr(shards, "SHARD_ROWS", shard_rows)
    monkeypatch.setattr(shards, "PAIR_COST", 0)
    run = make_run(people=people, queries=1, noise=1.6, junk=people)
    scorer = Scorer(open_experiment(run.write(tmp_path)).loaded.experiment, gather=gather)
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    found = scorer.best_misses(Protocol(camera_rule=rule))
    for row, order in enumerate(np.argsort(run.distances(), axis=1)):
        listed = RULES[rule](query_ids[row], query_cameras[row], gallery_ids, gallery_cameras)
        wrong = order[(listed & (gallery_ids != query_ids[row]))[order]].tolist()
        assert found[row].tolist() == (wrong + [-1] * 10)[:10]
