"""Where on the ground a place run finds its queries, and where it misses them."""

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import SPHERICAL, coordinate_columns, coordinates
from reid_audit.report.illustrations import Area
from reid_audit.support.arrays import Bools, Floats

_METRES_PER_DEGREE = 111_195


def areas(experiment: Experiment, matched: Bools, failed: Bools) -> list[Area]:
    """One for each city, since their coordinates may overlap. The one with the most misses comes first."""
    if (columns := coordinate_columns(experiment)) is None:
        return []
    query, gallery = (coordinates(side, columns) for _, side in experiment.sides())
    cities, found = experiment.codes("city"), []
    scored = matched & _is_known(query)
    for city in np.unique(cities.query[scored]).tolist():
        inside = scored & (cities.query == city)
        origin, scale = np.median(query[inside], axis=0), np.ones(2)
        if columns == SPHERICAL:
            scale = _METRES_PER_DEGREE * np.array([np.cos(np.radians(origin[1])), 1])
        # A gallery image with no city is in any.
        around = _is_known(gallery) & ((cities.gallery == city) | (cities.gallery < 0) | (city < 0))
        points = gallery[around], query[inside & ~failed], query[inside & failed]
        streets, hits, misses = ((each - origin) * scale for each in points)
        name = cities.names[city] if city >= 0 else ""
        found.append(Area(name, streets, hits, misses, experiment.query.row_numbers[inside & failed]))
    return sorted(found, key=lambda area: -len(area.misses))


def _is_known(points: Floats) -> Bools:
    known: Bools = np.isfinite(points[:, 0] + points[:, 1])
    # Among positions on Earth, (0, 0) stands for none. A robot's drive may well start there.
    is_zero = ~points.any(axis=1)
    others = np.abs(points[known & ~is_zero])
    is_far = others.size > 0 and others.max(axis=1).min() > np.ptp(others, axis=0).max()
    return known & ~is_zero if is_far else known
