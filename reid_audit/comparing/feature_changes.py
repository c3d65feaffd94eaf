"""How two runs' features of the same images differ, and what that points to."""

from collections.abc import Iterator, Mapping

import numpy as np

from reid_audit.comparing.comparison import Field
from reid_audit.comparing.pairing import Pairing, share_dimensions
from reid_audit.model.experiment import SIDES, Experiment, Matrix, Side
from reid_audit.support.arrays import Floats, Ints
from reid_audit.support.wording import count

# Cosines between an image's two rows: what half precision leaves, and what 8-bit weights or another
# resizing routine leave.
_ROUNDING, _SLIGHT = 0.9999, 0.98
# Less the mean feature, the rows of two separately trained models are all but uncorrelated.
_RELATED = 0.1
# Normalising by a batch's own statistics evens out the batches' means. Sorted lists spread them instead.
_EVENED_OUT, _AS_BY_CHANCE = 0.65, 0.8
_BATCH_SIZES, _FEWEST_BATCHES = (16, 32, 64, 128, 256, 512), 4
# In standard errors; and the most that rows of two batches share, as a part of what rows of one batch do.
_SURE, _ACROSS_BORDERS = 6, 0.75
_SAMPLE, _BLOCK = 4096, 8192


def feature_change(runs: Mapping[str, Experiment], pairing: Pairing) -> tuple[Field, float | None]:
    """The finding, and the median cosine between an image's two rows."""
    first, later = runs.values()
    if not all(pairing.rows[name].size for name in SIDES):
        return Field("features", "unknown", "the runs share no rows to compare"), None
    if first.matrix is not None and later.matrix is not None:
        return _score_change(first.matrix, later.matrix, pairing), None
    if not (first.has_features and later.has_features):
        return Field("features", "unknown", "a run has only scores or predictions"), None
    if not share_dimensions(first.query, later.query):
        sizes = first.query.vectors.shape[1], later.query.vectors.shape[1]
        return Field("features", "different", "{:,} dimensions against {:,}".format(*sizes)), None
    by_side = [_row_by_row(first.side(name), later.side(name), pairing.rows[name]) for name in SIDES]
    equal, cosines, stretch = np.concatenate(by_side, axis=1)
    median, changed = float(np.median(cosines)), cosines < _ROUNDING
    if equal.all():
        return Field("features", "same", "identical"), median
    if not changed.any():
        if stretch.max() < 0.02:
            return Field(
                "features", "same", f"equal but for rounding (cosines from {cosines.min():.6f})"
            ), median
        return Field("features", "different", "in their lengths alone, as when one run is normalised"), median
    sides = [name for name, (_, own, _) in zip(SIDES, by_side, strict=True) if (own < _ROUNDING).any()]
    name = sides[-1]
    rows = pairing.rows[name][:, by_side[SIDES.index(name)][1] < _ROUNDING]
    cause = _cause({title: each.side(name) for title, each in runs.items()}, rows)
    where = f"{changed.sum():,} of {count(len(changed), 'row')}"
    where += f", all in the {name} set," if len(sides) == 1 else ""
    detail = f"{where} changed, to a median cosine of {np.median(cosines[changed]):.4f}. {cause}"
    return Field("features", "different", detail), median


def _row_by_row(one: Side, other: Side, rows: Ints) -> Floats:
    """Whether the two rows are equal, their cosine, and the relative change in length."""
    equal, products = [], []
    with np.errstate(all="ignore"):
        for start in range(0, rows.shape[1], _BLOCK):
            own, theirs = rows[:, start : start + _BLOCK]
            a, b = one.vectors[own], other.vectors[theirs]
            equal.append((a == b).all(axis=1))
            products.append(np.vecdot(a, b))
        lengths = one.norms[rows[0]], other.norms[rows[1]]
        cosines = np.concatenate(products) / lengths[0] / lengths[1]
        stretch = np.abs(lengths[1] / lengths[0] - 1)
    # A row that is broken in both runs has not changed.
    same = np.concatenate(equal) | ~(one.usable[rows[0]] | other.usable[rows[1]])
    cosines = np.where(same, 1, np.nan_to_num(cosines).clip(-1, 1))
    return np.stack([same, cosines, np.where(same, 0, np.nan_to_num(stretch))])


def _cause(sides: Mapping[str, Side], rows: Ints) -> str:
    """`sides` are one side of each run, by the run's name, and `rows` its pairs whose features changed."""
    one, other = sides.values()
    sample = rows[:, :: rows.shape[1] // _SAMPLE + 1]
    if not (one.usable[sample[0]] & other.usable[sample[1]]).any():
        return "In one run they are NaN, infinite or zero"
    a, b = one.unit_rows(sample[0]), other.unit_rows(sample[1])
    # Features that follow a ReLU all point one way, which says nothing about the image.
    centred = np.median(np.vecdot(_unit(a - _mean_row(one)), _unit(b - _mean_row(other))))
    with np.errstate(all="ignore"):
        nearest = np.nan_to_num(a[:: len(a) // 32 + 1] @ other.vectors.T / other.norms).max(axis=1)
    if centred <= _SLIGHT and np.median(nearest) > _ROUNDING:
        return "The same feature rows stand under other labels, as when a loader shuffles the images alone"
    spreads = [_batch_spreads(side) for side in (one, other)]
    for name, own, theirs in zip(sides, spreads, spreads[::-1], strict=True):
        if any(
            mine < min(_EVENED_OUT, rival / 2) and rival > _AS_BY_CHANCE
            for mine, rival in zip(own, theirs, strict=False)
        ):
            return (
                f"In {name}, every batch of rows has nearly the same mean, as when batch norm is left in "
                "training mode. Call model.eval() before extracting"
            )
    if batch := _batch_that_shares_the_change(one, other, rows):
        return (
            f"The rows of each batch of {batch} changed together, so a descriptor depends on the other "
            "images in its batch. Call model.eval(), and if the model compares images within a batch, "
            "extract with a batch size of 1"
        )
    if centred > _SLIGHT:
        return (
            "That is slight, yet more than half precision leaves. Check the resizing routine, quantised "
            "weights, and whether the batch size changes the features"
        )
    if centred < _RELATED:
        return (
            "They are unrelated, as those of two models are. If it is one model, "
            "check its weights and model.eval()"
        )
    return (
        "That is far beyond rounding, yet they are related: two checkpoints of one model, or one model fed "
        "differently. If they should be equal, check the channel order (RGB or BGR), the mean and standard "
        "deviation, the input size and model.eval()"
    )


def _batch_that_shares_the_change(one: Side, other: Side, rows: Ints) -> int | None:
    """A batch size at whose borders neighbouring rows stop changing alike, in either run's row order."""
    found: list[tuple[float, int]] = []
    for side, numbers in zip((one, other), rows, strict=True):
        order = np.argsort(numbers)[:_SAMPLE]
        change: Floats = other.unit_rows(rows[1, order]) - one.unit_rows(rows[0, order])
        change = _unit(change - change.mean(axis=0))
        alike, later_row = np.vecdot(change[:-1], change[1:]), numbers[order][1:]
        ids, are_neighbours = side.column("id")[numbers[order]], np.diff(numbers[order]) == 1
        # The rows of one identity may change alike too, so such neighbours are compared only with each other.
        for chosen in (are_neighbours & (ids[1:] == ids[:-1]), are_neighbours & (ids[1:] != ids[:-1])):
            found += _batch_sizes(alike[chosen], later_row[chosen])
    return max(found)[1] if found else None


def _batch_sizes(alike: Floats, later_row: Ints) -> Iterator[tuple[float, int]]:
    """The sizes that fit, each after its evidence in standard errors."""
    for size in range(2, _BATCH_SIZES[-1] + 1):
        border = later_row % size == 0
        across, within = alike[border], alike[~border]
        if min(len(across), len(within)) >= _FEWEST_BATCHES - 1:
            error = max(within.std(), 1e-6) * np.sqrt(1 / len(across) + 1 / len(within))
            surety = float((within.mean() - across.mean()) / error)
            if surety > _SURE and across.mean() < _ACROSS_BORDERS * within.mean():
                yield surety, size


def _mean_row(side: Side) -> Floats:
    mean: Floats = side.unit_rows(slice(None, None, len(side) // _SAMPLE + 1)).mean(axis=0)
    return mean


def _batch_spreads(side: Side) -> list[float]:
    """For each usual batch size, the variance of the batches' means, as a multiple of what chance gives."""
    rows = side.unit_rows(slice(_SAMPLE))
    variance, spreads = float(rows.var(axis=0).sum()), []
    for size in _BATCH_SIZES:
        # Features that have collapsed to one point say nothing about batches.
        if (batches := len(rows) // size) >= _FEWEST_BATCHES and variance > 1e-9:
            means = rows[: batches * size].reshape(batches, size, -1).mean(axis=1)
            spreads.append(float(size * means.var(axis=0, ddof=1).sum()) / variance)
    return spreads


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return unit


def _score_change(one: Matrix, other: Matrix, pairing: Pairing) -> Field:
    query, gallery = pairing.rows["query"], pairing.rows["gallery"]
    step, changed, largest, scale = max(2**22 // gallery.shape[1], 1), 0, 0.0, 0.0
    for start in range(0, query.shape[1], step):
        a, b = (
            matrix.rows(query[at, start : start + step]).take(gallery[at], axis=1)
            for at, matrix in enumerate((one, other))
        )
        if np.array_equal(a, b):
            continue
        a, b = (np.nan_to_num(each.astype(np.float32), posinf=0, neginf=0) for each in (a, b))
        changed += int((a != b).any(axis=1).sum())
        largest, scale = max(largest, float(np.abs(a - b).max())), max(scale, float(np.abs(a).max()))
    if not changed:
        return Field("features", "same", "the stored scores are identical")
    if largest <= 2e-3 * scale:
        return Field(
            "features", "same", f"the stored scores are equal but for rounding (within {largest:.2g})"
        )
    return Field(
        "features",
        "different",
        f"the stored scores of {count(changed, 'query')} differ, by up to {largest:.3g}",
    )
