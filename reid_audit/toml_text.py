"""Writes the small TOML files that `init` and `fix` leave."""

import json
from collections.abc import Mapping


def toml_text(tables: Mapping[str, Mapping[str, object]]) -> str:
    """Keys are bare words; values are text, numbers, booleans or lists of them, which JSON spells alike."""
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {_value(value)}\n" for key, value in table.items())
        for name, table in tables.items()
        if table
    )


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
