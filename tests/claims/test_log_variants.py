"""A log may hold several results of one evaluation, and a claim may mix fractions with percents."""

import numpy as np
import pytest
from experiments import alarms, make_run

import reid_audit

RUN = make_run()
RIGHT = RUN.naive()
OTHER = {name: 0.9 * value for name, value in RIGHT.items()}


def layumi(figures, start="Rank@"):
    rank = start.split()[-1]
    return f"{start}1:{figures['rank-1']:.6f} {rank}5:{figures['rank-5']:.6f} mAP:{figures['mAP']:.6f}\n"


def cross_modal(feature, figures):
    return f"{feature}:   Rank-1: {figures['rank-1']:.2%} | mAP: {figures['mAP']:.2%}\n"


def plain(figures):
    return f"mAP: {figures['mAP']:.2%}\nRank-1: {figures['rank-1']:.2%}\n"


def audit(folder, log, run=RUN):
    (run.write(folder) / "log.txt").write_text(log)
    return reid_audit.audit(folder)


LOGS = {
    "POOL": lambda own: cross_modal("FC", own) + cross_modal("POOL", OTHER),
    "FC": lambda own: cross_modal("FC", OTHER) + cross_modal("POOL", own),
    "multi-query and re-ranked": lambda own: (
        layumi(own) + layumi(OTHER, "multi Rank@") + layumi(OTHER, "top")
    ),
    "re-ranked": lambda own: plain(own) + "After re-ranking:\n" + plain(OTHER),
}


@pytest.mark.parametrize("others", LOGS)
def test_the_variant_that_the_files_give_is_the_claim(others, tmp_path):
    found = audit(tmp_path, LOGS[others](RIGHT))
    assert (found.claim.status, alarms(found)) == ("confirmed", {})
    assert f"The log's {others} result" in found.headline


@pytest.mark.parametrize("others", LOGS)
def test_a_right_result_of_an_earlier_evaluation_does_not_help(others, tmp_path):
    assert not audit(tmp_path, LOGS[others](RIGHT) + LOGS[others](RIGHT | {"mAP": 0.1234})).passed


def test_with_clothes_every_setting_is_verified(tmp_path):
    run = make_run()
    for side in run.sides.values():
        side.columns["clothes"] = 2 * side.columns["id"] + np.arange(len(side.features)) % 2
    changing = run.audit(ignore_same=["clothes"]).audited.metrics

    def log(figures):
        parts = (("", RIGHT), (" only for clothes-changing", figures))
        return "".join(
            f"Computing CMC and mAP{setting}\nResults {'-' * 20}\n"
            f"top1:{each['rank-1']:.1%} top5:{each['rank-5']:.1%} mAP:{each['mAP']:.1%}\n"
            for setting, each in parts
        )

    found = audit(tmp_path, log(changing), run)
    assert (found.claim.status, alarms(found), "not audited" in found.headline) == ("confirmed", {}, False)
    assert not audit(tmp_path, log(changing | {"mAP": 0.987}), run).passed


def test_a_curve_of_fractions_beside_a_percent(tmp_path):
    curve = np.array([RIGHT["rank-1"]] * 4 + [RIGHT["rank-5"]], np.float32)
    claim = {"mAP": round(100 * RIGHT["mAP"], 2), "cmc": curve}
    assert RUN.audit(claim=claim).claim.status == "confirmed"
    assert not RUN.audit(claim=claim | {"cmc": curve - 0.1}).passed
    arrays = {f"{name}_features": side.features for name, side in RUN.sides.items()}
    saved = reid_audit.save(
        tmp_path, claim=claim, query=RUN.query.columns, gallery=RUN.gallery.columns, **arrays
    )
    assert reid_audit.audit(saved).claim.status == "confirmed"


def test_a_fraction_beside_a_percent():
    assert RUN.audit(claim={"mAP": RIGHT["mAP"], "rank-1": 100 * RIGHT["rank-1"]}).claim.status == "confirmed"
    assert RUN.audit(claim={"mAP": 0.9, "rank-1": 2.5}).claim.claim.metrics["mAP"] == pytest.approx(0.009)
