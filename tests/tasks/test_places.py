"""Place recognition, on a synthetic street, against a naive scorer."""

import naive
import numpy as np
import pytest
from experiments import alarms, as_claim, write_table
from hypothesis import given
from hypothesis import strategies as st

import reid_audit
from reid_audit import InputError
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.geography import earth_centred, sun_elevation
from reid_audit.model.labels import as_texts
from reid_audit.model.places import Places
from reid_audit.tasks import truth_of

RECALLS = ("recall@1", "recall@5", "recall@10")


def street(seed=0, frames=120, noise=0.9, drives=2):
    """Drives along one street, 8 m a frame: descriptors, UTM positions, and which drive each row is from."""
    random = np.random.default_rng(seed)
    along = np.concatenate([8 * np.arange(frames) + random.uniform(0, 8) for _ in range(drives)])
    points = np.column_stack(
        [345_000 + 0.8 * along, 6_170_000 + 0.6 * along + random.normal(0, 2, len(along))]
    )
    waves, drive = random.normal(0, 1 / 25, 64), np.repeat(np.arange(drives), frames)
    features = (
        np.cos(along[:, None] * waves + random.uniform(0, 7, 64)) + random.normal(0, 0.5, (drives, 64))[drive]
    )
    return (features + random.normal(0, noise, features.shape)).astype(np.float32), points, drive


def recalls(query, gallery, matches, kept=True):
    order = np.argsort(np.where(kept, naive.distances(query, gallery), np.inf), axis=1)
    hits = np.take_along_axis(matches & kept, order, axis=1)
    return {f"recall@{k}": hits[:, :k].any(axis=1).mean() for k in (1, 5, 10)}


def within(one, other, radius=25):
    return np.linalg.norm(one[:, None] - other, axis=2) <= radius


def figures(report):
    return {name: report.audited.metrics[name] for name in RECALLS}


def as_degrees(points):
    """Near Copenhagen, to within a few centimetres over a kilometre."""
    return np.column_stack(
        [12.5 + (points[:, 0] - 345_000) / 63_037, 55.6 + (points[:, 1] - 6_170_000) / 111_334]
    )


class Street:
    def __init__(self, columns=("easting", "northing"), **options):
        features, self.points, _ = street(**options)
        self.query, self.gallery = np.split(features, 2)
        self.matches = within(*np.split(self.points, 2))
        written = as_degrees(self.points) if columns[0] == "lon" else self.points
        self.tables = [dict(zip(columns, side.T.copy(), strict=True)) for side in np.split(written, 2)]
        self.expected = pytest.approx(recalls(self.query, self.gallery, self.matches))

    def audit(self, **options):
        return reid_audit.audit(
            query_features=self.query,
            gallery_features=self.gallery,
            query=self.tables[0],
            gallery=self.tables[1],
            **options,
        )


@pytest.mark.parametrize("columns", [("easting", "northing"), ("lon", "lat")])
def test_utm_or_degrees_within_25_metres(columns):
    run = Street(columns)
    report = run.audit()
    assert (figures(report), alarms(report)) == (run.expected, {})
    by_radius = {each["name"]: each["recall@1"] for each in report.breakdowns["radii"]}
    assert by_radius["50 m"] == pytest.approx(
        recalls(run.query, run.gallery, within(*np.split(run.points, 2), 50))["recall@1"]
    )


@pytest.mark.parametrize("blank", ["NaN", "#N/A", "<NA>", "-", "unknown"])
def test_a_missing_coordinate_as_people_write_it(blank):
    def audit(cell):
        run = Street()
        run.tables[1]["easting"] = [cell, *map(str, run.tables[1]["easting"][1:])]
        return run.audit().audited.metrics

    assert audit(blank) == audit("")


def test_the_radius_is_inclusive_and_an_unmatched_query_is_a_miss():
    report = reid_audit.audit(
        distances=[[0, 1], [0, 1]],
        query_utm=[[500_015.1, 20.3], [900_000, 0]],
        gallery_utm=[[500_000.1, 0.3], [700_000, 0]],
    )
    assert (report.audited.scored, report.audited.metrics["recall@1"]) == (2, 0.5)


@given(st.integers(0, 1000), st.sampled_from([1, 2, 3]), st.sampled_from([0, 1, 2.5, 40]))
def test_the_grid_finds_exactly_the_pairs_within_a_radius(seed, axes, radius):
    one, other = np.random.default_rng(seed).integers(-6, 6, (2, 30, axes)).astype(float)
    one[0] = np.nan
    columns = {1: ["frame"], 2: ["easting", "northing"], 3: ["easting", "northing", "third_axis"]}[axes]
    sides = (Side(dict(zip(columns, map(as_texts, each.T), strict=True))) for each in (one, other))
    truth = truth_of(Experiment(*sides, places=Places("frames" if axes == 1 else "radius", radius)))
    found = np.transpose(truth.pairs)[truth.matching]
    assert found.tolist() == np.argwhere(within(one, other, radius)).tolist()


def test_distances_on_the_ellipsoid_and_the_height_of_the_sun():
    # A minute of latitude is 1,843 m at the equator and 1,861 m at the pole.
    for lat, metres in ((0, 1842.9), (89.9, 1861.6)):
        assert np.linalg.norm(
            np.subtract(*earth_centred(np.array([[10, lat], [10, lat + 1 / 60]])))
        ) == pytest.approx(metres, abs=0.2)
    # Noon UTC at the June solstice: overhead on the tropic, and midnight on the far side of the equator.
    noon = np.full(2, np.datetime64("2024-06-21T12:00", "s").astype(float))
    assert sun_elevation(noon, np.array([[0, 23.44], [180, 0]])) == pytest.approx([90, -66.56], abs=0.7)


def test_at_names_in_folders(tmp_path):
    run = Street()
    for folder, points, features in zip(
        ("queries", "database"), np.split(run.points, 2), (run.query, run.gallery), strict=True
    ):
        names = [
            f"@{east:010.2f}@{north:010.2f}@33@U@@@key{row}@@@@@@20180101@@.jpg"
            for row, (east, north) in enumerate(points)
        ]
        order = np.argsort(names)
        (tmp_path / "a@b").mkdir(exist_ok=True)
        (tmp_path / "a@b" / f"{folder}_images_paths.txt").write_text(
            "".join(f"/data/x@y/{folder}/{names[row]}\n" for row in order)
        )
        np.save(tmp_path / "a@b" / f"{folder}_descriptors.npy", features[order])
    report = reid_audit.audit(tmp_path / "a@b")
    assert (figures(report), alarms(report)) == (run.expected, {})


@pytest.mark.parametrize("layout", ["ragged", "database first", "patch-netvlad", "saved"])
def test_ground_truth_files(layout, tmp_path):
    run = Street()
    lists = np.fromiter((np.flatnonzero(row) for row in run.matches), object)
    if layout == "saved":
        reid_audit.save(
            tmp_path, query_features=run.query, gallery_features=run.gallery, positives=list(lists)
        )
    elif layout == "database first":
        np.save(tmp_path / "descriptors.npy", np.concatenate([run.gallery, run.query]))
    else:
        np.savez(tmp_path / "features.npz", query_features=run.query, db_features=run.gallery)
    if layout == "patch-netvlad":
        np.savez(
            tmp_path / "street_test.npz",
            utmQ=run.points[:120] * 2,
            utmDb=run.points[120:] * 2,
            posDistThr=np.array(50),
        )
    elif layout != "saved":
        np.save(tmp_path / "street_test_gt.npy", lists)
    report = reid_audit.audit(tmp_path)
    assert (figures(report), alarms(report)) == (run.expected, {})


@pytest.mark.parametrize("rows", [740, 747])
def test_gsv_cities_msls_lists(rows, reference_data, tmp_path):
    for path in (reference_data / "lists" / "msls-val").glob("*.npy"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    positives, chosen = (
        np.load(tmp_path / "msls_val_pIdx.npy", allow_pickle=True),
        np.load(tmp_path / "msls_val_qIdx.npy"),
    )
    random = np.random.default_rng(0)
    gallery, query = (
        random.standard_normal((18_871, 16), np.float32),
        random.standard_normal((747, 16), np.float32),
    )
    query[chosen[:555]] = gallery[[each[0] for each in positives[:555]]] + 0.01 * query[chosen[:555]]
    np.save(tmp_path / "database_descriptors.npy", gallery)
    np.save(tmp_path / "queries_descriptors.npy", query if rows == 747 else query[chosen])
    report = reid_audit.audit(tmp_path)
    assert (report.audited.scored, report.audited.metrics["recall@1"]) == (
        740,
        pytest.approx(0.75, abs=0.003),
    )


def test_consecutive_integers_are_frames_and_need_a_tolerance():
    run = Street()
    run.tables = [{"easting": np.arange(120), "northing": np.zeros(120)}] * 2
    with pytest.raises(InputError, match="--tolerance"):
        run.audit()
    expected = pytest.approx(
        recalls(run.query, run.gallery, np.abs(np.arange(120)[:, None] - np.arange(120)) <= 2)
    )
    assert figures(run.audit(tolerance=2)) == expected
    assert (
        figures(reid_audit.audit(query_features=run.query, gallery_features=run.gallery, tolerance=2))
        == expected
    )


def test_degrees_in_the_utm_columns_but_not_a_small_local_frame():
    run = Street(("lon", "lat"))
    run.tables = [{"easting": table["lon"], "northing": table["lat"]} for table in run.tables]
    report = run.audit()
    assert (figures(report), alarms(report)) == (run.expected, {"coordinates": "error"})
    local = Street()
    local.tables = [
        {"easting": (each["easting"] - 345_000) / 12, "northing": (each["northing"] - 6_170_000) / 12}
        for each in local.tables
    ]
    local.tables[0]["easting"][0] = local.tables[0]["northing"][0] = 0
    assert alarms(local.audit(radius=2)) == {}


@pytest.mark.parametrize("columns", [("easting", "northing"), ("lon", "lat")])
@pytest.mark.parametrize(
    ("side", "rows"), [(0, slice(None)), (1, slice(None)), (0, slice(5, 9)), (1, slice(5, 9))]
)
def test_swapped_axes(columns, side, rows):
    run = Street(columns)
    one, other = (run.tables[side][name] for name in columns)
    one[rows], other[rows] = other[rows].copy(), one[rows].copy()
    report = run.audit()
    assert alarms(report) == {"coordinates": "error"}
    # With a whole side of degrees swapped, nothing says which side is right.
    if (columns[0], side, rows) != ("lon", 1, slice(None)):
        assert figures(report) == run.expected


def test_stray_zeros_match_nothing():
    run = Street()
    for table in run.tables:
        table["easting"][:30] = table["northing"][:30] = 0
    run.matches[:30] = run.matches[:, :30] = False
    report = run.audit()
    assert (figures(report), alarms(report)) == (
        pytest.approx(recalls(run.query, run.gallery, run.matches)),
        {"coordinates": "error"},
    )


def test_a_zone_edge_through_the_street_but_not_two_distant_cities():
    run = Street()
    for table, degrees in zip(run.tables, np.split(as_degrees(run.points), 2), strict=True):
        table["easting"] = np.where(table["easting"] < 345_400, table["easting"] + 309_200, table["easting"])
        table |= {"lon": degrees[:, 0], "lat": degrees[:, 1]}
    report = run.audit()
    assert (figures(report), alarms(report)) == (run.expected, {"coordinates": "error"})
    cities = Street()
    for table in cities.tables:
        table["easting"][60:] += 210_000
        table["northing"][60:] -= 1_990_000
    assert alarms(cities.audit()) == {}


@pytest.mark.parametrize(
    ("rows", "words"), [(lambda row: row + 6, "a steady +"), (lambda row: row * 1.1, "drifting")]
)
def test_an_offset_or_a_drift_is_a_warning_not_a_repair(rows, words):
    run = Street(frames=200, noise=0.3)
    query = run.query[np.clip(np.rint(rows(np.arange(200))), 0, 199).astype(int)]
    query += np.random.default_rng(1).normal(0, 0.05, query.shape).astype(np.float32)
    report = reid_audit.audit(query_features=query, gallery_features=run.gallery, tolerance=2)
    assert alarms(report) == {"id-order": "warning"}
    assert words in report.check("id-order").findings[0].message
    assert figures(report) == pytest.approx(
        recalls(query, run.gallery, np.abs(np.arange(200)[:, None] - np.arange(200)) <= 2)
    )
    assert alarms(reid_audit.audit(query_features=run.query, gallery_features=run.gallery, tolerance=2)) == {}


def test_claims_from_a_wide_radius_or_from_pairing_by_row():
    run = Street(noise=1.6, frames=300)
    for matches, deviation in (
        (within(*np.split(run.points, 2), 100), "radius"),
        (np.eye(300, dtype=bool), "diagonal-truth"),
    ):
        report = run.audit(claim=as_claim(recalls(run.query, run.gallery, matches), 2, RECALLS))
        assert (report.claim.status, report.claim.explanations[0]) == ("mistake", (deviation,))


def flat_variant(folder, coordinates=True, train_city=2):
    features, points, drive = street(drives=3, frames=60)
    degrees = as_degrees(points) * coordinates
    # Noon and midnight UTC on a day in March.
    times = (1_710_936_000 + 43_200 * (drive == 2) + 86_400 * drive + np.arange(180)) * 1000
    table = {
        "key": [f"k{row}" for row in range(180)],
        "sequence_id": drive,
        "city_id": [1] * 180,
        "cluster": (points[:, 0] - 345_000).astype(int) // 40,
    }
    table |= {"latitude": degrees[:, 1], "longitude": degrees[:, 0], "captured_at": times}
    (folder / "postprocessed_csv").mkdir()
    write_table(folder / "postprocessed_csv" / "val.csv", table)
    write_table(
        folder / "postprocessed_csv" / "train.csv",
        {name: cells[:50] for name, cells in table.items()}
        | {"key": range(50), "city_id": [train_city] * 50},
    )
    np.save(folder / "descriptors.npy", features)
    return (
        features,
        within(points, points) if coordinates else table["cluster"][:, None] == table["cluster"],
        drive,
        table,
    )


@pytest.mark.parametrize("coordinates", [True, False])
def test_the_flat_variant_is_scored_across_sequences(coordinates, tmp_path):
    features, matches, drive, _ = flat_variant(tmp_path, coordinates)
    across, with_own = (
        recalls(features, features, matches, kept)
        for kept in (drive[:, None] != drive, ~np.eye(180, dtype=bool))
    )
    report = reid_audit.audit(tmp_path)
    assert (figures(report), alarms(report)) == (pytest.approx(across), {})
    assert [each["recall@1"] for each in report.breakdowns["sequences"]] == pytest.approx(
        [across["recall@1"], with_own["recall@1"]]
    )
    if coordinates:
        assert [(each["name"], each["queries"]) for each in report.breakdowns["day-night"]] == [
            ("day", 120),
            ("night", 60),
        ]
    inflated = reid_audit.audit(tmp_path, claim=as_claim(with_own, 2, RECALLS))
    assert (inflated.claim.explanations, alarms(inflated)) == (
        [("sequence-kept",)],
        {"same-encounter": "error"},
    )
    assert inflated.check("same-encounter").findings[0].effect["recall@1"] == pytest.approx(
        with_own["recall@1"] - across["recall@1"]
    )


def test_clusters_that_no_two_sequences_share(tmp_path):
    table = flat_variant(tmp_path, coordinates=False)[3]
    write_table(tmp_path / "postprocessed_csv" / "val.csv", table | {"cluster": table["sequence_id"]})
    with pytest.raises(InputError, match="no query has a match outside its own sequence"):
        reid_audit.audit(tmp_path)


def test_a_city_shared_with_training_and_a_repeated_key(tmp_path):
    table = flat_variant(tmp_path, train_city=1)[3]
    table["key"][7] = table["key"][100]
    write_table(tmp_path / "postprocessed_csv" / "val.csv", table)
    assert alarms(reid_audit.audit(tmp_path)) == {"train-overlap": "warning", "duplicates": "warning"}


def test_place_labels_stay_places_when_saved(tmp_path):
    features, points, drive = street(drives=3, frames=40)
    arrays = {"features": features, "labels": {"place": points[:, 0].astype(int) // 40, "sequence": drive}}
    given, saved = reid_audit.audit(arrays), reid_audit.audit(reid_audit.save(tmp_path, **arrays))
    assert (saved.audited, alarms(saved)) == (given.audited, {})
    assert "truth=place" in saved.audited.signature


def test_a_model_that_finds_only_the_same_view_is_not_at_chance():
    """Each place has twelve views, as a panorama does, and only one looks like the query."""
    random = np.random.default_rng(0)
    gallery, spots = random.standard_normal((720, 32)), 100.0 * np.column_stack([np.arange(60)] * 2)
    query = gallery[::12] + 0.5 * random.standard_normal((60, 32))
    report = reid_audit.audit(
        query_features=query, gallery_features=gallery, query_utm=spots, gallery_utm=spots.repeat(12, axis=0)
    )
    assert (alarms(report), report.audited.metrics["recall@1"]) == ({}, 1)
