"""Records one call of an evaluator: its inputs before it runs, and its figures afterwards."""

import threading
from functools import lru_cache
from types import FrameType, FunctionType
from typing import Any, Dict, List, Optional, Tuple

from ..evaluators import roles_of
from . import spool
from .arguments import DoesNotFit, Evaluation, by_name, evaluation_of, roles_by_order
from .origin import Origin, given_up
from .pictures import is_listing
from .queries import QueryLoop, loop_for
from .returned import Item, items_of, may_be_figures
from .snapshot import Snapshot
from .surroundings import Surroundings, call_chain
from .wanted import NAMED

_cached_roles_of = lru_cache(maxsize=None)(roles_of)


class _Running(threading.local):
    outermost: Any = None
    calls_recorded = 0


_running = _Running()


def begin(function: FunctionType, args: Tuple[Any, ...], kwargs: Dict[str, Any], caller: FrameType) -> Any:
    """Returns an object whose `end` takes the result, or None if this call is not recorded."""
    outer, chain = _running.outermost, call_chain(caller)
    if isinstance(outer, _QueryCall) or (function, chain) in given_up:
        return None
    arguments = by_name(function, args, kwargs)
    roles = _cached_roles_of(tuple(arguments))
    try:
        roles = roles_by_order(arguments, roles) if NAMED else roles
        evaluation = evaluation_of(arguments, roles)
    except (DoesNotFit, TypeError, ValueError, LookupError) as reason:
        return None if outer else _Misfit(f"{function.__qualname__} was called, but {reason}.")
    if outer is not None and (evaluation.is_one_query or evaluation.shape != outer.snapshot.shape):
        return None

    def look_around() -> Tuple[Origin, List[Any]]:
        surroundings = Surroundings(arguments, caller)
        return Origin(function, chain, arguments, roles, surroundings), surroundings.arrays_and_lists()

    if outer is not None:
        return outer.begin_inner(evaluation, *look_around())
    _running.calls_recorded += 1
    if evaluation.is_one_query:
        _running.outermost = _QueryCall(loop_for((function, chain), evaluation, look_around))
    else:
        _running.outermost = _Call(evaluation, *look_around())
    return _running.outermost


class _Misfit:
    """It is mentioned to the user, unless an evaluator inside it was recorded."""

    def __init__(self, text: str) -> None:
        self.text, self.calls_before = text, _running.calls_recorded

    def end(self, result: Any) -> None:
        if _running.calls_recorded == self.calls_before:
            spool.log_once("misfit", self.text)


class _Call:
    def __init__(self, evaluation: Evaluation, origin: Origin, nearby: List[Any]) -> None:
        self.origin, self.snapshot = origin, Snapshot()
        self.has_seen_matrix = bool(evaluation.kind)
        self.inner_calls: List[Tuple[Origin, List[Item]]] = []
        try:
            self.snapshot.write_scores(evaluation, nearby)
            self.snapshot.write_labels(evaluation, list(filter(is_listing, nearby)))
        except BaseException:
            # The disk may be full, and the program needs it more.
            spool.remove_folder(self.snapshot.folder)
            raise

    def begin_inner(self, evaluation: Evaluation, origin: Origin, nearby: List[Any]) -> "_InnerCall":
        if evaluation.kind and not self.has_seen_matrix:
            # The outer evaluator was given features. This shows how it compares them.
            self.has_seen_matrix = True
            self.snapshot.write_scores(evaluation, nearby)
        return _InnerCall(self, origin)

    def end(self, result: Any) -> None:
        _running.outermost = None
        has_raised = isinstance(result, BaseException)
        items = [] if has_raised else items_of(result)
        calls = [(self.origin, items)]
        if self.inner_calls and sum(len(each["values"]) for each in items) < 2:
            # It prints the figures of the evaluators that it calls, and returns one at most.
            calls = self.inner_calls
        elif not (has_raised or NAMED or isinstance(result, (str, type(None))) or may_be_figures(items)):
            spool.remove_folder(self.snapshot.folder)
            self.origin.give_up("what it returned holds no figure")
            return
        self.origin.name_split(self.snapshot)
        for origin, items in calls:
            origin.log(self.snapshot, items, raised=type(result).__name__ if has_raised else "")
        self.origin.drop_earlier_epoch(self.snapshot, has_figures=bool(calls[0][1]))


class _InnerCall:
    def __init__(self, outer: _Call, origin: Origin) -> None:
        self.outer, self.origin = outer, origin
        self.earlier_calls = len(outer.inner_calls)

    def end(self, result: Any) -> None:
        items = items_of(result)
        if may_be_figures(items):
            # It replaces the evaluators that it has called itself.
            self.outer.inner_calls[self.earlier_calls :] = [(self.origin, items)]


class _QueryCall:
    def __init__(self, loop: Optional[QueryLoop]) -> None:
        self.loop = loop

    def end(self, result: Any) -> None:
        _running.outermost = None
        if self.loop is not None:
            self.loop.returned.append(items_of(result))
