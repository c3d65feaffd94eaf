"""The ways in which feature rows fall out of step with their labels, and the search for the one that did."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reid_audit.plugin import (
    BATCH_SIZES,
    CHANCE,
    GPU_COUNTS,
    Agreement,
    Alignment,
    Experiment,
    Ints,
    Side,
    SideName,
    Task,
    gathered_positions,
    natural_order,
)

# Any scrambled order gives far less agreement than this, so above it only shifts are tried.
_UNSCRAMBLED = 0.9
_SCREENING_CASES = 192
_FEWEST_KEPT = 15


@dataclass(frozen=True, eq=False)
class RowOrder:
    """Label row i belongs with the features in row `order[i]`, counting queries first, then gallery."""

    cause: str
    sides: tuple[SideName, ...]
    order: Ints
    # The files count as near chance if they have less than this share of this order's lead over chance.
    # A scramble of two sorted lists keeps up to half of the matches together; a shift keeps nearly all.
    near_chance: float


@dataclass(frozen=True, eq=False)
class BetterOrder:
    row_order: RowOrder
    agreement: Agreement
    # The files as they stand are near chance, so the better score is evidence enough for a repair.
    proven: bool


def better_order(experiment: Experiment, alignment: Alignment, task: Task) -> BetterOrder | None:
    standing = alignment.standing
    if not standing.wins.size or standing.cannot_be_beaten:
        return None
    # Neighbouring frames show one place, so `id-order` looks for their offset in another way.
    candidates = [] if task.follows_a_route else list(_shifts(experiment))
    if standing.mean < _UNSCRAMBLED:
        screened: list[tuple[float, RowOrder]] = []
        for each in _scrambles(experiment, task):
            if (agreement := alignment.under(each.order, _SCREENING_CASES)).may_beat(standing):
                screened = sorted([*screened, (agreement.mean, each)], key=lambda entry: -entry[0])[:6]
        candidates += [each for _, each in screened]
    if not candidates:
        return None
    agreement, best = max(
        ((alignment.under(each.order), each) for each in candidates), key=lambda entry: entry[0].mean
    )
    if not task.follows_a_route and _leaves_rows_wrong(experiment, best.order, agreement):
        return None
    moved = {"query": agreement.queries, "gallery": agreement.gallery}
    proven = agreement.rescues(
        standing, best.near_chance, max(len(np.unique(moved[name])) for name in best.sides)
    )
    is_suspect = not task.follows_a_route and agreement.clearly_beats(standing)
    return BetterOrder(best, agreement, proven) if proven or is_suspect else None


def _leaves_rows_wrong(experiment: Experiment, order: Ints, agreement: Agreement) -> bool:
    """Under the true order, rows that keep their id fit as well as the rest.

    If they are the ones that stay wrong, the ids are at fault, and the order only hides a part of that.
    """
    ids = experiment.codes("id").both
    keeps_id = ids[order] == ids
    kept = keeps_id[agreement.queries] & keeps_id[len(experiment.query) + agreement.gallery]
    if len(np.unique(agreement.queries[kept])) < _FEWEST_KEPT or kept.all():
        return False
    return bool(agreement.wins[kept].mean() - CHANCE < 0.4 * (agreement.wins[~kept].mean() - CHANCE))


def _shifts(experiment: Experiment) -> Iterator[RowOrder]:
    for shift in (1, -1):
        orders = {name: np.roll(np.arange(len(side)), -shift) for name, side in experiment.sides()}
        cause = f"shifted one row {'down' if shift > 0 else 'up'}"
        yield from _placements(experiment, cause, orders, near_chance=0.3)


def _scrambles(experiment: Experiment, task: Task) -> Iterator[RowOrder]:
    sorted_orders = {name: _sortings(side) for name, side in experiment.sides()}
    for cause in sorted_orders["query"] | sorted_orders["gallery"]:
        orders = {name: orders[cause] for name, orders in sorted_orders.items() if cause in orders}
        yield from _placements(experiment, cause, orders)
    total = len(experiment.query) + len(experiment.gallery)
    movable = experiment.matrix is None and not experiment.one_set
    # Small batches move rows only a little way, which a mere offset between places can mimic.
    for batch in (None, *(size for size in BATCH_SIZES if size >= 32 or not task.follows_a_route)):
        for gpus in GPU_COUNTS if batch is None else (2, 4, 8):
            cause = f"interleaved, as gathered from {gpus} GPUs" + (
                f" in batches of {batch}" if batch else ""
            )
            orders = {name: gathered_positions(len(side), gpus, batch) for name, side in experiment.sides()}
            yield from _placements(experiment, cause, orders)
            if batch is None:
                yield from _padded_then_cut(experiment, cause, gpus)
            if movable:
                yield RowOrder(cause, ("query", "gallery"), gathered_positions(total, gpus, batch), 0.6)
    if movable:
        for _, side in experiment.sides():
            yield RowOrder(
                "swapped between the sides", ("query", "gallery"), np.roll(np.arange(total), -len(side)), 0.3
            )


def _padded_then_cut(experiment: Experiment, cause: str, gpus: int) -> Iterator[RowOrder]:
    """The GPUs' padded parts were joined and cut to length. That loses real rows, and keeps some padding."""
    orders = {}
    for name, side in experiment.sides():
        rows, padding = len(side), -len(side) % gpus
        positions = gathered_positions(rows + padding, gpus)
        order, repeats = positions[:rows], positions[rows:]
        order[order >= rows] = repeats[repeats < rows]
        orders[name] = order
    for each in _placements(experiment, f"{cause} and cut to length, which lost the last rows", orders):
        # One row of padding stands last, so cutting it loses nothing.
        if any(-len(experiment.side(name)) % gpus > 1 for name in each.sides):
            yield each


def _sortings(side: Side) -> dict[str, Ints]:
    """Where each label row would stand if the rows were sorted another way."""

    def positions(keys: Sequence[Any]) -> Ints:
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))

    by_number = positions([str(row) for row in range(len(side))])
    sortings = {}
    if "image" in side.table:
        paths = side.table["image"].tolist()
        names = [path.rpartition("/")[2] for path in paths]
        for what, texts in {"path": paths, "name": names}.items() if names != paths else [("name", names)]:
            sortings[f"in the text order of their {what}s (1, 10, 2)"] = positions(texts)
            sortings[f"in the natural order of their {what}s (1, 2, 10)"] = np.argsort(natural_order(texts))
    ids = side.column("id").tolist()
    return sortings | {
        "in the text order of their ids (1, 10, 2)": positions(ids),
        "in the natural order of their ids (1, 2, 10)": positions([(len(each), each) for each in ids]),
        "in the text order of their row numbers (1, 10, 2)": by_number,
        "in the text order of their row numbers from 1": positions(
            [str(row + 1) for row in range(len(side))]
        ),
        "in natural order, against labels in text order": np.argsort(by_number),
    }


def _placements(
    experiment: Experiment, cause: str, orders: Mapping[SideName, Ints], near_chance: float = 0.6
) -> Iterator[RowOrder]:
    """The orders with the fault on one side, on the other, and on both."""
    choices: list[tuple[SideName, ...]] = [] if experiment.one_set else [("gallery",), ("query",)]
    for sides in [*choices, ("query", "gallery")]:
        if all(name in orders for name in sides):
            query, gallery = (
                orders[name] if name in sides else np.arange(len(side)) for name, side in experiment.sides()
            )
            yield RowOrder(cause, sides, np.concatenate([query, len(query) + gallery]), near_chance)
