"""Times that do not share one clock.

Times with and without zones in one column; epoch seconds beside milliseconds; a table, file name and EXIF
tag that put one image whole hours apart; and an hour that occurs twice as daylight saving ends. Times that
all lack a zone are fine. The audit reads them as UTC, so its results never depend on the machine's zone.

Remedy: write every time in UTC, as in 2024-01-31T13:04:05Z.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import combinations

import numpy as np

from reid_audit.plugin import (
    Bools,
    Experiment,
    Finding,
    Floats,
    Images,
    Ints,
    TimeKind,
    Times,
    Unavailable,
    check,
    count,
    parse_times,
    times_in_names,
    warning,
)

HOUR = 3600
# Two clocks that mean one moment may still differ by this much.
DRIFT = 60
EPOCH_UNITS = {
    TimeKind.EPOCH_SECONDS: "seconds",
    TimeKind.EPOCH_MILLISECONDS: "milliseconds",
    TimeKind.EPOCH_FINER: "finer units",
}


@check("timezone")
def clocks(experiment: Experiment, images_if_any: Images | None) -> Iterator[Finding]:
    sources = _sources(experiment, images_if_any)
    if "the table" not in sources and len(sources) < 2:
        raise Unavailable("Supply a `time` column.")
    for message, rows in _faults(experiment, sources):
        query, gallery = experiment.by_side(np.flatnonzero(rows))
        yield warning(message, "Write every time in UTC, as in 2024-01-31T13:04:05Z.", query, gallery)


def _sources(experiment: Experiment, images: Images | None) -> dict[str, Times]:
    """The times that each source gives, for the queries and then the gallery."""
    sources = {}
    query, gallery = experiment.query.times, experiment.gallery.times
    if query is not None and gallery is not None:
        sources["the table"] = Times(
            *(np.concatenate([vars(query)[name], cells]) for name, cells in vars(gallery).items())
        )
    texts = {"EXIF": images.both.exif_time} if images else {}
    if (sources or texts) and experiment.has("image"):
        texts["the file name"] = np.concatenate(
            [times_in_names(side.table["image"]) for _, side in experiment.sides()]
        )
    return sources | {name: parse_times(cells, name) for name, cells in texts.items() if any(cells)}


def _faults(experiment: Experiment, sources: dict[str, Times]) -> Iterator[tuple[str, Bools]]:
    if table := sources.get("the table"):
        naive, fixed = table.kind == TimeKind.NAIVE, np.isin(table.kind, [TimeKind.ZONED, *EPOCH_UNITS])
        if naive.any() and fixed.any():
            message = (
                f"{count(naive.sum(), 'time', 'lack')} a zone and {fixed.sum():,} have one, "
                "so gaps between them may be hours off."
            )
            yield message, min(naive, fixed, key=np.sum)
        units = {unit: rows for kind, unit in EPOCH_UNITS.items() if (rows := table.kind == kind).any()}
        if len(units) > 1:
            mix = " and ".join(f"{rows.sum():,} in {unit}" for unit, rows in units.items())
            yield (
                f"Epoch times mix their units: {mix}. The audit read each in its own unit.",
                min(units.values(), key=np.sum),
            )
        if (fold := _zoned_fold(table) | _naive_fold(experiment, table)).any():
            yield (
                f"{count(fold.sum(), 'time', 'fall')} in the hour that repeats as daylight saving ends, "
                "so the wall clock misorders them.",
                fold,
            )
    for (one_name, one), (other_name, other) in combinations(sources.items(), 2):
        gap = _disagreement(one, other)
        # Some zones are half an hour off the hour.
        hours_apart = (
            (gap >= HOUR - DRIFT) & (gap < 26 * HOUR) & (np.abs((gap + DRIFT) % (HOUR / 2) - DRIFT) <= DRIFT)
        )
        if hours_apart.any() and 2 * hours_apart.sum() >= (gap > DRIFT).sum():
            hours = round(2 * float(np.median(gap[hours_apart])) / HOUR) / 2
            yield (
                f"For {count(hours_apart.sum(), 'image')}, {one_name} and {other_name} give times {hours:g} "
                "h apart.",
                hours_apart,
            )
            return


def _disagreement(one: Times, other: Times) -> Floats:
    """Beside a time with a zone, one without may be either its wall clock or UTC."""
    gap = one.seconds - other.seconds
    as_wall_clocks = np.where(
        one.kind == TimeKind.NAIVE,
        gap - other.offset,
        np.where(other.kind == TimeKind.NAIVE, gap + one.offset, gap),
    )
    has_clock = ~np.isin(one.kind, [TimeKind.DATE, TimeKind.ELAPSED]) & (other.kind != TimeKind.DATE)
    return np.where(has_clock, np.fmin(np.abs(gap), np.abs(as_wall_clocks)), np.nan)


def _zoned_fold(times: Times) -> Bools:
    """The offset drops by an hour during an autumn night, and the wall clock runs backwards."""
    zoned = np.flatnonzero(times.kind == TimeKind.ZONED)
    rows = zoned[np.argsort(times.seconds[zoned], kind="stable")]
    drops = np.diff(times.offset[rows]) == -HOUR
    # Cameras in two zones alternate all the time; a change of season happens once.
    lasting = drops & (
        np.count_nonzero(np.diff(times.offset[rows])) <= 2 + np.ptp(times.seconds[rows]) / 1.5e7
        if rows.size
        else False
    )
    return _steps_back(times, rows, (times.seconds + times.offset)[rows], lasting)


def _naive_fold(experiment: Experiment, times: Times) -> Bools:
    """One camera's times rise row by row, but for a step back during an autumn night."""
    sides = np.repeat([0, 1], [len(experiment.query), len(experiment.gallery)])
    streams = (experiment.codes("camera").both * 2 + sides) * (len(sides) + 1) + experiment.codes(
        "sequence"
    ).both
    naive = np.flatnonzero(times.kind == TimeKind.NAIVE)
    rows = naive[np.argsort(streams[naive], kind="stable")]
    continues = np.diff(streams[rows]) == 0
    in_time_order = (np.diff(times.seconds[rows])[continues] < 0).sum() <= max(1, 0.2 * continues.sum())
    return _steps_back(times, rows, times.seconds[rows], continues & in_time_order)


def _steps_back(times: Times, rows: Ints, wall_clock: Floats, candidates: Bools) -> Bools:
    found = np.zeros(len(times.seconds), bool)
    steps = np.diff(wall_clock)
    for at in np.flatnonzero(candidates & (steps <= 0) & (steps > -HOUR) & (wall_clock[1:] > 0)):
        moment = datetime.fromtimestamp(wall_clock[at + 1], UTC)
        # Clocks go back early on a Sunday in October or November, or in the south in March or April.
        if (
            moment.weekday() == 6
            and 1 <= moment.hour <= 3
            and moment.month in (3, 4, 10, 11)
            and (steps[at] or times.kind[rows[at]] == TimeKind.ZONED)
        ):
            found[rows[at : at + 2]] = True
    return found
