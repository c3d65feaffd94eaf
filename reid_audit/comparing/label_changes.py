"""Which label columns differ between two runs' rows of the same images, and how."""

from collections.abc import Mapping

import numpy as np

from reid_audit.comparing.pairing import Pairing
from reid_audit.model.experiment import SIDES, Experiment, SideName
from reid_audit.model.labels import GROUPINGS, Codes, differ
from reid_audit.support.arrays import Floats, Texts
from reid_audit.support.wording import count

# These name an image, and so decide no match.
_NAMING_COLUMNS = {"image", "key"}
_LONGEST_SHIFT = 8


def label_changes(runs: Mapping[str, Experiment], pairing: Pairing) -> list[str]:
    """A sentence for each column that changed. One new numbering for both sides is no change."""
    first, later = runs.values()
    sentences = []
    for column in dict.fromkeys([*first.query.table, *later.query.table]):
        holders = [name for name, each in runs.items() if each.has(column)]
        if column in _NAMING_COLUMNS or not holders:
            continue
        if len(holders) == 1:
            sentences.append(f"Only {holders[0]} has the column {column}")
            continue
        cells = {name: _paired_cells(first, later, pairing, name, column) for name in SIDES}
        if column in GROUPINGS and _is_one_to_one(Codes.of(*np.concatenate(list(cells.values()), axis=1))):
            continue
        changes = {
            name: _change(column, old, new) for name, (old, new) in cells.items() if differ(old, new).any()
        }
        if len(changes) > 1 and changes["query"] == changes["gallery"]:
            sentences.append(f"On both sides, the column {column} {changes['query']}")
        else:
            sentences += [f"In the {name} set, the column {column} {how}" for name, how in changes.items()]
    return sentences


def _paired_cells(
    first: Experiment, later: Experiment, pairing: Pairing, name: SideName, column: str
) -> Texts:
    own, theirs = pairing.rows[name]
    return np.stack([first.side(name).column(column)[own], later.side(name).column(column)[theirs]])


def _change(column: str, old: Texts, new: Texts) -> str:
    codes = Codes.of(old, new)
    changed = np.flatnonzero(codes.query != codes.gallery)
    example = f"{old[changed[0]] or 'blank'} became {new[changed[0]] or 'blank'}"
    added = _differences(old, new)
    if added is not None and np.ptp(added) <= 1e-3 * abs(added[0]):
        return f"has {added[0]:+.6g} added to every value"
    if column in GROUPINGS and _is_one_to_one(codes):
        return f"was renumbered ({example})"
    for shift in range(-_LONGEST_SHIFT, _LONGEST_SHIFT + 1):
        if np.array_equal(np.roll(codes.query, shift), codes.gallery):
            return f"is shifted {count(abs(shift), 'row')} {'down' if shift > 0 else 'up'}"
    if np.array_equal(np.sort(codes.query), np.sort(codes.gallery)):
        return f"holds the same values in another order, which changes {count(changed.size, 'row')}"
    before, after = len(np.unique(codes.query)), len(np.unique(codes.gallery))
    if _distinct_pairs(codes) == max(before, after) != min(before, after):
        verb = "merged" if after < before else "split"
        return f"has its {count(before, 'value')} {verb} into {after:,} ({example})"
    if added is not None and column not in GROUPINGS and changed.size > len(old) / 2:
        return f"has {added.min():+.6g} to {added.max():+.6g} added to its values"
    return f"differs in {changed.size:,} of {count(len(old), 'row')} ({example})"


def _differences(old: Texts, new: Texts) -> Floats | None:
    """None unless every cell is a number."""
    try:
        added: Floats = new.astype(float) - old.astype(float)
    except ValueError:
        return None
    return added if np.isfinite(added).all() else None


def _distinct_pairs(codes: Codes) -> int:
    return len(np.unique(codes.query * (len(codes.names) + 1) + codes.gallery))


def _is_one_to_one(codes: Codes) -> bool:
    return _distinct_pairs(codes) == len(np.unique(codes.query)) == len(np.unique(codes.gallery))
