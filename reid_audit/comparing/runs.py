"""An experiment, repaired and scored, with no more of the audit than a comparison needs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reid_audit.comparing.comparison import Entry
from reid_audit.comparing.fields import rules_of
from reid_audit.errors import InputError
from reid_audit.model.finding import Status
from reid_audit.model.repairs import Repair
from reid_audit.model.signature import signature_of
from reid_audit.pipeline.registry import Stage, installed_checks
from reid_audit.pipeline.runner import run_check
from reid_audit.pipeline.steps import repair, score
from reid_audit.reading.opening import Source as Source
from reid_audit.reading.opening import open_experiment
from reid_audit.scoring.intervals import intervals
from reid_audit.scoring.scorer import Scorer
from reid_audit.support.arrays import Bools

# The result checks that can find an error without a claim.
_RESULT_CHECKS = ("feature-health", "labels", "query-coverage")


class Run:
    def __init__(self, name: str, source: Source, options: Mapping[str, Any]) -> None:
        self.name, self._source, self._options = name, source, options
        opened = open_experiment(source, claim=False, **options)
        if opened.trials:
            raise InputError(str(source), "it holds several trials", "Compare one trial's folder.")
        original, checks = opened.loaded.experiment, installed_checks()
        # With no record to check, that stage would only hash the features for the report.
        idle = (Stage.RESULT,) if original.record else (Stage.RESULT, Stage.RECORD)
        repaired, self._findings = repair(
            original, opened.settings, [each for each in checks if each.stage not in idle]
        )
        # The audit's own scorer also ranks within each camera, for breakdowns that are not wanted here.
        repaired.scorer = Scorer(repaired.experiment)
        evidence = score(repaired)
        if not evidence.is_scored:
            cause = "it has no ground truth, so there is no figure to compare"
            raise InputError(evidence.experiment.source, cause, "Compare runs on a split with coordinates.")
        for check in checks:
            if check.stage == Stage.RESULT and check.id in _RESULT_CHECKS:
                self._findings += [(check.id, each) for each in run_check(check, evidence)[0]]
        self.experiment, self.truth, self.protocol = evidence.experiment, evidence.truth, evidence.protocol
        self.result, self.benchmark = evidence.audited, evidence.benchmark
        self.task, self.rules = evidence.task, rules_of(self.protocol)
        self.lead_metric = self.task.lead_metric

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
        return self.truth.fingerprint(self.protocol)

    @cached_property
    def active_rules(self) -> dict[str, str]:
        """Its rules, less those that have nothing to act on, whose value cannot matter."""
        idle = self.task.idle_settings(self.truth, self.protocol)
        if self.protocol.metric == "given":
            idle.add("metric")
        return {name: value for name, value in self.rules.items() if name not in idle}

    def entry(self, further_metrics: Sequence[str] = ()) -> Entry:
        names = list(dict.fromkeys([self.lead_metric, *self.result.metric_names, *further_metrics]))
        found = intervals([(self.result, self.truth)], names)
        return Entry(
            self.name,
            "run",
            self.experiment.source,
            {name: self.result.metric(name) for name in names},
            self.benchmark.title if self.benchmark else None,
            signature_of(self.protocol, self.split, self.task.idle_settings(self.truth, self.protocol)),
            found.bounds,
            found.groups,
            found.unit,
            found.caution,
            asked=[self.task.metric_name(name) for name in self.protocol.measure],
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
            basis=(self.split, *(rule for rule in self.active_rules.items() if rule[0] != "metric")),
        )
