"""Who matches whom, and what a protocol ignores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK, Codes
from reid_audit.model.protocol import Protocol
from reid_audit.model.times import TimeKind
from reid_audit.support.arrays import Array, Bools, Floats, Ints
from reid_audit.support.cores import threaded
from reid_audit.support.ragged import edges_of, equal_pairs, parts, run_starts, sums

_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Groups:
    """Each query's group. Queries of one group succeed and fail together, so intervals resample groups."""

    codes: Ints
    # "identities", "sequences", "areas" or "locations".
    unit: str

    @classmethod
    def of(cls, codes: Ints, unit: str) -> "Groups":
        """A query with a blank code is a group of its own."""
        return cls(np.where(codes == BLANK, codes.max() + 1 + np.arange(len(codes)), codes), unit)


class Search(ABC):
    """Which gallery rows each query searches, under a protocol that also takes out wrong answers."""

    @abstractmethod
    def narrow(self, rows: Ints, block: Floats) -> None:
        """Changes the block of these queries' scores: rows that they do not search become infinite."""

    @abstractmethod
    def matches(self, protocol: Protocol) -> Ints:
        """How many matches each query can find."""


class Truth(ABC):
    """The rules that identities and places share."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._same: dict[str, Bools] = {}

    @abstractmethod
    def is_match(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        """Whether the rows match, with no ignore rule applied. The two arrays broadcast."""

    @abstractmethod
    def dropped_site(self, protocol: Protocol) -> str | None:
        """The column, if any, in which a gallery row that has the query's value is dropped, match or not."""

    @abstractmethod
    def query_groups(self) -> Groups: ...

    @abstractmethod
    def _fingerprint(self, protocol: Protocol, kept_gallery: Bools) -> str: ...

    @abstractmethod
    def _candidates(self) -> tuple[Ints, Ints]:
        """Every pair that could be a match, ordered by query."""

    @abstractmethod
    def _roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        """Per related pair: is it a match, and do this task's own rules ignore it."""

    def fingerprint(self, protocol: Protocol, dropped: Bools | None = None) -> str:
        """A hash of the split. `dropped` marks gallery rows that a strict figure leaves out."""
        kept = ~self.junk if protocol.junk == "ignore" else np.ones_like(self.junk)
        return self._fingerprint(protocol, kept if dropped is None else kept & ~dropped)

    @cached_property
    def shares_sequences(self) -> bool:
        sequences = self.experiment.codes("sequence")
        return bool(np.isin(sequences.query[sequences.query >= 0], sequences.gallery).any())

    def covers(self, protocol: Protocol) -> bool:
        """Whether `pairs` holds every match under this protocol."""
        return True

    def sites(self, kind: str) -> Codes:
        return self.experiment.codes(kind)

    @cached_property
    def junk(self) -> Bools:
        return np.zeros(len(self.experiment.gallery), bool)

    @cached_property
    def distractors(self) -> Bools:
        return np.zeros(len(self.experiment.gallery), bool)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The related pairs, as query rows and gallery rows. Every other pair is always a wrong answer."""
        query, gallery = self._candidates()
        if (images := self.experiment.same_image) is None:
            return query, gallery
        width = len(self.experiment.gallery)
        copy_query, copy_gallery = equal_pairs(images.query, images.gallery)
        keys = np.sort(np.concatenate([query * np.int64(width) + gallery, copy_query * width + copy_gallery]))
        query, gallery = np.divmod(keys[run_starts(keys)], width)
        return query, gallery

    @cached_property
    def pair_edges(self) -> Ints:
        """Where each query's related pairs start, and where the last query's end."""
        return edges_of(self.pairs[0], len(self.experiment.query))

    def per_query(self, pairs: Bools) -> Ints:
        """How many of these related pairs each query has."""
        return sums(pairs, self.pair_edges, np.int32).astype(np.int64)

    def of_pairs(self, function: Callable[[Ints, Ints], Array]) -> Array:
        """As `function(*self.pairs)`, but a few queries at a time, so that its working arrays stay small."""
        (query, gallery), spans = self.pairs, [span for _, span in parts(self.pair_edges)]
        values = np.empty(len(query), function(query[:0], gallery[:0]).dtype)
        computed = threaded(lambda span: function(query[span], gallery[span]), spans)
        for span, part in zip(spans, computed, strict=True):
            values[span] = part
        return values

    @staticmethod
    def sampled(pairs: Bools, about: int) -> Ints:
        """The positions of these related pairs, in order; or, if there are more than `about`, of a sample."""
        if (total := np.count_nonzero(pairs)) <= about:
            return np.flatnonzero(pairs)
        drawn = np.sort(
            np.random.default_rng(0).choice(len(pairs), about * len(pairs) // total, replace=False)
        )
        return drawn[pairs[drawn]]

    @cached_property
    def matching(self) -> Bools:
        """Per related pair: is it a match before any ignore rule. In one set, no image is its own match."""
        query, gallery = self.pairs
        matching = self._matching_pairs()
        return matching & (query != gallery) if self.experiment.one_set else matching

    @property
    def match_rows(self) -> tuple[Ints, Ints]:
        """The query rows and gallery rows of the pairs that `matching` marks."""
        query, gallery = self.pairs
        return query[self.matching], gallery[self.matching]

    def nearest_matches(self, queries: Ints) -> Floats:
        """For each of these queries, the gallery row of its nearest match, or else of its middle one."""
        query, gallery = self.match_rows
        return np.array(
            [np.median(gallery[slice(*np.searchsorted(query, [row, row + 1]))]) for row in queries]
        )

    def separations(self, query_rows: Ints, gallery_rows: Ints) -> tuple[Floats, str]:
        """How far apart these rows are, and the unit: "seconds", "metres" or "frames"."""
        return self.gaps_between(query_rows, gallery_rows), "seconds"

    def _matching_pairs(self) -> Bools:
        return self.of_pairs(self.is_match)

    @cached_property
    def match_counts(self) -> Ints:
        """Per query: how many matches it has before any ignore rule."""
        return self.per_query(self.matching)

    @property
    def has_match(self) -> Bools:
        return self.match_counts > 0

    def same(self, column: str) -> Bools:
        """Per related pair: do both rows have the same value in this column."""
        if column not in self._same:
            known = self.experiment.has(column)
            self._same[column] = (
                self._same_code(self.experiment.codes(column))
                if known
                else np.zeros(len(self.pairs[0]), bool)
            )
        return self._same[column]

    def _same_code(self, codes: Codes) -> Bools:
        """As `codes.same(*self.pairs)`, but faster, in the narrowest type that holds the codes."""
        dtype = np.min_scalar_type(-int(codes.both.max(initial=0)) - 2)
        query = np.where(codes.query == BLANK, BLANK - 1, codes.query).astype(dtype)
        same: Bools = np.repeat(query, np.diff(self.pair_edges)) == codes.gallery.astype(dtype)[self.pairs[1]]
        return same

    @cached_property
    def junk_pairs(self) -> Bools:
        return self.junk[self.pairs[1]] if self.junk.any() else np.zeros(len(self.pairs[1]), bool)

    @cached_property
    def gaps(self) -> Floats:
        """Per related pair: the time between the two images."""
        return self.of_pairs(self.gaps_between)

    def gaps_between(self, query_rows: Ints, gallery_rows: Ints) -> Floats:
        """Seconds from the query to the gallery image, or NaN.

        If either has only a date, they are whole days.
        """
        query, gallery = self.experiment.query.times, self.experiment.gallery.times
        if query is None or gallery is None:
            return np.full(np.broadcast_shapes(query_rows.shape, gallery_rows.shape), np.nan)
        start, end = query.seconds[query_rows], gallery.seconds[gallery_rows]
        by_day = (query.kind[query_rows] == TimeKind.DATE) | (gallery.kind[gallery_rows] == TimeKind.DATE)
        if not by_day.any():
            return end - start
        return np.where(by_day, (np.floor(end / _DAY) - np.floor(start / _DAY)) * _DAY, end - start)

    def outside_time_limits(self, protocol: Protocol, gaps: Floats) -> Bools:
        outside = np.zeros(gaps.shape, bool)
        if protocol.min_gap is not None:
            outside |= (gaps <= protocol.min_gap) & (gaps >= -protocol.min_gap)
        if protocol.max_gap is not None:
            outside |= (gaps > protocol.max_gap) | (gaps < -protocol.max_gap)
        if protocol.forward_only:
            # A person is sought in later footage. A robot that drives forward has seen only the past.
            outside |= gaps > 0 if protocol.loop_closure else gaps < 0
        return outside

    def search(self, protocol: Protocol) -> Search | None:
        """None if each query searches the whole gallery. Protocols with the same search share one object."""
        return None

    def roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        """Per related pair: is it a match, and is it ignored."""
        match, ignored = self._roles(protocol)
        rules = [self.same(column) for column in protocol.ignore_same]
        rules += [~self.same(column) for column in protocol.require_same]
        if protocol.limits_time:
            rules.append(self.outside_time_limits(protocol, self.gaps))
        for rule in rules:
            ignored = ignored | (match & rule)
        if protocol.leave_one_out and self.experiment.same_image is not None:
            ignored = ignored | self._same_code(self.experiment.same_image)
        return match, ignored

    def counted(self, protocol: Protocol) -> Bools:
        """Per related pair: it is a match that the protocol scores."""
        match, ignored = self.roles(protocol)
        counted = match & ~ignored
        if protocol.junk == "ignore":
            counted &= ~self.junk_pairs
        if site := self.dropped_site(protocol):
            counted &= ~self._same_code(self.sites(site))
        return counted
