"""Ground truth for places: within a radius, within a few frames, from index lists, or by a place's label."""

from functools import cached_property
from itertools import product

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.geography import PLANAR, coordinate_columns, coordinates, numbers, positions
from reid_audit.model.labels import BLANK
from reid_audit.model.protocol import SETTINGS, Protocol
from reid_audit.support.arrays import Bools, Floats, Ints
from reid_audit.support.ragged import equal_pairs, run_starts
from reid_audit.support.wording import count
from reid_audit.tasks.fingerprint import digest, match_hashes, mix
from reid_audit.tasks.neighbours import pairs_within
from reid_audit.tasks.place_search import PlaceSearch
from reid_audit.tasks.truth import Groups, Search, Truth

USUAL_RADII = (5.0, 10.0, 25.0, 50.0, 100.0)
# Wider radii are counted in the same pass, if that takes no more pairs than this.
_SPARE_PAIRS = 600_000
# Lets a distance of exactly the radius count, whatever the rounding of its coordinates.
_MICROMETRE = 1e-6
# A route is cut into this many groups. Its frames resemble each other for much longer than the tolerance.
_STRETCHES = 100


class PlaceTruth(Truth):
    """The whole of the query's own sequence is ignored, near or far."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._searches: dict[object, Search] = {}

    def search(self, protocol: Protocol) -> Search | None:
        is_timed = protocol.loop_closure and protocol.limits_time
        if protocol.cutouts == 1 and not is_timed:
            return None
        key = protocol.cutouts, is_timed and (protocol.min_gap, protocol.max_gap, protocol.forward_only)
        return self._searches.setdefault(key, PlaceSearch(self, protocol))

    def roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        """A view of the right spot that faces another way is a miss."""
        match, ignored = super().roles(protocol)
        if protocol.heading is None:
            return match, ignored
        query, gallery = (
            headings[rows] for headings, rows in zip(_headings(self.experiment), self.pairs, strict=True)
        )
        return match & (np.abs((query - gallery + 180) % 360 - 180) <= protocol.heading + 1e-9), ignored

    def dropped_site(self, protocol: Protocol) -> str | None:
        return "sequence" if protocol.sequence_rule == "ignore" and self.shares_sequences else None

    def query_groups(self) -> Groups:
        sequences = self.experiment.codes("sequence").query
        if len(np.unique(sequences[sequences != BLANK])) > 1:
            return Groups.of(sequences, "sequences")
        return self._groups_by_place()

    def _groups_by_place(self) -> Groups:
        # Views of one location have the same matches.
        query, gallery = self.match_rows
        matches = np.zeros(len(self.experiment.query), np.uint64)
        np.add.at(matches, query, mix(gallery.astype(np.uint64)))
        codes = np.unique(matches, return_inverse=True)[1]
        return Groups.of(np.where(matches == 0, BLANK, codes), "locations")

    def _fingerprint(self, protocol: Protocol, kept_gallery: Bools) -> str:
        """A hash of which rows match."""
        query, gallery = (rows[self.matching & kept_gallery[self.pairs[1]]] for rows in self.pairs)
        by_query = match_hashes(query, gallery, len(self.experiment.query))
        return digest(mix(by_query + np.uint64(kept_gallery.sum())))

    def _roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        return self._matching_pairs(), np.zeros(len(self.pairs[0]), bool)


class ListTruth(PlaceTruth):
    def is_match(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        keys = query_rows * len(self.experiment.gallery) + gallery_rows
        # The last key is beyond every pair, so that a search never runs off the end.
        found: Bools = self._keys[np.searchsorted(self._keys, keys)] == keys
        return found

    def _candidates(self) -> tuple[Ints, Ints]:
        query, gallery = np.divmod(self._keys[:-1], len(self.experiment.gallery))
        return query, gallery

    @cached_property
    def _keys(self) -> Ints:
        """Windows match when any of their frames do."""
        experiment, keys = self.experiment, [np.array([np.iinfo(np.int64).max])]
        query, gallery = (_frames(side) for _, side in experiment.sides())
        assert experiment.places is not None
        if (listed := experiment.places.listed) is None:
            places = Experiment(query[0], gallery[0]).codes("place")
            listed = equal_pairs(places.query, places.gallery)
            numbering = query[1], gallery[1]
        else:
            numbering = query[0].file_rows(query[1]), gallery[0].file_rows(gallery[1])
        for query_frames, gallery_frames in product(numbering[0].T, numbering[1].T):
            query_rows, pair = equal_pairs(query_frames, listed[0])
            at, gallery_rows = equal_pairs(listed[1][pair], gallery_frames)
            keys.append(query_rows[at] * len(experiment.gallery) + gallery_rows)
        ordered = np.sort(np.concatenate(keys))
        return ordered[run_starts(ordered)]


class RadiusTruth(PlaceTruth):
    """Windows are as near as their nearest frames. Places in different cities never match."""

    def __init__(self, experiment: Experiment, reach: float) -> None:
        super().__init__(experiment)
        assert experiment.places is not None
        self.radius, self._in_frames = experiment.places.radius, experiment.places.truth == "frames"
        self._least_reach = max(reach, self.radius)
        (query, query_frames), (gallery, gallery_frames) = (_frames(side) for _, side in experiment.sides())
        frames = Experiment(query, gallery)
        query_points, gallery_points = positions(frames, self._in_frames)
        # Rows x frames x axes.
        self._points = query_points[query_frames], gallery_points[gallery_frames]

    def is_match(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        return self.distances(query_rows, gallery_rows) <= self.radius + _MICROMETRE

    def covers(self, protocol: Protocol) -> bool:
        return protocol.reach <= self.reach

    def distances(self, query_rows: Ints, gallery_rows: Ints) -> Floats:
        """The distances between these rows. They are infinite where a row has no position."""
        query, gallery = self._points
        nearest = np.full(np.broadcast_shapes(query_rows.shape, gallery_rows.shape), np.inf)
        for one, other in product(range(query.shape[1]), range(gallery.shape[1])):
            axes = zip(query[:, one].T, gallery[:, other].T, strict=True)
            np.fmin(
                nearest,
                sum((here[query_rows] - there[gallery_rows]) ** 2 for here, there in axes),
                out=nearest,
            )
        np.sqrt(nearest, out=nearest)
        return nearest

    def separations(self, query_rows: Ints, gallery_rows: Ints) -> tuple[Floats, str]:
        return self.distances(query_rows, gallery_rows), "frames" if self._in_frames else "metres"

    def nearest_matches(self, queries: Ints) -> Floats:
        (query, gallery), distances = self.match_rows, self.pair_distances[self.matching]
        parts = (slice(*np.searchsorted(query, [row, row + 1])) for row in queries)
        return np.array([gallery[part][distances[part].argmin()] for part in parts], dtype=float)

    @cached_property
    def pair_distances(self) -> Floats:
        return self.distances(*self.pairs)

    @cached_property
    def reach(self) -> float:
        """Pairs within this radius are listed as related."""
        wider = [each for each in USUAL_RADII if each > self._least_reach and not self._in_frames]
        sample = np.arange(0, len(self.experiment.query), len(self.experiment.query) // 32 + 1)
        columns = np.arange(0, len(self.experiment.gallery), len(self.experiment.gallery) // 8192 + 1)
        distances = self.distances(sample[:, None], columns)
        pairs = len(self.experiment.query) * len(self.experiment.gallery)
        affordable = (each for each in wider if np.mean(distances <= each) * pairs <= _SPARE_PAIRS)
        return max(affordable, default=self._least_reach)

    def _groups_by_place(self) -> Groups:
        # Queries nearer than twice the radius can share a match.
        points = positions(self.experiment, self._in_frames)[0]
        known = np.isfinite(points).all(axis=1)
        stretch = np.ptp(points[known], axis=0).max() / _STRETCHES if self._in_frames and known.any() else 0
        cells: Ints = np.zeros(len(points), np.uint64)
        for axis in np.floor(np.nan_to_num(points) / max(2 * self.radius, stretch, 1)).astype(np.int64).T:
            cells = mix(cells + axis.astype(np.uint64))
        return Groups.of(np.where(known, np.unique(cells, return_inverse=True)[1], BLANK), "areas")

    def _fingerprint(self, protocol: Protocol, kept_gallery: Bools) -> str:
        """A hash of the coordinates, if there are any, so that it is the same at any radius."""
        columns = coordinate_columns(self.experiment)
        if columns is None:
            return super()._fingerprint(protocol, kept_gallery)
        # They are rounded to about a metre, so that writing them with fewer decimals changes nothing.
        query, gallery = (
            np.nan_to_num(coordinates(side, columns)) * (1 if columns == PLANAR else 1e5)
            for _, side in self.experiment.sides()
        )
        points = np.floor(np.concatenate([query, gallery[kept_gallery]])).astype(np.int64).view(np.uint64)
        return digest(mix(mix(points[:, 0]) + points[:, 1]) + (np.arange(len(points)) >= len(query)))

    def _matching_pairs(self) -> Bools:
        return self.pair_distances <= self.radius + _MICROMETRE

    def _roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        stated = protocol.radius if protocol.radius is not None else protocol.tolerance
        match = self.pair_distances <= (self.radius if stated is None else stated) + _MICROMETRE
        return match, np.zeros_like(match)

    def _candidates(self) -> tuple[Ints, Ints]:
        query, gallery = self._points
        one, other = pairs_within(
            query.reshape(-1, query.shape[2]), gallery.reshape(-1, gallery.shape[2]), self.reach + _MICROMETRE
        )
        keys = np.sort(one // query.shape[1] * len(gallery) + other // gallery.shape[1])
        rows, columns = np.divmod(keys[run_starts(keys)], len(gallery))
        return rows, columns


def _headings(experiment: Experiment) -> list[Floats]:
    """The headings of the queries and of the gallery, in degrees."""
    column = next(filter(experiment.has, SETTINGS["heading"].columns), None)
    if column is None:
        cause = "the protocol limits the heading, but no column gives it on both sides"
        raise InputError(experiment.source, cause, "Add a heading column in degrees, or leave out --heading.")
    headings = [numbers(side, column) for _, side in experiment.sides()]
    every = np.concatenate(headings)
    if blank := int(np.isnan(every).sum()):
        cause = f"the protocol limits the heading, but {column} is blank for {count(blank, 'image')}"
        raise InputError(experiment.source, cause, "Fill it in, or leave those images out.")
    if np.abs(every).max() <= 2 * np.pi and np.ptp(every) > np.pi / 2:
        cause = f"every {column} lies within 2 pi of zero, so they seem to be radians"
        raise InputError(experiment.source, cause, "Give headings in degrees.")
    return headings


def _frames(side: Side) -> tuple[Side, Ints]:
    """The side's single frames, and which of them each of its rows is made of."""
    return side.windows or (side, np.arange(len(side))[:, None])
