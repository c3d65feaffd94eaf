"""Protocols and benchmarks, compared field by field."""

import difflib
from collections.abc import Mapping

from reid_audit.catalog.benchmarks import Benchmark, benchmarks_named, known_name
from reid_audit.catalog.recognition import Recognition
from reid_audit.comparing.comparison import Field
from reid_audit.model.protocol import Protocol

# They pick what is reported, which split this is, or how a file is read.
_NOT_RULES = ("truth", "ranks", "measure", "balanced", "cities", "first-row", "matrix-rows")


def rules_of(protocol: Protocol) -> dict[str, str]:
    """The settings that apply to its kind of experiment."""
    rules = {name: value for name, value in protocol.settings_of_task().items() if name not in _NOT_RULES}
    # Nobody can say that post-processed scores had none of these steps.
    unknown = ("multi-query", "query-expansion", "rerank") if protocol.post_processed else ("post-processed",)
    return {name: value for name, value in rules.items() if name not in unknown or value == "yes"}


def rule_fields(first: Mapping[str, str], later: Mapping[str, str]) -> list[Field]:
    """Compares the settings that both have. Each method chooses its own distance, so that decides nothing."""
    return post_processing_fields(first, later) + [
        Field(name, "same")
        if value == later[name]
        else Field(name, "different", f"{value} against {later[name]}", decides=name != "metric")
        for name, value in first.items()
        if name in later and name != "post-processed"
    ]


def post_processing_fields(first: Mapping[str, str], later: Mapping[str, str]) -> list[Field]:
    """What was done to saved scores is not known, so they are never measured like any others."""
    marks = [each.get("post-processed", "no") for each in (first, later)]
    if "yes" not in marks:
        return []
    steps = ("post-processed", "rerank", "query-expansion")
    if all(any(each.get(step) == "yes" for step in steps) for each in (first, later)):
        return [Field("post-processed", "unknown", "both are, but perhaps not in the same way")]
    return [Field("post-processed", "different", " against ".join(marks))]


def run_against_named(run: str, found: Recognition | None, written: str | None) -> Field:
    """A run's benchmark against the one that a paper names."""
    if written is None:
        return Field("benchmark", "unknown", "the paper names none")
    name = known_name(written)
    if found is None or found.id is None:
        actual = "no known benchmark" if found is None else found.title
        actual += f" ({found.difference or 'queries and gallery are swapped'})" if found else ""
        if name is None:
            return Field("benchmark", "unknown", f"{written} cannot be recognised from labels")
        return Field("benchmark", "different", f"the paper is on {written}, and {run} is {actual}")
    if name is None and difflib.get_close_matches(
        written.lower(), [found.id, found.title.lower()], cutoff=0.75
    ):
        return Field("benchmark", "unknown", f"{written} is not a known name; did you mean {found.id}?")
    if name is None or found.official not in _meant(name):
        return Field("benchmark", "different", f"the paper is on {written}, and {run} is {found.title}")
    if found.official.name == found.id != name:
        return Field(
            "benchmark", "unknown", f"the paper is on {written}, and the paths of {run} show no variant"
        )
    if name != found.official.name:
        return Field(
            "benchmark", "unknown", f"{run} is {found.official.name}; the paper does not say which variant"
        )
    return Field("benchmark", "same", found.official.caveat)


def named_against_named(first: str | None, later: str | None) -> Field:
    if first is None or later is None:
        return Field("benchmark", "unknown", "a paper names none")
    one, other = (known_name(each) or each.casefold() for each in (first, later))
    if one == other:
        return Field("benchmark", "same")
    vague = any(split.name == name for name, meant in ((one, other), (other, one)) for split in _meant(meant))
    return Field("benchmark", "unknown" if vague else "different", f"{first} against {later}")


def _meant(name: str) -> list[Benchmark]:
    """A paper's market1501 is not the 500k variant, but its cuhk03-np may be either variant."""
    splits = benchmarks_named(name)
    if any(split.shown_by for split in splits):
        return splits
    return [split for split in splits if split.name == name] or splits
