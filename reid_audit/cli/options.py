"""The options that say how to read and score an experiment, which several commands share."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from reid_audit.catalog.presets import PRESETS
from reid_audit.model.protocol import SETTINGS, Protocol, flag_name

Command = TypeVar("Command", bound=Callable[..., None])
ExperimentPath = Annotated[
    Path, typer.Argument(metavar="EXP", help="A folder of features and labels, or one bundle file.")
]


def with_protocol_options(command: Command) -> Command:
    """Adds the shared options to a command, which receives them in its `**options`."""
    return with_options(command, _shared_options())


def with_options(command: Command, options: Iterable[inspect.Parameter]) -> Command:
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters = [*own, *(each.replace(kind=each.KEYWORD_ONLY) for each in options)]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _shared_options() -> Iterator[inspect.Parameter]:
    yield _option("config", Path, "FILE", "A config to use in place of reid-audit.toml.")
    column_help = "The column, array or folder level that plays a part, as in camera=view; repeatable."
    yield _option("columns", list[str], "PART=HEADER", column_help, flag="column")
    yield _option("encoding", str, "NAME", "The encoding of text files that are not UTF-8, such as gbk.")
    protocol_help = (
        f"A signature, or one of: {', '.join(PRESETS)}. The settings below override it. "
        "Where they list values, the first is the default."
    )
    yield _option("protocol", str, "PRESET|SIGNATURE", protocol_help)
    for name, setting in SETTINGS.items():
        if isinstance(getattr(Protocol, name), bool):
            yield _option(name, bool, None, setting.help)
        else:
            kind = list[str] if setting.is_repeatable else str
            yield _option(name, kind, setting.placeholder or "|".join(setting.choices), setting.help)


def _option(name: str, kind: Any, placeholder: str | None, help: str, flag: str = "") -> inspect.Parameter:
    option = typer.Option(f"--{flag or flag_name(name)}", metavar=placeholder, help=help)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
