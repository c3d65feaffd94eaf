"""Near copies and the occlusion estimate."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid_audit.images import occlusion
from reid_audit.images.measuring import Measurements, measure_images
from reid_audit.images.near_copies import near_copies
from reid_audit.images.occluders import clear_of_false_alarms
from reid_audit.images.occlusion import cached_occlusion, estimate_occlusion


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REID_AUDIT_CACHE", str(tmp_path / "cache"))


def measured(thumbnails, **columns):
    count = len(thumbnails)
    usual = {
        "readable": np.ones(count, bool),
        "missing": np.zeros(count, bool),
        "width": np.full(count, 64),
        "height": np.full(count, 128),
        "digest": np.arange(1, count + 1, dtype=np.uint64),
        "phash": np.zeros(count, np.uint64),
        "sharpness": np.zeros(count),
        "exif_time": np.full(count, "", object),
    }
    return Measurements(thumbnail=np.asarray(thumbnails, np.uint8), **usual | columns)


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 32, 16, 3), dtype=np.uint8)


def test_a_resized_copy_is_found_and_flat_images_are_not(tmp_path):
    one, other = (Image.fromarray(pixels[:8, :4]).resize((64, 128)) for pixels in noise(2))
    flat = Image.new("RGB", (64, 128), "red")
    paths = [tmp_path / f"{number}.jpg" for number in range(5)]
    for image, path in zip([one, other, one.resize((96, 192)), flat, flat], paths, strict=True):
        image.save(path, quality=50)
    images = measure_images([*paths, None, None, paths[1]], lambda _: None)
    pairs, correlation = near_copies(images)
    assert pairs.tolist() == [[0, 2], [1, 7]]
    assert 0.99 < correlation[0] < correlation[1] == 1
    assert near_copies(images.take(slice(0)))[0].shape == (0, 2)


@pytest.mark.parametrize("radius", [0, 1, 4, 8])
def test_pairs_equal_those_of_a_full_search(radius):
    rng = np.random.default_rng(radius)
    hashes = np.repeat(rng.integers(0, 2**64, 20, dtype=np.uint64), 8)
    for _ in range(radius + 1):
        hashes ^= rng.integers(0, 2, 160, dtype=np.uint64) << rng.integers(0, 64, 160, dtype=np.uint64)
    looks = rng.integers(0, 2, 160)
    expected = [
        [i, j]
        for i, j in combinations(range(160), 2)
        if int(hashes[i] ^ hashes[j]).bit_count() <= radius and looks[i] == looks[j]
    ]
    assert expected
    assert near_copies(measured(noise(2)[looks], phash=hashes), radius)[0].tolist() == expected


def test_crowds_of_equal_hashes_stay_linear_and_connected():
    looks = np.r_[np.arange(1000), np.zeros(1000, int), 500]
    pairs, _ = near_copies(measured(noise(1000)[looks]))
    assert len(pairs) < 40 * len(looks)
    _, group = connected_components(
        coo_array((np.ones(len(pairs)), pairs.T), (len(looks),) * 2), directed=False
    )
    assert np.array_equal(group, looks)


def pedestrian(rng, camera, covered):
    image = Image.new("RGB", (64, 128), [(170, 170, 160), (70, 100, 70), (120, 130, 170)][camera])
    draw = ImageDraw.Draw(image)
    x, y = rng.integers(-3, 4, 2) + np.array([32, 0])
    draw.ellipse([x - 8, y + 6, x + 8, y + 24], (215, 170, 140))
    draw.rectangle([x - 14, y + 25, x + 14, y + 68], (190, 50, 50))
    for left in (x - 12, x + 2):
        draw.rectangle([left, y + 68, left + 10, y + 120], (40, 50, 120))
    if covered:
        draw.rectangle([0, 64, 64, 128], (130, 110, 80))
    tint = [(1, 1, 1), (1.15, 1, 0.85), (0.75, 0.8, 0.9)][camera]
    return (np.asarray(image.reduce(4)) * tint + rng.normal(0, 2, (32, 16, 3))).clip(0, 255)


def crowd(seed, whole, covered):
    rng = np.random.default_rng(seed)
    cameras = np.arange(whole + covered) % 3
    return measured([pedestrian(rng, camera, row >= whole) for row, camera in enumerate(cameras)]), cameras


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("whole", "covered"), [(3, 1), (6, 0), (6, 2), (60, 5)])
def test_a_covered_lower_half_is_flagged_under_any_camera(seed, whole, covered):
    images, cameras = crowd(seed, whole, covered)
    shares = estimate_occlusion(images, np.zeros_like(cameras), cameras)
    assert (shares[:whole] < 0.4).all()
    assert ((shares[whole:] > 0.4) & (shares[whole:] < 0.7)).all()


def test_row_order_and_copies_do_not_matter():
    images, cameras = crowd(0, 25, 2)
    rows = np.random.default_rng(0).permutation(np.r_[np.arange(27), [26] * 30])
    shares = estimate_occlusion(images, np.zeros(27, int), cameras)
    assert np.array_equal(
        estimate_occlusion(images.take(rows), np.zeros(57, int), cameras[rows]), shares[rows]
    )


def test_identities_do_not_affect_each_other():
    sizes = [4, 7, 13, *[5] * 20]
    identities = np.repeat(np.arange(len(sizes)), sizes)
    images, cameras = crowd(0, len(identities) - 2, 2)
    # One file under two identities counts in both.
    images = images.take(np.r_[4, 1 : len(identities)])
    together = estimate_occlusion(images, identities, cameras)
    for person in range(len(sizes)):
        rows = identities == person
        alone = estimate_occlusion(images.take(rows), identities[rows], cameras[rows])
        assert together[rows] == pytest.approx(alone, abs=1e-5)


def test_the_estimate_is_made_again_only_for_other_files_or_labels(monkeypatch):
    images, cameras = crowd(0, 25, 2)
    one = np.zeros(27, int)
    cases = [
        (images, one, cameras),
        (images.take(slice(None, None, -1)), one, cameras),
        (images, np.arange(27) // 12, cameras),
        (images, one, cameras[::-1]),
    ]
    for _ in range(2):
        for case in cases:
            assert np.array_equal(cached_occlusion(*case), estimate_occlusion(*case), equal_nan=True)
        monkeypatch.setattr(occlusion, "estimate_occlusion", None)


def test_no_estimate_without_evidence():
    images, cameras = crowd(0, 5, 1)
    one = np.zeros(6, int)
    for unknown, identities in [
        (images, one - 1),
        (images, np.arange(6) // 3),
        (replace(images, readable=one > 0), one),
        (replace(images, width=images.height * 2), one),
        (replace(images, thumbnail=images.thumbnail * 0), one),
    ]:
        assert np.isnan(estimate_occlusion(unknown, identities, cameras)).all()


def test_no_estimate_for_upright_things_that_are_not_people():
    rng = np.random.default_rng(0)
    for shape in ("ellipse", "rectangle"):
        crops = []
        for _ in range(12):
            image = Image.new("RGB", (64, 128), (70, 100, 70))
            getattr(ImageDraw.Draw(image), shape)([*rng.integers(6, 14, 2), 54, 120], (200, 160, 120))
            crops.append(np.asarray(image.reduce(4)))
        assert np.isnan(estimate_occlusion(measured(crops), np.arange(12) // 6, np.zeros(12, int))).all()


def test_modest_evidence_is_believed_only_where_it_is_common():
    modest, strong = np.full(60, 0.9), np.array([2.5])
    assert clear_of_false_alarms(modest, crops=300).all()
    assert clear_of_false_alarms(np.r_[modest, strong], crops=20_000).tolist() == [False] * 60 + [True]


def test_partial_reid(reference_data):
    paths = sorted((reference_data / "partial-reid").glob("*/*.jpg"))
    identities = np.array([int(path.name[:3]) for path in paths])
    occluded = np.array([path.parent.name == "occluded" for path in paths])
    shares = estimate_occlusion(measure_images(paths, lambda _: None), identities, np.full(len(paths), -1))
    assert (shares[occluded, None] > shares[~occluded]).mean() > 0.95
    assert (shares[~occluded] > 0.4).mean() < 0.05
    assert (shares[occluded] > 0.4).mean() >= 0.5
