"""Picks, among a file's results for several data sets, the one that the experiment is.

The figures never decide: a choice by fit would confirm any file that holds one right number.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from reid_audit.catalog.benchmarks import Benchmark, benchmarks_named, known_name, plain_name
from reid_audit.catalog.recognition import recognise
from reid_audit.errors import InputError
from reid_audit.model.claim import Claim
from reid_audit.model.experiment import Experiment
from reid_audit.model.settings import Settings
from reid_audit.support.wording import listing

# This stage reorders a short list by local features, so global descriptors cannot give its figures.
_SECOND_STAGE = "PatchNetVLAD"
_MOST_WORDS_IN_A_NAME = 4
_FOLDERS_UP = 3


def choose_result(claim: Claim, experiment: Experiment, files: Iterable[str], settings: Settings) -> Claim:
    """The chosen result, with the others as its alternatives. Raises `InputError` if nothing decides."""
    if not claim.alternatives:
        return claim
    results = [*claim.alternatives, replace(claim, alternatives=())]
    left = results
    for fits in _tests(experiment, list(files), settings):
        left = [each for each in left if fits(each.label)] or left
        if len(left) == 1:
            return replace(left[0], alternatives=tuple(each for each in results if each is not left[0]))
    flags = (f"--claim {_as_flag(each)} for {each.label}" for each in left)
    raise InputError(
        claim.file,
        f"it holds results for {listing(repr(each.label) for each in left)}, and nothing says which is here",
        f"Give the figures: {listing(flags, joined_by='or')}. Or put the name in the folder's name.",
    )


def _tests(experiment: Experiment, files: list[str], settings: Settings) -> Iterator[Callable[[str], bool]]:
    """Ways to tell whether a label is the experiment's, the surest first."""
    if experiment.matrix is None and experiment.predictions is None:
        yield lambda label: label != _SECOND_STAGE
    if settings.benchmark:
        yield _is_one_of(benchmarks_named(settings.benchmark))
    if found := recognise(experiment, experiment, settings.declaration.protocol):
        yield _is_one_of([found.official])
    yield _is_named_in(files)
    for folder in Path(experiment.source).resolve().parts[: -_FOLDERS_UP - 1 : -1]:
        yield _is_named_in([folder])
    yield lambda label: any(split.queries == len(experiment.query) for split in _splits(label))


def _splits(label: str) -> list[Benchmark]:
    return benchmarks_named(known_name(label) or known_name(re.sub(r"(?i)[\W_]?test$", "", label)) or "")


def _is_one_of(splits: Sequence[Benchmark]) -> Callable[[str], bool]:
    return lambda label: any(split in splits for split in _splits(label))


def _is_named_in(names: Iterable[str]) -> Callable[[str], bool]:
    """Tests whether a label is in these names: as whole words in any case, or as the same benchmark."""
    phrases = set()
    for name in names:
        words = list(map(plain_name, re.findall(r"[^\W_]+", name)))
        for first in range(len(words)):
            phrases |= {"".join(words[first : first + count + 1]) for count in range(_MOST_WORDS_IN_A_NAME)}
    benchmarks = set(filter(None, map(known_name, phrases)))
    return lambda label: plain_name(label) in phrases or known_name(label) in benchmarks


def _as_flag(claim: Claim) -> str:
    return ",".join(f"{name}={claim.written(name, value)}" for name, value in claim.metrics.items())
