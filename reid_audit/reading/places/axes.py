"""An array that is called just `coordinates` may hold metres, or degrees in either order."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL, all_coordinates, are_degrees, known_points
from reid_audit.reading.pieces import Piece


def with_named_axes(experiment: Experiment, piece: Piece) -> Experiment:
    """Renames the columns to lon and lat if they hold degrees."""
    points = known_points(all_coordinates(experiment, PLANAR))
    # An axis of zeros is a position along one route.
    if not are_degrees(points) or not points.any(axis=0).all():
        return experiment
    first, second = np.abs(points).max(axis=0)
    if max(first, second) <= 90:
        prefix = f"{piece.side}_" if piece.side else ""
        raise InputError(
            piece.where,
            "it holds degrees, such as {:g} and {:g}, and either could be the latitude".format(*points[0]),
            f"Put the order in each side's name, as in {prefix}latlon or {prefix}lonlat.",
        )
    names = dict(zip(PLANAR, SPHERICAL if first > 90 else SPHERICAL[::-1], strict=True))
    for name, side in experiment.sides():
        table = {names.get(column, column): cells for column, cells in side.table.items()}
        experiment = experiment.with_side(name, replace(side, table=table))
    return experiment
