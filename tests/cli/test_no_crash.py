from random_commands import outcome


def test_random_flags_inputs_and_claims_never_crash(tmp_path):
    outcomes = [outcome(seed, tmp_path / str(seed)) for seed in range(60)]
    assert [printed for code, printed in outcomes if code not in (0, 1, 2)] == []
    # Refusing everything would pass too.
    assert sum(code != 2 for code, _ in outcomes) > len(outcomes) / 3
