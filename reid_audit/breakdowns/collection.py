"""Gathers the breakdowns at once, and the illustrations when a page is drawn."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from reid_audit.breakdowns import curves, illustrating
from reid_audit.breakdowns.areas import areas
from reid_audit.breakdowns.colours import colour_traits
from reid_audit.breakdowns.failures import Failures
from reid_audit.breakdowns.image_lists import image_list
from reid_audit.breakdowns.losses import losses
from reid_audit.breakdowns.places import place_breakdowns
from reid_audit.breakdowns.ranked_lists import ranked_lists
from reid_audit.breakdowns.time_gaps import time_gaps
from reid_audit.breakdowns.traits import Trait, traits_of
from reid_audit.errors import crash_text
from reid_audit.evidence.supply import Evidence
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.finding import Finding, Status
from reid_audit.model.protocol import TaskName
from reid_audit.report.illustrations import Illustrations, View


class Breakdowns:
    def __init__(self, evidence: Evidence, repaired: Experiment) -> None:
        self._evidence, self._repaired = evidence, repaired
        self._is_scored = evidence.is_scored
        self.by_name: dict[str, Any] = {}
        self._views: dict[str, View] = {}
        # A breakdown that crashes is left out and reported; the verdict does not rest on it.
        self.crashes: list[Finding] = []
        for name, compute in self._steps().items() if self._is_scored else ():
            try:
                found = compute()
                for key, breakdown in found.items() if name == "places" else [(name, found)]:
                    self._keep(key, breakdown)
            except Exception as problem:
                message = f"The {name} breakdown {crash_text(problem)}. The figures do not depend on it."
                self.crashes.append(Finding(Status.CRASHED, message, "Report this to reid-audit's authors."))

    def illustrations(self) -> Illustrations:
        evidence = self._evidence
        images = {
            name: image_list([evidence.original.side(name), self._repaired.side(name)]) for name in SIDES
        }
        if not self._is_scored:
            return Illustrations(images)
        query, failures = evidence.experiment.query, self._failures if "failures" in self.by_name else None
        views = {key: replace(view, rows=query.file_rows(view.rows)) for key, view in self._views.items()}
        on_the_ground = []
        if (
            failures
            and evidence.task.position_columns(evidence.experiment)
            and evidence.protocol.truth != "frames"
        ):
            on_the_ground = areas(evidence.experiment, evidence.audited.matched, failures.failed)
        for at, area in enumerate(on_the_ground):
            title = f"Wrong at rank 1{area.name and f' in city {area.name}'}"
            views[f"area-{at}"] = View(title, area.miss_rows)
        return Illustrations(
            images,
            ranked_lists(evidence),
            views,
            illustrating.score_spread(evidence),
            illustrating.failure_map(failures, query) if failures else [],
            [query.file_rows(group.examples).tolist() for group in failures.groups] if failures else [],
            on_the_ground,
        )

    def _keep(self, name: str, breakdown: Any) -> None:
        """A slice comes with the `view` of its queries, which is for the page and not for the JSON."""
        for at, each in enumerate(breakdown["groups"] if name == "failures" else breakdown):
            if isinstance(each, dict):
                self._views[f"{name}-{at}"] = each.pop("view")
        self.by_name[name] = breakdown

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
        evidence = self._evidence
        traits = [*self._traits, *colour_traits(evidence.images_if_any)]
        return Failures(evidence.experiment, evidence.audited, traits)
