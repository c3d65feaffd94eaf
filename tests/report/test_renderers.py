import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import naive
import numpy as np
import pytest
from checkout import ROOT
from experiments import cli, make_run
from markdown_it import MarkdownIt
from report_cases import CASES, HOSTILE, hostile_run, report_of, with_finding

import reid_audit
from reid_audit.report.rendering.junit import render_junit
from reid_audit.report.rendering.markdown import render_markdown
from reid_audit.report.rendering.plain_text import closing_line, printable

SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def as_json(report):
    return json.loads(json.dumps(report.to_dict(), allow_nan=False))


@pytest.mark.parametrize("case", CASES)
def test_json_follows_the_schema(case):
    document = as_json(report_of(case))
    VALIDATOR.validate(document)
    assert set(document) == set(SCHEMA["properties"])
    assert set(document["breakdowns"]) <= set(SCHEMA["properties"]["breakdowns"]["properties"])


def test_the_schema_refuses_percentages():
    VALIDATOR.check_schema(SCHEMA)
    document = as_json(report_of("clean"))
    document["audited"]["metrics"]["mAP"] *= 100
    assert not VALIDATOR.is_valid(document)


def test_a_plugins_details_become_plain_json():
    loop = []
    loop.append(loop)
    details = {np.int64(1): np.array([[1.5, np.nan]]), "set": {"b", "a"}, "flag": np.True_, "thing": object()}
    details |= {"wide": np.longdouble(0.5), "far": np.float32("inf")}
    finding = reid_audit.note("Odd.", query=np.arange(2), effect={"mAP": np.float32(0.5)}, details=details)
    document = as_json(with_finding(report_of("clean"), finding))
    VALIDATOR.validate(document)
    assert document["checks"][-1]["findings"][0]["details"] == {
        "1": [[1.5, None]],
        "set": ["a", "b"],
        "flag": True,
        "thing": "object",
        "wide": 0.5,
        "far": None,
    }
    assert as_json(with_finding(report_of("clean"), reid_audit.note("Endless.", details={"loop": loop})))


@pytest.mark.parametrize("case", CASES)
def test_junit_agrees_with_the_checks(case):
    report = report_of(case)
    (suite,) = ElementTree.fromstring(render_junit(report))
    cases = {each.get("name"): each for each in suite.iter("testcase")}
    assert list(cases) == list(dict.fromkeys(each.id for each in report.checks))
    failed = [name for name, each in cases.items() if each.find("failure") is not None]
    assert failed == [each.id for each in report.checks if each.status == "error"]
    assert int(suite.get("failures")) == len(failed)
    of_other_task = sum("applies_to" in each.details for each in report.checks)
    assert f"{int(suite.get('skipped')) - of_other_task} skipped" in closing_line(report)


def test_junit_fails_a_required_check_that_was_skipped():
    root = ElementTree.fromstring(render_junit(make_run().audit(require="blur")))
    assert "Required" in root.find(".//testcase[@name='blur']/failure").get("message")


def test_users_text_stays_text_in_junit():
    xml = render_junit(report_of("hostile"))
    assert xml.isascii()
    assert printable(" ".join(HOSTILE)) in "".join(ElementTree.fromstring(xml).itertext())


@pytest.mark.parametrize("case", CASES)
def test_markdown_reads_back_as_the_report(case):
    report = report_of(case)
    markdown = render_markdown(report)
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for block in blocks for child in block.children or ()]
    assert {each.type for each in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert "html_block" not in {each.type for each in blocks}
    text = "".join(f"`{each.content}`" if each.type == "code_inline" else each.content for each in inline)
    for said in (report.headline, *(finding.message for _, finding in report.findings())):
        assert printable(said) in text
    assert markdown.splitlines()[-1] == closing_line(report)


def test_markdown_shows_the_slices_of_places():
    assert re.search(r"By city:\*\* recall@1 [\d.]+ \(north, n=40\)", render_markdown(report_of("places")))


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_per_query_rows_equal_naive_ones(tmp_path):
    run = make_run(noise=1.5, junk=8)
    run.query.columns["id"][0] = 999
    done = cli("run", run.write(tmp_path / "run"), "--format", "junit", "--per-query", tmp_path / "q.csv")
    assert ElementTree.fromstring(done.stdout).tag == "testsuites"
    absent, *rows = read_csv(tmp_path / "q.csv")
    assert (absent["ap"], absent["unscored"]) == ("", "id absent from the gallery")
    query_ids, gallery_ids, query_cameras, gallery_cameras = run.labels
    for row, (written, scores) in enumerate(zip(rows, run.distances()[1:], strict=True), 1):
        kept = naive.market_rule(query_ids[row], query_cameras[row], gallery_ids, gallery_cameras)
        hits = (gallery_ids[kept] == query_ids[row])[scores[kept].argsort()]
        assert written["ranks"].split() == [str(each + 1) for each in np.flatnonzero(hits)]
        assert (int(written["row"]), float(written["ap"])) == (row, pytest.approx(naive.step_ap(hits)))


def test_per_image_rows_hold_each_images_hash(tmp_path):
    import imagehash
    from PIL import Image

    folder = Path(report_of("clean").experiment)
    cli("run", folder, "--format", "markdown", "--per-image", tmp_path / "i.csv")
    rows = read_csv(tmp_path / "i.csv")
    assert len(rows) == report_of("clean").queries + report_of("clean").gallery
    for row in rows[::40]:
        with Image.open(folder / row["image"]) as image:
            assert row["phash"] == str(imagehash.phash(image))


def test_users_text_is_no_formula_in_csv(tmp_path):
    cli("run", hostile_run().write(tmp_path / "run"), "--format", "json", "--per-query", tmp_path / "q.csv")
    cells = {cell for row in read_csv(tmp_path / "q.csv") for cell in row.values()}
    assert {"'=1+1", "a|b", "\\x1b[31mred"} <= cells
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--per-query", "run/query.csv"], "own files"), (["--per-query", "a", "--html", "a"], "two outputs")],
)
def test_an_output_never_replaces_an_input_or_another_output(flags, cause):
    before = (make_run().write("run") / "query.csv").read_bytes()
    done = cli("run", "run", *flags)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert Path("run/query.csv").read_bytes() == before
