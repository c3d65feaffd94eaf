"""Protocols under which a query searches only part of the gallery, against a plain scorer."""

import naive
import numpy as np
import pandas as pd
import pytest
import scipy.io
from experiments import alarms, as_claim
from routes import RECALLS, audited, ranked, recalls, save_descriptors, seen_at

import reid_audit
from reid_audit import InputError


class City:
    """Panoramas 20 m apart, each cut into twelve images that look alike. The last two share a position."""

    def __init__(self):
        along = np.repeat(np.append(np.arange(29), 28), 12)
        asked = np.random.default_rng(0).uniform(0, 28, 60)
        self.query, self.gallery = seen_at(asked, 2.5, 1, 0.7), seen_at(along, 0.2, 2, 0.7)
        self.utm = [np.column_stack([4e5 + 20 * each, np.full(len(each), 4e6)]) for each in (asked, along)]
        self.matches = np.abs(asked[:, None] - along) <= 1.25
        self.lists = ranked(self.query, self.gallery)
        self.best = [rows[np.sort(np.unique(rows // 12, return_index=True)[1])] for rows in self.lists]

    def write(self, folder, name):
        save_descriptors(folder, self.query, self.gallery)
        np.savez(folder / name, utmQ=self.utm[0], utmDb=self.utm[1], posDistThr=25)
        return folder


CITY = City()
BEST, ALL = recalls(CITY.best, CITY.matches), recalls(CITY.lists, CITY.matches)


def test_tokyos_file_keeps_one_cutout_of_each_panorama_unless_told_otherwise(tmp_path):
    report = reid_audit.audit(CITY.write(tmp_path, "tokyo247.npz"), claim=as_claim(BEST, 2, RECALLS))
    assert BEST != ALL
    assert (audited(report), alarms(report)) == (pytest.approx(BEST), {})
    assert audited(reid_audit.audit(tmp_path, protocol=report.audited.signature)) == pytest.approx(BEST)
    older = report.audited.signature.replace("cutouts=12,", "")
    for declared in ({"protocol": older}, {"protocol": "vpr"}, {"cutouts": 1}):
        assert audited(reid_audit.audit(tmp_path, **declared)) == pytest.approx(ALL)


def test_netvlads_own_file_for_tokyo(tmp_path):
    save_descriptors(tmp_path, CITY.query, CITY.gallery)
    structure = {"utmQ": CITY.utm[0].T, "utmDb": CITY.utm[1].T, "posDistThr": 25}
    scipy.io.savemat(tmp_path / "tokyo247.mat", {"dbStruct": structure})
    assert audited(reid_audit.audit(tmp_path)) == pytest.approx(BEST)


def test_another_file_keeps_every_cutout_unless_told_otherwise(tmp_path):
    report = reid_audit.audit(CITY.write(tmp_path, "city.npz"))
    assert audited(report) == pytest.approx(ALL)
    assert "cutouts" not in report.audited.signature
    assert audited(reid_audit.audit(tmp_path, protocol="tokyo247")) == pytest.approx(BEST)


@pytest.mark.parametrize(("name", "figures"), [("city.npz", BEST), ("tokyo247.npz", ALL)])
def test_a_claim_under_the_other_rule_for_cutouts_is_a_convention(name, figures, tmp_path):
    report = reid_audit.audit(CITY.write(tmp_path, name), claim=as_claim(figures, 2, RECALLS))
    assert "cutouts" in str(report.to_dict()["claim"])
    assert "error" not in alarms(report).values()


def test_cutouts_by_row_by_label_and_in_ranked_lists():
    lists = [np.flatnonzero(row) for row in CITY.matches]
    order = np.random.default_rng(0).permutation(len(CITY.gallery))
    table = pd.DataFrame(CITY.utm[1], columns=["easting", "northing"]).assign(pano_id=np.arange(360) // 12)
    for arrays in (
        {"qf": CITY.query, "gf": CITY.gallery, "positives": lists},
        {"qf": CITY.query, "gf": CITY.gallery[order], "query_utm": CITY.utm[0], "gallery": table.iloc[order]},
        {"predictions": CITY.lists, "positives": lists},
    ):
        report = reid_audit.audit(arrays, cutouts=12)
        assert audited(report) == pytest.approx(BEST)
        hits = np.take_along_axis(CITY.matches, np.stack(CITY.best), axis=1)
        precisions = (hits * hits.cumsum(axis=1) / np.arange(1, 31))[:, :5].sum(axis=1)
        average = precisions / np.minimum(hits.sum(axis=1), 5)
        assert report.audited.metrics["map@5"] == pytest.approx(average.mean())


def test_cutouts_are_refused_where_no_images_share_a_position():
    sides = {"qf": CITY.query, "gf": CITY.gallery[:-12:12]}
    with pytest.raises(InputError, match="--cutouts 1"):
        reid_audit.audit(**sides, query_utm=CITY.utm[0], gallery_utm=CITY.utm[1][:-12:12], cutouts=12)


# Two and a half laps of 100 m, a frame each metre and second. The light changes as the drive goes on.
SECONDS = np.arange(250.0)
POSES = 100 / (2 * np.pi) * np.column_stack([f(SECONDS * 2 * np.pi / 100) for f in (np.cos, np.sin)])
DRIVE = seen_at(SECONDS % 100, 0.9, 1) + 0.8 * seen_at(SECONDS, 0, 2, scale=25)
LABELS = {"x": POSES[:, 0], "y": POSES[:, 1], "time": 1.3e9 + SECONDS}
NEAR = np.linalg.norm(POSES[:, None] - POSES, axis=2) <= 3
LATER = SECONDS - SECONDS[:, None]


def among(searched):
    lists = np.argsort(np.where(searched, naive.distances(DRIVE, DRIVE), np.inf), axis=1)
    revisits = (NEAR & searched).any(axis=1)
    return pytest.approx(recalls(lists[revisits], (NEAR & searched)[revisits])), revisits.sum(), {}


def driven(**settings):
    report = reid_audit.audit(features=DRIVE, table=LABELS, **settings)
    return (audited(report), report.audited.scored, alarms(report)), report.audited.signature


def test_frames_near_in_time_leave_the_search_whether_they_match_or_not():
    found, signature = driven(radius=3, min_gap=30, unmatched="drop")
    assert found == among(np.abs(LATER) > 30)
    assert driven(protocol=signature)[0] == found
    # A signature from before that rule took only the matches out.
    older = driven(protocol=signature.replace("loop-closure=yes,", ""))[0]
    assert older[:2] == among((np.abs(LATER) > 30) | ~NEAR)[:2] != found[:2]


def test_the_preset_and_forward_only_search_the_past():
    assert driven(protocol="loop-closure")[0] == among(LATER < -30)
    assert driven(radius=3, min_gap=30, unmatched="drop", forward_only=True)[0] == among(LATER < -30)


def test_one_drive_given_as_both_sides_and_as_a_matrix():
    settings = {"query": LABELS, "gallery": LABELS, "radius": 3, "min_gap": 30, "unmatched": "drop"}
    for scores in ({"qf": DRIVE, "gf": DRIVE}, {"distances": naive.distances(DRIVE, DRIVE)}):
        assert audited(reid_audit.audit(**scores, **settings)) == among(np.abs(LATER) > 30)[0]


def test_a_sequence_column_that_names_the_one_drive_ignores_nothing():
    table = LABELS | {"sequence": ["00"] * len(SECONDS)}
    report = reid_audit.audit(features=DRIVE, table=table, radius=3, min_gap=30, unmatched="drop")
    assert audited(report) == among(np.abs(LATER) > 30)[0]
