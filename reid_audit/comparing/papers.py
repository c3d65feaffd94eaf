"""A paper's figures, and how they were measured, from a small TOML file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reid_audit.catalog.benchmarks import known_name, splits_named
from reid_audit.catalog.presets import parse_declaration
from reid_audit.comparing.comparison import Entry
from reid_audit.errors import InputError
from reid_audit.formats.text import read_toml
from reid_audit.model.claim import Claim, cutoff_of, metric_name, rank_of
from reid_audit.model.declaration import Declaration
from reid_audit.model.protocol import MAX_RANK, Protocol, choose, parse_settings

_TEXT_KEYS = ("name", "benchmark", "protocol")
_POST_PROCESSING = ("rerank", "rerank-with", "query-expansion")
_NEVER_IMPLIED = {"metric", "rerank", "rerank-with", "radius", "tolerance"}
_EXAMPLE = "Write a line [metrics], and below it the figures, as in mAP = 84.9."


@dataclass(frozen=True)
class Paper:
    name: str
    source: str
    written: Claim
    # As the file spells it.
    benchmark: str | None
    has_protocol: bool
    # The settings that it fixes, spelled as flags take them.
    settings: Mapping[str, str]
    # The fingerprint that came with a signature.
    split: str | None
    # None when neither its benchmark nor its protocol tells.
    for_places: bool | None

    @property
    def claim(self) -> Claim:
        return self.written.about_places() if self.for_places else self.written

    def entry(self) -> Entry:
        return Entry(self.name, "paper", self.source, self.claim.metrics, self.benchmark)


def read_paper(path: Path) -> Paper:
    source, table = str(path), _table(path)
    for key, value in table.items():
        if metric_name(key):
            raise InputError(source, f"{key} stands outside [metrics]", _EXAMPLE)
        if isinstance(value, dict) and key in ("paths", "columns", "protocol", "thresholds", "claim"):
            cause = f"it has a table [{key}], as an experiment's config does and a paper does not"
            raise InputError(
                source, cause, 'Give the experiment\'s folder; in a paper, write protocol = "NAME".'
            )
        choose(key, [*_TEXT_KEYS, *_POST_PROCESSING, "metrics"], "key of a paper", source)
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise InputError(source, f"{key} is {value!r}, not text", "Put it in quotes.")
    name, benchmark, protocol = (table.get(key, "").strip() or None for key in _TEXT_KEYS)
    declaration = parse_declaration(protocol, source) if protocol else Declaration()
    switches = {key: table[key] for key in _POST_PROCESSING if key in table}
    declaration = declaration.updated(parse_settings(switches, source))
    stated = {name.replace("_", "-") for name in declaration.stated}
    # A protocol implies the default for what it does not mention, save for what is up to each method.
    implied = set(Protocol().settings()) - _NEVER_IMPLIED if protocol else set()
    settings = {
        key: value for key, value in declaration.protocol.settings().items() if key in stated | implied
    }
    claim = _figures(table.get("metrics"), source)
    for_places = _is_for_places(benchmark, declaration)
    return Paper(
        name or path.stem, source, claim, benchmark, bool(protocol), settings, declaration.split, for_places
    )


def _is_for_places(benchmark: str | None, declaration: Declaration) -> bool | None:
    if splits := splits_named(known_name(benchmark or "") or ""):
        return splits[0].for_places
    protocol = declaration.protocol
    if protocol.is_for_places or protocol.radius is not None or protocol.tolerance is not None:
        return True
    return False if "camera_rule" in declaration.stated else None


def _table(path: Path) -> dict[str, Any]:
    document = read_toml(path, 'Text goes in quotes, and so does a key with @, as in "recall@1" = 84.9.')
    return {key.lower().replace("_", "-"): value for key, value in document.items()}


def _figures(written: object, source: str) -> Claim:
    if not isinstance(written, dict) or not written:
        raise InputError(source, "it holds no figures", _EXAMPLE)
    if misplaced := [key for key in written if key in (*_TEXT_KEYS, *_POST_PROCESSING)]:
        raise InputError(source, f"{misplaced[0]} stands below [metrics]", "Move it above that line.")
    claim = Claim.parse(written, source)
    for name, value in claim.metrics.items():
        if not 0 <= value <= 1.000001:
            raise InputError(source, f"{name} is not between 0 and 100%", "Copy the figure again.")
        if (rank_of(name) or cutoff_of(name) or 0) > MAX_RANK:
            raise InputError(source, f"{name} is beyond rank {MAX_RANK:,}", "Leave it out.")
    return claim
