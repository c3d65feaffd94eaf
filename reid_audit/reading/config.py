"""Reads one config: `reid-audit.toml`, or `[tool.reid-audit]` in `pyproject.toml`."""

import os
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from reid_audit.catalog.benchmarks import benchmark_name
from reid_audit.catalog.presets import parse_declaration
from reid_audit.errors import InputError
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.formats.text import codec_name, read_bytes, read_toml
from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.protocol import Protocol, flag_name, parse_settings
from reid_audit.model.settings import Gate, Limits, Settings, Threshold, Waiver
from reid_audit.reading.vocabulary import AXES
from reid_audit.support.choices import choose

T = TypeVar("T")

CONFIG_FILE = "reid-audit.toml"


def _keys_of(section: Any) -> list[str]:
    return [flag_name(each.name) for each in fields(section)]


_GATE_KEYS = _keys_of(Gate)
_TOP_KEYS = ["paths", "columns", "protocol", "thresholds", "claim", "benchmark", "encoding", "inherit"]
_OTHER_LABELS = [flag_name(part) for part in COLUMN_PARTS if part not in ("id", "camera", "image")]
_LABELS = ["ids", "cameras", "names", *_OTHER_LABELS]
PATH_SETTINGS = [
    *("bundle", "features", "distances", "similarities", "scores", "labels", "num-query", "images", "claim"),
    *("positives", "threshold", "predictions", *AXES),
    *_LABELS,
    *(
        "-".join(filter(None, [side, part]))
        for side in ("query", "gallery", "train", "multi-query")
        for part in ("", "features", "images", "rows", *AXES, *_LABELS)
    ),
]
_SECTION_OF = {
    **dict.fromkeys((key for key in PATH_SETTINGS if key != "claim"), "paths"),
    **dict.fromkeys(["preset", *_keys_of(Protocol)], "protocol"),
    **dict.fromkeys(_keys_of(Limits), "thresholds"),
    "day-first": "columns",
}
_MOST = {"occlusion": 1, "identity_similarity": 1, "phash_radius": 64}
_OUR_TABLE = re.compile(rb"tool\W{1,4}reid[-_]audit|reid[-_]audit\W?\s*=\s*\{")


@dataclass(frozen=True)
class Config:
    # The files that it was merged from, nearest first.
    files: tuple[Path, ...] = ()
    settings: Settings = field(default_factory=Settings)
    paths: Mapping[str, str | int] = field(default_factory=dict)
    # A part, such as "id", and the header that plays it.
    columns: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None
    # The encoding of the text files that are not UTF-8.
    encoding: str | None = None
    # Whether the configs further up apply too.
    inherits: bool = True
    # The TOML of the nearest file, with decimals as text.
    written: Mapping[str, Any] = field(default_factory=dict)


def configs_in(folder: Path) -> list[Config]:
    """`reid-audit.toml` comes before `pyproject.toml`."""
    own, project = folder / CONFIG_FILE, folder / "pyproject.toml"
    found = [read_config(own)] if os.path.isfile(own) else []
    # A pyproject.toml without our table is not parsed, so a fault in it cannot stop the audit.
    is_readable = os.path.isfile(project) and os.access(project, os.R_OK)
    if is_readable and _OUR_TABLE.search(read_bytes(project)) and _table(project):
        found.append(read_config(project))
    return found


def read_config(path: Path) -> Config:
    table, source = _table(path), str(path)
    for key in table:
        if key in _SECTION_OF:
            raise InputError(
                source, f"{key!r} is not a setting at the top", f"Put it under [{_SECTION_OF[key]}]."
            )
        choose(key, [*_TOP_KEYS, *_GATE_KEYS], "setting", source)
    paths, columns, claim, thresholds = (
        _subtable(table.get(name, {}), name, source) for name in ("paths", "columns", "claim", "thresholds")
    )
    for key, value in paths.items():
        choose(key, PATH_SETTINGS, "setting under [paths]", source)
        if not (isinstance(value, str) and value) and not (key == "num-query" and type(value) is int):
            raise InputError(source, f"paths.{key} is {value!r}, not a path", "Give a path, in quotes.")
    day_first = _switch(columns.pop("day-first", None), "columns.day-first", source)
    known = [*(part.replace("_", "-") for part in COLUMN_PARTS), "day-first"]
    renames = {
        choose(key.replace("_", "-"), known, "column", source).replace("-", "_"): str(value)
        for key, value in columns.items()
    }
    settings = Settings(
        _declaration(table.get("protocol", {}), source),
        Claim.parse(claim, path.name) if claim else None,
        _limits({key: value for key, value in thresholds.items() if not isinstance(value, dict)}, source),
        _gate({key: table[key] for key in _GATE_KEYS if key in table}, source),
        benchmark_name(str(table["benchmark"]), source) if "benchmark" in table else None,
        thresholds=_thresholds_of_checks(thresholds, source),
    )
    inherits = _switch(table.get("inherit"), "inherit", source) is not False
    encoding = str(table["encoding"]) if "encoding" in table else None
    codec_name(encoding, source)
    return Config((path,), settings, paths, renames, day_first, encoding, inherits, table)


def _switch(written: object, name: str, source: str) -> bool | None:
    if not isinstance(written, bool | None):
        raise InputError(source, f"{name} is {written!r}", "Write true or false, without quotes.")
    return written


def _table(path: Path) -> dict[str, Any]:
    document = read_toml(path, "Text goes in quotes, and a Windows path in single quotes.")
    if path.name == "pyproject.toml" or "tool" in document:
        tools = _subtable(document.get("tool", {}), "tool", str(path))
        document = _subtable(
            tools.get("reid-audit", tools.get("reid_audit", {})), "tool.reid-audit", str(path)
        )
    return document


def _subtable(written: object, name: str, source: str) -> dict[str, Any]:
    if not isinstance(written, dict):
        remedy = f"Write its settings below a line [{name}]."
        hint = ' To name a log, write claim = "FILE" under [paths].' if name == "claim" else ""
        raise InputError(source, f"{name} is {written!r}, not a table", remedy + hint)
    return dict(written)


def _limits(written: object, source: str) -> Limits:
    limits = _section(Limits, written, "thresholds", source)
    for each, value in zip(fields(limits), astuple(limits), strict=True):
        most = _MOST.get(each.name, 1e12)
        if not all(0 <= number <= most for number in (value if isinstance(value, tuple) else [value or 0])):
            cause = f"thresholds.{each.name.replace('_', '-')} is {value}"
            raise InputError(source, cause, f"Give a number from 0 to {most:g}.")
    return limits


def _thresholds_of_checks(written: Mapping[str, object], source: str) -> tuple[Threshold, ...]:
    return tuple(
        Threshold(check, name, value, source)
        for check, table in written.items()
        if isinstance(table, dict)
        for name, value in table.items()
    )


def _declaration(written: object, source: str) -> Declaration:
    if isinstance(written, str):
        return parse_declaration(written, source)
    settings = _subtable(written, "protocol", source)
    base = parse_declaration(str(settings.pop("preset")), source) if "preset" in settings else Declaration()
    return base.updated(parse_settings(settings, source))


def _gate(written: dict[str, Any], source: str) -> Gate:
    if isinstance(written.get("fail-on"), str):
        written["fail-on"] = written["fail-on"].strip().lower()
    for key in ("select", "ignore", "require"):
        if isinstance(written.get(key), str):
            written[key] = [each.strip() for each in written[key].split(",")]
    if "waivers" in written:
        waivers = written["waivers"] if isinstance(written["waivers"], list) else [written["waivers"]]
        written["waivers"] = [_section(Waiver, each, "waivers", source) for each in waivers]
    if unreasoned := [waiver.check for waiver in written.get("waivers", []) if not waiver.reason.strip()]:
        raise InputError(
            source, f"the waiver of {unreasoned[0]} gives no reason", "Say why the finding is acceptable."
        )
    return _section(Gate, written, "", source)


def _section(kind: type[T], written: object, name: str, source: str) -> T:
    table = _subtable(written, name, source)
    values = {
        choose(key, _keys_of(kind), f"setting under [{name}]", source).replace("-", "_"): value
        for key, value in table.items()
    }
    if not values and kind is not Waiver:
        return kind()
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as problem:
        first = problem.errors()[0]
        place = ".".join(filter(None, [name, *map(str, first["loc"][:1])])).replace("_", "-")
        remedy = "Correct it; docs/reference/config.md lists the settings."
        raise InputError(source, f"{place} is not valid ({first['msg']})", remedy) from problem
