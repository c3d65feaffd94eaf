"""The crafted inputs. Each adds one hazard, so an evaluator that trips on it is judged on the rest.

All the large ones but one are square, which lets an evaluator that transposes its input run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property

import numpy as np

from reid_audit.support.arrays import Array, Floats, Ints

# Every ranked list is longer than this, but for the short trials and the examples.
MAX_RANK = 50
_DIMENSIONS = 32
# They count from 3, so that SYSU-MM01's rule for cameras 2 and 3 acts on its own trial alone.
_CAMERAS, _FIRST_CAMERA = 6, 3
SYSU_CAMERAS = "SYSU-MM01's cameras"
# No multiple of 5, where 11-point AP would turn on how 0.6 is rounded.
_USUAL_SIZES = (1, 2, 3, 4) * 16
# One beyond each cut-off of top-k AP, to tell its denominators apart.
_LARGE_SIZES = (8, 13, 24, 57, 108)

Columns = dict[str, Array]


class Purpose(Enum):
    # Nothing is named unless it fits these.
    ANCHOR = auto()
    HAZARD = auto()
    TIES = auto()
    EXAMPLE = auto()
    SHORT = auto()


@dataclass(frozen=True, eq=False)
class Trial:
    purpose: Purpose
    # Completes "on an input with ...".
    title: str
    query: Columns
    gallery: Columns

    @property
    def one_set(self) -> bool:
        return self.query is self.gallery

    @cached_property
    def both(self) -> Columns:
        """Queries first."""
        if self.one_set:
            return self.query
        return {name: np.concatenate([values, self.gallery[name]]) for name, values in self.query.items()}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.query["id"]), len(self.gallery["id"])

    @property
    def is_square(self) -> bool:
        return self.shape[0] == self.shape[1]

    @property
    def has_junk(self) -> bool:
        return -1 in self.gallery["id"]

    @cached_property
    def has_one_image_per_id(self) -> bool:
        return len(np.unique(self.gallery["id"])) == self.shape[1]

    @cached_property
    def distances(self) -> Array:
        """In the order of cosine distance, spaced evenly from 0 to 2 so that no rounding can reorder them."""
        cosines = unit(self.query["features"]).astype(np.float64) @ unit(self.gallery["features"]).T
        levels, level = np.unique(-cosines, return_inverse=True)
        distances = (2 * (level.reshape(self.shape) + 1) / (len(levels) + 1)).astype(np.float32)
        if self.one_set:
            np.fill_diagonal(distances, 0)
        return distances


def unit(features: Array) -> Array:
    scaled: Array = features / np.linalg.norm(features, axis=1, keepdims=True)
    return scaled


def _columns(side: tuple[Array, ...], first: int) -> Columns:
    ids, cameras, features = side
    own = first + np.arange(len(ids))
    return {
        "id": ids,
        "camera": cameras,
        "features": features.astype(np.float32),
        "sequence": own,
        "clothes": own,
    }


def _trial(purpose: Purpose, title: str, query: tuple[Array, ...], gallery: tuple[Array, ...]) -> Trial:
    """Each side is its ids, cameras and features."""
    return Trial(purpose, title, _columns(query, 1), _columns(gallery, 1001))


def _rows(columns: Columns, rows: Ints) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _crowd(
    purpose: Purpose,
    title: str,
    sizes: Sequence[int] = _USUAL_SIZES,
    strangers: Sequence[int] = (),
    absent: int = 0,
    own_camera_only: int = 0,
    queries: int | None = None,
    spread: float = 1,
) -> Trial:
    """People with `sizes` gallery images each. Every one is asked for, so only id 0 is a distractor."""
    random = np.random.default_rng(list(title.encode()))
    people, images = len(sizes), sum(sizes)
    names = 1 + random.permutation(900)[: people + absent]
    centres = random.standard_normal((people + absent, _DIMENSIONS))
    home = random.integers(_CAMERAS, size=people + absent)
    away = (home + random.integers(1, _CAMERAS, people + absent)) % _CAMERAS

    # A person's queries come from their home camera, as does the first of several gallery images.
    seen = np.repeat(np.arange(people), sizes)
    is_first = np.diff(seen, prepend=-1) > 0
    at_home = is_first & ((np.array(sizes)[seen] > 1) | (seen % 4 == 0) & (seen < 4 * own_camera_only))
    cameras = np.where(at_home, home[seen], away[seen])
    noise = spread * np.where(at_home, 0.4, random.uniform(0.3, 2, images))
    # Junk and distractors look like somebody, or they would never be in the way.
    lookalikes = random.integers(people, size=len(strangers))
    gallery_ids = np.concatenate([names[seen], strangers]).astype(np.int64)
    cameras = np.concatenate([cameras, random.integers(_CAMERAS, size=len(strangers))])
    noise = np.concatenate([noise, np.full(len(strangers), 0.4)])

    def features(directions: Floats, noise: Floats) -> Floats:
        noisy = directions + noise[:, None] * random.standard_normal(directions.shape)
        scaled: Floats = unit(noisy) * random.uniform(0.4, 2.5, (len(noisy), 1))
        return scaled

    gallery = (
        gallery_ids,
        _FIRST_CAMERA + cameras,
        features(centres[np.concatenate([seen, lookalikes])], noise),
    )
    further = (queries or len(gallery_ids)) - people - absent
    asked = np.concatenate([np.arange(people + absent), random.choice(seen, further)])
    # Some queries point away from their person, so that a reversed ranking has its successes too.
    signs = np.where(random.random((len(asked), 1)) < 0.3, -1, 1)
    query = (
        names[asked],
        _FIRST_CAMERA + home[asked],
        features(signs * centres[asked], random.uniform(0.2, 2, len(asked))),
    )
    trial = _trial(purpose, title, query, gallery)
    return replace(
        trial,
        query=_rows(trial.query, random.permutation(len(asked))),
        gallery=_rows(trial.gallery, random.permutation(len(gallery_ids))),
    )


def _shared_sequences() -> Trial:
    trial = _crowd(Purpose.HAZARD, "matches from the query's own sequence")
    query, gallery = (
        side | {"sequence": 3 * side["id"] + side["sequence"] % 3} for side in (trial.query, trial.gallery)
    )
    return replace(trial, query=query, gallery=gallery)


def _sysu_cameras() -> Trial:
    """Infrared queries from cameras 3 and 6, and a gallery from the other four."""
    trial = _crowd(Purpose.HAZARD, SYSU_CAMERAS)
    query, gallery = (
        side | {"camera": np.take(cameras, side["camera"], mode="wrap")}
        for side, cameras in ((trial.query, [3, 6]), (trial.gallery, [2, 4, 5, 1]))
    )
    return replace(trial, query=query, gallery=gallery)


def _as_one_set(trial: Trial) -> Trial:
    # The queries of the small trials lie too close to one another for float32 to order them.
    images = trial.gallery if trial.purpose in (Purpose.EXAMPLE, Purpose.SHORT) else trial.both
    return replace(trial, query=images, gallery=images)


def _ties() -> list[Trial]:
    """One input in four row orders. Each match ties with three others; the good queries' is first."""
    rows = np.arange(4 * _DIMENSIONS)
    features, signs = np.eye(_DIMENSIONS)[rows // 4], np.where(rows % 4, -1, 1)[:, None]
    cameras = np.ones_like(rows)
    trial = _trial(
        Purpose.TIES, "tied scores", (rows + 1, cameras, signs * features), (rows + 1, cameras + 1, features)
    )
    random = np.random.default_rng(0)
    orders = rows, rows[::-1], random.permutation(rows), random.permutation(rows)
    return [
        replace(trial, query=_rows(trial.query, each), gallery=_rows(trial.gallery, each)) for each in orders
    ]


def _lined_up(
    purpose: Purpose, title: str, queries: list[tuple[int, int]], gallery: list[tuple[int, int]]
) -> Trial:
    """Ids and cameras. The gallery is given nearest first for even queries, and nearest last for odd ones."""

    def side(labels: list[tuple[int, int]], angles: Floats) -> tuple[Array, ...]:
        features = np.zeros((len(labels), _DIMENSIONS))
        features[:, 0], features[:, 1] = np.cos(angles), np.sin(angles)
        return *np.array(labels).T, features

    turns = np.arange(len(queries))
    places = np.linspace(0.5, 2.5, len(gallery)) ** 1.01
    return _trial(purpose, title, side(queries, 3.1 * (turns % 2) + turns / 997), side(gallery, places))


def _examples() -> list[Trial]:
    """Small enough to check by hand. Lists are equally long, so that no rank overflows."""
    # Without an id 0, the scorer would take every id that no query has for a distractor.
    one, other, match, distractor = [(1, 1)], [(2, 2)], [(1, 2)], [(0, 2)]
    gallery = other + match + other + match + other * 3 + match + other + distractor
    deep = [
        *other,
        *match,
        *other * 6,
        *match,
        *other * 30,
        *match,
        *other * 69,
        *match,
        *other * 9,
        *distractor,
    ]
    inputs = [
        ("three matches", one, gallery),
        ("images from the query's camera", one, [(1, 1), (2, 1), *gallery]),
        ("two queries", [*one, (2, 1)], gallery),
        ("junk and a distractor", one, [(-1, 2), (0, 2), *gallery]),
        ("a query whose id is absent", [*one, (3, 1)], gallery),
        ("a query seen only by its own camera", [*one, (2, 2)], gallery),
        ("matches at ranks 2, 9, 40 and 110", one, deep),
    ]
    return [_lined_up(Purpose.EXAMPLE, *each) for each in inputs]


def _short(size: int) -> Trial:
    """The camera rule leaves the first query three gallery images, and the others all of them."""
    gallery = [(2, 2), (1, 2), *[(1, 1)] * (size - 3), (3, 2)]
    queries = [(1, 1), (2, 1), *[(3, 1)] * (size - 2)]
    return _lined_up(
        Purpose.SHORT, f"{size} gallery images, most of them ignored for one query", queries, gallery
    )


@cache
def crafted_trials(one_set: bool = False) -> list[Trial]:
    """In the order in which they run. Compiled code may crash on the small ones, so those come last."""
    if one_set:
        return list(map(_as_one_set, crafted_trials()))
    lone = (1,) * 128
    return [
        _crowd(Purpose.ANCHOR, "one gallery image per identity", lone),
        # Which image is drawn hardly matters here, so single-shot CMC cannot plead chance.
        _crowd(Purpose.ANCHOR, "near-identical images of each identity", (3,) * 56, spread=0.002),
        _crowd(Purpose.ANCHOR, "several gallery images per identity"),
        _crowd(Purpose.HAZARD, "fewer queries than gallery images", _USUAL_SIZES + _LARGE_SIZES, queries=101),
        _crowd(Purpose.HAZARD, "distractors (id 0)", strangers=[0] * 41),
        _crowd(Purpose.HAZARD, "junk (id -1)", strangers=[-1] * 41),
        # With no image to choose, single-shot CMC is exact and cannot hide those two in its noise.
        _crowd(Purpose.HAZARD, "one distractor and one junk image", lone, strangers=[0, -1]),
        _crowd(Purpose.HAZARD, "queries whose id is not in the gallery", absent=31),
        _crowd(Purpose.HAZARD, "queries seen only by their own camera", lone, own_camera_only=31),
        _shared_sequences(),
        _sysu_cameras(),
        *_ties(),
        *_examples(),
        _short(6),
        _short(MAX_RANK + 2),
    ]
