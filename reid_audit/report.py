"""The outcome of an audit as plain values. Renderers read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reid_audit.claim import Claim
from reid_audit.finding import Effect, Finding, Status

SCHEMA = 1
EXIT_PASSED, EXIT_FINDINGS, EXIT_UNUSABLE, EXIT_CRASHED = range(4)


@dataclass(frozen=True)
class Figures:
    signature: str
    metrics: Mapping[str, float]
    # The queries in the mean.
    scored: int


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


@dataclass(frozen=True)
class Report:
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
    ignored_checks: Sequence[str] = ()
    benchmark: str | None = None
    breakdowns: Mapping[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.exit_code == EXIT_PASSED

    @property
    def lead_metric(self) -> str:
        return next(iter(self.audited.metrics), "")

    def check(self, check_id: str) -> CheckOutcome:
        return {each.id: each for each in self.checks}[check_id]

    def findings(self) -> list[tuple[str, Finding]]:
        """Every finding with its check's id: the gravest first, and among those the largest effect."""

        def weight(entry: tuple[str, Finding]) -> tuple[int, float]:
            finding = entry[1]
            return -finding.level.gravity, -abs((finding.effect or {}).get(self.lead_metric, 0))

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
        return {
            "schema": SCHEMA,
            "verdict": "pass" if self.passed else "fail",
            "headline": self.headline,
            "experiment": self.experiment,
            "inputs": dict(self.inputs),
            "benchmark": self.benchmark,
            "queries": {"total": self.queries, "scored": self.audited.scored},
            "gallery": {"total": self.gallery},
            "audited": _figures(self.audited),
            "strict": self.strict and _figures(self.strict),
            "claim": claim,
            "effects": {kind: _effects(effects) for kind, effects in self.effects.items()},
            "checks": [_check(each) for each in self.checks],
            "ignored": list(self.ignored_checks),
            "breakdowns": dict(self.breakdowns),
        }


def _figures(figures: Figures) -> dict[str, Any]:
    return {"signature": figures.signature, "metrics": dict(figures.metrics), "scored": figures.scored}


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
            "effect": finding.effect and dict(finding.effect),
            "pairs": [[list(one), list(other)] for one, other in finding.pairs],
            "details": dict(finding.details),
        }
        for finding in check.findings
    ]
    return {
        "id": check.id,
        "status": check.status.value,
        "fails": check.fails,
        "remark": check.remark,
        "details": dict(check.details),
        "findings": findings,
    }
