"""A receipt as a file: JSON, compressed with gzip. docs/reference/locking.md describes the format."""

import gzip
import io
import zlib
from collections.abc import Sized
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field

from reid_audit.catalog.benchmarks import BENCHMARKS
from reid_audit.catalog.recognition import Recognition
from reid_audit.errors import InputError
from reid_audit.formats.text import read_bytes
from reid_audit.locking.ranks import Ranks, is_small
from reid_audit.locking.receipt import Receipt
from reid_audit.locking.stored import Stored, validated
from reid_audit.metrics.definitions import is_pooled
from reid_audit.metrics.ranking import Ranking
from reid_audit.model.protocol import Protocol
from reid_audit.model.signature import parse_signature
from reid_audit.model.trials import joint_split
from reid_audit.tasks import TASKS
from reid_audit.tasks.truth import Groups

SUFFIX = ".receipt"
MAX_MEGABYTES = 64
_MOST_STEPS = 200_000_000
_REMEDY = "Restore it from version control, or write it again with `reid-audit lock`."

T = TypeVar("T")
# Without fail_fast, a list of a million wrong values would give a million errors.
_List = Annotated[list[T], Field(fail_fast=True)]
_Count = Annotated[int, Field(ge=0, lt=2**26)]
_Share = Annotated[float, Field(ge=-1e-6, le=1 + 1e-6)]


class _Trial(Stored):
    split: str
    unit: str
    images: int | None
    # One value for each query.
    matches: _List[_Count]
    length: _List[_Count]
    weights: _List[_Share]
    groups: _List[_Count]
    keys: dict[Literal["name", "labels"], _List[Annotated[int, Field(ge=0, lt=2**32)]]]
    # One value for each run of equal scores that holds a match.
    query: _List[_Count]
    before: _List[_Count]
    size: _List[_Count]
    hits: _List[_Count]
    stored_values: dict[str, _List[_Share]]
    stored_weights: dict[str, _List[_Share]]
    stored_figures: dict[str, _Share]


class _Benchmark(Stored):
    name: str
    fit: Literal["exact", "near-miss", "swapped"]
    by: Literal["hash", "counts"]
    difference: str
    scored_junk: int


class _Receipt(Stored):
    format: Literal[1]
    signature: str
    idle_settings: _List[str]
    benchmark: _Benchmark | None
    metrics: Annotated[_List[str], Field(min_length=1, max_length=1000)]
    trials: Annotated[_List[_Trial], Field(min_length=1, max_length=1000)]


def receipt_json(receipt: Receipt) -> bytes:
    stored = _Receipt(
        format=1,
        signature=receipt.signature,
        idle_settings=sorted(receipt.idle_settings),
        benchmark=_stored_benchmark(receipt.benchmark) if receipt.benchmark else None,
        metrics=list(receipt.trials[0].metric_names),
        trials=[_stored_trial(each) for each in receipt.trials],
    )
    return stored.model_dump_json(by_alias=True).encode()


def _stored_benchmark(found: Recognition) -> _Benchmark:
    return _Benchmark(
        name=found.official.name,
        fit=found.fit,
        by=found.by,
        difference=found.difference,
        scored_junk=found.scored_junk,
    )


def _stored_trial(ranks: Ranks) -> _Trial:
    ranking = ranks.ranking
    return _Trial(
        split=ranks.split,
        unit=ranks.groups.unit,
        images=ranks.images,
        matches=ranking.matches.tolist(),
        length=ranking.length.tolist(),
        weights=ranks.weights.tolist(),
        groups=ranks.groups.codes.tolist(),
        keys={kind: ranks.keys[kind].tolist() for kind in ("name", "labels") if kind in ranks.keys},
        query=ranking.query.tolist(),
        before=ranking.before.tolist(),
        size=ranking.size.tolist(),
        hits=ranking.hits.tolist(),
        stored_values={name: each.tolist() for name, each in ranks.stored_values.items()},
        stored_weights={name: each.tolist() for name, each in ranks.stored_weights.items()},
        stored_figures=dict(ranks.stored_figures),
    )


def packed(content: bytes) -> bytes:
    # Without a time in it, the same receipt gives the same bytes.
    return gzip.compress(content, compresslevel=6, mtime=0)


def unpacked(path: Path) -> bytes:
    """It stops just past the limit, at which `parse_receipt` refuses."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(read_bytes(path, MAX_MEGABYTES))) as file:
            return file.read(MAX_MEGABYTES * 2**20 + 1)
    except (OSError, EOFError, zlib.error) as problem:
        raise InputError(path, f"it is damaged, or is no receipt ({problem})", _REMEDY) from problem


def read_receipt(path: Path) -> Receipt:
    return parse_receipt(unpacked(path), path)


def parse_receipt(content: bytes, path: Path) -> Receipt:
    if len(content) > MAX_MEGABYTES * 2**20:
        raise InputError(path, f"it unpacks to more than the limit of {MAX_MEGABYTES} MB", _REMEDY)
    stored = validated(_Receipt, content, path, _REMEDY)
    settings, split = parse_signature(stored.signature, str(path))
    protocol = Protocol(**settings)
    try:
        trials = [_ranks(each, stored.metrics, protocol.ap) for each in stored.trials]
        _require(sum(map(_steps, trials)) <= _MOST_STEPS, "it has too many metrics and ranks together")
        _require(split == joint_split(each.split for each in trials), "its signature names another split")
        _require(TASKS[protocol.task_name].lead_metric in stored.metrics, "it lacks the leading metric")
    except ValueError as problem:
        raise InputError(path, f"it is damaged ({problem})", _REMEDY) from problem
    return Receipt(stored.signature, set(stored.idle_settings), _recognition(stored.benchmark), trials)


def _steps(ranks: Ranks) -> int:
    """About how many values are computed for its figures. A small file can ask for very many."""
    ranking = ranks.ranking
    each_metric = len(ranking.matches) + len(ranking.size) + (ranking.before + ranking.size).max(initial=0)
    return int(len(ranks.metric_names) * each_metric + ranking.size.sum() // 10)


def _recognition(stored: _Benchmark | None) -> Recognition | None:
    for official in BENCHMARKS:
        if stored is not None and official.name == stored.name:
            return Recognition(official, stored.fit, stored.by, stored.difference, stored.scored_junk)
    return None


def _ranks(stored: _Trial, metrics: list[str], ap: str) -> Ranks:
    all_weights = [stored.weights, *stored.stored_weights.values()]
    of_queries: list[Sized] = [
        stored.length,
        stored.groups,
        *stored.keys.values(),
        *stored.stored_values.values(),
    ]
    lengths = {len(each) for each in (stored.matches, *of_queries, *all_weights)}
    _require(len(lengths) == 1, "its lists differ in length")
    _require(all(any(each) and min(each) >= 0 for each in all_weights), "it scores no query")
    pooled = {name for name in metrics if is_pooled(name)}
    _require(pooled == stored.stored_figures.keys(), "its stored figures do not fit its metrics")
    return Ranks(
        stored.split,
        metrics,
        _ranking(stored),
        ap,
        np.array(stored.weights),
        Groups(np.array(stored.groups), stored.unit),
        {kind: np.array(each) for kind, each in stored.keys.items()},
        stored.images,
        {name: np.array(each) for name, each in stored.stored_values.items()},
        {name: np.array(each) for name, each in stored.stored_weights.items()},
        stored.stored_figures,
    )


def _ranking(stored: _Trial) -> Ranking:
    columns = stored.query, stored.before, stored.size, stored.hits
    _require(len({len(each) for each in columns}) == 1, "its lists differ in length")
    query, before, size, hits = (np.array(each, np.int64) for each in columns)
    matches, length = np.array(stored.matches), np.array(stored.length)
    _require(bool((np.diff(query, append=len(matches) - 1) >= 0).all()), "its queries are out of order")
    edges = np.searchsorted(query, np.arange(len(matches) + 1))
    ranking = Ranking(edges, before, size, hits, np.zeros_like(query), query < 0, matches, length)
    _require(is_small(ranking), "its ranks are beyond the limits")
    follows = (before[1:] >= (before + size)[:-1]) | (np.diff(query) > 0)
    is_possible = (
        follows.all() and ((hits > 0) & (hits <= size)).all() and (ranking.total(hits) <= matches).all()
    )
    _require(bool(is_possible), "no ranked list has these ranks")
    return ranking


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
