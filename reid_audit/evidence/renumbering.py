"""Ids that each process of a distributed job numbered in its own way.

Then two rows with one id are alike if one process labelled both, and strangers otherwise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from reid_audit.evidence.alignment import CHANCE, Alignment
from reid_audit.evidence.padding import BATCH_SIZES, GPU_COUNTS
from reid_audit.model.experiment import Experiment
from reid_audit.model.labels import BLANK, JUNK_ID, Codes
from reid_audit.support.arrays import Floats, Ints

_SAMPLE, _FEWEST_PAIRS, _TIMES_THE_USUAL = 4096, 24, 20
# Within a process the labels must work, and at most this part of that may be left across processes.
_WORKING, _LEFT_ACROSS, _LEFT_IF_COUNTED = 0.75, 0.2, 0.6
# In standard errors. Over a hundred ways to share out the rows are tried.
_SURE = 6
# A sharing is named only if no other has this part of its evidence.
_NEARLY = 0.9
_NEARLY_AS_WELL = 0.75
# Images that share one of these are alike for that reason, and rows are often sorted by them.
_CIRCUMSTANCES = ("camera", "sequence", "clothes")


@dataclass(frozen=True)
class Processes:
    # How many there were, and how they shared out the rows. None if several ways fit.
    sharing: str | None
    # How often an image with the same id outranks a random one: from the same process, and from another.
    within: float
    across: float


def numbered_per_process(experiment: Experiment, alignment: Alignment) -> Processes | None:
    own, partner, rival = _cases(experiment)
    wins = alignment.wins(own, partner, rival) if own.size else np.empty(0)
    # One side may be at fault alone, so pairs with no, one and two gallery images are judged apart.
    gallery_rows = np.sum([own >= len(experiment.query), partner >= len(experiment.query)], axis=0)
    kinds = [gallery_rows == number for number in range(3)]
    found: list[tuple[bool, float, Processes]] = []
    for count, sharing, process in _sharings(experiment):
        same = process[own] == process[partner]
        by_kind = [(wins[kind & same], wins[kind & ~same]) for kind in kinds]
        if not all(each.mean() > _WORKING for each, _ in by_kind if len(each) >= _FEWEST_PAIRS):
            continue
        if _agree_within_each_side(by_kind):
            continue
        # Processes that each count the ids they see agree on many in the gallery, where they see nearly all.
        counts_locally = _each_counts_from_the_start(experiment.codes("id"), process)
        within, across = wins[same], by_kind[1][1] if counts_locally else wins[~same]
        surety = _surety(within, across) if counts_locally else max(_surety(*each) for each in by_kind)
        most_left = _LEFT_IF_COUNTED if counts_locally else _LEFT_ACROSS
        if surety > _SURE and across.mean() - CHANCE < most_left * (within.mean() - CHANCE):
            shares = float(within.mean()), float(across.mean())
            found.append(
                (counts_locally, surety, Processes(f"{count} processes that took {sharing}", *shares))
            )
    if not found:
        return None
    is_local, surest, best = max(found, key=lambda each: each[:2])
    # In lists that are sorted by id, any sharing that keeps neighbours together fits about as well.
    rivals = {
        each.sharing for local, surety, each in found if local == is_local and surety > _NEARLY * surest
    }
    return best if len(rivals) == 1 else replace(best, sharing=None)


def _agree_within_each_side(by_kind: Sequence[tuple[Floats, Floats]]) -> bool:
    """Then at most the two sides disagree, and the processes are not the cause."""
    within = np.concatenate([each for each, _ in by_kind])
    lead = within.mean() - CHANCE if within.size else 0
    leads = [across.mean() - CHANCE for _, across in by_kind[::2] if len(across) >= _FEWEST_PAIRS]
    # A matrix has no pairs within a side.
    can_tell = sum(len(each) for kind in by_kind[::2] for each in kind) >= _FEWEST_PAIRS
    return can_tell and all(each > _NEARLY_AS_WELL * lead for each in leads)


def _each_counts_from_the_start(ids: Codes, process: Ints) -> bool:
    """Each process's ids count up without a gap, and not all to the same number."""
    codes, sizes = ids.both, set()
    for each in range(int(process.max()) + 1):
        own = codes[process == each]
        if BLANK in own or not (held := np.bincount(own)).all():
            return False
        sizes.add(len(held))
    return len(sizes) > 1 and all(map(str.isdecimal, ids.names))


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
    # An id of that size holds distractors, which are not alike under any numbering.
    sizes = np.bincount(ids.both[rows])[ids.both[rows]]
    rows = rows[sizes <= _TIMES_THE_USUAL * np.median(sizes)] if rows.size else rows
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
    """The numbering that each row got: a process has one for both sides, or one for each."""
    sides = [len(experiment.query), len(experiment.gallery)]
    # One loader for each side, or one for both.
    for sizes, count in product((sides, [sum(sides)]), GPU_COUNTS):
        rows, totals = np.concatenate([np.arange(size) for size in sizes]), np.repeat(sizes, sizes)
        ways = {"one block of rows each": rows * count // totals, "one row at a time, in turn": rows % count}
        for batch in BATCH_SIZES:
            if batch * count < max(sizes):
                ways[f"{batch} rows at a time, in turn"] = rows // batch % count
        for sharing, process in ways.items():
            yield count, sharing, process
            if len(sizes) > 1:
                yield count, sharing, process + np.repeat([0, count], sides)
