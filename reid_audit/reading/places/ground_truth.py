"""Decides whether an experiment is about places, and what its ground truth is."""

import re
from dataclasses import dataclass, replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL, THIRD_AXIS, coordinate_columns, positions
from reid_audit.model.labels import BLANK, canonical_label, encode
from reid_audit.model.places import DEFAULT_RADIUS, Places
from reid_audit.reading.pieces import Piece
from reid_audit.reading.places.at_names import columns_from_at_names
from reid_audit.reading.places.axes import with_named_axes
from reid_audit.reading.places.frames import counts_frames, with_band, with_frames
from reid_audit.reading.places.index_lists import counted_from_zero
from reid_audit.reading.places.ranked_lists import RankedLists, with_ranked_lists
from reid_audit.support.arrays import Ints, Table, Texts

PLACE_COLUMNS = ("cluster", "unique_cluster", "place", "place_id")
_OTHER_NAMES = {
    "utm_zone": "zone",
    **dict.fromkeys(["frame_number", "frame_id", "frame_index", "frame_idx"], "frame"),
}
# How tables name the x, y and z of a position in metres.
_POSE_COLUMNS = ("{}", "t{}", "p{}", "t_{}", "pos_{}", "position_{}", "pose_{}", "{}_m", "{}_(m)", "{}_[m]")
# Beside these, x and y are a box in a picture.
_BOX_COLUMNS = ("w", "width")
_TOKYO_CUTOUTS = 12
# A key may follow the name of a file, after a colon.
_TOKYO_FILE = re.compile(r"(?i)tokyo[-_ ]?24[-_ ]?7[^/\\]*(:.*)?$")
_PLACE_SETTINGS = ("radius", "tolerance")
# The fewest images that a folder holds, on average, if it is a sequence.
_LEAST_FRAMES = 3


@dataclass(frozen=True, eq=False)
class PlaceInputs:
    """What was found beside the labels and the scores."""

    # Each query's matching gallery rows, and the file that lists them.
    positives: list[Ints] | None = None
    positives_source: str = ""
    # They came from a true-or-false matrix, which numbers no rows.
    is_mask: bool = False
    # The ground truth file's own radius.
    threshold: float | None = None
    # The file of coordinates that names neither their unit nor their order, if any.
    unnamed_axes: Piece | None = None
    # The official MSLS folders or lists, whose toolbox drops queries with no match.
    is_msls: bool = False
    # The ground truth is one of seqNet's .db files. Its evaluator also drops queries with no match.
    is_seqnet: bool = False
    # Sequences laid out as MSLS's flat variant, which have no identities.
    is_sequences: bool = False
    # As in `Places`.
    is_gallery_first: bool = False
    predictions: RankedLists | None = None


def has_place_columns(table: Table) -> bool:
    return any(table.keys() >= set(columns) for columns in (PLANAR, SPHERICAL, *zip(PLACE_COLUMNS)))


def gives_positions(table: Table) -> bool:
    """Whether it gives positions, in its columns or in its file names."""
    return has_place_columns(table if "id" in table else _renamed(table)) or bool(
        "image" in table and columns_from_at_names(table["image"][:50])
    )


def with_places(experiment: Experiment, inputs: PlaceInputs, declaration: Declaration) -> Experiment:
    """Adds the ground truth of places. An experiment about identities is returned as it is."""
    stated = declaration.stated
    as_given = experiment
    for name, side in as_given.sides():
        experiment = experiment.with_side(name, replace(side, table=_renamed(side.table)))
    truth = stated.get("truth") or _truth(experiment, inputs, declaration)
    if truth == "id" and inputs.predictions is not None:
        cause = "ranked lists are scored for places only, and the ground truth is declared to be ids"
        raise InputError(inputs.predictions.source, cause, "Save the features or the distances instead.")
    if truth == "id":
        return as_given
    if truth == "lists" or (truth == "frames" and inputs.positives and not inputs.threshold):
        experiment = _with_lists(experiment, inputs, declaration)
    elif truth == "frames":
        experiment = with_frames(experiment, inputs.threshold, declaration)
    elif truth == "radius":
        experiment = _with_radius(experiment, inputs, declaration)
    else:
        experiment = _with_place_labels(experiment) if truth == "place" else experiment
        experiment = replace(experiment, places=Places(truth))
    experiment = experiment.with_places(
        drops_unmatched=inputs.is_msls or inputs.is_seqnet, is_gallery_first=inputs.is_gallery_first
    )
    if inputs.is_gallery_first and len(experiment.query) == len(experiment.gallery):
        experiment = experiment.with_places(
            "The descriptors were cut into equal halves, and the first was taken for the database. If it "
            f"holds the queries, set num-query = {len(experiment.query)} under [paths] in reid-audit.toml."
        )
    experiment = _with_folders_as_sequences(experiment)
    if inputs.predictions is None:
        return experiment
    return with_ranked_lists(experiment, inputs.predictions, declaration.protocol.first_row)


def _with_radius(experiment: Experiment, inputs: PlaceInputs, declaration: Declaration) -> Experiment:
    if coordinate_columns(experiment) is None:
        raise InputError(
            experiment.query.label_source,
            "a radius needs coordinates, and there are none, or all are zero",
            "Add easting and northing, or lat and lon.",
        )
    if inputs.unnamed_axes:
        experiment = with_named_axes(experiment, inputs.unnamed_axes)
    given = (declaration.stated.get("radius"), inputs.threshold, DEFAULT_RADIUS)
    places = Places("radius", next(each for each in given if each is not None))
    if _is_tokyo(experiment):
        note = (
            f"The ground truth is named as Tokyo 24/7's, and has {_TOKYO_CUTOUTS} gallery images at each "
            "position. As in NetVLAD and Patch-NetVLAD, only the best of them is ranked."
        )
        notes = () if "cutouts" in declaration.stated else (note,)
        places = replace(places, cutouts=_TOKYO_CUTOUTS, notes=notes)
    return replace(experiment, places=places)


def _is_tokyo(experiment: Experiment) -> bool:
    """Goes by the file's name, as Patch-NetVLAD does. The catalog recognises the whole data set anyway."""
    if not _TOKYO_FILE.search(experiment.gallery.label_source) or len(experiment.gallery) % _TOKYO_CUTOUTS:
        return False
    points = positions(experiment)[1]
    return not np.ptp(points.reshape(-1, _TOKYO_CUTOUTS, points.shape[1]), axis=1).any()


def _renamed(table: Table) -> Table:
    names = _OTHER_NAMES
    if table.keys().isdisjoint((*PLACE_COLUMNS, *PLANAR, *SPHERICAL, *_BOX_COLUMNS)):
        for pattern in _POSE_COLUMNS:
            if pattern.format("x") in table and pattern.format("y") in table:
                names = names | dict(zip(map(pattern.format, "xyz"), (*PLANAR, THIRD_AXIS), strict=True))
                break
    # A column keeps its own name where another already has the usual one.
    names = {name: usual for name, usual in names.items() if usual not in table}
    return {names.get(column, column): cells for column, cells in table.items()}


def _with_folders_as_sequences(experiment: Experiment) -> Experiment:
    """In one set, folders that pass the same places are sequences. A folder per city or place does not."""
    places, side = experiment.places, experiment.query
    assert places is not None
    if not experiment.one_set or "sequence" in side.table or places.truth not in ("radius", "place"):
        return experiment
    folders = np.array([image.rpartition("/")[0] for image in side.column("image")], dtype=object)
    (folder,), names = encode([folders])
    if not 2 <= len(names) <= len(side) / _LEAST_FRAMES:
        return experiment
    if places.truth == "place":
        spot = experiment.codes("place").query
    else:
        cells = np.floor(positions(experiment)[0] / max(2 * places.radius, 1))
        spot = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    spots, passes = np.unique(np.unique(np.column_stack([spot, folder]), axis=0)[:, 0], return_counts=True)
    if np.isin(spot, spots[(passes > 1) & (spots != BLANK)]).mean() < 0.5:
        return experiment
    for name in SIDES:
        experiment = experiment.with_columns(name, {"sequence": folders})
    return experiment


def _ids_are_keys(experiment: Experiment) -> bool:
    """In a table of places, `id` is often just each image's key, or each side's row number."""
    rows = len(experiment.gallery) + (0 if experiment.one_set else len(experiment.query))
    if len(experiment.codes("id").names) == rows:
        return True
    return not experiment.has("camera") and all(
        _counts_rows(side.table["id"]) for _, side in experiment.sides()
    )


def _counts_rows(cells: Texts) -> bool:
    first = 0 if canonical_label(cells[0]) == "0" else 1
    return all(canonical_label(cell) == str(row) for row, cell in enumerate(cells, first))


def _truth(experiment: Experiment, inputs: PlaceInputs, declaration: Declaration) -> str:
    settings, has_coordinates = declaration.settings, coordinate_columns(experiment) is not None
    says_places = (
        inputs.is_msls
        or inputs.is_sequences
        or inputs.predictions
        or any(declaration.stated.get(name) is not None for name in _PLACE_SETTINGS)
    )
    locates_keys = (
        (has_coordinates or inputs.positives) and experiment.has("id") and _ids_are_keys(experiment)
    )
    if experiment.has("id") and not (says_places or locates_keys):
        return "id"
    if settings.get("tolerance") is not None:
        return "frames"
    if inputs.positives is not None and not (settings.get("radius") is not None and has_coordinates):
        return "lists"
    if has_coordinates:
        return "frames" if counts_frames(experiment) else "radius"
    if settings.get("radius") is not None:
        return "radius"
    if any(map(experiment.has, (*PLACE_COLUMNS, "id"))):
        return "place"
    if inputs.is_msls:
        return "none"
    return "frames" if experiment.has("frame") else "id"


def _with_place_labels(experiment: Experiment) -> Experiment:
    """Clusters are numbered within each city."""
    column = next(filter(experiment.has, (*PLACE_COLUMNS, "id")), None)
    if column is None:
        raise InputError(
            experiment.query.label_source, "it has no place labels", "Add a place or a cluster column."
        )
    for name, side in experiment.sides():
        labels = side.table[column]
        # Clustering libraries mark the images of no cluster with -1.
        labels = np.where(
            np.isin(labels, ["", "-1"]),
            "",
            side.column("city") + "/" + labels if experiment.has("city") else labels,
        )
        experiment = experiment.with_columns(name, {"place": labels})
    return experiment


def _with_lists(experiment: Experiment, inputs: PlaceInputs, declaration: Declaration) -> Experiment:
    positives, source, stated = inputs.positives, inputs.positives_source, declaration.stated
    if positives is None:
        remedy = "Save them as ground_truth.npy, one array per query."
        raise InputError(experiment.source, "there are no index lists", remedy)
    if len(positives) != len(experiment.query):
        raise InputError(
            source,
            f"it lists matches for {len(positives):,} queries, but there are {len(experiment.query):,}",
            "Give the ground truth of this split.",
        )
    first_row = "0" if inputs.is_mask else declaration.protocol.first_row
    rows = counted_from_zero(positives, len(experiment.gallery), source, first_row)
    is_open = stated.get("truth") != "lists" and not rows.may_count_from_one
    if is_open and (banded := with_band(experiment, rows, declaration)):
        return banded.with_places(source=source, lacks_row_zero=rows.lacks_row_zero)
    if stated.get("truth") == "frames" or (stated.get("tolerance") is not None and "truth" not in stated):
        if rows.may_count_from_one:
            raise InputError(
                source, "it may count gallery rows from 0 or from 1", "Say which, with --first-row."
            )
        return with_frames(experiment, None, declaration)
    queries = np.repeat(np.arange(len(positives)), [len(each) for each in rows.lists])
    places = Places(
        "lists",
        listed=(queries, np.concatenate(rows.lists)),
        source=source,
        notes=rows.notes,
        may_count_from_one=rows.may_count_from_one,
        lacks_row_zero=rows.lacks_row_zero,
    )
    return replace(experiment, places=places)
