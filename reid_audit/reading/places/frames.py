"""Ground truth by frames: which frame each row is, and how many frames from it a match may be."""

import math
from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import PLANAR, coordinate_columns, coordinates, route_frames
from reid_audit.model.labels import as_texts
from reid_audit.model.places import Places
from reid_audit.reading.places.index_lists import RowLists, as_band
from reid_audit.support.wording import count

# Two passes of one route differ in length by less than this factor, if their rows are frames.
_ALIKE_IN_LENGTH = 1.5


def counts_frames(experiment: Experiment) -> bool:
    """Whether the coordinates are whole numbers that count up along the gallery, as (i, 0) or (i, i)."""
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


def with_frames(experiment: Experiment, threshold: float | None, declaration: Declaration) -> Experiment:
    """`threshold` is the ground truth file's own, in the unit of its coordinates."""
    route = route_frames(experiment)
    length = 1.0 if route is None else route.frame_length
    tolerance, notes = declaration.stated.get("tolerance"), []
    radius = declaration.settings.get("radius")
    distance = threshold if radius is None else radius
    if tolerance is None:
        if distance is None:
            raise InputError(
                experiment.gallery.label_source,
                "the positions count up by one, so they are frames, not metres",
                "Say how many frames from the query's a match may be, as in --tolerance 1. "
                "Papers on Nordland use 1, 2 or 10.",
            )
        tolerance = distance if math.isclose(length, 1) else float(math.floor(distance / length + 1e-6))
        if tolerance != distance:
            notes.append(
                f"The coordinates count frames, which lie {length:.3g} apart, so the threshold of "
                f"{distance:g} is a tolerance of {count(int(tolerance), 'frame')}."
            )
    if route is None and not experiment.has("frame"):
        _require_alike_lengths(experiment)
    return replace(experiment, places=Places("frames", tolerance, frame_length=length, notes=tuple(notes)))


def with_band(experiment: Experiment, rows: RowLists, declaration: Declaration) -> Experiment | None:
    """Lists that are a band of frames, as frames with a tolerance. None for any other lists."""
    band = as_band(rows.lists, len(experiment.gallery))
    tolerance = declaration.stated.get("tolerance")
    if band is None or experiment.has("frame") or experiment.has("city"):
        return None
    middles, reach = band
    if tolerance is None and (reach == 0 or coordinate_columns(experiment) or experiment.has("sequence")):
        return None
    note = f"Each list of matches is a band of {count(reach, 'frame')} either side of one gallery frame"
    if tolerance in (None, reach):
        note += f", so this is a tolerance of {count(reach, 'frame')}."
    else:
        note += f". The declared tolerance of {tolerance:g} was measured from that frame."
    experiment = experiment.with_columns("query", {"frame": as_texts(middles)})
    experiment = experiment.with_columns("gallery", {"frame": as_texts(np.arange(len(experiment.gallery)))})
    places = Places("frames", float(reach) if tolerance is None else tolerance, notes=(*rows.notes, note))
    return replace(experiment, places=places)


def _require_alike_lengths(experiment: Experiment) -> None:
    fewer, more = sorted(len(side) for _, side in experiment.sides())
    if more > _ALIKE_IN_LENGTH * fewer:
        raise InputError(
            experiment.source,
            f"a tolerance needs frame numbers, and the row numbers of {len(experiment.query):,} queries and "
            f"{len(experiment.gallery):,} gallery images cannot count the same frames",
            "Add a frame column to both sides, or save each query's gallery row as ground_truth.npy.",
        )
