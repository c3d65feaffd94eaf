"""The crafted inputs. Each adds one difficulty, so an evaluator that fails on it is judged on the rest.

Most are square, so that an evaluator that transposes its input can still run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property

import numpy as np

from reid_audit.guest.probe.cases import FEATURES, MATRIX, MAX_RANK, ONE_SET, Case, Columns, unit
from reid_audit.support.arrays import Array, Floats, Ints

_DIMENSIONS = 32
# They count from 3, so that a rule for SYSU-MM01's cameras 2 and 3 acts on its own case alone.
_CAMERAS, _FIRST_CAMERA = 6, 3
# None is a multiple of 5, since 11-point AP would then depend on how 0.6 is rounded.
_USUAL_SIZES = (1, 2, 3, 4) * 16
# There is one size above each usual cut-off of top-k AP, to tell its denominators apart.
_LARGE_SIZES = (8, 13, 24, 57, 108)
# The images of each of 60 people in the long gallery. Given features, an evaluator may compare all pairs.
_LONG_GALLERY_SIZES = {MATRIX: 200, FEATURES: 43, ONE_SET: 20}
# A prime number, so that every batch size leaves a last batch that is not full.
_MANY_QUERIES = 2111


class Purpose(Enum):
    # These decide the ranking and the formulas. Nothing is named unless it fits them.
    PLAIN = auto()
    # Each of these can show a further deviation.
    HARD = auto()
    # The labels of one benchmark or setting, whose own rule may replace a usual one.
    OWN_RULE = auto()
    # A copy of another case with a few queries changed, which must change the figures.
    CHANGED = auto()
    TIES = auto()
    EXAMPLE = auto()
    SHORT = auto()


@dataclass(eq=False)
class CraftedCase(Case):
    purpose: Purpose
    # Completes "an input with ...".
    title: str
    query: Columns
    gallery: Columns
    # Some queries have no match, on purpose.
    has_unmatched: bool = False
    # The case of which it is a changed copy.
    original: "CraftedCase | None" = None

    def __post_init__(self) -> None:
        super().__init__(self.query, self.gallery)

    def __str__(self) -> str:
        return f"a {self.shape[0]} x {self.shape[1]} input with {self.title}"

    @property
    def is_small(self) -> bool:
        return self.purpose in (Purpose.EXAMPLE, Purpose.SHORT)

    @property
    def has_junk(self) -> bool:
        return -1 in self.gallery["id"]

    @cached_property
    def has_one_image_per_id(self) -> bool:
        return len(np.unique(self.gallery["id"])) == self.shape[1]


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


def _case(purpose: Purpose, title: str, query: tuple[Array, ...], gallery: tuple[Array, ...]) -> CraftedCase:
    """Each side is its ids, cameras and features."""
    return CraftedCase(purpose, title, _columns(query, 1), _columns(gallery, 100_001))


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
) -> CraftedCase:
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
    case = _case(purpose, title, query, gallery)
    return replace(
        case,
        has_unmatched=bool(absent or own_camera_only),
        query=_rows(case.query, random.permutation(len(asked))),
        gallery=_rows(case.gallery, random.permutation(len(gallery_ids))),
    )


def _sharing(part: str, purpose: Purpose, title: str) -> CraftedCase:
    """Each person has three sequences, or three outfits."""
    case = _crowd(purpose, title)
    query, gallery = (side | {part: 3 * side["id"] + side[part] % 3} for side in (case.query, case.gallery))
    return replace(case, query=query, gallery=gallery)


def _cameras_of_one_side_each() -> CraftedCase:
    """Infrared queries from cameras 3 and 6, and a gallery from the other four."""
    case = _crowd(Purpose.OWN_RULE, "SYSU-MM01's cameras")
    query, gallery = (
        side | {"camera": np.take(cameras, side["camera"], mode="wrap")}
        for side, cameras in ((case.query, [3, 6]), (case.gallery, [2, 4, 5, 1]))
    )
    return replace(case, query=query, gallery=gallery)


def _long_gallery(form: str) -> CraftedCase:
    """No image is ignored, so it does not matter whether a list is cut before ignoring or after."""
    case = _crowd(
        Purpose.HARD, "a long gallery", (_LONG_GALLERY_SIZES[form],) * 60, strangers=[0], queries=60
    )
    query = _rows(case.query, np.arange(13)) | {"camera": np.full(13, _FIRST_CAMERA)}
    # Only the distractor comes from the queries' camera.
    gallery = case.gallery | {"camera": _FIRST_CAMERA + (case.gallery["id"] != 0)}
    # Each query has one match near the top, so that none is lost when the lists are cut.
    first_matches = (query["id"][:, None] == gallery["id"]).argmax(axis=1)
    gallery["features"][first_matches] = query["features"] + gallery["features"][first_matches] / 9
    return replace(case, query=query, gallery=gallery)


def _with_outcome(case: CraftedCase, rows: slice, is_hit: bool) -> CraftedCase:
    """These queries get their only match first, or last."""
    features = case.query["features"].copy()
    matches = (case.query["id"][rows, None] == case.gallery["id"]).argmax(axis=1)
    features[rows] = case.gallery["features"][matches] * (1 if is_hit else -1)
    return replace(case, query=case.query | {"features": features})


def _changed(case: CraftedCase, rows: slice, title: str) -> CraftedCase:
    nearest = (case.query["features"][rows] @ unit(case.gallery["features"]).T).argmax(axis=1)
    was_hit = (case.gallery["id"][nearest] == case.query["id"][rows]).all()
    return replace(
        _with_outcome(case, rows, not was_hit), purpose=Purpose.CHANGED, title=title, original=case
    )


def _as_one_set(case: CraftedCase) -> CraftedCase:
    # The queries of the small cases lie too close to one another for float32 to order them.
    images = case.gallery if case.is_small else {part: case.column(part) for part in case.query}
    return replace(case, query=images, gallery=images)


def _ties() -> list[CraftedCase]:
    """One input in four row orders. Each match ties with three others; the good queries' is first."""
    rows = np.arange(4 * _DIMENSIONS)
    features, signs = np.eye(_DIMENSIONS)[rows // 4], np.where(rows % 4, -1, 1)[:, None]
    cameras = np.ones_like(rows)
    # Some evaluators take a gallery from one camera to mean that the cameras are unknown.
    gallery = rows + 1, cameras + 1 + rows % 2, features
    case = _case(Purpose.TIES, "tied scores", (rows + 1, cameras, signs * features), gallery)
    random = np.random.default_rng(0)
    orders = rows, rows[::-1], random.permutation(rows), random.permutation(rows)
    return [
        replace(case, query=_rows(case.query, each), gallery=_rows(case.gallery, each)) for each in orders
    ]


def _lined_up(
    purpose: Purpose, title: str, queries: list[tuple[int, int]], gallery: list[tuple[int, int]]
) -> CraftedCase:
    """Ids and cameras. The gallery is given nearest first for even queries, and nearest last for odd ones."""

    def side(labels: list[tuple[int, int]], angles: Floats) -> tuple[Array, ...]:
        features = np.zeros((len(labels), _DIMENSIONS))
        features[:, 0], features[:, 1] = np.cos(angles), np.sin(angles)
        return *np.array(labels).T, features

    turns = np.arange(len(queries))
    places = np.linspace(0.5, 2.5, len(gallery)) ** 1.01
    return _case(purpose, title, side(queries, 3.1 * (turns % 2) + turns / 997), side(gallery, places))


def _examples() -> list[CraftedCase]:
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


def _short(size: int) -> CraftedCase:
    """The camera rule leaves the first query three gallery images, and the others all of them."""
    gallery = [(2, 2), (1, 2), *[(1, 1)] * (size - 3), (3, 2)]
    queries = [(1, 1), (2, 1), *[(3, 1)] * (size - 2)]
    return _lined_up(
        Purpose.SHORT, f"{size} gallery images, most of them ignored for one query", queries, gallery
    )


@cache
def crafted_cases(form: str) -> list[CraftedCase]:
    """In the order in which they run. Compiled code may crash on the small ones, so those come last."""
    lone = (1,) * 128
    first = _crowd(Purpose.PLAIN, "one gallery image per identity", lone)
    cases = [
        first,
        # Which image is drawn hardly matters here, so chance cannot explain a wrong single-shot CMC.
        _crowd(Purpose.PLAIN, "near-identical images of each identity", (3,) * 56, spread=0.002),
        _crowd(Purpose.PLAIN, "several gallery images per identity"),
        _crowd(Purpose.HARD, "fewer queries than gallery images", _USUAL_SIZES + _LARGE_SIZES, queries=101),
        _crowd(Purpose.HARD, "distractors (id 0)", strangers=[0] * 41),
        _crowd(Purpose.HARD, "junk (id -1)", strangers=[-1] * 41),
        # With no image to choose, single-shot CMC is exact and cannot hide those two in its noise.
        _crowd(Purpose.HARD, "one distractor and one junk image", lone, strangers=[0, -1]),
        _crowd(Purpose.HARD, "queries whose id is not in the gallery", absent=31),
        _crowd(Purpose.HARD, "queries seen only by their own camera", lone, own_camera_only=31),
        _sharing("sequence", Purpose.HARD, "matches from the query's own sequence"),
        _sharing("clothes", Purpose.OWN_RULE, "matches in the query's own clothes"),
        _cameras_of_one_side_each(),
        _long_gallery(form),
        *_ties(),
    ]
    small = [*_examples(), _short(6), _short(MAX_RANK + 2)]
    if form == ONE_SET:
        return list(map(_as_one_set, cases + small))
    many = _crowd(Purpose.HARD, "many queries", lone[:104], queries=_MANY_QUERIES)
    # The last queries all miss, so that losing them shows even in a rounded figure.
    many = _with_outcome(many, slice(-111, None), is_hit=False)
    changed = [
        _changed(first, slice(1), "first query"),
        _changed(first, slice(-1, None), "last query"),
        _changed(many, slice(-7, None), "last 7 queries"),
    ]
    return [*cases, many, *changed, *small]
