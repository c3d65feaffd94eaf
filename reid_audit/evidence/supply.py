"""Hands each check the evidence that its parameters name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import isfunction, signature

from reid_audit.catalog.benchmarks import Benchmark, benchmark_name, benchmarks_named
from reid_audit.catalog.cameras import ForeignCameras, foreign_cameras
from reid_audit.catalog.recognition import Recognition, recognise
from reid_audit.claims.search import Verdict
from reid_audit.evidence.alignment import Alignment
from reid_audit.evidence.chance import Chance
from reid_audit.evidence.copies import Copies
from reid_audit.evidence.health import Health
from reid_audit.evidence.images import Images, ImageStore
from reid_audit.evidence.occlusion import Occlusion, occlusion_of
from reid_audit.evidence.padding import Padding, find_padding
from reid_audit.evidence.stored_scores import StoredScores
from reid_audit.evidence.what_if import WhatIf
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment, SideName
from reid_audit.model.finding import Unavailable
from reid_audit.model.protocol import Protocol
from reid_audit.model.settings import Limits, Settings, Threshold
from reid_audit.model.trials import Trial, joint_split
from reid_audit.scoring.result import Result
from reid_audit.scoring.scorer import Gather, Scorer
from reid_audit.tasks import task_of
from reid_audit.tasks.task import Task
from reid_audit.tasks.truth import Truth

NEEDS_IMAGES = "Supply the images: an `image` column of paths relative to the experiment folder."

NEEDS_SCORES = "Supply descriptors; a prediction file holds only the top of each list."
NEEDS_ANSWERS = "Supply coordinates; the MSLS test cities have none, so they cannot be scored offline."


@dataclass(frozen=True)
class Provider:
    """Evidence that a plugin adds. As for a check, the function's parameters name what it needs."""

    function: Callable[..., object]

    @property
    def name(self) -> str:
        return self.function.__name__


class Evidence:
    """About one state of the experiment. Each public property is a name that a check may ask for."""

    experiment: Experiment
    # As it was read: before any repair, and before a place task picked its units.
    original: Experiment
    task: Task
    limits: Limits
    declaration: Declaration
    # On the claim. None if there is no claim, and for the data checks, which run before it is explained.
    verdict: Verdict | None
    # Every trial of the result, this one included. Most results have one. Empty for the data checks.
    trials: Sequence[Trial]

    def __init__(
        self, experiment: Experiment, settings: Settings, gather: Gather, earlier: "Evidence | None" = None
    ) -> None:
        self.experiment = experiment
        self.original = earlier.original if earlier else experiment
        self.task = task_of(experiment)
        self.limits = settings.limits
        self.declaration = settings.declaration
        self.verdict = None
        self.trials = ()
        self._settings, self._gather = settings, gather
        self._images: ImageStore = earlier._images if earlier else ImageStore()
        self._provided: dict[str, object] = {}

    def about(self, experiment: Experiment) -> "Evidence":
        """The evidence about a later state of the experiment. Images are not measured again."""
        return (
            self
            if experiment is self.experiment
            else Evidence(experiment, self._settings, self._gather, self)
        )

    def with_benchmark_rules(self) -> "Evidence":
        """A copy in which the recognised benchmark's rules apply, wherever the user states nothing else."""
        found = self.benchmark
        if found is None or found.id is None or not found.official.rules:
            return self
        declaration = replace(self.declaration, from_benchmark=found.official.rules)
        ruled = Evidence(
            self.experiment, replace(self._settings, declaration=declaration), self._gather, self
        )
        ruled.benchmark = found
        return ruled

    def also_measuring(self, names: Iterable[str]) -> "Evidence":
        """A copy with further metrics in every result. The settings and the scores stay as they are."""
        wider = copy(self)
        wider.scorer = self.scorer
        wider.protocol = replace(self.protocol, also_measured=(*self.protocol.also_measured, *names))
        wider.audited = replace(self.audited, protocol=wider.protocol)
        return wider

    def for_result_checks(self, verdict: Verdict | None, trials: Sequence[Trial]) -> "Evidence":
        complete = copy(self)
        complete.verdict, complete.trials, complete._provided = verdict, trials, {}
        return complete

    def stated_thresholds(self) -> tuple[Threshold, ...]:
        return self._settings.thresholds

    def supply(self, name: str, providers: Mapping[str, Provider]) -> object:
        if name in BUILT_IN_EVIDENCE:
            return getattr(self, name)
        if name not in providers:
            offered = ", ".join(sorted({*BUILT_IN_EVIDENCE, *providers}))
            raise TypeError(f"no evidence is called {name!r}; there is {offered}")
        if name not in self._provided:
            function = providers[name].function
            arguments = {each: self.supply(each, providers) for each in signature(function).parameters}
            self._provided[name] = function(**arguments)
        return self._provided[name]

    @cached_property
    def protocol(self) -> Protocol:
        return self.task.protocol(self.experiment, self.declaration)

    @property
    def is_scored(self) -> bool:
        """False when the right answers are withheld, so that the files can only be validated."""
        return self.protocol.truth != "none"

    @property
    def split(self) -> str:
        """The fingerprint in the signature, which covers all trials."""
        return joint_split([trial.split for trial in self.trials] or [self.truth.fingerprint(self.protocol)])

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.experiment, gather=self._gather)

    @property
    def truth(self) -> Truth:
        return self.scorer.truth

    @cached_property
    def audited(self) -> Result:
        if not self.is_scored:
            raise Unavailable(NEEDS_ANSWERS)
        return self.scorer.score(self.protocol)

    @property
    def what_if(self) -> WhatIf:
        return WhatIf(self.scorer, self.audited)

    @cached_property
    def alignment(self) -> Alignment:
        if self.experiment.has_predictions:
            raise Unavailable(NEEDS_SCORES)
        return Alignment(self.experiment, self.truth)

    @cached_property
    def benchmark(self) -> Recognition | None:
        """The official split that this is, or nearly is; None if there is none."""
        return recognise(self.experiment, self.original, self.protocol, self.declared_benchmarks)

    @property
    def declared_benchmarks(self) -> list[Benchmark]:
        """The official splits that the user's `--benchmark` can mean."""
        declared = self._settings.benchmark
        return benchmarks_named(benchmark_name(declared, "benchmark")) if declared else []

    @cached_property
    def foreign_cameras(self) -> ForeignCameras | None:
        """None unless the ids are those of a known benchmark, and the cameras are not."""
        return foreign_cameras(self.experiment)

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.scorer, self.audited, self.health)

    @cached_property
    def health(self) -> Health:
        return Health(self.experiment, self.audited, self.copies, self.stored_scores)

    @cached_property
    def paddings(self) -> dict[SideName, Padding]:
        """The surplus rows that a distributed sampler left, for each side that has any."""
        return {name: found for name in SIDES if (found := find_padding(self.experiment, name))}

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


BUILT_IN_EVIDENCE = frozenset(
    name
    for name, member in (Evidence.__annotations__ | vars(Evidence)).items()
    if not name.startswith("_") and not isfunction(member)
)
