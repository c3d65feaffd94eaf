"""Records one call of an evaluator: its inputs before it runs, and its figures afterwards."""

import sys
import threading
from types import FrameType, FunctionType
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from ..arrays import fingerprint
from ..evaluators import Role, roles_of
from . import spool
from .arguments import (
    SIDES,
    DoesNotFit,
    Evaluation,
    by_name,
    evaluation_of,
    roles_by_order,
    roles_of_variables,
)
from .figures import Summary, may_be_figures, returned_items, summaries
from .origin import Origin, given_up, remove_unless_latest
from .pictures import is_listing
from .queries import QueryLoop, loop_for
from .snapshot import Snapshot
from .surroundings import Surroundings, attributes_of, call_chain, variables_in
from .wanted import NAMED

_MISFITS = (DoesNotFit, TypeError, ValueError, LookupError)


class _Running(threading.local):
    # The innermost recorded call that has not yet returned.
    call: Any = None
    calls_recorded = 0


_running = _Running()


class _Invocation(NamedTuple):
    function: Any
    arguments: Dict[str, Any]
    caller: FrameType

    def look_around(self, roles: Dict[str, Role], variables: Dict[str, Any]) -> Tuple[Origin, List[Any]]:
        surroundings = Surroundings(variables, self.caller)
        origin = Origin(self.function, call_chain(self.caller), self.arguments, roles, surroundings)
        return origin, surroundings.arrays_and_lists()


def begin(function: FunctionType, args: Tuple[Any, ...], kwargs: Dict[str, Any], caller: FrameType) -> Any:
    """Returns an object whose `end` takes the result, or None if this call is not recorded."""
    outer = _running.call
    if isinstance(outer, _QueryCall) or (outer and function in outer.helpers):
        return None
    site = (function, call_chain(caller))
    if site in given_up:
        return None
    arguments = by_name(function, args, kwargs)
    invocation, roles = _Invocation(function, arguments, caller), roles_of(arguments)
    try:
        roles = roles_by_order(arguments, roles) if NAMED else roles
        evaluation = evaluation_of(arguments, roles)
    except _MISFITS as reason:
        return None if outer else _Misfit(invocation, str(reason))
    if outer and evaluation.is_one_query:
        outer.helpers.add(function)
        return None
    if outer and not outer.has_all_queries_in(evaluation):
        return None
    _running.calls_recorded += 1
    if evaluation.is_one_query:
        _running.call = _QueryCall(
            loop_for(site, evaluation, lambda: invocation.look_around(roles, arguments))
        )
    else:
        # A constructor leaves its figures in its object.
        holder = args[0] if function.__name__ == "__init__" else None
        _running.call = _Call(evaluation, *invocation.look_around(roles, arguments), outer, holder)
    return _running.call


class _Misfit:
    """A call whose arguments are no evaluation. If the user named the function, its variables may be one."""

    def __init__(self, invocation: _Invocation, reason: str) -> None:
        self.invocation, self.reason, self.calls_before = invocation, reason, _running.calls_recorded
        self.frame: Optional[FrameType] = None
        if NAMED:
            self.earlier_trace = sys.gettrace()
            sys.settrace(self._take_frame)

    def _take_frame(self, frame: FrameType, event: Any, argument: object) -> Any:
        """The next function to start is the named one. Its variables last as long as we hold its frame."""
        self.frame = frame
        sys.settrace(self.earlier_trace)
        return self.earlier_trace and self.earlier_trace(frame, event, argument)

    def end(self, result: Any) -> None:
        if NAMED and self.frame is None:
            sys.settrace(self.earlier_trace)
        if _running.calls_recorded > self.calls_before:
            # An evaluator inside it was recorded.
            return
        try:
            self._record_variables(result)
        except _MISFITS as reason:
            spool.log_once("misfit", f"{self.invocation.function.__qualname__} was called, but {reason}.")

    def _record_variables(self, result: Any) -> None:
        if self.frame is None or self.frame.f_code is not self.invocation.function.__code__:
            raise DoesNotFit(self.reason)
        code, held = self.frame.f_code, variables_in(self.frame)
        variables = {name: held[name] for name in (*code.co_varnames, *code.co_cellvars) if name in held}
        for name, value in attributes_of(next(iter(variables.values()), None)).items():
            variables.setdefault(name, value)
        roles = roles_of_variables(variables)
        _Call(evaluation_of(variables, roles), *self.invocation.look_around(roles, variables)).end(result)


class _Scored(NamedTuple):
    origin: Origin
    snapshot: Snapshot
    items: List[Summary]


class _Call:
    def __init__(
        self,
        evaluation: Evaluation,
        origin: Origin,
        nearby: List[Any],
        outer: Optional["_Call"] = None,
        holder: object = None,
    ) -> None:
        self.evaluation, self.origin, self.outer, self.holder = evaluation, origin, outer, holder
        # The evaluators inside it: those that take one query, the results of the others, and their inputs.
        self.helpers: Set[FunctionType] = set()
        self.inner: List[_Scored] = []
        self.inner_snapshots: Dict[str, Snapshot] = {}
        # All that the outermost call and those inside it have written.
        self.written: List[Snapshot] = outer.written if outer else []
        self.snapshot = (
            outer.snapshot_of_inner(evaluation, nearby) if outer else self._write(evaluation, nearby)
        )

    def _write(self, evaluation: Evaluation, nearby: List[Any]) -> Snapshot:
        snapshot = Snapshot()
        try:
            snapshot.write_scores(evaluation, nearby)
            snapshot.write_labels(evaluation, list(filter(is_listing, nearby)))
        except BaseException:
            # The disk may be full, and the program needs it more.
            spool.remove_folder(snapshot.folder)
            raise
        self.written.append(snapshot)
        return snapshot

    def has_all_queries_in(self, inner: Evaluation) -> bool:
        """The sides may be exchanged. A call on some of the queries is only a step of this one."""
        return inner.shape[0] == self.evaluation.shape[0] or inner.shape == self.evaluation.shape[::-1]

    def snapshot_of_inner(self, inner: Evaluation, nearby: List[Any]) -> Snapshot:
        """The first inner call on our labels is taken to score our input, which is not written twice."""
        ours = self.evaluation
        scores = [inner.ranking] if inner.kind else inner.features.values()
        key = repr(([fingerprint(each) for each in scores], inner.tables))
        if key in self.inner_snapshots:
            return self.inner_snapshots[key]
        if _have_same_labels(ours, inner) and self.snapshot not in self.inner_snapshots.values():
            snapshot = self.snapshot
            if inner.kind and not ours.kind:
                # We were given features. This shows how they are compared.
                snapshot.write_scores(inner, nearby)
            if inner.tables["query"].keys() - ours.tables["query"].keys():
                # It has labels, such as cameras, that were not among our arguments.
                for side in SIDES:
                    ours.tables[side].update(inner.tables[side])
                snapshot.write_labels(ours, list(filter(is_listing, nearby)))
        else:
            if _draws_from(ours, inner):
                # SYSU-MM01's evaluators merge two of the queries' cameras before they draw the galleries.
                inner.tables["query"].update(ours.tables["query"])
            snapshot = self._write(inner, nearby)
        self.inner_snapshots[key] = snapshot
        return snapshot

    def end(self, result: Any) -> None:
        _running.call = self.outer
        raised = type(result).__name__ if isinstance(result, BaseException) else ""
        items = [] if raised else summaries(returned_items(result if self.holder is None else self.holder))
        has_several_inputs = len({each.snapshot for each in self.inner}) > 1
        scored = [_Scored(self.origin, self.snapshot, items)]
        if has_several_inputs or (self.inner and sum(len(each["values"]) for each in items) < 2):
            # It runs trials or settings, or it only prints the figures of the evaluators that it calls.
            scored = self.inner
        elif not may_be_figures(items) and not (raised or NAMED or isinstance(result, (str, type(None)))):
            scored = []
        if self.outer:
            self.outer.inner += [each for each in scored if may_be_figures(each.items)]
            return
        if not scored:
            self.origin.give_up("what it returned holds no figure")
        how = {"within": self.origin.place["function"]} if scored is self.inner else {"raised": raised}
        for each in scored:
            each.origin.log(each.snapshot, each.items, **how)
        for snapshot in self.written:
            remove_unless_latest(snapshot.folder)


def _have_same_labels(one: Evaluation, other: Evaluation) -> bool:
    pairs = [(one.tables[side], other.tables[side]) for side in SIDES]
    return one.shape == other.shape and all(a[part] == b[part] for a, b in pairs for part in a if part in b)


def _draws_from(whole: Evaluation, part: Evaluation) -> bool:
    """Whether `part` has the same queries, and some of the gallery."""
    rows = [set(zip(*each.tables["gallery"].values())) for each in (part, whole)]
    has_same_queries = part.tables["query"].get("id") == whole.tables["query"].get("id")
    return has_same_queries and part.shape[1] < whole.shape[1] and rows[0] <= rows[1]


class _QueryCall:
    def __init__(self, loop: Optional[QueryLoop]) -> None:
        self.loop = loop

    def end(self, result: Any) -> None:
        _running.call = None
        if self.loop is not None:
            self.loop.add_result(result)
