"""Checks a word against a list of known ones."""

import difflib
from collections.abc import Iterable

from reid_audit.errors import InputError


def choose(word: str, known: Iterable[str], what: str, source: str) -> str:
    """`word` if it is known; otherwise an error that suggests the nearest."""
    options = list(known)
    if word in options:
        return word
    nearest = difflib.get_close_matches(word, options, n=1)
    suggestion = f"Did you mean {nearest[0]}? " if nearest else ""
    raise InputError(
        source, f"{word!r} is not a known {what}", f"{suggestion}Use one of: {', '.join(options)}."
    )
