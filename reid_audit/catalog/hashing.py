"""Counts and hashes that identify an official split, in any row order and under any renumbering."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import PLANAR, all_coordinates, route_frames
from reid_audit.model.labels import BLANK, JUNK_ID
from reid_audit.model.names import bare_name
from reid_audit.model.places import DEFAULT_RADIUS
from reid_audit.support.arrays import Bools, Ints
from reid_audit.tasks import truth_of
from reid_audit.tasks.fingerprint import digest, match_hashes, mix

# An experiment comes from a split if it has this share of the split's sampled names or landmarks.
ENOUGH_MARKS = 0.25


@dataclass(frozen=True)
class SplitHashes:
    """Identities use the hashes of ids, cameras and sides; places use those of the matches."""

    ids: str = ""
    cameras: str = ""
    # The hash of the cameras as they come out if only their first digit is read.
    one_digit_cameras: str = ""
    # The hash of the cameras when those at one location are merged, as in the benchmark's own script.
    locations: str = ""
    query: str = ""
    gallery: str = ""
    # Hashes of how many images each queried identity has: in the gallery, and on both sides together.
    matched: str = ""
    merged: str = ""
    # Gallery images of the largest identity that has a query.
    largest: int = 0
    matches: str = ""
    pairs: int = 0
    # Samples of 32-bit hashes, in hexadecimal. Most of them are still found when some rows are missing.
    names: str = ""
    landmarks: str = ""


class IdentityHashes:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        ids = self._ids = experiment.codes("id")
        self.queries_per_id = np.bincount(ids.query[ids.query != BLANK], minlength=len(ids.names))
        self.gallery_per_id = np.bincount(ids.gallery[ids.gallery != BLANK], minlength=len(ids.names))
        self._asked = self.queries_per_id > 0
        self.asked_rows: Bools = np.append(self._asked, False)[ids.gallery]
        self.junk: Bools = ids.named(JUNK_ID)[1] & ~self.asked_rows

    @property
    def identities(self) -> int:
        return int(self._asked.sum())

    @cached_property
    def gallery_size(self) -> int:
        """The number of gallery images that are not junk."""
        return len(self.junk) - int(self.junk.sum())

    @property
    def largest(self) -> int:
        return int(self.gallery_per_id[self._asked].max(initial=0))

    @cached_property
    def ids(self) -> str:
        """A hash of how many images each queried identity has on each side."""
        return digest(_paired(self.queries_per_id, self.gallery_per_id)[self._asked])

    @cached_property
    def query(self) -> str:
        return digest(self.queries_per_id[self._asked])

    @cached_property
    def gallery(self) -> str:
        sizes = np.bincount(self._ids.gallery[~self.junk] + 1)
        return digest(sizes[sizes > 0])

    def smallest_in_gallery(self, identities: int) -> str:
        """A hash of the sizes of that many smallest ids.

        Junk and distractors have more images than anyone.
        """
        return digest(np.sort(self.gallery_per_id[self.gallery_per_id > 0])[:identities])

    def cameras(self, query: Ints, gallery: Ints) -> str:
        return digest(self.profiles(query, gallery)[self._asked])

    def profiles(self, query: Ints, gallery: Ints) -> Ints:
        """Per identity, a hash of how these cameras divide its images, which is all that a score uses."""
        who = np.concatenate([self._ids.query, self._ids.gallery[self.asked_rows]]) + 1
        camera = np.concatenate([query, gallery[self.asked_rows]]) + 1
        width = int(camera.max()) + 1
        cells, cell = np.unique(who * width + camera, return_inverse=True)
        sizes = (np.bincount(part, minlength=len(cells)) for part in np.split(cell, [len(query)]))
        profiles = np.zeros(len(self._asked) + 1, np.uint64)
        np.add.at(profiles, cells // width, _paired(*sizes))
        return profiles[1:]

    @cached_property
    def landmarks(self) -> Ints:
        """Each identity's profile, cut to 32 bits."""
        cameras = self.experiment.codes("camera")
        return self.profiles(cameras.query, cameras.gallery) & np.uint64(0xFFFFFFFF)


def matching_pairs(experiment: Experiment, tolerance: float | None) -> tuple[Ints, Ints]:
    """The matches at the official radius or tolerance, even if the run is scored at another."""
    places = experiment.places
    assert places is not None
    if tolerance is not None and (places.truth == "frames" or route_frames(experiment)):
        places = replace(places, truth="frames", radius=tolerance)
    elif places.truth == "radius":
        places = replace(places, radius=DEFAULT_RADIUS)
    return truth_of(replace(experiment, places=places)).match_rows


def matches_hash(query: Ints, gallery: Ints) -> str:
    """A hash of which places match. It ignores queries with no match, as they may have been removed."""
    by_query = match_hashes(query, gallery, int(query.max(initial=0)) + 1)
    return digest(by_query[by_query != 0])


def name_marks(experiment: Experiment) -> Ints:
    """A hash of each file name, without folders or extensions."""
    cells = (
        cell
        for _, side in experiment.sides()
        for column in ("image", "key")
        if column in side.table
        for cell in side.table[column].tolist()
    )
    checksums = (zlib.crc32(bare_name(cell).encode(errors="replace")) for cell in cells)
    return np.fromiter(checksums, np.uint64)


def location_marks(experiment: Experiment) -> Ints:
    """A hash of each planar position, rounded down to the metre."""
    if not all(map(experiment.has, PLANAR)):
        return np.empty(0, np.uint64)
    points = all_coordinates(experiment, PLANAR)
    east, north = np.floor(np.nan_to_num(points)).astype(np.int64).T
    return _paired(east, north) & np.uint64(0xFFFFFFFF)


def share_found(sample: str, marks: Ints) -> float:
    wanted = np.frombuffer(bytes.fromhex(sample), ">u4").astype(np.uint64)
    return float(np.isin(wanted, marks[np.isin(marks, wanted)]).mean()) if len(wanted) else 0.0


def _paired(one: Ints, other: Ints) -> Ints:
    return mix(mix(one.astype(np.uint64)) + other.astype(np.uint64))
