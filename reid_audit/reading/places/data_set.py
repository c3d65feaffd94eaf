"""Lists a place data set that has no descriptors yet, for code that trains on it or embeds it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, Side
from reid_audit.model.geography import PLANAR, SPHERICAL, positions
from reid_audit.model.names import IMAGE_SUFFIXES
from reid_audit.model.protocol import Protocol
from reid_audit.reading.folder import Folder
from reid_audit.reading.image_folders import list_files, side_folders
from reid_audit.reading.places import msls
from reid_audit.reading.places.at_names import columns_from_at_names
from reid_audit.reading.places.ground_truth import PlaceInputs, with_places
from reid_audit.support.arrays import Floats, Table

if TYPE_CHECKING:
    import pandas as pd

_KEPT = ("image", "split", "side", "city", "sequence", "time", "night", *PLANAR, "zone", *SPHERICAL, "place")
# Metres between places that have labels and no coordinates.
_LABELS_APART = 10_000.0
_LAYOUTS = (
    "Give MSLS (train_val/ or postprocessed_csv/), or database/ and queries/ folders of images "
    "named @easting@northing@...@.jpg."
)


def read_places(folder: str | os.PathLike[str]) -> "pd.DataFrame":
    """One row for each image of a place data set's training and validation splits.

    `image` is an absolute path, `split` is "train" or "val", and `side` is "query", "gallery", or "both" in a
    set that is scored against itself. Distances between the points `x`, `y`, `z` are metres; they are NaN
    where unknown. Places that have labels and no coordinates each get a point far from the others, and only
    then is there a `place` column. The other columns are text, under the names that `save` takes.
    """
    import pandas as pd

    root = Path(folder).absolute()
    parts = [
        pd.DataFrame(table).assign(split=split, side=side) for split, side, table in _parts(Folder(root))
    ]
    if not sum(map(len, parts)):
        raise InputError(folder, "it holds no place data set", _LAYOUTS)
    rows = pd.concat(parts).fillna("")
    table, points = _placed({str(name): rows[name].to_numpy(object) for name in rows}, str(folder))
    if "image" not in table:
        raise InputError(folder, "its tables name no images", "Add key, city_id and sequence_id columns.")
    table["image"] = np.array([str(root / name) for name in table["image"]], dtype=object)
    images = pd.DataFrame({name: table[name] for name in _KEPT if name in table})
    images[["x", "y", "z"]] = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
    return images


def _parts(folder: Folder) -> Iterator[tuple[str, str, Table]]:
    """Splits, sides and their tables."""
    root = folder.path
    if msls.FLAT_FOLDER in folder.folders:
        split, tables = msls.flat_tables(root, "val", lambda _: True)
        for name, table in tables.items():
            yield "train" if "train" in (name, split) else "val", "both", table
    elif cities := msls.city_folders(root, [name for name in folder.folders if name != "test"]):
        for city in cities:
            _, tables = msls.official_tables(root, cities, Protocol(cities=(city,)), lambda _: True)
            for side in SIDES:
                split = "val" if city in msls.VALIDATION_CITIES else "train"
                yield split, side, msls.subtask_rows(tables[side], "all")
    else:
        splits = Folder(root / "images") if "images" in folder.folders else folder
        held_out = next((name for name in ("val", "test") if name in splits.folders), "")
        if "train" in splits.folders:
            yield "train", "both", _named_images(splits.path / "train")
        validation = Folder(splits.path / held_out)
        for side in SIDES:
            for images in side_folders(validation.path, validation.folders, side)[:1]:
                yield "val", side, _named_images(images)


def _named_images(folder: Path) -> Table:
    images = f"{folder.as_posix()}/" + list_files(folder, IMAGE_SUFFIXES)
    return {"image": images} | columns_from_at_names(images)


def _placed(table: Table, source: str) -> tuple[Table, Floats]:
    """The table and each row's point, by the ground truth that the audit will take."""
    side = Side(table, label_source=source)
    experiment = with_places(Experiment(side, side), PlaceInputs(is_sequences=True), Declaration())
    truth, table = experiment.places and experiment.places.truth, dict(experiment.query.table)
    if truth == "radius":
        table.pop("place", None)
        return table, positions(experiment)[0]
    if truth != "place":
        raise InputError(source, "its images have neither coordinates nor place labels", _LAYOUTS)
    along = np.where(table["place"] == "", np.nan, _LABELS_APART * experiment.codes("place").query)
    return table, along[:, None]
