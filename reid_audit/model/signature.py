"""A protocol and a split's fingerprint as one line of text that parses back."""

from typing import Any

from reid_audit.errors import InputError
from reid_audit.model.protocol import Protocol, parse_settings

_START = "reid-audit/1"


def signature_of(protocol: Protocol, split: str) -> str:
    settings = protocol.settings_of_task() | {"split": split}
    return ",".join([_START, *(f"{name}={value}" for name, value in settings.items())])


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
    return parse_settings(written, source), split
