"""Makes a function report its calls.

The function's code is exchanged in place, so `from x import f`, registries and decorators all see the change.
"""

import os
import sys
from contextlib import suppress
from types import FunctionType, TracebackType
from typing import Any, Dict, List, Optional, Tuple

from . import spool
from .wanted import is_wanted

_DEEPEST_DECORATION = 6
_FILE_NAME = "<reid-audit capture>"
# New code must have as many free variables as the code that it replaces.
_REPORTING_CODE = """
def enclosing({free}):
    def watched(*args, _reid_audit_watch, **kwargs):
        lambda: [{free}]
        call = _reid_audit_watch.begin(args, kwargs)
        try:
            result = _reid_audit_watch.function(*args, **kwargs)
        except BaseException:
            _reid_audit_watch.fail(call)
            raise
        _reid_audit_watch.end(call, result)
        return result
    return watched
"""


@spool.never_raises
def search(value: Any, module: str, depth: int = 0) -> None:
    """Watches the evaluators that `module` defines in a function, perhaps decorated, or in a class."""
    # `isinstance` and `getattr` could run the program's code, as with a lazily imported module.
    kind = type(value)
    if depth > _DEEPEST_DECORATION:
        return
    if kind in (staticmethod, classmethod):
        search(value.__func__, module, depth + 1)
    elif issubclass(kind, type) and vars(value).get("__module__") == module:
        for member in list(vars(value).values()):
            search(member, module, depth + 1)
    elif kind is FunctionType and value.__code__.co_filename != _FILE_NAME:
        if value.__globals__.get("__name__") == module and is_wanted(value.__code__):
            spool.log("watched", function=value.__qualname__)
            _report_calls(value, EvaluatorWatch)
        else:
            for inner in _decorated_by(value):
                search(inner, module, depth + 1)


def _decorated_by(function: FunctionType) -> List[Any]:
    """A decorator that does not use `functools.wraps` holds its function only in its closure."""
    held = [vars(function).get("__wrapped__")]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            held.append(cell.cell_contents)
    return [each for each in held if type(each) is FunctionType]


def watch_save(save: FunctionType) -> None:
    _report_calls(save, _SaveWatch)


def _report_calls(function: Any, watch: type) -> None:
    original = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    original.__kwdefaults__ = function.__kwdefaults__
    original.__qualname__ = function.__qualname__
    original.__annotations__ = function.__annotations__
    free = [f"free{at}" for at in range(len(function.__code__.co_freevars))]
    scope: Dict[str, Any] = {}
    exec(compile(_REPORTING_CODE.format(free=", ".join(free)), _FILE_NAME, "exec"), scope)
    function.__kwdefaults__ = {"_reid_audit_watch": watch(original)}
    function.__code__ = scope["enclosing"](*free).__code__
    # `inspect` follows this to the true signature and source.
    function.__wrapped__ = original


class _Watch:
    def __init__(self, function: FunctionType) -> None:
        self.function = function

    def fail(self, call: Any) -> None:
        if sys.excepthook is sys.__excepthook__:
            sys.excepthook = _print_without_our_frames


class EvaluatorWatch(_Watch):
    @spool.never_raises
    def begin(self, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Any:
        from .recorder import begin

        # Between the caller and here are the reporting code and `never_raises`.
        return begin(self.function, args, kwargs, sys._getframe(3))

    @spool.never_raises
    def end(self, call: Any, result: object) -> None:
        if call is not None:
            call.end(result)

    def fail(self, call: Any) -> None:
        super().fail(call)
        self.end(call, sys.exc_info()[1])


class _SaveWatch(_Watch):
    """Where the real package is installed, `save` does its own work. Its folder is audited with the rest."""

    def begin(self, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> None:
        return None

    @spool.never_raises
    def end(self, call: None, folder: "os.PathLike[str]") -> None:
        spool.log("saved", folder=os.path.abspath(folder))


def _print_without_our_frames(kind: Any, problem: BaseException, traceback: Optional[TracebackType]) -> None:
    # Python 3.6 does not let a traceback be changed.
    entry = traceback if sys.version_info >= (3, 7) else None
    while entry is not None and entry.tb_next is not None:
        if entry.tb_next.tb_frame.f_code.co_filename == _FILE_NAME:
            entry.tb_next = entry.tb_next.tb_next
        else:
            entry = entry.tb_next
    sys.__excepthook__(kind, problem, traceback)
