"""Where a call came from, and the log entry that joins that to its inputs and its figures."""

import os
from collections import defaultdict
from types import FunctionType
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from ..evaluators import Role
from . import spool
from .arguments import SIDES, listed_ranks, setting_of
from .figures import Summary
from .snapshot import Snapshot
from .surroundings import Surroundings, distributed_rank

Chain = Tuple[Tuple[str, int], ...]
# A function that sees more splits than this runs on each training batch. Saving them all would fill the disk.
MOST_SPLITS = 100

# Evaluators, each with a line that calls it, that are no longer recorded.
given_up: Set[Tuple[FunctionType, Chain]] = set()


class _Previous(NamedTuple):
    fingerprints: Dict[str, int]
    epoch: Optional[int]
    repeat: int


_previous: Dict[str, _Previous] = {}
# By place: the fingerprints of the query and gallery features in its latest call.
_sides: Dict[str, Tuple[int, int]] = {}
# By calling line and then by split: the folder of the latest call, and whether that call returned figures.
_latest: Dict[object, Dict[str, Tuple[str, bool]]] = defaultdict(dict)


class Origin:
    def __init__(
        self,
        function: FunctionType,
        chain: Chain,
        arguments: Dict[str, Any],
        roles: Dict[str, Role],
        surroundings: Surroundings,
    ) -> None:
        self.site = (function, chain)
        self.place: Dict[str, Any] = {
            "function": function.__qualname__,
            "file": _whole_path(function.__code__.co_filename),
            "line": function.__code__.co_firstlineno,
            "chain": [(_whole_path(file), line) for file, line in chain],
            "setting": {**surroundings.loop_settings, **setting_of(function, arguments, roles)},
            "data_set": surroundings.data_set,
        }
        self.ranks = listed_ranks(arguments)
        self.trial, self.epoch = surroundings.trial, surroundings.epoch
        self.moment = (surroundings.data_set, self.trial, self.epoch)

    def log(self, snapshot: Snapshot, items: List[Summary], **further: object) -> None:
        snapshot.split = snapshot.split or self._split_of(snapshot)
        spool.log(
            "call",
            folder=os.path.basename(snapshot.folder),
            split=snapshot.split,
            shape=snapshot.shape,
            metric=snapshot.metric,
            scores=snapshot.fingerprints,
            items=items,
            ranks=self.ranks,
            trial=self.trial,
            epoch=self.epoch,
            rank=distributed_rank(),
            **self.place,
            **further,
        )
        self._drop_earlier_epoch(snapshot, has_figures=bool(items))

    def _note_direction(self, snapshot: Snapshot) -> None:
        """If this call exchanges the sides of the call before it, it is marked as a result of its own."""
        if "query_features" in snapshot.fingerprints:
            query, gallery = (snapshot.fingerprints[f"{side}_features"] for side in SIDES)
            before, _sides[str(self.place)] = _sides.get(str(self.place)), (query, gallery)
            if query != gallery and before == (gallery, query):
                del _sides[str(self.place)]
                self.place["setting"]["direction"] = "reversed"

    def _split_of(self, snapshot: Snapshot) -> str:
        """Calls on one split are epochs. SYSU-MM01's trials have equal labels, so labels do not decide."""
        self._note_direction(snapshot)
        split = f"{snapshot.labels} {self.trial}"
        key, prints = f"{self.place} {split}", snapshot.fingerprints
        before, repeat = _previous.get(key), 0
        if before and "query_features" in prints and before.epoch == self.epoch:
            same = {name for name in prints if before.fingerprints.get(name) == prints[name]}
            if "query_features" in same:
                # The same queries against another gallery are the next trial.
                repeat = before.repeat + ("gallery_features" not in same)
        _previous[key] = _Previous(prints, self.epoch, repeat)
        return f"{split} {repeat}"

    def _drop_earlier_epoch(self, snapshot: Snapshot, has_figures: bool) -> None:
        """An epoch whose evaluator failed does not displace one that has figures."""
        latest, key = _latest[os.getpid(), self.site], f"{self.place} {snapshot.split}"
        folder, had_figures = latest.get(key, ("", False))
        if has_figures or not had_figures:
            latest[key] = (snapshot.folder, has_figures)
            remove_unless_latest(folder)
        if len(latest) > MOST_SPLITS:
            self.give_up(f"it was called with more than {MOST_SPLITS} different sets of labels")

    def give_up(self, reason: str) -> None:
        given_up.add(self.site)
        spool.log("given-up", reason=reason, **self.place)


def remove_unless_latest(folder: str) -> None:
    """Several evaluators may have scored one snapshot, and it stays while it is the latest of any."""
    if folder and all(folder != kept for splits in list(_latest.values()) for kept, _ in splits.values()):
        spool.remove_folder(folder)


def _whole_path(file: str) -> str:
    return os.path.normpath(os.path.join(spool.STARTED_IN, file))
