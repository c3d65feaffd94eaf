"""The table and the sentences of a comparison, which every format shares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from reid_audit.comparing.comparison import SCOPE, Comparison, Diagnosis, Entry, Pair, Seeds
from reid_audit.report.rendering.plain_text import printable
from reid_audit.support.wording import count, listing, percent, points

_BRIEF_COLUMNS = ("mAP", "rank-1", "recall@1", "recall@5")
_USUAL_COLUMNS = ("mAP", "rank-1", "rank-5", "rank-10", "recall@1", "recall@5", "recall@10")
_MOST_MOVED = 5
_VERDICTS = {True: "comparable", False: "not comparable", None: "comparability unknown"}
# Each row's figures, and its comparison with the block's first row.
Block = list[tuple[Entry, Pair | None]]


@dataclass(frozen=True)
class Cell:
    text: str
    best: bool = False
    # "*", "†" or "?", explained under the table.
    mark: str = ""


@dataclass(frozen=True)
class Table:
    header: list[str]
    # Rows are in one block if their figures may be compared.
    blocks: list[list[list[Cell]]]
    notes: list[str]

    def widths(self) -> list[int]:
        """In characters, with room for a mark and a gap."""
        rows = [[cell.text for cell in row] for block in self.blocks for row in block]
        columns = zip(self.header, *rows, strict=True)
        return [max(cell_len(printable(text)) for text in column) + 2 for column in columns]


@dataclass(frozen=True)
class Section:
    title: str
    # "pass", "warning" or "error".
    tone: str
    # A label and its sentences.
    lines: list[tuple[str, str]]


def headline(comparison: Comparison) -> str:
    verbs = {False: "cannot stand", None: "may or may not stand", True: "can stand"}
    worst = min((each.comparable for each in comparison.pairs), key=list(verbs).index)
    names = [each.later for each in comparison.pairs if each.comparable is worst]
    return f"{listing(names)} {verbs[worst]} beside {comparison.entries[0].name}."


def tone(pairs: Sequence[Pair]) -> str:
    comparable = [each.comparable for each in pairs]
    return "error" if False in comparable else "warning" if None in comparable else "pass"


def table(comparison: Comparison, width: int | None = None) -> Table:
    """With fewer ranks if it would be wider than `width` characters."""
    full = _table(comparison, _USUAL_COLUMNS)
    return full if width is None or sum(full.widths()) <= width else _table(comparison, _BRIEF_COLUMNS)


def _table(comparison: Comparison, columns: Sequence[str]) -> Table:
    entries, lead = comparison.entries, comparison.pairs[0].metric
    measured = {name for each in entries for name in each.metrics}
    quoted = [name for each in entries if each.kind == "paper" for name in each.metrics]
    usual = [name for name in columns if name in measured]
    asked = [name for each in entries for name in each.asked]
    names = list(dict.fromkeys([lead, *usual, *asked, *quoted]))
    decimals = _decimals(comparison)
    members = _blocks(comparison)
    blocks = [_rows(block, names, decimals) for block in members]
    blocks += [_seed_rows(seeds, names, decimals) for seeds in _seed_blocks(comparison.seeds, members)]
    header = ["", lead, "95% interval", *names[1:], f"Δ {lead}", "95% interval", "p"]
    filled = [at for at in range(len(header)) if any(row[at].text for block in blocks for row in block)]
    blocks = [[[row[at] for at in filled] for row in block] for block in blocks]
    marks = {cell.mark for block in blocks for row in block for cell in row}
    has_delta = header.index(f"Δ {lead}") in filled
    return Table([header[at] for at in filled], blocks, list(_notes(comparison, marks, has_delta)))


def sections(comparison: Comparison) -> Iterator[Section]:
    decimals = _decimals(comparison)
    for pair, entry in zip(comparison.pairs, comparison.entries[1:], strict=True):
        lines = [("result", text) for text in _results(pair, comparison.entries[0], entry, decimals)]
        for status in ("different", "unknown"):
            lines += [
                (status, f"{each.name}: {_stop(each.detail)}")
                for each in pair.fields
                if each.status == status
            ]
        if same := [each for each in pair.fields if each.status == "same"]:
            remarks = [each.detail for each in same if each.detail]
            lines.append(("same", " ".join([f"{', '.join(each.name for each in same)}.", *remarks])))
        lines += _diagnosis(pair.diagnosis, pair.metric) if pair.diagnosis else []
        title = f"{pair.later} against {pair.first}: {_VERDICTS[pair.comparable]}"
        yield Section(title, tone([pair]), lines)
    for entry in comparison.entries:
        if entry.repairs or entry.errors:
            lines = [
                *(("repaired", each) for each in entry.repairs),
                *(("error", each) for each in entry.errors),
            ]
            advice = (
                "Its figures are the audited ones, with repairs made. `reid-audit run` gives the remedies."
            )
            yield Section(
                f"{entry.name} has faults", "error" if entry.errors else "warning", [*lines, ("note", advice)]
            )


def _blocks(comparison: Comparison) -> list[Block]:
    first = comparison.entries[0]
    blocks: dict[object, Block] = {first.signature: [(first, None)]}
    unsure: dict[object, object] = {}
    for pair, entry in zip(comparison.pairs, comparison.entries[1:], strict=True):
        if pair.comparable is False:
            blocks[entry.name, False] = [(entry, pair)]
            continue
        head, row = (
            (pair.rescored or first, entry) if first.kind == "run" else (first, pair.rescored or entry)
        )
        key: object = head.signature
        if pair.comparable is None:
            # Two rows that might each stand beside the first may well not stand beside each other.
            basis = row.basis or (row.benchmark or "").casefold()
            key = key if unsure.setdefault((key, row.kind == "paper"), basis) == basis else (key, basis)
        blocks.setdefault(key, [(head, None)]).append((row, pair))
    return list(blocks.values())


def _seed_blocks(seeds: Sequence[Seeds], blocks: list[Block]) -> list[list[Seeds]]:
    """The means of methods share a block if their runs do."""
    block_of = {entry.name: at for at, block in reversed([*enumerate(blocks)]) for entry, _ in block}
    grouped = defaultdict(list)
    for each in seeds:
        grouped[block_of[each.runs[0]]].append(each)
    return list(grouped.values())


def _rows(block: Block, names: list[str], decimals: int) -> list[list[Cell]]:
    columns = [_figures([entry.metrics.get(name) for entry, _ in block], decimals) for name in names]
    rows = []
    for (entry, pair), (lead, *others) in zip(block, zip(*columns, strict=True), strict=True):
        bounds = entry.intervals.get(names[0])
        own = "[{}, {}]".format(*(percent(each, decimals) for each in bounds)) if bounds else ""
        mark = {False: "†", None: "?", True: ""}[pair.comparable] if pair else ""
        lead = Cell(lead.text, lead.best, "*" if pair and pair.significant else "")
        rows.append(
            [Cell(entry.name, mark=mark), lead, Cell(own), *others, *map(Cell, _test(pair, decimals))]
        )
    return rows


def _seed_rows(seeds: Sequence[Seeds], names: list[str], decimals: int) -> list[list[Cell]]:
    columns = [_figures([each.mean.get(name) for each in seeds], decimals) for name in names]
    rows = []
    for each, means in zip(seeds, zip(*columns, strict=True), strict=True):
        lead, *others = (
            Cell(mean.text and f"{mean.text} ± {percent(each.spread[name], decimals)}", mean.best)
            for name, mean in zip(names, means, strict=True)
        )
        rows.append(
            [Cell(f"{each.method}, {len(each.runs)} seeds"), lead, Cell(""), *others, *[Cell("")] * 3]
        )
    return rows


def _figures(values: list[float | None], decimals: int) -> list[Cell]:
    """Figures that print alike are best alike, and a lone figure is not the best of anything."""
    texts = ["" if value is None else percent(value, decimals) for value in values]
    given = [text for text in texts if text]
    return [Cell(text, len(given) > 1 and text == max(given, key=float)) for text in texts]


def _test(pair: Pair | None, decimals: int) -> list[str]:
    if pair is None or pair.delta is None or pair.comparable is False:
        return [""] * 3
    bounds = "[{}, {}]".format(*(points(each, decimals) for each in pair.interval)) if pair.interval else ""
    return [points(pair.delta, decimals), bounds, "" if pair.p is None else _p(pair.p)]


def _notes(comparison: Comparison, marks: set[str], has_delta: bool) -> Iterator[str]:
    first, tested = comparison.entries[0], sum(each.p is not None for each in comparison.pairs)
    runs = [each for each in comparison.entries if each.kind == "run"]
    if len(benchmarks := {each.benchmark for each in runs}) == 1 and (benchmark := benchmarks.pop()):
        yield f"Benchmark: {benchmark}."
    rescored = (
        " as scored in that block"
        if first.kind == "run"
        and any(each.rescored and each.comparable is not False for each in comparison.pairs)
        else ""
    )
    delta = f" Δ is in points from {first.name}{rescored}." if has_delta else ""
    yield f"Percentages; the best of each block is bold.{delta}"
    if runs:
        yield f"{SCOPE} They resample {listing(dict.fromkeys(each.unit for each in runs))}."
    if tested > 1:
        yield f"The p-values have Holm's correction for {tested} tests; the intervals have none."
    if comparison.seeds:
        yield "± is the standard deviation over seeds."
    legend = {
        "*": f"Differs from {first.name} at p ≤ 0.05.",
        "†": f"Not comparable with {first.name}.",
        "?": f"Whether it is comparable with {first.name} cannot be told.",
    }
    yield from (f"{mark} {text}" for mark, text in legend.items() if mark in marks)
    yield from dict.fromkeys(each.caution for each in runs if each.caution)
    if faulty := [each.name for each in runs if each.repairs or each.errors]:
        yield f"The audit repaired or found errors in {listing(faulty)}."


def _results(pair: Pair, first: Entry, later: Entry, decimals: int) -> Iterator[str]:
    run, paper = (later, first) if first.kind == "paper" else (first, later)
    if pair.rescored:
        before, after = (percent(each.metrics[pair.metric], decimals) for each in (run, pair.rescored))
        yield (
            f"Rescored under the paper's protocol, {run.name} has {pair.metric} {after} in place of {before}."
        )
    for inside, words in ((True, "Within"), (False, "Outside")):
        if names := [name for name, within in pair.within.items() if within is inside]:
            figures = listing((f"{name} {percent(paper.metrics[name], decimals)}" for name in names), 8)
            whose = f"{run.name} as rescored" if pair.rescored else run.name
            yield f"{words} the 95% interval of {whose}: the paper's {figures}."
    if pair.p is not None and pair.delta is not None:
        outcome = (
            "more than the test set's sampling explains" if pair.significant else "no significant difference"
        )
        sign = "" if pair.p < 0.001 else "= "
        yield f"{pair.metric} {points(pair.delta, decimals)}, p {sign}{_p(pair.p)}: {outcome}."


def _diagnosis(diagnosis: Diagnosis, metric: str) -> Iterator[tuple[str, str]]:
    for each in diagnosis.aspects:
        # The fields above already say how labels and protocol differ.
        if each.name in ("features", "order"):
            yield each.name, _stop(": ".join(filter(None, [each.status, each.detail])))
    if diagnosis.moved is None:
        return
    moved, total = diagnosis.moved, count(diagnosis.paired_queries, "query")
    rose = sum(each.later > each.first for each in moved)
    far = sum(abs(each.later - each.first) >= 0.01 for each in moved)
    tally = f"{len(moved):,} of {total}: {rose:,} up, {len(moved) - rose:,} down, {far:,} by a point or more"
    yield "moved", f"{tally if moved else f'none of {total}'}. Rows were paired by {diagnosis.paired_by}."
    for query in moved[:_MOST_MOVED]:
        name = f" ({query.image})" if query.image else ""
        values = f"{percent(query.first, 2)} to {percent(query.later, 2)}"
        yield "", f"row {query.rows[0]}{name}: {metric.removeprefix('m')} {values}"


def _decimals(comparison: Comparison) -> int:
    """Two, when one would hide a difference or misquote a paper."""
    quoted = [value for each in comparison.entries if each.kind == "paper" for value in each.metrics.values()]
    is_close = any(1e-9 < abs(each.delta or 0) < 0.001 for each in comparison.pairs if each.diagnosis)
    return 2 if is_close or any(abs(value - round(value, 3)) > 1e-9 for value in quoted) else 1


def _p(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _stop(text: str) -> str:
    return text if text.endswith("?") else f"{text}."
