"""What people are told: the verdict, the sentence for the paper, and a report that outlives its files."""

import gc
import mmap
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from experiments import as_claim, make_run
from layouts import pictures, write

import reid_audit
from reid_audit.report.rendering.junit import render_junit
from reid_audit.report.rendering.markdown import render_markdown
from reid_audit.report.rendering.plain_text import closing_line
from reid_audit.report.rendering.protocol_sentence import protocol_sentence

WRONG = {"mAP": "12.34", "rank-1": "23.45"}


def test_fail_on_never_changes_only_the_exit_code():
    usual, lenient = (make_run().audit(claim=WRONG, fail_on=level) for level in ("error", "never"))
    assert (usual.exit_code, lenient.exit_code, lenient.passed) == (1, 0, False)
    assert lenient.to_dict() == usual.to_dict() | {"exit_code": 0}
    assert "reid-audit: FAIL" in render_markdown(lenient)
    assert "<title>FAIL" in lenient.to_html()
    assert 'failures="1"' in render_junit(lenient)
    assert "--fail-on never" in closing_line(lenient)


@pytest.mark.parametrize(
    ("level", "outcome"), [(None, (1, False)), ("never", (0, False)), ("error", (0, True))]
)
def test_never_keeps_the_verdict_that_the_config_asks_for(level, outcome):
    Path("c.toml").write_text('fail-on = "warning"\nwaivers = [{ check = "ties", reason = "unused" }]')
    report = make_run().audit(config="c.toml", fail_on=level)
    assert (report.exit_code, report.passed) == outcome


def test_a_pinned_signature_fails_on_another_split():
    run = make_run()
    Path("c.toml").write_text(f'protocol = "{run.audit().audited.signature}"')
    assert run.audit(config="c.toml").passed
    run.query = run.query[2:]
    report = run.audit(config="c.toml")
    assert (report.exit_code, report.check("benchmark").status) == (1, "error")


def leaked():
    run = make_run().with_names()
    return run.audit(train=run.gallery[:30].columns)


def shuffled():
    run = make_run()
    run.gallery.features = np.random.default_rng(0).permutation(run.gallery.features)
    return run.audit(fail_on="never")


@pytest.mark.parametrize(("audit", "check"), [(leaked, "train-overlap"), (shuffled, "id-order")])
def test_the_sentence_is_withheld_while_the_figure_is_in_doubt(audit, check):
    page = audit().to_html()
    assert "We obtain" not in page
    assert f"in doubt; see {check}" in page


def test_a_wrong_claim_or_a_repaired_fault_leaves_the_sentence():
    run, padded, half_normalised = make_run(), make_run(), make_run()
    padded.gallery += padded.gallery[:4]
    half_normalised.query.features /= np.linalg.norm(half_normalised.query.features, axis=1, keepdims=True)
    mistaken = run.audit(claim=as_claim(run.without("camera").audit().audited.metrics))
    assert mistaken.check("camera-overlap").status == "error"
    for report in (run.audit(claim=WRONG), mistaken, padded.audit(), half_normalised.audit()):
        assert not report.passed
        assert protocol_sentence(report) == protocol_sentence(run.audit()) != ""


def test_the_sentence_names_a_recognised_benchmark():
    report = replace(make_run().audit(), benchmark="msmt17")
    assert "on 60 queries of MSMT17, ranking" in protocol_sentence(report)


def test_the_sentence_names_only_rules_that_acted():
    def named(run, **options):
        sentence = protocol_sentence(run.audit(**options))
        return {
            word for word in ("camera", "junk", "sequence", "without a match", "clothes") if word in sentence
        }

    assert named(make_run()) == {"camera"}
    assert named(make_run(junk=3)) == {"camera", "junk"}
    run = make_run()
    for side in run.sides.values():
        side.columns["sequence"] = side.columns["camera"]
    run.query.columns["id"][0] = 99
    assert named(run) == {"camera", "sequence", "without a match"}
    run = make_run()
    run.query.columns["camera"] += 10
    for side in run.sides.values():
        side.columns["clothes"] = side.columns["camera"]
    assert named(run, ignore_same="clothes") == set()


@pytest.mark.parametrize("form", ["features", "matrix"])
def test_a_live_report_holds_no_file_and_still_draws_its_page(form, tmp_path, monkeypatch):
    maps = []

    class Watched(mmap.mmap):
        def __init__(self, *arguments, **options):
            maps.append(weakref.ref(self))

    monkeypatch.setattr(mmap, "mmap", Watched)
    monkeypatch.setattr("reid_audit.formats.arrays.source.MAPPED_FROM_BYTES", 0)
    run = make_run(noise=1.3).with_names()
    run.write(write(tmp_path, pictures([*run.query.columns["image"], *run.gallery.columns["image"]])))
    if form == "matrix":
        np.save(tmp_path / "distances.npy", run.distances())
    gc.disable()
    try:
        report = reid_audit.audit(tmp_path, claim=WRONG)
        assert maps
        assert not any(each() for each in maps)
    finally:
        gc.enable()
    monkeypatch.undo()
    expected = reid_audit.audit(tmp_path, claim=WRONG).to_html(thumbnails=True)
    for path in tmp_path.glob("*.npy"):
        path.write_bytes(b"")
    assert report.to_html(thumbnails=True) == expected
    assert "data:image/jpeg" in expected
