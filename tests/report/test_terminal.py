import io
from dataclasses import replace
from pathlib import Path

import pytest
from experiments import cli, make_run
from report_cases import CASES, HOSTILE, report_of
from rich.console import Console

from reid_audit.report.rendering.plain_text import printable
from reid_audit.report.rendering.terminal import print_report


def lines_of(report, width=80):
    file = io.StringIO()
    print_report(report, Console(file=file, width=width, color_system=None, highlight=False))
    return file.getvalue().splitlines()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("width", [60, 80])
def test_lines_fit_and_only_the_signature_is_left_whole(case, width):
    report = replace(report_of(case), experiment="run")
    *lines, signature = lines_of(report, width)
    assert signature == report.audited.signature
    assert all(len(line) <= width and line == line.rstrip() for line in lines)


def test_the_first_screen_holds_the_files_the_verdict_the_figures_and_every_finding():
    report = report_of("flawed")
    screen = lines_of(report)[:24]
    text = " ".join(" ".join(screen).split())
    assert all(name in text for name in report.inputs.values())
    assert f"FAIL {report.headline}" in text
    assert {"claimed", "audited", "strict"} <= {line.split()[0] for line in screen if line}
    listed = [line.split()[:2] for line in screen if line.startswith(("error", "warning", "note"))]
    assert listed == [[finding.level, check_id] for check_id, finding in report.findings()]
    assert listed[0] == ["error", "camera-overlap"]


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
    assert sum(line.startswith("skipped blur, images:") for line in lines_of(report_of("matrix"))) == 1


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
