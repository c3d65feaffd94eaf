"""A protocol and a split's fingerprint as one line of text that parses back."""

from typing import Any

from reid_audit.errors import InputError
from reid_audit.model.protocol import SETTINGS, Protocol, flag_name, parse_settings
from reid_audit.model.setting_values import spell

_START = "reid-audit/1"
# What a whole signature says of the optional settings that it does not name.
_UNWRITTEN = {
    flag_name(name): spell(getattr(Protocol, name)) for name, each in SETTINGS.items() if each.is_optional
}


def signature_of(protocol: Protocol, split: str) -> str:
    settings = protocol.settings_of_task() | {"split": split}
    parts = (f"{name}={value}" for name, value in settings.items() if _UNWRITTEN.get(name) != value)
    return ",".join([_START, *parts])


def is_signature(text: str) -> bool:
    return "=" in text


def parse_signature(text: str, source: str) -> tuple[dict[str, Any], str | None]:
    """The settings that a signature spells out, and its fingerprint of the split."""
    # A signature copied from a narrow terminal or a PDF has line breaks in it.
    parts = "".join(text.split()).removeprefix(_START + ",").split(",")
    if broken := [part for part in parts if "=" not in part]:
        remedy = "Paste the whole line, or upgrade reid-audit."
        raise InputError(source, f"{broken[0]!r} is not part of a signature", remedy)
    written = dict(part.split("=", 1) for part in parts)
    split = written.pop("split", None)
    if text.strip().startswith(_START) and written.get("truth", "id") != "id":
        written = _UNWRITTEN | written
    return parse_settings(written, source), split
