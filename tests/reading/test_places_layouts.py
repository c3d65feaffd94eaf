"""Place experiments as people lay them out, each fault beside a look-alike, against a plain scorer."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from experiments import alarms

import reid_audit
from reid_audit import InputError

QUERIES, GALLERY = 60, 120
METRES_PER_DEGREE = 110_900


@pytest.fixture
def road():
    """Queries and gallery, each with its distance along one road, its key and its descriptor."""
    rng = np.random.default_rng(0)
    waves, phases = rng.normal(0, 1 / 20, 48), rng.uniform(0, 7, 48)

    def side(name, along, noise):
        features = np.cos(along[:, None] * waves + phases) + rng.normal(0, noise, (len(along), 48))
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        keys = [f"{name}{row}" for row in range(len(along))]
        return pd.DataFrame({"along": along, "key": keys, "features": list(features)})

    return side("q", np.arange(QUERIES) * 19.7 + 2.3, 1.2), side("g", np.arange(GALLERY) * 10.0, 0.3)


def ranked(query, gallery):
    return np.argsort(-np.stack(query.features) @ np.stack(gallery.features).T, axis=1)


def near(query, gallery, radius=25):
    return np.abs(query.along.to_numpy()[:, None] - gallery.along.to_numpy()) <= radius


def recall(query, gallery, k=1, radius=25):
    hits = np.take_along_axis(near(query, gallery, radius), ranked(query, gallery)[:, :k], axis=1)
    return hits.any(axis=1).mean()


def utm(side):
    return {"easting": 400_000.5, "northing": 4_000_000 + side.along}


def degrees(side):
    return {"lat": 35 + side.along / METRES_PER_DEGREE, "lon": 139.5}


def save_descriptors(folder, query, gallery):
    np.save(folder / "queries_descriptors.npy", np.stack(query.features))
    np.save(folder / "database_descriptors.npy", np.stack(gallery.features))


def audit_tables(folder, road, columns, **settings):
    save_descriptors(folder, *road)
    for name, side in zip(("query", "gallery"), road, strict=True):
        pd.DataFrame(columns(side)).to_csv(folder / f"{name}.csv", index=False)
    return reid_audit.audit(folder, **settings)


def is_query(side):
    return len(side) == QUERIES


def messages(report):
    return " ".join(
        finding["message"] for check in report.to_dict()["checks"] for finding in check["findings"]
    )


CORRECT = {
    "ids that count each side's rows": lambda side: utm(side) | {"id": side.index + 1},
    "keys that count each side's rows": lambda side: utm(side) | {"key": side.index},
    "some cities blank": lambda side: utm(side) | {"city": np.where(side.index % 4, "Oslo", "")},
    "a city in two cases": lambda side: utm(side) | {"city": "Oslo" if is_query(side) else "OSLO"},
    "numbered panoramas": lambda side: utm(side) | {"pano": side.index // 12},
    "a gallery of panoramas": lambda side: utm(side) | {"is_pano": not is_query(side)},
    "x and y": lambda side: {"x": side.along, "y": 0},
    "east and north": lambda side: {"east": side.along, "north": 7},
    "gps_lat": lambda side: {"gps_lat": degrees(side)["lat"], "gps_lon": 139.5},
    "a true minus sign": lambda side: degrees(side) | {"lon": "\N{MINUS SIGN}70.5"},
    "both systems": lambda side: utm(side) | degrees(side),
    "a road along the prime meridian": lambda side: degrees(side) | {"lon": (side.index % 9 > 0) * 1e-7},
}


@pytest.mark.parametrize("columns", CORRECT.values(), ids=CORRECT)
def test_a_correct_table_gives_the_plain_figure_and_no_alarm(columns, road, tmp_path):
    report = audit_tables(tmp_path, road, columns)
    assert (report.audited.metrics["recall@1"], alarms(report)) == (pytest.approx(recall(*road)), {})


def test_ids_that_repeat_stay_identities_beside_coordinates(road, tmp_path):
    report = audit_tables(tmp_path, road, lambda side: utm(side) | {"id": side.along // 100})
    assert "mAP" in report.audited.metrics
    assert "--truth radius" in report.inputs["layout"]


def test_ids_in_names_beside_coordinates_say_how_to_score_places(road, tmp_path):
    def columns(side):
        return utm(side) | {"image": [f"{row // 4:04}_c{row % 4}_{key}.jpg" for row, key in side.key.items()]}

    assert "--truth radius" in audit_tables(tmp_path, road, columns).inputs["layout"]
    report = reid_audit.audit(tmp_path, truth="radius")
    assert report.audited.metrics["recall@1"] == pytest.approx(recall(*road))


def pairs(columns):
    return pd.DataFrame(columns).to_numpy()


def in_europe(side):
    return pairs(degrees(side) | {"lon": 12.5})


POSITIONS = {
    "{}_coords.npy": lambda side: pairs(degrees(side)),
    "{}_gps.npy": lambda side: pairs(degrees(side))[:, ::-1],
    "{}_lat_lon.npy": in_europe,
    "{}_lonlat.txt": lambda side: in_europe(side)[:, ::-1],
    "{}_utm.npy": lambda side: pairs(utm(side)).T,
    "{}_coordinates.txt": lambda side: pairs(utm(side)),
}


@pytest.mark.parametrize("pattern", POSITIONS)
def test_arrays_of_positions(pattern, road, tmp_path):
    save_descriptors(tmp_path, *road)
    for name, side in zip(("query", "gallery"), road, strict=True):
        (np.save if "npy" in pattern else np.savetxt)(
            tmp_path / pattern.format(name), POSITIONS[pattern](side)
        )
    report = reid_audit.audit(tmp_path)
    assert (report.audited.metrics["recall@1"], alarms(report)) == (pytest.approx(recall(*road)), {})


def test_unnamed_degrees_under_90_are_refused_but_a_small_room_is_not(road):
    query, gallery = road
    arrays = {"query_features": np.stack(query.features), "gallery_features": np.stack(gallery.features)}
    with pytest.raises(InputError, match="query_latlon"):
        reid_audit.audit(arrays, query_coords=in_europe(query), gallery_coords=in_europe(gallery))
    room = [pairs({"x": side.along / 20, "y": 3}) for side in road]
    report = reid_audit.audit(arrays, query_coords=room[0], gallery_coords=room[1], radius=1.25)
    assert report.audited.metrics["recall@1"] == pytest.approx(recall(*road))


def test_netvlads_structure(road, tmp_path):
    query, gallery = road
    save_descriptors(tmp_path, *road)
    structure = {
        "dbImageFns": (gallery.key + ".jpg").to_numpy(object)[:, None],
        "utmDb": pairs(utm(gallery)).T,
        "qImageFns": (query.key + ".jpg").to_numpy(object)[:, None],
        "utmQ": pairs(utm(query)).T,
        "numQueries": QUERIES,
        "posDistThr": 12,
        "posDistSqThr": 144,
    }
    scipy.io.savemat(tmp_path / "pitts30k_test.mat", {"dbStruct": structure})
    assert reid_audit.audit(tmp_path).audited.metrics["recall@1"] == pytest.approx(recall(*road, radius=12))


@pytest.mark.parametrize("radius", [5, 25])
def test_vpr_benchs_pairs_in_any_order(radius, road, tmp_path):
    save_descriptors(tmp_path, *road)
    listed = [[row, np.flatnonzero(each).tolist()] for row, each in enumerate(near(*road, radius))]
    np.save(tmp_path / "ground_truth_new.npy", np.array(listed[::-1], object))
    found = reid_audit.audit(tmp_path).audited.metrics["recall@1"]
    assert found == pytest.approx(recall(*road, radius=radius))


REPAIRED = {
    "not degrees": lambda side: {"lat": utm(side)["northing"], "lon": utm(side)["easting"]},
    "two UTM zones": lambda side: utm(side) | degrees(side) | {"easting": 820_000 - 330_000 * is_query(side)},
}


@pytest.mark.parametrize("words", REPAIRED)
def test_coordinates_are_repaired(words, road, tmp_path):
    report = audit_tables(tmp_path, road, REPAIRED[words])
    assert alarms(report) == {"coordinates": "error"}
    assert words in messages(report)
    assert report.audited.metrics["recall@1"] == pytest.approx(recall(*road))


@pytest.mark.parametrize(
    ("first_zone", "easting", "is_utm"), [(1, 400_000, False), (7, 12.5, False), (17, 400_000, True)]
)
def test_only_utm_zones_keep_neighbours_apart(road, tmp_path, first_zone, easting, is_utm):
    def zone(side):
        return first_zone + (side.along.to_numpy() // 100).astype(int)

    report = audit_tables(tmp_path, road, lambda side: utm(side) | {"easting": easting, "zone": zone(side)})
    matches = near(*road) & ((zone(road[0])[:, None] == zone(road[1])) | (not is_utm))
    first = np.take_along_axis(matches, ranked(*road)[:, :1], axis=1)
    assert (first.mean() == recall(*road)) != is_utm
    assert report.audited.metrics["recall@1"] == pytest.approx(first.mean())


def test_one_latitude_for_two_towns_is_no_zone_edge(road, tmp_path):
    def columns(side):
        return utm(side) | {"easting": 500_000 + 250_000 * (side.along > 600), "lat": 35, "lon": 139.5}

    assert alarms(audit_tables(tmp_path, road, columns)) == {}


def test_blank_positions_are_counted(road, tmp_path):
    report = audit_tables(
        tmp_path, road, lambda side: degrees(side) | {"lon": np.where(side.index == 3, "", "139.5")}
    )
    assert alarms(report) == {}
    assert "2 images have no position" in messages(report)


def test_a_zero_on_one_axis(road, tmp_path):
    report = audit_tables(tmp_path, road, lambda side: degrees(side) | {"lon": 139.5 * (side.index != 3)})
    assert alarms(report) == {"coordinates": "error"}
    assert "2 images lie at exactly 0 on one axis" in messages(report)


def test_kilometres_make_everything_a_match(road, tmp_path):
    report = audit_tables(
        tmp_path, road, lambda side: {name: value / 1000 for name, value in utm(side).items()}
    )
    assert alarms(report) == {"coordinates": "warning"}


def test_one_side_of_zeros_is_refused_by_name(road, tmp_path):
    with pytest.raises(InputError, match="the query positions are all blank or zero"):
        audit_tables(tmp_path, road, lambda side: pd.DataFrame(degrees(side)) * (not is_query(side)))


def test_sides_that_never_meet_show_where_they_are(road, tmp_path):
    with pytest.raises(InputError, match=r"query image is at lon -139\.5.*gallery image is at lon 139\.5"):
        audit_tables(
            tmp_path, road, lambda side: degrees(side) | {"lon": -139.5 if is_query(side) else 139.5}
        )


def test_sequences_numbered_on_each_side(road, tmp_path):
    def columns(side):
        return utm(side) | {"sequence": side.along // 300}

    with pytest.raises(InputError, match=rf"its own, recall@1 {100 * recall(*road):.1f}.*--sequence-rule"):
        audit_tables(tmp_path, road, columns)
    assert reid_audit.audit(tmp_path, sequence_rule="keep").audited.metrics["recall@1"] == recall(*road)
    assert alarms(reid_audit.audit(tmp_path, sequence_rule="ignore"))["same-encounter"] == "warning"


def test_a_claim_at_a_narrow_radius_over_the_queries_that_it_leaves(road, tmp_path):
    query, gallery = road
    matched = query[near(query, gallery, 5).any(axis=1) & (query.index % 3 > 0)]
    # Every third query stands 9 m from the road.
    aside = np.where(query.index % 3 > 0, 0, 9)
    claim = {f"recall@{k}": f"{recall(matched, gallery, k, 5):.4f}" for k in (1, 5, 10)}
    report = audit_tables(
        tmp_path,
        road,
        lambda side: {"easting": side.along, "northing": aside if is_query(side) else 0},
        claim=claim,
    )
    assert sorted(report.to_dict()["claim"]["explanations"][0]) == ["radius", "unmatched-dropped"]


def test_at_names_under_a_split_folder(road, tmp_path):
    save_descriptors(tmp_path, *road)
    for name, side in zip(("queries", "database"), road, strict=True):
        (folder := tmp_path / "images" / "test" / name).mkdir(parents=True)
        for northing in utm(side)["northing"]:
            (folder / f"@0400000.00@{northing:.2f}@33@U@@@@@@@@@@@.jpg").touch()
    assert reid_audit.audit(tmp_path).audited.metrics["recall@1"] == pytest.approx(recall(*road))


def test_patch_netvlad_folders_with_positions_along_a_route(road, tmp_path):
    query, gallery = road
    np.savez(tmp_path / "route.npz", utmQ=query[["along"]], utmDb=gallery[["along"]], posDistThr=12)
    for name, side in (("query", query), ("index", gallery)):
        (tmp_path / f"route_{name}").mkdir()
        np.save(tmp_path / f"route_{name}" / "globalfeats.npy", np.stack(side.features))
    assert reid_audit.audit(tmp_path).audited.metrics["recall@1"] == pytest.approx(recall(*road, radius=12))


@pytest.mark.parametrize("folders_are_sequences", [True, False])
def test_folders_are_sequences_only_if_they_pass_the_same_places(folders_are_sequences, road, tmp_path):
    rows = pd.concat(road, ignore_index=True)
    folders = (rows.key.str[0] if folders_are_sequences else (rows.along // 400).astype(str)).to_numpy(str)
    images = [f"{folder}/{key}.jpg" for folder, key in zip(folders, rows.key, strict=True)]
    pd.DataFrame(utm(rows) | {"image": images}).to_csv(tmp_path / "metadata.csv", index=False)
    np.save(tmp_path / "descriptors.npy", features := np.stack(rows.features))
    ignored = folders[:, None] == folders if folders_are_sequences else np.eye(len(rows), dtype=bool)
    best = np.where(ignored, -2, features @ features.T).argmax(axis=1)
    plain = near(rows, rows)[np.arange(len(rows)), best].mean()
    assert reid_audit.audit(tmp_path).audited.metrics["recall@1"] == pytest.approx(plain)


@pytest.fixture
def msls(road, tmp_path):
    """The road's first half is cph, and its second sf. Two rows in three are in the subtask s2w."""
    for name, side in zip(("query", "database"), road, strict=True):
        rows = side.assign(
            **utm(side), sequence_key=name, frame_number=side.index, all=True, s2w=side.index % 3 > 0
        )
        for city, part in rows.groupby(np.where(rows.along < 600, "cph", "sf")):
            (folder := tmp_path / "train_val" / city / name).mkdir(parents=True)
            part[["key", "easting", "northing"]].to_csv(folder / "postprocessed.csv")
            part[["key", "sequence_key", "frame_number"]].to_csv(folder / "seq_info.csv")
            part[["key", "all", "s2w"]].to_csv(folder / "subtask_index.csv")
    return tmp_path


def audit_predictions(folder, road, edit):
    query, gallery = road
    lines = [[key, *gallery.key[rows[:20]]] for key, rows in zip(query.key, ranked(*road), strict=True)]
    (folder / "predictions.csv").write_text("\n".join(map(" ".join, edit(lines))))
    return reid_audit.audit(folder)


def test_many_unknown_queries_are_findings_not_a_refusal(msls, road):
    report = audit_predictions(
        msls, road, lambda lines: [[f"x{line[0]}", *line[1:]] for line in lines[:9]] + lines[9:]
    )
    assert alarms(report) == {"predictions": "error"}
    assert "9 lines start with a key that is no query's" in messages(report)


def test_a_city_whose_queries_are_all_missing(msls, road):
    report = audit_predictions(msls, road, lambda lines: lines[:31])
    assert (report.queries, alarms(report)) == (QUERIES, {"predictions": "error"})
    assert "29 queries have no line" in messages(report)


def test_file_names_in_place_of_keys(msls, road):
    with pytest.raises(InputError, match=r"its keys, such as q0\.jpg, are in none of cph and sf"):
        audit_predictions(msls, road, lambda lines: [[f"{key}.jpg" for key in line] for line in lines])


def test_descriptors_of_one_subtask(msls, road):
    save_descriptors(msls, *(side[side.index % 3 > 0] for side in road))
    assert reid_audit.audit(msls, subtask="s2w").queries == 40
    with pytest.raises(InputError, match="cover the subtask 's2w', not 'all'"):
        reid_audit.audit(msls)
    with pytest.raises(InputError, match="windows reach beyond it"):
        reid_audit.audit(msls, subtask="s2w", task="seq2im")


def test_a_log_of_another_subtask_points_to_the_flag(msls, road):
    save_descriptors(msls, *road)
    (msls / "eval.log").write_text("s2w_recall@1: 0.123\ns2w_recall@5: 0.456\n")
    assert "--subtask s2w" in messages(reid_audit.audit(msls))
