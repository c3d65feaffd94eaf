"""A JSON report of `run` in the place of a run. It has figures and intervals, but allows no paired test."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from reid_audit.catalog.benchmarks import benchmarks_named
from reid_audit.catalog.recognition import Recognition
from reid_audit.comparing.comparison import Entry
from reid_audit.comparing.runs import Run
from reid_audit.errors import InputError
from reid_audit.formats.text import read_text
from reid_audit.locking.stored import validated
from reid_audit.model.protocol import Protocol
from reid_audit.model.signature import parse_signature
from reid_audit.tasks import TASKS

_MAX_MEGABYTES = 64
_REMEDY = "Write it again with `reid-audit run --format json`."
_Share = Annotated[float, Field(ge=-1e-6, le=1 + 1e-6)]


class _Audited(BaseModel):
    signature: str
    metrics: dict[str, _Share]
    intervals: dict[str, tuple[_Share, _Share]] = {}
    groups: int | None = None
    unit: str | None = None
    caution: str = ""


class _Finding(BaseModel):
    level: str
    message: str


class _Check(BaseModel):
    id: str
    status: str
    findings: list[_Finding]


class _Size(BaseModel):
    total: int


class _Trials(BaseModel):
    count: int


class _Report(BaseModel):
    version: Literal[1] = Field(alias="schema")
    audited: _Audited
    benchmark: str | None
    queries: _Size
    gallery: _Size
    checks: list[_Check]
    trials: _Trials | None = None


def is_report(path: Path) -> bool:
    """Other JSON files may be bundles of arrays."""
    with suppress(OSError):
        if path.suffix.lower() == ".json" and path.is_file():
            with path.open("rb") as file:
                start = file.read(4096).replace(b"\0", b"")
            return b'"schema"' in start or b'"audited"' in start
    return False


def read_report(name: str, path: Path) -> Run:
    report = validated(_Report, read_text(path, _MAX_MEGABYTES).encode(), path, _REMEDY)
    audited, benchmark = report.audited, _recognition(report)
    settings, split = parse_signature(audited.signature, str(path))
    protocol = Protocol(**settings)
    if split is None or TASKS[protocol.task_name].lead_metric not in audited.metrics:
        raise InputError(path, "it holds no audited figures", "Compare reports of runs that were scored.")
    errors = [
        f"{check.id}: {finding.message}"
        for check in report.checks
        for finding in check.findings
        if finding.level in ("error", "crashed")
    ]
    entry = Entry(
        name,
        "run",
        str(path),
        audited.metrics,
        benchmark.title if benchmark else None,
        audited.signature,
        audited.intervals,
        audited.groups,
        audited.unit,
        audited.caution,
        errors=errors,
        trials=report.trials.count if report.trials else 1,
        stored_as="report",
    )
    return Run(entry, protocol, split, _idle_settings(report, protocol), benchmark, [path])


def _idle_settings(report: _Report, protocol: Protocol) -> frozenset[str]:
    """A report does not list the settings that had nothing to act on, but its checks show them."""
    statuses = {check.id: check.status for check in report.checks}
    is_idle = {
        "radius": protocol.radius is None,
        "tolerance": protocol.tolerance is None,
        "unmatched": statuses.get("query-coverage") == "pass",
        "sequence-rule": statuses.get("same-encounter") == "skipped",
    }
    return frozenset(name for name in is_idle if is_idle[name])


def _recognition(report: _Report) -> Recognition | None:
    """A report names the benchmark, but not its variant, so the sizes choose."""
    splits = sorted(
        benchmarks_named(report.benchmark or ""),
        key=lambda split: (
            abs((split.queries or report.queries.total) - report.queries.total),
            abs((split.gallery or report.gallery.total) - report.gallery.total),
        ),
    )
    return Recognition(splits[0], by="counts") if splits else None
