"""What the test set shares with the training list."""

import os
from dataclasses import dataclass

import numpy as np

from reid_audit.plugin import (
    BLANK,
    DISTRACTOR_ID,
    JUNK_ID,
    Bools,
    Experiment,
    Images,
    Ints,
    Side,
    Texts,
    encode,
    measure_files,
    resolved_paths,
)

# These names hold a camera and a frame number, so that no two images of one benchmark share one.
_UNIQUE_NAMES = ("Market-1501", "DukeMTMC-reID", "VeRi-776", "MSMT17", "CUHK03", "LTCC", "MARS")


@dataclass(frozen=True, eq=False)
class SharedIdentities:
    names: list[str]
    query: Bools
    gallery: Bools


def in_training(experiment: Experiment, images: Images | None) -> tuple[Ints, Ints]:
    """The query rows and the gallery rows whose image is a training image."""
    train = experiment.train
    assert train is not None
    found = []
    if on_disk := images if train.folder else None:
        train_paths = resolved_paths(train)
        paths = {name: resolved_paths(side) for name, side in experiment.sides()}
        digests = _digests_worth_comparing(train_paths, paths["query"] + paths["gallery"])
    for name, side in experiment.sides():
        if on_disk and side.folder:
            seen = on_disk.side(name).readable & np.isin(on_disk.side(name).digest, digests)
            names, trained = paths[name], set(train_paths)
        else:
            seen = np.zeros(len(side), bool)
            unique = bool(side.named and train.named and side.named.grammar in _UNIQUE_NAMES)
            names, trained = _telling_names(side, unique), set(_telling_names(train, unique))
        trained.discard("")
        found.append(np.flatnonzero(seen | np.fromiter(map(trained.__contains__, names), bool, len(names))))
    return found[0], found[1]


def _telling_names(side: Side, unique: bool) -> list[str]:
    """A bare name such as 0001.jpg proves nothing."""
    if unique:
        return [name.rpartition("/")[2] for name in side.column("image").tolist()]
    return [name if "/" in name else "" for name in side.column("image").tolist()]


def _digests_worth_comparing(train_paths: list[str], test_paths: list[str]) -> Ints:
    """Only a file of the same size can have the same bytes, which spares reading most of a training set."""
    test_sizes = set(map(_size, test_paths)) - {0}
    return measure_files([path for path in train_paths if _size(path) in test_sizes]).digest


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


def shared_identities(experiment: Experiment) -> tuple[SharedIdentities, bool]:
    """The test identities that training has too, and whether that is only a matter of numbering."""
    assert experiment.train is not None
    sides = [experiment.train, experiment.query, experiment.gallery]
    # Loaders renumber the training ids, but not the file names.
    named = [side.named.columns["id"] for side in sides if side.named]
    (train, query, gallery), names = encode(
        named if len(named) == len(sides) else [side.column("id") for side in sides]
    )
    nobody = [
        names.index(name)
        for name in (JUNK_ID, DISTRACTOR_ID)
        if name in names and names.index(name) not in query
    ]
    trained, tested = (
        np.setdiff1d(codes, [BLANK, *nobody]) for codes in (train, np.concatenate([query, gallery]))
    )
    codes = np.intersect1d(trained, tested)
    shared = SharedIdentities([names[code] for code in codes], np.isin(query, codes), np.isin(gallery, codes))
    if not codes.size or not all(names[code].isdecimal() for code in np.union1d(trained, tested)):
        return shared, False
    (train_start, train_counts_up), (test_start, test_counts_up) = (
        _run([int(names[code]) for code in each]) for each in (trained, tested)
    )
    # Test ids that carry on from the training ids, overlapping at the seam, share one numbering.
    return shared, train_start <= 1 and train_counts_up and (
        test_start <= 1
        if test_counts_up
        else len(named) < len(sides) and 4 * len(codes) > min(len(trained), len(tested))
    )


def shared_folders(experiment: Experiment) -> SharedIdentities:
    """The test images that lie in the folder of a training identity, whatever number each list gives it."""
    assert experiment.train is not None
    sides = [experiment.train, experiment.query, experiment.gallery]
    on_disk = all(side.folder for side in sides)
    trained = _folders(experiment.train, on_disk)
    if len(set(trained.tolist())) < 2:
        return SharedIdentities([], *(np.zeros(len(side), bool) for side in sides[1:]))
    folders, names = encode([trained, *(_folders(side, on_disk) for side in sides[1:])])
    codes = np.setdiff1d(np.intersect1d(folders[0], np.concatenate(folders[1:])), [BLANK])
    # MSMT17's lists leave out the folders train/ and test/, and both count their people from 0000.
    lacks_roots = not on_disk and any(side.named and side.named.grammar == "MSMT17" for side in sides)
    if lacks_roots or (codes.size and not all(map(_has_a_folder_for_each_id, sides, folders))):
        codes = codes[:0]
    shown = [os.path.basename(names[code]) for code in codes]
    return SharedIdentities(shown, np.isin(folders[1], codes), np.isin(folders[2], codes))


def _folders(side: Side, on_disk: bool) -> Texts:
    written = [path.rpartition("/")[0] for path in side.column("image").tolist()]
    whole = (
        {each: os.path.realpath(side.folder / each) for each in set(written)}
        if on_disk and side.folder
        else {}
    )
    return np.array([whole.get(each, each) for each in written], object)


def _has_a_folder_for_each_id(side: Side, folders: Ints) -> bool:
    """A folder of several identities belongs to a camera, a day or the whole set."""
    (ids,), _ = encode([side.column("id")])
    return BLANK not in ids and np.unique([folders, ids], axis=1).shape[1] == len(np.unique(folders))


def _run(numbers: list[int]) -> tuple[int, bool]:
    return min(numbers), max(numbers) - min(numbers) + 1 == len(numbers)
