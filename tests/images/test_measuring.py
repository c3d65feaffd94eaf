import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import imagehash
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFile, ImageFilter

from reid_audit.images import cache, decoding, workers
from reid_audit.images.measuring import measure_images

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture(autouse=True)
def cache_file(tmp_path, monkeypatch):
    monkeypatch.setenv("REID_AUDIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "images.sqlite"


@pytest.fixture
def decoded(monkeypatch):
    """The files that were decoded in this process."""
    files = []
    monkeypatch.setattr(
        workers, "measure_files", lambda some: files.extend(some) or decoding.measure_files(some)
    )
    return files


def picture(seed=0, size=(64, 128)):
    noise = np.random.default_rng(seed).integers(0, 256, (32, 16, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize(size)


def saved(image, path, **options):
    image.save(path, **options)
    os.utime(path, (1e9, 1e9))
    return path


def crops(folder, count):
    return [saved(picture(seed), folder / f"{seed}.bmp") for seed in range(count)]


def measure(paths):
    counts = []
    images = measure_images(paths, counts.append)
    assert sum(counts) == len(paths)
    return images


def assert_hashes(images, paths):
    for value, path in zip(images.phash, paths, strict=True):
        with Image.open(path) as image:
            assert f"{value:016x}" == str(imagehash.phash(image))


def test_hashes_equal_imagehash_in_every_mode_and_shape(tmp_path):
    rng = np.random.default_rng(0)
    images = [picture().convert(mode) for mode in ("1", "L", "LA", "P", "RGBA", "CMYK", "I", "F")]
    images += [picture(seed, tuple(rng.integers(1, 300, 2).tolist())) for seed in range(20)]
    images += [Image.new("L", (64, 128), level) for level in (0, 77, 255)] + [Image.linear_gradient("L")]
    paths = [saved(image, tmp_path / f"行人 é{number}.tiff") for number, image in enumerate(images)]
    measured = measure(paths)
    assert measured.readable.all()
    assert list(zip(measured.width, measured.height, strict=True)) == [image.size for image in images]
    assert_hashes(measured, paths)


def test_paths_may_be_relative_or_strings(tmp_path, monkeypatch, decoded):
    paths = crops(tmp_path, 2)
    monkeypatch.chdir(tmp_path)
    assert_hashes(measure([path.name for path in paths]), paths)
    assert_hashes(measure(paths), paths)
    assert len(decoded) == 2


def test_sharpness_equals_opencv(tmp_path):
    path = saved(picture(), tmp_path / "crop.jpg")
    grey = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY)
    assert measure([path]).sharpness[0] == pytest.approx(cv2.Laplacian(grey, cv2.CV_64F).var())


def test_sharpness_follows_blur_but_not_size_or_orientation(tmp_path):
    large = picture(size=(256, 512))
    images = [
        large,
        picture(size=(640, 1280)),
        large.rotate(90, expand=True),
        large.filter(ImageFilter.BoxBlur(16)),
    ]
    sharpness = measure([saved(image, tmp_path / f"{n}.bmp") for n, image in enumerate(images)]).sharpness
    assert sharpness[1:3] == pytest.approx([sharpness[0]] * 2, rel=0.05)
    assert sharpness[3] < 100 < sharpness[0]


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_images_are_scaled_not_clipped(tmp_path, white):
    grey = picture().convert("L")
    deep = Image.fromarray(np.rint(np.asarray(grey) / 255 * white).astype(np.uint16))
    paths = [saved(grey, tmp_path / "8.png"), saved(deep, tmp_path / "16.png")]
    images = measure(paths)
    assert np.array_equal(*images.thumbnail)
    assert_hashes(images, paths)


def test_bad_files_are_unreadable(tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(decoding, "MAX_PIXELS", 10_000)
    good = saved(picture(), tmp_path / "good.jpg")
    saved(picture(size=(101, 100)), tmp_path / "large.jpg")
    (tmp_path / "cut.jpg").write_bytes(good.read_bytes()[:-500])
    (tmp_path / "text.jpg").write_text("not found")
    names = ["absent.jpg", "nul\0.jpg", "cut.jpg", "text.jpg", "large.jpg", "."]
    images = measure([good, None, *(tmp_path / name for name in names)])
    assert np.flatnonzero(images.readable).tolist() == [0]
    assert np.flatnonzero(images.missing).tolist() == [2, 3]
    bad = images.take(~images.readable)
    assert np.isnan(bad.sharpness).all()
    assert not bad.digest.any()
    assert not bad.phash.any()
    assert ImageFile.LOAD_TRUNCATED_IMAGES
    assert measure([]).thumbnail.shape == (0, 32, 16, 3)


@pytest.mark.parametrize(
    ("time", "offset", "expected"),
    [
        ("2021:03:04 05:06:07", "-03:30", "2021-03-04T05:06:07-03:30"),
        ("2021:03:04 05:06:07", "   :  ", "2021-03-04T05:06:07"),
        ("0000:00:00 00:00:00", "+01:00", ""),
    ],
)
def test_exif_time(tmp_path, time, offset, expected):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: time, ExifTags.Base.OffsetTimeOriginal: offset}
    assert measure([saved(picture(), tmp_path / "a.jpg", exif=exif)]).exif_time.tolist() == [expected]


def test_a_file_is_decoded_once_until_it_changes(tmp_path, decoded):
    one, other = crops(tmp_path, 2)
    first, again = measure([one, other, one]), measure([one, other, one])
    assert decoded == [str(one), str(other)]
    for name, column in vars(first).items():
        assert np.array_equal(column, getattr(again, name))
    picture(9).save(other)
    assert_hashes(measure([one, other]), [one, other])
    assert decoded[2:] == [str(other)]


@posix
def test_cache_is_private_and_notices_a_restored_timestamp(tmp_path, cache_file):
    paths = crops(tmp_path, 1)
    measure(paths)
    assert cache_file.stat().st_mode & 0o077 == cache_file.parent.stat().st_mode & 0o077 == 0
    saved(picture(9), paths[0])
    assert_hashes(measure(paths), paths)


@pytest.mark.parametrize("damage", ["header", "cut"])
def test_images_are_measured_again_if_the_cache_is_damaged(tmp_path, cache_file, damage):
    paths = crops(tmp_path, 3)
    thumbnail = measure(paths).thumbnail
    cache_file.write_bytes({"header": b"x" * 999, "cut": cache_file.read_bytes()[:20_000]}[damage])
    assert np.array_equal(measure(paths).thumbnail, thumbnail)


def test_images_are_measured_without_a_cache_that_is_locked_or_unusable(tmp_path, cache_file, monkeypatch):
    paths = crops(tmp_path, 2)
    measure(paths)
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0)
    with closing(sqlite3.connect(cache_file)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert_hashes(measure(paths), paths)
    assert cache_file.exists()
    monkeypatch.setenv("REID_AUDIT_CACHE", str(paths[0] / "under a file"))
    assert_hashes(measure(paths), paths)


def test_cache_keeps_only_the_newest(tmp_path, monkeypatch, decoded):
    monkeypatch.setattr(cache, "MAX_RECORDS", 3)
    paths = crops(tmp_path, 5)
    measure(paths)
    measure(paths)
    assert decoded[5:] == [str(path) for path in paths[:2]]


def test_workers_agree_with_imagehash_and_dead_ones_are_covered_for(tmp_path, monkeypatch, decoded):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(workers, "FILES_PER_WORKER", 1)
    paths = crops(tmp_path, 8)
    assert_hashes(measure(paths[:4]), paths[:4])
    assert not decoded
    monkeypatch.setattr(workers, "MEASURE_FILES", "sys:exit")
    assert_hashes(measure(paths), paths)
    assert len(decoded) == 4


def script(folder, advance):
    (folder / "script.py").write_text(
        "import os, pathlib, signal\n"
        "from reid_audit.images import measuring, workers\n"
        "workers.FILES_PER_WORKER = 1\n"
        f"paths = sorted(pathlib.Path({str(folder)!r}).glob('*.bmp'))\n"
        f"print(measuring.measure_images(paths, lambda count: {advance}).readable.sum())\n"
    )
    return [sys.executable, folder / "script.py"]


def test_two_unguarded_scripts_at_once(tmp_path):
    crops(tmp_path, 20)
    with ThreadPoolExecutor() as pool:
        printed = pool.map(subprocess.check_output, [script(tmp_path, "None")] * 2)
    assert [int(count) for count in printed] == [20, 20]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_keeps_what_it_measured(tmp_path, decoded, name):
    paths = crops(tmp_path, 20)
    run = subprocess.run(
        script(tmp_path, f"count and os.kill(os.getpid(), signal.{name})"), capture_output=True
    )
    assert run.returncode == -getattr(signal, name)
    assert_hashes(measure(paths), paths)
    assert len(decoded) == 19
