"""From what an evaluator returned to what it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

from reid_audit.claims.deviations import TIE_ORDER
from reid_audit.claims.fitting import tolerance
from reid_audit.claims.recipes import Recipe, Step
from reid_audit.errors import InputError
from reid_audit.metrics.definitions import rank_of
from reid_audit.probing.calling import Record
from reid_audit.probing.matching import SYSU_RULE, Match, Matcher, can_run
from reid_audit.probing.readings import CMC, Reading, part_of, readings
from reid_audit.probing.trials import Purpose, Trial, crafted_trials
from reid_audit.report.values import SCHEMA, json_safe
from reid_audit.support.wording import listing

_SHOWN = ("mAP", "mINP", "rank-1", "rank-2", "rank-3", "rank-5")
_LARGEST_SHOWN_GALLERY = 12


@dataclass(frozen=True)
class Named:
    id: str
    is_mistake: bool
    message: str
    advice: str


# No claim is explained by it, so it is not among the deviations.
RANK_OVERFLOW = Named(
    "rank-overflow",
    False,
    "An evaluator raises, or is wrong, when ignoring leaves fewer gallery images than max rank.",
    "Extend each query's curve to max rank with its last value. Only small galleries are affected.",
)


@dataclass(frozen=True)
class Unexplained:
    message: str
    # In the evaluator's own unit.
    expected: dict[str, float] = field(default_factory=dict)
    returned: dict[str, float] = field(default_factory=dict)
    # The arguments, if they are small enough to show.
    input: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Diagnosis:
    target: str
    called_with: str
    read_as: str
    findings: list[Named]
    unexplained: list[Unexplained]
    remarks: list[str]

    @property
    def deviations(self) -> list[str]:
        return list(dict.fromkeys(each.id for each in self.findings))

    @property
    def passed(self) -> bool:
        return not self.unexplained and not any(each.is_mistake for each in self.findings)

    def to_dict(self) -> dict[str, Any]:
        verdict = "pass" if self.passed else "fail"
        document = {"schema": SCHEMA, "verdict": verdict, "deviations": self.deviations, **asdict(self)}
        return {key: json_safe(value) for key, value in document.items()}


def diagnose(target: str, records: Sequence[Record]) -> Diagnosis:
    """`records` are what `calling.observe` yields."""
    call, *results = records
    outcomes = dict(zip(crafted_trials(call["one_set"]), results, strict=True))
    returned = {trial: each["items"] for trial, each in outcomes.items() if each.get("items")}
    failures = {
        trial: each.get("failure", "returns no figure")
        for trial, each in outcomes.items()
        if trial not in returned
    }
    anchors = [trial for trial in outcomes if trial.purpose == Purpose.ANCHOR]
    options = readings(returned, call["ranks"]) if any(trial in returned for trial in anchors) else []
    if not options:
        cause = failures.get(anchors[-1], "returns nothing that reads as mAP or CMC")
        remedy = 'Make it return (cmc, mAP), either alone, or a dict such as {"mAP": ..., "rank-1": ...}.'
        raise InputError(target, f"it {cause}", remedy)

    matcher = Matcher(call["parts"], call["unit_features"])
    study = _Study(call, matcher, *_best_reading(matcher, options), failures)
    return Diagnosis(
        target,
        ", ".join(call["arguments"]),
        str(study.reading),
        [*study.known(), *study.tie_order(), *study.rank_overflow()],
        list(study.unexplained()),
        [*call.get("remarks", []), *study.remarks()],
    )


def _best_reading(matcher: Matcher, options: list[Reading]) -> tuple[Reading, list[Match]]:
    """One recipe for all the figures. Failing that, one per part, so that no part hides another."""
    whole = {each: [matcher.match(each.figures, list(each.scales))] for each in options}
    found = {reading: matches for reading, matches in whole.items() if not matches[0].unexplained} or {
        each: [matcher.match(each.figures, [part]) for part in each.scales] for each in options
    }

    def cost(reading: Reading) -> tuple[int, int, int]:
        matches = [match for match in found[reading] if match.recipe]
        return (
            -len(matches),
            sum(len(match.unexplained) for match in matches),
            sum(len(match.recipe.steps) for match in matches if match.recipe),
        )

    best = min(found, key=cost)
    return best, found[best]


@dataclass(frozen=True)
class _Study:
    call: Record
    matcher: Matcher
    reading: Reading
    matches: list[Match]
    failures: Mapping[Trial, str]

    @property
    def _recipes(self) -> list[Recipe]:
        return [match.recipe for match in self.matches if match.recipe]

    def _trials(self, purpose: Purpose) -> list[Trial]:
        return [each for each in crafted_trials(self.call["one_set"]) if each.purpose == purpose]

    def _has(self, id: str) -> bool:
        return any(id in recipe.ids for recipe in self._recipes)

    @property
    def _takes_similarities(self) -> bool:
        """A name such as `scores` gives no direction, so either is right if all the figures agree on it."""
        agreed = all("reversed-order" in recipe.ids for recipe in self._recipes)
        return "scores" in self.call["parts"] and self._has("reversed-order") and agreed

    def known(self) -> Iterator[Named]:
        found: dict[str, tuple[Step, list[str]]] = {}
        for match in self.matches:
            for step in match.recipe.steps if match.recipe else ():
                found.setdefault(step.cause, (step, []))[1].extend(match.parts)
        explained = [part for match in self.matches if match.recipe for part in match.parts]
        for step, parts in found.values():
            deviation = step.deviation
            if deviation.id == "reversed-order" and self._takes_similarities:
                continue
            # On SYSU-MM01 no camera is on both sides, so these two change nothing there.
            if deviation.id in ("no-camera-rule", "whole-camera-removed") and self._has(SYSU_RULE.id):
                continue
            where = "" if len(parts) == len(explained) else f", in {listing(parts)} only"
            yield Named(
                deviation.id,
                # Toolboxes remove junk in the loader.
                deviation.is_mistake and deviation.id != "junk-kept",
                f"{step.cause[0].upper()}{step.cause[1:]}{where}.",
                deviation.guidance,
            )

    def tie_order(self) -> Iterator[Named]:
        orders = [each for trial, each in self.reading.figures.items() if trial.purpose == Purpose.TIES]
        moves = any(
            abs(figure.value - other[name].value) > 2 * tolerance(figure)
            for other in orders[1:]
            for name, figure in orders[0].items()
            if name in other
        )
        if moves and not self._has("unsorted"):
            yield Named(
                "tie-order",
                False,
                "Where scores are equal, the result follows the order of the rows.",
                f"So does {TIE_ORDER.advice}. It matters for hash codes and 16-bit scores.",
            )

    def rank_overflow(self) -> Iterator[Named]:
        for trial in self._trials(Purpose.SHORT):
            if fault := self.failures.get(trial) or self._wrong_when_short(trial):
                yield replace(RANK_OVERFLOW, message=f"With {trial.title}, it {fault.rstrip('.')}.")
                return

    def _wrong_when_short(self, trial: Trial) -> str | None:
        figures, numbers = self.reading.figures[trial], self.reading.numbers[trial]
        for match in self.matches:
            if match.recipe and not match.unexplained:
                for name in self._misfits(match, trial):
                    expected = self._expected(match, trial, name)
                    return f"returns {numbers[name]:.4g} for {name}, where {expected:.4g} is right"
        curve = sorted((name for name in figures if rank_of(name)), key=lambda name: rank_of(name) or 0)
        falls = any(figures[one].value > figures[other].value + 1e-4 for one, other in pairwise(curve))
        explained = any(CMC in match.parts and match.recipe for match in self.matches)
        return "returns a CMC curve that falls" if falls and explained else None

    def _misfits(self, match: Match, trial: Trial) -> list[str]:
        return [
            name
            for name, figure in self.reading.figures.get(trial, {}).items()
            if part_of(name) in match.parts
            and not self.matcher.fits(self._baseline(match), trial, {name: figure})
        ]

    def _baseline(self, match: Match) -> Recipe:
        """What a part that nothing fits is compared with: the ranked lists that the other parts show."""
        if match.recipe:
            return match.recipe
        steps = self._recipes[0].steps if self._recipes else ()
        return Recipe(tuple(step for step in steps if "ap" not in step.variant.changed))

    def _expected(self, match: Match, trial: Trial, name: str) -> float:
        return self.matcher.value(self._baseline(match), trial, name) * self.reading.scales[part_of(name)]

    def _refuses_junk(self, trial: Trial) -> bool:
        return trial.purpose == Purpose.HAZARD and trial in self.failures and trial.has_junk

    def unexplained(self) -> Iterator[Unexplained]:
        first_with: dict[str, Trial] = {}
        for trial, failure in self.failures.items():
            is_full_size = trial.purpose not in (Purpose.EXAMPLE, Purpose.SHORT)
            is_fair = all(can_run(each, trial) for each in self._recipes) and not self._refuses_junk(trial)
            if is_full_size and is_fair:
                first_with.setdefault(failure, trial)
        for failure, trial in first_with.items():
            small = (
                each
                for each, text in self.failures.items()
                if each.purpose == Purpose.EXAMPLE and text == failure
            )
            example = next(small, trial)
            yield Unexplained(
                f"On {_described(example)}, it {failure.rstrip('.')}.", input=self._input(example)
            )
        yield from (self._counterexample(match) for match in self.matches if match.unexplained)

    def _counterexample(self, match: Match) -> Unexplained:
        examples = self._trials(Purpose.EXAMPLE)
        # Later ranks of a small example would show an overflow, not the fault in question.
        wrong = {each: [name for name in self._misfits(match, each) if name in _SHOWN] for each in examples}
        wrong |= {each: self._misfits(match, each)[:4] for each in match.unexplained}
        trial = next((each for each, names in wrong.items() if names), match.unexplained[0])
        scope = f" on inputs with {match.unexplained[0].title}" if match.recipe else ""
        return Unexplained(
            f"No known deviation reproduces its {listing(match.parts)}{scope}. Take {_described(trial)}:",
            {name: self._expected(match, trial, name) for name in wrong[trial]},
            {name: self.reading.numbers[trial][name] for name in wrong[trial]},
            self._input(trial),
        )

    def _input(self, trial: Trial) -> dict[str, list[Any]]:
        if trial.shape[1] > _LARGEST_SHOWN_GALLERY:
            return {}
        labels = {
            f"{name} {part}s": side[part].tolist()
            for part in ("id", "camera")
            for name, side in (("query", trial.query), ("gallery", trial.gallery))
            if part in self.call["parts"]
        }
        matrix = trial.distances.astype(float)
        if "similarities" in self.call["parts"]:
            return labels | {"similarities": (1 - matrix).round(2).tolist()}
        if "features" in self.call["parts"]:
            sides = {"query features": trial.query, "gallery features": trial.gallery}
            # The other dimensions are zero.
            return labels | {
                name: side["features"][:, :2].astype(float).round(2).tolist() for name, side in sides.items()
            }
        return labels | {"distances": matrix.round(2).tolist()}

    def remarks(self) -> Iterator[str]:
        if self.call["per_query"]:
            given = " Its features had length 1." if "features" in self.call["parts"] else ""
            yield (
                "It was called once per query and averaged as layumi's loop does; "
                f"your own loop was not run.{given}"
            )
        if self.call["one_set"]:
            yield "It takes no separate queries, so it was given one set to score against itself."
        if keys := self.reading.passed_over:
            yield f"Not judged, as the names are not those of mAP, mINP or a rank: {listing(keys, 8)}."
        if self._takes_similarities:
            yield "It ranks higher scores first, so it takes similarities."
        if "camera" not in self.call["parts"]:
            yield (
                "It takes no cameras, so it cannot apply the camera rule. Where queries and gallery share "
                "cameras, as in Market-1501, its figures will be too high."
            )
        if trial := next(filter(self._refuses_junk, self.failures), None):
            yield f"Remove junk (id -1) before calling it. Otherwise it {self.failures[trial].rstrip('.')}."


def _described(trial: Trial) -> str:
    return f"a {trial.shape[0]} x {trial.shape[1]} input with {trial.title}"
