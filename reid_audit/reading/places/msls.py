"""Mapillary Street-Level Sequences: the official folders, and the flat variant that tutorials use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.label_tables import read_table
from reid_audit.model.geography import in_subtask
from reid_audit.model.places import Predictions
from reid_audit.model.protocol import SETTINGS, Protocol
from reid_audit.reading.folder import entries
from reid_audit.reading.image_folders import repadded
from reid_audit.support.arrays import Table
from reid_audit.support.choices import choose
from reid_audit.support.tables import joined_tables, row_count
from reid_audit.support.wording import listing

VALIDATION_CITIES = ("cph", "sf")
FLAT_FOLDER = "postprocessed_csv"
# A `test` folder may hold a hundred thousand crops, and MSLS has thirty cities.
_MOST_CITIES = 100
_SIDE_FOLDERS = {"query": "query", "gallery": "database"}
_FILES = ("postprocessed.csv", "raw.csv", "seq_info.csv", "subtask_index.csv")
_RENAMED = {"frame_number": "frame", **{name: f"subtask_{name}" for name in SETTINGS["subtask"].choices}}
# A prediction file is about a city only if more than this share of its entries are from there.
_STRAY_SHARE = 0.02

# By side; None is one set.
Tables = dict[str | None, Table]


def city_folders(root: Path, subfolders: Sequence[str]) -> dict[str, Path]:
    """The cities' folders: under train_val/ and test/, or directly in `root`, or `root` itself."""
    folders = [root, *(root / name for name in subfolders[:_MOST_CITIES])]
    for parent in (root / name for name in ("train_val", "test") if name in subfolders):
        with suppress(InputError):
            folders += [parent / name for name in entries(parent, _MOST_CITIES)[1]]
    return {
        folder.resolve().name: folder
        for folder in sorted(folders)
        if any((folder / "query" / name).is_file() for name in _FILES[::2])
    }


def official_tables(
    root: Path, cities: dict[str, Path], protocol: Protocol, fits: Callable[[Tables], bool]
) -> tuple[list[str], Tables]:
    """The cities whose rows the descriptors fit, and their tables."""
    read = cache(lambda city, side: _city_table(root, cities[city], side))
    whole: list[tuple[list[str], Tables]] = []
    for chosen in _city_choices(root, cities, protocol):
        tables: Tables = {
            side: joined_tables([read(city, side) for city in chosen]) for side in _SIDE_FOLDERS
        }
        if fits(tables):
            return chosen, tables
        if part := _fitting_subtask(root, tables, protocol, fits):
            return chosen, part
        whole.append((chosen, tables))
    if len(whole) == 1:
        # Any surplus may be padding, and the row count gives its own message.
        return whole[0]
    sizes = listing(
        (
            f"{'+'.join(chosen)} has {len(tables['query']['key']):,} and {len(tables['gallery']['key']):,}"
            for chosen, tables in whole
        ),
        4,
    )
    raise InputError(
        root,
        f"the scores fit no choice of cities (of query and database rows, {sizes})",
        "Name the cities, in the order of the descriptors, as in --cities cph,sf.",
    )


def _fitting_subtask(
    root: Path, tables: Tables, protocol: Protocol, fits: Callable[[Tables], bool]
) -> Tables | None:
    """The official data set class yields only a subtask's images, so descriptors may cover only those."""
    for subtask in dict.fromkeys([protocol.subtask, *SETTINGS["subtask"].choices]):
        part = {side: subtask_rows(table, subtask) for side, table in tables.items()}
        if not fits(part):
            continue
        for (side, table), unit in zip(tables.items(), protocol.task.split("2"), strict=True):
            stored = in_subtask(table, subtask)
            if unit == "seq" and not stored.all():
                cause = (
                    f"the {side} descriptors cover only the subtask {subtask!r}, and windows reach beyond it"
                )
                raise InputError(root, cause, "Save one descriptor per CSV row, or give --predictions.")
            if (in_subtask(table, protocol.subtask) & ~stored).any():
                cause = f"the descriptors cover the subtask {subtask!r}, not {protocol.subtask!r}"
                raise InputError(
                    root, cause, f"Pass --subtask {subtask}, or save one descriptor per CSV row."
                )
        return part
    return None


def predicted_cities(root: Path, cities: dict[str, Path], predictions: Predictions) -> tuple[str, ...]:
    """The cities that a prediction file is about, even if some of its keys are wrong or missing."""
    queries = {line.query.partition(",")[0] for line in predictions.lines}
    listed = {entry.partition(",")[0] for line in predictions.lines for entry in line.entries}
    unplaced, stray, found = queries | listed, _STRAY_SHARE * len(listed), []
    # The training cities are large, so they come last.
    for city in dict.fromkeys(chain(*_city_choices(root, cities, Protocol()))):
        query, gallery = (set(_city_table(root, cities[city], side)["key"]) for side in _SIDE_FOLDERS)
        if queries & query or len(listed & gallery) > stray:
            found.append(city)
        unplaced -= query | gallery
        if len(unplaced) <= stray and unplaced.isdisjoint(queries):
            break
    if not found:
        raise InputError(
            predictions.source,
            f"its keys, such as {predictions.lines[0].query[:80]}, are in none of {listing(cities, 6)}",
            "Write each image's key, without a folder or .jpg, and supply the CSVs of its city.",
        )
    return tuple(found)


def _city_choices(root: Path, cities: dict[str, Path], protocol: Protocol) -> list[list[str]]:
    if protocol.cities:
        return [[choose(city, cities, "city", str(root)) for city in protocol.cities]]
    by_parent = [
        [city for city, folder in cities.items() if folder.parent.name == parent]
        for parent in ("test", "train_val")
    ]
    choices = [
        [city for city in VALIDATION_CITIES if city in cities],
        *by_parent,
        list(cities),
        *([city] for city in cities),
    ]
    return [list(each) for each in dict.fromkeys(map(tuple, choices)) if each]


def _city_table(root: Path, city: Path, side: str) -> Table:
    """The toolbox joins these files by row, so their keys must agree."""
    folder, table = city / _SIDE_FOLDERS[side], Table()
    for path in (folder / name for name in _FILES if (folder / name).is_file()):
        columns = {_RENAMED.get(name, name): cells for name, cells in read_table(path).items()}
        keys = table.get("key", ())
        if table and (row_count(columns) != len(keys) or not np.array_equal(columns.get("key", keys), keys)):
            raise InputError(
                path,
                "its keys are not those of the files beside it, row for row",
                "Restore it as distributed.",
            )
        table |= columns
        if "key" not in table:
            raise InputError(path, "it has no key column", "Restore it as distributed.")
    if not table:
        raise InputError(folder, f"it holds none of {listing(_FILES)}", "Restore them as distributed.")
    images = f"{folder.relative_to(root).as_posix()}/images/" + table["key"] + ".jpg"
    table.setdefault("subtask_all", np.full(len(images), "True", dtype=object))
    return table | {"image": images, "city": np.full(len(images), city.resolve().name, dtype=object)}


def subtask_rows(table: Table, subtask: str) -> Table:
    kept = in_subtask(table, subtask)
    return {name: cells[kept] for name, cells in table.items()}


def flat_tables(root: Path, named: str, fits: Callable[[Tables], bool]) -> tuple[str, Tables]:
    """The split that the descriptors belong to, as one set, with the training split beside it.

    `named` is the descriptors' file name. If it holds "val" or "test", that decides.
    """
    tables = {
        split: _flat_table(root, split)
        for split in ("val", "test", "train")
        if (root / FLAT_FOLDER / f"{split}.csv").is_file()
    }
    hinted = [split for split in tables if split in named.lower()]
    fitting = (
        hinted if len(hinted) == 1 else [split for split, table in tables.items() if fits({None: table})]
    )
    fitting = [split for split in fitting if split != "train"] or fitting
    if len(fitting) != 1:
        sizes = listing(f"{split}.csv has {row_count(table):,}" for split, table in tables.items())
        cause = (
            f"the descriptors fit {'both ' + ' and '.join(fitting) if fitting else 'no split'} by their "
            f"number of rows ({sizes})"
        )
        raise InputError(
            root / FLAT_FOLDER,
            cause,
            "Save one row per table row, as val_descriptors.npy or test_descriptors.npy.",
        )
    (split,) = fitting
    return split, {None: tables[split]} | (
        {"train": tables["train"]} if "train" in tables and split != "train" else {}
    )


def _flat_table(root: Path, split: str) -> Table:
    table = read_table(root / FLAT_FOLDER / f"{split}.csv")
    if "image" in table or not {"key", "city", "sequence"} <= table.keys():
        return table
    # The tables hold plain numbers where the folders may be zero-padded.
    folders: dict[str, str] = {}
    images = []
    for city, sequence, key in zip(table["city"], table["sequence"], table["key"], strict=True):
        written = f"{split}/{city}/{sequence}"
        if written not in folders:
            found = repadded(root, f"{written}/{key}.jpg")
            folders[written] = found.rpartition("/")[0] if found else written
        images.append(f"{folders[written]}/{key}.jpg")
    return table | {"image": np.array(images, dtype=object)}
