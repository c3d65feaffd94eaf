"""The table of a comparison: one cell for each method and data set, tested against the first method."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from reid_audit.catalog.benchmarks import benchmarks_named, known_name
from reid_audit.comparing.comparison import Cell, MethodTest, Pair
from reid_audit.comparing.papers import Paper
from reid_audit.comparing.runs import Run
from reid_audit.comparing.significance import difference_of
from reid_audit.tasks import TASKS


@dataclass(frozen=True)
class Member:
    result: Run | Paper
    method: str
    # Against the member that the others of its data set are measured by. None for that one.
    pair: Pair | None

    @property
    def comparable(self) -> bool | None:
        return self.pair.comparable if self.pair else True


def cells_of(data_set: str, members: Sequence[Member]) -> list[Cell]:
    """The cells of one data set."""
    reference = next(each for each in members if each.pair is None)
    names = _names(data_set, reference.result)
    groups = _seeds_together(members)
    baseline = next(group for group in groups if group[0] is reference)
    cells: list[Cell] = []
    for group in sorted(groups, key=lambda each: each is not baseline):
        cell = _cell(group, *names, (reference.result.task or TASKS["identities"]).lead_metric)
        if any((each.method, each.kind) == (cell.method, cell.kind) for each in cells):
            # A seed that was measured otherwise is kept out of its method's mean, and gets its own row.
            cell = replace(cell, method=", ".join(cell.runs))
        if cells and cell.kind == cells[0].kind == "run" and cell.comparable is not False:
            cell = replace(cell, test=_test(baseline, group, cells[0], cell))
        cells.append(cell)
    return cells


def _names(data_set: str, first: Run | Paper) -> tuple[str, str]:
    """The data set's id and title."""
    if isinstance(first, Paper):
        name = known_name(first.benchmark or "")
        titles = [
            each.full_title if each.name == name else each.title for each in benchmarks_named(name or "")
        ]
        return name or data_set, titles[0] if titles else first.benchmark or ""
    found = first.benchmark
    # Other words in the paths may tell two settings of one benchmark apart.
    if found is None or (data_set and found.official not in benchmarks_named(known_name(data_set) or "")):
        return data_set, data_set
    return found.official.name if found.id else data_set, found.title


def _seeds_together(members: Sequence[Member]) -> list[list[Member]]:
    groups: defaultdict[Hashable, dict[Hashable, Member]] = defaultdict(dict)
    for member in members:
        result = member.result
        if isinstance(result, Paper):
            groups[result.name][result.name] = member
            continue
        basis = result.basis if member.comparable is False else None
        # A run that is given twice is one seed.
        groups[member.method, basis].setdefault(_identity(result), member)
    return [list(group.values()) for group in groups.values()]


def _identity(run: Run) -> Hashable:
    return tuple(path.resolve() for path in run.files) or run.name


def _cell(group: Sequence[Member], benchmark: str, title: str, lead_metric: str) -> Cell:
    first, entries = group[0], [each.result.entry for each in group]
    figures = {
        name: [each.metrics[name] for each in entries]
        for name in entries[0].metrics
        if all(name in each.metrics for each in entries)
    }
    standings = [each.comparable for each in group]
    rescored = [each for each in first.pair.fields if each.status == "different"] if first.pair else []
    return Cell(
        first.method,
        benchmark,
        title,
        "paper" if isinstance(first.result, Paper) else "run",
        [each.name for each in entries],
        {name: fmean(values) for name, values in figures.items()},
        {name: stdev(values) for name, values in figures.items() if len(values) > 1},
        lead_metric,
        comparable=None if None in standings else standings[0],
        other_protocol=first.comparable is not False and any(each.name != "metric" for each in rescored),
    )


def _test(baseline: Sequence[Member], group: Sequence[Member], first: Cell, later: Cell) -> MethodTest:
    metric = first.lead_metric
    delta = later.metrics[metric] - first.metrics[metric]
    theirs, own = _distinct_runs(baseline), _distinct_runs(group)
    untested = MethodTest(first.method, metric, delta, (len(theirs), len(own)))
    if (test := difference_of(theirs, own)) is None:
        return untested
    return replace(untested, delta=test.delta, interval=test.interval, p=test.p, p_uncorrected=test.p)


def _distinct_runs(group: Sequence[Member]) -> list[Run]:
    """Runs that agree in every figure are taken for copies, which show nothing about seeds."""
    runs = [each.result for each in group if isinstance(each.result, Run)]
    return list({tuple(run.entry.metrics.values()): run for run in runs}.values())
