"""Opens an experiment: finds its config, loads its files or its trials, and chooses its claim."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reid_audit.errors import InputError
from reid_audit.formats.figures.claim_files import read_claim
from reid_audit.model.claim import Claim
from reid_audit.model.settings import Settings
from reid_audit.reading.capture_note import CaptureNote, read_note
from reid_audit.reading.claim_choice import ChosenClaim, choose_claim
from reid_audit.reading.claim_discovery import ClaimFile, chosen_claim_file, find_claim_files
from reid_audit.reading.config import CONFIG_FILE, Config
from reid_audit.reading.config_search import find_config, given_config
from reid_audit.reading.data_set_choice import choose_result
from reid_audit.reading.folder import Folder
from reid_audit.reading.loading import Loaded, load_arrays, load_path
from reid_audit.reading.options import OPTION_NAMES, Options, PathLike, parse_options
from reid_audit.reading.places.vpr_log import with_logged_arguments
from reid_audit.reading.trials import find_trials, mean_claim, over_all_trials
from reid_audit.support.choices import choose
from reid_audit.support.files import relative_path
from reid_audit.support.wording import listing
from reid_audit.tasks import task_of

# A folder, a bundle file, or arrays by name.
Source = PathLike | Mapping[str, object]


@dataclass(frozen=True, eq=False)
class Opened:
    """All that an audit starts from: the experiment that was loaded, and the settings that apply to it."""

    loaded: Loaded
    # From the config and the options, with the claim that was chosen.
    settings: Settings
    config: Config
    options: Options
    # For a folder of trials: each by name. `loaded` is then the first, and the claim is about their mean.
    trials: Mapping[str, "Opened"] = field(default_factory=dict)
    # What `capture` noted in the folder.
    captured: CaptureNote | None = None

    @property
    def inputs(self) -> dict[str, str]:
        """Which file played which part."""
        inputs = {
            f"{part} labels" if part in ("query", "gallery", "train") else part.replace("-", " "): name
            for part, name in next(iter(self.trials.values()), self).loaded.paths.items()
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
        return Path(self.loaded.experiment.source).parent if self.trials else self._root

    @property
    def files(self) -> list[Path]:
        """The files that were read, apart from images."""
        named = [
            path
            for each in (self, *self.trials.values())
            for path in (*each.loaded.files, *each.config.files)
        ]
        return [*named, *filter(None, [self.options.claim_file])]


def open_experiment(source: Source | None, /, **arguments: Any) -> Opened:
    """Takes the arguments of `audit`. With `claim=False`, no claim is looked for."""
    options = parse_options(**arguments)
    if source is None or isinstance(source, Mapping):
        return _from_arrays({**(source or {}), **options.arrays}, options)
    for name in options.arrays:
        choose(name, OPTION_NAMES, "option", "audit")
    path = Path(source)
    if not (folders := find_trials(path)):
        return _from_path(path, options)
    # Folders such as fold0 may be no trials, and hold only checkpoints beside an experiment.
    with suppress(InputError):
        if (opened := _from_path(path, options)).loaded.score_folder == path:
            return opened
    return _from_trials(path, folders, options)


def _from_arrays(arrays: dict[str, object], options: Options) -> Opened:
    config = options.applied_to(given_config(options.config_file, None) if options.config_file else Config())
    if options.predictions is not None:
        arrays["predictions"] = options.predictions
    loaded = load_arrays(arrays, config.settings.declaration, columns=options.columns)
    return _with_claim(Opened(loaded, config.settings, config, options))


def _from_path(path: Path, options: Options) -> Opened:
    """The scores may lie in a subfolder that has a config of its own. The files are then loaded again."""
    folder = path if os.path.isdir(path) else path.parent
    try:
        opened = _load(path, _config_of(folder, options), options)
    except InputError:
        # The files may be unreadable without the config that lies beside them.
        with_config = [each.parent for each in path.glob(f"*/{CONFIG_FILE}")]
        if options.config_file is None and len(with_config) == 1:
            with suppress(InputError):
                opened = _load(path, find_config(folder, with_config[0]), options)
                if opened.loaded.score_folder == with_config[0]:
                    return opened
        raise
    if (score_folder := opened.loaded.score_folder) != folder:
        nearest = _config_of(folder, options, score_folder)
        if nearest.files != opened.config.files:
            return _load(path, nearest, options)
    return opened


def _from_trials(path: Path, folders: Mapping[Path, Folder], options: Options) -> Opened:
    """A claim for the whole folder is about the mean, so no trial takes it as its own."""
    shared = options.applied_to(_config_of(path, options))
    own_options = replace(options, claim=None, claim_file=None)
    trials = {
        each.name: _load(
            each, _without_claim_of(shared, _config_of(folder.path, options)), own_options, folder
        )
        for each, folder in folders.items()
    }
    first = next(iter(trials.values()))
    own = {name for folder in folders.values() if folder.path == path for name in folder.files}
    # A config that named one trial's files would make that trial the whole result.
    paths = {part: name for part, name in first.loaded.paths.items() if name.partition(":")[0] not in own}
    whole = replace(first, loaded=replace(first.loaded, paths=paths), options=options, trials=trials)
    if not options.wants_claim:
        return whole
    files = chosen_claim_file(path, shared.paths.get("claim"), shared.encoding)
    files += find_claim_files(Folder(path), path, {*own, *(each.name for each in files)}, shared.encoding)
    chosen = _chosen_claim(replace(whole, config=shared), files)
    for name, trial in trials.items():
        findings = trial.settings.claim_findings + chosen.findings
        trials[name] = replace(trial, settings=replace(trial.settings, claim_findings=findings))
    claim = chosen.claim or mean_claim([trial.settings.claim for trial in trials.values()])
    return replace(whole, settings=replace(whole.settings, claim=claim))


def _load(path: Path, config: Config, options: Options, trial: Folder | None = None) -> Opened:
    config = options.applied_to(with_logged_arguments(config, path))
    loaded = load_path(path, config, options, trial)
    # The folder of `capture --out` holds its result one level down.
    captured = read_note(loaded.score_folder or path) if os.path.isdir(path) else None
    return _with_claim(Opened(loaded, config.settings, config, options, captured=captured))


def _with_claim(opened: Opened) -> Opened:
    """Chooses among the claims of the options, the config and the folder's files."""
    if not opened.options.wants_claim:
        return replace(opened, settings=replace(opened.settings, claim=None))
    loaded = opened.loaded
    chosen = _chosen_claim(opened, loaded.claim_files)
    claim = chosen.claim
    if claim and opened.captured:
        claim = opened.captured.with_earlier_epochs(claim).renamed(task_of(loaded.experiment).metric_name)
    if claim and claim.unused:
        unused = replace(loaded.experiment.unused, names=loaded.experiment.unused.names + claim.unused)
        loaded = replace(loaded, experiment=replace(loaded.experiment, unused=unused))
    if chosen.file:
        loaded = replace(loaded, paths=loaded.paths | {"claim": chosen.file})
    settings = replace(opened.settings, claim=claim, claim_findings=chosen.findings)
    return replace(opened, loaded=loaded, settings=settings)


def _chosen_claim(opened: Opened, files: Sequence[ClaimFile]) -> ChosenClaim:
    experiment, options, config = opened.loaded.experiment, opened.options, opened.config
    stated = read_claim(options.claim_file, config.encoding) if options.claim_file else options.claim

    def for_this_experiment(claim: Claim) -> Claim:
        claim = over_all_trials(claim, len(opened.trials))
        result = choose_result(claim, experiment, opened.loaded.paths.values(), opened.settings)
        return result.renamed(task_of(experiment).metric_name)

    return choose_claim(stated, config.settings.claim, files, for_this_experiment)


def _config_of(folder: Path, options: Options, score_folder: Path | None = None) -> Config:
    if options.config_file is None:
        return find_config(folder, score_folder)
    return given_config(options.config_file, score_folder or folder)


def _without_claim_of(shared: Config, config: Config) -> Config:
    claim = None if config.settings.claim == shared.settings.claim else config.settings.claim
    paths = {key: value for key, value in config.paths.items() if key != "claim" or key not in shared.paths}
    return replace(config, settings=replace(config.settings, claim=claim), paths=paths)
