"""Published figures that cannot be right, and look-alikes that can."""

import numpy as np
import pytest
from experiments import cli, make_run

from reid_audit import compare
from reid_audit.comparing.rendering.sentences import headline


def checked(folder, *results):
    lines = [f'[[results]]\nname = "m"\n{keys}\nmetrics = {{ {figures} }}' for keys, figures in results]
    (folder / "published.toml").write_text("\n".join(lines))
    return compare(folder / "published.toml")


MARKET, MSLS = 'benchmark = "market"', 'benchmark = "msls"'
VEHICLES = 'benchmark = "vehicleid-800"'


@pytest.mark.parametrize(
    ("keys", "figures", "words"),
    [
        ("", "rank-1 = 95.2, rank-5 = 94.1", "rank-5 94.1 is below rank-1 95.2"),
        ("", "rank-5 = 98.1, rank-10 = 98.0", "cannot fall"),
        (MSLS, "R1 = 90.0, R10 = 80.0", "recall@10 80.0 is below"),
        ("", '"tar@0.001" = 60.0, "tar@0.01" = 50.0', "cannot fall"),
        # 3,194 and 3,195 of 3,368 are 94.834% and 94.863%.
        (MARKET, "rank-1 = 94.85", "The nearest are 94.83 and 94.86"),
        (MARKET, "rank-1 = 0.9485", "No whole number"),
        ('benchmark = "tokyo247"', "R1 = 85.2", "315 queries"),
        ("", "mAP = 20.0, mINP = 45.0", "more than twice"),
        (MSLS, 'R5 = 80.0, "map@5" = 85.0', "no hit has AP 0"),
        (MSLS, 'R1 = 80.0, "map@1" = 75.0', "same quantity"),
        ('benchmark = "university1652-drone-to-satellite"', "R1 = 70.0, R5 = 60.0", "cannot fall"),
        (VEHICLES + '\nprotocol = "camera-rule=off"', "mAP = 70.0, rank-1 = 80.0", "one match"),
        (VEHICLES, "mAP = 95.0, rank-1 = 80.0, rank-5 = 95.0", "one match"),
    ],
)
def test_impossible_figures(tmp_path, keys, figures, words):
    comparison = checked(tmp_path, (keys, figures))
    assert comparison.exit_code == 1
    assert words in " ".join(comparison.entries[0].errors)


@pytest.mark.parametrize(
    ("keys", "figures"),
    [
        ("", "rank-5 = 98.14, rank-10 = 98.1"),
        (MARKET, "rank-1 = 94.86"),
        # 3,199 of 3,368 is 94.982%, which is 95.0 with one decimal.
        (MARKET, "rank-1 = 95.00"),
        (MARKET + "\nruns = 3", "rank-1 = 94.85"),
        (MARKET + '\nprotocol = "cmc=single-shot"', "rank-1 = 94.85"),
        ('benchmark = "regdb"', "rank-1 = 94.83"),
        ('benchmark = "ltcc"', "rank-1 = 40.1"),
        ('benchmark = "cuhk03"', "mAP = 75.5, rank-1 = 73.0"),
        (VEHICLES, "mAP = 86.0, rank-1 = 80.0, rank-5 = 95.0"),
    ],
)
def test_possible_figures(tmp_path, keys, figures):
    (entry,) = checked(tmp_path, (keys, figures)).entries
    assert (entry.errors, entry.doubts) == ([], [])


@pytest.mark.parametrize("figures", ["mAP = 94.8, rank-1 = 84.9", "mAP = 60.0, mINP = 70.0"])
def test_swapped_columns_are_doubted(tmp_path, figures):
    comparison = checked(tmp_path, ("", figures))
    assert (comparison.exit_code, len(comparison.entries[0].doubts)) == (0, 1)


def test_no_whole_number_of_queries_is_refused_whether_rounded_or_cut(tmp_path):
    hits = np.random.default_rng(0).integers(1, 3369, 60)
    written = [f"{100 * each / 3368:.2f}" for each in hits] + [
        f"{10_000 * each // 3368 / 100:.2f}" for each in hits
    ]
    for figure in written:
        assert checked(tmp_path, (MARKET, f'rank-1 = "{figure}%"')).exit_code == 0, figure


@pytest.mark.parametrize("noise", [0.5, 1, 3])
def test_real_figures_raise_no_doubt(tmp_path, noise):
    metrics = make_run(noise=noise).naive()
    (entry,) = checked(
        tmp_path, ("", ", ".join(f"{name} = {value:.3f}" for name, value in metrics.items()))
    ).entries
    assert (entry.errors, entry.doubts) == ([], [])


def test_one_method_has_one_figure_on_a_benchmark(tmp_path):
    first, again = (MARKET + "\nrerank = false", "mAP = 84.9"), ('benchmark = "msmt17"', "mAP = 52.9")
    assert checked(tmp_path, first, again).exit_code == 0
    assert (
        "An earlier row gives mAP 84.9"
        in checked(tmp_path, first, (first[0], "mAP = 85.9")).entries[1].errors[0]
    )
    done = cli("compare", tmp_path / "published.toml")
    assert (done.returncode, "cannot all be right" in done.stdout) == (1, True)


def test_a_paper_may_list_results_that_were_measured_otherwise(tmp_path):
    plain, reranked = ((f"{MARKET}\nrerank = {each}", "mAP = 84.9") for each in ("false", "true"))
    comparison = checked(tmp_path, plain, reranked)
    assert (comparison.exit_code, comparison.table[1].other_protocol) == (0, True)


def test_a_benchmark_whose_queries_are_not_known_is_named(tmp_path):
    comparison = checked(tmp_path, ('benchmark = "markt"', "rank-1 = 94.85"), (MARKET, "rank-1 = 94.86"))
    assert headline(comparison)[1].startswith("The number of queries of markt is not known")
