"""Sorts the calls of one run into results: epochs become one, trials go together, and copies are dropped."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from reid_audit.capturing.calls import Call

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Series:
    """The calls from one place on one split, oldest first."""

    calls: list[Call]
    # The calls that gave the mAP, where another function gave the ranks.
    partner: "Series | None" = None

    @property
    def last(self) -> Call:
        return self.calls[-1]

    @property
    def epochs(self) -> list[dict[str, str]]:
        lent = {_scores(call): call.figures for call in self.partner.calls} if self.partner else {}
        return [lent.get(_scores(call), {}) | call.figures for call in self.calls if call.figures]


@dataclass(frozen=True, eq=False)
class CapturedResult:
    name: str
    # One series, or one for each trial.
    trials: list[Series]


def results_of(calls: list[Call]) -> list[CapturedResult]:
    series = [
        Series([call for call in epochs if call.items] or epochs)
        for same_line in _grouped(calls, lambda call: (call.process, _place(call), call.split))
        for epochs in _epochs(same_line)
    ]
    series = _without_copies(_with_partners(series))
    # A function that returns nothing, beside one that scores the same test, draws or logs it.
    scored = {each.last.split for each in series if each.last.figures}
    series = [each for each in series if each.last.items or each.last.raised or each.last.split not in scored]
    series.sort(key=lambda each: calls.index(each.calls[0]))
    groups = [trials for alike in _grouped(series, _experiment) for trials in _trials(alike)]
    names = _names([trials[0].last for trials in groups])
    return [CapturedResult(name, trials) for name, trials in zip(names, groups, strict=True)]


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _place(call: Call) -> str:
    return str((call.evaluator, call.chain[0], call.setting, call.data_set))


def _scores(call: Call) -> str:
    return str((call.split, call.scores))


def _epochs(calls: list[Call]) -> list[list[Call]]:
    """Sorts the calls from one line into series. The line may be reached through several chains of callers.

    A loop and then a final test are epochs. Chains that take turns, or that each occur once, score
    different things, such as two kinds of feature.
    """
    ways = _grouped(calls, lambda call: str(call.chain))
    changes = sum(one.chain != other.chain for one, other in pairwise(calls))
    return [calls] if changes == len(ways) - 1 and len(ways) < len(calls) else ways


def _with_partners(series: list[Series]) -> list[Series]:
    """open-reid and its descendants have one function for mAP and one for the ranks."""
    lenders = {_scores(each.last): each for each in series if each.last.figures.keys() == {"mAP"}}

    def partner(each: Series) -> Series | None:
        has_only_ranks = each.last.figures and "mAP" not in each.last.figures
        return lenders.get(_scores(each.last)) if has_only_ranks else None

    lent = {_scores(each.last) for each in series if partner(each)}
    return [
        replace(each, partner=partner(each))
        for each in series
        if each.last.figures.keys() != {"mAP"} or _scores(each.last) not in lent
    ]


def _without_copies(series: list[Series]) -> list[Series]:
    """The ranks of a distributed job often all score the same gathered features."""
    copies = _grouped(series, lambda each: (_place(each.last), _scores(each.last), str(each.last.figures)))
    return [min(same, key=lambda each: (-len(each.calls), each.last.rank or 0)) for same in copies]


def _experiment(series: Series) -> Hashable:
    """What the trials of one result have in common. Counted trials may differ in size."""
    call = series.last
    return _place(call), str(call.chain), call.rank, None if call.trial is not None else tuple(call.shape)


def _trials(alike: list[Series]) -> list[list[Series]]:
    """Groups series into results. Processes that score the same split are scoring different models."""
    if len({each.last.split for each in alike}) == len(alike):
        return [alike]
    return _grouped(alike, lambda each: each.last.process)


def _setting_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    return name if value is True else f"{name}-{value}"


def _names(calls: list[Call]) -> list[str]:
    """The data set or the function, with what tells this result from the others."""
    ranks = {call.rank for call in calls}
    settings = [set(map(str, call.setting.items())) for call in calls]
    shared = set.intersection(*settings) if settings else set()
    names = []
    for call in calls:
        words = [call.data_set or call.function.removesuffix(".__init__")]
        for name, value in call.setting.items():
            if str((name, value)) not in shared:
                words.append(_setting_text(name, value))
        if len(ranks) > 1 and call.rank is not None:
            words.append(f"rank{call.rank}")
        names.append(re.sub(r"[^\w.]+", "-", "-".join(dict.fromkeys(words))).strip("-._")[:80] or "result")
    lines = _grouped(range(len(calls)), names.__getitem__)
    for same in lines:
        for at in same if len({calls[at].chain[0][1] for at in same}) > 1 else ():
            names[at] += f"-line{calls[at].chain[0][1]}"
    return names
