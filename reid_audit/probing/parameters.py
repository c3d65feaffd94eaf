"""Which of an evaluator's parameters takes what, told by their names and otherwise by their order."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from reid_audit.errors import InputError
from reid_audit.probing.trials import MAX_RANK
from reid_audit.reading.vocabulary import MATRICES, meaning_of

WRAPPER = "a wrapper that takes (distmat, q_pids, g_pids, q_camids, g_camids) and returns (cmc, mAP)"
_PARTS = ("features", "id", "camera", "sequence", "clothes")
_INITIALS = {"l": "id", "p": "id", "y": "id", "c": "camera"}
_RANK_LIMIT = re.compile(r"(max|num|n|cmc)?_?(ranks?|top_?ks?|ks?|k_?values)(_list)?", re.IGNORECASE)
_SWITCH = re.compile(r"(use|is|with|do)_.*|verbose")


@dataclass(frozen=True)
class Role:
    """A crafted array: one of `MATRICES`, or one side's features or labels."""

    part: str
    side: str | None = None

    def __str__(self) -> str:
        plural = f"{self.part}s" if self.part in ("id", "camera", "sequence") else self.part
        return f"{self.side} {plural}" if self.side else plural


def _both(part: str) -> list[Role]:
    return [Role(part, "query"), Role(part, "gallery")]


_USUAL_ORDER = [Role("distances"), *_both("id"), *_both("camera")]


@dataclass(frozen=True)
class Binding:
    """A call's arguments. Each is a `Role` or a plain value."""

    positional: list[Any]
    keywords: dict[str, Any] = field(default_factory=dict)
    # The ranks that it reports, if a parameter lists them.
    ranks: list[int] = field(default_factory=list)

    @property
    def arguments(self) -> list[Any]:
        return [*self.positional, *self.keywords.values()]

    @property
    def parts(self) -> set[str]:
        return {each.part for each in self.arguments if isinstance(each, Role)}


def bindings(function: Callable[..., Any], source: str) -> list[Binding]:
    """The ways to call it, the likeliest first."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = [Parameter("arguments", Parameter.VAR_POSITIONAL)]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    values = _by_name(named)
    unknown = [each.name for each in named if each.default is each.empty and each.name not in values]
    is_open = any(each.kind == each.VAR_POSITIONAL for each in parameters)
    missing = _missing([*values.values()], len(unknown), is_open)
    for name in sorted(unknown, key=lambda name: meaning_of(name).side is None):
        side = meaning_of(name).side
        role = next((each for each in missing if side in (None, each.side)), None)
        if role is None:
            raise InputError(source, f"nothing says what its parameter {name} takes", f"Probe {WRAPPER}.")
        values[name] = role
        missing.remove(role)

    by_place = [
        each.name
        for each in named
        if each.kind == each.POSITIONAL_ONLY
        or (each.kind != each.KEYWORD_ONLY and each.default is each.empty)
    ]
    positional = [values.pop(name) for name in by_place if name in values] + (missing if is_open else [])
    listed = [
        each.default for each in named if _RANK_LIMIT.fullmatch(each.name) and _lists_ranks(each.default)
    ]
    first = Binding(positional, values, list(listed[0]) if listed else [])
    _require_complete(first, source)
    # Compiled functions hide their signatures, and torchreid's need a max rank and the CUHK03 switch.
    tails = [[MAX_RANK], [MAX_RANK, False]] if is_open else []
    return [first, *(Binding(positional + tail, values) for tail in tails)]


def _by_name(parameters: list[Parameter]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for each in parameters:
        required, role = each.default is each.empty, _role_of(each.name)
        if _RANK_LIMIT.fullmatch(each.name):
            if required or (isinstance(each.default, int) and each.default > MAX_RANK):
                values[each.name] = MAX_RANK
        elif _SWITCH.fullmatch(each.name):
            values |= {each.name: False} if required else {}
        elif role and role not in values.values():
            # An optional matrix beside features, or the reverse, is an alternative to them.
            is_spare = _holds_scores(role) and any(
                _holds_scores(other) and other.part != role.part for other in values.values()
            )
            if required or (each.default is None and not is_spare):
                values[each.name] = role
    return values


def _role_of(name: str) -> Role | None:
    if short := re.fullmatch(r"([qg])_?([lpyc])s?", name.lower()):
        return Role(_INITIALS[short[2]], meaning_of(short[1]).side)
    meaning = meaning_of(name)
    if meaning.part in MATRICES:
        return Role(meaning.part)
    side = "gallery" if meaning.side == "test" else meaning.side
    part = meaning.part or (None if meaning.other_words else "features")
    return Role(part, side) if part in _PARTS and side in ("query", "gallery") else None


def _holds_scores(value: object) -> bool:
    return isinstance(value, Role) and value.part in (*MATRICES, "features")


def _missing(given: list[Any], unknown: int, is_open: bool) -> list[Role]:
    """What the parameters with unknown names must take, in the usual order."""
    labels = [each for each in _USUAL_ORDER[1:] if each not in given]
    if any(each in given for each in _both("features")):
        return [each for each in _both("features") if each not in given] + labels
    if any(map(_holds_scores, given)):
        return labels
    # Labels come in pairs, so what is left over is one matrix or two sets of features.
    if is_open or (unknown - len(labels)) % 2:
        return [Role("scores" if unknown else "distances"), *labels]
    return _both("features") + labels


def _lists_ranks(default: object) -> bool:
    return isinstance(default, list | tuple) and all(isinstance(each, int) and each > 0 for each in default)


def _require_complete(binding: Binding, source: str) -> None:
    needed = {"id", *(binding.parts & set(_PARTS))} | (
        set() if binding.parts & set(MATRICES) else {"features"}
    )
    for part in (each for each in _PARTS if each in needed):
        for role in _both(part):
            if role not in binding.arguments:
                wanted = (
                    "a distance matrix, or features for both sides" if part == "features" else f"the {role}"
                )
                raise InputError(source, f"none of its parameters takes {wanted}", f"Probe {WRAPPER}.")
