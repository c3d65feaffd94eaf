"""Which returned number is which metric, in what unit, and how finely it was rounded."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from reid_audit.guest.probe.calling import USUAL_RANKS
from reid_audit.guest.probe.cases import MAX_RANK
from reid_audit.metrics.definitions import BALANCED, rank_of
from reid_audit.metrics.spellings import VARIABLE_NAMES, read_name
from reid_audit.model.claim import Figure
from reid_audit.probing.cases import CraftedCase, Purpose

CMC = "CMC"
# A key, or "" for a place in a tuple; and one number or a list of them.
Item = tuple[str, float | list[float]]
Returned = Mapping[CraftedCase, Sequence[Item]]
# A longer list holds a value for each pair of images.
_LONGEST_CURVE = 2000
_LATER_RANKS = (3, 5, 10, 20, 50)
_SPLIT_PREFIX = re.compile(r"^(val|valid|validation|test|eval|reid)[\W_]")
# Evaluators also return whole curves, and lists with a value for each query.
_KEYS = {
    CMC: r"(all|mean)?(cmcs?|ranks)(curve|scores?)?|curve",
    **VARIABLE_NAMES,
}


def part_of(metric: str) -> str:
    """Evaluators compute each of CMC, mAP and mINP in one piece of code."""
    return CMC if rank_of(metric) else metric


@dataclass(frozen=True, eq=False)
class Reading:
    returned: Returned
    # Per returned item: a metric, `CMC`, the metrics of its entries, or None to leave it out.
    meanings: Sequence[str | tuple[str, ...] | None]

    def __str__(self) -> str:
        return ", ".join(
            f"[{', '.join(each)}]" if isinstance(each, tuple) else each or "unused" for each in self.meanings
        )

    @cached_property
    def numbers(self) -> dict[CraftedCase, dict[str, float]]:
        """The numbers by case and metric, in the unit in which they were returned."""
        return {case: dict(self._named(items)) for case, items in self.returned.items()}

    @property
    def unjudged_keys(self) -> list[str]:
        """The keys that name no metric."""
        items = max(self.returned.values(), key=len)
        return [key for (key, _), meaning in zip(items, self.meanings, strict=False) if key and not meaning]

    def _named(self, items: Sequence[Item]) -> Iterator[tuple[str, float]]:
        for meaning, (_, value) in zip(self.meanings, items, strict=False):
            values = np.atleast_1d(value)
            if meaning == CMC:
                meaning = _ranks(range(1, MAX_RANK + 1))
            if isinstance(meaning, tuple):
                yield from zip(meaning, values.tolist(), strict=False)
            elif meaning:
                known = values[~np.isnan(values)]
                yield meaning, float(known.mean()) if known.size else np.nan

    @cached_property
    def _seen(self) -> dict[str, list[float]]:
        seen: dict[str, list[float]] = {}
        for case, numbers in self.numbers.items():
            if case.purpose in (Purpose.PLAIN, Purpose.HARD):
                for name, value in numbers.items():
                    seen.setdefault(part_of(name), []).extend([value] if np.isfinite(value) else [])
        return seen

    @cached_property
    def scales(self) -> dict[str, int]:
        """For each part, 100 if the evaluator gives it in percent, and otherwise 1."""
        return {part: 100 if max(values, default=0) > 1.001 else 1 for part, values in self._seen.items()}

    @cached_property
    def figures(self) -> dict[CraftedCase, dict[str, Figure]]:
        digits = {part: _last_digit(values, self.scales[part]) for part, values in self._seen.items()}
        return {
            case: {
                name: Figure(value / self.scales[part], digits[part])
                for name, value in numbers.items()
                if (part := part_of(name)) in digits
            }
            for case, numbers in self.numbers.items()
        }


def _last_digit(values: list[float], scale: int) -> float:
    fractions = np.array(values) / scale
    rounded = (each for each in (2, 3, 4) if np.allclose(fractions, fractions.round(each), rtol=0, atol=1e-7))
    return 10.0 ** -next(rounded, 5)


def readings(returned: Returned, listed_ranks: Sequence[int]) -> list[Reading]:
    """Every usual way to read these results, the likeliest first. None, if they hold no metric."""
    case = [each for each in returned if each.purpose == Purpose.PLAIN][-1]
    items = returned[case]
    meanings: list[str | tuple[str, ...] | None] = [None] * len(items)
    unnamed = []
    for place, (key, value) in enumerate(items):
        if not 0 < np.size(value) <= _LONGEST_CURVE:
            continue
        if key:
            meanings[place] = _by_key(key)
        elif isinstance(value, list) and not _is_per_query(place, value, returned):
            meanings[place] = None if CMC in meanings else CMC
        # A count of queries or gallery images is no figure.
        elif isinstance(value, list) or value not in case.shape:
            unnamed.append(place)
    if CMC in meanings:
        # Whole numbers beside a curve and a mAP are labels, ranks or a count of skipped queries.
        unnamed = [place for place in unnamed if not _is_whole(place, returned)] or unnamed

    options = []
    for order in _orders(len(unnamed), CMC in meanings, listed_ranks):
        by_place = dict(zip(unnamed, order, strict=False))
        options.append([by_place.get(place, each) for place, each in enumerate(meanings)])
    if CMC in meanings and (length := np.size(items[meanings.index(CMC)][1])) <= max(len(listed_ranks), 6):
        # So short a list may hold chosen ranks, or even all the figures.
        entries = _orders(length, False, listed_ranks) if len(items) == 1 else _choices(length, listed_ranks)
        chosen = [
            [entry if each == CMC else each for each in option] for entry in entries for option in options
        ]
        options = chosen + options if len(listed_ranks) == length else options + chosen
    return [Reading(returned, option) for option in options if any(option)]


def _ranks(ranks: Sequence[int]) -> tuple[str, ...]:
    return tuple(f"rank-{k}" for k in ranks)


def _by_key(key: str) -> str | None:
    key = key.rpartition("/")[2]
    spelling = read_name(f"rank-{key}" if key.isdecimal() else key)
    if spelling.metric and not (spelling.label or spelling.is_aside):
        if rank := rank_of(spelling.metric):
            return None if spelling.metric.startswith(BALANCED) else f"rank-{rank}"
        if spelling.metric in _KEYS:
            return spelling.metric
    word = re.sub(r"[\W_]", "", _SPLIT_PREFIX.sub("", key.lower()))
    return next((metric for metric, pattern in _KEYS.items() if re.fullmatch(pattern, word)), None)


def _is_whole(place: int, returned: Returned) -> bool:
    values = (items[place][1] for items in returned.values() if place < len(items))
    return all(np.array_equal(each, np.round(each)) for each in values)


def _is_per_query(place: int, values: list[float], returned: Returned) -> bool:
    """Whether it is a value per query, like fast-reid's APs: it goes up and down, and fits the queries."""
    fits = all(
        np.size(items[place][1]) <= case.shape[0]
        for case, items in returned.items()
        if case.purpose == Purpose.HARD and place < len(items)
    )
    return fits and len(values) > MAX_RANK + 1 and bool((np.diff(values) < -1e-4).any())


def _choices(count: int, listed: Sequence[int]) -> list[tuple[str, ...]]:
    """Which ranks `count` figures may be. Few people report ranks without rank-1."""
    others = [(1, *each) for each in combinations(_LATER_RANKS, max(count - 1, 0))]
    # A lone listed rank is more often a limit than a choice.
    usual = [listed, USUAL_RANKS[:count]] if count > 1 else [USUAL_RANKS[:count], listed]
    return list(dict.fromkeys(_ranks(each) for each in [*usual, *others] if len(each) == count))


def _orders(count: int, has_curve: bool, listed: Sequence[int]) -> list[tuple[str, ...]]:
    """What `count` unnamed figures may be. mINP never stands alone: floor division can turn mAP into it."""
    if not count:
        return [()]
    if has_curve:
        pairs: list[tuple[str, ...]] = [
            ("mAP", "mINP"),
            ("mINP", "mAP"),
            ("mAP", "rank-1"),
            ("rank-1", "mAP"),
        ]
        return [("mAP",)] if count == 1 else pairs
    orders = []
    for means in (("mAP",), ("mAP", "mINP"), ()):
        for ranks in _choices(count - len(means), listed):
            orders += [means + ranks, ranks + means]
    return list(dict.fromkeys(orders)) + ([_ranks(range(1, count + 1))] if count > 6 else [])
