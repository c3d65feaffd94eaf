"""What a check says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from functools import partial

from reid_audit.model.experiment import SideName
from reid_audit.model.repairs import Repair, StrictRule
from reid_audit.support.arrays import Ints

# A figure under some change, minus the audited figure, by metric.
Effect = Mapping[str, float]
Rows = Sequence[int] | Ints
# A side's name and a row in it.
Row = tuple[SideName, int]


class Status(StrEnum):
    """From the mildest to the gravest."""

    SKIPPED = "skipped"
    PASS = "pass"
    NOTE = "note"
    WAIVED = "waived"
    WARNING = "warning"
    ERROR = "error"
    CRASHED = "crashed"

    @property
    def gravity(self) -> int:
        return list(Status).index(self)


class Excuse(Enum):
    """A reason to lower a finding's level. Whether it holds is known only once every check has run."""

    # It is about the data set, not the run, so on an official split it is at most a note.
    BENCHMARK = auto()
    # An evaluator may make up for it, so beside a confirmed claim it is at most a warning.
    CONFIRMED_CLAIM = auto()


@dataclass(frozen=True, eq=False)
class Finding:
    level: Status
    message: str
    remedy: str = ""
    # The rows concerned, numbered as in the experiment that the check was given.
    query: Rows = ()
    gallery: Rows = ()
    fix: Repair | StrictRule | None = None
    # If it is None, it is measured from `fix`.
    effect: Effect | None = None
    # Images to be shown side by side.
    pairs: Sequence[tuple[Row, Row]] = ()
    # Further figures for the JSON report.
    details: Mapping[str, object] = field(default_factory=dict)
    excuse: Excuse | None = None
    # In a result with several trials: the trial that its rows are from.
    trial: str = ""
    # True if the audited figure is right even so, because the fault is in the claim or was repaired.
    spares_figure: bool = False

    def on(self, side: str, rows: Rows) -> "Finding":
        """The same finding, about these rows of the "query" or the "gallery"."""
        return replace(self, query=rows) if side == "query" else replace(self, gallery=rows)


error = partial(Finding, Status.ERROR)
warning = partial(Finding, Status.WARNING)
note = partial(Finding, Status.NOTE)
passed = partial(Finding, Status.PASS)


class Unavailable(Exception):
    """Evidence that the experiment lacks. The check is skipped, and the message says what to supply."""
