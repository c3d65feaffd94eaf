"""Finds the configs that apply to an experiment, and merges them key by key, nearest first."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import TypeVar

from reid_audit.formats.arrays import ARRAY_SUFFIXES
from reid_audit.metrics.definitions import in_usual_order
from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.record import RECORD_FILE
from reid_audit.model.settings import Gate, Limits, Settings
from reid_audit.reading.capture_note import NOTE_FILE
from reid_audit.reading.config import CONFIG_FILE, Config, configs_in, read_config

CHANGES_FILE = "changes.csv"

Section = TypeVar("Section", Gate, Limits)


def find_config(folder: Path, score_folder: Path | None = None) -> Config:
    """The configs in `folder` and above it, within its repository, and then the current folder's.

    If the scores lie in a subfolder, the configs from there up to `folder` come first.
    """
    found: list[Config] = []
    for place, prefix in _search_folders(folder, score_folder or folder):
        # The search stops at a folder that `fix` wrote: its config has all that applies, and rightly lacks
        # the claim and the paths.
        is_from_fix = all(os.path.isfile(place / name) for name in (CHANGES_FILE, RECORD_FILE))
        for config in configs_in(place):
            found.append(_with_paths_under(config, prefix))
            if is_from_fix or not config.inherits:
                return _merged(found)
    # The current folder may be another experiment, whose claim and paths are its own.
    is_new = all(not each.files[0].parent.samefile(".") for each in found)
    if is_new and not (found and _is_an_experiment(Path())):
        found += configs_in(Path())
    return _merged(found)


def given_config(path: Path, folder: Path | None) -> Config:
    """The file given with `--config`. Of the other configs, only a saved or captured protocol applies."""
    given = read_config(path)
    is_ours = folder and any(os.path.isfile(folder / name) for name in (RECORD_FILE, NOTE_FILE))
    is_saved = folder and is_ours and os.path.isfile(folder / CONFIG_FILE)
    if folder is None or not is_saved or not given.inherits:
        return given
    saved = read_config(folder / CONFIG_FILE)
    if saved.settings.declaration == Declaration() or saved.files[0].samefile(path):
        return given
    return _merged([given, Config(saved.files, Settings(saved.settings.declaration))])


def _search_folders(folder: Path, score_folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each folder to look in, with the subfolder of the experiment at which its paths start."""
    below = score_folder.relative_to(folder) if score_folder.is_relative_to(folder) else Path()
    if ".." not in below.parts:
        yield from ((folder / each, each) for each in [below, *below.parents][:-1])
    real = Path(os.path.realpath(folder))
    for place in (real, *real.parents):
        yield place, Path()
        if os.path.exists(place / ".git"):
            return


def _is_an_experiment(folder: Path) -> bool:
    """A project's root does not count as an experiment, although weights may lie there."""
    if any(os.path.exists(folder / name) for name in (".git", "pyproject.toml")):
        return False
    return any(each.suffix in ARRAY_SUFFIXES for each in folder.glob("*"))


def _with_paths_under(config: Config, prefix: Path) -> Config:
    if prefix == Path():
        return config
    paths = {
        key: (prefix / os.path.expanduser(value)).as_posix()
        if isinstance(value, str) and not value.isdecimal()
        else value
        for key, value in config.paths.items()
    }
    return replace(config, paths=paths)


def _merged(nearest_first: list[Config]) -> Config:
    return reduce(_overridden, reversed(nearest_first)) if nearest_first else Config()


def _overridden(far: Config, near: Config) -> Config:
    old, new = far.settings, near.settings
    limits = [key for key, value in near.written.get("thresholds", {}).items() if not isinstance(value, dict)]
    settings = Settings(
        _declaration(old.declaration, new.declaration),
        _claim(old.claim, new.claim, far.files[0]),
        _section(old.limits, new.limits, limits),
        _gate(old.gate, new.gate, near.written),
        new.benchmark or old.benchmark,
        thresholds=old.thresholds + new.thresholds,
    )
    return replace(
        near,
        files=near.files + far.files,
        settings=settings,
        paths={**far.paths, **near.paths},
        columns={**far.columns, **near.columns},
        day_first=far.day_first if near.day_first is None else near.day_first,
        encoding=near.encoding or far.encoding,
    )


def _section(far: Section, near: Section, written_keys: Iterable[str]) -> Section:
    stated = [each.name for each in fields(near) if each.name.replace("_", "-") in written_keys]
    return replace(far, **{name: getattr(near, name) for name in stated})


def _gate(far: Gate, near: Gate, written_keys: Iterable[str]) -> Gate:
    far = replace(
        far,
        ignore=tuple(each for each in far.ignore if each not in near.require + near.select),
        require=tuple(each for each in far.require if each not in near.ignore),
    )
    waivers = {(each.check, each.containing): each for each in far.waivers + near.waivers}
    return replace(_section(far, near, written_keys), waivers=tuple(waivers.values()))


def _declaration(far: Declaration, near: Declaration) -> Declaration:
    """A nearer preset overrides only the settings that it fixes. A pinned split stays pinned."""
    if near.split is not None:
        return near
    kept = {
        name: value
        for name, value in far.settings.items()
        # Columns add to a preset's rule.
        if name not in near.preset_settings or (name in ("ignore_same", "require_same") and value)
    }
    return replace(near if near.preset else far, settings={**kept, **near.settings}, split=far.split)


def _claim(far: Claim | None, near: Claim | None, far_file: Path) -> Claim | None:
    if far is None or near is None:
        return near or far
    if far.figures.keys() <= near.figures.keys():
        return near
    figures = {**far.figures, **near.figures}
    source = f"{near.source} and {Path(far_file.resolve().parent.name, far_file.name).as_posix()}"
    return replace(near, figures={name: figures[name] for name in in_usual_order(figures)}, source=source)
