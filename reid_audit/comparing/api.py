"""`compare`, which the command line and Python callers share."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from reid_audit.comparing.beside_papers import claim_of, compare_papers, compare_with_paper
from reid_audit.comparing.comparison import Comparison, Entry, Pair, Seeds
from reid_audit.comparing.papers import Paper, read_paper
from reid_audit.comparing.runs import Run, Source
from reid_audit.comparing.two_runs import compare_runs
from reid_audit.errors import InputError
from reid_audit.evidence.benchmark_splits import known_name, splits_named
from reid_audit.protocol import Protocol, choose
from reid_audit.scoring.intervals import holm
from reid_audit.wording import count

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
        choose(option, ["protocol", "config", *(each.name for each in fields(Protocol))], "option", "compare")
    papers = [None if isinstance(each, Mapping) else _paper(Path(each)) for each in sources]
    titles = (
        [*map(str, names)]
        if names
        else [
            paper.name if paper else name for paper, name in zip(papers, _short_names(sources), strict=True)
        ]
    )
    unique = _numbered(titles)
    first, first_entry = _read(sources[0], papers[0], unique[0], options)
    entries, pairs, repeated = [first_entry], [], []
    # One later run is in memory at a time.
    for source, paper, name in zip(sources[1:], papers[1:], unique[1:], strict=True):
        later, entry = _read(source, paper, name, options)
        pairs.append(_pair(first, later))
        entries.append(entry)
        repeated.append(not isinstance(source, Mapping) and source in sources[: len(pairs)])
    if any(each.metric == "recall@1" for each in pairs):
        entries = [_about_places(entry, paper) for entry, paper in zip(entries, papers, strict=True)]
    methods = titles if names else [_SEED.sub("", each).strip("-_./ ") for each in titles]
    members = [(methods[0], entries[0])] + [
        (method, pair.rescored or entry if entry.kind == "run" else entry)
        for method, entry, pair, again in zip(methods[1:], entries[1:], pairs, repeated, strict=True)
        if pair.comparable is not False and not again
    ]
    return Comparison(entries, _corrected(pairs), _seeds(members))


def _paper(path: Path) -> Paper | None:
    return read_paper(path) if path.suffix.lower() == ".toml" and not path.is_dir() else None


def _read(
    source: Source, paper: Paper | None, name: str, options: Mapping[str, Any]
) -> tuple[Run | Paper, Entry]:
    if paper:
        return replace(paper, name=name), Entry(
            name, "paper", paper.source, paper.claim.metrics, paper.benchmark
        )
    run = Run(name, source, options)
    return run, run.entry()


def _pair(first: Run | Paper, later: Run | Paper) -> Pair:
    if isinstance(first, Run):
        return (
            compare_runs(first, later) if isinstance(later, Run) else compare_with_paper(first, later, False)
        )
    if isinstance(later, Run):
        return compare_with_paper(later, first, True)
    splits = splits_named(known_name(first.benchmark or "") or "")
    return compare_papers(first, later, any(split.for_places for split in splits))


def _about_places(entry: Entry, paper: Paper | None) -> Entry:
    return replace(entry, metrics=claim_of(paper, True).metrics) if paper else entry


def _corrected(pairs: list[Pair]) -> list[Pair]:
    corrected = iter(holm([each.p for each in pairs if each.p is not None]))
    return [each if each.p is None else replace(each, p=next(corrected)) for each in pairs]


def _short_names(sources: Sequence[Source]) -> list[str]:
    """Each path's last part, with as many of its folders as it takes to tell the paths apart."""
    paths = [
        (f"run {number}",) if isinstance(each, Mapping) else Path(os.path.abspath(each)).parts
        for number, each in enumerate(sources, 1)
    ]

    def shortest(path: tuple[str, ...]) -> str:
        # A folder called seed1 does not say whose seed it is.
        depth = 2 if _SEED.fullmatch(path[-1]) else 1
        while any(other != path and other[-depth:] == path[-depth:] for other in paths):
            depth += 1
        return "/".join(path[-depth:])

    return [*map(shortest, paths)]


def _numbered(names: Sequence[str]) -> list[str]:
    totals = Counter(names)
    return [
        f"{name} ({names[: at + 1].count(name)})" if totals[name] > 1 else name
        for at, name in enumerate(names)
    ]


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
