"""Gathers the breakdowns at once, and the illustrations when a page is drawn."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from reid_audit.breakdowns import curves, illustrating
from reid_audit.breakdowns.failures import Failures
from reid_audit.breakdowns.losses import losses
from reid_audit.breakdowns.places import place_breakdowns
from reid_audit.breakdowns.tiles import tile_of_file_row, with_pictures
from reid_audit.breakdowns.time_gaps import time_gaps
from reid_audit.breakdowns.traits import Trait, traits_of
from reid_audit.errors import crash_text
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Finding, Row, Status
from reid_audit.model.protocol import TaskName
from reid_audit.report.illustrations import Illustrations


class Breakdowns:
    def __init__(self, evidence: Evidence, repaired: Experiment) -> None:
        self._evidence, self._repaired = evidence, repaired
        self._is_scored = evidence.is_scored
        self.by_name: dict[str, Any] = {}
        # A breakdown that crashes is left out and reported; the verdict does not rest on it.
        self.crashes: list[Finding] = []
        for name, compute in self._steps().items() if self._is_scored else ():
            try:
                found = compute()
                self.by_name |= found if name == "places" else {name: found}
            except Exception as problem:
                message = f"The {name} breakdown {crash_text(problem)}. The figures do not depend on it."
                self.crashes.append(Finding(Status.CRASHED, message, "Report this to reid-audit's authors."))

    def illustrations(self, rows: Sequence[Row], thumbnails: bool) -> Illustrations:
        """`rows` are those of the findings, numbered as in the user's files."""
        shown = self._without_pictures(rows)
        return with_pictures(shown) if thumbnails else shown

    def _without_pictures(self, rows: Sequence[Row]) -> Illustrations:
        states = [self._repaired, self._evidence.original]
        tiles = {row: tile_of_file_row(states, row) for row in rows}
        if not self._is_scored:
            return Illustrations(tiles)
        return Illustrations(
            tiles,
            illustrating.score_spread(self._evidence),
            illustrating.failure_map(self._failures) if "failures" in self.by_name else [],
            list(illustrating.worst_strips(self._evidence)),
        )

    def _steps(self) -> dict[str, Callable[[], Any]]:
        evidence, audited = self._evidence, self._evidence.audited
        of_task: dict[TaskName, dict[str, Callable[[], Any]]] = {
            "identities": {
                "camera-pairs": lambda: curves.camera_pairs(evidence.experiment, audited),
                "ap-spread": lambda: curves.ap_spread(audited),
            },
            "places": {"places": lambda: place_breakdowns(evidence.scorer, audited)},
        }
        return of_task[evidence.task.name] | {
            "cmc": lambda: curves.cmc(audited),
            "time-gaps": lambda: time_gaps(evidence.truth, audited),
            "losses": lambda: losses(audited, self._traits),
            "failures": lambda: self._failures.summary(),
        }

    @cached_property
    def _traits(self) -> list[Trait]:
        return traits_of(self._evidence)

    @cached_property
    def _failures(self) -> Failures:
        return Failures(self._evidence.experiment, self._evidence.audited, self._traits)
