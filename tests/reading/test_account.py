"""Each column, array, label file and claimed figure is used, or is listed."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from experiments import alarms, as_claim, make_run
from layouts import (
    BOTH,
    COUNT,
    EXPECTED,
    FEATURES,
    LAYOUTS,
    LAYUMI,
    MIXED,
    PLAIN,
    G,
    Q,
    assert_right,
    command,
    keyed,
    labels,
    per_side,
    refusal,
    write,
)

import reid_audit
from reid_audit.reading.opening import open_experiment

# The layouts that hold something which the audit has no use for.
LEFT_OVER = {
    "re-ranking's inputs": ["q_q_dist.npy"],
    "numbered attributes beside features": [
        f"the numbered columns of {side}.csv" for side in ("gallery", "query")
    ],
    "cameras as cam_idx, clothes as cid": ["cid"],
}


def test_the_layouts_use_all_that_they_hold(tmp_path):
    for at, (name, files) in enumerate(LAYOUTS.items()):
        if not any(file.endswith((".h5", ".mat")) for file in files):
            loaded = open_experiment(write(tmp_path / str(at) / "run", files)).loaded
            assert list(loaded.experiment.unused.names) == LEFT_OVER.get(name, []), name


def test_what_is_left_over_is_listed_in_every_report(tmp_path):
    files = {
        "dump.npz": LAYUMI | {"query_masks": np.ones((COUNT, 2, 2)), "epoch": 60},
        "query.csv": labels(Q) | {"<sex>": Q.columns["id"] % 2},
        "old/gallery_labels.npy": G.columns["id"][::-1],
        "query_notes.xls": b"\xd0\xcf",
        "claim.json": json.dumps(as_claim(EXPECTED) | {"mAP_weighted_by_age": 50.0}),
    }
    left = ["dump.npz:epoch", "dump.npz:query_masks", "old/gallery_labels.npy", "query_notes.xls"]
    # The table holds these too.
    left += ["dump.npz:query_label", "dump.npz:query_cam"]
    assert set(assert_right(write(tmp_path / "run", files))["unused"]) == {
        "<sex>",
        "mAP_weighted_by_age",
        *left,
    }
    page = tmp_path / "report.html"
    terminal = command("run", tmp_path / "run", "--html", page)[1]
    markdown = command("run", tmp_path / "run", "--format", "markdown")[1]
    for text in (terminal, markdown, page.read_text()):
        assert "dump.npz:epoch" in text
    assert "<sex>" not in page.read_text()


def test_a_keyword_that_is_not_needed_is_listed():
    found = reid_audit.audit(keyed("{}_{}"), features=BOTH.features, num_query=COUNT)
    assert list(found.unused) == ["features", "num_query"]


def test_a_file_that_a_choice_displaces_is_listed(tmp_path):
    files = {
        "query_feats_v2.npy": Q.features[::-1],
        "reid-audit.toml": '[paths]\nquery-features = "query_features.npy"',
    }
    assert assert_right(write(tmp_path, PLAIN | files))["unused"] == ["query_feats_v2.npy"]


def test_cameras_in_a_table_of_their_own_are_found_by_image_name(tmp_path):
    def names(side):
        return [name[-13:] for name in side.columns["image"]]

    files = per_side("{}.csv", lambda side: {"image": names(side), "id": side.columns["id"]})
    files["shots.csv"] = {"image": names(MIXED), "camera": MIXED.columns["camera"]}
    assert assert_right(write(tmp_path, FEATURES | files))["unused"] == []


def test_one_id_for_all_images_is_refused_until_the_column_is_named(tmp_path):
    def table(side):
        return {
            "label": ["person"] * len(side.features),
            "global_id": side.columns["id"],
            "cam": side.columns["camera"],
        }

    assert "--column id=global_id" in refusal(write(tmp_path, FEATURES | per_side("{}.csv", table)))
    assert assert_right(tmp_path, "--column", "id=global_id")["unused"] == ["label"]


@pytest.mark.parametrize("files", [PLAIN, {"dump.npz": LAYUMI}])
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("camera=veiw", "sets camera to 'veiw'"),
        ("camra=view", "Did you mean camera?"),
        ("view", "PART=HEADER"),
    ],
)
def test_a_mistake_in_a_column_flag_is_named(files, column, cause, tmp_path):
    assert cause in refusal(write(tmp_path, files), "--column", column)


def test_an_encoding_is_asked_for_and_used(tmp_path):
    def text(side):
        rows = zip(*labels(side).values(), strict=True)
        return ("id,camera\n" + "".join(f"行人{who},{camera}\n" for who, camera in rows)).encode("gbk")

    assert "--encoding" in refusal(write(tmp_path, FEATURES | per_side("{}.csv", text)))
    assert_right(tmp_path, "--encoding", "gbk")
    assert reid_audit.audit(tmp_path, encoding="gbk").passed
    assert_right(write(tmp_path, {"reid-audit.toml": 'encoding = "gbk"'}))


def test_vectors_that_are_called_images_are_features(tmp_path):
    files = {"query_images.npy": Q.features, "gallery.npy": G.features}
    assert_right(write(tmp_path, files | keyed("{}_{}.npy", parts=("", "labels", "cams"))))


def test_the_cause_is_named_where_nothing_can_be_scored(tmp_path):
    files = {
        "query_features.npy": Q.features,
        "query_ids.npy": Q.columns["id"],
        "test_ids.npy": G.columns["id"],
    }
    message = refusal(write(tmp_path / "half", files), "--leave-one-out")
    assert "no gallery features" in message
    assert "--leave-one-out" not in message
    files = {"features.npy": G.features, "labels.npy": np.arange(len(G.features))}
    assert "no id has a second image" in refusal(write(tmp_path / "singles", files))


NEW_NAMES = ("view", "zone_b", "stuff", "col3", "x", "info", "Quelle")


def spoil(files, claim, draw):
    """Renames, blanks or moves one column, file or claim key."""
    name, new = draw.choice(sorted(files)), draw.choice(NEW_NAMES)
    kind = draw.choice(["claim key", "file", "file", "column", "column", "column"])
    if kind == "claim key":
        key = draw.choice(sorted(claim))
        claim[draw.choice(["{}_acc", "test/{}", "val_{}", "best {}", "{} (ours)", "{}_v2"]).format(key)] = (
            claim.pop(key)
        )
    elif kind == "file" or not isinstance(files[name], dict):
        content, suffix = files.pop(name), name[name.rindex(".") :]
        side = name.partition("_")[0].removesuffix(suffix)
        target = draw.choice([new + suffix, f"{side}_{new}{suffix}", f"more/{name}", name])
        files[target] = b"" if target == name else content
    else:
        column, blanks = draw.choice(sorted(files[name])), draw.random() < 0.4
        word = column.rpartition("_")[2]
        on_both_sides = draw.random() < 0.6
        for file, table in files.items():
            for header in list(table) if isinstance(table, dict) else ():
                if header.endswith(word) and (on_both_sides or (file, header) == (name, column)):
                    cells = table.pop(header)
                    blank = np.full(cells.shape, "" if file.endswith(".csv") else np.nan)
                    table[header if blanks else header.replace(word, new)] = blank if blanks else cells


def test_no_single_change_lets_a_wrong_claim_pass_cleanly(tmp_path):
    """The claim is what the files give without cameras, or has one invented figure."""
    outcomes = set()
    for seed in range(100):
        draw, run = random.Random(seed), make_run(seed % 5, people=15)
        arrays = {
            f"{name}_{part}": array
            for name, side in run.sides.items()
            for part, array in {"features": side.features, **side.columns}.items()
        }
        files = draw.choice(
            [
                {"dump.npz": arrays},
                {f"{name}.npy": array for name, array in arrays.items()},
                {f"{name}_features.npy": side.features for name, side in run.sides.items()}
                | {f"{name}.csv": dict(side.columns) for name, side in run.sides.items()},
            ]
        )
        right, rows = run.naive(), len(run.gallery.features)
        run.gallery.columns["camera"] = np.zeros(rows, int)
        claim = as_claim(run.naive() if draw.random() < 0.7 else right | {"rank-1": 0.9876})
        spoil(files, claim, draw)
        try:
            found = reid_audit.audit(write(tmp_path / str(seed), files | {"claim.json": json.dumps(claim)}))
        except reid_audit.InputError:
            outcomes.add("stopped")
            continue
        assert found.exit_code != 3, seed
        assert found.claim.status != "confirmed", (seed, list(files))
        assert not found.passed or alarms(found), (seed, list(files))
        outcomes.add("reported")
    assert outcomes == {"stopped", "reported"}


@pytest.mark.parametrize("name", ["{}.parquet", "{}_embeddings.feather", "{}.jsonl"])
def test_a_column_of_vectors_gives_the_features(tmp_path, name):
    run = make_run()
    for side_name, side in run.sides.items():
        frame = pd.DataFrame(
            side.columns | {"embedding": list(side.features), "logits": list(-side.features)}
        )
        path = tmp_path / name.format(side_name)
        if path.suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            pytest.importorskip("pyarrow")
            getattr(frame, f"to_{path.suffix[1:]}")(path)
    found = reid_audit.audit(tmp_path)
    assert found.audited.metrics == pytest.approx(run.naive())
    assert sorted(found.unused) == [f"{name.format(side)}:logits" for side in ("gallery", "query")]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_log_is_read_in_the_encoding_of_the_config(tmp_path, is_named):
    run = make_run()
    log = run.write(tmp_path) / "test.log"
    log.write_bytes(f"mAP\N{FULLWIDTH COLON}{run.naive()['mAP']:.2%}\n".encode("gbk"))
    (tmp_path / "reid-audit.toml").write_text('encoding = "gbk"')
    assert reid_audit.audit(tmp_path, claim=log if is_named else None).claim.status == "confirmed"
