"""A claim from a file: JSON, or a log."""

import json
import re
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.figures.logs import read_log
from reid_audit.formats.text import read_bytes, read_text
from reid_audit.metrics.definitions import metric_name
from reid_audit.model.claim import Claim

_MAX_MEGABYTES = 4
_MAX_DEPTH = 32
_CURVE_RANKS = (1, 5, 10, 20)
_EXAMPLE = 'Write it as {"mAP": 72.3, "rank-1": 88.1}.'
# One object to a line, or the single line that fast-reid's metrics.json may be.
_JSON_LINES = re.compile(rb'\{[^\n]*\}\s*\n\s*\{|\{(?=[^\n]*"iteration": )(?=[^\n]*Rank-1": )[^\n]*mINP": ')


class _Members(list[tuple[str, object]]):
    """A JSON object, with any repeated keys kept."""


def read_claim(path: Path) -> Claim:
    """The figures in a JSON file, or else the last result in a log."""
    if path.suffix.lower() == ".json" and not _JSON_LINES.match(read_bytes(path)):
        return _json_claim(path)
    claim = read_log(path)
    if claim is None:
        raise InputError(
            path,
            "it holds no result in a known format",
            "Give the log of a finished evaluation, or the figures themselves, as in --claim mAP=72.3.",
        )
    return claim


def _json_claim(path: Path) -> Claim:
    document = _load(path)
    if type(document) is list and len(document) == 1:
        document = document[0]
    if not isinstance(document, _Members):
        raise InputError(path, "it is not a JSON object", _EXAMPLE)
    groups = {"": _Members()}
    for key, value in document:
        # Loggers flatten {"test": {"mAP": ...}} to "test/mAP" or "test_mAP".
        flat = (
            None
            if _metric(key)
            else re.fullmatch(r"(.{1,60}?)[/_]((?:rank|top|cmc|recall|r|m).{1,20})", key, re.I)
        )
        if flat and _metric(flat[2]):
            groups.setdefault(flat[1], _Members()).append((flat[2], value))
        elif isinstance(value, _Members) and not (_is_curve(key) or _metric(key)):
            groups.setdefault(key, _Members()).extend(value)
        else:
            groups[""].append((key, value))
    found = {
        name: figures
        for name, members in groups.items()
        if not name.lower().startswith("best") and (figures := _figures(path, members))
    }
    if not found:
        raise InputError(path, "it holds no metric: no mAP, mINP, rank-K or cmc", _EXAMPLE)
    names: list[str] = [name for name in ("", "metrics") if name in found] or list(found)
    if len(names) > 1 and names[0]:
        raise InputError(path, f"it holds results under both {names[0]!r} and {names[1]!r}", "Keep one.")
    return Claim.parse(_without_repeats(path, [pair for name in names for pair in found[name]]), path.name)


def _load(path: Path) -> object:
    too_deep = InputError(path, f"it is nested more than {_MAX_DEPTH} levels deep", _EXAMPLE)
    try:
        # Numbers stay text, so that trailing zeros count.
        document = json.loads(
            read_text(path, _MAX_MEGABYTES),
            parse_float=str,
            parse_int=str,
            parse_constant=str,
            object_pairs_hook=_Members,
        )
    except json.JSONDecodeError as error:
        raise InputError(path, f"line {error.lineno} is not valid JSON ({error.msg})", _EXAMPLE) from error
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(_MAX_DEPTH):
        level = [
            item[1] if isinstance(item, tuple) else item
            for holder in level
            if isinstance(holder, list)
            for item in holder
        ]
    if any(isinstance(item, list) for item in level):
        raise too_deep
    return document


def _metric(key: str) -> str | None:
    return metric_name(key.rstrip("(%) "))


def _is_curve(key: str) -> bool:
    return re.sub(r"[\s_-]", "", key.lower()) in ("cmc", "cmccurve", "cmcscores", "allcmc")


def _figures(path: Path, members: _Members) -> list[tuple[str, str]]:
    figures = []
    for key, value in members:
        if (metric := _metric(key)) and value not in (None, ""):
            if not isinstance(value, str):
                raise InputError(path, f"{key} is not a single number", _EXAMPLE)
            figures.append((metric, value + "%" if "%" in key and "%" not in value else value))
    # A rank that is spelled out is the reported one; the curve beside it may have more digits.
    spelled_out = {metric for metric, _ in figures}
    for key, value in members:
        if _is_curve(key) and isinstance(value, list):
            points = _figures(path, _curve_points(value, dict(members).get("ranks")))
            figures += [point for point in points if point[0] not in spelled_out]
    return figures


def _curve_points(curve: list[object] | _Members, ranks: object) -> _Members:
    if isinstance(curve, _Members):
        return _Members((f"rank-{key}" if key.isdecimal() else key, value) for key, value in curve)
    if type(ranks) is list and len(ranks) == len(curve):
        return _Members((f"rank-{rank}", value) for rank, value in zip(ranks, curve, strict=True))
    return _Members((f"rank-{rank}", curve[rank - 1]) for rank in _CURVE_RANKS if rank <= len(curve))


def _without_repeats(path: Path, figures: list[tuple[str, str]]) -> dict[str, str]:
    written: dict[str, str] = {}
    for metric, value in figures:
        if written.setdefault(metric, value) != value:
            raise InputError(path, f"{metric} is given twice, with different values", "Keep one.")
    return written
