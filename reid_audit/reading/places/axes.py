"""An array that is called just `coordinates` may hold metres, or degrees in either order."""

from dataclasses import replace

import numpy as np

from reid_audit.errors import InputError
from reid_audit.experiment import Experiment
from reid_audit.geography import PLANAR, SPHERICAL, coordinates
from reid_audit.reading.pieces import Piece

# As metres, neighbours this close would be one picture; as degrees, they are two kilometres apart.
_LEAST_METRES = 0.02


def with_named_axes(experiment: Experiment, piece: Piece) -> Experiment:
    """Unchanged if they are metres."""
    points = np.concatenate([coordinates(side, PLANAR) for _, side in experiment.sides()])
    points = np.unique(points[np.isfinite(points).all(axis=1) & points.any(axis=1)], axis=0)
    if len(points) < 2 or not points.any(axis=0).all():
        return experiment
    first, second = np.abs(points).max(axis=0)
    spacing = np.median(np.abs(np.diff(points, axis=0)).max(axis=1))
    if max(first, second) > 180 or min(first, second) > 90 or spacing >= _LEAST_METRES:
        return experiment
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
