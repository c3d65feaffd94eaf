"""The ways to group the rows that the protocol does not use: columns, folder levels and file names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from reid_audit.evidence.camera_like import acts_like_a_camera, copies_the_ids
from reid_audit.evidence.copies import distinct_in_group
from reid_audit.evidence.what_if import WhatIf
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.model.labels import BLANK, Codes, encode
from reid_audit.reading.frame_runs import frame_groups, shortest_starts
from reid_audit.reading.image_folders import path_columns
from reid_audit.scoring.result import Result
from reid_audit.support.arrays import Bools, Ints, Table, Texts
from reid_audit.tasks.truth import Truth

_RECORDING = r"(?i)(?<![a-z])(video|vid|clip|movie|recording|burst|encounter|track)"
_RECORDING_HEADER = re.compile(_RECORDING + r"(?![a-z])|videoid|clipid|trackid|videoname")
_RECORDING_VALUE = re.compile(_RECORDING + r"[ _-]?\d|\.(mp4|avi|mov|mkv)|^v\d+$")
_NEARLY_ALL = 0.9
_NAME_PART = "part of the file names"
_MOST_VALUES, _MOST_ONE_SIDED = 200, 8
_SAMPLED_HITS, _SAMPLED_MATCHES = 300, 600
# If this share of the sampled hits have something in common, over half of all hits may have.
_MAYBE_MOST = 0.35


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    # "column", "folder level" or "part of the file names".
    kind: str
    # The queries', then the gallery's.
    cells: Texts
    _truth: Truth
    _audited: Result

    @cached_property
    def codes(self) -> Codes:
        queries = len(self._truth.experiment.query)
        return Codes.of(self.cells[:queries], self.cells[queries:])

    def same(self, query_rows: Ints, gallery_rows: Ints) -> Bools:
        """As `codes.same`, but reads only these rows' cells. Numbering all the cells is slow."""
        queries, pairs = len(self._truth.experiment.query), np.arange(len(query_rows))
        return Codes.of(self.cells[query_rows], self.cells[queries + gallery_rows]).same(pairs, pairs)

    @cached_property
    def names_recordings(self) -> bool:
        """Its header, or most of its values, speak of videos, bursts or the like."""
        return _names_recordings(self.name, self.cells)

    @cached_property
    def divides_identities(self) -> bool:
        """Each value belongs to one identity, as a video of one animal does. A camera sees many."""
        values, ids = self.codes.both, self._truth.experiment.codes("id").both
        return bool(np.mean(distinct_in_group(values + 1, ids)[values != BLANK] == 1) >= _NEARLY_ALL)

    @cached_property
    def acts_like_a_camera(self) -> bool:
        """Among an identity's images, those that share a value look alike."""
        if not acts_like_a_camera(self.codes, self._truth, self._audited, self.name):
            return False
        may_be_predicted = self.kind == "column" and not self.names_recordings
        return not (may_be_predicted and copies_the_ids(self.codes, self._truth.experiment.codes("id")))

    def without_shared_matches(self, what_if: WhatIf) -> Result:
        ignored = [*self._audited.protocol.ignore_same, "grouping"]
        return what_if.result(columns={"grouping": self.cells}, ignore_same=ignored)


def column_groupings(truth: Truth, audited: Result) -> Iterator[Grouping]:
    """`view+sensor` stands for a column with one header for the queries and another for the gallery."""
    experiment = truth.experiment
    query, gallery = experiment.query.table, experiment.gallery.table
    for name in experiment.unused.columns:
        yield Grouping(name, "column", np.concatenate([query[name], gallery[name]]), truth, audited)
    for one, other in product(_only_in(query, gallery), _only_in(gallery, query)):
        cells = np.concatenate([query[one], gallery[other]])
        yield Grouping(f"{one}+{other}", "column", cells, truth, audited)


def path_groupings(truth: Truth, audited: Result) -> Iterator[Grouping]:
    if not truth.experiment.has("image"):
        return
    query, gallery = (path_columns(side.column("image")) for _, side in truth.experiment.sides())
    for name in (name for name in query if name in gallery):
        if name.startswith("folder") or len(set(gallery[name])) <= _MOST_VALUES:
            kind = "folder level" if name.startswith("folder") else _NAME_PART
            yield Grouping(name, kind, np.concatenate([query[name], gallery[name]]), truth, audited)


def name_groupings(truth: Truth, audited: Result) -> Iterator[Grouping]:
    """By paths and by frame numbers. Cutting up every name is slow, so a sample of the pairs goes first."""
    hit_rows = audited.ranking.leading
    hits = _images_of(truth, *(rows[:: len(rows) // _SAMPLED_HITS + 1] for rows in hit_rows))
    sample = truth.sampled(truth.counted(audited.protocol), _SAMPLED_MATCHES)
    of_matches = path_columns(_images_of(truth, *(rows[sample] for rows in truth.pairs)))
    for name, cells in path_columns(hits).items():
        # All matches share their id, and that says nothing. If they all share a video, it does.
        is_idle = name in of_matches and _shared(of_matches[name]) == 1 and not _names_recordings(name, cells)
        if _shared(cells) > _MAYBE_MOST and not is_idle:
            yield from path_groupings(truth, audited)
            break
    may_have_frames = any(hits) or any("frame" in name.lower() for name in truth.experiment.query.table)
    if may_have_frames and _shared(shortest_starts(hits)) > _MAYBE_MOST:
        for name, cells in frame_groups([side.table for _, side in truth.experiment.sides()]).items():
            if any(cells):
                yield Grouping(name, _NAME_PART, cells, truth, audited)


def _images_of(truth: Truth, query_rows: Ints, gallery_rows: Ints) -> Texts:
    query, gallery = (side.column("image") for _, side in truth.experiment.sides())
    return np.concatenate([query[query_rows], gallery[gallery_rows]])


def _shared(cells: Texts) -> float:
    """The share of pairs that agree, given their queries' cells and then their gallery rows'."""
    query, gallery = np.split(encode([cells])[0][0], 2)
    return float(np.mean(query == gallery)) if cells.size else 0.0


def _names_recordings(header: str, cells: Texts) -> bool:
    sample = cells[:: len(cells) // 50 + 1].tolist()
    named = sum(_RECORDING_VALUE.search(cell) is not None for cell in sample)
    return _RECORDING_HEADER.search(header) is not None or 2 * named > len(sample)


def _only_in(table: Table, other: Table) -> list[str]:
    names = [name for name in table if name not in other and name not in COLUMN_PARTS]
    return [name for name in names if 1 < len(set(table[name])) <= _MOST_VALUES][:_MOST_ONE_SIDED]
