"""What the stored formats share: a version, and a clear refusal of anything that does not fit its model."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from reid_audit.errors import InputError


class Stored(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        alias_generator=lambda name: name.replace("_", "-"),
        populate_by_name=True,
        defer_build=True,
    )


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], content: bytes | Mapping[str, object], path: Path, remedy: str) -> Model:
    """`content` is JSON, or a table that was already parsed."""
    try:
        return (
            model.model_validate_json(content)
            if isinstance(content, bytes)
            else model.model_validate(content)
        )
    except ValidationError as problem:
        first = problem.errors()[0]
        if first["loc"] in (("format",), ("schema",)) and isinstance(first["input"], int):
            cause = f"it has format {first['input']}, which this release cannot read"
            raise InputError(path, cause, "Upgrade reid-audit.") from problem
        where = ".".join(map(str, first["loc"]))[:80]
        cause = f"it is damaged ({where}{': ' if where else ''}{first['msg'][:120]})"
        raise InputError(path, cause, remedy) from problem
