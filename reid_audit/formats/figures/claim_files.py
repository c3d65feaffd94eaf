"""A claim from a file: JSON, or a log."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.figures.logs import read_log
from reid_audit.formats.text import read_bytes
from reid_audit.metrics.spellings import read_name
from reid_audit.model.claim import CURVE_RANKS, NUMBER, Claim, group_figures, trial_number

# The signature in a report of our own.
OWN_REPORT = re.compile(rb"reid-audit/\d+,")
_MAX_MEGABYTES = 4
_MAX_DEPTH = 32
_EXAMPLE = 'Write it as {"mAP": 72.3, "rank-1": 88.1}.'
# One object to a line, or the single line that fast-reid's metrics.json may be.
_JSON_LINES = re.compile(rb'\{[^\n]*\}\s*\n\s*\{|\{(?=[^\n]*"iteration": )(?=[^\n]*Rank-1": )[^\n]*mINP": ')
_FRACTION = re.compile(r"\d(?:\.\d+)?(?:e-\d+)?")
_CURVE = re.compile(r"(?i)(.*?)(?:all)?[\s_-]?cmc[\s_-]?(?:curve|scores)?")
_SPREAD = re.compile(r" ?(?:±|\+/?-) ?[\d.]+")
_SETTINGS = re.compile(r"(?i)config|cfg|args|opts?|options|settings|h?params|hyperparameters")
_RANK_SETTING = re.compile(r"(?i)(?:\w+_)?(?:rank|top_?k|precision)")
_COUNT = re.compile(r"(?i)(?:^|[/_])(?:n_|k\d?$|id$|query|gallery|height|width)|[^s]s$")
# A key whose values may be listed by rank, as in "recall": {"1": 81.2}.
_BY_RANK = re.compile(r"(?i)(.*?)(?:recalls?|ranks?)")


class _Members(list[tuple[str, object]]):
    """A JSON object, with any repeated keys kept."""


def read_claim(path: Path, encoding: str | None = None) -> Claim:
    """The figures in a JSON file, or else the last result in a log."""
    if path.suffix.lower() == ".json" and not _JSON_LINES.match(read_bytes(path)):
        return _json_claim(path)
    claim = read_log(path, encoding)
    if claim is None:
        raise InputError(
            path,
            "it holds no result in a known format" + (f", when it is read as {encoding}" if encoding else ""),
            "Give the log of a finished evaluation, or the figures themselves, as in --claim mAP=72.3.",
        )
    return claim


def _json_claim(path: Path) -> Claim:
    document = _load(path)
    if type(document) is list and len(document) == 1:
        document = document[0]
    if not isinstance(document, _Members):
        raise InputError(path, "it is not a JSON object", _EXAMPLE)
    written = _audited_figures(document) or list(_flattened(path, document, ""))
    groups, unread = group_figures((name, text) for name, text in written if text)
    if not groups:
        found = f", only {', '.join(unread[:5])}" if unread else ""
        raise InputError(path, f"it holds no metric: no mAP, mINP, rank-K or cmc{found}", _EXAMPLE)
    unread += [name for name, text in written if not text and read_name(name).looks_like_metric]
    claims, unknown = [], _unknown_numbers(written)
    for label, figures in groups.items():
        claim = Claim.of(figures, f"{path.name} ({label})" if len(groups) > 1 else path.name, unread)
        doubtful = [name for name, text in unknown.items() if _may_be_a_figure(name, text, claim)]
        unused = tuple(f"{path.name}:{name}" for name in unknown if name not in doubtful)
        claim = replace(claim, unread=(*claim.unread, *doubtful), unused=unused)
        claims.append(replace(claim, label=label, trial=trial_number(label)))
    return replace(claims[-1], alternatives=tuple(claims[:-1]))


def _load(path: Path) -> object:
    too_deep = InputError(path, f"it is nested more than {_MAX_DEPTH} levels deep", _EXAMPLE)
    # A report lists rows, so it may be larger than anything that people write.
    is_report = OWN_REPORT.search(read_bytes(path))
    try:
        # Numbers stay text, so that trailing zeros count.
        document = json.loads(
            read_bytes(path) if is_report else read_bytes(path, _MAX_MEGABYTES),
            parse_float=str,
            parse_int=str,
            parse_constant=str,
            object_pairs_hook=_Members,
        )
    except json.JSONDecodeError as error:
        raise InputError(path, f"line {error.lineno} is not valid JSON ({error.msg})", _EXAMPLE) from error
    except UnicodeDecodeError as error:
        raise InputError(path, "it is not UTF-8 or UTF-16 text", "Save it as UTF-8.") from error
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


def _audited_figures(document: _Members) -> list[tuple[str, str]]:
    """The figures of a saved report. They were computed and not rounded, so 0.5 is 0.500000."""
    audited = dict(document).get("audited")
    parts = dict(audited) if isinstance(audited, _Members) else {}
    metrics = parts.get("metrics")
    if "signature" not in parts or not isinstance(metrics, _Members):
        return []
    texts = ((name, str(value)) for name, value in metrics)
    return [(name, f"{float(text):.6f}" if _FRACTION.fullmatch(text) else text) for name, text in texts]


def _flattened(path: Path, members: _Members, prefix: str) -> Iterator[tuple[str, str]]:
    """Each value under its whole name, as in `test/mAP`. A null or a list is blank."""
    spelled_out = {read_name(key).metric for key, _ in members} - {None}
    for key, value in members:
        name = prefix + key
        if _RANK_SETTING.fullmatch(key) and str(value).isdecimal():
            continue
        if not isinstance(value, list):
            yield name, _SPREAD.sub("", value) if isinstance(value, str) else ""
        elif points := _curve_points(key, value, dict(members).get("ranks")):
            # A rank that is spelled out is the reported one; the curve beside it may have more digits.
            further = _Members(point for point in points if read_name(point[0]).metric not in spelled_out)
            yield from _flattened(path, further, prefix)
        elif isinstance(value, _Members) and (not read_name(key).metric or "mean" in dict(value)):
            if not _SETTINGS.fullmatch(key):
                yield from _flattened(path, value, f"{name}/")
        elif (spelling := read_name(name)).metric and not (spelling.label or spelling.is_aside):
            raise InputError(path, f"{name} is not a single number", _EXAMPLE)
        elif not all(str(each).isdecimal() for each in value):
            # Whole numbers are a setting, as in "ranks": [1, 5].
            yield name, ""


def _curve_points(key: str, curve: list[object], ranks: object) -> _Members:
    found = _CURVE.fullmatch(key)
    if isinstance(curve, _Members):
        if not (found := found or _BY_RANK.fullmatch(key)):
            return _Members()
        return _Members((found[1] + (f"rank-{k}" if k.isdecimal() else k), value) for k, value in curve)
    if found is None:
        return _Members()
    if type(ranks) is list and len(ranks) == len(curve):
        return _Members((f"{found[1]} rank-{k}".strip(), each) for k, each in zip(ranks, curve, strict=True))
    return _Members((f"{found[1]} rank-{k}".strip(), curve[k - 1]) for k in CURVE_RANKS if k <= len(curve))


def _unknown_numbers(written: list[tuple[str, str]]) -> dict[str, str]:
    """The numbers that stand beside the claimed ones, under unknown names."""
    homes = {name.rpartition("/")[0] for name, _ in written if read_name(name).metric}
    return {
        name: text
        for name, text in written
        if name.rpartition("/")[0] in homes
        and NUMBER.fullmatch(text)
        and not ((each := read_name(name)).looks_like_metric or each.is_no_figure or each.is_aside)
    }


def _may_be_a_figure(name: str, text: str, claim: Claim) -> bool:
    if not claim.in_percent:
        return bool(re.fullmatch(r"0[.,][1-9]\d+|.*%", text))
    if re.fullmatch(r"[1-9]\d|100", text):
        # Whole numbers are mostly counts and settings. JavaScript writes the figure 90.0 so, too.
        return int(text) >= 50 * min(claim.metrics.values()) and not _COUNT.search(name)
    return bool(re.fullmatch(r"[1-9]\d?[.,]\d+|100[.,]0+|.*%", text))
