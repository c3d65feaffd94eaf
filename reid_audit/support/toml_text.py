"""Writes the small TOML files that `init` and `fix` leave."""

import json
import re
from collections.abc import Mapping


def toml_text(document: Mapping[str, object]) -> str:
    """Empty tables are left out. JSON spells text, numbers and booleans as TOML does."""
    tables = {f"[{name}]\n": table for name, table in document.items() if isinstance(table, Mapping)}
    top = {key: value for key, value in document.items() if not isinstance(value, Mapping)}
    return "\n".join(
        heading + "".join(f"{_key(key)} = {_value(value)}\n" for key, value in table.items())
        for heading, table in {"": top, **tables}.items()
        if table
    )


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
