"""`compare`, which the command line and Python callers share."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path, PurePosixPath
from statistics import fmean, stdev
from typing import Any

from reid_audit.comparing.beside_papers import compare_papers, compare_with_paper
from reid_audit.comparing.comparison import Comparison, Entry, Field, Pair, Seeds
from reid_audit.comparing.papers import Paper, read_paper
from reid_audit.comparing.runs import Run, Source
from reid_audit.comparing.two_runs import compare_runs
from reid_audit.errors import InputError
from reid_audit.model.protocol import Protocol
from reid_audit.scoring.intervals import holm
from reid_audit.support.choices import choose
from reid_audit.support.wording import count
from reid_audit.tasks import TASKS

_SEED = re.compile(r"(?i)[-_./ ]?(?<![a-z])seed[-_= ]?\d+")


def compare(*sources: Source, names: Sequence[str] | None = None, **options: Any) -> Comparison:
    """Compare each later argument with the first.

    Each is an experiment, as `audit` takes it, or the path of a paper's TOML file. `names` gives one name
    for each; runs that share a name are seeds of one method. The options, such as `protocol` or `metric`,
    apply to every run. Raises `InputError` if an input cannot be used.
    """
    if len(sources) < 2:
        raise InputError(
            "compare", "it needs at least two things to compare", "Give runs, or papers' TOML files."
        )
    if not all(isinstance(each, str | os.PathLike | Mapping) for each in sources):
        raise InputError("compare", "an argument is neither a path nor a mapping", "Give each on its own.")
    if names and len(names) != len(sources):
        cause = (
            f"there {'is' if len(names) == 1 else 'are'} {count(len(names), 'name')} for {len(sources)} "
            "arguments"
        )
        raise InputError("names", cause, "Give one name for each, in their order.")
    for option in options:
        choose(
            option,
            ["protocol", "config", "columns", "encoding", *(each.name for each in fields(Protocol))],
            "option",
            "compare",
        )
    papers = [None if isinstance(each, Mapping) else _paper(Path(each)) for each in sources]
    titles = (
        [*map(str, names)]
        if names
        else [
            paper.name if paper else name for paper, name in zip(papers, _short_names(sources), strict=True)
        ]
    )
    unique = _numbered(titles)

    def read(at: int) -> Run | Paper:
        paper = papers[at]
        return replace(paper, name=unique[at]) if paper else Run(unique[at], sources[at], options)

    # A paper that does not say whether it is about places follows the others, so it waits for them.
    waits = [paper is not None and paper.task is None for paper in papers]
    first, found = read(0), {}
    # One later run is in memory at a time.
    for at in sorted(range(1, len(sources)), key=waits.__getitem__):
        later = _following(read(at), first)
        first = _following(first, later)
        found[at] = _pair(first, later), later.entry()
    pairs = [found[at][0] for at in sorted(found)]
    entries = [first.entry(), *(found[at][1] for at in sorted(found))]
    methods = titles if names else [_without_seed(each) for each in titles]
    # A folder that is given twice is one seed.
    places = [at if isinstance(each, Mapping) else os.path.realpath(each) for at, each in enumerate(sources)]
    members = [(methods[0], entries[0])] + [
        (methods[at], pair.rescored or entries[at] if entries[at].kind == "run" else entries[at])
        for at, pair in enumerate(pairs, 1)
        if pair.comparable is not False and places[at] not in places[:at]
    ]
    return Comparison(entries, _corrected(pairs), _seeds(members))


def _paper(path: Path) -> Paper | None:
    return read_paper(path) if path.suffix.lower() == ".toml" and not path.is_dir() else None


def _following(one: Run | Paper, other: Run | Paper) -> Run | Paper:
    if isinstance(one, Paper) and one.task is None:
        return replace(one, task=other.task)
    return one


def _pair(first: Run | Paper, later: Run | Paper) -> Pair:
    if first.task != later.task:
        places, identities = (first, later) if first.task is TASKS["places"] else (later, first)
        kinds = Field(
            "task", "different", f"{places.name} is about places and {identities.name} about identities"
        )
        return Pair(first.name, later.name, (first.task or TASKS["identities"]).lead_metric, [kinds])
    if isinstance(first, Paper):
        return (
            compare_papers(first, later)
            if isinstance(later, Paper)
            else compare_with_paper(later, first, True)
        )
    return compare_with_paper(first, later, False) if isinstance(later, Paper) else compare_runs(first, later)


def _corrected(pairs: list[Pair]) -> list[Pair]:
    corrected = iter(holm([each.p for each in pairs if each.p is not None]))
    return [each if each.p is None else replace(each, p=next(corrected)) for each in pairs]


def _short_names(sources: Sequence[Source]) -> list[str]:
    """Each path's last part, with as many of its folders as it takes to tell the paths apart."""
    paths = [
        (f"run {number}",) if isinstance(each, Mapping) else Path(os.path.abspath(each)).parts
        for number, each in enumerate(sources, 1)
    ]

    def ending(path: tuple[str, ...], depth: int) -> str:
        return PurePosixPath(*path[-depth:]).as_posix()

    def shortest(path: tuple[str, ...]) -> str:
        # A folder called seed1 does not say whose seed it is.
        depth = 2 if _SEED.fullmatch(path[-1]) else 1
        # Only paths that differ in nothing but their seeds may get names that do.
        while any(
            spell(ending(other, 0)) != spell(ending(path, 0))
            and spell(ending(other, depth)) == spell(ending(path, depth))
            for other in paths
            for spell in (str, _without_seed)
        ):
            depth += 1
        return ending(path, depth)

    return [*map(shortest, paths)]


def _without_seed(name: str) -> str:
    return _SEED.sub("", name).strip("-_./ ")


def _numbered(names: Sequence[str]) -> list[str]:
    """No two are alike, even if a name already ends in a number in brackets."""
    totals = Counter(names)
    numbered = [
        f"{name} ({names[: at + 1].count(name)})" if totals[name] > 1 else name
        for at, name in enumerate(names)
    ]
    return numbered if len(totals) == len(names) else _numbered(numbered)


def _seeds(members: Sequence[tuple[str, Entry]]) -> list[Seeds]:
    by_method = defaultdict(list)
    for method, entry in members:
        if entry.kind != "paper":
            by_method[method or "the method", entry.signature].append(entry)
    seeds = []
    for (method, _), runs in by_method.items():
        if len(runs) > 1:
            shared = [name for name in runs[0].metrics if all(name in each.metrics for each in runs)]
            mean, spread = (
                {name: summary([each.metrics[name] for each in runs]) for name in shared}
                for summary in (fmean, stdev)
            )
            seeds.append(Seeds(method, [each.name for each in runs], mean, spread))
    return seeds
