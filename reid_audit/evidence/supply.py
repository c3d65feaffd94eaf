"""Hands each check the evidence that its parameters name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from reid_audit.catalog.recognition import Benchmark, recognise
from reid_audit.claims.recipes import Rescorer, Unrepaired
from reid_audit.claims.sampling import get_ready
from reid_audit.claims.search import ClaimSearch, Verdict
from reid_audit.evidence.alignment import Alignment
from reid_audit.evidence.chance import Chance
from reid_audit.evidence.copies import Copies
from reid_audit.evidence.images import Images, ImageStore
from reid_audit.evidence.occlusion import Occlusion, occlusion_of
from reid_audit.evidence.stored_scores import StoredScores
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import Experiment
from reid_audit.model.finding import Effect, Unavailable
from reid_audit.model.protocol import Protocol
from reid_audit.model.settings import Limits, Settings
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Scorer
from reid_audit.tasks.truth import Truth
from reid_audit.tasks.validation import effective_protocol

NEEDS_IMAGES = "Supply the images: an `image` column of paths relative to the experiment folder."

NEEDS_SCORES = "Supply descriptors; a prediction file holds only the top of each list."
NEEDS_ANSWERS = "Supply coordinates; the MSLS test cities have none, so they cannot be scored offline."


class WhatIf:
    """Measures the effect of changing the protocol, as in `what_if(camera_rule="off")`."""

    def __init__(self, scorer: Scorer, audited: Result) -> None:
        self._scorer, self._audited = scorer, audited

    def result(self, **settings: Any) -> Result:
        return self._scorer.score(replace(self._audited.protocol, **settings))

    def __call__(self, **settings: Any) -> Effect:
        return self.result(**settings).minus(self._audited)


class Evidence:
    """About one state of the experiment. Each public property is a name that a check may ask for."""

    def __init__(
        self,
        experiment: Experiment,
        settings: Settings,
        images: ImageStore,
        unrepaired: Sequence[Unrepaired] = (),
        original: Experiment | None = None,
    ) -> None:
        self.experiment = experiment
        # As it was read: before any repair, and before a place task picked its units.
        self.original = original or experiment
        self.limits: Limits = settings.limits
        self.declaration: Declaration = settings.declaration
        self.declared_benchmark: str | None = settings.benchmark
        self._settings, self._images, self._unrepaired = settings, images, unrepaired

    def supply(self, name: str) -> object:
        if name.startswith("_") or name == "supply" or not (name in vars(self) or hasattr(Evidence, name)):
            offered = sorted({*vars(self), *vars(Evidence)} - {"supply"})
            raise TypeError(
                f"no evidence is called {name!r}; there is {', '.join(n for n in offered if n[0] != '_')}"
            )
        return getattr(self, name)

    @cached_property
    def protocol(self) -> Protocol:
        return effective_protocol(self.experiment, self.declaration)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.experiment, by_camera=self.experiment.places is None)

    @property
    def truth(self) -> Truth:
        return self.scorer.truth

    @cached_property
    def audited(self) -> Result:
        if self.protocol.truth == "none":
            raise Unavailable(NEEDS_ANSWERS)
        if self._settings.claim:
            get_ready(self._settings.claim, self.scorer, self.protocol)
        return self.scorer.score(self.protocol)

    @property
    def what_if(self) -> WhatIf:
        return WhatIf(self.scorer, self.audited)

    @cached_property
    def rescorer(self) -> Rescorer:
        return Rescorer(self.scorer, self.audited, self._unrepaired)

    @cached_property
    def verdict(self) -> Verdict | None:
        """On the claim; None if there is none."""
        claim = self._settings.claim
        return ClaimSearch(self.rescorer).explain(claim) if claim and self.protocol.truth != "none" else None

    @cached_property
    def alignment(self) -> Alignment:
        if self.experiment.has_predictions:
            raise Unavailable(NEEDS_SCORES)
        return Alignment(self.experiment, self.truth)

    @cached_property
    def benchmark(self) -> Benchmark | None:
        """The official split that this is, or nearly is; None if there is none."""
        return recognise(self.experiment, self.original, self.protocol)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.scorer, self.audited)

    @cached_property
    def stored_scores(self) -> StoredScores | None:
        """About the matrix; None if there is none."""
        return StoredScores(self.experiment, self.truth) if self.experiment.matrix else None

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.experiment, self.images_if_any)

    @property
    def images_if_any(self) -> Images | None:
        return self._images.of(self.experiment)

    @property
    def images(self) -> Images:
        if (images := self.images_if_any) is None:
            raise Unavailable(NEEDS_IMAGES)
        return images

    @cached_property
    def occlusion_shares(self) -> Occlusion:
        return occlusion_of(self.experiment, self.truth, self.images_if_any)
