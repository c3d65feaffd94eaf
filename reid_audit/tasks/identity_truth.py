"""Ground truth for identities, and the camera rules."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_audit.model.labels import BLANK, DISTRACTOR_ID, JUNK_ID, Codes
from reid_audit.model.protocol import Protocol
from reid_audit.support.arrays import Bools, Ints
from reid_audit.support.ragged import equal_pairs
from reid_audit.tasks.fingerprint import split_fingerprint
from reid_audit.tasks.truth import Groups, Truth


@dataclass(frozen=True)
class CameraRule:
    # What it ignores, in words, for the sentence in a paper.
    ignores: str
    # It ignores every image from the query's camera, and not only the query's matches there.
    drops_whole_camera: bool = False
    # Two cameras that count as one, numbered from 1.
    same_location: tuple[int, int] | None = None


CAMERA_RULES = {
    "same-id": CameraRule("matches from the query's camera"),
    "whole-camera": CameraRule("all images from the query's camera", drops_whole_camera=True),
    "sysu": CameraRule("all images from the query's location", drops_whole_camera=True, same_location=(2, 3)),
}


class IdentityTruth(Truth):
    """A match has the query's id."""

    def is_match(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        return self.experiment.codes("id").same(query_rows, gallery_rows) & ~self.junk[gallery_rows]

    def same(self, column: str) -> Bools:
        # Apart from copies of one image, pairs are related by their id alone.
        if column == "id" and self.experiment.same_image is None:
            return self._every_pair
        return super().same(column)

    @cached_property
    def _every_pair(self) -> Bools:
        return np.ones(len(self.pairs[0]), bool)

    def _matching_pairs(self) -> Bools:
        return self.same("id") & ~self.junk_pairs

    def dropped_site(self, protocol: Protocol) -> str | None:
        rule = CAMERA_RULES.get(protocol.camera_rule)
        if rule is None or not rule.drops_whole_camera:
            return None
        return protocol.camera_rule if rule.same_location else "camera"

    def sites(self, kind: str) -> Codes:
        if kind not in CAMERA_RULES:
            return super().sites(kind)
        cameras = self.experiment.codes("camera")
        # Names such as `cam3` count too, and many toolboxes count cameras from 0.
        by_number = {int(found[0]): name for name in cameras.names if (found := re.search(r"\d{1,9}$", name))}
        first = 0 if 0 in by_number else 1
        kept, merged = (
            by_number.get(number - 1 + first) for number in CAMERA_RULES[kind].same_location or ()
        )
        if kept is None or merged is None:
            return cameras
        (query, gallery), location = cameras.named(merged), cameras.names.index(kept)
        return replace(
            cameras,
            query=np.where(query, location, cameras.query),
            gallery=np.where(gallery, location, cameras.gallery),
        )

    def query_groups(self) -> Groups:
        return Groups.of(self.experiment.codes("id").query, "identities")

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

    def _fingerprint(self, protocol: Protocol, kept_gallery: Bools) -> str:
        return split_fingerprint(self.experiment, kept_gallery, with_cameras=protocol.camera_rule != "off")

    def _candidates(self) -> tuple[Ints, Ints]:
        ids = self.experiment.codes("id")
        # A few large identities make millions of pairs.
        return equal_pairs(ids.query, ids.gallery, np.int32)

    def _roles(self, protocol: Protocol) -> tuple[Bools, Bools]:
        match = self.same("id")
        ignored = match & self.same("camera") if protocol.camera_rule == "same-id" else np.zeros_like(match)
        if protocol.sequence_rule == "ignore":
            ignored |= match & self.same("sequence")
        if protocol.camera_rule == "as-miss":
            match = match & ~self.same("camera")
        return match, ignored
