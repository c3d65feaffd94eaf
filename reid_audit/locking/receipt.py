"""A result without its features: how it was measured, and the ranks of each trial."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from reid_audit.catalog.recognition import Recognition
from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.locking.ranks import Ranks, ranks_of
from reid_audit.model.signature import signature_of
from reid_audit.model.trials import joint_split, mean_of
from reid_audit.scoring.intervals import Intervals, intervals

LIMIT_OF_PROOF = (
    "A receipt shows that figures follow from ranks. It cannot show that the ranks came from the model."
)


@dataclass(frozen=True, eq=False)
class Receipt:
    signature: str
    # The settings that had nothing to act on, as flags spell them.
    idle_settings: Set[str]
    benchmark: Recognition | None
    # Most results have one.
    trials: Sequence[Ranks]

    @cached_property
    def metrics(self) -> dict[str, float]:
        return mean_of([{name: each.metric(name) for name in each.metric_names} for each in self.trials])

    @cached_property
    def intervals(self) -> Intervals:
        return intervals([(each, each) for each in self.trials])

    @property
    def benchmark_title(self) -> str:
        return self.benchmark.title if self.benchmark else "unknown"

    @property
    def stored_metrics(self) -> list[str]:
        """The metrics that cannot be computed from the ranks alone. They are stored and read back."""
        stored = {name for each in self.trials for name in (*each.stored_values, *each.stored_figures)}
        return [name for name in self.metrics if name in stored]


def receipt_of(trials: Sequence[Evidence], further_metrics: Sequence[str] = ()) -> Receipt:
    first = trials[0]
    if not first.is_scored:
        cause = "it has no ground truth, so it has no figures"
        raise InputError(first.experiment.source, cause, "Use a split with coordinates.")
    names = list(dict.fromkeys([*first.audited.metric_names, *further_metrics]))
    ranks = [ranks_of(each, names) for each in trials]
    idle = set.intersection(*(each.task.idle_settings(each.truth, each.protocol) for each in trials))
    signature = signature_of(first.protocol, joint_split(each.split for each in ranks), idle)
    return Receipt(signature, idle, first.benchmark, ranks)
