import csv
import shutil
from importlib.resources import files

import numpy as np
import pytest
from experiments import alarms, cli, make_run, write_table
from PIL import Image

import reid_audit
from reid_audit.errors import InputError
from reid_audit.pipeline.run import run_audit
from reid_audit.reading.opening import open_experiment
from reid_audit.writing.fixing import write_fixed


def fixed(folder, out, strict=False, requery=False, **options):
    audit, report = run_audit(open_experiment(folder, claim=False, **options))
    write_fixed(audit, out, strict, requery)
    return report, reid_audit.audit(out)


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def padded(run):
    run.gallery += run.gallery[:3]


def interleaved(run):
    run.gallery.features = np.concatenate([run.gallery.features[gpu::4] for gpu in range(4)])


def renumbered(run):
    run.with_names().query.columns["camera"] -= 1


def half_normalised(run):
    run.query.features /= np.linalg.norm(run.query.features, axis=1, keepdims=True)


def own_matches(run):
    run.gallery += run.query
    for side in run.sides.values():
        del side.columns["camera"]


def turned(run):
    run.gallery.features = run.gallery.features.T


def all_at_once(run):
    for fault in (renumbered, interleaved, half_normalised):
        fault(run)
    run.query += run.query[:2]


@pytest.mark.parametrize(
    "fault", [padded, interleaved, renumbered, half_normalised, own_matches, turned, all_at_once]
)
@pytest.mark.parametrize("protocol", [None, "torchreid"])
def test_the_output_gives_the_audited_figures_and_no_error(fault, protocol, tmp_path):
    run = make_run(junk=6)
    fault(run)
    before, after = fixed(run.write(tmp_path / "in"), tmp_path / "out", protocol=protocol)
    assert (alarms(after), after.audited.signature) == ({}, before.audited.signature)
    assert after.audited.metrics == pytest.approx(before.audited.metrics, abs=1e-9)


def test_a_reversed_transposed_matrix_is_written_the_right_way(tmp_path):
    run = make_run()
    for path in run.write(tmp_path / "in").glob("*.npy"):
        path.unlink()
    np.save(tmp_path / "in" / "distances.npy", -run.distances().T)
    _, after = fixed(tmp_path / "in", tmp_path / "out")
    assert (after.check("matrix-orientation").status, after.audited.metrics) == (
        "pass",
        pytest.approx(run.naive()),
    )


def test_strict_writes_the_strict_figure_and_lists_each_row(tmp_path):
    folder = shutil.copytree(str(files("reid_audit_samples") / "flawed"), tmp_path / "in")
    before, after = fixed(folder, tmp_path / "out", strict=True)
    changes = rows_of(tmp_path / "out" / "changes.csv")
    assert after.audited.metrics == pytest.approx(before.strict.metrics)
    assert (after.check("images").status, after.check("blur").status) == ("pass", "pass")
    assert [int(each["row"]) for each in changes if each["reason"] == "blur"] == before.check(
        "blur"
    ).findings[0].gallery
    assert len({each["row"] for each in changes}) == len(rows_of(folder / "gallery.csv")) - after.gallery


@pytest.mark.parametrize("setting", ["rerank", "query_expansion"])
def test_rows_that_strict_drops_take_no_part_in_post_processing(tmp_path, setting):
    run = make_run(noise=1.3)
    for side in run.sides.values():
        side.columns["occlusion"] = 0.9 * (np.arange(len(side.features)) % 5 == 0)
    folder = run.write(tmp_path / "in")
    (folder / "reid-audit.toml").write_text(f"[protocol]\n{setting.replace('_', '-')} = true\n")
    before, after = fixed(folder, tmp_path / "out", strict=True)
    assert after.audited.metrics == pytest.approx(before.strict.metrics)


def test_requery_draws_from_the_least_seen_camera(tmp_path):
    run = make_run(people=6, gallery=9, cameras=3)
    run.gallery = run.gallery[np.random.default_rng(0).random(54) < 0.8]
    fixed(run.write(tmp_path / "in"), tmp_path / "out", requery=True)
    query, gallery = (rows_of(tmp_path / "out" / f"{side}.csv") for side in ("query", "gallery"))
    assert len(query) + len(gallery) == len((run.query + run.gallery).features)
    for who in "123456":
        (camera,) = {row["camera"] for row in query if row["id"] == who}
        others = [row["camera"] for row in gallery if row["id"] == who]
        assert camera not in others
        assert sum(row["id"] == who for row in query) <= min(map(others.count, others))
    features = np.concatenate(
        [np.load(tmp_path / "out" / f"{side}_features.npy") for side in ("query", "gallery")]
    )
    ids = dict(
        zip(
            map(bytes, (run.query + run.gallery).features),
            (run.query + run.gallery).columns["id"],
            strict=True,
        )
    )
    assert [str(ids[bytes(row)]) for row in features] == [row["id"] for row in query + gallery]


def test_features_stay_raw_where_normalising_would_move_the_figure(tmp_path):
    run = make_run()
    half_normalised(run)
    done = cli("fix", run.write(tmp_path / "in"), "--out", tmp_path / "out", "--query-expansion")
    assert "Not repaired, normalization" in done.stdout
    before = reid_audit.audit(tmp_path / "in", query_expansion=True)
    assert reid_audit.audit(tmp_path / "out").audited.metrics == pytest.approx(before.audited.metrics)


def test_rows_whose_coordinates_were_repaired_are_listed(tmp_path):
    run = make_run()
    for side in run.sides.values():
        side.columns = {"easting": 5e5 + 100 * side.columns["id"], "northing": 4e6 + side.columns["camera"]}
    for cells in run.gallery.columns.values():
        cells[[5, 70]] = 0
    before, after = fixed(run.write(tmp_path / "in"), tmp_path / "out")
    changes = [(each["side"], each["row"], each["reason"]) for each in rows_of(tmp_path / "out/changes.csv")]
    assert changes == [("gallery", "5", "coordinates"), ("gallery", "70", "coordinates")]
    assert after.audited.metrics == pytest.approx(before.audited.metrics)


def test_waivers_and_masks_are_carried_over(tmp_path):
    run = make_run()
    run.query.features[3] = np.nan
    run.gallery.columns["mask"] = np.where(np.arange(180) == 7, "legs.png", "")
    folder = run.write(tmp_path / "in")
    Image.fromarray(np.repeat(np.uint8([0, 0, 0, 255]), 8).reshape(16, 2)).save(folder / "legs.png")
    (folder / "reid-audit.toml").write_text(
        'require = ["claim"]\n[[waivers]]\ncheck = "feature-health"\nreason = "A broken file"\n'
    )
    _, after = fixed(folder, tmp_path / "out")
    assert (after.check("feature-health").status, after.exit_code) == ("waived", 0)
    assert after.check("occlusion").findings[0].gallery == [7]


def test_strict_refuses_to_leave_no_match(tmp_path):
    run = make_run()
    for side in run.sides.values():
        side.columns["time"] = 1_600_000_000 + 9000 * side.columns["id"] + side.columns["camera"]
    with pytest.raises(InputError, match="no query would be left"):
        fixed(run.write(tmp_path / "in"), tmp_path / "out", strict=True)
    assert not (tmp_path / "out").exists()


def test_requery_of_one_set_drops_only_what_strict_does(tmp_path):
    images, folder = make_run().gallery, tmp_path / "in"
    folder.mkdir()
    np.save(folder / "features.npy", images.features)
    occlusion = 0.9 * (np.arange(180) == 7)
    write_table(folder / "labels.csv", images.columns | {"occlusion": occlusion, "number": np.arange(180)})
    fixed(folder, tmp_path / "out", strict=True, requery=True)
    query, gallery, changes = (
        rows_of(tmp_path / f"out/{name}.csv") for name in ("query", "gallery", "changes")
    )
    assert sorted(int(row["number"]) for row in query + gallery) == [n for n in range(180) if n != 7]
    assert [(each["row"], each["action"]) for each in changes] == [
        ("7", "dropped"),
        *((row["number"], "moved") for row in query),
    ]


def test_the_command_lists_its_changes_and_never_overwrites(tmp_path):
    run = make_run()
    padded(run)
    folder = run.write(tmp_path / "in")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (tmp_path / "out").mkdir()
    empty = (tmp_path / "out").stat()
    done = cli("fix", folder, "--out", ".", cwd=tmp_path / "out")
    assert (tmp_path / "out").stat().st_ino == empty.st_ino
    assert (done.returncode, "dropped 3 gallery rows (duplicates): 180, 181 and 182" in done.stdout) == (
        0,
        True,
    )
    for out in (tmp_path / "out", folder):
        refused = cli("fix", folder, "--out", out)
        assert (refused.returncode, "never overwrites" in refused.stderr) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
