"""Says what an evaluator does, from a study of its results."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from reid_audit.claims.conventions import TIE_ORDER
from reid_audit.claims.recipes import Step
from reid_audit.guest.probe.calling import Record
from reid_audit.guest.probe.cases import MATRIX, ONE_SET
from reid_audit.metrics.definitions import rank_of
from reid_audit.probing.cases import CraftedCase, Purpose
from reid_audit.probing.matching import can_run
from reid_audit.probing.readings import CMC, part_of
from reid_audit.probing.report import (
    CLOTHES_UNUSED,
    NEEDS_A_MATCH,
    QUERIES_SKIPPED,
    RANK_OVERFLOW,
    ProbeFinding,
    ProbeReport,
)
from reid_audit.probing.study import Study, study
from reid_audit.probing.unexplained import unexplained_failures, unexplained_figures
from reid_audit.support.wording import listing


def report_on(target: str, call: Record, outcomes: Mapping[CraftedCase, Record]) -> ProbeReport:
    """`call` and `outcomes` are what `guest.probe.calling.observe` yields."""
    studied = study(target, call, outcomes)
    skipped, unmatched = _queries_skipped(studied), _needs_a_match(studied)
    others = [skipped, unmatched, _clothes_unused(studied), _tie_order(studied), _rank_overflow(studied)]
    failures = {
        case: failure
        for case, failure in studied.failures.items()
        if not _refuses_junk(studied, case) and not (unmatched and _may_have_unmatched(studied, case))
    }
    return ProbeReport(
        target,
        ", ".join(call["arguments"]),
        str(studied.reading),
        [*_deviations(studied), *filter(None, others)],
        # Skipped queries make every figure wrong, so there is no more to learn from those.
        [*unexplained_failures(studied, failures), *(() if skipped else unexplained_figures(studied))],
        [*call.get("remarks", []), *_remarks(studied)],
    )


def _deviations(study: Study) -> Iterator[ProbeFinding]:
    found: dict[str, tuple[Step, list[str]]] = {}
    for match in study.matches:
        for step in match.steps:
            found.setdefault(step.cause, (step, []))[1].extend(match.parts)
    explained = [part for match in study.matches if match.recipe for part in match.parts]
    for step, parts in found.values():
        deviation = step.deviation
        if deviation.id == "reversed-order" and _takes_similarities(study):
            continue
        # With lists of positives it never sees the ids.
        if deviation.id == "junk-kept" and not study.takes("id"):
            continue
        where = "" if len(parts) == len(explained) else f", in {listing(parts)} only"
        # Toolboxes remove junk in the loader.
        is_mistake = deviation.is_mistake and deviation.id != "junk-kept"
        message = f"{step.cause[0].upper()}{step.cause[1:]}{where}."
        yield ProbeFinding(deviation.id, is_mistake, message, deviation.guidance)


def _takes_similarities(study: Study) -> bool:
    """A name such as `scores` gives no direction, so either is right if all the figures agree on it."""
    recipes = study.recipes
    return study.takes("scores") and bool(recipes) and all(each.variant.worst_first for each in recipes)


def _queries_skipped(study: Study) -> ProbeFinding | None:
    # If we do not know how it compares features, we cannot say that a change must show.
    if study.call["form"] != MATRIX and not study.recipes:
        return None
    for case in study.cases(Purpose.CHANGED):
        assert case.original
        figures = study.reading.figures
        if case not in figures or figures[case] != figures.get(case.original):
            continue
        for name, figure in figures[case].items():
            recipe = study.baseline(next(each for each in study.matches if part_of(name) in each.parts))
            if not can_run(recipe, case):
                continue
            change = study.matcher.value(recipe, case, name) - study.matcher.value(
                recipe, case.original, name
            )
            if abs(change) > 2 * figure.tolerance:
                message = (
                    f"Some queries are never scored. With {case.shape[0]} queries, "
                    f"its figures stay the same whatever the {case.title} found."
                )
                return replace(QUERIES_SKIPPED, message=message)
    return None


def _needs_a_match(study: Study) -> ProbeFinding | None:
    def is_undefined(case: CraftedCase) -> bool:
        return case in study.failures or any(map(math.isnan, study.reading.numbers.get(case, {}).values()))

    if any(map(is_undefined, study.cases(Purpose.PLAIN))):
        return None
    for case in study.outcomes:
        if case.has_unmatched and is_undefined(case):
            what = study.failures.get(case, "returns NaN")
            return replace(NEEDS_A_MATCH, message=f"On an unmatched query, as in {case}, it {what}.")
    return None


def _may_have_unmatched(study: Study, case: CraftedCase) -> bool:
    return case.has_unmatched or case.purpose == Purpose.OWN_RULE or study.matcher.has_unmatched(case)


def _clothes_unused(study: Study) -> ProbeFinding | None:
    case = next(each for each in study.outcomes if each.shares_clothes)
    if not study.takes("clothes") or study.has("clothes-changing") or study.has("same-clothes"):
        return None
    is_explained = all(match.recipe and case not in match.unexplained for match in study.matches)
    return CLOTHES_UNUSED if is_explained and case in study.reading.figures else None


def _tie_order(study: Study) -> ProbeFinding | None:
    orders = [each for case, each in study.reading.figures.items() if case.purpose == Purpose.TIES]
    moves = any(
        abs(figure.value - other[name].value) > 2 * figure.tolerance
        for other in orders[1:]
        for name, figure in orders[0].items()
        if name in other
    )
    # Ranked indices have no ties left.
    if not moves or study.has("unsorted") or study.takes("indices"):
        return None
    message = "Where scores are equal, the result follows the order of the rows."
    advice = f"So does {TIE_ORDER.advice}. It matters for hash codes and 16-bit scores."
    return ProbeFinding(TIE_ORDER.id, False, message, advice)


def _rank_overflow(study: Study) -> ProbeFinding | None:
    for case in study.cases(Purpose.SHORT):
        if _needs_a_match(study) and study.matcher.has_unmatched(case):
            continue
        if fault := study.failures.get(case) or _wrong_when_short(study, case):
            return replace(RANK_OVERFLOW, message=f"With {case.title}, it {fault}.")
    return None


def _wrong_when_short(study: Study, case: CraftedCase) -> str | None:
    figures, numbers = study.reading.figures[case], study.reading.numbers[case]
    for match in study.matches:
        if match.recipe and not match.unexplained:
            for name in study.wrong_figures(match, case):
                expected = study.expected(match, case, name)
                return f"returns {numbers[name]:.4g} for {name}, where {expected:.4g} is right"
    curve = sorted((name for name in figures if rank_of(name)), key=lambda name: rank_of(name) or 0)
    falls = any(figures[one].value > figures[other].value + 1e-4 for one, other in pairwise(curve))
    is_explained = any(CMC in match.parts and match.recipe for match in study.matches)
    return "returns a CMC curve that falls" if falls and is_explained else None


def _refuses_junk(study: Study, case: CraftedCase) -> bool:
    return case.purpose == Purpose.HARD and case in study.failures and case.has_junk


def _remarks(study: Study) -> Iterator[str]:
    if study.call["methods"]:
        yield f"An object was made for each input, and these were called: {', '.join(study.call['methods'])}."
    if study.call["per_query"]:
        given = " Its features had length 1." if study.takes("features") else ""
        yield f"It was called once per query, and averaged as layumi does. Your own loop was not run.{given}"
    if study.call["form"] == ONE_SET:
        yield "It takes no separate queries, so it was given one set to score against itself."
    if any(each.get("printed") for each in study.outcomes.values()):
        yield "It returns no figures, so those that it prints were read."
    if keys := study.reading.unjudged_keys:
        yield f"Not judged, as the names are not those of mAP, mINP or a rank: {listing(keys, 8)}."
    if _takes_similarities(study):
        yield "It ranks higher scores first, so it takes similarities."
    if study.takes("id") and not study.takes("camera"):
        yield (
            "It takes no cameras, so it cannot apply the camera rule. Where queries and gallery share "
            "cameras, as in Market-1501, its figures will be too high."
        )
    if case := next((each for each in study.failures if _refuses_junk(study, each)), None):
        yield f"Remove junk (id -1) before calling it. Otherwise it {study.failures[case]}."
    if any("too_slow" in each for each in study.outcomes.values()):
        yield "It is slow, so it was not given a long gallery or many queries. Raise --timeout to try those."
