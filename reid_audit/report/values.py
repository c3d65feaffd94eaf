"""The outcome of an audit as plain values. Renderers read nothing else."""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from reid_audit.model.claim import Claim
from reid_audit.model.finding import Effect, Finding, Status
from reid_audit.model.trials import Trial, standard_deviations
from reid_audit.report.illustrations import Illustrations

SCHEMA = 1
# The id of the note that opens a captured result.
EVALUATOR = "evaluator"
# One entry of a breakdown, as it stands in the JSON report.
Slice = dict[str, Any]
_DEEPEST_NESTING = 16


@dataclass(frozen=True)
class Figures:
    signature: str
    metrics: Mapping[str, float]
    # The queries in the mean.
    scored: int
    # The settings that had nothing to act on, as flags spell them.
    idle_settings: frozenset[str] = frozenset()
    # Metrics that only the JSON gives, since neither the benchmark nor the user has a use for them.
    unshown: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Sampling:
    """95% intervals on the audited figures, from resampling whole groups of queries."""

    intervals: Mapping[str, tuple[float, float]]
    groups: int
    # "identities", "sequences", "areas" or "locations".
    unit: str
    # Blank when there are enough groups.
    caution: str


@dataclass(frozen=True)
class ClaimOutcome:
    claim: Claim
    status: str
    # Deviation ids, and the same in words.
    explanations: Sequence[Sequence[str]]
    causes: Sequence[str]
    thin: bool
    audited: Mapping[str, float]


@dataclass(frozen=True)
class CheckOutcome:
    id: str
    summary: str
    status: Status
    # Notes and graver, the gravest first.
    findings: Sequence[Finding]
    # What a passed check verified, or what a skipped one needs.
    remark: str
    details: Mapping[str, object]
    fails: bool
    # It could not run. Its status may be graver all the same, as when a waiver names it.
    skipped: bool = False
    required: bool = False
    # It is required, and was skipped or could not decide.
    is_unmet: bool = False


@dataclass(frozen=True)
class Change:
    """One change to the audited evaluation, measured alone."""

    id: str
    title: str
    effect: Effect


@dataclass(frozen=True)
class Effects:
    """Changes of one kind. Their effects need not add up; the interaction is what remains."""

    changes: Sequence[Change]
    together: Effect

    @property
    def interaction(self) -> Effect:
        return {
            name: total - sum(each.effect[name] for each in self.changes)
            for name, total in self.together.items()
        }


@dataclass(frozen=True, repr=False)
class Outcome:
    experiment: str
    # Which file played which part.
    inputs: Mapping[str, str]
    headline: str
    exit_code: int
    queries: int
    gallery: int
    audited: Figures
    strict: Figures | None
    # Why there is no strict figure.
    strict_remark: str
    claim: ClaimOutcome | None
    checks: Sequence[CheckOutcome]
    # By kind: "repairs" left out, the "claim"'s deviations, "strict" rules.
    effects: Mapping[str, Effects]
    # The columns, arrays, label files and claimed figures that played no part.
    unused: Sequence[str] = ()
    ignored_checks: Sequence[str] = ()
    benchmark: str | None = None
    sampling: Sampling | None = None
    # Empty unless the figures are means of several trials.
    trials: Sequence[Trial] = ()
    breakdowns: Mapping[str, Any] = field(default_factory=dict)
    # Computes what only the page needs.
    illustrate: Callable[[], Illustrations] | None = field(default=None, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled report leaves the features behind, and with them the illustrations."""
        return vars(self) | {"illustrate": None}

    @property
    def passed(self) -> bool:
        """The verdict. Unlike the exit code, it stays as it is under `--fail-on never`."""
        return not any(each.fails for each in self.checks)

    @property
    def lead_metric(self) -> str:
        return next(iter(self.audited.metrics), "")

    def check(self, check_id: str) -> CheckOutcome:
        return {each.id: each for each in self.checks}[check_id]

    def findings(self) -> list[tuple[str, Finding]]:
        """Every finding with its check's id: the gravest first, and among those the largest effect."""

        def weight(entry: tuple[str, Finding]) -> tuple[bool, int, float]:
            check_id, finding = entry
            effect = (finding.effect or {}).get(self.lead_metric, 0)
            return check_id != EVALUATOR, -finding.level.gravity, -abs(effect)

        return sorted(((each.id, finding) for each in self.checks for finding in each.findings), key=weight)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        claim = self.claim and {
            "status": self.claim.status,
            "metrics": self.claim.claim.metrics,
            "explanations": [list(ids) for ids in self.claim.explanations],
            "causes": list(self.claim.causes),
            "thin": self.claim.thin,
            "audited": dict(self.claim.audited),
            "source": self.claim.claim.source,
        }
        document = {
            "schema": SCHEMA,
            "verdict": "pass" if self.passed else "fail",
            "headline": self.headline,
            "experiment": self.experiment,
            "inputs": dict(self.inputs),
            "unused": list(self.unused),
            "exit_code": self.exit_code,
            "benchmark": self.benchmark,
            "queries": {"total": self.queries, "scored": self.audited.scored},
            "gallery": {"total": self.gallery},
            "audited": _figures(self.audited) | (vars(self.sampling) if self.sampling else {}),
            "strict": self.strict and _figures(self.strict),
            "strict_remark": self.strict_remark,
            "claim": claim,
            "trials": _trials(self.trials) if self.trials else None,
            "effects": {kind: _effects(effects) for kind, effects in self.effects.items()},
            "checks": [_check(each) for each in self.checks],
            "ignored": list(self.ignored_checks),
            "breakdowns": dict(self.breakdowns),
        }
        return {key: json_safe(value) for key, value in document.items()}


def json_safe(value: object, depth: int = 0) -> object:
    """Only what JSON can hold, whatever a plugin put in its `details`. NaN and infinities become null."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Real) and not isinstance(value, Integral):
        return float(value) if math.isfinite(value) else None
    if depth > _DEEPEST_NESTING:
        return "..."
    if isinstance(value, Mapping):
        return {str(key): json_safe(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple | range | Set):
        return [
            json_safe(each, depth + 1)
            for each in (sorted(value, key=str) if isinstance(value, Set) else value)
        ]
    if hasattr(value, "tolist"):
        return json_safe(value.tolist(), depth + 1)
    # The default text of an object holds its address, which changes from run to run.
    return type(value).__name__ if str(value) == object.__repr__(value) else str(value)


def _figures(figures: Figures) -> dict[str, Any]:
    return {"signature": figures.signature, "metrics": dict(figures.metrics), "scored": figures.scored}


def _trials(trials: Sequence[Trial]) -> dict[str, Any]:
    return {"count": len(trials), "sd": standard_deviations(trials), "each": [vars(each) for each in trials]}


def _effects(effects: Effects) -> dict[str, Any]:
    changes = [{"id": each.id, "title": each.title, "effect": dict(each.effect)} for each in effects.changes]
    return {"changes": changes, "together": dict(effects.together), "interaction": dict(effects.interaction)}


def _check(check: CheckOutcome) -> dict[str, Any]:
    findings = [
        {
            "level": finding.level.value,
            "message": finding.message,
            "remedy": finding.remedy,
            "rows": {"query": list(finding.query), "gallery": list(finding.gallery)},
            "effect": finding.effect or None,
            "pairs": [[list(one), list(other)] for one, other in finding.pairs],
            "details": dict(finding.details),
        }
        for finding in check.findings
    ]
    return {
        "id": check.id,
        "status": check.status.value,
        "fails": check.fails,
        "skipped": check.skipped,
        "remark": check.remark,
        "details": dict(check.details),
        "findings": findings,
    }
