"""Puts together what an evaluator returned, how to read it, and the deviations that reproduce it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from reid_audit.claims.recipes import Recipe
from reid_audit.errors import InputError
from reid_audit.formats.figures.logs import read_log
from reid_audit.guest.probe.calling import Record
from reid_audit.probing.cases import CraftedCase, Purpose
from reid_audit.probing.matching import Figures, Match, Matcher, matcher_for
from reid_audit.probing.readings import Item, Reading, part_of, readings
from reid_audit.probing.report import NoFigures

_NAMED_FOR_AP = re.compile(r"(?<![a-z])m?ap(?![a-z])|AP|precision|Precision")
_NAMED_FOR_RANKS = re.compile(r"cmc|top|rank_?1|shot|acc|recall", re.IGNORECASE)


@dataclass(frozen=True)
class Study:
    # How the evaluator was called: the first record of `guest.probe.calling.observe`.
    call: Record
    outcomes: Mapping[CraftedCase, Record]
    # What happened on each case that gave no figure, as in "raises KeyError".
    failures: Mapping[CraftedCase, str]
    matcher: Matcher
    reading: Reading
    matches: list[Match]

    @property
    def recipes(self) -> list[Recipe]:
        return [match.recipe for match in self.matches if match.recipe]

    def takes(self, part: str) -> bool:
        return part in self.call["parts"]

    def has(self, id: str) -> bool:
        return any(step.deviation.id == id for match in self.matches for step in match.steps)

    def cases(self, purpose: Purpose) -> list[CraftedCase]:
        return [each for each in self.outcomes if each.purpose == purpose]

    def baseline(self, match: Match) -> Recipe:
        """A part that nothing fits is compared with the ranked lists that the other parts show."""
        if match.recipe:
            return match.recipe
        steps = self.recipes[0].steps if self.recipes else ()
        return Recipe(tuple(step for step in steps if "ap" not in step.variant.changed))

    def wrong_figures(self, match: Match, case: CraftedCase) -> list[str]:
        return [
            name
            for name, figure in self.reading.figures.get(case, {}).items()
            if part_of(name) in match.parts
            and not self.matcher.fits(self.baseline(match), case, {name: figure})
        ]

    def expected(self, match: Match, case: CraftedCase, name: str) -> float:
        """The right value of a metric, in the evaluator's own unit."""
        return self.matcher.value(self.baseline(match), case, name) * self.reading.scales[part_of(name)]


def study(target: str, call: Record, outcomes: Mapping[CraftedCase, Record]) -> Study:
    items = {case: _items(each) for case, each in outcomes.items() if "too_slow" not in each}
    returned = {case: each for case, each in items.items() if each}
    failures = {case: outcomes[case].get("failure", "returns no figure") for case in items if not items[case]}
    plain = [case for case in outcomes if case.purpose == Purpose.PLAIN]
    options = readings(returned, call["ranks"]) if any(case in returned for case in plain) else []
    if not options:
        cause = failures.get(plain[-1], "returns nothing that reads as mAP or CMC")
        remedy = 'Make it return (cmc, mAP), either alone, or a dict such as {"mAP": ..., "rank-1": ...}.'
        raise (InputError if "failure" in outcomes[plain[-1]] else NoFigures)(target, f"it {cause}", remedy)

    matcher = matcher_for(call["parts"], call["unit_features"])
    name = target.rpartition(":")[2]
    # If it is not known whether the code rounds down, it is safer to assume that it does.
    floors = next((each["floors"] for each in outcomes.values() if "floors" in each), True)
    may_floor_ap = bool(_NAMED_FOR_AP.search(name) or (floors and not _NAMED_FOR_RANKS.search(name)))
    return Study(call, outcomes, failures, matcher, *_best_reading(matcher, options, may_floor_ap))


def _items(outcome: Record) -> Sequence[Item]:
    """What it returned, or else the figures that it printed."""
    if not outcome.get("printed"):
        return list(outcome.get("items", []))
    with TemporaryDirectory(prefix="reid-audit-") as folder:
        log = Path(folder, "printed.log")
        log.write_text(outcome["printed"], encoding="utf-8", errors="replace")
        claim = read_log(log)
    return list(claim.metrics.items()) if claim else []


def _best_reading(
    matcher: Matcher, options: list[Reading], may_floor_ap: bool
) -> tuple[Reading, list[Match]]:
    """One recipe for all the figures. If there is none, one for each part, so that no part hides another."""
    figures = {each: _without_undefined(each.figures) for each in options}
    for quickly in (True, False):
        whole = {}
        for each in options:
            whole[each] = match = matcher.match(figures[each], list(each.scales), quickly)
            if not (match.unexplained or match.steps):
                return each, [match]
        if found := {reading: [match] for reading, match in whole.items() if not match.unexplained}:
            break
    else:
        found = {each: [matcher.match(figures[each], [part]) for part in each.scales] for each in options}

    def cost(reading: Reading) -> tuple[int, int, int, bool]:
        matches = [match for match in found[reading] if match.recipe]
        ids = [step.deviation.id for match in matches for step in match.steps]
        unexplained = sum(len(match.unexplained) for match in matches)
        # A lone all-shots rank-1 equals floored AP on every input. Its name and its code say which it is.
        return -len(matches), unexplained, len(ids), "integer-division" in ids and not may_floor_ap

    best = min(found, key=cost)
    return best, found[best]


def _without_undefined(figures: Figures) -> Figures:
    """If a query without a match makes a figure NaN, that is reported once, and not as a wrong figure."""
    undefined = {
        name
        for case, each in figures.items()
        if case.has_unmatched
        for name in each
        if math.isnan(each[name].value)
    }
    return {
        case: {
            name: figure
            for name, figure in each.items()
            if case.purpose == Purpose.PLAIN or not (name in undefined and math.isnan(figure.value))
        }
        for case, each in figures.items()
    }
