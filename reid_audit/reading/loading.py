"""Opens an experiment: a folder, a single bundle, or arrays in memory."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reid_audit.claim import Claim
from reid_audit.errors import InputError
from reid_audit.experiment import Experiment
from reid_audit.presets import Declaration
from reid_audit.reading.assembly import assemble
from reid_audit.reading.claim_discovery import find_claim
from reid_audit.reading.claims import read_claim
from reid_audit.reading.config import Config
from reid_audit.reading.discovery import Discovery, Folder
from reid_audit.reading.gathering import Gathered, divide, gather
from reid_audit.reading.image_folders import locate
from reid_audit.reading.listed_sides import Folders
from reid_audit.reading.pieces import SCORES, Piece, pieces_in_memory
from reid_audit.reading.text import read_text
from reid_audit.record import RECORD_FILE, parse_record
from reid_audit.wording import listing


@dataclass(frozen=True, eq=False)
class Loaded:
    experiment: Experiment
    # The file or folder that plays each part, by its `[paths]` setting.
    paths: dict[str, str]
    claim: Claim | None = None
    # How one set of rows was divided into sides.
    division: str = ""


def load_arrays(arrays: Mapping[str, object], declaration: Declaration, source: str = "arrays") -> Loaded:
    gathered = gather(pieces_in_memory(arrays))
    divide(gathered)
    experiment = assemble(gathered, source, declaration, lambda side, names: locate(names, [Path()]))
    return Loaded(experiment, _names(gathered), division=gathered.division)


def load_path(path: Path, config: Config, declaration: Declaration, wants_claim: bool) -> Loaded:
    if not path.exists():
        raise InputError(
            path, "there is no such file or folder", "Give the folder that holds the features and labels."
        )
    is_bundle = not path.is_dir()
    folder = Folder(path.parent if is_bundle else path)
    # A config beside a bundle describes the folder, so only its image folders apply to the bundle.
    paths = {
        key: value
        for key, value in config.paths.items()
        if not is_bundle or key.endswith(("images", "num-query"))
    }
    paths = {
        key: value.replace("\\", "/") if isinstance(value, str) else value for key, value in paths.items()
    }
    chosen_folders = {
        key: folder.path / str(value) for key, value in paths.items() if (folder.path / str(value)).is_dir()
    }
    files = {key: value for key, value in paths.items() if key not in (*chosen_folders, "claim")}

    discovery = Discovery(folder.path, config.columns)
    pieces = (
        discovery.in_file(path.name) if is_bundle else _pieces(discovery, folder, files.pop("bundle", None))
    )
    gathered = gather(_overridden(pieces, [_chosen(discovery, key, value) for key, value in files.items()]))
    folders = Folders(folder, chosen_folders)
    folders.add_labels(gathered)
    if not is_bundle:
        folders.add_features(gathered)
    if gathered.matrix is None and all(draft.features is None for draft in gathered.drafts.values()):
        raise _nothing_to_score(path, discovery)
    divide(gathered)
    try:
        experiment = assemble(gathered, str(path), declaration, folders.locate, config.day_first)
    except InputError as problem:
        # A damaged file is the likelier reason for a missing part.
        raise (
            discovery.problems[0] if discovery.problems and problem.source == str(path) else problem
        ) from None

    used = _names(gathered) | {
        key: Path(os.path.relpath(each, folder.path)).as_posix() for key, each in folders.used.items()
    }
    if RECORD_FILE in folder.files and not is_bundle:
        experiment = replace(
            experiment, record=parse_record(read_text(path / RECORD_FILE), str(path / RECORD_FILE))
        )
    claim = None
    if wants_claim and "claim" in paths:
        claim, used["claim"] = read_claim(folder.path / str(paths["claim"])), str(paths["claim"])
    elif wants_claim and not is_bundle and (found := find_claim(folder, set(used.values()))):
        claim, used["claim"] = found
    return Loaded(experiment, used, claim, gathered.division)


def _pieces(discovery: Discovery, folder: Folder, bundle: str | int | None) -> list[Piece]:
    found = discovery.in_folder(folder)
    return found if bundle is None else _overridden(found, discovery.in_file(str(bundle)))


def _chosen(discovery: Discovery, setting: str, value: str | int) -> Piece:
    if isinstance(value, int):
        return Piece(None, "num_query", str(value), f"paths.{setting}", lambda: np.array(value))
    return discovery.named(setting, value)


def _overridden(found: list[Piece], chosen: list[Piece]) -> list[Piece]:
    """Whatever is chosen displaces the found pieces that would be its rivals."""

    def displaces(winner: Piece, loser: Piece) -> bool:
        if winner.name == loser.name:
            return True
        if winner.part in SCORES[1:]:
            return loser.part in SCORES[1:]
        same_side = winner.side in (loser.side, "gallery" if loser.side == "test" else loser.side)
        # A choice for the whole set also displaces the sides' own, but not the training list.
        same_side |= winner.side is None and loser.side in ("query", "gallery", "test")
        both_labels = winner.is_labels and loser.is_labels
        return same_side and (winner.part == loser.part or (both_labels and winner.part == "table"))

    return [*chosen, *(piece for piece in found if not any(displaces(each, piece) for each in chosen))]


def _names(gathered: Gathered) -> dict[str, str]:
    return {setting: piece.name for setting, piece in gathered.used.items()}


def _nothing_to_score(path: Path, discovery: Discovery) -> InputError:
    if discovery.problems:
        return discovery.problems[0]
    # Reading them raises any refusal, which says more than "nothing found".
    shapes = [
        f"{':'.join(filter(None, [name, key]))} {arrays[key].shape}"
        for name, arrays in discovery.unplaced.items()
        for key in list(arrays)[:8]
    ]
    found = f", only arrays whose names do not say what they are: {listing(shapes, 8)}" if shapes else ""
    return InputError(
        path,
        f"it holds no features and no matrix of distances{found}",
        "Save query_features.npy and gallery_features.npy beside query.csv and gallery.csv "
        "(reid_audit.save does), "
        'or name your files under [paths] in reid-audit.toml, as in query-features = "FILE:KEY".',
    )
