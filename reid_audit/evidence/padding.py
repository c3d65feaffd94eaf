"""Sampler padding: a distributed sampler repeats the first images until every GPU has as many."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reid_audit.model.experiment import Experiment, Side, SideName
from reid_audit.support.arrays import Floats, Ints

GPU_COUNTS = (2, 3, 4, 5, 6, 7, 8, 16, 32)
BATCH_SIZES = (4, 8, 16, 32, 64, 128, 256)
MOST_PADDING = 4096
# One image embedded in two batches differs by rounding, which half precision makes this large.
_ROUNDING = 5e-3


@dataclass(frozen=True, eq=False)
class Padding:
    rows: Ints
    # The labels were padded too.
    labelled: bool
    # The side and the rows that they repeat.
    source: SideName
    originals: Ints

    def with_labels(self, name: SideName, experiment: Experiment) -> Experiment:
        """Adds labels for the padding rows. The user's evaluator had them, even if they were not saved."""
        if self.labelled:
            return experiment
        side, stored = experiment.side(name), experiment.score_rows(name)
        own = np.delete(np.arange(stored), self.rows)
        # Within one side, `originals` counts the padding rows too.
        originals = np.searchsorted(own, self.originals) if self.source == name else self.originals
        table = {column: np.empty(stored, object) for column in side.table}
        for column, cells in table.items():
            cells[own], cells[self.rows] = (
                side.table[column],
                experiment.side(self.source).column(column)[originals],
            )
        return experiment.with_side(name, Side(table, side.features))


def find_padding(experiment: Experiment, name: SideName) -> Padding | None:
    side, stored = experiment.side(name), experiment.score_rows(name)
    surplus = stored - len(side)
    if not 0 <= surplus <= min(len(side), MOST_PADDING) or stored < 2:
        return None
    for source, originals, repeats in _layouts(experiment, name, stored, surplus):
        if not surplus and not all(
            np.array_equal(experiment.side(source).column(column)[originals], cells[repeats])
            for column, cells in side.table.items()
        ):
            continue
        by_luck = not surplus and len(repeats) == 1 and _same_ids_are_as_close(experiment, source)
        if not by_luck and _are_repeats(experiment, source, originals, name, repeats):
            order = np.argsort(repeats)
            return Padding(repeats[order], not surplus, source, originals[order])
    return None


def gathered_positions(rows: int, gpus: int, batch: int | None = None) -> Ints:
    """Where each row lands when GPU g embeds rows g, g + gpus, ... and the results are joined GPU by GPU.

    With `batch`, they are joined after every batch.
    """
    row = np.arange(rows)
    step = row // (gpus * batch) if batch else 0
    return np.argsort(np.argsort(step * gpus + row % gpus, kind="stable"))


def _layouts(
    experiment: Experiment, name: SideName, stored: int, surplus: int
) -> Iterator[tuple[SideName, Ints, Ints]]:
    """Where the repeats could be, and the side and rows that they would repeat."""
    if not surplus:
        yield from ((name, *rows) for rows in _whole_copies(experiment, name, stored))
    # In one array of queries then gallery, the first images are queries.
    sources: list[SideName] = (
        [name, "query"] if name == "gallery" and (surplus or experiment.joined) else [name]
    )
    for source in sources:
        most = min(MOST_PADDING, stored // 2 if source == name else min(len(experiment.query), stored - 1))
        for count in [surplus] if surplus else _counts_by_label(experiment, source, name, most):
            if count <= min(most, experiment.score_rows(source)):
                yield source, np.arange(count), np.arange(stored - count, stored)
    # If the rows were gathered GPU by GPU, the repeats stand at the ends of the last GPUs' parts.
    for gpus in (each for each in GPU_COUNTS if stored % each == 0 and surplus < each < stored):
        for batch in (None, *BATCH_SIZES) if surplus else (None,):
            position = gathered_positions(stored, gpus, batch)
            for count in [surplus] if surplus else range(1, gpus):
                yield name, position[:count], position[-count:]


def _whole_copies(experiment: Experiment, name: SideName, stored: int) -> Iterator[tuple[Ints, Ints]]:
    """Without a sampler every GPU embeds every image, and gathering repeats them all."""
    columns = experiment.side(name).table.values()
    for gpus in sorted(GPU_COUNTS, reverse=True):
        images, spare = divmod(stored, gpus)
        if images > 1 and not spare and all(cells[0] == cells[images] for cells in columns):
            repeats = np.arange(images, stored)
            yield repeats % images, repeats


def _counts_by_label(experiment: Experiment, source: SideName, name: SideName, most: int) -> list[int]:
    """Possible numbers of padding rows, largest first: where the first row's labels appear again."""
    side, tail = experiment.side(name), slice(-most, None)
    same = [cells[tail] == experiment.side(source).column(column)[0] for column, cells in side.table.items()]
    counts: list[int] = (most - np.flatnonzero(np.all(same, axis=0))).tolist() if most else []
    return counts


def _are_repeats(
    experiment: Experiment, source: SideName, originals: Ints, name: SideName, repeats: Ints
) -> bool:
    for rows in (slice(1), slice(None)):
        first, again = (
            _vectors(experiment, source, originals[rows]),
            _vectors(experiment, name, repeats[rows]),
        )
        if first is None or again is None:
            return False
        if first.shape != again.shape or (experiment.matrix is not None and source != name):
            # A matrix cannot compare a query with a gallery image; only names can.
            return experiment.score_rows(name) == len(experiment.side(name)) and experiment.has("image")
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.linalg.norm(first - again, axis=1)
            if not (
                apart <= _ROUNDING * np.linalg.norm(first - first.mean(axis=1, keepdims=True), axis=1)
            ).all():
                return False
    # Where the neighbours are just as close, as with collapsed features, closeness shows nothing.
    others = _vectors(
        experiment,
        name,
        np.setdiff1d(
            np.arange(min(experiment.score_rows(name), len(originals) + 8)), [originals[0], *repeats]
        ),
    )
    assert first is not None
    assert others is not None
    with np.errstate(invalid="ignore", over="ignore"):
        return not (np.linalg.norm(others - first[0], axis=1) <= 4 * apart[0]).any()


def _same_ids_are_as_close(experiment: Experiment, name: SideName) -> bool:
    """Whether the model gives an identity one vector.

    Without names, any of its rows then looks like a copy.
    """
    if experiment.has("image") or not experiment.has_features:
        return False
    other: SideName = "gallery" if name == "query" else "query"
    own, facing, ids = experiment.side(name), experiment.side(other), experiment.codes("id")
    if len(facing) != len(facing.stored) or own.stored.shape[1] != facing.stored.shape[1]:
        return False
    first = own.pick(slice(1))[0]
    same_id = facing.pick(np.flatnonzero(getattr(ids, other) == getattr(ids, name)[0]))
    with np.errstate(invalid="ignore", over="ignore"):
        close = np.linalg.norm(same_id - first, axis=1) <= _ROUNDING * np.linalg.norm(first)
    return bool(close.size and close.all())


def _vectors(experiment: Experiment, name: SideName, rows: Ints) -> Floats | None:
    """Feature rows, or a sample of each row's scores."""
    if (matrix := experiment.matrix) is None:
        features = experiment.side(name).features
        return None if features is None else features[rows].astype(np.float64)
    matrix = matrix if name == "query" else matrix.transposed()
    return matrix.at(rows[:, None], np.arange(0, matrix.shape[1], matrix.shape[1] // 256 + 1)).astype(
        np.float64
    )
