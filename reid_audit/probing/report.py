"""What `probe` found, as plain values."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from reid_audit.errors import EXIT_FINDINGS, EXIT_PASSED, EXIT_UNUSABLE, InputError
from reid_audit.report.values import SCHEMA, json_safe


class NoFigures(InputError):
    """It ran, but gave neither mAP nor CMC. In a folder, such a function is not an evaluator after all."""


@dataclass(frozen=True)
class ProbeFinding:
    id: str
    is_mistake: bool
    message: str
    advice: str


# These explain no claim, so they are not in the table of deviations.
RANK_OVERFLOW = ProbeFinding(
    "rank-overflow",
    False,
    "An evaluator raises, or is wrong, when ignoring leaves fewer gallery images than max rank.",
    "Extend each query's curve to max rank with its last value. Only small galleries are affected.",
)
NEEDS_A_MATCH = ProbeFinding(
    "needs-a-match",
    False,
    "An evaluator raises, or returns NaN, when a query has no match.",
    "That is harmless if every query has a match. Otherwise leave unmatched queries out before calling it.",
)
QUERIES_SKIPPED = ProbeFinding(
    "queries-skipped",
    True,
    "An evaluator never scores some of the queries.",
    "Loop over all the queries, including a last batch that is not full. Then probe it again.",
)
CLOTHES_UNUSED = ProbeFinding(
    "clothes-unused",
    False,
    "Clothes play no part in its figures, although it takes them.",
    "Its figures are those of the general setting. Do not report them as clothes-changing.",
)
OWN_FINDINGS = {each.id: each for each in (RANK_OVERFLOW, NEEDS_A_MATCH, QUERIES_SKIPPED, CLOTHES_UNUSED)}


@dataclass(frozen=True)
class Unexplained:
    message: str
    # In the evaluator's own unit.
    expected: dict[str, float] = field(default_factory=dict)
    returned: dict[str, float] = field(default_factory=dict)
    # The arguments, if they are small enough to show.
    input: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class ProbeReport:
    target: str
    called_with: str
    read_as: str
    findings: list[ProbeFinding]
    unexplained: list[Unexplained]
    remarks: list[str]

    @property
    def deviations(self) -> list[str]:
        return list(dict.fromkeys(each.id for each in self.findings))

    @property
    def mistakes(self) -> list[str]:
        return list(dict.fromkeys(each.id for each in self.findings if each.is_mistake))

    @property
    def passed(self) -> bool:
        return not self.unexplained and not self.mistakes

    @property
    def exit_code(self) -> int:
        return EXIT_PASSED if self.passed else EXIT_FINDINGS

    def to_dict(self) -> dict[str, Any]:
        verdict = "pass" if self.passed else "fail"
        document = {"schema": SCHEMA, "verdict": verdict, "deviations": self.deviations, **asdict(self)}
        return {key: json_safe(value) for key, value in document.items()}


@dataclass(frozen=True)
class FolderEntry:
    """One of the evaluators that were found."""

    target: str
    line: int
    outcome: ProbeReport | InputError

    @property
    def verdict(self) -> str:
        if isinstance(self.outcome, ProbeReport):
            return "pass" if self.outcome.passed else "fail"
        return "skipped" if isinstance(self.outcome, NoFigures) else "error"

    def to_dict(self) -> dict[str, Any]:
        own = {"target": self.target, "line": self.line, "verdict": self.verdict}
        if isinstance(self.outcome, ProbeReport):
            return own | self.outcome.to_dict()
        return own | {"deviations": [], "cause": self.outcome.cause, "remedy": self.outcome.remedy}


@dataclass(frozen=True)
class FolderReport:
    entries: Sequence[FolderEntry]

    @property
    def verdict(self) -> str:
        """It passes only if every evaluator could be called."""
        verdicts = {each.verdict for each in self.entries}
        return next((each for each in ("fail", "error", "pass") if each in verdicts), "error")

    @property
    def exit_code(self) -> int:
        return {"pass": EXIT_PASSED, "fail": EXIT_FINDINGS, "error": EXIT_UNUSABLE}[self.verdict]

    def to_dict(self) -> dict[str, Any]:
        evaluators = [each.to_dict() for each in self.entries]
        deviations = list(dict.fromkeys(id for each in evaluators for id in each["deviations"]))
        return {"schema": SCHEMA, "verdict": self.verdict, "deviations": deviations, "evaluators": evaluators}
