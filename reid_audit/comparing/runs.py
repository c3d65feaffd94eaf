"""A run as a comparison sees it, whether it comes from features, a receipt or a saved report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from reid_audit.catalog.recognition import Recognition
from reid_audit.comparing.comparison import Entry
from reid_audit.comparing.fields import rules_of
from reid_audit.errors import InputError
from reid_audit.evidence.supply import Evidence
from reid_audit.locking.receipt import Receipt, receipt_of
from reid_audit.model.claim import Claim
from reid_audit.model.finding import Status
from reid_audit.model.protocol import Protocol
from reid_audit.model.repairs import Repair
from reid_audit.model.signature import parse_signature
from reid_audit.pipeline.checking import run_check
from reid_audit.pipeline.measurable import measurable_part
from reid_audit.pipeline.registry import Stage, installed_checks
from reid_audit.pipeline.steps import FindingLog, repair, score
from reid_audit.pipeline.trials import require_one_protocol
from reid_audit.reading.opening import Opened, Source, open_experiment
from reid_audit.tasks import TASKS
from reid_audit.tasks.task import Task

Changes = tuple[tuple[str, str], ...]
# The result checks that can find an error without a claim.
_RESULT_CHECKS = ("feature-health", "labels", "query-coverage")


@dataclass(frozen=True, eq=False)
class Run:
    entry: Entry
    protocol: Protocol
    # The fingerprint in its signature.
    split: str
    # The settings that have nothing to act on.
    idle_settings: frozenset[str]
    benchmark: Recognition | None
    files: Sequence[Path]
    # What paired tests need. A saved report has none.
    receipt: Receipt | None = None
    # Its features and labels, while they are in memory. A run with trials has none.
    rows: Evidence | None = None
    # Reads and scores it again, with some settings changed.
    rescore: Callable[[Changes], "Run"] | None = None

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def task(self) -> Task:
        return TASKS[self.protocol.task_name]

    @cached_property
    def rules(self) -> dict[str, str]:
        return rules_of(self.protocol)

    @cached_property
    def active_rules(self) -> dict[str, str]:
        """Its rules, less those that have nothing to act on, whose value cannot matter."""
        idle = self.idle_settings | ({"metric"} if self.protocol.metric == "given" else set())
        return {name: value for name, value in self.rules.items() if name not in idle}

    @property
    def basis(self) -> tuple[object, ...]:
        """Runs that have one basis were measured alike. The distance is each method's own choice."""
        # Defaults are left out, since a saved report does not always show whether they act.
        usual = rules_of(Protocol(self.protocol.truth)) | {"metric": self.rules["metric"]}
        return self.split, *(rule for rule in self.active_rules.items() if rule not in usual.items())

    def under(self, settings: Mapping[str, str]) -> "Run":
        if self.rescore is None:
            raise InputError(
                self.name, f"a {self.entry.stored_as} holds no features", "Give the run's folder."
            )
        return self.rescore(tuple(sorted(settings.items())))


def score_run(name: str, source: Source, options: Mapping[str, Any], quoted: Claim) -> Run:
    """Repaired and scored, with no more of the audit than a comparison needs. Papers give `quoted`."""
    opened = open_experiment(source, claim=False, **options)
    trials, found = {}, FindingLog()
    for trial_name, trial in (opened.trials or {"": opened}).items():
        trials[trial_name], findings = _scored(trial)
        found += findings
    require_one_protocol(trials)
    evidence, *others = trials.values()
    further = []
    # A paper's figure that cannot be measured on this run is left blank for it.
    with suppress(InputError):
        if quoted.figures and evidence.is_scored:
            further = list(
                measurable_part(quoted, [evidence, *others]).renamed(evidence.task.metric_name).figures
            )
    receipt = receipt_of([evidence, *others], further)

    @cache
    def rescore(changes: Changes) -> Run:
        # It is read afresh, since some settings decide how the files are read.
        changed = {**options, **{key.replace("-", "_"): value for key, value in changes}}
        return replace(score_run(name, source, changed, quoted), rows=None)

    run = run_of_receipt(name, str(opened.folder) if others else evidence.experiment.source, receipt)
    entry = _with_findings(replace(run.entry, stored_as=None), found)
    rows = None if others else evidence
    return replace(
        run, entry=entry, protocol=evidence.protocol, files=opened.files, rows=rows, rescore=rescore
    )


def run_of_receipt(name: str, source: str, receipt: Receipt) -> Run:
    found, benchmark = receipt.intervals, receipt.benchmark
    settings, split = parse_signature(receipt.signature, source)
    protocol = Protocol(**settings)
    entry = Entry(
        name,
        "run",
        source,
        receipt.metrics,
        benchmark.title if benchmark else None,
        receipt.signature,
        found.bounds,
        found.groups,
        found.unit,
        found.caution,
        trials=len(receipt.trials),
        stored_as="receipt",
        asked=[TASKS[protocol.task_name].metric_name(each) for each in protocol.measure],
    )
    idle = frozenset(receipt.idle_settings)
    return Run(entry, protocol, split or "", idle, benchmark, [Path(source)], receipt)


def _scored(opened: Opened) -> tuple[Evidence, FindingLog]:
    original, checks = opened.loaded.experiment, installed_checks()
    # With no record to check, that stage would only hash the features for the report.
    idle = (Stage.RESULT,) if original.record else (Stage.RESULT, Stage.RECORD)
    repaired, found = repair(original, opened.settings, [each for each in checks if each.stage not in idle])
    evidence = score(repaired)
    for check in checks:
        if evidence.is_scored and check.stage == Stage.RESULT and check.id in _RESULT_CHECKS:
            found += [(check.id, each) for each in run_check(check, evidence)[0]]
    return evidence, found


def _with_findings(entry: Entry, found: FindingLog) -> Entry:
    """One message stands for all the trials that have a finding of its kind."""
    repairs, errors = dict[object, str](), dict[object, str]()
    for check_id, finding in found:
        kind = check_id, finding.remedy if entry.trials > 1 else finding.message
        if isinstance(finding.fix, Repair):
            if finding.level.gravity >= Status.WARNING.gravity:
                repairs.setdefault(kind, f"{check_id}: {finding.message}")
        elif finding.level in (Status.ERROR, Status.CRASHED):
            errors.setdefault(kind, f"{check_id}: {finding.message}")
    crashed = any(finding.level == Status.CRASHED for _, finding in found)
    return replace(entry, repairs=[*repairs.values()], errors=[*errors.values()], crashed=crashed)
