"""No claimed figure, and no file that holds one, is passed over."""

import json

import pytest
from experiments import alarms, as_claim, make_run

import reid_audit
from reid_audit.errors import InputError
from reid_audit.reading.opening import open_experiment

RUN = make_run(people=12)
RIGHT = as_claim(RUN.naive(), names=("mAP", "rank-1"))
WRONG = RIGHT | {"rank-1": "99.00%"}
QUIET = {"select": "claim"}


def as_log(figures):
    return "".join(f"{name}: {value}\n" for name, value in figures.items())


@pytest.fixture
def audit(tmp_path):
    def audit(files, folder="run", **options):
        path = RUN.write(tmp_path / folder)
        for name, content in files.items():
            (path / name).parent.mkdir(exist_ok=True)
            (path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return reid_audit.audit(path, **QUIET, **options)

    return audit


def messages(report):
    return " ".join(finding.message for finding in report.check("claim").findings)


def given_as(way, figures):
    """Files and options."""
    toml = "[claim]\n" + "".join(f'"{name}" = "{value}"\n' for name, value in figures.items())
    return {
        "json": ({"claim.json": figures}, {}),
        "log": ({"test.log": as_log(figures)}, {}),
        "config": ({"reid-audit.toml": toml}, {}),
        "python": ({}, {"claim": figures}),
    }[way]


@pytest.mark.parametrize("way", ["json", "log", "config", "python"])
def test_one_rule_for_names_wherever_the_claim_is_written(audit, way):
    def outcome(**further):
        files, options = given_as(way, {"val/mAP": RIGHT["mAP"], "epoch": "60", "lr": "0.01"} | further)
        return audit(files, **options)

    for name in ("rank1_acc", "test_top1", "Rank-1 (%)"):
        assert outcome(**{name: RIGHT["rank-1"]}).claim.status == "confirmed"
    assert not outcome(rank1_acc="99.00%", ndcg="80.00%").passed
    report = outcome(ndcg="80.00%")
    assert (report.claim.status, alarms(report)) == ("inconclusive", {"claim": "warning"})
    assert "ndcg" in report.headline


@pytest.mark.parametrize("key", ["best_rank1", "acc", "rnak1", "figure", "rank1_reranked", "P@1"])
def test_a_renamed_key_never_passes_cleanly(audit, key):
    report = audit({"claim.json": {"mAP": RIGHT["mAP"], key: 99.01}})
    assert report.claim.claim.unread == (key,)
    assert alarms(report) == {"claim": "warning"}


def test_settings_beside_the_claim_stay_quiet(audit):
    settings = {"loss": 1.25, "train_time": 12.5, "margin": 0.3, "best_mAP": 99.5, "mAP_std": 1.5, "rank": 0}
    assert alarms(audit({"claim.json": RIGHT | settings | {"config": {"topk": 5.5}, "ranks": [1, 5]}})) == {}


@pytest.mark.parametrize(
    "name",
    [
        *("claims.json", "result.json", "scores.txt", "claim.json.bak", "claim", "numbers.json"),
        *("out/claim.json", "test_metrics.json", "logs/eval.json"),
    ],
)
@pytest.mark.parametrize("text", [json.dumps(WRONG), json.dumps(WRONG, indent=1)])
def test_a_renamed_claim_file_never_passes_cleanly(audit, name, text):
    assert "claim" in alarms(audit({name: text}))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.json", '{"mAP": 99.0,'),
        ("claims.json", "{"),
        ("scores.txt", "top1 came to about 99.0\n"),
        ("a.log", "Rank1, mAP\n99.0%, 98.0%\n"),
    ],
)
def test_an_unreadable_claim_file_is_reported(audit, name, text):
    report = audit({name: text})
    assert alarms(report) == {"claim": "warning"}
    assert name in messages(report)
    assert not audit({}, require="claim").passed


def test_a_log_over_the_limit_is_reported(audit, tmp_path):
    (tmp_path / "run").mkdir()
    with (tmp_path / "run/train.log").open("wb") as log:
        log.truncate(513 * 2**20)
    report = audit({})
    assert alarms(report) == {"claim": "warning"}
    assert "train.log may hold a claim, but it is larger than the limit" in messages(report)


@pytest.mark.parametrize(
    ("files", "options", "level"),
    [
        ({"claim.json": RIGHT, "test.log": as_log(WRONG)}, {}, "warning"),
        ({"a.log": as_log(RIGHT), "logs/test.log": as_log(WRONG)}, {}, "warning"),
        (given_as("config", RIGHT)[0] | {"test.log": as_log(WRONG)}, {}, "warning"),
        ({"test.log": as_log(WRONG)}, {"claim": RIGHT}, "note"),
        ({"claim.json": RIGHT, "test.log": as_log(RIGHT) + as_log(WRONG)}, {}, "note"),
        ({"claim.json": RIGHT, "test.log": as_log(as_claim(RUN.naive(), decimals=1))}, {}, "pass"),
    ],
)
def test_rival_claims(audit, files, options, level):
    report = audit(files, **options)
    assert (report.claim.status, report.check("claim").status) == ("confirmed", level)
    assert level == "pass" or (
        report.claim.claim.source in messages(report) and "test.log" in messages(report)
    )


@pytest.mark.parametrize(
    "files",
    [
        {"claim.json": {"market1501": RIGHT, "DukeMTMC": WRONG}},
        {
            "test.log": f"##### Evaluating market1501 (source) #####\n{as_log(RIGHT)}"
            f"##### Evaluating DukeMTMC (target) #####\n{as_log(WRONG)}"
        },
    ],
)
def test_names_choose_among_data_sets_and_figures_do_not(audit, files):
    assert audit(files, folder="osnet_market").claim.status == "confirmed"
    assert not audit(files, folder="duke-60").passed
    with pytest.raises(InputError, match="'market1501' and 'DukeMTMC'"):
        audit(files)


def test_global_descriptors_are_held_to_the_first_stage(audit):
    first = float(RIGHT["rank-1"].rstrip("%")) / 100
    log = f"Recall NetVLAD@1: {first:.4f}\nRecall PatchNetVLAD@1: 0.9900\n"
    report = audit({"recalls.txt": log}, folder="patchnetvlad")
    assert report.claim.status == "confirmed"
    assert "PatchNetVLAD were not audited" in messages(report)


def test_a_saved_report_confirms_every_figure(audit, tmp_path):
    first = audit({}, balanced=True)
    (tmp_path / "saved.json").write_text(json.dumps(first.to_dict()))
    again = audit({}, claim=tmp_path / "saved.json")
    assert (again.claim.status, set(again.claim.audited)) == ("confirmed", set(first.audited.metrics))


def test_the_headline_names_the_figures_that_differ():
    right = as_claim(RUN.naive(), names=("rank-20",))["rank-20"].rstrip("%")
    report = RUN.audit(claim=RIGHT | {"rank-20": "99.37%"}, **QUIET)
    assert (
        report.headline
        == f"The claim of rank-20 99.37 cannot be reproduced; the audit gives rank-20 {right}."
    )


def test_trapezoid_ap_with_one_match_each_is_no_mistake():
    run = make_run(people=40, gallery=1).without("camera")
    ranked_ids = run.gallery.columns["id"][run.distances().argsort(axis=1)]
    ranks = (ranked_ids == run.query.columns["id"][:, None]).argmax(axis=1) + 1
    trapezoid = (1 / ranks + (ranks == 1)) / 2
    report = run.audit(
        claim={"AP": f"{trapezoid.mean():.2%}", "Recall@1": f"{(ranks == 1).mean():.2%}"}, **QUIET
    )
    assert (report.claim.explanations, alarms(report)) == ([("trapezoid-ap",)], {})


def test_the_claim_beside_the_features_comes_first(tmp_path):
    (RUN.write(tmp_path / "outputs") / "claim.json").write_text(json.dumps(WRONG))
    assert not reid_audit.audit(tmp_path, **QUIET).passed


def test_the_number_of_queries_or_the_declared_benchmark_chooses_among_data_sets(tmp_path):
    table = "| Dataset | Rank-1 | mAP |\n| DukeMTMC | 80.00 | 70.00 |\n| Market1501 | 90.00 | 85.00 |\n"
    folder = make_run(people=4, queries=557).write(tmp_path / "run")
    (folder / "log.txt").write_text(table)
    assert open_experiment(folder).settings.claim.label == "DukeMTMC"
    assert open_experiment(folder, benchmark="market").settings.claim.label == "Market1501"
