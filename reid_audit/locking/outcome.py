"""What `lock` and `verify` have to say about each run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from reid_audit.errors import EXIT_CRASHED, EXIT_FINDINGS, EXIT_PASSED, EXIT_UNUSABLE


@dataclass(frozen=True)
class RunOutcome:
    path: str
    # As in "mAP 24.7 and rank-1 49.7". Blank if there are none.
    figures: str = ""
    failures: Sequence[str] = ()
    notes: Sequence[str] = ()
    crashed: bool = False
    has_damaged_receipt: bool = False


@dataclass(frozen=True)
class LockOutcome:
    runs: Sequence[RunOutcome]
    headline: str

    @property
    def exit_code(self) -> int:
        if any(each.crashed for each in self.runs):
            return EXIT_CRASHED
        if any(each.has_damaged_receipt for each in self.runs):
            return EXIT_UNUSABLE
        return EXIT_FINDINGS if any(each.failures for each in self.runs) else EXIT_PASSED

    def to_dict(self) -> dict[str, Any]:
        runs = [asdict(each) for each in self.runs]
        return {"schema": 1, "exit_code": self.exit_code, "headline": self.headline, "runs": runs}
