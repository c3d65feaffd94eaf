from pathlib import Path

import pytest
from layouts import LAYUMI, PLAIN, RUN, G, Q, assert_right, command, labels, report, write

import reid_audit
from reid_audit.reading.config_search import find_config

WRONG_CLAIM = "[claim]\nmAP = 1.23\n"


def saved(folder, **options):
    arrays = {"query_features": Q.features, "gallery_features": G.features}
    return reid_audit.save(folder, query=labels(Q), gallery=labels(G), **arrays, **options)


def merged(tmp_path, far, near):
    write(tmp_path, {"reid-audit.toml": far, "run/reid-audit.toml": near})
    return find_config(tmp_path / "run")


@pytest.mark.parametrize("pinned_in", ["above", "current", "given"])
def test_a_saved_protocol_and_a_pinned_claim_both_apply(pinned_in, tmp_path):
    run = saved(tmp_path / "runs/a", protocol="torchreid")
    place = {"above": tmp_path, "current": Path(), "given": tmp_path / "ci"}[pinned_in]
    write(place, {"reid-audit.toml": WRONG_CLAIM})
    flags = ["--config", place / "reid-audit.toml"] * (pinned_in == "given")
    found = assert_right(run, *flags, expected=RUN.naive("euclidean"))
    assert found["claim"]["metrics"] == {"mAP": pytest.approx(0.0123)}
    assert command("run", run, *flags, "--no-html")[0] == 1


def test_another_experiment_in_the_current_folder_lends_nothing(tmp_path):
    write(Path(), PLAIN | {"reid-audit.toml": WRONG_CLAIM})
    assert find_config(saved(tmp_path, protocol="torchreid")).settings.claim is None


def test_a_given_config_replaces_the_found_ones(tmp_path):
    write(tmp_path, PLAIN | {"reid-audit.toml": WRONG_CLAIM, "ci.toml": ""})
    assert command("run", tmp_path, "--config", tmp_path / "ci.toml", "--no-html")[0] == 0


def test_each_key_comes_from_the_nearest_file_that_states_it(tmp_path):
    far = """fail-on = "warning"
    require = ["claim"]
    ignore = ["blur", "ties"]
    encoding = "gbk"
    benchmark = "market1501"
    paths = { query = "far.csv", gallery = "far.csv" }
    columns = { id = "far", camera = "view", day-first = true }
    thresholds = { sharpness = 50, occlusion = 0.2 }
    claim = { mAP = 72.30, rank-1 = 88.1 }
    waivers = [{ check = "ties", reason = "far" }, { check = "junk", reason = "far" }]
    """
    near = """fail-on = "error"
    require = ["ties"]
    paths = { query = "near.csv" }
    columns = { id = "near", day-first = false }
    thresholds = { sharpness = 100 }
    claim = { "recall@1" = 0.5 }
    waivers = [{ check = "ties", reason = "near" }]
    """
    config = merged(tmp_path, far, near)
    gate, limits = config.settings.gate, config.settings.limits
    assert (gate.fail_on, gate.require, gate.ignore) == ("error", ("ties",), ("blur",))
    assert {each.check: each.reason for each in gate.waivers} == {"ties": "near", "junk": "far"}
    assert (limits.sharpness, limits.occlusion) == (100, 0.2)
    assert config.paths == {"query": "near.csv", "gallery": "far.csv"}
    assert (config.columns, config.day_first) == ({"id": "near", "camera": "view"}, False)
    assert (config.encoding, config.settings.benchmark) == ("gbk", "market1501")
    assert config.settings.claim.metrics == pytest.approx({"mAP": 0.723, "rank-1": 0.5})


@pytest.mark.parametrize(
    ("far", "near", "expected"),
    [
        ('{ metric = "dot", ranks = [3] }', '"torchreid"', {"metric": "euclidean", "ranks": (3,)}),
        ('"layumi"', '{ metric = "dot" }', {"metric": "dot", "ap": "trapezoid"}),
        ('"cuhk03-classic"', '"msls"', {"cmc": "first-match", "radius": 25}),
        ('{ ignore-same = "day" }', '"clothes-changing"', {"ignore_same": ("clothes", "day")}),
        ('"clothes-changing"', '"reid-audit/1,ap=trapezoid,split=ab"', {"ignore_same": ()}),
    ],
)
def test_presets_and_single_settings_merge(far, near, expected, tmp_path):
    protocol = merged(tmp_path, f"protocol = {far}", f"protocol = {near}").settings.declaration.protocol
    assert {name: getattr(protocol, name) for name in expected} == expected


def test_a_pinned_split_outlasts_a_nearer_preset(tmp_path):
    config = merged(tmp_path, 'protocol = "reid-audit/1,ap=step,split=ab"', 'protocol = "torchreid"')
    assert config.settings.declaration.split == "ab"


def test_the_config_beside_features_in_a_subfolder_applies(tmp_path):
    config = 'protocol = "torchreid"\npaths.claim = "final.data"'
    write(tmp_path / "features", PLAIN | {"reid-audit.toml": config, "final.data": "mAP: 1.23%"})
    found = assert_right(tmp_path, expected=RUN.naive("euclidean"))
    assert found["claim"]["metrics"] == {"mAP": pytest.approx(0.0123)}


def test_the_output_of_fix_takes_no_claim_or_path_from_above(tmp_path):
    files = {name.replace("query.csv", "left.csv"): content for name, content in PLAIN.items()}
    write(tmp_path, files | {"reid-audit.toml": 'paths.query = "left.csv"\n' + WRONG_CLAIM})
    assert command("fix", tmp_path, "--out", tmp_path / "fixed")[0] == 0
    assert report(tmp_path / "fixed")["claim"] is None


@pytest.mark.parametrize("flags", [[], ["--config", "ci.toml"]])
def test_a_saved_subfolder_brings_its_claim_protocol_and_record(flags, tmp_path):
    Path("ci.toml").touch()
    run = saved(tmp_path / "audit", protocol="torchreid", claim={"mAP": "1.23"})
    write(run, {"query.csv": labels(Q[::-1])})
    found = assert_right(tmp_path, *flags, expected=RUN.naive("euclidean"))
    assert found["claim"]["metrics"] == {"mAP": pytest.approx(0.0123)}
    assert {each["id"]: each["status"] for each in found["checks"]}["id-order"] == "error"


@pytest.mark.parametrize(("more", "applies"), [("", True), ('paths.bundle = "other.npz"', False)])
def test_a_pinned_claim_file_applies_to_a_bundle_unless_it_is_for_other_scores(more, applies, tmp_path):
    config = f'paths.claim = "result.txt"\n{more}'
    write(tmp_path, {"a.npz": LAYUMI, "result.txt": "mAP: 1.23%", "reid-audit.toml": config})
    assert (report(tmp_path / "a.npz")["claim"] is not None) == applies


def test_a_subfolder_that_cannot_be_read_without_its_config(tmp_path):
    tables = {
        f"{name}.csv": {"tier": side.columns["id"], "camera": side.columns["camera"]}
        for name, side in RUN.sides.items()
    }
    write(tmp_path / "features", PLAIN | tables)
    assert command("run", tmp_path, "--no-html")[0] == 2
    write(tmp_path / "features", {"reid-audit.toml": 'columns.id = "tier"'})
    assert_right(tmp_path)
