"""Which method and which data set each run and paper belongs to.

Runs on different splits form columns only if they make a table. Otherwise they share one column, and are
found not comparable. So a run that lost part of its gallery cannot pass as another data set.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import PurePath
from statistics import mode

from reid_audit.catalog.benchmarks import benchmarks_named, known_name
from reid_audit.comparing.naming import Parts, common_start, differing_parts, short_names, without_seed
from reid_audit.comparing.papers import Paper
from reid_audit.comparing.runs import Run
from reid_audit.errors import InputError
from reid_audit.support.wording import listing

_WORD = re.compile(r"[^\W_]+")
_JOINTS = "-_.= "
_REPEAT = re.compile(r"(?i)[-_. ]?(?<![a-z])(run|rep|repeat)[-_= ]?\d+$|^\d$")
# The data set's name in a path, and the rest of that path.
Cut = tuple[str, Parts]


@dataclass(frozen=True)
class Place:
    method: str
    # Blank while there is only one.
    data_set: str = ""


def place_runs(runs: Sequence[Run], paths: Sequence[Parts], names: Sequence[str] | None) -> list[Place]:
    """The paths are read in several ways, and the reading that fits the runs' splits best is taken."""
    if not runs:
        return []
    own = _without_repeats(runs, differing_parts([tuple(map(without_seed, path)) for path in paths]))
    if names or all(own):
        methods = names or short_names(own)
    else:
        methods = [without_seed(each) or "the method" for each in short_names(paths)]
    # If the paths name only data sets, the folder above them names the method.
    lone_method = PurePath(*common_start(paths)).name or "the method"
    readings = [_places(each, names, lone_method) for each in _readings(runs, own)]
    tables = [each for each in readings if _follows_splits(runs, each) and _is_table(each, bool(names))]
    if tables:
        return min(tables, key=lambda places: (_mixed(runs, places), len({each.method for each in places})))
    by_split = [Place(method, _name_of_split(run)) for run, method in zip(runs, methods, strict=True)]
    # Paths that differ only in their seeds cannot be meant for two data sets.
    if _is_table(by_split, bool(names)) and (names or len(set(by_split)) == len(set(methods))):
        return by_split
    return [Place(method) for method in methods]


def _without_repeats(runs: Sequence[Run], paths: Sequence[Parts]) -> Sequence[Parts]:
    """`base/run1` and `ours/run1` are seeds. `run1` and `run2` alone may be two methods."""
    bare = [tuple(filter(None, (_REPEAT.sub("", part) for part in path))) for path in paths]
    are_all_counted = all(after and after != before for before, after in zip(paths, bare, strict=True))
    groups = {(path, run.split) for path, run in zip(bare, runs, strict=True)}
    return differing_parts(bare) if are_all_counted and len(groups) == len(set(bare)) > 1 else paths


def _readings(runs: Sequence[Run], paths: Sequence[Parts]) -> Iterator[list[Cut]]:
    """The data set is a benchmark's name, or one folder of each path, or the words that go with the split."""
    yield [_cut_benchmark(path) for path in paths]
    depth = min(map(len, paths))
    for at in range(-depth, depth):
        yield [(path[at], (*path[:at], *path[at:][1:])) for path in paths]
    words = [set(_WORD.findall("/".join(path).casefold())) for path in paths]
    alike = defaultdict(list)
    for run, own in zip(runs, words, strict=True):
        alike[run.basis].append(own)
    others = {word for each in alike.values() for word in set.union(*each) - set.intersection(*each)}
    others |= set.intersection(*words)
    cuts = [_cut_words(path, own - others) for path, own in zip(paths, words, strict=True)]
    # Beside `ours/farm`, the folder `ours-fixed/farm` is another method and not another data set.
    if len({set(rest) <= set(path) for (_, rest), path in zip(cuts, paths, strict=True)}) == 1:
        yield cuts


def _cut_benchmark(path: Parts) -> Cut:
    """The longest benchmark's name in the path, and of those the last."""
    found: Cut = "", path
    for at, part in enumerate(path):
        for first, last in combinations_with_replacement(_WORD.finditer(part), 2):
            name = part[first.start() : last.end()]
            if len(name) >= len(found[0]) and known_name(name):
                rest = part[: first.start()].rstrip(_JOINTS) + part[last.end() :]
                found = name, (*path[:at], rest, *path[at + 1 :])
    return found


def _cut_words(path: Parts, words: set[str]) -> Cut:
    def kept(found: re.Match[str]) -> str:
        return "" if found[1].casefold() in words else found[0]

    name = "-".join(word for word in _WORD.findall("/".join(path)) if word.casefold() in words)
    rest = (re.sub(rf"[\W_]?({_WORD.pattern})", kept, part) for part in path)
    return name, tuple(filter(None, rest))


def _places(cuts: Sequence[Cut], names: Sequence[str] | None, lone_method: str) -> list[Place]:
    rests = differing_parts([tuple(part.strip(_JOINTS) for part in rest) for _, rest in cuts])
    methods = names or (short_names(rests) if all(rests) else ["/".join(each) for each in rests])
    if not any(methods):
        methods = [next(iter(cuts[0][1]), "").strip(_JOINTS) or lone_method] * len(cuts)
    # `Market-1501` and `market` are one data set.
    spellings = {_plain(name): name for name, _ in reversed(cuts)}
    return [Place(method, spellings[_plain(name)]) for method, (name, _) in zip(methods, cuts, strict=True)]


def _follows_splits(runs: Sequence[Run], places: Sequence[Place]) -> bool:
    """Each column has a split of its own. A few of its runs may stray from it.

    Two benchmarks may have the same labels, as RegDB's two directions do. Then their names must do.
    """
    columns = defaultdict(list)
    for run, place in zip(runs, places, strict=True):
        columns[place.data_set].append(run.basis)
    methods = Counter(place.data_set for place in set(places))
    are_benchmarks = all(known_name(name) and methods[name] > 1 for name in columns)
    return are_benchmarks or len({mode(bases) for bases in columns.values()}) == len(columns)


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
    folders = (
        [_plain(each) for each in PurePath(run.entry.source).parts] if not (data_set or official) else []
    )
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
