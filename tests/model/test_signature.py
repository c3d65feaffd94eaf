import pytest
from experiments import alarms, as_claim, make_run
from report_cases import report_of

from reid_audit import InputError
from reid_audit.model.protocol import Protocol
from reid_audit.model.signature import parse_signature

# What version 2 means by silence. Signatures stand in papers, so these lines must never change.
SHARED = (
    "metric=cosine,sequence-rule=ignore,ignore-same=none,require-same=none,query-expansion=no,rerank=no,"
    "post-processed=no,min-gap=none,max-gap=none,forward-only=no,ranks=1+5+10+20,measure=none"
)
IDENTITIES = (
    "truth=id,ap=step,cmc=first-match,camera-rule=same-id,junk=ignore,distractors=keep,unmatched=drop,"
    "gallery=all,multi-query=no,balanced=no"
)
PLACES = (
    "unmatched=zero,radius=none,tolerance=none,heading=none,cutouts=1,loop-closure=no,ranked-lists=no,"
    "task=im2im,window=3,subtask=all,cities=none"
)


@pytest.mark.parametrize(
    ("short", "meaning"),
    [
        ("metric=cosine", f"{SHARED},{IDENTITIES}"),
        ("truth=lists", f"{SHARED},{PLACES}"),
        ("rerank=yes", "rerank-with=20:6:0.3:2"),
    ],
)
def test_the_defaults_of_version_2_are_frozen(short, meaning):
    declared = parse_signature(f"reid-audit/2,{short},split=ab", "test")[0]
    assert declared.items() >= parse_signature(meaning, "test")[0].items()


def test_it_spells_what_readers_look_for_and_little_else():
    def settings(report):
        return report.audited.signature.partition(",split=")[0]

    plain = "reid-audit/2,metric=cosine,ap=step,camera-rule=same-id"
    assert settings(make_run().audit()) == plain
    # There is no sequence, no junk and no query in the gallery for these to act on.
    assert settings(make_run().audit(sequence_rule="keep", junk="keep", leave_one_out=False)) == plain
    assert settings(make_run(junk=3).audit(junk="keep")) == f"{plain},junk=keep"
    assert "leave-one-out=yes" in settings(report_of("one-set"))
    assert settings(report_of("places")) == "reid-audit/2,truth=radius,metric=cosine,radius=25"


def test_it_declares_what_it_leaves_out():
    run = make_run(noise=1.5)
    claim = as_claim(run.audit(cmc="all-shots").audited.metrics)
    assert run.audit(claim=claim).passed
    assert alarms(run.audit(claim=claim, protocol=run.audit().audited.signature)) == {"claim": "error"}


def test_version_1_declares_only_what_it_spells():
    assert parse_signature("reid-audit/1,ap=trapezoid", "test") == ({"ap": "trapezoid"}, None)
    older = parse_signature("reid-audit/1,truth=radius,radius=10", "test")[0]
    assert (Protocol(**older).unmatched, older["cutouts"]) == ("drop", 1)


def test_a_later_version_is_refused():
    with pytest.raises(InputError, match="upgrade"):
        parse_signature("reid-audit/3,metric=cosine", "test")
