"""The table as rows of text, which every format shares: methods down, data sets across."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from reid_audit.comparing.comparison import SCOPE, Cell, Comparison
from reid_audit.comparing.rendering.sentences import UNNAMED, decimals, p_text
from reid_audit.locking.receipt import LIMIT_OF_PROOF
from reid_audit.report.rendering.plain_text import printable
from reid_audit.support.wording import listing, percent, points

_BRIEF_METRICS = ("mAP", "rank-1", "recall@1", "recall@5")
_USUAL_METRICS = ("mAP", "rank-1", "rank-5", "rank-10", "recall@1", "recall@5", "recall@10")
_LEGEND = {
    "*": "Differs from the first method at p ≤ 0.05.",
    "†": "Not comparable with the first method.",
    "‡": "Measured under another protocol than the first method.",
    "?": "Whether it is comparable with the first method cannot be told.",
}
# A row's block, and its method.
Row = tuple[str, str]
_BLOCKS = ("run", "rescored", "paper")


@dataclass(frozen=True)
class Text:
    text: str = ""
    best: bool = False
    # Keys of the legend.
    mark: str = ""


@dataclass(frozen=True)
class Column:
    data_set: str
    title: str
    texts: dict[Row, Text]

    @property
    def width(self) -> int:
        """In characters, with room for a mark and a gap."""
        return max(cell_len(text) for text in (self.title, *(each.text for each in self.texts.values()))) + 3


@dataclass(frozen=True)
class Grid:
    columns: list[Column]

    @property
    def data_sets(self) -> list[tuple[str, int]]:
        """Each title, and how many columns it spans. Empty if the table has only one data set."""
        titles = [each.data_set for each in self.columns]
        return [(title, titles.count(title)) for title in dict.fromkeys(titles) if title]

    @property
    def blocks(self) -> list[list[list[Text]]]:
        """The runs, and then the published results. Each row begins with its method."""
        rows = dict.fromkeys(row for column in self.columns for row in column.texts)
        blocks = [
            [
                [Text(row[1]), *(each.texts.get(row, Text()) for each in self.columns)]
                for row in rows
                if row[0] == block
            ]
            for block in _BLOCKS
        ]
        return [each for each in blocks if each]

    @property
    def widths(self) -> list[int]:
        names = [cell_len(printable(row[0].text)) for block in self.blocks for row in block]
        return [max(names, default=0) + 1, *(each.width for each in self.columns)]


def grids(comparison: Comparison, width: int = 10_000) -> list[Grid]:
    """If one grid would be wider than `width` characters it has fewer ranks, and then it is cut in parts."""
    data_sets = defaultdict(list)
    for cell in comparison.table:
        data_sets[cell.benchmark].append(cell)
    if len(data_sets) == 1:
        full, brief = (Grid(_in_detail(comparison, each)) for each in (_USUAL_METRICS, _BRIEF_METRICS))
        return [full if sum(full.widths) <= width else brief]
    digits, parts = decimals(comparison), [Grid([])]
    for cells in data_sets.values():
        rows: dict[Row, Cell] = {(cell.kind, cell.method): cell for cell in cells}
        names = _metric_names(cells, [*_BRIEF_METRICS, *_asked(comparison)], with_quoted=False)
        columns = [
            Column(cells[0].benchmark_title or UNNAMED, name, _figures(rows, name, digits)) for name in names
        ]
        if parts[-1].columns and sum(Grid(parts[-1].columns + columns).widths) > width:
            parts.append(Grid([]))
        parts[-1].columns.extend(columns)
    return parts


def notes(comparison: Comparison) -> Iterator[str]:
    cells, runs = comparison.table, [each for each in comparison.entries if each.kind == "run"]
    tests = [each.test for each in cells if each.test and each.test.p is not None]
    is_one = len({each.benchmark for each in cells}) == 1
    if is_one and cells[0].benchmark_title:
        yield f"Benchmark: {cells[0].benchmark_title}."
    has_delta = is_one and any(each.test for each in cells)
    yield "Percentages; the best is bold." + (f" Δ is in points from {cells[0].method}." if has_delta else "")
    if seeds := sorted({len(each.runs) for each in comparison.seeds}):
        yield f"± is the standard deviation over {listing(seeds, joined_by='or')} seeds."
    if any(
        each.test.seeds != (len(_baseline(cells, each).runs), len(each.runs)) for each in cells if each.test
    ):
        yield "Seeds that agree in every figure count as one in the tests."
    if trials := sorted({each.trials for each in runs} - {1}):
        yield f"A run with trials is the mean of its {listing(trials, joined_by='or')} trials."
    units = listing(dict.fromkeys(each.unit for each in runs if each.unit))
    if any(max(each.seeds) > 1 for each in tests):
        yield f"Tests count both the spread of the seeds and the sampling of the test set's {units}."
    if units and any(each.kind == "run" and not each.sd for each in cells):
        yield f"{SCOPE} They resample {units}."
    if len(tests) > 1:
        yield f"The p-values have Holm's correction for {len(tests)} tests; the intervals have none."
    marks = {text.mark for grid in grids(comparison) for each in grid.columns for text in each.texts.values()}
    yield from (f"{mark} {text}" for mark, text in _LEGEND.items() if mark in marks)
    yield from dict.fromkeys(each.caution for each in runs if each.caution)
    if stored := sorted({f"{each.stored_as}s" for each in runs if each.stored_as}):
        yield f"The figures from {listing(stored)} were not scored again, so protocol flags do not apply."
    if any(each.stored_as == "receipt" for each in runs):
        yield LIMIT_OF_PROOF
    if faulty := [each.name for each in comparison.entries if each.repairs or each.errors]:
        yield f"The audit repaired or found errors in {listing(faulty)}."


def _baseline(cells: Sequence[Cell], cell: Cell) -> Cell:
    return next(each for each in cells if each.benchmark == cell.benchmark)


def _in_detail(comparison: Comparison, usual: Sequence[str]) -> list[Column]:
    """With one data set there is room for intervals, tests, and the runs rescored for papers."""
    cells, digits = comparison.table, decimals(comparison)
    rows: dict[Row, Cell] = {(cell.kind, cell.method): cell for cell in cells}
    entries = {row: comparison.entry(cell.runs[0]) for row, cell in rows.items() if not cell.sd}
    rescored = {
        each.rescored.metrics[each.metric]: each.rescored
        for each in reversed(comparison.pairs)
        if each.rescored
    }
    for entry in reversed(rescored.values()):
        row = "rescored", entry.name
        rows[row] = replace(cells[0], metrics=entry.metrics, sd={}, other_protocol=True)
        entries[row] = entry
    lead, *others = _metric_names(cells, [*usual, *_asked(comparison)], with_quoted=True)
    bounds = {row: each.intervals[lead] for row, each in entries.items() if lead in each.intervals}
    tests = {row: cell.test for row, cell in rows.items() if cell.test}
    own = {row: f"[{percent(low, digits)}, {percent(high, digits)}]" for row, (low, high) in bounds.items()}
    deltas = {row: points(test.delta, digits) for row, test in tests.items()}
    ranges = {
        row: "[{}, {}]".format(*(points(each, digits) for each in test.interval))
        for row, test in tests.items()
        if test.interval
    }
    p_values = {row: p_text(test.p) for row, test in tests.items() if test.p is not None}
    columns = [
        Column("", lead, _figures(rows, lead, digits)),
        _plain("95% interval", own),
        *(Column("", name, _figures(rows, name, digits)) for name in others),
        _plain(f"Δ {lead}", deltas),
        _plain("95% interval", ranges),
        _plain("p", p_values),
    ]
    return [each for each in columns if each.texts]


def _plain(title: str, texts: dict[Row, str]) -> Column:
    return Column("", title, {row: Text(text) for row, text in texts.items()})


def _asked(comparison: Comparison) -> list[str]:
    return [name for each in comparison.entries for name in each.asked]


def _metric_names(cells: Sequence[Cell], usual: Sequence[str], with_quoted: bool) -> list[str]:
    names = [name for name in (cells[0].lead_metric, *usual) if any(name in each.metrics for each in cells)]
    for cell in cells:
        # No row stays empty.
        if (with_quoted and cell.kind == "paper") or not set(names) & set(cell.metrics):
            names += cell.metrics
    return list(dict.fromkeys(names))


def _figures(rows: dict[Row, Cell], name: str, digits: int) -> dict[Row, Text]:
    """Figures that print alike are best alike. None is, if a figure that may be comparable is higher."""
    means = {row: percent(cell.metrics[name], digits) for row, cell in rows.items() if name in cell.metrics}
    rivals = [mean for row, mean in means.items() if _mark(rows[row]) in ("", "?")]
    texts = {}
    for row, cell in rows.items():
        if row not in means:
            texts[row] = Text()
            continue
        is_best = not _mark(cell) and len(rivals) > 1 and means[row] == max(rivals, key=float)
        differs = cell.test is not None and cell.test.significant and cell.test.metric == name
        spread = f" ± {percent(cell.sd[name], digits)}" if cell.sd else ""
        texts[row] = Text(means[row] + spread, is_best, _mark(cell) or ("*" if differs else ""))
    return texts


def _mark(cell: Cell) -> str:
    if cell.comparable is False:
        return "†"
    if cell.other_protocol:
        return "‡"
    return "?" if cell.comparable is None else ""
