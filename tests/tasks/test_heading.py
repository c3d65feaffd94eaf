"""A limit on how far a match may face away from the query, against a plain scorer."""

import numpy as np
import pytest
from routes import audited, ranked, recalls, two_passes

import reid_audit
from reid_audit import InputError

FRAMES = np.arange(80)
QUERY, GALLERY = two_passes(FRAMES, 80)
# Around north, so that many pairs lie either side of 360.
HEADINGS = np.random.default_rng(0).integers(-60, 60, (2, 80)) % 360


def audit(column="heading", headings=HEADINGS, **settings):
    query, gallery = (
        {"easting": 4e5 + 10.5 * FRAMES, "northing": np.full(80, 5e6), column: each} for each in headings
    )
    return reid_audit.audit(qf=QUERY, gf=GALLERY, query=query, gallery=gallery, **settings)


@pytest.mark.parametrize("column", ["heading", "ca"])
def test_a_match_must_face_the_querys_way(column):
    near = np.abs(FRAMES[:, None] - FRAMES) <= 2
    facing = np.cos(np.radians(HEADINGS[0][:, None] - HEADINGS[1])) >= np.cos(np.radians(40.001))
    limited, plain = audit(column, heading=40), audit(column)
    assert audited(limited) == pytest.approx(recalls(ranked(QUERY, GALLERY), near & facing))
    assert audited(plain) == pytest.approx(recalls(ranked(QUERY, GALLERY), near)) != audited(limited)
    assert limited.audited.signature.replace("heading=40,", "") == plain.audited.signature
    assert (limited.to_dict()["unused"], plain.to_dict()["unused"]) == ([], [column])


@pytest.mark.parametrize(
    ("column", "headings", "cause"),
    [
        ("speed", HEADINGS, "no column"),
        ("heading", np.where(FRAMES == 3, np.nan, HEADINGS), "blank for 2 images"),
        ("yaw", np.radians(HEADINGS), "radians"),
    ],
)
def test_the_limit_is_refused_without_headings_in_degrees(column, headings, cause):
    with pytest.raises(InputError, match=cause):
        audit(column, headings, heading=40)
