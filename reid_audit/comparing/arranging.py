"""Which method and which data set each run and paper belongs to.

Runs on different splits form columns only if they make a table. Otherwise they share one column, and are
found not comparable. So a run that lost part of its gallery cannot pass as another data set.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reid_audit.catalog.benchmarks import benchmarks_named, known_name
from reid_audit.comparing.naming import Parts, short_names, without_seed
from reid_audit.comparing.papers import Paper
from reid_audit.comparing.runs import Run
from reid_audit.errors import InputError
from reid_audit.support.wording import listing

_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Place:
    method: str
    # Blank while there is only one.
    data_set: str = ""


def place_runs(runs: Sequence[Run], paths: Sequence[Parts], names: Sequence[str] | None) -> list[Place]:
    methods = names or [without_seed(each) or "the method" for each in short_names(paths)]
    paths = _differing_parts(paths)
    words = _words_of_splits(runs, paths)
    known = [_naming_benchmarks(path, own) for path, own in zip(paths, words, strict=True)]
    arrangements = [_by_words(paths, known, names), _by_words(paths, words, names)]
    arrangements.append(
        [Place(method, _name_of_split(run)) for run, method in zip(runs, methods, strict=True)]
    )
    tables = [each for each in arrangements if _is_table(each, is_named=bool(names))]
    if not tables:
        return [Place(method) for method in methods]
    # The best has the fewest runs that were measured otherwise than the rest of their column.
    return min(tables, key=lambda places: _mixed(runs, places))


def _differing_parts(paths: Sequence[Parts]) -> list[Parts]:
    """Without seeds, and without the folders that all paths have."""
    shared = set.intersection(*map(set, paths)) if paths else set()
    return [
        tuple(filter(None, (without_seed(part) for part in path if part not in shared))) for path in paths
    ]


def _words_of_splits(runs: Sequence[Run], paths: Sequence[Parts]) -> list[list[str]]:
    """A word can name a data set if runs that were measured alike all have it or all lack it."""
    words = [_WORD.findall("/".join(path).casefold()) for path in paths]
    alike = defaultdict(list)
    for run, own in zip(runs, words, strict=True):
        alike[run.basis].append(set(own))
    others = {word for each in alike.values() for word in set.union(*each) - set.intersection(*each)}
    others |= set.intersection(*map(set, words)) if words else set()
    return [[word for word in own if word not in others] for own in words]


def _naming_benchmarks(path: Parts, words: list[str]) -> list[str]:
    for part in path:
        own = [word for word in _WORD.findall(part.casefold()) if word in words]
        if known_name("".join(own)):
            return own
    return [word for word in words if known_name(word)]


def _by_words(paths: Sequence[Parts], words: Sequence[list[str]], names: Sequence[str] | None) -> list[Place]:
    rest = [_without_words(path, own) for path, own in zip(paths, words, strict=True)]
    methods = names or (short_names(rest) if all(rest) else ["/".join(each) for each in rest])
    if not any(methods):
        methods = ["the method"] * len(methods)
    return [Place(method, "-".join(own)) for method, own in zip(methods, words, strict=True)]


def _without_words(path: Parts, words: list[str]) -> Parts:
    def kept(found: re.Match[str]) -> str:
        return "" if found[1].casefold() in words else found[0]

    parts = (re.sub(rf"[\W_]?({_WORD.pattern})", kept, part).strip("-_. ") for part in path)
    return tuple(filter(None, parts))


def _name_of_split(run: Run) -> str:
    """A near miss stays with the benchmark that it nearly is."""
    return run.benchmark.official.name if run.benchmark else f"split {run.split[:6]}"


def _is_table(places: Sequence[Place], is_named: bool) -> bool:
    columns = defaultdict(set)
    for place in places:
        columns[place.data_set].add(place.method)
    if len(columns) < 2 or not all(place.method and place.data_set for place in places):
        return False
    shares_method = {
        name: any(methods & columns[other] for other in columns if other != name)
        for name, methods in columns.items()
    }
    has_rivals = any(len(methods) > 1 for methods in columns.values())
    for name, methods in columns.items():
        # `clean` and `flawed` are two runs. `market` and `duke` are two data sets.
        is_told_apart = len(methods) > 1 if name.startswith("split ") else has_rivals or is_named
        if not (known_name(name) or (shares_method[name] and is_told_apart)):
            return False
    return has_rivals or any(shares_method.values())


def _mixed(runs: Sequence[Run], places: Sequence[Place]) -> int:
    columns = {(place.data_set, run.basis) for run, place in zip(runs, places, strict=True)}
    return len(columns) - len({place.data_set for place in places})


def place_papers(papers: Sequence[Paper], methods: Sequence[str], runs: dict[str, Run]) -> list[Place]:
    """`runs` has the first run on each data set. A paper on none of them may get its own column."""
    names = [_plain(paper.benchmark) for paper in papers]
    has_several = len(runs) > 1 or (
        len(set(names) - {""}) > 1
        and (len(set(methods)) < len(methods) or any(each.is_listed for each in papers))
    )
    if not has_several:
        return [Place(method) for method in methods]
    places = []
    for paper, method, name in zip(papers, methods, names, strict=True):
        fits = {data_set: _fit(paper, data_set, run) for data_set, run in runs.items()}
        best = [data_set for data_set, fit in fits.items() if fit == max(fits.values()) > 0]
        if len(best) > 1 or not (best or name):
            choices = listing(best or filter(None, dict.fromkeys([*runs, *names])), joined_by="or")
            cause = f"it is not clear which data set {method} is on"
            raise InputError(paper.source, cause, f'Write benchmark = "NAME", with {choices}.')
        places.append(Place(method, best[0] if best else name))
    return places


def _fit(paper: Paper, data_set: str, run: Run) -> int:
    """Each sign that the paper is on this data set outweighs those before it."""
    name = _plain(paper.benchmark)
    official = run.benchmark.official if run.benchmark else None
    # A lone data set has no name yet, but a folder of its run may give one.
    folders = [_plain(each) for each in Path(run.entry.source).parts] if not (data_set or official) else []
    signs = [
        bool(name) and name in folders,
        official in benchmarks_named(name),
        official is not None and official.name == name,
        bool(name) and name == _plain(data_set),
        paper.split == run.split,
    ]
    return sum(sign << strength for strength, sign in enumerate(signs))


def _plain(benchmark: str | None) -> str:
    return known_name(benchmark or "") or "-".join(_WORD.findall((benchmark or "").casefold()))
