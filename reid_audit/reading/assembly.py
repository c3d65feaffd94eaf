"""Makes an `Experiment` of the pieces in use, filling in from file names what the tables leave out."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS, own_name
from reid_audit.model.cells import is_blank
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, Side
from reid_audit.model.labels import BLANK, JUNK_ID, differ
from reid_audit.model.names import labels_from_names
from reid_audit.model.times import TimeKind, parse_times
from reid_audit.reading.frame_runs import FRAME_COLUMNS, frame_groups
from reid_audit.reading.image_folders import Locate, path_columns
from reid_audit.reading.places.at_names import columns_from_at_names
from reid_audit.reading.places.ground_truth import PlaceInputs, has_place_columns, with_places
from reid_audit.reading.roles import Draft, Roles
from reid_audit.support.arrays import Table, Texts
from reid_audit.support.csv_text import unguarded
from reid_audit.support.tables import row_count
from reid_audit.support.wording import listing

_CAMERA_FOLDER = re.compile(r"(?i)cam(?:era)?[-_ ]?(\d+|[a-z])")
# What loaders fill in for a camera that they do not know.
_NO_CAMERA = "-1"
_NAME_THEM = "or name yours under [paths] in reid-audit.toml."


def with_named_columns(roles: Roles, columns: Mapping[str, str]) -> Roles:
    """Gives the parts of paths that `columns` names their parts, and requires the other named columns.

    `view+sensor` names a column that has one header for the queries and another for the gallery.
    """
    roles = _with_frame_columns(roles, columns)
    for name in (name for name in (*SIDES, "train") if roles.drafts[name].table):
        table, source = roles.drafts[name].table, roles.drafts[name].label_source
        levels = path_columns(table["image"]) if columns and "image" in table else {}
        for part, header in columns.items():
            own = [each for each in map(own_name, header.split("+")) if each in table]
            if header in levels:
                table = table | {part: levels[header]}
            elif part not in table and own:
                table = {part if each == own[0] else each: cells for each, cells in table.items()}
            elif part not in table and name in SIDES:
                given = listing((repr(each.removeprefix("other_")) for each in [*table, *levels]), 20)
                cause = f"--column or [columns] sets {part} to {header!r}, but the {name} labels have {given}"
                raise InputError(source, cause, "Give one of those.")
        roles = roles.with_labels(name, table, source)
    return roles


def _with_frame_columns(roles: Roles, columns: Mapping[str, str]) -> Roles:
    """A run of frames reaches across both sides, so it is found in their tables together."""
    wanted = {part: header for part, header in columns.items() if header in FRAME_COLUMNS}
    tables = roles.side_tables
    if not (wanted and all(tables)):
        return roles
    groups, queries = frame_groups(tables), row_count(tables[0])
    for name, rows in zip(SIDES, (slice(queries), slice(queries, None)), strict=True):
        added = {part: groups[header][rows] for part, header in wanted.items() if any(groups[header])}
        roles = roles.with_columns(name, added)
    return roles


def assemble(
    roles: Roles,
    source: str,
    declaration: Declaration,
    locate: Locate,
    places: PlaceInputs,
    day_first: bool | None = None,
) -> Experiment:
    if declaration.stated.get("leave_one_out") and not roles.one_set:
        roles = _as_one_set(roles)
    if places.predictions is None:
        _require_scores(roles, source)
    _require_labels(roles, source)
    drafts, one_set = roles.drafts, roles.one_set
    folders_are_ids = not (places.positives or places.is_msls or places.is_sequences)
    query, gallery = (
        _side(drafts[name], None if one_set else name, locate, folders_are_ids) for name in SIDES
    )
    if "time" in query.table and "time" in gallery.table:
        cells = np.concatenate([query.table["time"], gallery.table["time"]])
        times = parse_times(
            cells, " and ".join(dict.fromkeys([query.label_source, gallery.label_source])), day_first
        )
        if (times.kind != TimeKind.BLANK).any():
            query = replace(query, times=times.take(slice(len(query))))
            gallery = replace(gallery, times=times.take(slice(len(query), None)))
    train = _side(drafts["train"], "train", locate) if drafts["train"].table else None
    experiment = Experiment(
        query, gallery, roles.matrix, train, _multi_query(drafts, locate), source, one_set, roles.joined
    )
    experiment = with_places(experiment, places, declaration)
    if experiment.places is None:
        _require_ids(experiment)
        if declaration.protocol.camera_rule != "off":
            _require_cameras_on_both_sides(query, gallery)
    return experiment


def _require_ids(experiment: Experiment) -> None:
    for name, side in experiment.sides():
        if "id" not in side.table:
            raise InputError(
                side.label_source,
                f"it gives no {name} ids: it has {listing(side.table, 8)}, but no id column, no coordinates, "
                "and no file names such as 0001_c1s1_000151_01.jpg",
                "Add an id column, or name yours, as in --column id=animal, or under [columns]. "
                "For places, give both sides lat and lon, or both easting and northing, not all zero.",
            )
    ids = experiment.codes("id")
    if len(names := [name for name in ids.names if name != JUNK_ID]) == 1 and BLANK not in ids.gallery:
        others = [column for column in experiment.query.table if column not in COLUMN_PARTS]
        remedy = f"Name the column of ids, as in --column id={(others or ['HEADER'])[0]}."
        raise InputError(
            experiment.query.label_source,
            f"every image has the id {names[0]!r}, so any ranking would be perfect",
            remedy + (f" The other columns are {listing(others, 8)}." if others[1:] else ""),
        )


def _as_one_set(roles: Roles) -> Roles:
    """Makes one set of the sides, if only one was given or both are the same."""
    query, gallery = (roles.drafts[name] for name in SIDES)
    for name, missing, given in (("query", query, gallery), ("gallery", gallery, query)):
        if not missing.table and missing.features is None:
            return replace(roles, drafts={**roles.drafts, name: given}, one_set=True)
    return replace(roles, one_set=_are_the_same(query, gallery))


def _are_the_same(query: Draft, gallery: Draft) -> bool:
    if query.table.keys() != gallery.table.keys() or query.rows != gallery.rows:
        return False
    if not all(np.array_equal(cells, gallery.table[name]) for name, cells in query.table.items()):
        return False
    if query.features is None or gallery.features is None:
        return "image" in query.table
    return bool(np.array_equal(query.features, gallery.features))


def _require_scores(roles: Roles, source: str) -> None:
    query, gallery = (roles.drafts[name] for name in SIDES)
    for name, draft, other in (("query", query, gallery), ("gallery", gallery, query)):
        if draft.features is None and (roles.matrix is None or other.features is not None):
            cause = f"there are no {name} features"
            cause += ", and no matrix of distances" if other.features is None else ""
            is_lone_side = other.features is not None and not draft.table
            alone = " To score one set against itself, pass --leave-one-out." if is_lone_side else ""
            raise InputError(source, cause, f"Save them as {name}_features.npy, {_NAME_THEM}{alone}")


def _require_labels(roles: Roles, source: str) -> None:
    for name in SIDES:
        if not roles.drafts[name].table:
            remedy = f"Add {name}.csv with an id column or {name}.txt with file names, {_NAME_THEM}"
            remedy += " For places, add coordinates or ground_truth.npy, or pass --tolerance."
            raise InputError(source, f"there are no {name} labels", remedy)


def _require_cameras_on_both_sides(query: Side, gallery: Side) -> None:
    """Otherwise one forgotten file would turn the camera rule off, and raise the score."""
    for name, side, other in (("query", query, gallery), ("gallery", gallery, query)):
        if _has_cameras(side) and not _has_cameras(other):
            cause = f"it gives no cameras, though the {name} labels do"
            raise InputError(other.label_source, cause, "Add them, or pass --camera-rule off.")


def _has_cameras(side: Side) -> bool:
    return not all(is_blank(cell) or cell == _NO_CAMERA for cell in set(side.table.get("camera", ())))


def _side(draft: Draft, name: str | None, locate: Locate, folders_are_ids: bool = True) -> Side:
    table = {column: unguarded(cells) for column, cells in draft.table.items()}
    folder, named = None, None
    if "image" in table:
        named = labels_from_names(table["image"])
        table = _filled(table, named.columns if named else columns_from_at_names(table["image"]))
        if folders_are_ids and "id" not in table and not has_place_columns(table):
            table = _filled(table, _from_folders(table["image"]))
        # Files of per-image features are listed in this column too, but they are not images.
        if not table["image"][0].lower().endswith(".npy"):
            folder, table["image"] = locate(name, table["image"])
    return Side(table, draft.features, draft.label_source, draft.feature_source, folder, named)


def _filled(table: Table, from_names: Table) -> Table:
    """Blank cells are filled in only where the table numbers things as the names do."""
    filled = dict(from_names) | table
    for column, cells in from_names.items():
        if column in table and not all(table[column]):
            given = table[column] != ""
            if not differ(table[column][given], cells[given]).any():
                filled[column] = np.where(given, table[column], cells)
    return filled


def _from_folders(images: Texts) -> Table:
    """Ids and cameras from a folder per identity, and perhaps one per camera, as in cam1/0001/0001.jpg."""
    folders = [image.rpartition("/")[0] for image in images]
    ids, cameras = {}, {}
    for folder in set(folders):
        parts = folder.split("/")[-2:]
        found = [_CAMERA_FOLDER.fullmatch(part) for part in parts]
        cameras[folder] = next((each[1] for each in found if each), "")
        ids[folder] = next(
            (part for part, each in zip(parts[::-1], found[::-1], strict=True) if not each), ""
        )
    if len(set(ids.values())) < 2 or not all(ids.values()):
        return {}
    return {
        column: np.array([by_folder[folder] for folder in folders], dtype=object)
        for column, by_folder in (("id", ids), ("camera", cameras))
        if all(by_folder.values())
    }


def _multi_query(drafts: Mapping[str | None, Draft], locate: Locate) -> Side | None:
    views, query = drafts["multi-query"], drafts["query"]
    if views.features is None or not views.table or query.features is None:
        return None
    # layumi's baseline leaves this file behind from whichever model last wrote it.
    usable = views.features.shape == (views.rows, query.features.shape[1])
    return _side(views, "multi-query", locate) if usable else None
