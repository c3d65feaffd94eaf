"""Who matches whom, and what a protocol ignores."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reid_audit.arrays import Bools, Floats, Ints
from reid_audit.experiment import Experiment
from reid_audit.labels import BLANK, DISTRACTOR_ID, JUNK_ID, Codes
from reid_audit.protocol import Protocol
from reid_audit.scoring.ragged import equal_pairs
from reid_audit.times import TimeKind

_DAY = 86_400


class Truth:
    """Ground truth by identity."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    def is_match(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        """With no ignore rule applied. Junk matches nothing."""
        return self.experiment.codes("id").same(query_rows, gallery_rows) & ~self.junk[gallery_rows]

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The related pairs: those that some protocol treats as other than a miss."""
        query, gallery = self._candidates()
        if (images := self.experiment.same_image) is None:
            return query, gallery
        width = len(self.experiment.gallery)
        copy_query, copy_gallery = equal_pairs(images.query, images.gallery)
        query, gallery = np.divmod(
            np.union1d(query * width + gallery, copy_query * width + copy_gallery), width
        )
        return query, gallery

    def _candidates(self) -> tuple[Ints, Ints]:
        ids = self.experiment.codes("id")
        return equal_pairs(ids.query, ids.gallery)

    @cached_property
    def has_match(self) -> Bools:
        """Per query, with no ignore rule applied. An image is not its own match."""
        query, gallery = self.pairs
        counted = self.is_match(query, gallery) & ((query != gallery) | (not self.experiment.one_set))
        return np.bincount(query[counted], minlength=len(self.experiment.query)) > 0

    @cached_property
    def junk(self) -> Bools:
        return self.experiment.codes("id").named(JUNK_ID)[1]

    @cached_property
    def distractors(self) -> Bools:
        """Id 0 where no query has it, as in Market-1501; otherwise every id that no query has."""
        ids = self.experiment.codes("id")
        unasked = ~np.isin(ids.gallery, ids.query[ids.query != BLANK]) & ~self.junk
        zeros = unasked & ids.named(DISTRACTOR_ID)[1]
        return zeros if zeros.any() else unasked

    def same(self, column: str) -> Bools:
        """Per related pair: both rows have one value in this column."""
        if not self.experiment.has(column):
            return np.zeros(len(self.pairs[0]), bool)
        return self.experiment.codes(column).same(*self.pairs)

    @cached_property
    def gaps(self) -> Floats:
        """Per related pair: seconds from query to gallery image; whole days if either is a date; else NaN."""
        query, gallery = self.experiment.query.times, self.experiment.gallery.times
        if query is None or gallery is None:
            return np.full(len(self.pairs[0]), np.nan)
        start, end = query.seconds[self.pairs[0]], gallery.seconds[self.pairs[1]]
        by_day = (query.kind[self.pairs[0]] == TimeKind.DATE) | (gallery.kind[self.pairs[1]] == TimeKind.DATE)
        return np.where(by_day, (np.floor(end / _DAY) - np.floor(start / _DAY)) * _DAY, end - start)

    def roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        """Per related pair: is it a match, and is it ignored."""
        match, ignored = self._roles(protocol)
        for column in protocol.ignore_same:
            ignored |= match & self.same(column)
        for column in protocol.require_same:
            ignored |= match & ~self.same(column)
        if protocol.min_gap is not None:
            ignored |= match & (np.abs(self.gaps) <= protocol.min_gap)
        if protocol.max_gap is not None:
            ignored |= match & (np.abs(self.gaps) > protocol.max_gap)
        if protocol.forward_only:
            ignored |= match & (self.gaps < 0)
        if protocol.leave_one_out and self.experiment.same_image is not None:
            ignored |= self.experiment.same_image.same(*self.pairs)
        return match, ignored

    def _roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        match = self.same("id")
        ignored = match & self.same("camera") if protocol.camera_rule == "same-id" else np.zeros_like(match)
        if protocol.sequence_rule == "ignore":
            ignored |= match & self.same("sequence")
        if protocol.camera_rule == "as-miss":
            match &= ~self.same("camera")
        return match, ignored

    def dropped_site(self, protocol: Protocol) -> str | None:
        """The kind of site whose every row the protocol ignores for a query at that site."""
        return {"whole-camera": "camera", "sysu": "sysu-location"}.get(protocol.camera_rule)

    def sites(self, kind: str) -> Codes:
        return (
            _sysu_locations(self.experiment.codes("camera"))
            if kind == "sysu-location"
            else self.experiment.codes(kind)
        )


def _sysu_locations(cameras: Codes) -> Codes:
    """SYSU-MM01's cameras 2 and 3 stand in one room. Toolboxes that count from 0 call them 1 and 2."""
    kept, merged = ("1", "2") if "0" in cameras.names else ("2", "3")
    if kept not in cameras.names:
        return cameras
    query, gallery = cameras.named(merged)
    room = cameras.names.index(kept)
    return replace(
        cameras, query=np.where(query, room, cameras.query), gallery=np.where(gallery, room, cameras.gallery)
    )
