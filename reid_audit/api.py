"""`audit`, which the command line and Python callers share."""

import gc
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from reid_audit.catalog.benchmarks import benchmark_name
from reid_audit.catalog.presets import parse_declaration
from reid_audit.errors import InputError
from reid_audit.formats.figures.claim_files import read_claim
from reid_audit.formats.tables.columns import COLUMN_PARTS
from reid_audit.formats.text import codec_name
from reid_audit.model.claim import Claim
from reid_audit.model.protocol import SETTINGS, parse_settings
from reid_audit.model.settings import Gate, Settings
from reid_audit.pipeline.evaluator_note import with_evaluator
from reid_audit.pipeline.registry import documentation_by_id, installed_checks
from reid_audit.pipeline.releasing import maps_files, released
from reid_audit.pipeline.reporting import build_report
from reid_audit.pipeline.steps import Audit, run_audit
from reid_audit.pipeline.thresholds import require_valid_thresholds
from reid_audit.pipeline.trials import mean_claim
from reid_audit.reading.capture_note import CaptureNote, read_note
from reid_audit.reading.claim_choice import ChosenClaim, choose_claim
from reid_audit.reading.claim_discovery import ClaimFile, chosen_claim_file, find_claim_files
from reid_audit.reading.config import CONFIG_FILE, Config
from reid_audit.reading.config_search import find_config, given_config
from reid_audit.reading.data_set_choice import choose_result
from reid_audit.reading.loading import Loaded, load_arrays, load_path
from reid_audit.reading.places.vpr_log import with_logged_arguments
from reid_audit.reading.trial_folders import trial_folders
from reid_audit.report.report import Report
from reid_audit.scoring.cluster import on_cluster
from reid_audit.support.choices import choose
from reid_audit.support.files import relative_path
from reid_audit.support.wording import listing
from reid_audit.tasks import task_of

PathLike = str | os.PathLike[str]
_GATE_OPTIONS = ("fail_on", "select", "ignore", "require")


@dataclass(frozen=True, eq=False)
class Opened:
    """An experiment that has been read, with its config and the caller's options merged."""

    loaded: Loaded
    settings: Settings
    config: Config
    # The address of a Dask scheduler whose workers are to do the scoring.
    scheduler: str | None = None
    # For a folder of trials: each by name. `loaded` is then the first, and the claim is about their mean.
    trials: Mapping[str, "Opened"] = field(default_factory=dict)
    # The file that the caller gave as the claim.
    claim_file: Path | None = None
    # What `capture` noted in the folder.
    captured: CaptureNote | None = None

    @property
    def inputs(self) -> dict[str, str]:
        """Which file played which part."""
        inputs = {
            f"{part} labels" if part in ("query", "gallery", "train") else part.replace("-", " "): name
            for part, name in self.loaded.paths.items()
        }
        claim, root = self.settings.claim, self._root.resolve()
        further = {
            "trials": self.trials and f"{listing(self.trials, 4)}; the files named here are the first one's",
            "layout": self.loaded.layout,
            "sides": self.loaded.division,
            "claim": claim and claim.source,
            "config": ", ".join(relative_path(each.resolve(), root) for each in self.config.files),
        }
        return inputs | {part: text for part, text in further.items() if text}

    @property
    def _root(self) -> Path:
        source = Path(self.loaded.experiment.source)
        return source if source.is_dir() else source.parent

    @property
    def folder(self) -> Path:
        """The folder that the user named, or the bundle's."""
        return self._root.parent if self.trials else self._root

    @property
    def files(self) -> list[Path]:
        """Those that were read, apart from images."""
        named = [
            path
            for each in (self, *self.trials.values())
            for path in (*each.loaded.files, *each.config.files)
        ]
        return [*named, *filter(None, [self.claim_file])]

    def run(self) -> tuple[list[Audit], Report]:
        """The audit of each trial, and the report."""
        checks, opened = installed_checks(), self.trials or {"": self}
        for each in opened.values():
            require_valid_thresholds(each.settings.thresholds, checks)
        trials = {name: (each.loaded.experiment, each.settings) for name, each in opened.items()}
        with on_cluster(self.scheduler):
            audits = run_audit(trials, self.settings.claim, checks)
            report = build_report(audits, self.inputs, documentation_by_id(checks))
        return audits, with_evaluator(report, self.captured) if self.captured else report


def audit(experiment: PathLike | Mapping[str, object] | None = None, /, **options: Any) -> Report:
    """Audit a folder, a bundle file, or arrays given by name, as in `audit(query_features=..., ...)`.

    The options are those of `reid-audit run`: `claim` (a mapping of figures, or the path of a log),
    `protocol`, single settings such as `metric`, `columns`, `encoding`, `config`, `fail_on`, `select`,
    `ignore` and `require`.
    Raises `InputError` if the input cannot be used.
    """
    opened = open_experiment(experiment, **options)
    report = opened.run()[1]
    if opened.loaded.root and any(
        maps_files(each.loaded.experiment) for each in (opened, *opened.trials.values())
    ):
        report = released(report)
        del opened
        # Scorers refer to themselves through their caches, so only a collection closes the maps.
        gc.collect()
    return report


def open_experiment(
    experiment: PathLike | Mapping[str, object] | None,
    /,
    *,
    config: PathLike | None = None,
    **options: Any,
) -> Opened:
    """`claim=False` looks for none."""
    if experiment is None or isinstance(experiment, Mapping):
        return _opened(
            experiment, Config() if config is None else given_config(Path(config), None), **options
        )
    opened, claim = _open_folder(Path(experiment), config, options), options.get("claim")
    return replace(opened, claim_file=Path(claim)) if isinstance(claim, str | os.PathLike) else opened


def _open_folder(path: Path, config: PathLike | None, options: Mapping[str, Any]) -> Opened:
    if not (folders := trial_folders(path)):
        return _open_path(path, config, options)
    # Folders such as fold0 may also hold checkpoints, beside an experiment.
    with suppress(InputError):
        if (opened := _open_path(path, config, options)).loaded.score_folder == path:
            return opened
    return _open_trials(path, folders, config, options)


def _open_path(path: Path, config: PathLike | None, options: Mapping[str, Any]) -> Opened:
    folder = path if os.path.isdir(path) else path.parent
    try:
        opened = _opened(path, _config_of(folder, config), **options)
    except InputError:
        # The files may be unreadable without the config that lies beside them.
        configured = [each.parent for each in path.glob(f"*/{CONFIG_FILE}")]
        if config is None and len(configured) == 1:
            with suppress(InputError):
                opened = _opened(path, find_config(folder, configured[0]), **options)
                if opened.loaded.score_folder == configured[0]:
                    return opened
        raise
    # Only now is it known where the scores lie, and a config beside them may change how they are read.
    if (below := opened.loaded.score_folder) != folder:
        nearest = find_config(folder, below) if config is None else given_config(Path(config), below)
        if nearest.files != opened.config.files:
            return _opened(path, nearest, **options)
    return opened


def _open_trials(
    path: Path, folders: list[Path], config: PathLike | None, options: Mapping[str, Any]
) -> Opened:
    """A claim for the whole folder is about the mean, so no trial takes it for its own."""
    shared, given = _config_of(path, config), options.get("claim")
    own_options = {**options, "claim": False if given is False else None}
    trials = {
        folder.name: _opened(folder, _without_claim_of(shared, _config_of(folder, config)), **own_options)
        for folder in folders
    }
    first = trials[folders[0].name]
    if given is False:
        return replace(first, trials=trials)
    files = chosen_claim_file(path, shared.paths.get("claim"))
    files += find_claim_files(path, path, {each.name for each in files})
    chosen = _chosen_claim(_claim(given), shared, files, first.loaded, first.settings)
    for name, trial in trials.items():
        findings = trial.settings.claim_findings + chosen.findings
        trials[name] = replace(trial, settings=replace(trial.settings, claim_findings=findings))
    claim = chosen.claim or mean_claim([trial.settings.claim for trial in trials.values()])
    return replace(first, settings=replace(first.settings, claim=claim), trials=trials)


def _chosen_claim(
    stated: Claim | None, config: Config, files: Sequence[ClaimFile], loaded: Loaded, settings: Settings
) -> ChosenClaim:
    def for_this_experiment(claim: Claim) -> Claim:
        result = choose_result(claim, loaded.experiment, loaded.paths.values(), settings)
        return result.renamed(task_of(loaded.experiment).metric_name)

    return choose_claim(stated, config.settings.claim, files, for_this_experiment)


def _config_of(folder: Path, given: PathLike | None) -> Config:
    return find_config(folder) if given is None else given_config(Path(given), folder)


def _without_claim_of(shared: Config, config: Config) -> Config:
    claim = None if config.settings.claim == shared.settings.claim else config.settings.claim
    paths = {key: value for key, value in config.paths.items() if key != "claim" or key not in shared.paths}
    return replace(config, settings=replace(config.settings, claim=claim), paths=paths)


def _opened(
    experiment: PathLike | Mapping[str, object] | None,
    configured: Config,
    /,
    *,
    claim: Claim | Mapping[str, object] | PathLike | Literal[False] | None = None,
    protocol: str | None = None,
    predictions: object = None,
    benchmark: str | None = None,
    scheduler: str | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Opened:
    options = {name: value for name, value in options.items() if value is not None}
    path = None if experiment is None or isinstance(experiment, Mapping) else Path(experiment)
    configured = with_logged_arguments(configured, path) if path else configured

    # `gallery` names both a setting and a side; the setting is always text.
    stated = {
        name: options.pop(name)
        for name in list(options)
        if name in SETTINGS and (name != "gallery" or isinstance(options[name], str))
    }
    declaration = parse_declaration(protocol, "protocol") if protocol else configured.settings.declaration
    declaration = declaration.updated(parse_settings(stated, "protocol"))
    gate = _gate(
        configured.settings.gate, {name: options.pop(name) for name in _GATE_OPTIONS if name in options}
    )
    only_reports = gate.fail_on == "never"
    if only_reports:
        # The verdict stays the one that the config asks for.
        gate = replace(gate, fail_on=configured.settings.gate.fail_on)
    given = None if claim is False else _claim(claim)
    renames = _columns(columns or {})
    if encoding is not None:
        configured = replace(configured, encoding=codec_name(encoding))
    if path is None:
        options |= {} if predictions is None else {"predictions": predictions}
        arrays = {**(experiment if isinstance(experiment, Mapping) else {}), **options}
        loaded = load_arrays(arrays, declaration, columns=renames)
    else:
        for name in options:
            choose(
                name,
                sorted({"claim", "protocol", "config", "columns", "encoding", *SETTINGS, *_GATE_OPTIONS}),
                "option",
                "audit",
            )
        wants_claim = claim is not False
        loaded = load_path(path, configured, declaration, wants_claim, predictions, renames)
    settings = replace(
        configured.settings, declaration=declaration, claim=None, gate=gate, only_reports=only_reports
    )
    if benchmark is not None:
        settings = replace(settings, benchmark=benchmark_name(benchmark, "--benchmark"))
    if claim is not False:
        chosen = _chosen_claim(given, configured, loaded.claim_files, loaded, settings)
        settings = replace(settings, claim=chosen.claim, claim_findings=chosen.findings)
        if chosen.file:
            loaded = replace(loaded, paths=loaded.paths | {"claim": chosen.file})
    captured = read_note(path) if path else None
    if captured and settings.claim:
        claim = captured.with_earlier_epochs(settings.claim).renamed(task_of(loaded.experiment).metric_name)
        settings = replace(settings, claim=claim)
    return Opened(loaded, settings, configured, scheduler, captured=captured)


def _claim(claim: Claim | Mapping[str, object] | PathLike | None) -> Claim | None:
    if claim is None or isinstance(claim, Claim):
        return claim
    if not isinstance(claim, Mapping):
        return read_claim(Path(claim))
    if not all(isinstance(name, str) for name in claim):
        raise InputError(
            "claim", "its keys are not metric names", 'Write it as {"mAP": 72.3, "rank-1": 88.1}.'
        )
    return Claim.parse(claim, "the claim argument")


def _columns(given: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    """From a mapping, or from the command line's PART=HEADER."""
    if isinstance(given, Mapping):
        given = [f"{part}={header}" for part, header in given.items()]
    columns: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        part, _, header = map(str.strip, text.partition("="))
        if not header:
            raise InputError("--column", f"{text!r} is not PART=HEADER", "Write it as --column camera=view.")
        part = choose(part.lower().replace("-", "_"), COLUMN_PARTS, "part", "--column")
        if columns.setdefault(part, header) != header:
            raise InputError("--column", f"{part} is given twice, with different headers", "Keep one.")
    return columns


def _gate(gate: Gate, options: dict[str, Any]) -> Gate:
    def ids(value: str | Iterable[str]) -> tuple[str, ...]:
        written = value if isinstance(value, str) else ",".join(value)
        return tuple(each.strip() for each in written.split(",") if each.strip())

    level = choose(
        str(options.pop("fail_on", gate.fail_on)), ("error", "warning", "never"), "level", "fail-on"
    )
    changes: dict[str, Any] = {"fail_on": level} | {name: ids(value) for name, value in options.items()}
    return replace(gate, **changes)
