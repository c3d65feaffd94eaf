"""The checks that open images, on the clean sample with one fault planted at a time."""

import csv
import shutil
from importlib.resources import files

import numpy as np
import pytest
from experiments import alarms, write_table
from PIL import Image, ImageFilter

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
    for row in (20, 21, 22):
        sample.edit("gallery", row, lambda image: image.filter(ImageFilter.GaussianBlur(3)))
    # An enlarged sharp image has a low variance at its own size.
    sample.edit("gallery", 30, lambda image: image.resize((384, 768), Image.Resampling.BICUBIC), quality=95)
    report = sample.audit()
    assert (before.check("blur").status, report.check("blur").findings[0].gallery) == ("pass", [20, 21, 22])
    assert (alarms(report), report.audited.metrics) == ({}, before.audited.metrics)
    assert report.strict.metrics != report.audited.metrics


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
