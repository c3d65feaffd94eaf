"""Small pieces of English that messages share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SINGULAR_VERBS = {"are": "is", "have": "has", "were": "was", "": ""}


def count(number: int | np.integer[Any], noun: str, verb: str = "") -> str:
    """As in "1 query has" or "3,368 queries have". The verb is given in the plural."""
    if number == 1:
        return f"1 {noun} {_SINGULAR_VERBS.get(verb, verb + 's')}".rstrip()
    return f"{number:,} {_plural(noun)} {verb}".rstrip()


def _plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith("ch") else f"{noun}s"


def on_both_sides(queries: int, gallery_images: int, verb: str) -> str:
    """As in "2 queries and 1 gallery image are", leaving out a side with none."""
    if queries and gallery_images:
        return f"{count(queries, 'query')} and {count(gallery_images, 'gallery image')} {verb}"
    return count(queries, "query", verb) if queries else count(gallery_images, "gallery image", verb)


def percent(fraction: float, decimals: int = 1) -> str:
    """A metric as papers print it."""
    return f"{100 * fraction:.{decimals}f}"


def points(difference: float, decimals: int = 1) -> str:
    """A signed difference between two metrics."""
    text = f"{100 * difference:+.{decimals}f}"
    return text[1:] if float(text) == 0 else text


def listing(items: Iterable[object], most: int = 5, joined_by: str = "and") -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {joined_by} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600)):
        if seconds >= size and seconds % size == 0:
            return count(int(seconds // size), unit)
    return f"{seconds:,g} s"
