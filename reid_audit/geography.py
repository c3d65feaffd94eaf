"""Coordinates as numbers, as points in metres, and as the height of the sun."""

import re

import numpy as np

from reid_audit.arrays import Bools, Floats, Texts
from reid_audit.errors import InputError
from reid_audit.experiment import Experiment, Side
from reid_audit.times import TimeKind

PLANAR, SPHERICAL = ("easting", "northing"), ("lon", "lat")
# The WGS 84 ellipsoid.
_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Puts cities and zones further apart than any radius.
_APART = 1e8
_BLANKS = {"", "nan", "na", "n/a", "none", "null"}
_TRUE, _FALSE = ("true", "1", "1.0", "yes", "night"), ("false", "0", "0.0", "no", "day")
# Civil twilight ends with the sun 6 degrees down; half way there, street scenes look like night.
_NIGHT_ELEVATION = -3.0


def numbers(side: Side, column: str) -> Floats:
    """NaN where blank."""
    if column not in side.parsed:
        side.parsed[column] = _parsed(side, column)
    return side.parsed[column]


def _parsed(side: Side, column: str) -> Floats:
    cells = side.column(column).tolist()
    try:
        values = np.array(
            [np.nan if cell.lower() in _BLANKS else float(cell.replace(",", ".")) for cell in cells]
        )
    except ValueError as problem:
        value = str(problem).rpartition(": ")[2][:60]
        remedy = "Write plain numbers: metres, or decimal degrees with a minus sign for south and west."
        raise InputError(side.label_source, f"the {column} {value} is not a number", remedy) from problem
    return np.where(np.abs(values) < 1e9, values, np.nan)


def coordinates(side: Side, columns: tuple[str, str]) -> Floats:
    return np.column_stack([numbers(side, column) for column in columns])


def coordinate_columns(experiment: Experiment) -> tuple[str, str] | None:
    """The pair of columns that places both sides. All zeros mean no coordinates."""
    for columns in (PLANAR, SPHERICAL):
        if all(map(experiment.has, columns)) and any(
            np.nan_to_num(coordinates(side, columns)).any() for side in (experiment.gallery, experiment.query)
        ):
            return columns
    return None


def positions(experiment: Experiment, as_frames: bool = False) -> tuple[Floats, Floats]:
    """For queries and gallery: points whose distances are metres, or frames. NaN where unknown."""
    columns = coordinate_columns(experiment)
    if columns is None:
        assert as_frames
        numbered = experiment.has("frame")
        points = [
            (numbers(side, "frame") if numbered else np.arange(len(side), dtype=float))[:, None]
            for _, side in experiment.sides()
        ]
    else:
        points = [coordinates(side, columns) for _, side in experiment.sides()]
    if columns == SPHERICAL:
        return earth_centred(points[0]), earth_centred(points[1])
    # Planar coordinates start again in each zone, and may in each city.
    areas = np.zeros(len(points[0]) + len(points[1]))
    for codes in (experiment.codes("city").both if experiment.has("city") else None, utm_zones(experiment)):
        if codes is not None:
            areas = np.unique(areas * (codes.max() + 2) + codes, return_inverse=True)[1].astype(float)
    stacked = np.concatenate(points)
    stacked = np.column_stack([stacked, areas * _APART]) if areas.any() else stacked
    return stacked[: len(points[0])], stacked[len(points[0]) :]


def utm_zones(experiment: Experiment) -> Floats | None:
    """Each row's zone number, queries first; None unless every row has one."""
    cells = np.concatenate([side.column("zone") for _, side in experiment.sides()]).tolist()
    found = {cell: re.match(r"\d{1,2}(?!\d)", cell) for cell in set(cells)}
    zones = {cell: float(match[0]) for cell, match in found.items() if match}
    return np.array([zones[cell] for cell in cells]) if len(zones) == len(found) else None


def earth_centred(lon_lat: Floats) -> Floats:
    """Over a few kilometres, the chord between two such points is the distance on the ground."""
    lon, lat = np.radians(lon_lat).T
    radius = _EQUATORIAL_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
    flat = radius * np.cos(lat)
    return np.column_stack(
        [flat * np.cos(lon), flat * np.sin(lon), radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(lat)]
    )


def flags(cells: Texts) -> Bools:
    return np.array([cell.lower() in _TRUE for cell in cells.tolist()], bool)


def day_or_night(side: Side) -> Texts:
    """By the flag, else by the sun at that place and moment, else by a local clock; blank if unknown."""
    known = np.array([cell.lower() in (*_TRUE, *_FALSE) for cell in side.column("night").tolist()], bool)
    night = flags(side.column("night"))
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
    """In degrees, to within about one. This is the Astronomical Almanac's low-precision formula."""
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
