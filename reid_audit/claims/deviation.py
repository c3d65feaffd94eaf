"""One way in which an evaluation can differ from the audited one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from reid_audit.claims.variants import Variant
from reid_audit.model.protocol import TaskName
from reid_audit.model.setting_values import Reranking
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer

Applies = Callable[[Scorer, Result], bool]


@dataclass(frozen=True, eq=False)
class Deviation:
    id: str
    is_mistake: bool
    # The check that reports it.
    check: str
    # Completes "The claimed figures come out when ...".
    cause: str
    # For a mistake, its remedy. For a convention, who follows it.
    advice: str
    # The forms that it takes, by name.
    forms: Mapping[str, Variant]
    # False where it can change nothing, which saves trying it.
    applies: Applies = lambda scorer, audited: True
    # It takes a pass over all pairs of images, so it is tried only when nothing else fits.
    is_costly: bool = False
    # The one task that it applies to.
    only: TaskName | None = None
    # It has so many forms, or is so seldom the cause, that it is tried only alone, after the combinations.
    is_rare: bool = False
    # A convention that measures something else, so its figure cannot be compared with the audited one.
    is_another_task: bool = False
    # Takes the claimed and the audited figure. Says whether, on a large benchmark, it could explain the gap.
    at_scale: Callable[[float, float], bool] = lambda claimed, audited: True

    @property
    def guidance(self) -> str:
        return f"Followed by {self.advice}." if self.advice and not self.is_mistake else self.advice


def convention(
    id: str, cause: str, users: str, forms: Variant | Mapping[str, Variant], **details: Any
) -> Deviation:
    return Deviation(id, False, "claim", cause, users, _by_name(forms), **details)


def mistake(
    id: str, check: str, cause: str, remedy: str, forms: Variant | Mapping[str, Variant], **details: Any
) -> Deviation:
    return Deviation(id, True, check, cause, remedy, _by_name(forms), **details)


def _by_name(forms: Variant | Mapping[str, Variant]) -> Mapping[str, Variant]:
    """A deviation's only form needs no name."""
    return {"": forms} if isinstance(forms, Variant) else forms


def reranking_form(k1: int, k2: int, power: int, **settings: str) -> dict[str, Variant]:
    form = f"k1={k1}, k2={k2}, {'squared' if power == 2 else 'fourth-power'} distance"
    if settings:
        form += ", raw features"
    return {form: Variant.setting(rerank=True, rerank_with=Reranking(k1, k2, power=power), **settings)}


TOOLBOX_RERANKINGS = {
    "as fast-reid does it": Variant.setting(rerank=True, rerank_with=Reranking(form="fast-reid")),
    "as layumi's baseline does it, with the junk among the neighbours": Variant.setting(
        rerank=True, rerank_with=Reranking(power=4, form="layumi")
    ),
}
