"""A run beside a paper, and the tables."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import naive
import pytest
from comparing.test_runs import arrays, noisier, places
from experiments import Run, cli, make_run

from reid_audit import InputError, compare
from reid_audit.catalog.benchmarks import BENCHMARKS
from reid_audit.catalog.recognition import Recognition
from reid_audit.comparing.fields import run_against_named
from reid_audit.comparing.rendering import grid
from reid_audit.comparing.rendering.html import render_html
from reid_audit.comparing.rendering.latex import render_latex
from reid_audit.comparing.rendering.markdown import render_markdown

AWKWARD = [
    "a_b 100% R&D #1 $x^2$ ~{",
    "[bold]*x*|<script>\\input{/x} \x1b[31m",
    '*Müller--ß λ=0.3 "模型" 🙂 `!`',
]


def paper(folder, metrics="mAP = 70.0", **keys):
    path = folder / f"{keys.get('name', 'paper')}.toml"
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    path.write_text("\n".join([*lines, "[metrics]", metrics]))
    return path


def statuses(pair):
    return {each.name: each.status for each in pair.fields if each.status != "same"}


def test_market_beside_a_layumi_paper(reference_data, tmp_path):
    expected = json.loads((reference_data / "expected.json").read_text())["market-osnet"]["trapezoid-ap"][
        "mAP"
    ]
    path = paper(
        tmp_path, "mAP = 23.0\nrank-1 = 92.3", benchmark="Market-1501", protocol="layumi", rerank=False
    )
    comparison = compare(reference_data / "market-osnet", path)
    (pair,) = comparison.pairs
    assert (pair.comparable, statuses(pair)) == (True, {"ap": "different"})
    assert (pair.rescored.metrics["mAP"], pair.delta) == pytest.approx((expected, 0.23 - expected), abs=2e-6)
    assert pair.within == {"mAP": True, "rank-1": False}
    assert "so it was rescored with trapezoid" in render_markdown(comparison)


def test_rescoring_whichever_comes_first(tmp_path):
    run, path = make_run(), paper(tmp_path, protocol="layumi", rerank=False)
    trapezoid = run.naive(of_list=lambda hits: naive.of_one_list(hits, ap=naive.trapezoid_ap))["mAP"]
    (after,), (before,) = compare(arrays(run), path).pairs, compare(path, arrays(run)).pairs
    assert (after.delta, before.delta) == pytest.approx((0.7 - trapezoid, trapezoid - 0.7))
    assert before.interval == (-after.interval[1], -after.interval[0])
    assert (after.comparable, statuses(after)) == (None, {"benchmark": "unknown", "ap": "different"})


def test_a_signature_settles_the_split(tmp_path):
    run = make_run(distractors=10)
    audited = run.audit(rerank=True, rerank_with="10:3").audited
    path = paper(tmp_path, f"mAP = {audited.metrics['mAP']}\nrank-3 = 0.1", protocol=audited.signature)
    (pair,) = compare(arrays(run), path).pairs
    assert (pair.comparable, pair.delta, pair.within) == (True, 0, {"mAP": True, "rank-3": False})
    assert compare(arrays(Run(run.query, run.gallery[5:])), path).pairs[0].comparable is False


def test_what_cannot_be_rescored_or_told(tmp_path):
    run = make_run()
    matrix = {name: side.columns for name, side in run.sides.items()} | {"distances": run.distances()}
    for source, keys, field in [
        (matrix, {"protocol": "fast-reid", "rerank": True}, "rerank"),
        (arrays(run), {"protocol": "clothes-changing"}, "ignore-same"),
        (arrays(run.without("camera")), {"protocol": "fast-reid"}, "camera-rule"),
        (arrays(run), {"benchmark": "msmt17"}, "benchmark"),
    ]:
        comparison = compare(source, paper(tmp_path, **keys))
        assert (comparison.exit_code, statuses(comparison.pairs[0])[field]) == (1, "different")
    silent = compare(arrays(run), paper(tmp_path))
    assert (silent.exit_code, silent.pairs[0].comparable) == (0, None)
    assert statuses(silent.pairs[0]) == dict.fromkeys(["benchmark", "protocol", "rerank"], "unknown")


@pytest.mark.parametrize(
    ("split", "written", "status"),
    [
        ("market1501-500k", "Market-1501", "different"),
        ("market1501", "markt1501", "unknown"),
        ("market1501", "SYSU-MM01", "different"),
        ("cuhk03-np-detected", "CUHK03", "unknown"),
        ("cuhk03-np-detected", "cuhk03-np-labeled", "different"),
        ("cuhk03-np-detected", "CUHK03-NP (detected)", "same"),
    ],
)
def test_variants_of_a_benchmark(split, written, status):
    found = Recognition(next(each for each in BENCHMARKS if each.name == split))
    assert run_against_named("run", found, written).status == status


def test_papers_beside_each_other(tmp_path):
    common = {"benchmark": "market", "rerank": False}
    presets = {"a": "torchreid", "b": "fast-reid", "c": "layumi"}
    pairs = compare(
        *(paper(tmp_path, name=name, protocol=each, **common) for name, each in presets.items())
    ).pairs
    assert [each.comparable for each in pairs] == [True, False]


@pytest.mark.parametrize(
    ("benchmark", "protocols", "rerank", "found"),
    [
        ("market", ("torchreid", "transreid"), False, True),
        ("market", ("torchreid", "transreid"), True, False),
        ("market", ("fast-reid", "sequence-rule=ignore"), False, None),
        ("pitts30k", ("vpr", "truth=radius,radius=25,sequence-rule=keep,unmatched=zero"), False, True),
        ("pitts30k", ("vpr", "truth=radius,radius=10,sequence-rule=keep,unmatched=zero"), False, False),
        ("pitts30k", ("vpr", "truth=lists,radius=none,sequence-rule=keep,unmatched=zero"), False, None),
        ("pitts30k", ("vpr", "msls"), False, None),
    ],
)
def test_only_rules_that_act_set_papers_apart(tmp_path, benchmark, protocols, rerank, found):
    papers = [
        paper(tmp_path, name=name, protocol=each, benchmark=benchmark, rerank=rerank)
        for name, each in zip("ab", protocols, strict=True)
    ]
    assert compare(*papers).pairs[0].comparable is found


def test_papers_about_places_and_about_identities(tmp_path):
    people = paper(tmp_path, "rank-1 = 90.0", name="people", protocol="torchreid")
    streets = paper(tmp_path, '"recall@1" = 80.0', name="streets", protocol="vpr")
    silent, other = (paper(tmp_path, '"recall@1" = 70.0', name=name) for name in ("silent", "other"))
    for sources, metrics, comparable in [
        ([streets, silent, people], "recall@1 recall@1 rank-1", [None, False]),
        ([silent, other, places(0.5)], "recall@1 recall@1 recall@1", [None, None]),
        ([streets, places(0.5), arrays(make_run())], "recall@1 recall@1 mAP", [None, False]),
        ([people, places(0.5), arrays(make_run())], "rank-1 recall@1 mAP", [False, None]),
    ]:
        comparison = compare(*sources)
        assert [next(iter(each.metrics)) for each in comparison.entries] == metrics.split()
        assert [each.comparable for each in comparison.pairs] == comparable
        assert len({each.metric for each in comparison.pairs}) == 1
        assert all(each.name in render_markdown(comparison) for each in comparison.entries)
    assert compare(streets, silent).pairs[0].delta == pytest.approx(-0.1)


def rows(comparison):
    (table,) = grid.grids(comparison)
    return {name.text: figures for block in table.blocks for name, *figures in block}


def test_runs_that_only_a_paper_connects_are_not_taken_as_alike(tmp_path):
    run, smaller = make_run(), make_run(people=12)
    runs = [arrays(each) for each in (run, smaller, noisier(run), noisier(smaller))]
    comparison = compare(paper(tmp_path), *runs, names="pabab")
    assert {name: row[0].mark for name, row in rows(comparison).items()} == {"a": "", "b": "†", "p": "?"}
    assert [(each.method, len(each.runs)) for each in comparison.seeds] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize(("written", "is_best"), [(10.0, True), (99.0, False)])
def test_a_run_is_not_bold_below_a_paper_that_may_be_comparable(tmp_path, written, is_best):
    found = rows(compare(arrays(make_run()), paper(tmp_path, f"mAP = {written}"), names="rp"))
    assert (found["r"][0].best, found["p"][0].best) == (is_best, False)


def test_a_paper_under_another_protocol_stands_beside_the_rescored_run(tmp_path):
    run = make_run()
    path = paper(tmp_path, protocol=run.audit(ap="trapezoid").audited.signature)
    marks = {name: row[0].mark for name, row in rows(compare(arrays(run), path, names="rp")).items()}
    assert marks == {"r": "", "r, scored as p": "‡", "p": "‡"}


@pytest.mark.parametrize("written", ["84.95", "84.9"])
def test_a_paper_is_quoted_with_its_own_digits(tmp_path, written):
    assert rows(compare(arrays(make_run()), paper(tmp_path, f"mAP = {written}")))["paper"][0].text == written


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[metrics\n", "not valid TOML"),
        ('name = "x"', "no figures"),
        ("mAP = 70", "outside"),
        ("[[results]]\nmetrics = {mAP = 70}", "result 1: it has no name"),
        ('[[results]]\nname = "a"\n[metrics]\nmAP = 70', "belongs to no result"),
        ('[results]\nname = "a"', "not a list"),
        ("results = [1]", "not tables"),
        ("runs = 0\n[metrics]\nmAP = 70", "runs is 0"),
        ('benchmrk = "x"\n[metrics]\nmAP = 70', "Did you mean benchmark"),
        ('protocol = "layuni"\n[metrics]\nmAP = 70', "Did you mean layumi"),
        ("benchmark = 1501\n[metrics]\nmAP = 70", "not text"),
        ('rerank = "maybe"\n[metrics]\nmAP = 70', "true or false"),
        ("[metrics]\nmAP = 70\nrerank = true", "below"),
        ("[metrics]\nmAP = 170", "between 0 and 100"),
        ("[metrics]\nmAP = [1]", "not a number"),
        ('[protocol]\nmetric = "cosine"', "config"),
    ],
)
def test_bad_papers(tmp_path, text, words):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        compare(path, path)


@pytest.fixture(scope="module")
def awkward():
    run = make_run(people=40)
    return compare(*map(arrays, (noisier(run), run, Run(run.query, run.gallery[:-6]))), names=AWKWARD)


def test_only_comparable_figures_are_marked(awkward):
    marks = [(row[0].best, row[0].mark) for row in rows(awkward).values()]
    assert marks == [(False, ""), (True, "*"), (False, "†")]
    notes = " ".join(grid.notes(awkward))
    assert "not training seeds" in notes
    assert "only 40 identities" in notes


def test_names_stay_text(awkward, tmp_path):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(render_html(awkward))
    assert "script" not in tags
    assert AWKWARD[0] in texts
    lines = [line for line in render_markdown(awkward).splitlines() if line.startswith("|")]
    assert len({line.replace("\\|", "").count("|") for line in lines}) == 1
    assert r"a\_b 100\% R\&D \#1 \$x\textasciicircum{}2\$" in render_latex(awkward)
    folder = make_run().write(tmp_path)
    done = cli("compare", folder, folder, "--name", AWKWARD[1], "--name", "b")
    assert "[bold]*x*|<script>" in done.stdout
    assert "\x1b" not in done.stdout


def test_markdown_is_utf8_on_any_console(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    papers = [paper(tmp_path, name=name) for name in "ab"]
    assert "模型" in cli("compare", *papers, "--name", "a", "--name", "模型", "--format", "markdown").stdout


def compiled(comparison, folder):
    """What pdfLaTeX prints."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = render_latex(comparison)
    page = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\n\\end{{document}}"
    (folder / "table.tex").write_text(page, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "table.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_latex_compiles(awkward, tmp_path):
    assert "Output written" in compiled(awkward, tmp_path)


def test_a_long_name_leaves_the_latex_on_the_page(tmp_path):
    names = ["resnet50_ibn_a_softmax_triplet_centre_erasing_warmup", "ours"]
    comparison = compare(arrays(noisier(make_run())), arrays(make_run()), names=names)
    assert "Overfull" not in compiled(comparison, tmp_path)
