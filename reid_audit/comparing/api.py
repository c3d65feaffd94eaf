"""`compare`, which the command line and Python callers share."""

import gc
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from reid_audit.comparing.arranging import Place, place_papers, place_runs
from reid_audit.comparing.beside_papers import compare_papers, compare_with_paper
from reid_audit.comparing.comparison import Comparison, Entry, Field, MethodTest, Pair
from reid_audit.comparing.naming import numbered, path_parts, short_names
from reid_audit.comparing.papers import Paper, is_paper, read_papers
from reid_audit.comparing.runs import Run, run_of_receipt, score_run
from reid_audit.comparing.saved_reports import is_report, read_report
from reid_audit.comparing.table import Member, cells_of
from reid_audit.comparing.two_runs import compare_runs
from reid_audit.errors import InputError
from reid_audit.locking.lock_file import OPTIONS
from reid_audit.locking.receipt_file import SUFFIX, read_receipt
from reid_audit.model.claim import Claim
from reid_audit.reading.opening import Source
from reid_audit.scoring.intervals import holm
from reid_audit.support.choices import choose
from reid_audit.support.wording import count

Result = Run | Paper
Tested = TypeVar("Tested", Pair, MethodTest)


def compare(*sources: Source, names: Sequence[str] | None = None, **options: Any) -> Comparison:
    """Set methods side by side on one or more data sets, and test each against the first.

    Each argument is an experiment, as `audit` takes it, or the path of a receipt, a JSON report or a TOML
    file of published results. `names` gives one name for each; runs that share a name are one method.
    The options, such as `protocol` or `metric`, apply to every experiment.
    Raises `InputError` if an input cannot be used.
    """
    _require_usable(sources, names, options)
    published = {
        at: read_papers(Path(each))
        for at, each in enumerate(sources)
        if not isinstance(each, Mapping) and is_paper(Path(each))
    }
    of_runs = [at for at in range(len(sources)) if at not in published]
    given = dict(enumerate(map(str, names or ())))
    papers = [paper for each in published.values() for paper in each]
    paper_methods = [
        given.get(at, paper.name) if len(each) == 1 else paper.name
        for at, each in published.items()
        for paper in each
    ]
    paths = path_parts([sources[at] for at in of_runs])
    run_methods = [given[at] for at in of_runs] if given else None
    paper_titles = [
        f"{method} on {paper.benchmark}" if paper_methods.count(method) > 1 and paper.benchmark else method
        for paper, method in zip(papers, paper_methods, strict=True)
    ]
    titles = numbered([*(run_methods or short_names(paths)), *paper_titles])
    papers = [replace(paper, name=title) for paper, title in zip(papers, titles[len(of_runs) :], strict=True)]

    quoted = Claim({name: each for paper in papers for name, each in paper.written.figures.items()}, "papers")
    runs, by_rows = _read_runs({titles[own]: sources[at] for own, at in enumerate(of_runs)}, options, quoted)
    # A run that is compared only with itself gets two rows. Among others, it would be one seed given twice.
    is_given_twice = len(paths) == 2 and paths[0] == paths[1]
    places = place_runs(runs, paths, titles[:2] if is_given_twice else run_methods)
    first_runs: dict[str, Run] = {}
    for run, place in zip(runs, places, strict=True):
        first_runs.setdefault(place.data_set, run)
    places += place_papers(papers, paper_methods, first_runs)

    arguments = [*of_runs, *(at for at, each in published.items() for _ in each)]
    results: list[Result] = [*runs, *papers]
    placed = sorted(zip(arguments, results, places, strict=True), key=lambda each: each[0])
    return _comparison([(result, place) for _, result, place in placed], by_rows)


def _require_usable(
    sources: Sequence[Source], names: Sequence[str] | None, options: Mapping[str, Any]
) -> None:
    if not all(isinstance(each, str | os.PathLike | Mapping) for each in sources):
        raise InputError("compare", "an argument is neither a path nor a mapping", "Give each on its own.")
    if len(sources) < 2 and not any(
        not isinstance(each, Mapping) and is_paper(Path(each)) for each in sources
    ):
        remedy = "Give runs, or papers' TOML files. A TOML file alone has its arithmetic checked."
        raise InputError("compare", "it needs at least two things to compare", remedy)
    if names and len(names) != len(sources):
        verb = "is" if len(names) == 1 else "are"
        cause = f"there {verb} {count(len(names), 'name')} for {count(len(sources), 'argument')}"
        raise InputError("names", cause, "Give one name for each, in their order.")
    for option in options:
        choose(option, OPTIONS, "option", "compare")


def _read_runs(
    sources: Mapping[str, Source], options: Mapping[str, Any], quoted: Claim
) -> tuple[list[Run], list[Pair]]:
    """Only the first run on each split keeps its features. The others are compared with it as they come."""
    runs, pairs, firsts = [], [], dict[str, Run]()
    for name, source in sources.items():
        run = _read_run(name, source, options, quoted)
        if (first := firsts.setdefault(run.split, run)) is not run:
            pairs.append(compare_runs(first, run, with_moves=len(sources) == 2))
            run = replace(run, rows=None)
            if len(sources) > 2:
                # Scorers refer to themselves through their caches, so only a collection frees the features.
                gc.collect()
        runs.append(run)
    return runs, pairs


def _read_run(name: str, source: Source, options: Mapping[str, Any], quoted: Claim) -> Run:
    if not isinstance(source, Mapping):
        path = Path(source)
        if path.suffix.lower() == SUFFIX and not path.is_dir():
            return run_of_receipt(name, str(path), read_receipt(path))
        if is_report(path):
            return read_report(name, path)
    return score_run(name, source, options, quoted)


def _comparison(placed: Sequence[tuple[Result, Place]], by_rows: Sequence[Pair]) -> Comparison:
    known = {(each.first, each.later): each for each in by_rows}
    has_two_runs = sum(isinstance(result, Run) for result, _ in placed) == 2

    def pair(first: Result, later: Result) -> Pair:
        if (first.name, later.name) not in known:
            known[first.name, later.name] = _pair(first, later, has_two_runs)
        return known[first.name, later.name]

    methods = {result.name: place.method for result, place in placed}
    columns = defaultdict(list)
    for result, place in placed:
        columns[place.data_set].append(result)
    entries, pairs, cells = dict[str, Entry](), dict[str, Pair](), []
    for data_set, column in columns.items():
        first, *others = results = _with_tasks(column)
        entries |= {each.name: each.entry for each in results}
        pairs |= {each.name: pair(first, each) for each in others}
        # Where a paper comes first, the table is still measured by a run.
        runs = (each for each in others if isinstance(each, Run) and pairs[each.name].comparable is not False)
        reference = first if isinstance(first, Run) else next(runs, first)
        members = [
            Member(each, methods[each.name], None if each is reference else pair(reference, each))
            for each in results
        ]
        cells += cells_of(data_set, members)
    tests = iter(_corrected([each.test for each in cells if each.test]))
    return Comparison(
        [entries[name] for name in methods],
        _corrected([pairs[name] for name in methods if name in pairs]),
        [replace(each, test=next(tests)) if each.test else each for each in cells],
        [path for result, _ in placed for path in result.files],
    )


def _with_tasks(results: Sequence[Result]) -> list[Result]:
    """A paper that does not say whether it is about places follows the others."""
    task = next((each.task for each in results if each.task), None)
    return [replace(each, task=each.task or task) if isinstance(each, Paper) else each for each in results]


def _pair(first: Result, later: Result, with_moves: bool) -> Pair:
    if first.task and later.task and first.task != later.task:
        detail = f"{first.name} is about {first.task.name} and {later.name} about {later.task.name}"
        return Pair(first.name, later.name, first.task.lead_metric, [Field("task", "different", detail)])
    if isinstance(first, Run):
        if isinstance(later, Run):
            return compare_runs(first, later, with_moves)
        return compare_with_paper(first, later, paper_first=False)
    if isinstance(later, Run):
        return compare_with_paper(later, first, paper_first=True)
    return compare_papers(first, later)


def _corrected(tests: list[Tested]) -> list[Tested]:
    corrected = iter(holm([each.p for each in tests if each.p is not None]))
    return [each if each.p is None else replace(each, p=next(corrected)) for each in tests]
