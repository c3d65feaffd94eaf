"""A protocol and a split's fingerprint as one line of text that parses back.

Version 1 spelled every setting. Version 2 leaves out those that are at their default, or that do not act.
"""

from collections.abc import Set
from typing import Any

from reid_audit.errors import InputError
from reid_audit.model.protocol import Protocol, parse_settings

_VERSION_1, _VERSION_2 = "reid-audit/1", "reid-audit/2"
# What a version 1 signature of places meant by leaving out the settings that came after it.
_AFTER_VERSION_1 = {"heading": "none", "cutouts": "1", "loop-closure": "no", "ranked-lists": "no"}
# Where version 2's defaults are not those of `Protocol`. If one of those changes, its old value goes here.
_OWN_DEFAULTS = {"identities": {}, "places": {"unmatched": "zero"}}
# Readers look for these. A radius or a tolerance has no default, so it is always spelled too.
_ALWAYS_SPELLED = ("metric", "ap", "camera-rule")
# Declaring it changes how the files are read. So it is spelled whenever it acts, and otherwise not declared.
_ONE_SET = "leave-one-out"
# These are left out if the experiment gives them nothing to act on.
_MAY_BE_IDLE = {"sequence-rule", "junk", "distractors", "window", _ONE_SET}
# They say how one file is stored, and are no rules of scoring.
_ABOUT_FILES = {"matrix-rows", "first-row"}


def signature_of(protocol: Protocol, split: str, idle: Set[str]) -> str:
    """`idle` holds the settings that have nothing to act on, as `Task.idle_settings` gives them."""
    defaults, left_out = _defaults(protocol), _ABOUT_FILES | (_MAY_BE_IDLE & idle)
    parts = [
        f"{name}={value}"
        for name, value in protocol.settings_of_task().items()
        if name not in left_out and (name in _ALWAYS_SPELLED or value != defaults.get(name))
    ]
    return ",".join([_VERSION_2, *parts, f"split={split}"])


def is_signature(text: str) -> bool:
    return "=" in text


def parse_signature(text: str, source: str) -> tuple[dict[str, Any], str | None]:
    """The settings that a signature declares, and its fingerprint of the split."""
    # A signature copied from a narrow terminal or a PDF has line breaks in it.
    parts = "".join(text.split()).split(",")
    version = parts.pop(0) if parts[0] in (_VERSION_1, _VERSION_2) else None
    if broken := [part for part in parts if "=" not in part]:
        remedy = "Paste the whole line, or upgrade reid-audit."
        raise InputError(source, f"{broken[0]!r} is not part of a signature", remedy)
    written = dict(part.split("=", 1) for part in parts)
    split = written.pop("split", None)
    settings = parse_settings(written, source)
    implied = {}
    if version == _VERSION_2:
        implied = _defaults(Protocol(**settings))
    elif version == _VERSION_1 and settings.get("truth", "id") != "id":
        implied = _AFTER_VERSION_1
    return parse_settings(implied, source) | settings, split


def _defaults(protocol: Protocol) -> dict[str, str]:
    """What version 2 means by leaving out each setting that applies to this protocol."""
    defaults = Protocol().settings() | _OWN_DEFAULTS[protocol.task_name]
    return {
        name: defaults[name] for name in protocol.settings_of_task() if name not in (*_ABOUT_FILES, _ONE_SET)
    }
