"""Positions in the wrong unit, order or zone, and positions that are missing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from reid_audit.plugin import (
    Bools,
    Experiment,
    Finding,
    Floats,
    Ints,
    Protocol,
    Repair,
    Side,
    SideName,
    Stage,
    Table,
    Truth,
    Unavailable,
    check,
    count,
    error,
    geography,
    note,
    passed,
    warning,
)

Columns = tuple[str, str]
# The size of a neighbourhood, in metres and in degrees.
NEARBY = {geography.PLANAR: 20_000.0, geography.SPHERICAL: 0.2}
# Across a zone's edge, eastings jump by at least this much at any inhabited latitude.
ZONE_JUMP = 200_000
# If more than this share of the rows is zero on one axis, they are a road along that axis.
RARE = 0.2
# Fewer frames than this may well lie along one short street.
SMALL_GALLERY = 100


@check("coordinates", Stage.LABELS, only="places")
def degrees_taken_for_metres(experiment: Experiment, protocol: Protocol) -> Iterator[Finding]:
    columns, points = _points(experiment)
    if columns == geography.PLANAR and geography.are_degrees(points):
        yield error(
            f"The eastings and northings are degrees, not metres, so that images {protocol.radius:g} degrees "
            "apart would match. They were read as longitude and latitude.",
            "Name the columns lat and lon, or project them to UTM.",
            fix=Repair("degrees taken for metres", partial(_edited, _as_degrees)),
        )


@check("coordinates", Stage.LABELS, only="places")
def metres_taken_for_degrees(experiment: Experiment) -> Iterator[Finding]:
    columns, points = _points(experiment)
    northing, easting = np.sort(np.abs(points), axis=1).T[::-1]
    # The range of UTM. Degrees stored as scaled whole numbers are larger.
    if (
        columns == geography.SPHERICAL
        and np.mean((easting > 1000) & (easting < 1e6) & (northing <= 1e7)) > 0.5
    ):
        yield error(
            "The latitudes and longitudes are in the thousands, so they are not degrees. "
            "They were read as metres.",
            "Name the columns easting and northing, or convert them to degrees.",
            fix=Repair("metres taken for degrees", partial(_edited, _as_metres)),
        )


@check("coordinates", Stage.LABELS, only="places")
def stray_zeros(experiment: Experiment) -> Iterator[Finding]:
    columns, points = _points(experiment)
    origin = (points == 0).all(axis=1)
    # In a local frame, the origin is a place like any other.
    origin &= not (np.abs(points[~origin]).max(axis=1) < NEARBY[columns]).any()
    halves = _lone_zeros(points, columns)
    for stray, where in (
        (origin, "at (0, 0), far from all the others, where they would match one another"),
        (halves, "at exactly 0 on one axis, far from all the others"),
    ):
        if stray.any():
            finding = error(
                f"{count(stray.sum(), 'image', 'lie')} {where}. They were given no position.",
                "Leave unknown coordinates blank.",
                fix=Repair(
                    "stray zeros taken for a place", partial(_unplaced, _file_rows(stray, experiment))
                ),
            )
            yield _about(finding, stray, experiment)


@check("coordinates", Stage.LABELS, only="places")
def swapped_axes(experiment: Experiment) -> Iterator[Finding]:
    columns, points = _points(experiment)
    cut, in_query = len(experiment.query), np.arange(len(points)) < len(experiment.query)
    if columns == geography.SPHERICAL:
        swapped = (np.abs(points[:, 1]) > 90) & (np.abs(points[:, 0]) <= 90)
    else:
        # No UTM easting reaches a million.
        swapped = (points[:, 0] > 1e6) & (points[:, 1] > 1e5) & (points[:, 1] < 9e5)
        # Swapped alike on both sides, they give the same distances.
        swapped &= (points[:, 1] > 1e6).any()
    if not swapped.any():
        # Rows that are far from the other side, and near it once swapped. If either side could be the swapped
        # one, the queries are.
        near = [
            np.concatenate(
                [_near(each[:cut], points[cut:], columns), _near(each[cut:], points[:cut], columns)]
            )
            for each in (points, points[:, ::-1])
        ]
        swapped = ~near[0] & near[1] & (in_query | near[0].any())
    if swapped.any():
        rows = _file_rows(swapped, experiment)
        repair = Repair("axes left swapped", partial(_swapped, columns, rows))
        message = (
            f"{count(swapped.sum(), 'image', 'have')} {columns[0]} and {columns[1]} swapped. "
            "They were swapped back."
        )
        yield _about(
            error(message, "Write both sides with the same column order.", fix=repair), swapped, experiment
        )


@check("coordinates", Stage.LABELS, only="places")
def mixed_zones(experiment: Experiment) -> Iterator[Finding]:
    columns, points = _points(experiment)
    if columns != geography.PLANAR:
        return
    has_degrees = (
        all(map(experiment.has, geography.SPHERICAL))
        and np.nan_to_num(geography.coordinates(experiment.gallery, geography.SPHERICAL)).any()
    )
    east = _east_of_a_zone_edge(experiment, points)
    if has_degrees and not east.any():
        east = _east_by_degrees(experiment, points)
    if not east.any():
        return
    outcome = (
        "Latitude and longitude were used instead." if has_degrees else "Matches across the edge are lost."
    )
    finding = error(
        "The coordinates mix two UTM zones in one area, so neighbours either side of the edge seem "
        f"hundreds of kilometres apart. {outcome}",
        "Project the whole area into one zone, or give lat and lon.",
        fix=Repair("UTM zones left mixed", partial(_edited, _without_planar)) if has_degrees else None,
    )
    yield _about(finding, east, experiment)


@check("coordinates", only="places")
def unknown_positions(experiment: Experiment, original: Experiment) -> Iterator[Finding]:
    unknown = np.isnan(_points(experiment)[1].sum(axis=1))
    # Stray zeros, blanked by their repair, have their own finding.
    if unknown.any() and np.isnan(_points(original)[1]).any():
        message = f"{count(unknown.sum(), 'image', 'have')} no position, and so no match."
        yield _about(note(message, "Fill in their coordinates, or leave them out."), unknown, experiment)


@check("coordinates", only="places")
def everything_in_reach(experiment: Experiment, protocol: Protocol, truth: Truth) -> Iterator[Finding]:
    if protocol.radius is None or len(experiment.gallery) < SMALL_GALLERY:
        return
    if (share := truth.matching.sum() / len(experiment.query) / len(experiment.gallery)) > 0.5:
        yield warning(
            f"On average {share:.0%} of the gallery lies within {protocol.radius:g} m of a query, "
            "so a guess is usually right.",
            "Check that the coordinates are metres or degrees, not kilometres or radians. "
            "For a small site, pass a smaller --radius.",
        )


@check("coordinates", only="places")
def day_and_night(experiment: Experiment, protocol: Protocol) -> Iterator[Finding]:
    query, gallery = (geography.day_or_night(side) for _, side in experiment.sides())
    if any(query) and any(gallery):
        shares = [float(np.mean(each[each != ""] == "night")) for each in (query, gallery)]
        if max(shares) > 2 * min(shares) + 0.03:
            yield note(
                "{:.0%} of the queries and {:.0%} of the gallery were taken at night.".format(*shares),
                "Report recall by day and by night; the breakdown has both.",
                np.flatnonzero(query == "night"),
            )
            return
    if protocol.truth == "radius":
        yield passed("Both sides share one system of coordinates.")


def _points(experiment: Experiment) -> tuple[Columns, Floats]:
    by_radius = experiment.places is not None and experiment.places.truth == "radius"
    if not by_radius or (columns := geography.coordinate_columns(experiment)) is None:
        raise Unavailable("Supply `easting` and `northing`, or `lat` and `lon`.")
    if experiment.has(geography.THIRD_AXIS):
        raise Unavailable("Supply map coordinates; poses in x, y and z are taken as they are.")
    return columns, geography.all_coordinates(experiment, columns)


def _near(points: Floats, others: Floats, columns: Columns) -> Bools:
    """Which points are near any of the others: in the same or a neighbouring cell of a coarse grid."""
    cells, other_cells = (
        np.floor(np.nan_to_num(each, nan=far) / NEARBY[columns]) @ [1e6, 1]
        for each, far in ((points, 1e9), (others, -1e9))
    )
    return np.isin(
        cells, np.unique(other_cells)[:, None] + [x * 1e6 + y for x in (-1, 0, 1) for y in (-1, 0, 1)]
    )


def _east_of_a_zone_edge(experiment: Experiment, points: Floats) -> Bools:
    """The rows east of a UTM zone's edge: two clusters of one city and northing lie at opposite rims."""
    east = np.zeros(len(points), bool)
    cities, zones = experiment.codes("city").both, geography.utm_zones(experiment)
    for city in np.unique(cities):
        rows = np.flatnonzero((cities == city) & (np.abs(points[:, 0] - 500_000) < 400_000))
        eastings = np.sort(points[rows, 0])
        if len(rows) < 2 or (gaps := np.diff(eastings)).max() < ZONE_JUMP:
            continue
        low, high = eastings[gaps.argmax()], eastings[gaps.argmax() + 1]
        beyond = points[rows, 0] <= low
        # The two rims mirror each other about the central easting of 500 km.
        mirrored = abs(low + high - 1e6) < 2 * NEARBY[geography.PLANAR] + np.ptp(
            points[rows[beyond], 0]
        ) + np.ptp(points[rows[~beyond], 0])
        level = (
            abs(np.median(points[rows[beyond], 1]) - np.median(points[rows[~beyond], 1]))
            < NEARBY[geography.PLANAR]
        )
        adjacent = (
            zones is None or (np.median(zones[rows[beyond]]) - np.median(zones[rows[~beyond]])) % 60 == 1
        )
        east[rows[beyond]] = mirrored and level and adjacent
    return east


def _east_by_degrees(experiment: Experiment, points: Floats) -> Bools:
    """Rows whose eastings are a zone away from those of their neighbours by latitude and longitude."""
    degrees = geography.all_coordinates(experiment, geography.SPHERICAL)
    rows = np.flatnonzero(np.nan_to_num(degrees).all(axis=1) & np.nan_to_num(points).all(axis=1))
    cells = (
        np.floor(degrees[rows] / NEARBY[geography.SPHERICAL]) @ [1e4, 1]
        + 1e8 * experiment.codes("city").both[rows]
    )
    cell = np.unique(cells, return_inverse=True)[1]
    highest, lowest = np.full((len(rows), 2), -np.inf), np.full((len(rows), 2), np.inf)
    np.maximum.at(highest, cell, points[rows])
    np.minimum.at(lowest, cell, points[rows])
    # Northings hardly change across a zone's edge.
    level = (highest - lowest)[cell, 1] < ZONE_JUMP / 2
    east = np.zeros(len(points), bool)
    east[rows] = level & (highest[cell, 0] - points[rows, 0] > ZONE_JUMP)
    # One latitude and longitude for a whole area says nothing about neighbours.
    if east.any() and 2 * len(np.unique(degrees[rows], axis=0)) < len(np.unique(points[rows], axis=0)):
        east[:] = False
    return east


def _lone_zeros(points: Floats, columns: Columns) -> Bools:
    """A few exact zeros on an axis where nothing else is near zero, in rows that are otherwise nearby."""
    stray, whole = np.zeros(len(points), bool), points[np.nan_to_num(points).all(axis=1)]
    for axis, other in ((0, 1), (1, 0)):
        zero = (points[:, axis] == 0) & (points[:, other] != 0)
        if 0 < zero.sum() < RARE * len(whole) and np.abs(whole[:, axis]).min() > 5 * NEARBY[columns]:
            on_axis = np.eye(2)[other]
            stray |= zero & _near(points * on_axis, whole * on_axis, columns)
    return stray


def _file_rows(chosen: Bools, experiment: Experiment) -> dict[SideName, Ints]:
    by_side = zip(experiment.sides(), experiment.by_side(np.flatnonzero(chosen)), strict=True)
    return {name: side.file_rows(rows) for (name, side), rows in by_side}


def _about(finding: Finding, rows: Bools, experiment: Experiment) -> Finding:
    query, gallery = experiment.by_side(np.flatnonzero(rows))
    return replace(finding, query=query, gallery=gallery)


def _edited(edit: Callable[[Side], Table], experiment: Experiment) -> Experiment:
    query, gallery = (replace(side, table=edit(side)) for _, side in experiment.sides())
    return replace(experiment, query=query, gallery=gallery)


def _without_planar(side: Side) -> Table:
    return {name: cells for name, cells in side.table.items() if name not in (*geography.PLANAR, "zone")}


def _as_degrees(side: Side) -> Table:
    if all(any(side.column(name)) for name in geography.SPHERICAL):
        return _without_planar(side)
    return _without_planar(side) | {"lon": side.table["easting"], "lat": side.table["northing"]}


def _as_metres(side: Side) -> Table:
    others = {name: cells for name, cells in side.table.items() if name not in geography.SPHERICAL}
    return others | {"easting": side.table["lon"], "northing": side.table["lat"]}


def _unplaced(rows: Mapping[SideName, Ints], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        chosen = np.isin(side.row_numbers, rows[name])
        columns = side.table.keys() & {*geography.PLANAR, *geography.SPHERICAL}
        blanked = {column: np.where(chosen, "", side.table[column]) for column in columns}
        experiment = experiment.with_columns(name, blanked)
    return experiment


def _swapped(columns: Columns, rows: Mapping[SideName, Ints], experiment: Experiment) -> Experiment:
    for name, side in experiment.sides():
        # The columns have their old names while the effect of renaming them is measured.
        one, other = next(
            each for each in (columns, geography.PLANAR, geography.SPHERICAL) if each[0] in side.table
        )
        chosen, table = np.isin(side.row_numbers, rows[name]), side.table
        swapped = {
            one: np.where(chosen, table[other], table[one]),
            other: np.where(chosen, table[one], table[other]),
        }
        experiment = experiment.with_columns(name, swapped)
    return experiment
