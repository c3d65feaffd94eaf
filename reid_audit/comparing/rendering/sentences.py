"""The headline and the details of a comparison, which every format shares."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from reid_audit.catalog.benchmarks import known_name
from reid_audit.comparing.comparison import Cell, Comparison, Entry, Field, MethodTest, Pair, RowDifferences
from reid_audit.errors import EXIT_PASSED
from reid_audit.support.wording import count, listing, percent, points

UNNAMED = "an unnamed data set"
_MOST_MOVED, _MOST_IN_HEADLINE = 5, 4
_VERDICTS = {True: "comparable", False: "not comparable", None: "comparability unknown"}
_TONES = {True: "pass", False: "error", None: "warning"}


@dataclass(frozen=True)
class Section:
    title: str
    # "pass", "warning" or "error".
    tone: str
    # A label and its sentences.
    lines: list[tuple[str, str]]


def headline(comparison: Comparison) -> list[str]:
    """What fails comes first, and then how the methods compare."""
    tests, sentences = _tests(comparison), []
    if wrong := [each.name for each in comparison.entries if each.kind == "paper" and each.errors]:
        sentences.append(f"The figures of {listing(wrong)} cannot all be right.")
    if apart := [each for each in comparison.pairs if each.comparable is False]:
        sentences.append("{} cannot be compared with {}.".format(*_sides(apart)))
    if not wrong and all(each.kind == "paper" for each in comparison.entries):
        results = count(len(comparison.entries), "published result")
        doubted = [each.name for each in comparison.entries if each.doubts]
        remark = f", but those of {listing(doubted)} are unlikely" if doubted else ""
        sentences.append(f"No figure is impossible in {results}{remark}.")
        if unknown := {each.benchmark for each in comparison.entries if not known_name(each.benchmark or "")}:
            names = listing(sorted(each or UNNAMED for each in unknown), joined_by="or")
            sentences.append(f"The number of queries of {names} is not known, so ranks were not held to it.")
    sentences += [_test_sentence(comparison, *each) for each in tests[:_MOST_IN_HEADLINE]]
    if len(tests) > _MOST_IN_HEADLINE:
        sentences.append(f"{count(len(tests) - _MOST_IN_HEADLINE, 'further test', 'are')} below the table.")
    if any(test.verdict in ("higher", "lower") for _, test in tests):
        sentences.append("With one run of each method, the training seed may be the cause.")
    if not tests and len(comparison.entries) == 2:
        sentences += filter(None, (_difference(comparison, each) for each in comparison.pairs))
    if not tests and (unsure := [each for each in comparison.pairs if each.comparable is None]):
        sentences.append("It is not known whether {} can be compared with {}.".format(*_sides(unsure)))
    return sentences or ["The figures on each data set can be compared."]


def _sides(pairs: list[Pair]) -> tuple[str, str]:
    firsts = dict.fromkeys(each.first for each in pairs)
    return listing(each.later for each in pairs), listing(firsts, joined_by="or")


def tone(comparison: Comparison) -> str:
    if comparison.exit_code != EXIT_PASSED:
        return "error"
    is_worse = any(test.verdict in ("worse", "lower") for _, test in _tests(comparison))
    is_unsure = any(each.comparable is None for each in comparison.pairs)
    has_faults = any(each.errors or each.doubts for each in comparison.entries)
    return "warning" if is_worse or is_unsure or has_faults else "pass"


def sections(comparison: Comparison) -> Iterator[Section]:
    if further := _tests(comparison)[_MOST_IN_HEADLINE:]:
        lines = [(str(test.verdict), _test_sentence(comparison, cell, test)) for cell, test in further]
        yield Section("Further tests", "pass", lines)
    if _may_be_seeds(comparison):
        advice = "If they are seeds, put them in folders such as seed1, or give a method's runs one `--name`."
        yield Section(
            "Rows that differ only in a number were taken for methods", "warning", [("note", advice)]
        )
    for entry in comparison.entries:
        if entry.kind == "paper" and (entry.errors or entry.doubts):
            lines = [*(("error", each) for each in entry.errors), *(("doubt", each) for each in entry.doubts)]
            yield Section(f"The arithmetic of {entry.name}", "error" if entry.errors else "warning", lines)
    for pair in comparison.pairs:
        if lines := _pair_lines(comparison, pair):
            title = f"{pair.later} against {pair.first}: {_VERDICTS[pair.comparable]}"
            yield Section(title, _TONES[pair.comparable], lines)
    if remarks := [*_remarks(comparison)]:
        yield Section("Remarks that do not decide comparability", "pass", remarks)
    for entry in comparison.entries:
        if entry.kind == "run" and (entry.repairs or entry.errors):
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


def _may_be_seeds(comparison: Comparison) -> bool:
    """As in `base-1`, `base-2`, `ours-1` and `ours-2`. The numbers could also be epochs or depths."""
    methods = {each.method for each in comparison.table if each.kind == "run"}
    families = Counter(re.sub(r"\d+", "", each) for each in methods)
    return not comparison.seeds and len(families) > 1 and min(families.values()) > 1


def decimals(comparison: Comparison) -> int:
    """Two, when one would hide a difference or a spread, or misquote a paper."""
    quoted = [value for each in comparison.entries if each.kind == "paper" for value in each.metrics.values()]
    is_close = any(1e-9 < abs(test.delta) < 0.001 for _, test in _tests(comparison))
    is_close |= any(1e-9 < each.sd.get(each.lead_metric, 0) < 0.0005 for each in comparison.table)
    return 2 if is_close or any(abs(value - round(value, 3)) > 1e-9 for value in quoted) else 1


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _p_clause(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{p_text(p)}"


def _tests(comparison: Comparison) -> list[tuple[Cell, MethodTest]]:
    return [(cell, cell.test) for cell in comparison.table if cell.test]


def _test_sentence(comparison: Comparison, cell: Cell, test: MethodTest) -> str:
    digits = decimals(comparison)
    size = f"{percent(abs(test.delta), digits)} {test.metric} points"
    if test.verdict in ("better", "worse"):
        finding = f"{cell.method} is {test.verdict} than {test.baseline} by {size}"
    elif test.verdict == "unclear":
        finding = f"{cell.method} does not differ clearly from {test.baseline}"
    else:
        finding = _scores(cell.method, test.baseline, test.delta, test.metric, digits)
    evidence = ["no paired test is possible"]
    if test.interval and test.p is not None:
        low, high = (points(each, digits) for each in test.interval)
        evidence = [f"95% interval {low} to {high}", _p_clause(test.p)]
    if test.verdict == "unclear":
        evidence.insert(0, f"{points(test.delta, digits)} {test.metric} points")
    if max(test.seeds) > 1:
        own, theirs = test.seeds[::-1]
        evidence.append(f"{own} seeds each" if own == theirs else f"{count(own, 'seed')} against {theirs}")
    if cell.comparable is None:
        evidence.append("perhaps not measured alike")
    has_several = len({each.benchmark for each in comparison.table}) > 1
    where = f"On {cell.benchmark_title or UNNAMED}, " if has_several else ""
    return f"{where}{finding} ({', '.join(evidence)})."


def _scores(later: str, first: str, delta: float, metric: str, digits: int) -> str:
    if abs(delta) < 1e-9:
        return f"{later} has the same {metric} as {first}"
    size = f"{percent(abs(delta), digits)} {metric} points"
    return f"{later} scores {size} {'higher' if delta > 0 else 'lower'} than {first}"


def _difference(comparison: Comparison, pair: Pair) -> str:
    """For a paper, or for two seeds of one method."""
    if pair.delta is None or pair.comparable is False:
        return ""
    text = _scores(pair.later, pair.first, pair.delta, pair.metric, decimals(comparison))
    text += " under the paper's protocol" if pair.rescored else ""
    if pair.p is not None:
        text += f" ({_p_clause(pair.p)})"
    if pair.metric in pair.within:
        text += f", which is {'within' if pair.within[pair.metric] else 'outside'} the run's 95% interval"
    return f"{text}."


def _pair_lines(comparison: Comparison, pair: Pair) -> list[tuple[str, str]]:
    """Among many runs, only what needs attention."""
    is_only_pair = len(comparison.entries) == 2
    lines = [("result", text) for text in _beside_paper(comparison, pair)]
    fields = [each for each in pair.fields if each.decides or not _is_among_seeds(comparison, pair)]
    for status in ("different", "unknown"):
        found = [_field_text(each) for each in fields if each.status == status]
        lines += [(status, text) for text in (found if is_only_pair else filter(None, [" ".join(found)]))]
    if is_only_pair and (same := [each for each in pair.fields if each.status == "same"]):
        remarks = [each.detail for each in same if each.detail]
        lines.append(("same", " ".join([f"{', '.join(each.name for each in same)}.", *remarks])))
    if pair.diagnosis and (is_only_pair or not _is_main_table(comparison)):
        lines += _row_lines(pair.diagnosis, pair.metric)
    return lines


def _field_text(field: Field) -> str:
    return f"{field.name}: {_stop(field.detail)}"


def _is_among_seeds(comparison: Comparison, pair: Pair) -> bool:
    return _is_main_table(comparison) and {
        comparison.entry(pair.first).kind,
        comparison.entry(pair.later).kind,
    } == {"run"}


def _remarks(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """What decides nothing is said once, and not for every seed."""
    found = defaultdict(list)
    for pair in (each for each in comparison.pairs if _is_among_seeds(comparison, each)):
        for field in (each for each in pair.fields if each.status != "same" and not each.decides):
            found[field.status, field.name].append(f"{pair.later} against {pair.first}: {_field_text(field)}")
    for (status, _), (first, *others) in found.items():
        yield status, first + (f" It is similar for {count(len(others), 'more run')}." if others else "")


def _is_main_table(comparison: Comparison) -> bool:
    """It has seeds or several data sets, so the details of single runs would bury it."""
    return bool(comparison.seeds) or len({each.benchmark for each in comparison.table}) > 1


def _beside_paper(comparison: Comparison, pair: Pair) -> Iterator[str]:
    digits = decimals(comparison)
    entries: list[Entry] = [comparison.entry(pair.first), comparison.entry(pair.later)]
    run, paper = sorted(entries, key=lambda each: each.kind == "paper")
    if pair.rescored:
        before, after = (percent(each.metrics[pair.metric], digits) for each in (run, pair.rescored))
        yield f"Under the paper's protocol, {run.name} has {pair.metric} {after} in place of {before}."
    if _is_main_table(comparison):
        return
    for inside, words in ((True, "Within"), (False, "Outside")):
        if names := [name for name, within in pair.within.items() if within is inside]:
            figures = listing((f"{name} {percent(paper.metrics[name], digits)}" for name in names), 8)
            whose = f"{run.name} as rescored" if pair.rescored else run.name
            yield f"{words} the 95% interval of {whose}: the paper's {figures}."


def _row_lines(differences: RowDifferences, metric: str) -> Iterator[tuple[str, str]]:
    for each in differences.aspects:
        # The fields above already say how labels and protocol differ.
        if each.name in ("features", "order"):
            yield each.name, _stop(": ".join(filter(None, [each.status, each.detail])))
    if differences.moved is None:
        return
    moved, total = differences.moved, count(differences.paired_queries, "query")
    rose = sum(each.later > each.first for each in moved)
    far = sum(abs(each.later - each.first) >= 0.01 for each in moved)
    tally = f"{len(moved):,} of {total}: {rose:,} up, {len(moved) - rose:,} down, {far:,} by a point or more"
    yield "moved", f"{tally if moved else f'none of {total}'}. Rows were paired by {differences.paired_by}."
    for query in moved[:_MOST_MOVED]:
        name = f" ({query.image})" if query.image else ""
        values = f"{percent(query.first, 2)} to {percent(query.later, 2)}"
        yield "", f"row {query.rows[0]}{name}: {metric.removeprefix('m')} {values}"


def _stop(text: str) -> str:
    return text if text.endswith(("?", ".")) else f"{text}."
