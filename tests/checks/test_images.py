"""The checks that open images, on the clean sample with one fault planted at a time."""

import csv
import shutil
from importlib.resources import files

import numpy as np
import pytest
from experiments import alarms, write_table
from PIL import Image, ImageEnhance, ImageFilter

import reid_audit


class Sample:
    def __init__(self, folder):
        self.folder = folder
        self.tables = {}
        for side in ("query", "gallery"):
            with (folder / f"{side}.csv").open() as file:
                rows = list(csv.DictReader(file))
            self.tables[side] = {name: [row[name] for row in rows] for name in rows[0] if name != "occlusion"}

    def path(self, side, row):
        return self.folder / self.tables[side]["image"][row]

    def edit(self, side, row, change, source=None, **options):
        with Image.open(self.path(*(source or (side, row)))) as image:
            changed = change(image.copy())
        changed.save(self.path(side, row), **options)

    def match_of(self, query):
        """A gallery row with the query's id and another camera."""
        own, gallery = (
            {name: cells[query] for name, cells in self.tables["query"].items()},
            self.tables["gallery"],
        )
        return next(
            row
            for row, who in enumerate(gallery["id"])
            if who == own["id"] and gallery["camera"][row] != own["camera"]
        )

    def audit(self, **options):
        for side, table in self.tables.items():
            write_table(self.folder / f"{side}.csv", table)
        return reid_audit.audit(self.folder, **options)


@pytest.fixture
def sample(tmp_path):
    folder = shutil.copytree(str(files("reid_audit_samples") / "clean"), tmp_path / "sample")
    for name in ("reid-audit-record.json", "claim.json"):
        (folder / name).unlink(missing_ok=True)
    return Sample(folder)


def test_blurred_images_leave_only_the_strict_figure(sample):
    before = sample.audit()
    for row, radius in ((20, 2), (21, 6), (22, 3)):
        sample.edit("gallery", row, lambda image, by=radius: image.filter(ImageFilter.GaussianBlur(by)))
    # An enlarged sharp image has a low variance at its own size.
    sample.edit("gallery", 30, lambda image: image.resize((384, 768), Image.Resampling.BICUBIC), quality=95)
    report = sample.audit()
    (finding,) = report.check("blur").findings
    assert (before.check("blur").status, finding.gallery) == ("pass", [21, 22, 20])
    values = [float(each.removeprefix("sharpness ")) for each in finding.details["values"]]
    assert (len(values), values) == (3, sorted(values))
    assert (alarms(report), report.audited.metrics) == ({}, before.audited.metrics)
    assert report.strict.metrics != report.audited.metrics


def test_sharp_pictures_that_are_plain_or_dark_are_not_blurred(sample):
    def one_shape(image):
        plain = Image.new("RGB", image.size, (120, 120, 120))
        plain.paste((150, 150, 150), (20, 30, 44, 100))
        return plain

    sample.edit("gallery", 20, lambda image: ImageEnhance.Contrast(image).enhance(0.2))
    sample.edit("gallery", 21, lambda image: ImageEnhance.Brightness(image).enhance(0.2))
    sample.edit("gallery", 22, lambda image: Image.new("RGB", image.size, "grey"))
    sample.edit("gallery", 23, one_shape)
    sample.edit("gallery", 24, lambda image: one_shape(image).filter(ImageFilter.GaussianBlur(2)), quality=95)
    assert sample.audit(select="blur").check("blur").findings[0].gallery == [24]


def test_examples_are_the_worst_first_and_never_junk(sample):
    shares = sample.tables["gallery"]["occlusion"] = ["0"] * len(sample.tables["gallery"]["id"])
    shares[25:28] = "0.5", "0.9", "0.7"
    sample.tables["gallery"]["id"][26] = "-1"
    for row, size in ((25, (48, 96)), (26, (16, 32)), (27, (32, 64))):
        sample.edit("gallery", row, lambda image, size=size: image.resize(size))
    report = sample.audit(select="occlusion,images,blur")
    found = [report.check(name).findings[0] for name in ("occlusion", "images")]
    assert [each.gallery for each in found] == [[27, 25]] * 2
    assert [each.details["values"] for each in found] == [
        ["70% hidden", "50% hidden"],
        ["32 x 64", "48 x 96"],
    ]
    assert all(26 not in each.gallery for each in report.check("blur").findings)


def test_loose_and_tight_boxes_are_not_occluded(sample):
    def loose(image):
        pixels = np.pad(np.asarray(image), ((64, 0), (16, 16), (0, 0)), mode="edge")
        return Image.fromarray(pixels).resize(image.size)

    for row in range(20, 220, 20):
        sample.edit("gallery", row, loose, quality=95)
        sample.edit(
            "gallery", row + 10, lambda image: image.crop((8, 0, 56, 90)).resize(image.size), quality=95
        )
    assert sample.audit(select="occlusion").check("occlusion").status == "pass"


def test_an_occlusion_column_counts_above_the_limit(sample):
    shares = sample.tables["gallery"]["occlusion"] = ["0"] * len(sample.tables["gallery"]["id"])
    shares[25], shares[26] = "0.41", "0.4"
    report = sample.audit()
    assert report.check("occlusion").findings[0].gallery == [25]
    assert report.strict is not None


def test_estimated_occlusion_is_labelled_and_stays_out_of_the_strict_figure(sample):
    def covered(image):
        image.paste((120, 200, 40), (0, 50, 64, 128))
        return image

    row = sample.match_of(5)
    sample.edit("gallery", row, covered, quality=90)
    report = sample.audit(ignore="blur")
    (finding,) = report.check("occlusion").findings
    assert (row in finding.gallery, "estimate" in finding.message, report.strict) == (True, True, None)


def test_a_resized_copy_of_a_query_is_a_warning_that_touches_only_the_strict_figure(sample):
    before, row = sample.audit(), sample.match_of(3)
    sample.edit("gallery", row, lambda image: image.resize((96, 192)), source=("query", 3), quality=50)
    report = sample.audit()
    assert (alarms(report), report.audited.metrics) == ({"duplicates": "warning"}, before.audited.metrics)
    assert report.check("duplicates").findings[0].pairs == [(("query", 3), ("gallery", row))]
    assert report.strict.metrics != report.audited.metrics


def test_a_byte_copy_of_a_query_is_its_own_match(sample):
    row = sample.match_of(3)
    shutil.copy(sample.path("query", 3), sample.path("gallery", row))
    report = sample.audit()
    assert (alarms(report), report.check("duplicates").findings[0].gallery) == (
        {"duplicates": "error"},
        [row],
    )


def test_flat_images_are_not_copies_of_each_other(sample):
    for row, grey in ((40, 0), (80, 1), (120, 2)):
        sample.edit("gallery", row, lambda image, grey=grey: Image.new("RGB", image.size, (grey,) * 3))
    assert alarms(sample.audit()) == {}


def test_missing_unreadable_and_wrongly_padded_files(sample):
    sample.path("gallery", 4).write_bytes(b"not an image")
    folder, _, name = sample.tables["query"]["image"][2].rpartition("/")
    sample.tables["query"]["image"][2] = f"{folder}/0{name}"
    missing, unreadable = sample.audit().check("images").findings
    assert (missing.query, unreadable.gallery) == ([2], [4])
    assert "zero-padding" in missing.message


def test_names_without_any_image_skip_the_image_checks(sample):
    for side in ("query", "gallery"):
        for row in range(len(sample.tables[side]["id"])):
            sample.path(side, row).unlink()
    report = sample.audit()
    assert [report.check(name).status for name in ("images", "blur", "occlusion")] == ["skipped"] * 3
    assert (report.exit_code, sample.audit(require="blur").exit_code) == (0, 1)


def test_small_crops_are_a_note_until_min_size_is_set(sample):
    sample.edit("gallery", 50, lambda image: image.resize((48, 96)), quality=95)
    report = sample.audit(select="images")
    assert (report.check("images").findings[0].gallery, report.strict) == ([50], None)
    (sample.folder / "reid-audit.toml").write_text("[thresholds]\nmin-size = [50, 100]\n")
    assert sample.audit(select="images").strict is not None


def test_exif_hours_away_from_the_table(sample):
    def stamp(hours):
        for row in range(6):
            moment = np.datetime64(sample.tables["gallery"]["time"][row][:19]) + np.timedelta64(hours, "h")
            exif = Image.Exif()
            exif.get_ifd(0x8769)[0x9003] = str(moment).replace("-", ":").replace("T", " ")
            sample.edit("gallery", row, lambda image: image, exif=exif, quality=95)
        return sample.audit().check("timezone")

    assert (stamp(0).status, stamp(5).findings[0].gallery) == ("pass", list(range(6)))


def test_a_test_image_in_training_under_another_name(sample):
    names = [f"train/{row}.jpg" for row in range(2)]
    (sample.folder / "train").mkdir(exist_ok=True)
    for name, colour in zip(names, ("red", "blue"), strict=True):
        Image.new("RGB", (64, 128), colour).save(sample.folder / name)
    for old in sample.folder.glob("train.*"):
        old.unlink()
    write_table(sample.folder / "train.csv", {"image": names, "id": ["a", "b"]})
    assert sample.audit().check("train-overlap").status == "pass"
    shutil.copy(sample.path("query", 7), sample.folder / names[0])
    assert sample.audit().check("train-overlap").findings[0].query == [7]
