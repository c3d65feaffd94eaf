"""Which official split this is.

A figure can stand beside a paper's only if both come from the same queries and gallery. The split is told
from counts and from a hash of its labels that survives row order and renumbering. A near miss, such as
Market-1501 without its distractors, is a warning, and so are swapped roles. Either is an error, as is any
other split, when `--benchmark NAME` says which split this should be. A signature from another split,
given to `--protocol`, is a warning.

Remedy: evaluate on the official lists, or say in the paper how yours differ.
"""

from collections.abc import Iterator

from reid_audit.plugin import (
    Benchmark,
    Declaration,
    Finding,
    Protocol,
    Recognition,
    Truth,
    check,
    count,
    error,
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
        title = declared[0].full_title if len(declared) == 1 else declared[0].title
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
def split_of_the_signature(declaration: Declaration, truth: Truth, protocol: Protocol) -> Iterator[Finding]:
    if declaration.split is not None and (own := truth.fingerprint(protocol)) != declaration.split:
        yield warning(
            f"The signature was made on another split ({declaration.split}) than this one ({own}), "
            "so the two figures are not comparable.",
            "Evaluate on the same queries and gallery, or take split= off the end of the signature.",
        )
