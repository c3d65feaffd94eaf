import numpy as np
import pytest
from experiments import make_run


@pytest.mark.parametrize(("people", "rank"), [(20, 1), (70, 2), (80, 3), (150, 4)])
def test_recall_at_one_percent_reads_one_rank_past_a_hundredth_of_the_gallery(people, rank):
    run = make_run(people=people, gallery=2, noise=1.5).without("camera")
    ranked_ids = run.gallery.columns["id"][np.argsort(run.distances(), axis=1)]
    expected = (ranked_ids[:, :rank] == run.query.columns["id"][:, None]).any(axis=1).mean()
    claim = run.audit(claim={"Recall@top1": f"{expected:.2%}"}).claim
    assert (claim.status, claim.audited) == ("confirmed", {"recall@1%": pytest.approx(expected)})


def test_rounding_the_hundredth_down_is_a_convention():
    run = make_run(people=80, gallery=2, noise=1.5).without("camera")
    ranked_ids = run.gallery.columns["id"][np.argsort(run.distances(), axis=1)]
    hits = ranked_ids == run.query.columns["id"][:, None]
    claimed = {"R@1": f"{hits[:, 0].mean():.2%}", "R@1%": f"{hits[:, :2].any(axis=1).mean():.2%}"}
    claim = run.audit(claim=claimed).claim
    assert (claim.status, claim.explanations[0]) == ("convention", ("one-percent-rounded-down",))
