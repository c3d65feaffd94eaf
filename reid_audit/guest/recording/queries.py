"""Joins the calls of an evaluator that takes one query at a time, as layumi's does, into one evaluation."""

import atexit
import os
import sys
import weakref
from typing import Any, Callable, Dict, List, Optional, Tuple

import numpy as np

from ..arrays import to_numpy
from ..returned import Item, cut, mean_over_queries
from . import spool
from .arguments import Evaluation
from .figures import LONGEST_CURVE, may_be_figures, returned_items, summaries
from .origin import Origin
from .pictures import is_listing
from .snapshot import Snapshot

# Gives the origin of a call, and the arrays and lists near it.
LookAround = Callable[[], Tuple[Origin, List[Any]]]
_loops: Dict[object, "QueryLoop"] = {}


class QueryLoop:
    def __init__(self, first: Evaluation, origin: Origin, nearby: List[Any]) -> None:
        self.origin, self.snapshot = origin, Snapshot()
        self.process = os.getpid()
        self.listings = list(filter(is_listing, nearby))
        self.returned: List[List[Item]] = []
        self.rows: List[Any] = []
        self.joined = Evaluation()
        self.joined.kind = first.kind
        self.joined.tables = {"query": {}, "gallery": first.tables["gallery"]}
        self.joined.shape = first.shape
        self.first_query, self.gallery_start = first.tables["query"], _gallery_start(first)
        whole = _whole_array(first)
        self.cut_from = None if whole is None else weakref.ref(whole)
        if first.features:
            self.snapshot.write_array("gallery_features", first.features["gallery"])

    def is_continued_by(self, call: Evaluation, look_around: LookAround) -> bool:
        """The epoch, the trial and the gallery are the same, and the query is cut from the same array."""
        # Looking around takes long, so it is done only where the queries may have started again.
        if call.tables["query"] == self.first_query and look_around()[0].moment != self.origin.moment:
            return False
        is_same_array = self.cut_from is None or self.cut_from() is _whole_array(call)
        is_same_gallery = call.tables["gallery"] == self.joined.tables["gallery"]
        return is_same_array and is_same_gallery and _gallery_start(call) == self.gallery_start

    def add(self, call: Evaluation) -> None:
        self.rows.append(np.array(to_numpy(_row(call))))
        for part, labels in call.tables["query"].items():
            self.joined.tables["query"].setdefault(part, []).extend(labels)

    def add_result(self, result: Any) -> None:
        self.returned.append(cut(returned_items(result), LONGEST_CURVE))

    def finish(self) -> None:
        joined, items = self.joined, summaries(mean_over_queries(self.returned))
        if len(self.rows) < 2 or not may_be_figures(items):
            spool.remove_folder(self.snapshot.folder)
            self.origin.give_up("it takes one query at a time, and its calls do not add up to an evaluation")
            return
        joined.shape = (len(self.rows), joined.shape[1])
        if joined.kind:
            joined.ranking = np.concatenate(self.rows)
            self.snapshot.write_scores(joined, [])
        else:
            self.snapshot.write_array("query_features", np.concatenate(self.rows))
        self.snapshot.write_labels(joined, self.listings)
        self.origin.log(self.snapshot, items, per_query=True)


def loop_for(site: object, call: Evaluation, look_around: LookAround) -> Optional[QueryLoop]:
    """The loop that this call belongs to, with the call's query added."""
    if call.positives is not None:
        return None
    if site in _loops and not _loops[site].is_continued_by(call, look_around):
        _loops.pop(site).finish()
    if site not in _loops:
        _finish_at_exit()
        _loops[site] = QueryLoop(call, *look_around())
    _loops[site].add(call)
    return _loops[site]


def _row(call: Evaluation) -> Any:
    return call.ranking if call.kind else call.features["query"]


def _whole_array(call: Evaluation) -> Any:
    """The array of all queries, if this one is a view of it."""
    row = _row(call)
    whole: Any = row.base if isinstance(row, np.ndarray) else getattr(row, "_base", None)
    return whole if len(getattr(whole, "shape", ())) == 2 and whole.shape[0] > 1 else None


def _gallery_start(call: Evaluation) -> bytes:
    return to_numpy(call.features["gallery"][0]).tobytes() if call.features else b""


def _finish_at_exit() -> None:
    atexit.register(_finish_loops)
    # A forked worker ends without running what `atexit` holds.
    workers = sys.modules.get("multiprocessing.util")
    if workers is not None:
        workers.Finalize(None, _finish_loops, exitpriority=0)


@spool.never_raises
def _finish_loops() -> None:
    for site in [site for site, loop in _loops.items() if loop.process == os.getpid()]:
        _loops.pop(site).finish()
