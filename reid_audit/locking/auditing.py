"""Audits runs for `lock` and `verify`: every check, but no breakdowns and no page. Runs go in parallel."""

import hashlib
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.locking.ranks import Ranks
from reid_audit.locking.receipt import receipt_of
from reid_audit.locking.receipt_file import receipt_json
from reid_audit.model.finding import Status
from reid_audit.pipeline.registry import documentation_by_id, installed_checks
from reid_audit.pipeline.reporting import judge_checks
from reid_audit.pipeline.run import audit_trials
from reid_audit.reading.opening import open_experiment
from reid_audit.report.values import CheckOutcome
from reid_audit.support.children import Child, ChildDied
from reid_audit.support.cores import worker_count
from reid_audit.support.files import relative_path
from reid_audit.support.progress import track

# Each holds a whole experiment in memory.
_MOST_CHILDREN = 4
# How far rounding is allowed to move a figure, as fractions. One query's share may be more than the most.
_LEAST_ROUNDING, _MOST_ROUNDING = 2e-5, 5e-4


@dataclass(frozen=True)
class Job:
    # The lock's folder, and the run's path from there.
    root: Path
    path: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Audited:
    """Only `unusable` or `crashes` is filled if the run could not be audited."""

    unusable: InputError | None = None
    crashes: Sequence[str] = ()
    # The findings that fail the run, each after its check's id.
    errors: Sequence[str] = ()
    waived: Sequence[str] = ()
    receipt: bytes = b""
    signature: str = ""
    benchmark: str = ""
    trials: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict)
    # How far another machine's rounding could move each figure.
    rounding: Mapping[str, float] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)


def audit_all(jobs: Sequence[Job]) -> list[Audited]:
    workers = min(len(jobs), worker_count(), _MOST_CHILDREN)
    if workers < 2:
        return [audit_one(job) for job in jobs]
    children = [Child() for _ in range(workers)]
    idle: SimpleQueue[Child] = SimpleQueue()
    for child in children:
        idle.put(child)

    def in_child(job: Job) -> Audited:
        child = idle.get()
        try:
            audited: Audited = child.call(f"{__name__}:audit_one", job)
            return audited
        except ChildDied:
            return Audited(crashes=["The process that audited it died, perhaps for lack of memory."])
        finally:
            idle.put(child)

    pool = ThreadPoolExecutor(workers)
    try:
        return list(track(pool.map(in_child, jobs), len(jobs), "Auditing"))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.close()


def audit_one(job: Job) -> Audited:
    try:
        return _audited(job)
    except InputError as problem:
        return Audited(unusable=problem)
    except Exception:
        # One run's crash must not hide what is wrong with the others.
        return Audited(crashes=[traceback.format_exc()])


def _audited(job: Job) -> Audited:
    options = dict(job.options)
    if "config" in options:
        options["config"] = job.root / str(options["config"])
    opened = open_experiment(job.root / job.path, **options)
    checks = installed_checks()
    audits = audit_trials(opened, checks)
    receipt = receipt_of([each.evidence for each in audits])
    findings = {
        name: [each for audit in audits for each in audit.findings[name]] for name in audits[0].findings
    }
    outcomes, _ = judge_checks(audits[0], findings, documentation_by_id(checks))
    failing = [each for each in outcomes if each.fails]
    return Audited(
        crashes=[_reason(each) for each in failing if each.status == Status.CRASHED],
        errors=[_reason(each) for each in failing if each.status != Status.CRASHED],
        waived=[each.id for each in outcomes if any(one.level == Status.WAIVED for one in each.findings)],
        receipt=receipt_json(receipt),
        signature=receipt.signature,
        benchmark=receipt.benchmark_title,
        trials=len(audits),
        metrics=receipt.metrics,
        rounding={name: fmean(_rounding(each, name) for each in receipt.trials) for name in receipt.metrics},
        inputs={relative_path(path, job.root): _sha256(path) for path in sorted(set(opened.files))},
    )


def _reason(check: CheckOutcome) -> str:
    if check.is_unmet and check.status != Status.CRASHED:
        return f"{check.id}: It is required, and could not decide. {check.remark}".rstrip()
    return f"{check.id}: {check.findings[0].message}"


def _rounding(ranks: Ranks, name: str) -> float:
    """The change if every match that ties or nearly ties with a neighbour moved by one place."""
    one_query = 1 / int(np.count_nonzero(ranks.weights))
    if name in ranks.stored_figures:
        return _LEAST_ROUNDING + one_query
    ranking = ranks.ranking
    step = ranking.nearly_tied | (ranking.size > ranking.hits)
    better, worse = (
        replace(ranks, ranking=replace(ranking, before=before)).from_ranking(name)
        for before in (np.maximum(ranking.before - step, ranking.hits_before), ranking.before + step)
    )
    change = float(np.average(np.abs(better - worse), weights=ranks.weighted(name)[1]))
    # Binary codes tie everywhere, and that must not hide a regression.
    return _LEAST_ROUNDING + min(change, max(_MOST_ROUNDING, one_query))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
