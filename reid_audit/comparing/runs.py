"""An experiment, repaired and scored, with no more of the audit than a comparison needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from reid_audit.api import PathLike, open_experiment
from reid_audit.comparing.comparison import Entry
from reid_audit.comparing.fields import lead_metric, rules_of
from reid_audit.errors import InputError
from reid_audit.model.finding import Status
from reid_audit.model.repairs import Repair
from reid_audit.model.settings import Gate
from reid_audit.pipeline.registry import Stage, installed_checks
from reid_audit.pipeline.runner import run_check, run_checks
from reid_audit.scoring.intervals import intervals
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools
from reid_audit.tasks.fingerprint import fingerprint
from reid_audit.tasks.place_truth import PlaceTruth

Source = PathLike | Mapping[str, object]
# The result checks that can find an error without a claim.
_RESULT_CHECKS = ("feature-health", "labels", "query-coverage")


class Run:
    def __init__(self, name: str, source: Source, options: Mapping[str, Any]) -> None:
        self.name, self._source, self._options = name, source, options
        opened = open_experiment(source, claim=False, **options)
        original, checks = opened.loaded.experiment, installed_checks()
        # With no record to check, that stage would only hash the features for the report.
        idle = (Stage.RESULT,) if original.record else (Stage.RESULT, Stage.RECORD)
        audit = run_checks(
            original,
            replace(opened.settings, gate=Gate()),
            [each for each in checks if each.stage not in idle],
        )
        evidence = audit.evidence
        if evidence.protocol.truth == "none":
            cause = "it has no ground truth, so there is no figure to compare"
            raise InputError(evidence.experiment.source, cause, "Compare runs on a split with coordinates.")
        if original.places is None:
            # The audit's own scorer also ranks within each camera, for breakdowns that are not wanted here.
            evidence.scorer = Scorer(evidence.experiment)
        self._findings = [(check_id, each) for check_id, own in audit.findings.items() for each in own]
        for check in checks:
            if check.stage == Stage.RESULT and check.id in _RESULT_CHECKS:
                self._findings += [(check.id, each) for each in run_check(check, evidence)[0]]
        self.experiment, self.truth, self.protocol = evidence.experiment, evidence.truth, evidence.protocol
        self.result, self.benchmark = evidence.audited, evidence.benchmark
        self.for_places, self.rules = self.protocol.is_for_places, rules_of(self.protocol)
        self.lead_metric = lead_metric(self.for_places)

    def under(self, name: str, settings: Mapping[str, str]) -> "Run":
        """It is read afresh, since some settings decide how the files are read."""
        changes = {key.replace("-", "_"): value for key, value in settings.items()}
        return Run(name, self._source, {**self._options, **changes})

    @cached_property
    def scored_gallery(self) -> Bools:
        return ~self.truth.junk if self.protocol.junk == "ignore" else np.ones_like(self.truth.junk)

    @cached_property
    def split(self) -> str:
        """The fingerprint in its signature."""
        return fingerprint(self.truth, self.protocol)

    @cached_property
    def active_rules(self) -> dict[str, str]:
        """Its rules, less those that have nothing to act on, whose value cannot matter."""
        experiment, truth, protocol = self.experiment, self.truth, self.protocol
        acts = {
            "sequence-rule": truth.shares_sequences
            if isinstance(truth, PlaceTruth)
            else experiment.has("sequence"),
            "leave-one-out": experiment.one_set or experiment.same_image is not None,
            "unmatched": not self.result.matched.all(),
            "junk": truth.junk.any(),
            "distractors": truth.distractors.any(),
            "window": protocol.task != "im2im",
            "radius": protocol.radius is not None,
            "tolerance": protocol.tolerance is not None,
            "metric": protocol.metric != "given",
        }
        return {name: value for name, value in self.rules.items() if acts.get(name, True)}

    def entry(self, further_metrics: Sequence[str] = ()) -> Entry:
        names = list(dict.fromkeys([self.lead_metric, *self.protocol.metric_names, *further_metrics]))
        found = intervals(self.result, self.truth, names)
        return Entry(
            self.name,
            "run",
            self.experiment.source,
            {name: self.result.metric(name) for name in names},
            self.benchmark.title if self.benchmark else None,
            self.protocol.signature(self.split),
            found.bounds,
            found.groups,
            found.unit,
            found.caution,
            repairs=[
                f"{check_id}: {each.message}"
                for check_id, each in self._findings
                if isinstance(each.fix, Repair) and each.level.gravity >= Status.WARNING.gravity
            ],
            errors=[
                f"{check_id}: {each.message}"
                for check_id, each in self._findings
                if each.level in (Status.ERROR, Status.CRASHED) and not isinstance(each.fix, Repair)
            ],
            crashed=any(each.level == Status.CRASHED for _, each in self._findings),
        )
