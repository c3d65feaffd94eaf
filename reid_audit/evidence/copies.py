"""Which rows are one image: the same file, the same bytes, or the same feature row.

Rows are numbered queries first, then gallery.
"""

import os
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from reid_audit.evidence.images import Images
from reid_audit.evidence.self_scores import are_true_cameras, copies_by_score
from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.labels import BLANK, JUNK_ID, Codes
from reid_audit.model.repairs import Repair
from reid_audit.scoring.twins import first_twins
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.ragged import run_starts

# One image embedded twice differs by rounding. These are shares of its length, in 16 and in 32 bits.
_ROUNDING, _FINE_ROUNDING = 3e-3, 1e-5
# When the rows are sorted by `_sketch`, a row's copy is among the next this many.
_NEIGHBOURS = 3
# Two embeddings of one image are this many times closer than two images of one identity.
_STANDS_OUT = 300
# Fewer non-zero values than this can point one way by chance.
_FEWEST_VALUES = 8


class Copies:
    def __init__(self, experiment: Experiment, images: Images | None) -> None:
        self._experiment, self._images = experiment, images
        self.queries = len(experiment.query)
        self._rows = np.arange(self.queries + len(experiment.gallery))

    @cached_property
    def first(self) -> Ints:
        """For each row, the first row that is the same image."""
        links = [self._same_name()]
        if self._experiment.one_set:
            links.append(self._rows % self.queries)
        if self._images is not None:
            measured = self._images.both
            links.append(np.where(measured.readable, _first_equal(measured.digest), self._rows))
        if self._experiment.has_features and not self.coarse:
            links += [self._twins_that_are_copies, self._same_but_for_rounding()]
        elif not self._experiment.has_features:
            query, gallery = copies_by_score(self._experiment)
            links.append(self._rows.copy())
            links[-1][self.queries + gallery] = query
        return connect(
            len(self._rows), np.concatenate([np.column_stack([self._rows, link]) for link in links])
        )

    @property
    def codes(self) -> Codes:
        return Codes(self.first[: self.queries], self.first[self.queries :], [])

    @cached_property
    def under_two_ids(self) -> Bools:
        """Rows of an image that has several ids, junk aside."""
        ids = self._experiment.codes("id")
        people = np.where(np.concatenate(ids.named(JUNK_ID)), BLANK, ids.both)
        return distinct_in_group(self.first, people) > 1

    @cached_property
    def sides_share_an_array(self) -> bool:
        """The shorter side's features are the other's first rows, under other ids."""
        experiment, ids = self._experiment, self._experiment.codes("id")
        if not experiment.has_features or experiment.matrix is not None:
            return False
        rows = min(len(ids.query), len(ids.gallery))
        query, gallery = experiment.query.stored[:rows], experiment.gallery.stored[:rows]
        return bool(
            np.array_equal(query[0], gallery[0])
            and np.mean(ids.query[:rows] != ids.gallery[:rows]) > 0.5
            and np.array_equal(query, gallery)
            # Collapsed features are equal anyway.
            and (query != query[0]).any()
        )

    def repair(self, title: str) -> Repair:
        """Keeps each query's own image out of its list."""
        found, codes = self._experiment, self.codes

        def apply(experiment: Experiment) -> Experiment:
            # It goes by row numbers in the files, since this also runs on the experiment with its padding
            # kept.
            spread = {}
            for name, side in experiment.sides():
                rows, known = side.row_numbers, found.side(name).row_numbers
                by_file_row = np.full(max(rows.max(), known.max()) + 1, BLANK)
                by_file_row[known] = getattr(codes, name)
                spread[name] = by_file_row[rows]
            return replace(experiment, same_image=Codes(spread["query"], spread["gallery"], []))

        return Repair(title, apply)

    def by_side(self, rows: Ints) -> tuple[Ints, Ints]:
        return self._experiment.by_side(np.unique(rows))

    @cached_property
    def twins(self) -> Ints:
        """For each row, the first with the same features."""
        query, gallery = self._experiment.query, self._experiment.gallery
        usable = np.concatenate([query.usable, gallery.usable])
        return np.where(usable, first_twins([query.stored, gallery.stored]), self._rows)

    @cached_property
    def identities_sharing(self) -> Ints:
        """For each row, how many identities have its features."""
        return distinct_in_group(self.twins, self._experiment.codes("id").both)

    @cached_property
    def few_values(self) -> bool:
        """The features are binary codes, or short lists of whole numbers."""
        gallery = self._experiment.gallery
        sample = np.sort(gallery.pick(slice(None, None, max(1, len(gallery) // 64))), axis=1)
        steps = np.median((sample[:, 1:] != sample[:, :-1]).sum(axis=1))
        return bool(
            steps < min(4, sample.shape[1] / 2)
            or (sample.shape[1] < 32 and (sample == np.round(sample)).all())
        )

    @cached_property
    def coarse(self) -> bool:
        """Whether different images have equal features. Equal features then do not show a copy."""
        distinct = int(np.count_nonzero(np.bincount(self.twins[self.queries :])))
        mixed = len(np.unique(self.twins[self.identities_sharing > 1]))
        return (
            self.few_values
            or distinct < 0.45 * len(self._experiment.gallery)
            or mixed > max(3, 0.2 * distinct)
            or self._one_row_per_identity()
        )

    @cached_property
    def crowded(self) -> Bools:
        """Rows whose features many identities share, as when the model has collapsed."""
        if not self._experiment.has_features:
            return np.zeros(len(self._rows), bool)
        sizes = np.bincount(self.twins)[self.twins]
        identities = len(self._experiment.codes("id").names)
        # Short binary codes share rows too, but no one code takes a large part of the data.
        large = sizes > len(sizes) / (3 if self.few_values else 10)
        crowded: Bools = large & (self.identities_sharing >= max(3, identities / 5))
        return crowded

    def _one_row_per_identity(self) -> bool:
        """Whether each identity has one feature vector, as in a simulation without noise."""
        if self._experiment.one_set or np.mean(self.twins != self._rows) < 0.05:
            return False
        ids = self._experiment.codes("id")
        groups = ids.both + 1
        sizes = np.bincount(groups)[groups]
        asked = np.flatnonzero(np.isin(ids.query, ids.gallery) & (ids.query != BLANK))
        if not asked.size or np.mean(distinct_in_group(groups, self.twins)[asked] == 1) < 0.9:
            return False
        return bool(np.mean(((sizes > 2) | self._seen_by_several_cameras(groups))[asked]) > 0.25)

    def _seen_by_several_cameras(self, groups: Ints) -> Bools:
        """One query and one gallery row could be a copied file, unless true cameras tell them apart."""
        cameras = self._experiment.codes("camera")
        several: Bools = (distinct_in_group(groups, cameras.both) > 1) & are_true_cameras(cameras)
        return several

    @property
    def _twins_that_are_copies(self) -> Ints:
        return np.where(self.identities_sharing <= 2, self.twins, self._rows)

    def _same_but_for_rounding(self) -> Ints:
        """An image that is embedded again, in another batch or precision, differs in its last bits."""
        ids, sketch = self._experiment.codes("id").both, self._sketch()
        order = np.lexsort((sketch[:, 0], ids))
        lags, in_order = range(1, _NEIGHBOURS + 1), sketch.T.take(order, axis=1)
        one, other = np.hstack([[order[:-lag], order[lag:]] for lag in lags])
        steps = np.hstack([np.abs(in_order[:, lag:] - in_order[:, :-lag]).max(axis=0) for lag in lags])
        same_id = (ids[one] == ids[other]) & (self.twins[one] != self.twins[other]) & (steps >= 0)
        close = same_id & (steps < 4 * _ROUNDING)
        if not close.any():
            return self._rows
        usual = np.median(steps[same_id & ~close]) if (same_id & ~close).any() else 1.0
        pairs = np.column_stack([one, other])[close]
        vectors = self._unit(pairs[:, 0])
        # Rows without an id are places, where a camera that stands still takes nearly equal frames.
        reach = np.where(ids[pairs[:, 0]] == BLANK, _FINE_ROUNDING, min(_ROUNDING, usual / _STANDS_OUT))
        same = np.linalg.norm(vectors - self._unit(pairs[:, 1]), axis=1) < reach
        first = connect(len(ids), pairs[same & (np.count_nonzero(vectors, axis=1) >= _FEWEST_VALUES)])
        sizes = np.bincount(first)[first]
        # If most rows are this close to several others, or across cameras, they are tight clusters and not
        # copies.
        largest = 4 if self._experiment.one_set else 2
        is_sure = np.mean((sizes > largest) | self._seen_by_several_cameras(first)) > 0.5
        return self._rows if is_sure else first

    def _sketch(self) -> Floats:
        """Each row, scaled to length 1 and projected on four random directions."""
        query, gallery = self._experiment.query, self._experiment.gallery
        directions = np.random.default_rng(0).standard_normal((gallery.stored.shape[1], 4)).astype(np.float32)
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            sketch: Floats = np.concatenate(
                [chunk @ directions for side in (query, gallery) for chunk in side.chunks()]
            )
            sketch /= np.concatenate([query.norms, gallery.norms])[:, None]
        return np.where(np.isfinite(sketch), sketch, np.nan)

    def _same_name(self) -> Ints:
        """Links the rows with the same path. If the files are not on disk, their features must agree too."""
        sides = self._experiment.query, self._experiment.gallery
        on_disk = all(side.folder for side in sides)
        names = [
            name
            for side in sides
            for name in (resolved_paths(side) if on_disk else side.column("image").tolist())
        ]
        seen: dict[str, int] = {}
        first = np.array([seen.setdefault(name, row) if name else row for row, name in enumerate(names)])
        repeated = np.flatnonzero(first != self._rows)
        if on_disk or not repeated.size:
            return first
        if self._experiment.has_features:
            proven: Bools = np.vecdot(self._unit(repeated), self._unit(first[repeated])) > 0.9999
        else:
            # A bare name proves nothing across the sides: Nordland's queries share theirs with the database.
            proven = np.array(["/" in names[row] for row in repeated])
        first[repeated[~proven]] = repeated[~proven]
        return first

    def _unit(self, rows: Ints) -> Floats:
        query, gallery, in_query = self._experiment.query, self._experiment.gallery, rows < self.queries
        unit = np.empty((len(rows), query.stored.shape[1]))
        unit[in_query], unit[~in_query] = (
            query.unit_rows(rows[in_query]),
            gallery.unit_rows(rows[~in_query] - self.queries),
        )
        return unit


def connect(size: int, pairs: Ints) -> Ints:
    """For each of `size` rows, the first row that a chain of pairs links it to."""
    first = np.arange(size)
    while (apart := first[pairs[:, 0]] != first[pairs[:, 1]]).any():
        pairs = pairs[apart]
        roots = first[pairs]
        np.minimum.at(first, roots.max(axis=1), roots.min(axis=1))
        while (first != (jumped := first[first])).any():
            first = jumped
    return first


def distinct_in_group(groups: Ints, values: Ints) -> Ints:
    """For each row, how many distinct values its group holds, blanks aside."""
    span = np.int64(values.max(initial=0)) + 1
    keys = np.sort((groups * span + values)[values != BLANK])
    return np.bincount(keys[run_starts(keys)] // span, minlength=int(groups.max(initial=0)) + 1)[groups]


def _first_equal(keys: Array) -> Ints:
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first[group]


def resolved_paths(side: Side) -> list[str]:
    """The images' paths, with links to folders resolved. Links to files are found by comparing bytes."""
    resolved = cache(
        lambda folder: os.path.join(os.path.realpath(os.path.join(side.folder or "", folder)), "")
    )
    parts = (name.rpartition("/") for name in side.column("image").tolist())
    return [file and resolved(folder or slash) + file for folder, slash, file in parts]
