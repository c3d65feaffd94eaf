"""The evaluation protocol as a value, and its signature: one line of text that parses back."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import quote, unquote

from reid_audit.errors import InputError

_SIGNATURE_START = "reid-audit/1"
MAX_RANK = 100_000


@dataclass(frozen=True)
class Protocol:
    """Every choice that changes a figure. docs/reference/protocols.md describes each."""

    # "id" for identities; the others are for places.
    truth: str = "id"
    metric: str = "cosine"
    ap: str = "step"
    cmc: str = "first-match"
    camera_rule: str = "same-id"
    sequence_rule: str = "ignore"
    ignore_same: tuple[str, ...] = ()
    require_same: tuple[str, ...] = ()
    junk: str = "ignore"
    distractors: str = "keep"
    unmatched: str = "drop"
    gallery: str = "all"
    leave_one_out: bool = True
    multi_query: bool = False
    query_expansion: str = "no"
    rerank: str = "no"
    # k1, k2, lambda, and the power of the Euclidean distance that re-ranking starts from.
    rerank_with: str = "20:6:0.3:2"
    min_gap: float | None = None
    max_gap: float | None = None
    forward_only: bool = False
    balanced: bool = False
    radius: float | None = None
    tolerance: float | None = None
    task: str = "im2im"
    window: int = 3
    subtask: str = "all"
    cities: tuple[str, ...] = ()
    ranks: tuple[int, ...] = (1, 5, 10, 20)

    @property
    def is_for_places(self) -> bool:
        return self.truth != "id"

    @property
    def is_post_processed(self) -> bool:
        return "yes" in (self.rerank, self.query_expansion)

    @property
    def rerank_parameters(self) -> tuple[int, int, float, int]:
        return _rerank_parameters(self.rerank_with)

    def settings(self) -> dict[str, str]:
        """Every setting, defaults included, spelled as flags and config take them."""
        return {each.name.replace("_", "-"): _spell(getattr(self, each.name)) for each in fields(self)}

    def signature(self, split: str) -> str:
        idle: tuple[str, ...] = _IDENTITY_SETTINGS if self.is_for_places else _PLACE_SETTINGS
        idle += ("rerank-with",) if self.rerank == "no" else ()
        settings = {name: value for name, value in self.settings().items() if name not in idle} | {
            "split": split
        }
        return ",".join([_SIGNATURE_START, *(f"{name}={value}" for name, value in settings.items())])

    @property
    def metric_names(self) -> list[str]:
        if self.is_for_places:
            return [f"{name}@{k}" for name in ("recall", "map") for k in self.ranks]
        names = ["mAP", "mINP", *(f"rank-{k}" for k in self.ranks)]
        return names + [f"balanced-{name}" for name in names if self.balanced and name != "mINP"]


_PLACE_SETTINGS = ("radius", "tolerance", "task", "window", "subtask", "cities")
_IDENTITY_SETTINGS = ("ap", "cmc", "camera-rule", "junk", "distractors", "gallery", "multi-query", "balanced")
CHOICES = {
    "truth": ("id", "radius", "frames", "lists", "place", "none"),
    "task": ("im2im", "im2seq", "seq2im", "seq2seq"),
    "subtask": ("all", "s2w", "w2s", "o2n", "n2o", "d2n", "n2d"),
    "metric": ("cosine", "euclidean", "dot", "given"),
    "ap": ("step", "trapezoid"),
    "cmc": ("first-match", "all-shots", "single-shot", "identity"),
    "camera_rule": ("same-id", "off", "whole-camera", "sysu"),
    "sequence_rule": ("ignore", "keep"),
    "junk": ("ignore", "keep"),
    "distractors": ("keep", "drop"),
    "unmatched": ("drop", "zero"),
    "gallery": ("all", "one-per-id"),
}


def parse_settings(written: Mapping[str, object], source: str) -> dict[str, Any]:
    """Turn settings as flags, config or a signature spell them into fields of `Protocol`."""
    parsed: dict[str, Any] = {}
    for key, value in written.items():
        name = key.replace("-", "_")
        if name in CHOICES:
            parsed[name] = choose(str(value).strip().lower(), CHOICES[name], f"value of {key}", source)
            continue
        choose(name.replace("_", "-"), Protocol().settings(), "protocol setting", source)
        parser, expected = _PARSERS[name]
        try:
            parsed[name] = parser(value)
        except (ValueError, KeyError) as problem:
            raise InputError(source, f"{key} is {value!r}", f"Give {expected}.") from problem
    return parsed


def is_signature(text: str) -> bool:
    return "=" in text


def parse_signature(text: str, source: str) -> tuple[dict[str, Any], str | None]:
    """The settings that a signature spells out, and its fingerprint of the split."""
    # A signature copied from a narrow terminal or a PDF has line breaks in it.
    parts = "".join(text.split()).removeprefix(_SIGNATURE_START + ",").split(",")
    if broken := [part for part in parts if "=" not in part]:
        raise InputError(
            source,
            f"{broken[0]!r} is not part of a signature",
            "Paste the whole line, or upgrade reid-audit.",
        )
    written = dict(part.split("=", 1) for part in parts)
    split = written.pop("split", None)
    return parse_settings(written, source), split


def choose(word: str, known: Iterable[str], what: str, source: str) -> str:
    """`word` if it is known; otherwise an error that suggests the nearest."""
    options = list(known)
    if word in options:
        return word
    nearest = difflib.get_close_matches(word, options, n=1)
    suggestion = f"Did you mean {nearest[0]}? " if nearest else ""
    raise InputError(
        source, f"{word!r} is not a known {what}", f"{suggestion}Use one of: {', '.join(options)}."
    )


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return "+".join(quote(str(item), safe="") for item in value) or "none"
    return (
        "none"
        if value is None
        else repr(value).removesuffix(".0")
        if isinstance(value, float)
        else str(value)
    )


def _items(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [item for part in value for item in _items(part)]
    return [
        unquote(item.strip()) for item in re.split("[+,]", str(value)) if item.strip() not in ("", "none")
    ]


def _columns(value: object) -> tuple[str, ...]:
    return tuple(sorted({item.lower().replace(" ", "_") for item in _items(value)}))


def _ranks(value: object) -> tuple[int, ...]:
    ranks = tuple(sorted({int(item) for item in _items(value)}))
    if not ranks or ranks[0] < 1 or ranks[-1] > MAX_RANK:
        raise ValueError
    return ranks


def _switch(value: object) -> bool:
    return {"yes": True, "true": True, "no": False, "false": False}[str(value).lower()]


def _seconds(value: object) -> float | None:
    text = str(value).strip().lower()
    if text == "none":
        return None
    number = text.rstrip("sminhd")
    seconds = float(number) * {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}[text[len(number) :]]
    if not 0 <= seconds < math.inf:
        raise ValueError
    return seconds


def _distance(value: object) -> float | None:
    text = str(value).strip().lower()
    if text == "none":
        return None
    if not 0 <= (distance := float(text.removesuffix("m"))) <= 1e6:
        raise ValueError
    return distance


def _window(value: object) -> int:
    if (length := int(str(value))) not in range(1, 1000, 2):
        raise ValueError
    return length


def _rerank_parameters(value: object) -> tuple[int, int, float, int]:
    given = re.split("[:,]", str(value))
    k1, k2, blend, power = given + Protocol.rerank_with.split(":")[len(given) :]
    if not (1 <= int(k2) <= int(k1) <= 200 and 0 <= float(blend) <= 1 and int(power) in (2, 4)):
        raise ValueError
    return int(k1), int(k2), float(blend), int(power)


_PARSERS: dict[str, tuple[Callable[[object], Any], str]] = {
    **dict.fromkeys(["ignore_same", "require_same"], (_columns, "column names")),
    **dict.fromkeys(["leave_one_out", "multi_query", "forward_only", "balanced"], (_switch, "true or false")),
    **dict.fromkeys(["min_gap", "max_gap"], (_seconds, "seconds, or a time such as 5m, 2h or 1d")),
    **dict.fromkeys(["rerank", "query_expansion"], (lambda value: _spell(_switch(value)), "true or false")),
    "rerank_with": (
        lambda value: ":".join(map(_spell, _rerank_parameters(value))),
        "k1:k2:lambda:power, as in 20:6:0.3:2",
    ),
    "radius": (_distance, "metres, as in 25"),
    "tolerance": (_distance, "a number of frames"),
    "window": (_window, "an odd number of frames"),
    "cities": (lambda value: tuple(_items(value)), "the names of city folders, as in cph,sf"),
    "ranks": (_ranks, f"whole numbers from 1 to {MAX_RANK:,}, as in 1,5,10"),
}
