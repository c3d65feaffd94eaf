"""The evidence that an experiment on identities is an official split: counts, labels and paths."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reid_audit.catalog.benchmarks import Benchmark
from reid_audit.catalog.hashing import ENOUGH_MARKS, IdentityHashes, share_found
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.tasks import truth_of


def has_counts(split: Benchmark, hashes: IdentityHashes) -> bool:
    experiment = hashes.experiment
    sizes = len(experiment.query), hashes.gallery_size
    if hashes.identities != split.identities or experiment.one_set != split.is_one_set:
        return False
    if split.images is not None:
        return sum(sizes) == split.images and sizes[0] < sizes[1]
    # Junk under another id is counted with the gallery.
    allowed = (split.queries,), (split.gallery, (split.gallery or 0) + split.junk)
    return all(
        size <= cameras * hashes.identities if official[0] is None else size in official
        for size, official, cameras in zip(sizes, allowed, split.cameras or (0, 0), strict=True)
    )


def has_cameras(split: Benchmark, experiment: Experiment) -> bool:
    """Whether each side has as many cameras as the split's, and no camera is on both sides."""
    cameras = experiment.codes("camera")
    query, gallery = set(cameras.query.tolist()), set(cameras.gallery.tolist())
    return (len(query), len(gallery)) == split.cameras and query.isdisjoint(gallery)


def shares_labels(split: Benchmark, hashes: IdentityHashes) -> bool:
    official, experiment = split.hashes, hashes.experiment
    if official is None:
        return _shares_counts(split, hashes)
    # A gallery with equally many images of everyone could be any data set's.
    if len(np.unique(hashes.gallery_per_id[hashes.gallery_per_id > 0])) > 1 and (
        hashes.gallery == official.gallery
        or hashes.smallest_in_gallery(split.identities or 0) in (official.matched, official.merged)
    ):
        return True
    if hashes.query == official.query:
        # Many sets have two queries for each of 700 people, so then the gallery must be a part of this one.
        return len(np.unique(hashes.queries_per_id[hashes.queries_per_id > 0])) > 1 or (
            len(experiment.codes("camera").names) == 2
            and bool(hashes.asked_rows.all())
            and len(experiment.gallery) < (split.gallery or 0)
            and int(np.ptp(hashes.gallery_per_id)) > 1
            and hashes.largest == official.largest
        )
    return bool(official.landmarks) and share_found(official.landmarks, hashes.landmarks) >= ENOUGH_MARKS


def _shares_counts(split: Benchmark, hashes: IdentityHashes) -> bool:
    """Whether it has the split's identities, and either its queries or all its images, divided otherwise."""
    queries, gallery = len(hashes.experiment.query), hashes.gallery_size
    images = split.images or (split.queries or 0) + (split.gallery or 0)
    if hashes.identities != split.identities or split.is_one_set:
        return False
    # One query for each identity is too common to show anything.
    return queries == split.queries != split.identities or images in (queries + gallery, gallery)


def rules_are_idle(split: Benchmark, experiment: Experiment, protocol: Protocol) -> bool:
    """Whether the split's rules would ignore exactly the pairs that are ignored anyway."""
    truth = truth_of(experiment)
    return bool((truth.roles(protocol)[1] == truth.roles(replace(protocol, **split.rules))[1]).all())


def path_texts(experiment: Experiment) -> list[str]:
    """The first query's path, then the experiment's own. In lower case, with `-` for `_`."""
    paths = [*experiment.query.column("image")[:1].tolist(), experiment.source]
    return [f"/{path}".lower().replace("\\", "/").replace("_", "-") for path in paths]


def is_named(split: Benchmark, paths: Sequence[str]) -> bool:
    return any(split.id.replace("-", "") in path.replace("-", "") for path in paths)


def variant_shown(splits: Sequence[Benchmark], paths: Sequence[str]) -> Benchmark | None:
    """The variant that a path shows. The first path that shows exactly one decides."""
    for path in paths:
        shown = [split for split in splits if split.shown_by and re.search(split.shown_by, path)]
        if len(shown) == 1:
            return shown[0]
    return None
