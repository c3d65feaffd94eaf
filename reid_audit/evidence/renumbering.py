"""Ids that each process of a distributed job numbered in its own way.

Then two rows with one id are alike if one process labelled both, and strangers otherwise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from reid_audit.evidence.alignment import CHANCE, Alignment
from reid_audit.evidence.padding import BATCH_SIZES, GPU_COUNTS
from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK, JUNK_ID
from reid_audit.support.arrays import Floats, Ints

_SAMPLE, _FEWEST_PAIRS = 4096, 24
# Within a process the labels must work, and at most this part of that may be left across processes.
_WORKING, _LEFT_ACROSS = 0.75, 0.2
# In standard errors. Over a hundred ways to share out the rows are tried.
_SURE = 6
# Images that share one of these are alike for that reason, and rows are often sorted by them.
_CIRCUMSTANCES = ("camera", "sequence", "clothes")


@dataclass(frozen=True)
class Processes:
    count: int
    # How the rows were shared out.
    sharing: str
    # How often an image with the same id outranks a random one: from the same process, and from another.
    within: float
    across: float


def numbered_per_process(experiment: Experiment, alignment: Alignment) -> Processes | None:
    own, partner, rival = _cases(experiment)
    wins = alignment.wins(own, partner, rival) if own.size else np.empty(0)
    # One side may be at fault alone, so pairs with no, one and two gallery images are judged apart.
    gallery_rows = np.sum([own >= len(experiment.query), partner >= len(experiment.query)], axis=0)
    kinds = [gallery_rows == number for number in range(3)]
    found = []
    for count, sharing, process in _sharings(experiment):
        same = process[own] == process[partner]
        by_kind = [(wins[kind & same], wins[kind & ~same]) for kind in kinds]
        if (surety := max(_surety(*each) for each in by_kind)) < _SURE:
            continue
        within, across = float(wins[same].mean()), float(wins[~same].mean())
        works_within = all(each.mean() > _WORKING for each, _ in by_kind if len(each) >= _FEWEST_PAIRS)
        if works_within and across - CHANCE < _LEFT_ACROSS * (within - CHANCE):
            found.append((surety, Processes(count, sharing, within, across)))
    return max(found, key=lambda each: each[0])[1] if found else None


def _surety(within: Floats, across: Floats) -> float:
    if min(len(within), len(across)) < _FEWEST_PAIRS:
        return 0.0
    return float((within.mean() - across.mean()) / (CHANCE * np.sqrt(1 / len(within) + 1 / len(across))))


def _cases(experiment: Experiment) -> tuple[Ints, Ints, Ints]:
    """Rows, another row with the id of each, and a random rival.

    Queries count first. A matrix has only some pairs.
    """
    ids, cut = experiment.codes("id"), len(experiment.query)
    rows = np.flatnonzero((ids.both != BLANK) & ~np.concatenate(ids.named(JUNK_ID)))
    own, others = (rows, rows) if experiment.matrix is None else (rows[rows < cut], rows[rows >= cut])
    others = others[np.argsort(ids.both[others], kind="stable")]
    own = own[np.isin(ids.both[own], ids.both[others])]
    if not own.size:
        return own, own, own
    random = np.random.default_rng(0)
    own = random.choice(own, _SAMPLE)
    first, last = (np.searchsorted(ids.both[others], ids.both[own], end) for end in ("left", "right"))
    own, partner = np.unique([own, others[random.integers(first, last)]], axis=1)
    apart = own != partner
    for codes in (experiment.codes(column).both for column in _CIRCUMSTANCES):
        if len(np.unique(codes)) > 1:
            apart &= (codes[own] != codes[partner]) | (codes[own] == BLANK)
    return own[apart], partner[apart], random.choice(others, np.count_nonzero(apart))


def _sharings(experiment: Experiment) -> Iterator[tuple[int, str, Ints]]:
    """Each row's process, if each side had a loader of its own, and if one loader held both."""
    sides = [len(experiment.query), len(experiment.gallery)]
    for sizes, count in product((sides, [sum(sides)]), GPU_COUNTS):
        rows, totals = np.concatenate([np.arange(size) for size in sizes]), np.repeat(sizes, sizes)
        yield count, "one block of rows each", rows * count // totals
        yield count, "one row at a time, in turn", rows % count
        for batch in BATCH_SIZES:
            if batch * count < max(sizes):
                yield count, f"{batch} rows at a time, in turn", rows // batch % count
