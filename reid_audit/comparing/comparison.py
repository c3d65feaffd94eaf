"""The outcome of a comparison as plain values. Renderers read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from reid_audit.comparing.naming import without_seed
from reid_audit.errors import EXIT_CRASHED, EXIT_FINDINGS, EXIT_PASSED
from reid_audit.report.values import SCHEMA

Status = Literal["same", "different", "unknown"]
Interval = tuple[float, float]
SCOPE = (
    "The intervals (95%) and p-values of single runs cover the sampling of the test set, not training seeds."
)
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Entry:
    """One set of figures: a run's, a run's under a paper's protocol, or a paper's."""

    name: str
    kind: Literal["run", "rescored", "paper"]
    source: str
    metrics: Mapping[str, float]
    # As in "Market-1501" or "not Market-1501".
    benchmark: str | None = None
    signature: str | None = None
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    # How many groups of queries were resampled, and what they are, as in "identities".
    groups: int | None = None
    unit: str | None = None
    caution: str = ""
    # What the audit repaired, and its errors, each after its check's id.
    repairs: Sequence[str] = ()
    errors: Sequence[str] = ()
    crashed: bool = False
    trials: int = 1
    # The metrics that --measure asks for, which tables always show.
    asked: Sequence[str] = ()
    # For a run that was not scored here.
    stored_as: Literal["receipt", "report"] | None = None
    # A paper's figures that are possible, but unlikely. Impossible ones are `errors`.
    doubts: Sequence[str] = ()


@dataclass(frozen=True)
class Field:
    name: str
    status: Status
    # What differs or is unknown, as a clause.
    detail: str = ""
    # False for a difference that rescoring removed, or that is part of the method.
    decides: bool = True


@dataclass(frozen=True)
class MovedQuery:
    # In the first run's files, and in the later one's.
    rows: tuple[int, int]
    image: str | None
    first: float
    later: float


@dataclass(frozen=True)
class RowDifferences:
    """How two runs differ row by row: in their "features", "order", "labels" and "protocol"."""

    aspects: Sequence[Field]
    paired_by: str
    # The largest move first. None among more than two runs, or if the rows are not the same.
    moved: Sequence[MovedQuery] | None
    paired_queries: int
    # The median cosine between an image's two feature rows.
    feature_similarity: float | None


@dataclass(frozen=True)
class Pair:
    """A run or paper against the first on its data set. Differences are the later minus the first."""

    first: str
    later: str
    metric: str
    fields: Sequence[Field]
    delta: float | None = None
    interval: Interval | None = None
    # With Holm's correction, when several runs are tested.
    p: float | None = None
    p_uncorrected: float | None = None
    # Beside a paper: the run under the paper's protocol, and whether each figure lies in its interval.
    rescored: Entry | None = None
    within: Mapping[str, bool] = field(default_factory=dict)
    diagnosis: RowDifferences | None = None

    @property
    def comparable(self) -> bool | None:
        """None when it cannot be told."""
        statuses = {each.status for each in self.fields if each.decides}
        if "different" in statuses:
            return False
        return None if "unknown" in statuses else True

    @property
    def differences(self) -> list[str]:
        return [f"{each.name}: {each.detail}" for each in self.fields if each.status == "different"]

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p <= SIGNIFICANCE


@dataclass(frozen=True)
class MethodTest:
    """A method against the first on a data set. Its seeds count if either has several."""

    baseline: str
    metric: str
    delta: float
    # Of the baseline, and of this method.
    seeds: tuple[int, int]
    interval: Interval | None = None
    # With Holm's correction over the whole table. None if the queries could not be paired.
    p: float | None = None
    p_uncorrected: float | None = None

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p <= SIGNIFICANCE

    @property
    def verdict(self) -> Literal["better", "worse", "higher", "lower", "unclear", "untested"]:
        """One run of each can score higher or lower. It takes seeds to show that a method is better."""
        if not self.significant:
            return "untested" if self.p is None else "unclear"
        if max(self.seeds) == 1:
            return "higher" if self.delta > 0 else "lower"
        return "better" if self.delta > 0 else "worse"


@dataclass(frozen=True)
class Cell:
    """One method on one data set."""

    method: str
    # A known benchmark's id, or else the words that the paths have for the data set.
    benchmark: str
    benchmark_title: str
    kind: Literal["run", "paper"]
    # The names of its entries.
    runs: Sequence[str]
    # The mean over its runs, and their sample standard deviation. One run has none.
    metrics: Mapping[str, float]
    sd: Mapping[str, float]
    lead_metric: str
    # With the first run on this data set. None when it cannot be told.
    comparable: bool | None = True
    # A paper that only the rescored run may stand beside.
    other_protocol: bool = False
    test: MethodTest | None = None


@dataclass(frozen=True)
class Seeds:
    """Several runs of one method. The spread is the sample standard deviation."""

    method: str
    runs: Sequence[str]
    mean: Mapping[str, float]
    spread: Mapping[str, float]


@dataclass(frozen=True)
class Comparison:
    # One for each run and each published result. Each has a pair, unless it is the first on its data set.
    entries: Sequence[Entry]
    pairs: Sequence[Pair]
    table: Sequence[Cell]
    # The files that were read, apart from images.
    files: Sequence[Path] = ()

    @property
    def seeds(self) -> list[Seeds]:
        """Named as their paths are, since one method may have seeds on several data sets."""

        def name(cell: Cell) -> str:
            stem = without_seed(cell.runs[0])
            return stem if stem not in ("", cell.runs[0]) else cell.method

        return [Seeds(name(each), each.runs, each.metrics, each.sd) for each in self.table if each.sd]

    @property
    def exit_code(self) -> int:
        if any(each.crashed for each in self.entries):
            return EXIT_CRASHED
        comparable = [each.comparable for each in self.pairs] + [each.comparable for each in self.table]
        is_impossible = any(each.errors for each in self.entries if each.kind == "paper")
        return EXIT_FINDINGS if False in comparable or is_impossible else EXIT_PASSED

    def entry(self, name: str) -> Entry:
        return next(each for each in self.entries if each.name == name)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        pairs = [
            {"comparable": each.comparable, "differences": each.differences, **asdict(each)}
            for each in self.pairs
        ]
        table = [
            asdict(each) | {"test": each.test and {"verdict": each.test.verdict, **asdict(each.test)}}
            for each in self.table
        ]
        entries, seeds = ([asdict(each) for each in values] for values in (self.entries, self.seeds))
        parts = {"pairs": pairs, "entries": entries, "seeds": seeds, "table": table}
        document: dict[str, Any] = _with_lists({"schema": SCHEMA, **parts, "scope": SCOPE})
        return document


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(each) for key, each in value.items()}
    return [_with_lists(each) for each in value] if isinstance(value, list | tuple) else value
