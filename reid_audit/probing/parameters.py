"""Which of an evaluator's parameters takes what, told by their names and otherwise by their order."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

import numpy as np

from reid_audit.errors import InputError
from reid_audit.probing.trials import MAX_RANK
from reid_audit.reading.vocabulary import MATRICES, meaning_of

WRAPPER = "a wrapper that takes (distmat, q_pids, g_pids, q_camids, g_camids) and returns (cmc, mAP)"
_PARTS = ("features", "id", "camera", "sequence", "clothes")
_INITIALS = {"l": "id", "p": "id", "y": "id", "c": "camera"}
_RANK_LIMIT = re.compile(r"(max|num|n|cmc)?_?(ranks?|top_?ks?|ks?|k_?values)(_list)?", re.IGNORECASE)
USUAL_RANKS = (1, 5, 10, 20)
_SWITCH = re.compile(r"(use|is|with|do)_.*|verbose")


@dataclass(frozen=True)
class Role:
    """A crafted value: one of `MATRICES`, the number of queries, or features or labels."""

    part: str
    # Features and labels with no side are those of all the images.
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
    # The ranks that it is given, or takes by default.
    ranks: list[int] = field(default_factory=list)

    @property
    def arguments(self) -> list[Any]:
        return [*self.positional, *self.keywords.values()]

    @property
    def parts(self) -> set[str]:
        return {each.part for each in self.arguments if isinstance(each, Role)}

    @property
    def one_set(self) -> bool:
        return Role("id") in self.arguments and "num_query" not in self.parts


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
    if (undivided := _undivided(unknown, values)) and not is_open:
        values, unknown = values | undivided, []
    missing = _missing([*values.values()], len(unknown), is_open)
    for name in sorted(unknown, key=lambda name: meaning_of(name).side is None):
        role = next((each for each in missing if _may_take(name, each)), None)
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
    limits = [values.get(each.name, each.default) for each in named if _RANK_LIMIT.fullmatch(each.name)]
    ranks = [int(k) for each in limits[:1] for k in np.ravel(each) if isinstance(k, np.integer) and k > 0]
    positional = [values.pop(name) for name in by_place if name in values] + (missing if is_open else [])
    first = Binding(positional, values, ranks)
    _require_complete(first, source)
    # Compiled functions hide their signatures, and torchreid's need a max rank and the CUHK03 switch.
    tails = [[MAX_RANK], [MAX_RANK, False]] if is_open else []
    ways = [first, *(Binding(positional + tail, values) for tail in tails)]
    # A name such as `topk` may want a number or a list.
    return [*ways, _with_listed_ranks(first)] if MAX_RANK in first.arguments else ways


def _with_listed_ranks(binding: Binding) -> Binding:
    def listed(value: object) -> object:
        return list(USUAL_RANKS) if value == MAX_RANK else value

    keywords = {name: listed(each) for name, each in binding.keywords.items()}
    return Binding(list(map(listed, binding.positional)), keywords, list(USUAL_RANKS))


def _undivided(unknown: list[str], values: dict[str, Any]) -> dict[str, Role]:
    """The roles in a call such as (features, labels), which takes all the images together; else none."""
    roles = {name: Role(meaning_of(name).part or "") for name in unknown}
    parts = [each.part for each in roles.values()]
    has_sides = any(isinstance(each, Role) and each.side for each in values.values())
    is_clear = len(set(parts)) == len(parts) and {"id"} <= set(parts) <= {*_PARTS, "num_query"}
    return roles if is_clear and not has_sides else {}


def _may_take(name: str, role: Role) -> bool:
    """`cam1` takes cameras and `q_views` something of the queries. Sorted indices are none of ours."""
    meaning = meaning_of(name)
    is_part = meaning.part not in (*_PARTS, "rows", "image", "num_query") or meaning.part == role.part
    return is_part and meaning.side in (None, role.side)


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


def _require_complete(binding: Binding, source: str) -> None:
    needed = {"id", *(binding.parts & set(_PARTS))} | (
        set() if binding.parts & set(MATRICES) else {"features"}
    )
    for part in (each for each in _PARTS if each in needed):
        for role in _both(part):
            if role not in binding.arguments and Role(part) not in binding.arguments:
                wanted = (
                    "a distance matrix, or features for both sides" if part == "features" else f"the {role}"
                )
                raise InputError(source, f"none of its parameters takes {wanted}", f"Probe {WRAPPER}.")
