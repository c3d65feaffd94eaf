"""What is kept of an official split: counts and hashes that survive any row order and any renumbering."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.geography import PLANAR, all_coordinates, route_frames
from reid_audit.model.labels import BLANK, JUNK_ID
from reid_audit.model.places import DEFAULT_RADIUS
from reid_audit.support.arrays import Bools, Ints
from reid_audit.tasks import truth_of
from reid_audit.tasks.fingerprint import digest, group_hashes, mix

# The share of a split's sampled names or landmarks that shows an experiment to be made of it.
ENOUGH_MARKS = 0.25


@dataclass(frozen=True)
class Prints:
    """Identities use the hashes of ids, cameras and sides; places use those of the matches."""

    ids: str = ""
    cameras: str = ""
    # The cameras as a pattern that takes one digit reads them.
    one_digit_cameras: str = ""
    # The cameras with those at one location merged, as the benchmark's own script holds them.
    locations: str = ""
    query: str = ""
    gallery: str = ""
    # Of the images of each queried identity: in the gallery, and on both sides together.
    matched: str = ""
    merged: str = ""
    # Gallery images of the largest identity that has a query.
    largest: int = 0
    matches: str = ""
    pairs: int = 0
    # Samples of CRC-32s, in hexadecimal, that survive the loss of some rows.
    names: str = ""
    landmarks: str = ""


class IdentityPrints:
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
        """Without junk."""
        return len(self.junk) - int(self.junk.sum())

    @property
    def largest(self) -> int:
        return int(self.gallery_per_id[self._asked].max(initial=0))

    @cached_property
    def ids(self) -> str:
        """Of how many images each queried identity has on each side."""
        return digest(_paired(self.queries_per_id, self.gallery_per_id)[self._asked])

    @cached_property
    def query(self) -> str:
        return digest(self.queries_per_id[self._asked])

    @cached_property
    def gallery(self) -> str:
        sizes = np.bincount(self._ids.gallery[~self.junk] + 1)
        return digest(sizes[sizes > 0])

    def smallest_in_gallery(self, identities: int) -> str:
        """Of the sizes of that many ids. Junk and distractors have larger ids than any person."""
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


def matching_pairs(experiment: Experiment, tolerance: float | None = None) -> tuple[Ints, Ints]:
    """At the official radius, or this official tolerance, whichever one the run is scored at."""
    places = experiment.places
    assert places is not None
    if tolerance is not None and (places.truth == "frames" or route_frames(experiment)):
        places = replace(places, truth="frames", radius=tolerance)
    elif places.truth == "radius":
        places = replace(places, radius=DEFAULT_RADIUS)
    truth = truth_of(replace(experiment, places=places))
    query, gallery = truth.pairs
    return query[truth.matching], gallery[truth.matching]


def matches_print(query: Ints, gallery: Ints) -> str:
    """Of which places match. Queries with no match leave no trace, as they may have been filtered out."""
    by_query = np.zeros(int(query.max(initial=0)) + 1, np.uint64)
    np.add.at(by_query, query, group_hashes(np.ones(len(gallery), np.uint64), gallery))
    return digest(by_query[by_query != 0])


def name_marks(experiment: Experiment) -> Ints:
    """Of the file names without folders or extensions."""
    cells = (
        cell
        for _, side in experiment.sides()
        for column in ("image", "key")
        if column in side.table
        for cell in side.table[column].tolist()
    )
    return _checksums(cell.replace("\\", "/").rpartition("/")[2].partition(".")[0] for cell in cells)


def location_marks(experiment: Experiment) -> Ints:
    """Of the planar coordinates, to the metre."""
    if not all(map(experiment.has, PLANAR)):
        return np.empty(0, np.uint64)
    points = all_coordinates(experiment, PLANAR)
    east, north = np.floor(np.nan_to_num(points)).astype(np.int64).T
    return _paired(east, north) & np.uint64(0xFFFFFFFF)


def share_found(sample: str, marks: Ints) -> float:
    wanted = np.frombuffer(bytes.fromhex(sample), ">u4").astype(np.uint64)
    return float(np.isin(wanted, marks[np.isin(marks, wanted)]).mean()) if len(wanted) else 0.0


def _checksums(texts: Iterable[str]) -> Ints:
    return np.fromiter((zlib.crc32(text.encode(errors="replace")) for text in texts), np.uint64)


def _paired(one: Ints, other: Ints) -> Ints:
    return mix(mix(one.astype(np.uint64)) + other.astype(np.uint64))
