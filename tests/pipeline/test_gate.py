from pathlib import Path

import pytest
from checkout import ROOT
from experiments import as_claim, cli, make_run

import reid_audit
from reid_audit.report.rendering.junit import render_junit
from reid_audit.report.rendering.markdown import render_markdown
from reid_audit.report.rendering.plain_text import closing_line


def padded():
    """An error of `duplicates`, which is repaired."""
    run = make_run()
    run.gallery += run.gallery[:4]
    return run


def half_zoned():
    """A warning of `timezone`."""
    run = make_run()
    for (name, side), zone in zip(run.sides.items(), ["", "Z"], strict=True):
        side.columns["time"] = [f"2024-01-{10 + len(name)}T12:00:00{zone}"] * len(side.features)
    return run


def waiving(check, reason="known and harmless", more=""):
    config = Path("waivers.toml")
    config.write_text(f'[[waivers]]\ncheck = "{check}"\nreason = "{reason}"\n{more}')
    return config


@pytest.mark.parametrize(
    ("level", "codes"),
    [(None, [0, 0, 1]), ("error", [0, 0, 1]), ("warning", [0, 1, 1]), ("never", [0, 0, 0])],
)
def test_fail_on(level, codes):
    assert [run().audit(fail_on=level).exit_code for run in (make_run, half_zoned, padded)] == codes


def test_the_verdict_says_when_a_warning_failed_the_run():
    assert (
        half_zoned().audit(fail_on="warning").headline.endswith("the warning from timezone failed the run.")
    )
    assert "warning" not in half_zoned().audit().headline


def test_require_fails_a_skip_and_says_so():
    report = make_run().audit(require="blur,junk", fail_on="never")
    assert [each.id for each in report.checks if each.fails] == ["blur"]
    assert report.exit_code == 1
    assert "the required blur could not run" in report.headline
    assert "(1 required)" in closing_line(report)


def test_require_claim_needs_enough_digits():
    run = make_run(noise=1.4)
    claims = [None, as_claim(run.naive(), 0, ["mAP"]), as_claim(run.naive())]
    assert [run.audit(claim=each, require="claim").exit_code for each in claims] == [1, 1, 0]


def test_a_waiver_does_not_stand_in_for_a_required_check():
    report = make_run().audit(config=waiving("blur"), require="blur")
    assert (report.exit_code, report.check("blur").skipped) == (1, True)


@pytest.mark.parametrize(
    "options", [{"ignore": "duplicates"}, {"select": "junk,ties"}, {"config": "waivers.toml"}]
)
def test_what_is_reported_never_changes_the_audited_figure(options):
    waiving("duplicates")
    report = padded().audit(**options)
    assert (report.exit_code, report.audited) == (0, padded().audit().audited)


def test_checks_left_out_are_counted_and_a_required_one_is_selected():
    report = make_run().audit(select="junk", require="ties")
    assert [each.id for each in report.checks] == ["junk", "ties"]
    assert f"{len(make_run().audit().checks) - 2} ignored" in closing_line(report)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ignore": "blurr"}, "Did you mean blur"),
        ({"require": "blur", "ignore": "blur"}, "both required and ignored"),
        ({"fail_on": "warnings"}, "Did you mean warning"),
    ],
)
def test_a_mistyped_gate_is_refused(options, words):
    with pytest.raises(reid_audit.InputError, match=words):
        make_run().audit(**options)


def test_a_waived_finding_stays_visible_in_every_output():
    report = padded().audit(config=waiving("duplicates"))
    assert report.check("duplicates").status == "waived"
    assert "1 waived" in closing_line(report)
    for output in (str(report.to_dict()), render_junit(report), render_markdown(report), report.to_html()):
        assert "known and harmless" in output
        assert "padded" in output


def test_a_waiver_covers_only_the_text_that_it_names():
    assert padded().audit(config=waiving("duplicates", more='containing = "padded"')).exit_code == 0
    assert padded().audit(config=waiving("duplicates", more='containing = "near copies"')).exit_code == 1


def test_an_unused_waiver_warns():
    report = make_run().audit(config=waiving("ties"), fail_on="warning")
    assert (report.exit_code, report.check("ties").status) == (1, "warning")
    assert "unused" in report.check("ties").findings[0].message


def test_an_unused_waiver_does_not_make_a_skipped_check_required():
    report = make_run().audit(config=waiving("timezone"), fail_on="warning")
    assert report.headline.endswith("the warning from timezone failed the run.")
    for text in (render_junit(report), render_markdown(report), closing_line(report), report.to_html()):
        assert "required" not in text.lower()


def test_markdown_is_utf8_on_any_console(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "Łódź" in cli("run", make_run().write("Łódź"), "--format", "markdown").stdout


def test_a_waiver_needs_a_reason():
    with pytest.raises(reid_audit.InputError, match="reason"):
        padded().audit(config=waiving("duplicates", reason=" "))


@pytest.mark.parametrize("format", ["terminal", "json", "junit", "markdown"])
def test_every_format_gives_the_exit_code(format):
    assert cli("run", padded().write("run"), "--format", format, "--no-html").returncode == 1


def test_the_documented_config_waives_what_it_says():
    manual = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
    Path("documented.toml").write_text(manual.partition("```toml")[2].partition("```")[0])
    run = half_zoned()
    report = run.audit(config="documented.toml", claim=as_claim(run.naive()))
    assert (report.exit_code, report.check("timezone").status) == (0, "waived")
