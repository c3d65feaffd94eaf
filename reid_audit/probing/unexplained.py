"""Shows behaviour that no known deviation reproduces, on a small input if one of ours has it."""

from collections.abc import Iterator, Mapping
from typing import Any

from reid_audit.guest.evaluators import RANKINGS
from reid_audit.probing.cases import CraftedCase, Purpose
from reid_audit.probing.matching import Match, can_run
from reid_audit.probing.report import Unexplained
from reid_audit.probing.study import Study
from reid_audit.support.wording import listing

# Later ranks of a small example would show an overflow, and not the fault in question.
_SHOWN = ("mAP", "mINP", "rank-1", "rank-2", "rank-3", "rank-5")
_LARGEST_SHOWN_GALLERY = 12


def unexplained_failures(study: Study, failures: Mapping[CraftedCase, str]) -> Iterator[Unexplained]:
    first_with: dict[str, CraftedCase] = {}
    for case, failure in failures.items():
        is_own_input = not case.is_small and case.purpose != Purpose.CHANGED
        if is_own_input and all(can_run(each, case) for each in study.recipes):
            first_with.setdefault(failure, case)
    for failure, case in first_with.items():
        small = (each for each in study.cases(Purpose.EXAMPLE) if failures.get(each) == failure)
        example = next(small, case)
        yield Unexplained(f"On {example}, it {failure}.", input=_arguments(study, example))


def unexplained_figures(study: Study) -> Iterator[Unexplained]:
    return (_example(study, match) for match in study.matches if match.unexplained)


def _example(study: Study, match: Match) -> Unexplained:
    wrong = {
        case: [name for name in study.wrong_figures(match, case) if name in _SHOWN]
        for case in study.cases(Purpose.EXAMPLE)
    }
    wrong |= {case: study.wrong_figures(match, case)[:4] for case in match.unexplained}
    case = next((each for each, names in wrong.items() if names), match.unexplained[0])
    scope = f" on inputs with {match.unexplained[0].title}" if match.recipe else ""
    return Unexplained(
        f"No known deviation reproduces its {listing(match.parts)}{scope}. Take {case}:",
        {name: study.expected(match, case, name) for name in wrong[case]},
        {name: study.reading.numbers[case][name] for name in wrong[case]},
        _arguments(study, case),
    )


def _arguments(study: Study, case: CraftedCase) -> dict[str, list[Any]]:
    if case.shape[1] > _LARGEST_SHOWN_GALLERY:
        return {}
    sides = ("query", "gallery")
    parts = ("id", "camera") if study.takes("camera") else ("id",)
    shown = {f"{side} {part}s": case.column(part, side).tolist() for part in parts for side in sides}
    if part := next(filter(study.takes, RANKINGS), None):
        matrix = case.matrix(part)
        return shown | {part: (matrix if part == "indices" else matrix.astype(float).round(2)).tolist()}
    # The other dimensions are zero.
    features = {f"{side} features": case.column("features", side)[:, :2] for side in sides}
    return shown | {name: each.astype(float).round(2).tolist() for name, each in features.items()}
