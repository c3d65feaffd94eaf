"""The log folder of VPR-methods-evaluation, which holds descriptors and names the folders of the images."""

import os
import re
from dataclasses import replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.text import read_bytes
from reid_audit.model.protocol import parse_settings
from reid_audit.reading.config import Config

_LOG = "info.log"
_DESCRIPTORS = "queries_descriptors.npy"
_FOLDER_ARGUMENTS = {"query": "queries_folder", "gallery": "database_folder"}


def with_logged_arguments(config: Config, folder: Path) -> Config:
    """Adds the image folders and the radius that the run was given, where the config names none."""
    arguments = _arguments(folder)
    if not arguments.keys() >= set(_FOLDER_ARGUMENTS.values()):
        return config
    if not os.path.isfile(folder / _DESCRIPTORS):
        if any(folder.glob("*.npy")) or config.paths:
            return config
        cause = "this run of VPR-methods-evaluation saved no descriptors"
        raise InputError(folder, cause, "Run it again with --save_descriptors.")
    # Any other file in the folder is taken to be the user's own labels.
    if any(not (each.suffix in (".log", ".html", ".toml") or _is_own(each)) for each in folder.iterdir()):
        return config
    paths: dict[str, str | int] = {}
    for side, argument in _FOLDER_ARGUMENTS.items():
        if not config.paths.keys() & {side, f"{side}-images", "images", "positives"}:
            paths |= _paths_of(side, arguments[argument], folder)
    declaration = config.settings.declaration
    radius = arguments.get("positive_dist_threshold")
    if radius and "radius" not in declaration.stated:
        declaration = declaration.updated(parse_settings({"radius": radius}, str(folder / _LOG)))
    settings = replace(config.settings, declaration=declaration)
    return replace(config, paths={**paths, **config.paths}, settings=settings)


def _is_own(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("preds", _DESCRIPTORS, "database_descriptors.npy")


def _arguments(folder: Path) -> dict[str, str]:
    if not os.path.isfile(folder / _LOG):
        return {}
    line = re.search(rb"Arguments: Namespace\((.*)\)", read_bytes(folder / _LOG))
    pairs = re.findall(r"(\w+)=(?:'([^']*)'|([\d.]+))", os.fsdecode(line[1]) if line else "")
    return {name: text or number for name, text, number in pairs}


def _paths_of(side: str, logged: str, folder: Path) -> dict[str, str | int]:
    """The program ran in a folder above its log folder, and a relative path starts there."""
    starts = [*folder.absolute().parents, Path.cwd()]
    images = next((start / logged for start in starts if os.path.isdir(start / logged)), None)
    if images is None:
        remedy = f'Name it under [paths] in reid-audit.toml, as in {side}-images = "FOLDER".'
        raise InputError(folder / _LOG, f"the folder of images that it names, {logged}, is not there", remedy)
    # Where this list exists, the program takes the images in its order.
    listed = f"{images}_images_paths.txt"
    return {f"{side}-images": str(images), **({side: listed} if os.path.isfile(listed) else {})}
