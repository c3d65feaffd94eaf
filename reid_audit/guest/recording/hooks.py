"""Finds functions to watch: as a script or a module defines them, and again once a module has run."""

import re
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FrameType, ModuleType
from typing import Any, Callable, Dict, Optional

from ..libraries import is_in_package, is_installed
from . import spool, watching
from .wanted import IS_FUNCTION, NAMED, is_wanted

# Libraries have tens of thousands of functions, so only modules with such a name are searched.
_MAY_EVALUATE = re.compile(r"(?i)reid|eval|metric|rank|valid|retriev|recall|vpr")
_WORKER_LAUNCHERS = {"multiprocessing.spawn", "multiprocessing.forkserver"}
_EXEC_MODULE = """
def exec_module(self, module):
    earlier = start_module(module)
    try:
        original(self, module)
    finally:
        set_tracing(earlier)
    search_module(module)
"""


def install() -> None:
    scope: Dict[str, Any] = {
        "original": SourceFileLoader.exec_module,
        "start_module": _start_module,
        "set_tracing": _set_tracing,
        "search_module": _search_module,
    }
    # Tracebacks and warnings pass over frames with this file name, so they read as they do without us.
    exec(compile(_EXEC_MODULE, "<frozen importlib._bootstrap>", "exec"), scope)
    SourceFileLoader.exec_module = scope["exec_module"]  # type: ignore[method-assign]
    # Where the real package cannot run, the stand-in comes first.
    can_run_real_package = sys.version_info >= (3, 11)
    sys.meta_path.insert(len(sys.meta_path) if can_run_real_package else 0, _StandInFinder())
    _set_tracing(True)


@spool.never_raises
def _search_module(module: ModuleType) -> None:
    namespace = vars(module)
    name = namespace.get("__name__") or ""
    if name == "reid_audit.writing.saving":
        watching.watch_save(namespace["save"])
    elif _is_worth_searching(namespace):
        for value in list(namespace.values()):
            watching.search(value, name)


def _is_worth_searching(namespace: Dict[str, Any]) -> bool:
    name, file = str(namespace.get("__name__")), str(namespace.get("__file__"))
    if name.partition(".")[0] in ("reid_audit", "reid_audit_checks", "_reid_audit_guest"):
        return name == "reid_audit.evaluation"
    if is_in_package(file):
        return bool(NAMED or _MAY_EVALUATE.search(name))
    return not is_installed(file)


def _start_module(module: ModuleType) -> bool:
    """A module may evaluate while it is imported. Returns whether the importing code was being traced."""
    was_tracing = sys.gettrace() is _on_call
    _set_tracing(_is_worth_searching(vars(module)))
    return was_tracing


def _set_tracing(is_on: bool) -> None:
    # A debugger keeps its own tracing.
    if sys.gettrace() in (None, _on_call):
        sys.settrace(_on_call if is_on else None)


def _on_call(frame: FrameType, event: str, argument: object) -> Optional[Callable[..., Any]]:
    """Traces the top level of a script or a module, and only until its last evaluator is defined."""
    code = frame.f_code
    if code.co_name == "_bootstrap" and "multiprocessing" in code.co_filename:
        # A worker has started without loading the script.
        sys.settrace(None)
    if code.co_name != "<module>" or frame.f_locals is not frame.f_globals or _is_inside_main(frame):
        return None
    is_main = frame.f_globals.get("__name__") in ("__main__", "__mp_main__")
    if not (is_main or code.co_filename == frame.f_globals.get("__file__")):
        return None
    if code.co_filename == "<string>" and _WORKER_LAUNCHERS.intersection(code.co_names):
        return None
    definitions = [each for each in code.co_consts if _holds_evaluator(each)]
    if not definitions:
        sys.settrace(None)
        return None
    from dis import findlinestarts

    last_line = max(line or 0 for each in definitions for _, line in findlinestarts(each))

    def on_line(frame: FrameType, event: str, argument: object) -> Optional[Callable[..., Any]]:
        for each in definitions:
            watching.search(frame.f_globals.get(each.co_name), frame.f_globals["__name__"])
        if event == "return" or frame.f_lineno > last_line:
            sys.settrace(None)
        return on_line

    return on_line


def _is_inside_main(frame: FrameType) -> bool:
    """Whether the frame runs text that the script has passed to `eval` or `exec`."""
    return frame.f_back is not None and frame.f_back.f_globals is frame.f_globals


def _holds_evaluator(code: object) -> bool:
    """Whether it is an evaluator, or a class with one among its methods."""
    if not isinstance(code, CodeType):
        return False
    if code.co_flags & IS_FUNCTION:
        return is_wanted(code)
    return any(map(_holds_evaluator, code.co_consts))


class _StandInFinder:
    """Answers `import reid_audit` with a module that has only `save`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> Optional[ModuleSpec]:
        return ModuleSpec(name, self) if name == "reid_audit" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from .saving import save

        vars(module).update(save=save)
