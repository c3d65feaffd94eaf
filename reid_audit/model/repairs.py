"""What a finding can do about its fault: repair the audited figure, or tighten the strict one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reid_audit.model.experiment import Experiment
from reid_audit.support.arrays import Ints


class Change(NamedTuple):
    """What happened to one row, numbered as in the user's file."""

    side: str
    row: int
    action: str
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Repair:
    """Corrects an evaluation mistake. Only data checks can make one."""

    title: str
    apply: Callable[[Experiment], Experiment]
    # False when the files cannot be scored without it, or when it changes nothing that a user did.
    can_be_left_out: bool = True
    changes: Sequence[Change] = ()
    # What the user's evaluator must have done instead, if the files cannot be scored without the repair.
    instead: Callable[[Experiment], Experiment] | None = None


@dataclass(frozen=True, eq=False)
class StrictRule:
    """A what-if for the strict figure: gallery rows to leave out, or protocol settings to add."""

    title: str
    drop_gallery: Sequence[int] | Ints = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
