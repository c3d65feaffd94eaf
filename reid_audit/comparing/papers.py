"""Published figures, and how they were measured, from a small TOML file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reid_audit.catalog.benchmarks import benchmarks_named, known_name
from reid_audit.catalog.presets import parse_declaration
from reid_audit.comparing.arithmetic import impossible_figures, unlikely_figures
from reid_audit.comparing.comparison import Entry
from reid_audit.errors import InputError
from reid_audit.formats.text import read_toml
from reid_audit.metrics.definitions import metric_name, metric_named
from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.protocol import Protocol, parse_settings
from reid_audit.model.setting_values import MAX_RANK
from reid_audit.support.choices import choose
from reid_audit.tasks import TASKS
from reid_audit.tasks.task import Task

_TEXT_KEYS = ("name", "benchmark", "protocol")
_POST_PROCESSING = ("rerank", "rerank-with", "query-expansion", "two-stage")
_KEYS = (*_TEXT_KEYS, *_POST_PROCESSING, "runs", "metrics")
_LISTS = ("results", "result", "papers", "paper")
_NEVER_IMPLIED = {"metric", "rerank", "rerank-with", "radius", "tolerance", "loop-closure"}
_MOST_RESULTS, _MOST_RUNS = 500, 10_000
_QUOTES = 'Text goes in quotes, and so does a key with @, as in "recall@1" = 84.9.'
_EXAMPLE = (
    "Write a line [metrics], or [results.metrics] in a list, and below it the figures, as in mAP = 84.9."
)


@dataclass(frozen=True)
class Paper:
    name: str
    source: str
    written: Claim
    # As the file spells it.
    benchmark: str | None
    has_protocol: bool
    # The settings that it fixes, spelled as flags take them.
    settings: Mapping[str, str]
    # The fingerprint that came with a signature.
    split: str | None
    # None when neither its benchmark nor its protocol tells.
    task: Task | None
    # Why its figures cannot all be right.
    errors: Sequence[str]
    # It is one of several in its file.
    is_listed: bool = False

    @property
    def files(self) -> list[Path]:
        return [Path(self.source)]

    @property
    def claim(self) -> Claim:
        return self.written.renamed(self.task.metric_name) if self.task else self.written

    @property
    def entry(self) -> Entry:
        figures, doubts = self.claim.metrics, [] if self.errors else unlikely_figures(self.claim)
        return Entry(
            self.name, "paper", self.source, figures, self.benchmark, errors=self.errors, doubts=doubts
        )


def is_paper(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.is_dir()


def read_papers(path: Path) -> list[Paper]:
    """The file is one result, or lists several under [[results]]. Keys above the list hold for each."""
    shared = _plain_keys(read_toml(path, _QUOTES))
    lists = [shared.pop(key) for key in _LISTS if isinstance(shared.get(key), list)]
    if not lists:
        return [_paper(shared, path, str(path))]
    tables = [table for each in lists for table in each]
    if not tables or not all(isinstance(each, dict) for each in tables):
        raise InputError(path, "its results are not tables", "Begin each with a line [[results]].")
    if "metrics" in shared:
        raise InputError(
            path, "[metrics] belongs to no result", "Below [[results]], write [results.metrics]."
        )
    if len(tables) > _MOST_RESULTS:
        raise InputError(path, f"it has more than {_MOST_RESULTS} results", "Divide it into several files.")
    papers: list[Paper] = []
    for number, table in enumerate(tables, 1):
        own, source = shared | _plain_keys(table), f"{path}, result {number}"
        if not str(own.get("name", "")).strip():
            raise InputError(source, "it has no name", 'Write name = "Their method".')
        papers.append(_beside_earlier(replace(_paper(own, path, source), is_listed=True), papers))
    return papers


def _beside_earlier(paper: Paper, earlier: Sequence[Paper]) -> Paper:
    """One method, measured in one way, has one figure."""

    def setup(each: Paper) -> object:
        return each.name, known_name(each.benchmark or "") or each.benchmark, each.settings, each.split

    errors = [
        f"An earlier row gives {name} {other.claim.written(name, theirs.value)} for the same method and "
        f"benchmark, and this one {paper.claim.written(name, figure.value)}."
        for other in earlier
        if setup(other) == setup(paper)
        for name, figure in paper.claim.figures.items()
        if (theirs := other.claim.figures.get(name))
        and abs(figure.value - theirs.value) > max(figure.last_digit, theirs.last_digit) * 0.99
    ]
    return replace(paper, errors=[*paper.errors, *errors])


def _paper(table: Mapping[str, Any], path: Path, source: str) -> Paper:
    for key, value in table.items():
        if key in _LISTS:
            raise InputError(source, f"{key} is not a list of results", "Begin each with a line [[results]].")
        if metric_name(key):
            raise InputError(source, f"{key} stands outside [metrics]", _EXAMPLE)
        if isinstance(value, dict) and key in ("paths", "columns", "protocol", "thresholds", "claim"):
            cause = f"it has a table [{key}], as an experiment's config does and a paper does not"
            raise InputError(
                source, cause, 'Give the experiment\'s folder; in a paper, write protocol = "NAME".'
            )
        choose(key, _KEYS, "key of a paper", source)
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise InputError(source, f"{key} is {value!r}, not text", "Put it in quotes.")
    name, benchmark, protocol = (table.get(key, "").strip() or None for key in _TEXT_KEYS)
    declaration = parse_declaration(protocol, source) if protocol else Declaration()
    switches = {
        key.replace("two-stage", "ranked-lists"): table[key] for key in _POST_PROCESSING if key in table
    }
    declaration = declaration.updated(parse_settings(switches, source))
    declaration = _with_benchmark_rules(declaration, benchmark)
    stated = {name.replace("_", "-") for name in {*declaration.stated, *declaration.from_benchmark}}
    # A protocol implies the default for what it does not mention, save for what is up to each method.
    implied = set(Protocol().settings()) - _NEVER_IMPLIED if protocol else set()
    settings = {
        key: value for key, value in declaration.protocol.settings().items() if key in stated | implied
    }
    claim = _figures(table.get("metrics"), source)
    task = _task(benchmark, declaration)
    runs = table.get("runs", 1)
    if type(runs) is not int or not 1 <= runs <= _MOST_RUNS:
        raise InputError(
            source, f"runs is {runs!r}", "Give the number of runs that the figures are a mean of."
        )
    splits = benchmarks_named(known_name(benchmark or "") or "")
    errors = impossible_figures(
        claim.renamed(task.metric_name) if task else claim, splits, declaration.protocol, runs
    )
    name = name or path.stem
    return Paper(name, str(path), claim, benchmark, bool(protocol), settings, declaration.split, task, errors)


def _with_benchmark_rules(declaration: Declaration, benchmark: str | None) -> Declaration:
    """What a paper does not state is as its benchmark has it."""
    name = known_name(benchmark or "")
    for split in (each for each in benchmarks_named(name or "") if each.name == name):
        tolerance = {} if split.tolerance is None else {"tolerance": split.tolerance}
        return replace(declaration, from_benchmark={**split.rules, **tolerance})
    return declaration


def _task(benchmark: str | None, declaration: Declaration) -> Task | None:
    if named := benchmarks_named(known_name(benchmark or "") or ""):
        return TASKS[named[0].task]
    protocol = declaration.protocol
    if protocol.radius is not None or protocol.tolerance is not None:
        return TASKS["places"]
    return TASKS[protocol.task_name] if declaration.stated.keys() & {"truth", "camera_rule"} else None


def _plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", "-"): value for key, value in table.items()}


def _figures(written: object, source: str) -> Claim:
    if not isinstance(written, dict) or not written:
        raise InputError(source, "it holds no figures", _EXAMPLE)
    if misplaced := [key for key in written if key in _KEYS]:
        raise InputError(source, f"{misplaced[0]} stands below [metrics]", "Move it above that line.")
    claim = Claim.parse(written, source)
    if claim.unread:
        raise InputError(source, f"{claim.unread[0]!r} is not a metric", "Correct its name, or leave it out.")
    for name, value in claim.metrics.items():
        if not 0 <= value <= 1.000001:
            raise InputError(source, f"{name} is not between 0 and 100%", "Copy the figure again.")
        if (metric_named(name).depth or 0) > MAX_RANK:
            raise InputError(source, f"{name} is beyond rank {MAX_RANK:,}", "Leave it out.")
    return claim
