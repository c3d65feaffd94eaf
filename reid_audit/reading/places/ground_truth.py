"""Decides whether an experiment is about places, and what its ground truth is."""

from dataclasses import dataclass, replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL, coordinate_columns, coordinates, positions
from reid_audit.model.labels import BLANK, canonical_label, encode
from reid_audit.model.places import DEFAULT_RADIUS, Places, Predictions
from reid_audit.reading.pieces import Piece
from reid_audit.reading.places.axes import with_named_axes
from reid_audit.support.arrays import Array, Ints, Table, Texts

_PLACE_COLUMNS = ("cluster", "unique_cluster", "place", "place_id")
_OTHER_NAMES = {"utm_zone": "zone"} | dict.fromkeys(
    ["frame_number", "frame_id", "frame_index", "frame_idx"], "frame"
)
# Beside these, x and y are a box in a picture, or a pose whose ground plane is unknown.
_NOT_A_MAP = ("w", "width", "z")
_PLACE_SETTINGS = ("radius", "tolerance")
# The fewest images that a folder holds, on average, if it is a sequence.
_LEAST_FRAMES = 3


@dataclass(frozen=True, eq=False)
class PlaceInputs:
    """What was found beside the labels and the scores."""

    # Each query's matching gallery rows, and the file that lists them.
    positives: list[Ints] | None = None
    positives_source: str = ""
    # The ground truth file's own radius.
    threshold: float | None = None
    # The file of coordinates that names neither their unit nor their order, if any.
    unnamed_axes: Piece | None = None
    # The official MSLS folders or lists, whose toolbox drops queries with no match.
    is_msls: bool = False
    # Sequences laid out as MSLS's flat variant, which have no identities.
    is_sequences: bool = False
    predictions: Predictions | None = None


def has_place_columns(table: Table) -> bool:
    return any(table.keys() >= set(columns) for columns in (PLANAR, SPHERICAL, *zip(_PLACE_COLUMNS)))


def index_lists(array: Array, where: str) -> list[Ints]:
    """From ragged lists, a rectangle padded with -1, a true-or-false matrix, or VPR-Bench's pairs."""
    if array.dtype == object and array.shape[1:] == (2,) and any(map(np.ndim, array[:1, 1])):
        queries = np.concatenate(index_lists(array[:, 0], where))
        if not np.array_equal(np.sort(queries), np.arange(len(array))):
            cause = "its first column does not hold each query's number once"
            raise InputError(where, cause, "Save one array of row numbers per query.")
        array = array[np.argsort(queries), 1]
    is_mask = array.ndim == 2 and (
        array.dtype == bool
        or (array.dtype.kind in "iuf" and array.shape[1] > 2 and np.isin(array, (0, 1)).all())
    )
    if is_mask:
        return [np.flatnonzero(row) for row in array]
    try:
        lists = [np.asarray(row, dtype=np.float64).ravel() for row in array]
    except (TypeError, ValueError) as problem:
        raise InputError(
            where,
            "it is not a list of gallery rows for each query",
            "Save one array of row numbers per query.",
        ) from problem
    if not lists or any((np.nan_to_num(row, posinf=0.5, neginf=0.5) % 1).any() for row in lists):
        raise InputError(
            where,
            "it is empty, or holds numbers that are not whole",
            "Save one array of row numbers per query.",
        )
    return [row[row >= 0].astype(np.int64) for row in lists]


def with_places(experiment: Experiment, inputs: PlaceInputs, declaration: Declaration) -> Experiment:
    """Unchanged if the experiment is about identities."""
    stated = declaration.stated
    as_given = experiment
    for name, side in as_given.sides():
        experiment = experiment.with_side(name, replace(side, table=_renamed(side.table)))
    truth = stated.get("truth") or _truth(experiment, inputs, declaration)
    if truth == "id":
        return as_given
    if truth == "place":
        experiment = _with_place_labels(experiment)
    elif truth == "radius" and coordinate_columns(experiment) is None:
        raise InputError(
            experiment.query.label_source,
            "a radius needs coordinates, and there are none, or all are zero",
            "Add easting and northing, or lat and lon.",
        )
    elif truth == "radius" and inputs.unnamed_axes:
        experiment = with_named_axes(experiment, inputs.unnamed_axes)
    given = (declaration.settings.get("tolerance"), declaration.settings.get("radius"), inputs.threshold)
    radius = next((each for each in given if each is not None), None)
    if truth == "frames" and radius is None:
        raise InputError(
            experiment.gallery.label_source,
            "the positions count up by one, so they are frames, not metres",
            "Say how many frames from the query's a match may be, as in --tolerance 1. "
            "Papers on Nordland use 1, 2 or 10.",
        )
    listed = _listed(experiment, inputs) if truth == "lists" else None
    places = Places(truth, DEFAULT_RADIUS if radius is None else radius, listed, inputs.is_msls)
    return _with_folders_as_sequences(replace(experiment, places=places, predictions=inputs.predictions))


def _renamed(table: Table) -> Table:
    names = _OTHER_NAMES
    if {"x", "y"} <= table.keys() and table.keys().isdisjoint(
        (*_PLACE_COLUMNS, *PLANAR, *SPHERICAL, *_NOT_A_MAP)
    ):
        names = names | {"x": "easting", "y": "northing"}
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
        return "frames" if _are_frames(experiment) else "radius"
    if settings.get("radius") is not None:
        return "radius"
    if any(map(experiment.has, (*_PLACE_COLUMNS, "id"))):
        return "place"
    return "none" if inputs.is_msls else "frames" if experiment.has("frame") else "id"


def _are_frames(experiment: Experiment) -> bool:
    if coordinate_columns(experiment) != PLANAR:
        return False
    points = coordinates(experiment.gallery, PLANAR)
    steps = [np.diff(np.unique(axis)) for axis in points.T]
    counts_up = [len(each) >= 0.9 * len(points) - 1 and bool((each == 1).all()) for each in steps]
    return (
        bool((points % 1 == 0).all())
        and any(counts_up)
        and all(up or not len(each) for up, each in zip(counts_up, steps, strict=True))
    )


def _with_place_labels(experiment: Experiment) -> Experiment:
    """Clusters are numbered within each city."""
    column = next(filter(experiment.has, (*_PLACE_COLUMNS, "id")), None)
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


def _listed(experiment: Experiment, inputs: PlaceInputs) -> tuple[Ints, Ints]:
    positives, source = inputs.positives, inputs.positives_source
    if positives is None:
        raise InputError(
            experiment.source,
            "there are no index lists",
            "Save them as ground_truth.npy, one array per query.",
        )
    if len(positives) != len(experiment.query):
        raise InputError(
            source,
            f"it lists matches for {len(positives):,} queries, but there are {len(experiment.query):,}",
            "Give the ground truth of this split.",
        )
    gallery = np.concatenate(positives)
    if gallery.max(initial=0) >= len(experiment.gallery):
        cause = (
            f"it names gallery row {gallery.max():,}, but the gallery has {len(experiment.gallery):,} rows"
        )
        raise InputError(source, cause, "Give the ground truth of this split, with rows counted from 0.")
    return np.repeat(np.arange(len(positives)), [len(each) for each in positives]), gallery
