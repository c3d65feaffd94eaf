"""VPR-methods-evaluation scores inline, so its log folder is read as it lies."""

import shutil

import numpy as np
import pytest
from PIL import Image

from reid_audit import InputError, audit


def write_run(root, is_listed=False):
    """A street with an image every 8 m, and queries among them. Returns the log folder and recall@1."""
    random = np.random.default_rng(0)
    log = root / "logs/default/2024-01-02_03-04-05"
    log.mkdir(parents=True)
    positions = {"database": 8.0 * np.arange(60), "queries": 3 + 16.0 * np.arange(30)}
    waves, descriptors = random.normal(0, 0.04, 32), {}
    for side, along in positions.items():
        if is_listed:
            random.shuffle(along)
        folder = root / "data" / side
        folder.mkdir(parents=True)
        names = [f"@{500000 + each:.2f}@4000000.00@.jpg" for each in along]
        for name in names:
            Image.fromarray(random.integers(0, 255, (8, 8, 3), np.uint8)).save(folder / name)
        if is_listed:
            (root / f"data/{side}_images_paths.txt").write_text("\n".join(names))
        raw = np.sin(np.outer(along, waves) + np.arange(32)) + random.normal(0, 0.6, (len(along), 32))
        descriptors[side] = raw / np.linalg.norm(raw, axis=1, keepdims=True)
        np.save(log / f"{side}_descriptors.npy", descriptors[side].astype(np.float32))
    order = np.argsort(-descriptors["queries"] @ descriptors["database"].T)
    is_near = abs(positions["database"][order] - positions["queries"][:, None]) <= 10
    recalls = {k: is_near[:, :k].any(axis=1).mean() for k in (1, 5)}
    for name in ("info.log", "debug.log"):
        (log / name).write_text(
            "2024-01-02 03:04:05 Arguments: Namespace(positive_dist_threshold=10, method='salad', "
            "database_folder='data/database', queries_folder='data/queries', save_descriptors=True)\n"
            f"2024-01-02 03:04:09 R@1: {100 * recalls[1]:.1f}, R@5: {100 * recalls[5]:.1f}\n"
        )
    return log, recalls[1]


@pytest.mark.parametrize("is_listed", [False, True])
def test_the_log_gives_the_images_the_radius_and_the_claim(is_listed, tmp_path):
    log, recall = write_run(tmp_path, is_listed)
    report = audit(log)
    assert report.audited.metrics["recall@1"] == pytest.approx(recall)
    assert report.claim.status == "confirmed"
    assert audit(log, radius=25).audited.metrics["recall@1"] > recall


def test_what_is_missing_is_named(tmp_path):
    log, _ = write_run(tmp_path)
    shutil.rmtree(tmp_path / "data/queries")
    with pytest.raises(InputError, match=r"data/queries.*query-images"):
        audit(log)
    for each in log.glob("*.npy"):
        each.unlink()
    with pytest.raises(InputError, match="--save_descriptors"):
        audit(log)
