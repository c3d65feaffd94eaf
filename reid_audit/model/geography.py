"""Coordinates as numbers, as points in metres, and as the height of the sun."""

import re
from typing import NamedTuple

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.cells import flags, parse_flag, parse_number
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import BLANK
from reid_audit.model.times import TimeKind
from reid_audit.support.arrays import Bools, Floats, Ints, Table, Texts
from reid_audit.support.tables import column_of, row_count

PLANAR, SPHERICAL = ("easting", "northing"), ("lon", "lat")
# The third coordinate of a pose. Data sets differ in which two axes lie on the ground, so distances use all
# three.
THIRD_AXIS = "third_axis"
# How far rounding may move a position, as a share of one frame.
_ROUNDING = 0.05
# The WGS 84 ellipsoid.
_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Cities and zones are put this many metres apart, which is more than any radius.
_APART = 1e8
_LEAST_EASTING = 100_000
_IS_NIGHT = {"night": True, "day": False}
# In degrees. Street scenes look like night when the sun is this low, half way through civil twilight.
_NIGHT_ELEVATION = -3.0


def numbers(side: Side, column: str) -> Floats:
    """A column as numbers, with NaN where it is blank."""
    if column not in side.parsed:
        side.parsed[column] = _parsed(side, column)
    return side.parsed[column]


def _parsed(side: Side, column: str) -> Floats:
    cells = side.column(column).tolist()
    parsed = [parse_number(cell) for cell in cells]
    if None in parsed:
        cause = f"the {column} {cells[parsed.index(None)][:60]!r} is not a number"
        remedy = "Write plain numbers: metres, or decimal degrees with a minus sign for south and west."
        raise InputError(side.label_source, cause, remedy)
    values = np.array(parsed, float)
    return np.where(np.abs(values) < 1e9, values, np.nan)


def are_degrees(points: Floats) -> bool:
    """Whether N x 2 positions that could be metres are degrees, in either order."""
    points = np.unique(known_points(points), axis=0)
    if len(points) < 2 or np.abs(points).max() > 180 or np.abs(points).max(axis=0).min() > 90:
        return False
    # Neighbours less than 0.02 apart would be the same picture in metres. In degrees, that is 2 km.
    return bool(np.median(np.abs(np.diff(points, axis=0)).max(axis=1)) < 0.02)


def known_points(points: Floats) -> Floats:
    known: Floats = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    return known


def coordinates(side: Side, columns: tuple[str, ...]) -> Floats:
    return np.column_stack([numbers(side, column) for column in columns])


def all_coordinates(experiment: Experiment, columns: tuple[str, ...]) -> Floats:
    """The coordinates of the queries, and then of the gallery."""
    return np.concatenate([coordinates(side, columns) for _, side in experiment.sides()])


def coordinate_columns(experiment: Experiment) -> tuple[str, str] | None:
    """The pair of columns that gives positions on both sides. All zeros mean no coordinates."""
    for columns in (PLANAR, SPHERICAL):
        if all(map(experiment.has, columns)) and any(
            np.nan_to_num(coordinates(side, columns)).any() for side in (experiment.gallery, experiment.query)
        ):
            return columns
    return None


def positions(experiment: Experiment, as_frames: bool = False) -> tuple[Floats, Floats]:
    """For queries and gallery: points whose distances are metres, or frames. NaN where unknown."""
    columns = coordinate_columns(experiment)
    if as_frames:
        points = _frame_numbers(experiment)[:, None]
    elif columns is None:
        points = np.full((len(experiment.query) + len(experiment.gallery), 2), np.nan)
    elif columns == SPHERICAL:
        points = earth_centred(all_coordinates(experiment, columns))
    else:
        points = _planar_points(experiment)
    if (as_frames or columns != SPHERICAL) and (areas := _areas(experiment)).any():
        points = np.column_stack([points, areas * _APART])
    return points[: len(experiment.query)], points[len(experiment.query) :]


def _planar_points(experiment: Experiment) -> Floats:
    return all_coordinates(experiment, (*PLANAR, THIRD_AXIS) if experiment.has(THIRD_AXIS) else PLANAR)


def _frame_numbers(experiment: Experiment) -> Floats:
    if experiment.has("frame"):
        return all_coordinates(experiment, ("frame",))[:, 0]
    if (route := route_frames(experiment)) is not None:
        return route.frames
    return np.concatenate([side.row_numbers for _, side in experiment.sides()], dtype=float)


class Route(NamedTuple):
    # Queries first.
    frames: Floats
    frame_length: float


def route_frames(experiment: Experiment) -> Route | None:
    """The frames that coordinates stand for, if the gallery's are evenly spaced along a straight line.

    Data sets without positions write frame i as (i, 0), (i, i) or (0, 2.4 i).
    """
    if experiment.has("frame") or coordinate_columns(experiment) != PLANAR:
        return None
    points = _planar_points(experiment)
    stops = np.unique(points[len(experiment.query) :], axis=0)
    stops = stops[np.isfinite(stops).all(axis=1)]
    if len(stops) < 2:
        return None
    extent = stops[-1] - stops[0]
    gaps = np.linalg.norm(np.diff(stops, axis=0), axis=1)
    step = extent / np.rint(gaps / np.median(gaps)).sum()
    frames = (points - stops[0]) @ step / (step @ step)
    # Coordinates are rounded when they are written.
    frames = np.where(np.abs(frames - np.rint(frames)) < _ROUNDING, np.rint(frames), frames)
    length = float(np.linalg.norm(step))
    off_line = np.linalg.norm(points - stops[0] - frames[:, None] * step, axis=1) > _ROUNDING * length
    between_frames = np.nan_to_num(frames[len(experiment.query) :]) % 1 != 0
    return None if off_line.any() or between_frames.any() else Route(frames, length)


def _areas(experiment: Experiment) -> Ints:
    """Numbers the zones and cities, since each may have its own origin. If a city is blank, none counts."""
    areas = np.zeros(len(experiment.query) + len(experiment.gallery), np.int64)
    if experiment.has("city") and (cities := experiment.codes("city")).both.min() != BLANK:
        spellings = np.unique([name.casefold() for name in cities.names], return_inverse=True)[1]
        areas = spellings[cities.both]
    if (zones := utm_zones(experiment)) is not None:
        areas = np.unique(areas * 100 + zones, return_inverse=True)[1]
    return areas


def utm_zones(experiment: Experiment) -> Floats | None:
    """Each row's zone number, queries first; None unless every row has a UTM zone."""
    cells = np.concatenate([side.column("zone") for _, side in experiment.sides()]).tolist()
    found = {cell: re.match(r"\d{1,2}(?!\d)", cell) for cell in set(cells)}
    zones = {cell: float(match[0]) for cell, match in found.items() if match}
    # Zone 1 is open ocean, so numbers that start at 1 are the user's own districts, not UTM zones.
    if len(zones) < len(found) or not 1 < min(zones.values()) <= max(zones.values()) <= 60:
        return None
    # Small eastings are local metres, which have no zones.
    if not (numbers(experiment.gallery, "easting") > _LEAST_EASTING).any():
        return None
    return np.array([zones[cell] for cell in cells])


def earth_centred(lon_lat: Floats) -> Floats:
    """Points in metres.

    Over a few kilometres, the straight line between two is the distance on the ground.
    """
    lon, lat = np.radians(lon_lat).T
    radius = _EQUATORIAL_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
    flat = radius * np.cos(lat)
    return np.column_stack(
        [flat * np.cos(lon), flat * np.sin(lon), radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(lat)]
    )


def in_subtask(table: Table, subtask: str) -> Bools:
    """The rows that the MSLS toolbox scores, which leaves out panoramas. Other tables keep every row."""
    if (column := f"subtask_{subtask}") not in table:
        return np.ones(row_count(table), bool)
    return flags(table[column]) & ~flags(column_of(table, "pano"))


def day_or_night(side: Side) -> Texts:
    """ "day", "night" or blank. The `night` column decides, or else the sun's height, or else local time."""
    stated = [_IS_NIGHT.get(cell.lower(), parse_flag(cell)) for cell in side.column("night").tolist()]
    known = np.array([flag is not None for flag in stated], bool)
    night = np.array([flag is True for flag in stated], bool)
    if side.times is not None and not known.all():
        kind, seconds, lon_lat = side.times.kind, side.times.seconds, coordinates(side, SPHERICAL)
        is_utc = (kind >= TimeKind.ZONED) & (kind <= TimeKind.EPOCH_FINER)
        by_sun = ~known & is_utc & np.isfinite(lon_lat).all(axis=1) & lon_lat.any(axis=1)
        night[by_sun] = sun_elevation(seconds[by_sun], lon_lat[by_sun]) < _NIGHT_ELEVATION
        # A time without a zone, or with a zone of its own, is a local clock. UTC says nothing.
        by_clock = ~known & ~by_sun & ((kind == TimeKind.NAIVE) | (np.nan_to_num(side.times.offset) != 0))
        hour = (seconds + np.nan_to_num(side.times.offset))[by_clock] / 3600 % 24
        night[by_clock] = (hour < 6) | (hour >= 20)
        known |= by_sun | by_clock
    return np.where(known, np.where(night, "night", "day"), "").astype(object)


def sun_elevation(utc_seconds: Floats, lon_lat: Floats) -> Floats:
    """The sun's height, to within about a degree, by the Astronomical Almanac's low-precision formula."""
    days = utc_seconds / 86_400 - 10_957.5
    mean_longitude, anomaly = np.radians(280.460 + 0.9856474 * days), np.radians(357.528 + 0.9856003 * days)
    longitude = mean_longitude + np.radians(1.915) * np.sin(anomaly)
    tilt, (lon, lat) = np.radians(23.439), np.radians(lon_lat).T
    declination = np.arcsin(np.sin(tilt) * np.sin(longitude))
    right_ascension = np.arctan2(np.cos(tilt) * np.sin(longitude), np.cos(longitude))
    hour_angle = 2 * np.pi * (days % 1) + mean_longitude + lon - right_ascension
    sine = np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.cos(hour_angle)
    elevation: Floats = np.degrees(np.arcsin(sine))
    return elevation
