"""The outcome of a comparison as plain values. Renderers read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from reid_audit.errors import EXIT_CRASHED, EXIT_FINDINGS, EXIT_PASSED
from reid_audit.report.values import SCHEMA

Status = Literal["same", "different", "unknown"]
Interval = tuple[float, float]
SCOPE = "Intervals (95%) and p-values cover the sampling of the test set, not training seeds."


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
    # The metrics that --measure asks for, which tables always show.
    asked: Sequence[str] = ()
    # A run's split and rules, without what is each method's own choice. It is not in the JSON.
    basis: tuple[object, ...] = ()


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
class Diagnosis:
    """How two runs differ: in their "features", "order", "labels" and "protocol"."""

    aspects: Sequence[Field]
    paired_by: str
    # The largest move first. None when the splits differ, or the rows cannot be paired.
    moved: Sequence[MovedQuery] | None
    paired_queries: int
    # The median cosine between an image's two feature rows.
    feature_similarity: float | None


@dataclass(frozen=True)
class Pair:
    """A later argument against the first. Differences are the later minus the first."""

    first: str
    later: str
    metric: str
    fields: Sequence[Field]
    delta: float | None = None
    interval: Interval | None = None
    # With Holm's correction, when several runs are tested against the first.
    p: float | None = None
    p_uncorrected: float | None = None
    # Beside a paper: the run under the paper's protocol, and whether each figure lies in its interval.
    rescored: Entry | None = None
    within: Mapping[str, bool] = field(default_factory=dict)
    diagnosis: Diagnosis | None = None

    @property
    def comparable(self) -> bool | None:
        """None when it cannot be told."""
        statuses = {each.status for each in self.fields if each.decides}
        return False if "different" in statuses else None if "unknown" in statuses else True

    @property
    def differences(self) -> list[str]:
        return [f"{each.name}: {each.detail}" for each in self.fields if each.status == "different"]

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p <= 0.05


@dataclass(frozen=True)
class Seeds:
    """Several runs of one method. The spread is the sample standard deviation."""

    method: str
    runs: Sequence[str]
    mean: Mapping[str, float]
    spread: Mapping[str, float]


@dataclass(frozen=True)
class Comparison:
    # One per argument; `pairs` has one per argument after the first.
    entries: Sequence[Entry]
    pairs: Sequence[Pair]
    seeds: Sequence[Seeds]

    @property
    def exit_code(self) -> int:
        if any(each.crashed for each in self.entries):
            return EXIT_CRASHED
        return EXIT_FINDINGS if any(each.comparable is False for each in self.pairs) else EXIT_PASSED

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        pairs = [
            {"comparable": each.comparable, "differences": each.differences, **_as_dict(each)}
            for each in self.pairs
        ]
        entries, seeds = ([_as_dict(each) for each in values] for values in (self.entries, self.seeds))
        document: dict[str, Any] = _with_lists(
            {"schema": SCHEMA, "pairs": pairs, "entries": entries, "seeds": seeds, "scope": SCOPE}
        )
        return document


def _as_dict(value: Any) -> dict[str, Any]:
    return asdict(
        value, dict_factory=lambda items: {key: each for key, each in items if key not in ("basis", "asked")}
    )


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(each) for key, each in value.items()}
    return [_with_lists(each) for each in value] if isinstance(value, list | tuple) else value
