"""The options that say how to read and score an experiment, which several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from reid_audit.catalog.presets import PRESETS
from reid_audit.model.protocol import CHOICES

Command = TypeVar("Command", bound=Callable[..., None])
ExperimentPath = Annotated[
    Path, typer.Argument(metavar="EXP", help="A folder of features and labels, or one bundle file.")
]

# By field of `Protocol`: its type on the command line, what to call its value, and its help.
_SETTINGS: dict[str, tuple[Any, str | None, str]] = {
    "metric": (str, None, "How features are compared; `given` scores the stored matrix."),
    "ap": (str, None, "The formula for average precision."),
    "cmc": (str, None, "What a rank counts."),
    "camera_rule": (str, None, "What is ignored from the query's camera."),
    "sequence_rule": (str, None, "Matches from the query's own sequence."),
    "ignore_same": (list[str], "COLUMN", "Also ignore matches with the query's value here. Repeatable."),
    "require_same": (list[str], "COLUMN", "Ignore matches with another value here. Repeatable."),
    "junk": (str, None, "Gallery images with id -1."),
    "distractors": (str, None, "Gallery ids that no query has."),
    "unmatched": (str, None, "Queries with no match."),
    "gallery": (str, None, "The whole gallery, or the expectation over one random image per id."),
    "leave_one_out": (bool, None, "One set is scored against itself, each query left out."),
    "multi_query": (bool, None, "Average each query's views from its camera."),
    "query_expansion": (bool, None, "Replace each feature by a weighted mean of its 5 nearest."),
    "rerank": (bool, None, "Apply k-reciprocal re-ranking."),
    "rerank_with": (str, "K1:K2:LAMBDA:POWER", "The parameters of --rerank. [default: 20:6:0.3:2]"),
    "min_gap": (str, "TIME", "Ignore matches this close in time, as in 300 or 5m."),
    "max_gap": (str, "TIME", "Ignore matches further in time than this, as in 2h."),
    "forward_only": (bool, None, "Ignore matches earlier than the query."),
    "balanced": (bool, None, "Also average per identity."),
    "truth": (str, None, "What makes a match. By default, the labels decide."),
    "radius": (str, "METRES", "Places: how near a match must be."),
    "tolerance": (str, "FRAMES", "Places: how many frames from the query's a match may be."),
    "task": (str, None, "Places: whether queries and gallery are images or windows of frames."),
    "window": (str, "FRAMES", "Places: the length of a window."),
    "subtask": (str, None, "MSLS: the subtask."),
    "cities": (str, "NAME,...", "MSLS: the cities, in the order of the descriptors."),
    "ranks": (str, "K,...", "The ranks to report."),
}
_SHARED: dict[str, tuple[Any, str | None, str]] = {
    "config": (Path, "FILE", "A config to use in place of reid-audit.toml."),
    "protocol": (str, "PRESET|SIGNATURE", f"A signature, or one of: {', '.join(PRESETS)}."),
    **_SETTINGS,
}


def with_protocol_options(command: Command) -> Command:
    """Adds the shared options to a command, which receives them in its `**options`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None,
                typer.Option(
                    f"--{name.replace('_', '-')}",
                    metavar=metavar or "|".join(CHOICES.get(name, ())) or None,
                    help=text,
                ),
            ],
        )
        for name, (kind, metavar, text) in _SHARED.items()
    ]
    command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in own + shared}
    return command
