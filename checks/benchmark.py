"""Which official split this is.

A figure can stand beside a paper's only if both come from the same queries and gallery. The split is told
from counts and from a hash of its labels that survives row order and renumbering. A near miss, such as
Market-1501 without its distractors, is a warning, and so are swapped roles. Either is an error, as is any
other split, when `--benchmark NAME` says which split this should be. A signature from another split,
pinned in the config or given to `--protocol`, is an error.

Where you declare nothing, a recognised benchmark supplies the rules that its papers use, and a note says so.
A declared setting that contradicts them is a warning. So are too few trials, and trials that are copies.

Remedy: evaluate on the official lists, or say in the paper how yours differ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reid_audit.plugin import (
    Benchmark,
    Declaration,
    Finding,
    Protocol,
    Recognition,
    Trial,
    WhatIf,
    check,
    count,
    error,
    listing,
    note,
    passed,
    warning,
)

USE_OFFICIAL = "Evaluate on the official query and gallery lists; this figure is not comparable with papers."


@check("benchmark")
def official_split(benchmark: Recognition | None, declared_benchmarks: list[Benchmark]) -> Iterator[Finding]:
    declared = declared_benchmarks
    found = _described(benchmark) if benchmark else "The labels are those of no known benchmark."
    details = {} if benchmark is None else _details(benchmark)
    if declared and (benchmark is None or benchmark.id is None or benchmark.official not in declared):
        title = declared[0].full_title if len(declared) == 1 or declared[0].shown_by else declared[0].title
        remedy = "Evaluate on the official query and gallery lists, or correct --benchmark."
        yield error(f"{found} The declared benchmark is {title}.", remedy, details=details)
    elif benchmark is None:
        yield passed(found)
    elif benchmark.id is None:
        yield warning(found, USE_OFFICIAL, details=details)
    else:
        remedy = "Label the junk -1, or remove it." if benchmark.scored_junk else "Nothing to change."
        yield note(found, remedy, details=details)


def _described(benchmark: Recognition) -> str:
    split = benchmark.official
    if benchmark.fit == "swapped":
        return f"This is not {split.title}: its queries and gallery have swapped roles."
    if benchmark.fit == "near-miss":
        return f"This is not {split.title}, though it is close: {benchmark.difference}."
    by_hash = benchmark.by == "hash"
    sentences = [
        f"This is {split.full_title}, by its counts and a hash of its labels."
        if by_hash
        else f"This is {split.full_title}, judged by its counts alone.",
        "Only its paths show the variant." if split.shown_by else "",
        split.caveat,
    ]
    if benchmark.scored_junk:
        sentences.append(
            f"Its {count(benchmark.scored_junk, 'junk image')} do not have id -1, so they count as wrong "
            "answers; papers ignore them."
        )
    return " ".join(filter(None, sentences))


def _details(benchmark: Recognition) -> dict[str, object]:
    split = benchmark.official
    return {"benchmark": split.id, "variant": split.variant or None, "fit": benchmark.fit, "by": benchmark.by}


@check("benchmark")
def split_of_the_signature(declaration: Declaration, split: str) -> Iterator[Finding]:
    if declaration.split is not None and split != declaration.split:
        yield error(
            f"The signature was made on another split ({declaration.split}) than this one ({split}), "
            "so the two figures are not comparable.",
            "Evaluate on the same queries and gallery, or take split= off the end of the signature.",
        )


@check("benchmark")
def rules_of_the_benchmark(
    benchmark: Recognition | None, declaration: Declaration, protocol: Protocol, what_if: WhatIf
) -> Iterator[Finding]:
    if benchmark is None:
        return
    title, used = benchmark.official.title, protocol.settings()
    official = replace(protocol, **declaration.from_benchmark).settings()
    rules = [name.replace("_", "-") for name in declaration.from_benchmark]
    stated = {name.replace("_", "-") for name in declaration.stated}

    def spelled(names: list[str], settings: dict[str, str]) -> str:
        return listing(f"{name}={settings[name]}" for name in names)

    if supplied := [name for name in rules if name not in stated]:
        yield note(
            f"It is scored as papers on {title} score it, with {spelled(supplied, official)}.",
            "Nothing to change. A declared setting takes the place of the benchmark's.",
        )
    changed = [name for name in rules if used[name] != official[name]]
    # A setting may have nothing to act on, as a preset's camera rule has when the sides share no camera.
    if changed := [name for name in changed if any(what_if(**{name: official[name]}).values())]:
        yield warning(
            f"The declared protocol has {spelled(changed, used)}, "
            f"but papers on {title} use {spelled(changed, official)}.",
            "Leave the setting out, or say that this figure is not comparable with papers.",
        )


@check("benchmark")
def enough_trials(benchmark: Recognition | None, trials: Sequence[Trial]) -> Iterator[Finding]:
    if benchmark is not None and benchmark.id is not None and len(trials) < benchmark.official.trials:
        # One trial by itself is a usual step on the way; a mean of a few looks like the official figure.
        report = note if len(trials) == 1 else warning
        yield report(
            f"Papers on {benchmark.official.title} report the mean of {benchmark.official.trials} trials, "
            f"and this is {'one trial' if len(trials) == 1 else f'the mean of {len(trials)}'}.",
            "Save each trial in a folder of its own, as trial0, trial1 and so on, and audit their parent.",
        )
    alike: dict[object, list[str]] = {}
    for trial in trials:
        alike.setdefault((trial.split, *trial.metrics.values()), []).append(trial.name)
    # A perfect score is the same on every gallery.
    if copies := [names for names in alike.values() if len(names) > 1 and not _is_perfect(trials, names[0])]:
        yield warning(
            f"{listing(copies[0])} have the same labels and the same figures, so they repeat one trial.",
            "Draw each trial's gallery or split with a seed of its own.",
        )


def _is_perfect(trials: Sequence[Trial], name: str) -> bool:
    return any(trial.name == name and min(trial.metrics.values()) > 1 - 1e-9 for trial in trials)
