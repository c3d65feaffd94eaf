"""Which row of one run is which row of another."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from reid_audit.catalog.hashing import IdentityHashes
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import SIDES, Experiment, Side, SideName
from reid_audit.model.geography import coordinate_columns, coordinates
from reid_audit.support.arrays import Ints

_DEEPEST_FOLDER = 4
# More rows than this under one label are paired in their order.
_MOST_ALIKE = 5000
_BLOCK_ROWS = 64
Keys = dict[SideName, list[Hashable]]


@dataclass(frozen=True, eq=False)
class Pairing:
    # "name", "position" or "labels".
    by: str
    # Per side, two rows of row numbers: the first run's, ascending, and the later run's.
    rows: dict[SideName, Ints]
    # Per side, how many scored rows only the first run has, and only the later one.
    alone: dict[SideName, tuple[int, int]]
    # Both runs name their images, and no name is in both.
    other_names: bool

    @property
    def complete(self) -> bool:
        return not any(map(any, self.alone.values()))


def pair_rows(first: Evidence, later: Evidence) -> Pairing:
    """By name. Without names: in their order if the scores or the labels agree, else by the labels."""
    runs = first, later
    named = all(run.experiment.has("image") for run in runs)
    if named:
        by_side = {name: _names(runs, name) for name in SIDES}
        keys: list[Keys] = [{name: by_side[name][at] for name in SIDES} for at in (0, 1)]
        if any(not set(one).isdisjoint(other) for one, other in by_side.values()):
            return _paired("name", runs, keys, False)
    if _have_equal_scores(first.experiment, later.experiment):
        rows: list[Keys] = [{name: _scored_rows(run, name).tolist() for name in SIDES} for run in runs]
        return _paired("position", runs, rows, named)
    with_cameras = all(run.experiment.has("camera") for run in runs)
    located = all(run.task.position_columns(run.experiment) for run in runs)
    keys = [_labels(run, with_cameras, located) for run in runs]
    same_labels = _same_counts(keys)
    if all(_in_step(keys[0][name], keys[1][name], same_labels) for name in SIDES):
        positions: list[Keys] = [{name: [*range(len(each[name]))] for name in SIDES} for each in keys]
        return _paired("position", runs, positions, named)
    if not same_labels and first.task.has_cameras:
        profiles = [_profiles(run) for run in runs]
        keys = profiles if _same_counts(profiles) else keys
    return _paired("labels", runs, keys, named)


def _have_equal_scores(one: Experiment, other: Experiment) -> bool:
    """Then row i is one image in both runs, whatever its labels say."""
    if one.has_features and other.has_features:
        return all(np.array_equal(one.side(name).stored, other.side(name).stored) for name in SIDES)
    if one.matrix is None or other.matrix is None or one.matrix.shape != other.matrix.shape:
        return False
    blocks = np.array_split(np.arange(len(one.query)), len(one.query) // _BLOCK_ROWS + 1)
    return all(np.array_equal(one.matrix.rows(rows), other.matrix.rows(rows)) for rows in blocks)


def _scored_rows(run: Evidence, name: SideName) -> Ints:
    if name == "gallery" and run.protocol.junk == "ignore":
        return np.flatnonzero(~run.truth.junk)
    return np.arange(len(run.experiment.side(name)))


def _names(runs: Sequence[Evidence], name: SideName) -> list[list[Hashable]]:
    """File names without extensions, with as many of their folders as it takes to tell them apart."""
    paths = [
        [
            cell.replace("\\", "/")
            for cell in run.experiment.side(name).table["image"][_scored_rows(run, name)]
        ]
        for run in runs
    ]

    def ends(depth: int) -> list[list[Hashable]]:
        tails = (["/".join(path.rsplit("/", depth)[-depth:]) for path in each] for each in paths)
        return [[tail.rpartition(".")[0] or tail for tail in each] for each in tails]

    best = ends(1)
    for depth in range(2, _DEEPEST_FOLDER + 1):
        if all(len(set(each)) == len(each) for each in best):
            break
        deeper = ends(depth)
        # Each machine may keep the images under folders of its own.
        if len(set(deeper[0]) & set(deeper[1])) > len(set(best[0]) & set(best[1])):
            best = deeper
    return best


def _labels(run: Evidence, with_cameras: bool, with_coordinates: bool) -> Keys:
    """Only labels that both runs have can pair their rows."""
    experiment, keys = run.experiment, Keys()
    located = coordinate_columns(experiment) if with_coordinates else None
    for name, side in experiment.sides():
        if located:
            columns = list(np.nan_to_num(coordinates(side, located)).round(5 if "lat" in located else 1).T)
        else:
            columns = [
                np.array([*codes.names, ""], dtype=object)[getattr(codes, name)]
                for codes in map(experiment.codes, ("id", "camera") if with_cameras else ("id",))
            ]
        keys[name] = list(zip(*(each[_scored_rows(run, name)].tolist() for each in columns), strict=True))
    return keys


def _profiles(run: Evidence) -> Keys:
    """For ids that were renumbered: each identity is known by how its images fall to the cameras."""
    ids = run.experiment.codes("id")
    profiles = np.append(IdentityHashes(run.experiment).landmarks, np.uint64(0))
    return {name: profiles[getattr(ids, name)[_scored_rows(run, name)]].tolist() for name in SIDES}


def _same_counts(keys: Sequence[Keys]) -> bool:
    return all(Counter(keys[0][name]) == Counter(keys[1][name]) for name in SIDES)


def _in_step(one: list[Hashable], other: list[Hashable], same_labels: bool) -> bool:
    """Row for row the labels are equal; or, where the runs' labels differ, renumbered or mostly equal."""
    if same_labels or len(one) != len(other):
        return one == other
    pairs = list(zip(one, other, strict=True))
    return len(set(pairs)) == len(set(one)) == len(set(other)) or sum(a == b for a, b in pairs) > len(one) / 2


def _paired(by: str, runs: Sequence[Evidence], keys: Sequence[Keys], other_names: bool) -> Pairing:
    rows, alone = dict[SideName, Ints](), dict[SideName, tuple[int, int]]()
    for name in SIDES:
        numbers: dict[Hashable, int] = {}
        one, other = (
            np.array([numbers.setdefault(key, len(numbers)) for key in each[name]]) for each in keys
        )
        own, theirs = (_scored_rows(run, name) for run in runs)
        sizes = np.stack([np.bincount(codes, minlength=len(numbers)) for codes in (one, other)])
        single, alike = (sizes == 1).all(axis=0), (sizes.min(axis=0) > 0) & (sizes.max(axis=0) > 1)
        sides, starts = [run.experiment.side(name) for run in runs], np.cumsum(sizes, axis=1) - sizes
        own, theirs = own[np.argsort(one, kind="stable")], theirs[np.argsort(other, kind="stable")]
        further = [
            pair
            for (a, b), (m, n) in zip(starts.T[alike].tolist(), sizes.T[alike].tolist(), strict=True)
            for pair in _most_alike(sides, own[a : a + m].tolist(), theirs[b : b + n].tolist())
        ]
        pairs = np.hstack(
            [
                [own[starts[0, single]], theirs[starts[1, single]]],
                np.array(further, np.int64).reshape(-1, 2).T,
            ]
        )
        rows[name] = pairs[:, np.argsort(pairs[0])]
        alone[name] = len(one) - pairs.shape[1], len(other) - pairs.shape[1]
    return Pairing(by, rows, alone, other_names)


def _most_alike(sides: Sequence[Side], one: list[int], other: list[int]) -> list[tuple[int, int]]:
    """Rows that the keys do not tell apart go to their nearest features; the rest keep their order."""
    taken: dict[int, int] = {}
    if share_dimensions(*sides) and max(len(one), len(other)) <= _MOST_ALIKE:
        with np.errstate(all="ignore"):
            cosines = sides[0].vectors[one] @ sides[1].vectors[other].T
            cosines /= np.outer(sides[0].norms[one], sides[1].norms[other])
        cosines[~np.isfinite(cosines)] = -2
        nearest = cosines.argmax(axis=1).tolist()
        taken = {other[nearest[at]]: one[at] for at in np.argsort(cosines.max(axis=1)).tolist()}
    paired = set(taken.values())
    rest = zip((a for a in one if a not in paired), (b for b in other if b not in taken), strict=False)
    return [*((a, b) for b, a in taken.items()), *rest]


def share_dimensions(one: Side, other: Side) -> bool:
    return (
        one.features is not None
        and other.features is not None
        and one.features.shape[1] == other.features.shape[1]
    )
