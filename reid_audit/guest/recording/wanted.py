"""Which functions are watched: those that the user named, or else those with an evaluator's parameters."""

import os
from types import CodeType
from typing import Tuple

from ..evaluators import takes_evaluators_arguments

# What the user gave as --function: NAME, or FILE:NAME.
NAMED = [each for each in os.environ.get("REID_AUDIT_FUNCTIONS", "").split("\n") if each]
# Flags of code objects, as in `inspect`, which takes long to import.
IS_FUNCTION = 0x1
_IS_GENERATOR_OR_COROUTINE = 0x20 | 0x80 | 0x200


def parameter_names(code: CodeType) -> Tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def is_wanted(code: CodeType) -> bool:
    if code.co_flags & _IS_GENERATOR_OR_COROUTINE:
        return False
    if NAMED:
        return any(_is_named(code, each) for each in NAMED)
    names = parameter_names(code)
    return len(names) >= 2 and takes_evaluators_arguments(names)


def _is_named(code: CodeType, target: str) -> bool:
    file, _, name = target.rpartition(":")
    if code.co_name != name.rpartition(".")[2]:
        return False
    ending = os.path.normpath(file) if file.endswith(".py") else file.replace(".", os.sep) + ".py"
    return not file or os.path.abspath(code.co_filename).endswith(os.sep + ending.lstrip(os.sep))
