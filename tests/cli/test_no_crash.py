import numpy as np
import pytest
from experiments import make_run
from layouts import PLAIN, RUN, report, write
from random_commands import outcome


def test_random_flags_inputs_and_claims_never_crash(tmp_path):
    outcomes = [outcome(seed, tmp_path / str(seed)) for seed in range(40)]
    assert [printed for code, printed in outcomes if code not in (0, 1, 2)] == []
    # Refusing everything would pass too.
    assert sum(code != 2 for code, _ in outcomes) > len(outcomes) / 3


@pytest.mark.parametrize("flag", ["--rerank", "--query-expansion"])
@pytest.mark.parametrize("has_matrix", [False, True])
def test_post_processing_with_a_wrong_claim(flag, has_matrix, tmp_path):
    write(tmp_path, PLAIN | ({"distances.npy": RUN.distances()} if has_matrix else {}))
    assert report(tmp_path, flag, "--claim", "mAP=12.34,rank-1=23.45")["claim"]["status"] == "unexplained"


def test_a_claim_beside_features_that_are_all_nan():
    run = make_run()
    for side in run.sides.values():
        side.features[:] = np.nan
    assert run.audit(claim={"mAP": "50.12"}).exit_code == 1


def test_places_without_rank_one_name_their_losses_by_the_first_rank():
    run = make_run(noise=2)
    for side in run.sides.values():
        side.columns = {"place": side.columns["id"], "weather": side.columns["camera"]}
    run.query.features[run.query.columns["weather"] == 1] *= -1
    found = run.audit(ranks="3,5")
    assert "recall@3" in found.breakdowns["losses"][0]
    assert "Where the recall@3 is lost" in found.to_html()
