import io
import os
from dataclasses import replace
from pathlib import Path

import pytest
from experiments import as_claim, cli, make_run
from report_cases import CASES, HOSTILE, report_of
from rich.console import Console

from reid_audit.report.rendering.plain_text import printable
from reid_audit.report.rendering.terminal import print_report


def lines_of(report, width=80, verbose=False):
    file = io.StringIO()
    print_report(report, Console(file=file, width=width, color_system=None, highlight=False), verbose)
    return file.getvalue().splitlines()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("width", "verbose"), [(60, False), (80, True)])
def test_lines_fit_and_only_the_signature_is_left_whole(case, width, verbose):
    report = replace(report_of(case), experiment="run")
    *lines, signature = lines_of(report, width, verbose)
    assert signature == report.audited.signature
    assert all(len(line) <= width and line == line.rstrip() for line in lines)


def text_of(report, verbose=False):
    return " ".join(" ".join(lines_of(report, 100, verbose)).split())


@pytest.mark.parametrize("verbose", [False, True])
def test_the_verdict_comes_first_and_each_finding_once(verbose):
    report = report_of("flawed")
    lines, text = lines_of(report, 100, verbose), text_of(report, verbose)
    assert all(name in text for name in report.inputs.values())
    assert f"FAIL {report.headline}" in text
    assert {"claimed", "audited", "strict"} <= {line.split()[0] for line in lines[:14] if line}
    listed = [line.split()[:2] for line in lines if line.startswith(("error ", "warning ", "note "))]
    assert listed == [[finding.level, check_id] for check_id, finding in report.findings()]
    assert all(text.count(finding.message[:50]) == 1 for _, finding in report.findings())


def test_routine_notes_are_folded_and_have_no_remedy():
    report = make_run(junk=5).audit()
    short, whole = text_of(report), text_of(report, verbose=True)
    assert "Normal here: camera-overlap, junk." in short
    for check_id in ("camera-overlap", "junk"):
        (finding,) = report.check(check_id).findings
        assert finding.message in whole
        assert finding.message not in short
    assert "Remedy" not in whole


def test_checks_of_the_other_task_are_left_out_unless_required():
    assert "coordinates" not in text_of(make_run().audit(), verbose=True)
    assert "camera-overlap" not in text_of(report_of("places"), verbose=True)
    assert "required coordinates: It applies to places" in text_of(make_run().audit(require="coordinates"))


def test_the_short_report_keeps_what_could_change_the_figure():
    run = make_run(noise=1.4).without("camera")
    report = run.audit()
    claimed = run.audit(claim=as_claim(run.audit(ap="trapezoid").audited.metrics))
    assert "No camera rule was applied" in text_of(report)
    assert "not used: shoes" in text_of(replace(report, unused=["shoes"]))
    assert claimed.check("claim").findings[0].message in text_of(claimed)


def test_a_correct_market_run_is_short(reference_data):
    claim = ["--claim", "mAP=24.67,rank-1=49.73"]
    done = cli("run", reference_data / "market-osnet", *claim, env=os.environ | {"COLUMNS": "100"})
    lines = done.stdout.splitlines()
    assert (done.returncode, "This is Market-1501" in done.stdout) == (0, True)
    assert len(lines) <= 20
    assert max(map(len, lines[1:])) <= 100


def test_a_bundle_is_named_once():
    inputs = {
        "query features": "r.mat:query_f",
        "query ids": "r.mat:query_label",
        "gallery features": "r.mat:g",
    }
    assert lines_of(replace(report_of("tiny"), inputs=inputs))[1:4] == [
        "  query: features query_f, ids query_label",
        "  gallery: features g",
        "  bundle: r.mat",
    ]


def test_skipped_checks_share_their_reason():
    lines = lines_of(report_of("matrix"), verbose=True)
    assert sum(line.startswith("skipped blur, images") for line in lines) == 1
    assert "Skipped: blur, claim, images" in text_of(report_of("matrix"))


def test_users_text_stays_text():
    text = "\n".join(lines_of(report_of("hostile")))
    assert all(printable(each) in text for each in HOSTILE)
    assert "\x1b" not in text


def test_places_show_their_slices():
    assert any(line.startswith("By day and night: recall@1") for line in lines_of(report_of("places")))


def test_a_terminal_run_writes_the_page_and_ends_with_the_tally():
    folder, page = make_run(noise=0.3).write("run"), Path("reid-audit-report.html")
    assert (
        cli("run", folder, "--no-html").returncode == cli("run", folder, "--format", "json").returncode == 0
    )
    assert not page.exists()
    *_, written, last = cli("run", folder).stdout.splitlines()
    assert page.read_text(encoding="utf-8").startswith("<!doctype html>")
    assert written == f"HTML report: {page}"
    assert last.startswith("PASS")
    assert last.endswith("skipped; no claim to verify.")
