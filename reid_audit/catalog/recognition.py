"""Which official split an experiment is, or nearly is.

Size alone never makes a near miss: some of the split's own labels, names or locations must be there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reid_audit.catalog.benchmarks import IDENTITY_SPLITS, MSLS_VAL_FILTERED, PLACE_SPLITS, Benchmark
from reid_audit.catalog.hashing import (
    ENOUGH_MARKS,
    IdentityHashes,
    location_marks,
    matches_hash,
    matching_pairs,
    name_marks,
    share_found,
)
from reid_audit.catalog.identity_splits import (
    has_cameras,
    has_counts,
    is_named,
    path_texts,
    rules_are_idle,
    shares_labels,
    variant_shown,
)
from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import Protocol
from reid_audit.support.wording import count, listing
from reid_audit.tasks.windows import ranked_units


@dataclass(frozen=True)
class Recognition:
    """How an experiment relates to an official split."""

    official: Benchmark
    fit: Literal["exact", "near-miss", "swapped"] = "exact"
    by: Literal["hash", "counts"] = "hash"
    # How a near miss differs, as a clause.
    difference: str = ""
    # Junk images that carry another id than -1, and so count as wrong answers.
    scored_junk: int = 0

    @property
    def id(self) -> str | None:
        """None unless this is the official split."""
        return self.official.id if self.fit == "exact" else None

    @property
    def title(self) -> str:
        """As in "CUHK03-NP (detected)", or "not Market-1501"."""
        return self.official.full_title if self.fit == "exact" else f"not {self.official.title}"


def recognise(
    experiment: Experiment, original: Experiment, protocol: Protocol, declared: Sequence[Benchmark] = ()
) -> Recognition | None:
    """`declared` holds the splits that the user says this is."""
    if experiment.places is None:
        return _identities(experiment, protocol, declared)
    if experiment.places.truth == "none":
        return None
    plain = replace(protocol, task="im2im", subtask="all")
    if plain == protocol:
        return _places(experiment)
    # A task or subtask picks other units from the same split.
    query, gallery = (replace(side, features=None) for _, side in original.sides())
    return _places(ranked_units(Experiment(query, gallery, places=experiment.places), plain))


def _identities(
    experiment: Experiment, protocol: Protocol, declared: Sequence[Benchmark]
) -> Recognition | None:
    hashes, paths = IdentityHashes(experiment), path_texts(experiment)
    # Some splits have counts that other data sets have too. Unless such a split is named, it never gives a
    # warning or changes a figure.
    certain = [
        split
        for split in IDENTITY_SPLITS
        if not split.is_regular or split in declared or is_named(split, paths)
    ]
    exact = [
        found
        for split in IDENTITY_SPLITS
        if (found := _exact(split, hashes))
        and (split in certain or rules_are_idle(split, experiment, protocol))
    ]
    if exact:
        shown = variant_shown([each.official for each in exact], paths)
        return next((each for each in exact if each.official is shown), exact[0])
    swapped = IdentityHashes(Experiment(experiment.gallery, experiment.query))
    if found := next(filter(None, (_exact(split, swapped) for split in certain)), None):
        return replace(found, fit="swapped")
    return _near_miss(certain, hashes)


def _exact(split: Benchmark, hashes: IdentityHashes) -> Recognition | None:
    if not has_counts(split, hashes):
        return None
    scored_junk = hashes.gallery_size - split.gallery if split.gallery else 0
    if split.hashes is not None and split.hashes.ids == hashes.ids:
        return Recognition(split, scored_junk=scored_junk)
    if split.hashes is None or has_cameras(split, hashes.experiment):
        return Recognition(split, by="counts", scored_junk=scored_junk)
    return None


def _near_miss(splits: Sequence[Benchmark], hashes: IdentityHashes) -> Recognition | None:
    names, gallery = name_marks(hashes.experiment), hashes.gallery_size
    near = [
        split
        for split in splits
        if shares_labels(split, hashes)
        or (split.hashes and share_found(split.hashes.names, names) >= ENOUGH_MARKS)
    ]
    if not near:
        return None
    split = min(near, key=lambda split: (split.is_one_set, abs((split.gallery or 0) - gallery)))
    difference = _other_sizes(split, len(hashes.experiment.query), gallery)
    if split.hashes and split.hashes.ids == hashes.ids and (lost := (split.gallery or 0) - gallery) > 0:
        share = "" if lost == split.distractors else f"{lost:,} of "
        difference = f"{share}its {split.distractors:,} distractors are missing, or are labelled as junk"
    return Recognition(split, "near-miss", "hash" if split.hashes else "counts", difference)


def _places(experiment: Experiment) -> Recognition | None:
    queries, gallery = len(experiment.query), len(experiment.gallery)
    for split in PLACE_SPLITS:
        for swapped in (False, True):
            if _has_sizes(split, *((gallery, queries) if swapped else (queries, gallery))) and (
                found := _by_matches(split, experiment, swapped)
            ):
                return replace(found, fit="swapped") if swapped else found
    marks = np.concatenate([name_marks(experiment), location_marks(experiment)])
    for split in PLACE_SPLITS:
        # The frame numbers of one route are those of any other.
        if split.hashes is None or split.tolerance is not None:
            continue
        unfiltered = split.id == "msls-val" and gallery == split.gallery and queries > 10 * MSLS_VAL_FILTERED
        if unfiltered or share_found(split.hashes.names + split.hashes.landmarks, marks) >= ENOUGH_MARKS:
            difference = _other_sizes(split, queries, gallery)
            difference += ", as when subtask_index.csv is not used to filter them" if unfiltered else ""
            return Recognition(split, "near-miss", "counts" if unfiltered else "hash", difference)
    return None


def _has_sizes(split: Benchmark, queries: int, gallery: int) -> bool:
    filtered = split.id == "msls-val" and queries == MSLS_VAL_FILTERED
    return (queries == split.queries or filtered) and (
        gallery == split.gallery if split.gallery else gallery > queries
    )


def _by_matches(split: Benchmark, experiment: Experiment, swapped: bool) -> Recognition | None:
    if split.hashes is None:
        return Recognition(split, by="counts")
    # A split of a round size along a route is told from other routes by its frame numbers.
    marks = split.hashes.landmarks if split.tolerance is not None else ""
    if marks and share_found(marks, location_marks(experiment)) < 1:
        return None
    query, gallery = matching_pairs(experiment, split.tolerance)[:: -1 if swapped else 1]
    if matches_hash(query, gallery) == split.hashes.matches:
        return Recognition(split)
    if split.tolerance is not None:
        sizes = len(experiment.query), len(experiment.gallery)
        return None if swapped else Recognition(split, "near-miss", "counts", _other_sizes(split, *sizes))
    # Coordinates written with fewer decimals move a few pairs across the radius.
    return Recognition(split, by="counts") if abs(len(query) / split.hashes.pairs - 1) < 0.005 else None


def _other_sizes(split: Benchmark, queries: int, gallery: int) -> str:
    sizes = [
        f"{count(found, noun)} in place of {official:,}"
        for found, official, noun in (
            (queries, split.queries, "query"),
            (gallery, split.gallery, "gallery image"),
        )
        if official not in (None, found)
    ]
    return f"it has {listing(sizes)}" if sizes else "it has the official sizes, but other matches"
