"""The variables of the functions that led to a call. Reading them runs none of the program's code."""

import dis
import os
import re
import sys
from collections import deque
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, Dict, Iterator, List, Optional, Pattern, Set, Tuple

from ..arrays import is_array
from ..libraries import is_installed
from .wanted import IS_FUNCTION

_DATA_SET = re.compile(r"(?i)(data|data_?set|ds|(val|test|eval)(_?(data)?_?set)?)_?name|dataset|test_?set")
_TRIAL = re.compile(r"(?i)(test_)?(trial|fold)(_?(id|idx|index))?|split_?(id|idx)")
_EPOCH = re.compile(r"(?i)(cur_|current_)?epoch(_?(id|idx))?|ep")
# A loop over such variables or values goes through epochs, trials or images, and not through settings.
_COUNTING_NAME = re.compile(r"(?i)epoch|iter|step|trial|fold\b|seed|ckpt|checkpoint")
_COUNTING_VALUE = re.compile(
    r"(?i)^\d+$|epoch|(iter|step|trial|fold|split|seed|run)[\W_]?\d|\.(pth?|ckpt|tar|jpe?g|png|bmp)\b"
)
# `loader.dataset.dataset` is two steps from a variable, and `self.loaders["query"].dataset.data` four.
_DEEPEST = 4
_MOST_VALUES = 20000
# A longer list or dict holds data, and is not searched for more.
_LONGEST_HOLDER = 200
_NOT_HOLDERS = (ModuleType, FunctionType, MethodType, type, str, bytes, int, float)
_NETWORK_PARTS = ("_modules", "_parameters", "_buffers")


def callers(frame: Optional[FrameType]) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def call_chain(frame: FrameType) -> Tuple[Tuple[str, int], ...]:
    """The lines that led to the call, the nearest first. A decorator around the evaluator is left out."""
    frames = list(callers(frame))
    while len(frames) > 1 and _is_decorator(frames[0]):
        del frames[0]
    return tuple((each.f_code.co_filename, each.f_lineno) for each in frames)


def _is_decorator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_freevars) and frame.f_code.co_varnames[:2] == ("args", "kwargs")


class Surroundings:
    def __init__(self, arguments: Dict[str, Any], frame: FrameType) -> None:
        frames = list(callers(frame))
        variables = list(map(variables_in, frames))
        self._scopes = [arguments, *variables, *(each.f_globals for each in frames[:2])]
        # What the loops around the call go through, as in `for name, loader in loaders.items()`.
        self.loop_settings: Dict[str, Any] = {}
        for each, scope in reversed(list(zip(frames, variables))):
            for name in _loop_variables(each.f_code, each.f_lasti):
                value = _as_setting(scope.get(name))
                if value is not None and not _COUNTING_VALUE.search(str(value)):
                    self.loop_settings[name] = value

    @property
    def data_set(self) -> Optional[str]:
        name: Optional[str] = self._nearest(_DATA_SET, str)
        return name

    @property
    def trial(self) -> Optional[int]:
        number: Optional[int] = self._nearest(_TRIAL, int)
        return number

    @property
    def epoch(self) -> Optional[int]:
        number: Optional[int] = self._nearest(_EPOCH, int)
        return number

    def _nearest(self, pattern: Pattern[str], kind: type) -> Any:
        for scope in self._scopes:
            for name, value in list(scope.items()):
                if type(value) is kind and pattern.fullmatch(name):
                    return value
        return None

    def arrays_and_lists(self) -> List[Any]:
        """The arrays and lists in variables, attributes and small containers, the nearest first."""
        waiting = deque((value, 0) for scope in self._scopes for value in _values(scope))
        seen: Set[int] = set()
        found = []
        while waiting and len(seen) < _MOST_VALUES:
            value, depth = waiting.popleft()
            if id(value) in seen or issubclass(type(value), _NOT_HOLDERS):
                continue
            seen.add(id(value))
            if is_array(value) or type(value) in (list, tuple):
                found.append(value)
            if depth < _DEEPEST and not is_array(value):
                waiting.extend((each, depth + 1) for each in _contents(value))
        return found


@lru_cache(maxsize=None)
def _loop_variables(code: CodeType, offset: int) -> List[str]:
    """The variables of the `for` loops around an instruction."""
    instructions = [] if is_installed(code.co_filename) else list(dis.get_instructions(code))
    names: List[str] = []
    for at, loop in enumerate(instructions):
        if loop.opname == "FOR_ITER" and loop.offset < offset < loop.argval:
            for each in takewhile(_is_assignment, instructions[at + 1 :]):
                # Python 3.13 joins two instructions into one, which then has two names.
                joined = each.argval if type(each.argval) is tuple else [each.argval]
                names += joined[: each.opname.count("STORE")]
    return [name for name in names if not _COUNTING_NAME.search(name)]


def _is_assignment(instruction: dis.Instruction) -> bool:
    return instruction.opname.startswith(("STORE_", "UNPACK_", "EXTENDED_ARG"))


def _as_setting(value: Any) -> Any:
    """Text, a switch, or the name of a function or a data set. Anything else gives None."""
    if type(value) in (str, bool):
        return value
    if type(value) is FunctionType:
        return value.__name__
    held = value if type(value) is dict else attributes_of(value)
    return next((held[key] for key in ("dataset_name", "name") if type(held.get(key)) is str), None)


def variables_in(frame: FrameType) -> Dict[str, Any]:
    live = frame.f_locals
    variables = dict(live)
    # Before Python 3.13, reading a function's variables leaves a copy of them in the frame. That copy would
    # keep a tensor on the GPU after the program has deleted it. More references are the program's own.
    code = frame.f_code
    if code.co_flags & IS_FUNCTION and type(live) is dict and sys.getrefcount(live) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            live.pop(name, None)
    return variables


def _values(scope: Dict[Any, Any]) -> List[Any]:
    return [
        value
        for name, value in list(dict.items(scope))
        if type(name) is not str or not (name.startswith("__") or name in _NETWORK_PARTS)
    ]


def _contents(value: Any) -> List[Any]:
    if issubclass(type(value), dict):
        return _values(value) if dict.__len__(value) <= _LONGEST_HOLDER else []
    if type(value) in (list, tuple):
        return list(value) if len(value) <= _LONGEST_HOLDER else []
    return _values(attributes_of(value))


def attributes_of(value: Any) -> Dict[str, Any]:
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes if isinstance(attributes, dict) else {}


def distributed_rank() -> Optional[int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and hasattr(distributed, "is_initialized") and distributed.is_initialized():
        return int(distributed.get_rank())
    rank = os.environ.get("RANK", os.environ.get("LOCAL_RANK", ""))
    return int(rank) if rank.isdecimal() else None
