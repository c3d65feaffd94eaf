"""The values of protocol settings, read from text or from Python values, and written as text.

A reader raises ValueError for a value that it cannot use.
"""

import math
import re
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from reid_audit.metrics.definitions import in_usual_order, metric_spelled

MAX_RANK = 100_000
RERANKING_FORMS = ("fast-reid", "layumi")
_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class Reranking(NamedTuple):
    """The parameters of k-reciprocal re-ranking."""

    k1: int = 20
    k2: int = 6
    # Lambda: the weight of the original distance.
    blend: float = 0.3
    # The power of the Euclidean distance that re-ranking starts from.
    power: int = 2
    # The toolbox whose own way of re-ranking is meant, from `RERANKING_FORMS`. Blank for the paper's.
    form: str = ""


def spell(value: object) -> str:
    """The value as text, in the form that flags, the config and signatures take."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Reranking):
        return ":".join(map(spell, value)).removesuffix(":")
    if isinstance(value, tuple):
        return "+".join(quote(str(item), safe="@") for item in value) or "none"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_names(value: object) -> tuple[str, ...]:
    """From a list, or from text with commas or plus signs between the names."""
    if isinstance(value, list | tuple):
        return tuple(str(item).strip() for item in value)
    items = (item.strip() for item in re.split("[+,]", str(value)))
    return tuple(unquote(item) for item in items if item not in ("", "none"))


def read_columns(value: object) -> tuple[str, ...]:
    # A repeated flag gives a list, and each of its items may name several columns.
    names = (
        [name for item in value for name in read_names(item)] if type(value) is list else read_names(value)
    )
    return tuple(sorted({name.lower().replace(" ", "_") for name in names}))


def read_ranks(value: object) -> tuple[int, ...]:
    ranks = tuple(sorted({int(item) for item in read_names(value)}))
    if not ranks or ranks[0] < 1 or ranks[-1] > MAX_RANK:
        raise ValueError
    return ranks


def read_metrics(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    metrics = [metric_spelled(name) for item in items for name in read_names(item)]
    if any(metric is None or (metric.depth or 0) > MAX_RANK for metric in metrics):
        raise ValueError
    return tuple(in_usual_order({metric.name for metric in metrics if metric}))


def read_switch(value: object) -> bool:
    text = str(value).lower()
    if text not in ("yes", "true", "no", "false"):
        raise ValueError
    return text in ("yes", "true")


def read_seconds(value: object) -> float | None:
    text = str(value).strip().lower()
    if text == "none":
        return None
    number = text.rstrip("sminhd")
    seconds = float(number) * _SECONDS_PER_UNIT.get(text[len(number) :], math.nan)
    if not 0 <= seconds < math.inf:
        raise ValueError
    return seconds


def read_distance(value: object) -> float | None:
    text = str(value).strip().lower()
    if text == "none":
        return None
    distance = float(text.removesuffix("m"))
    if not 0 <= distance <= 1e6:
        raise ValueError
    return distance


def read_window(value: object) -> int:
    length = int(str(value))
    if length not in range(1, 1000, 2):
        raise ValueError
    return length


def read_count(value: object) -> int:
    number = int(str(value))
    if not 1 <= number <= 1000:
        raise ValueError
    return number


def read_reranking(value: object) -> Reranking:
    """Parameters that are left out at the end keep their defaults."""
    given: list[Any] = list(value) if isinstance(value, list | tuple) else re.split("[:,]", str(value))
    k1, k2, blend, power, form = given + list(Reranking()[len(given) :])
    parameters = Reranking(int(k1), int(k2), float(blend), int(power), str(form).strip().lower())
    if parameters.form not in ("", *RERANKING_FORMS):
        raise ValueError
    if not 1 <= parameters.k2 <= parameters.k1 <= 200:
        raise ValueError
    if not 0 <= parameters.blend <= 1 or parameters.power not in (2, 4):
        raise ValueError
    return parameters
