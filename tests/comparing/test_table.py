"""Methods by data sets: how arguments are grouped, and what the table and the headline say."""

import json
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from comparing.test_papers import compiled
from comparing.test_runs import arrays, noisier, shuffled
from experiments import Run, cli, make_run

import reid_audit
from reid_audit import InputError, compare
from reid_audit.comparing.arranging import place_runs
from reid_audit.comparing.naming import path_parts
from reid_audit.comparing.rendering import sentences
from reid_audit.comparing.rendering.html import render_html
from reid_audit.comparing.rendering.latex import render_latex
from reid_audit.comparing.rendering.markdown import render_markdown
from reid_audit.comparing.runs import score_run
from reid_audit.model.claim import Claim

DATA = {"alpha": make_run(people=50, noise=0.6), "beta": make_run(1, people=40, noise=0.6)}
NOISE = {"base": 1.0, "ours": 0.4}
RUNS = {
    (method, data_set, seed): noisier(run, noise, seed)
    for method, noise in NOISE.items()
    for data_set, run in DATA.items()
    for seed in (1, 2, 3)
}
PUBLISHED = """rerank = false
[[results]]
name = "PCB"
benchmark = "alpha"
metrics = { mAP = 60.1, rank-1 = 70.2 }
[[results]]
name = "PCB"
benchmark = "Beta"
metrics = { mAP = 50.1, rank-1 = 60.2 }
[[results]]
name = "R&D_net"
benchmark = "gamma"
[results.metrics]
mAP = 65.0
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    return [run.write(root / "{}/{}/seed{}".format(*key)) for key, run in RUNS.items()]


@pytest.fixture(scope="module")
def main_table(folders, tmp_path_factory):
    (path := tmp_path_factory.mktemp("papers") / "published.toml").write_text(PUBLISHED)
    return compare(*folders, path)


def layout(comparison):
    return {(each.method, each.benchmark): len(each.runs) for each in comparison.table}


def test_each_cell_has_the_mean_and_spread_of_its_seeds(main_table):
    cells = {(each["method"], each["benchmark"]): each for each in main_table.to_dict()["table"]}
    for method, data_set, _ in RUNS:
        figures = [RUNS[method, data_set, seed].naive()["mAP"] for seed in (1, 2, 3)]
        cell = cells[method, data_set]
        assert (cell["metrics"]["mAP"], cell["sd"]["mAP"]) == pytest.approx(
            (np.mean(figures), np.std(figures, ddof=1))
        )
    assert [key for key, each in cells.items() if each["kind"] == "paper"] == [
        ("PCB", "alpha"),
        ("PCB", "beta"),
        ("R&D_net", "gamma"),
    ]
    assert [cells["ours", each]["test"]["verdict"] for each in DATA] == ["better", "better"]
    assert main_table.exit_code == 0
    assert all(each.diagnosis is None or each.diagnosis.moved is None for each in main_table.pairs)


def test_every_format_has_the_table_and_the_headline(main_table):
    for text in (render_markdown(main_table), render_html(main_table), render_latex(main_table)):
        assert "On beta, ours is better than base by" in text
        assert f"{100 * main_table.table[1].metrics['mAP']:.1f} " in text
        assert "gamma" in text


def test_the_main_table_compiles(main_table, tmp_path):
    assert render_latex(main_table).count(r"\begin{tabular}") == 1
    assert "Overfull" not in compiled(main_table, tmp_path)


def test_a_worse_run_is_said_to_be_so_and_one_seed_shows_no_better_method():
    good, bad = (arrays(RUNS[method, "alpha", 1]) for method in ("ours", "base"))
    worse, better = compare(good, bad, names="ab"), compare(bad, good, names="ab")
    assert "points lower than a" in sentences.headline(worse)[0]
    assert (sentences.tone(worse), sentences.tone(better)) == ("warning", "pass")
    assert "better" not in " ".join(sentences.headline(better))


@pytest.fixture(scope="module")
def scored():
    """One scored run for each data set. Arranging looks only at its split and its path."""
    return [score_run(name, arrays(run), {}, Claim({}, "")) for name, run in DATA.items()]


def arranged(scored, paths):
    """`paths` says which data set each path holds."""
    places = place_runs([scored[at] for at in paths.values()], path_parts(list(paths)), None)
    return [(each.method, each.data_set) for each in places]


@pytest.mark.parametrize(
    ("pattern", "methods", "data_sets"),
    [
        ("{1}/{0}/seed_{2}", NOISE, DATA),
        ("{0}_{1}_seed{2}", NOISE, DATA),
        ("logs/{1}-{0}/seed{2}/eval", NOISE, DATA),
        ("seed{2}/{0}/{1}", NOISE, DATA),
        ("{0}/{1}/run{2}", NOISE, DATA),
        ("{0}/{1}/{2}", NOISE, DATA),
        ("ours/runs/{0}/{1}/seed{2}", NOISE, DATA),
        ("{0}_{1}_seed{2}", NOISE, ["occluded_duke", "duke"]),
        ("{0},data={1},seed={2}", NOISE, ["Market-1501", "MSMT17"]),
        ("{0}/{1}/seed{2}", NOISE, ["market_to_msmt17", "msmt17_to_market"]),
        ("{0}/{1}/seed{2}", ["vit-a", "vit-b"], ["farm-a", "farm-b"]),
        ("{0}/{1}/seed{2}", ["ours", "ours-market"], ["market", "msmt17"]),
        ("{0}/{1}/seed{2}", ["ours"], ["market", "msmt17"]),
    ],
)
def test_other_ways_to_name_the_folders(scored, pattern, methods, data_sets):
    keys = list(product(methods, data_sets, (1, 2)))
    paths = {pattern.format(*key): list(data_sets).index(key[1]) for key in keys}
    assert arranged(scored, paths) == [key[:2] for key in keys]


@pytest.mark.parametrize(
    "paths", [["run1", "run2"], ["base", "depth/1", "depth/2"], ["a/b/x", "b/a/x", "a/b/y"]]
)
def test_these_are_methods_and_not_seeds(scored, paths):
    assert len(set(arranged(scored, dict.fromkeys(paths, 0)))) == len(paths)


@pytest.mark.parametrize("stray", ["ours/alpha/seed2", "ours-fixed/alpha/seed1"])
def test_a_run_on_the_wrong_split_stays_in_the_column_of_its_path(scored, stray):
    paths = {f"{method}/{name}/seed1": at for method in NOISE for at, name in enumerate(DATA)}
    assert arranged(scored, paths | {stray: 1})[-1] == (stray.split("/")[0], "alpha")


def test_seeds_of_one_path_never_lie_in_two_columns(scored):
    paths = {f"{method}_{name}_seed1": at for method in NOISE for at, name in enumerate(DATA)}
    assert {data_set for _, data_set in arranged(scored, paths | {"ours_beta_seed2": 0})} == {""}


def test_two_benchmarks_with_the_same_labels_are_two_columns(scored):
    keys = list(product(NOISE, ["regdb-visible-to-thermal", "regdb-thermal-to-visible"]))
    assert arranged(scored, {"/".join(key): 0 for key in keys}) == keys


def test_a_receipt_is_a_seed_unless_it_stands_beside_its_own_run(scored):
    paths = dict.fromkeys(
        ["reid-audit-receipts/runs--base--seed1.receipt", "runs/base/seed2", "runs/ours/seed1"], 0
    )
    assert arranged(scored, paths) == [("base", ""), ("base", ""), ("ours", "")]
    receipt, *_, own = arranged(scored, paths | {"runs/base/seed1": 0})
    assert receipt != own


def test_numbered_rows_get_a_hint():
    runs = [arrays(RUNS[method, "alpha", seed]) for method in NOISE for seed in (1, 2)]
    assert "If they are seeds" in render_markdown(compare(*runs, names=["a1", "a2", "b1", "b2"]))


def test_names_group_arrays_by_their_splits():
    chosen = {key: arrays(run) for key, run in RUNS.items() if key[2] == 1}
    comparison = compare(*chosen.values(), names=[key[0] for key in chosen])
    assert (comparison.exit_code, len({each.benchmark for each in comparison.table})) == (0, 2)


@pytest.mark.parametrize(
    ("paths", "columns", "exit_code"),
    [
        ({"ours/market-1501": "alpha", "ours/msmt17": "beta"}, 2, 0),
        ({"base/market": "alpha", "ours/market": "alpha", "other/msmt17": "beta"}, 2, 0),
        ({"base/market": "alpha", "ours/msmt17": "beta"}, 1, 1),
        ({"runs/clean": "alpha", "runs/flawed": "beta"}, 1, 1),
        ({"base": "alpha", "ours": "alpha", "ours-fixed": "beta"}, 1, 1),
    ],
)
def test_another_split_is_a_column_only_in_a_table(tmp_path, paths, columns, exit_code):
    comparison = compare(*(DATA[name].write(tmp_path / path) for path, name in paths.items()))
    assert (len({each.benchmark for each in comparison.table}), comparison.exit_code) == (columns, exit_code)


def test_a_seed_on_a_smaller_gallery_fails_and_stays_out_of_the_mean(folders, tmp_path):
    shutil.copytree(folders[0].parents[2], tmp_path / "runs")
    run = RUNS["ours", "alpha", 3]
    Run(run.query, run.gallery[:-12]).write(tmp_path / "runs/ours/alpha/seed3")
    comparison = compare(*sorted(tmp_path.glob("runs/*/*/seed[23]")))
    assert (comparison.exit_code, layout(comparison)["ours", "alpha"]) == (1, 1)
    assert sentences.headline(comparison)[0] == "ours/alpha/seed3 cannot be compared with base/alpha/seed2."


def test_a_paper_without_a_benchmark_is_asked_about(folders, tmp_path):
    (tmp_path / "paper.toml").write_text("[metrics]\nmAP = 70.1")
    with pytest.raises(InputError, match="alpha or beta"):
        compare(*folders[::3], tmp_path / "paper.toml")


def test_a_list_on_many_benchmarks_finds_the_lone_data_set_by_its_folder(folders, tmp_path):
    (tmp_path / "published.toml").write_text(PUBLISHED)
    comparison = compare(folders[0], folders[6], tmp_path / "published.toml")
    assert [(each.first, each.later) for each in comparison.pairs][1:] == [
        ("base/alpha/seed1", "PCB on alpha")
    ]


def test_a_remark_on_every_seed_is_made_once():
    runs = [RUNS[method, "alpha", seed] for method in NOISE for seed in (1, 2)]
    saved = [
        {"distances": run.distances(), "query": run.query.columns, "gallery": run.gallery.columns}
        for run in runs
    ]
    assert render_markdown(compare(*saved, names="aabb")).count("may be re-ranked") == 1


def test_copies_of_one_run_are_no_seeds():
    runs = [arrays(RUNS[method, "alpha", 1]) for method in ("base", "base", "ours", "ours")]
    comparison = compare(*runs, names="aabb")
    assert comparison.table[1].test.verdict == "higher"
    assert "count as one" in render_markdown(comparison)


def test_trials_are_one_run(tmp_path):
    whole, random = make_run(people=20, queries=4, gallery=12), np.random.default_rng(0)
    draws = [np.sort(random.permutation(240)[:120]) for _ in range(3)]
    figures = {}
    for name, run in {"base": noisier(whole), "ours": whole}.items():
        trials = [replace(run, gallery=run.gallery[rows]) for rows in draws]
        figures[name] = np.mean([each.naive()["mAP"] for each in trials])
        for number, trial in enumerate(trials):
            shuffled(trial).write(tmp_path / name / f"trial{number}")
    comparison, report = compare(tmp_path / "base", tmp_path / "ours"), reid_audit.audit(tmp_path / "ours")
    (pair,), entry = comparison.pairs, comparison.entries[1]
    assert (pair.significant, pair.delta) == (True, pytest.approx(figures["ours"] - figures["base"]))
    assert (entry.signature, entry.intervals) == (report.audited.signature, report.sampling.intervals)
    (pair,) = compare(tmp_path / "base", tmp_path / "ours/trial0").pairs
    assert pair.differences == ["split: 3 trials against 1"]


def test_a_saved_report_stands_in_for_a_run_without_a_test(folders, tmp_path):
    report = reid_audit.audit(folders[0]).to_dict()
    (path := tmp_path / "base.json").write_text(json.dumps(report))
    (pair,), (live,) = compare(path, folders[6]).pairs, compare(folders[0], folders[6]).pairs
    assert (pair.comparable, pair.p, pair.delta) == (True, None, pytest.approx(live.delta))
    assert compare(path, folders[3]).exit_code == 1
    for change, words in (({"schema": 2}, "format 2"), ({"audited": None}, "damaged")):
        path.write_text(json.dumps(report | change))
        with pytest.raises(InputError, match=words):
            compare(path, folders[0])


def test_a_saved_report_is_not_set_apart_by_rules_that_did_not_act(folders, tmp_path):
    report = reid_audit.audit(folders[0], ap="trapezoid")
    (tmp_path / "base.json").write_text(json.dumps(report.to_dict()))
    (tmp_path / "paper.toml").write_text('protocol = "layumi"\nrerank = false\n[metrics]\nmAP = 70.1')
    assert compare(tmp_path / "base.json", tmp_path / "paper.toml").pairs[0].differences == []


def test_an_output_never_replaces_an_input(folders, tmp_path):
    labels = folders[0] / "query.csv"
    before = labels.read_bytes()
    assert (cli("compare", *folders[:2], "--out", labels).returncode, labels.read_bytes()) == (2, before)
    done = cli("compare", *folders[::3], "--out", tmp_path / "table.tex")
    assert (done.returncode, r"\bottomrule" in (tmp_path / "table.tex").read_text()) == (0, True)
    assert "On alpha, ours scores" in done.stdout
