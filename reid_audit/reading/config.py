"""`reid-audit.toml`, or `[tool.reid-audit]` in `pyproject.toml`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from reid_audit.claim import Claim
from reid_audit.errors import InputError
from reid_audit.presets import Declaration
from reid_audit.protocol import choose, parse_settings
from reid_audit.reading.columns import COLUMN_PARTS
from reid_audit.reading.text import read_text
from reid_audit.settings import Gate, Limits, Settings, Waiver

T = TypeVar("T")

CONFIG_FILE = "reid-audit.toml"
_MAX_MEGABYTES = 1
_GATE_KEYS = [each.name.replace("_", "-") for each in fields(Gate)]
_LABELS = (
    "ids",
    "cameras",
    "names",
    *(part for part in COLUMN_PARTS if part not in ("id", "camera", "image")),
)
PATH_SETTINGS = [
    *("bundle", "features", "distances", "similarities", "scores", "labels", "num-query", "images", "claim"),
    *(part.replace("_", "-") for part in _LABELS),
    *(
        "-".join(filter(None, [side, part.replace("_", "-")]))
        for side in ("query", "gallery", "train", "multi-query")
        for part in ("", "features", "images", *_LABELS)
    ),
]


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    settings: Settings = field(default_factory=Settings)
    paths: Mapping[str, str | int] = field(default_factory=dict)
    # A part, such as "id", and the header that plays it.
    columns: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None


def find_config(folder: Path) -> Config:
    """The nearest config at or above the experiment, within its repository; else the current folder's."""
    folder = folder.resolve()
    upwards = [folder, *folder.parents]
    top = next((at for at, each in enumerate(upwards) if (each / ".git").exists()), len(upwards))
    for each in [*upwards[: top + 1], Path.cwd()]:
        if (path := each / CONFIG_FILE).is_file():
            return read_config(path)
        if (
            (path := each / "pyproject.toml").is_file()
            and b"reid-audit" in path.read_bytes()
            and _table(path)
        ):
            return read_config(path)
    return Config()


def read_config(path: Path) -> Config:
    table, source = _table(path), str(path)
    for key in table:
        choose(key, ["paths", "columns", "protocol", "thresholds", "claim", *_GATE_KEYS], "setting", source)
    paths = _validated(dict[str, str | int], table.get("paths", {}), "paths", source)
    for key, value in paths.items():
        choose(key, PATH_SETTINGS, "setting under [paths]", source)
        if isinstance(value, int) and key != "num-query":
            raise InputError(source, f"paths.{key} is a number", "Give a path, in quotes.")
    columns = dict(_validated(dict[str, Any], table.get("columns", {}), "columns", source))
    day_first = _validated(bool | None, columns.pop("day-first", None), "columns.day-first", source)
    renames = {
        choose(key.replace("-", "_"), [*COLUMN_PARTS, "day-first"], "column", source): str(value)
        for key, value in columns.items()
    }
    claim = _validated(dict[str, str | int], table.get("claim", {}), "claim", source)
    settings = Settings(
        _declaration(table.get("protocol", {}), source),
        Claim.parse(claim, path.name) if claim else None,
        _section(Limits, table.get("thresholds", {}), "thresholds", source),
        _gate({key: table[key] for key in _GATE_KEYS if key in table}, source),
    )
    return Config(path, settings, paths, renames, day_first)


def _table(path: Path) -> dict[str, Any]:
    try:
        # Decimals stay text, so that a claim's trailing zeros count.
        document = tomllib.loads(
            read_text(path, _MAX_MEGABYTES), parse_float=lambda text: text.replace("_", "")
        )
    except (tomllib.TOMLDecodeError, RecursionError) as problem:
        remedy = "Correct it. Text goes in quotes, and a Windows path in single quotes."
        raise InputError(path, f"it is not valid TOML ({problem})", remedy) from problem
    if path.name == "pyproject.toml" or "tool" in document:
        tools = _validated(dict[str, Any], document.get("tool", {}), "tool", str(path))
        document = _validated(dict[str, Any], tools.get("reid-audit", {}), "tool.reid-audit", str(path))
    return document


def _declaration(written: object, source: str) -> Declaration:
    if isinstance(written, str):
        return Declaration.parse(written, source)
    settings = dict(_validated(dict[str, Any], written, "protocol", source))
    base = Declaration.parse(str(settings.pop("preset")), source) if "preset" in settings else Declaration()
    return base.updated(parse_settings(settings, source))


def _gate(written: dict[str, Any], source: str) -> Gate:
    for key in ("select", "ignore", "require"):
        if isinstance(written.get(key), str):
            written[key] = [each.strip() for each in written[key].split(",")]
    waivers = _validated(list[Any], written.get("waivers", []), "waivers", source)
    written["waivers"] = [_section(Waiver, each, "waivers", source) for each in waivers]
    if unreasoned := [waiver.check for waiver in written["waivers"] if not waiver.reason.strip()]:
        raise InputError(
            source, f"the waiver of {unreasoned[0]} gives no reason", "Say why the finding is acceptable."
        )
    return _section(Gate, written, "", source)


def _section(kind: type[T], written: object, name: str, source: str) -> T:
    table = _validated(dict[str, Any], written, name, source)
    known = [each.name.replace("_", "-") for each in fields(kind)]  # type: ignore[arg-type]
    values = {
        choose(key, known, f"setting under [{name}]", source).replace("-", "_"): value
        for key, value in table.items()
    }
    try:
        return _validated(kind, values, name, source) if values or kind is Waiver else kind()
    except InputError as problem:
        raise InputError(source, problem.cause.replace("_", "-"), problem.remedy) from problem


def _validated(kind: Any, value: object, name: str, source: str) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as problem:
        first = problem.errors()[0]
        place = ".".join(filter(None, [name, *map(str, first["loc"][:1])]))
        raise InputError(
            source, f"{place} is not valid ({first['msg']})", "docs/config.md lists the settings."
        ) from problem
