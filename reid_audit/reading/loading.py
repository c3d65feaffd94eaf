"""Opens an experiment: a folder, a single bundle, or arrays in memory."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.figures.claim_files import read_claim
from reid_audit.formats.text import read_text
from reid_audit.model.claim import Claim
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL
from reid_audit.model.record import RECORD_FILE, Record, parse_record
from reid_audit.reading.assembly import assemble
from reid_audit.reading.choosing import choose_pieces
from reid_audit.reading.claim_discovery import find_claim
from reid_audit.reading.config import Config
from reid_audit.reading.discovery import Discovery
from reid_audit.reading.dividing import divide
from reid_audit.reading.folder import Folder
from reid_audit.reading.gathering import Gathered, gather
from reid_audit.reading.image_folders import locate
from reid_audit.reading.listed_sides import Folders
from reid_audit.reading.pieces import pieces_in_memory
from reid_audit.reading.places.reader import PlaceReader
from reid_audit.reading.vocabulary import MATRICES
from reid_audit.support.wording import listing


@dataclass(frozen=True, eq=False)
class Loaded:
    experiment: Experiment
    # The file or folder that plays each part, by its `[paths]` setting.
    paths: dict[str, str]
    claim: Claim | None = None
    # How one set of rows was divided into sides.
    division: str = ""
    # The known layout, if any, that gave the labels; or which of two ground truths was taken.
    layout: str = ""


def load_arrays(arrays: Mapping[str, object], declaration: Declaration, source: str = "arrays") -> Loaded:
    places = PlaceReader(declaration)
    gathered = gather(places.before_gathering(pieces_in_memory(arrays)))
    places.add_ground_truth(gathered)
    divide(gathered, declaration)
    experiment = assemble(
        gathered, source, declaration, lambda side, names: locate(names, [Path()]), places.inputs
    )
    return Loaded(experiment, _names(gathered), division=gathered.division, layout=_passed_over(experiment))


def load_path(
    path: Path, config: Config, declaration: Declaration, wants_claim: bool, predictions: Path | None = None
) -> Loaded:
    if not os.path.exists(path):
        raise InputError(
            path, "there is no such file or folder", "Give the folder that holds the features and labels."
        )
    is_bundle = not path.is_dir()
    folder = Folder(path.parent if is_bundle else path)
    files, chosen_folders = _chosen_paths(config, folder, path.name if is_bundle else None)
    claim_file = files.pop("claim", None)

    discovery = Discovery(folder.path, config.columns)
    if "predictions" in files:
        named = folder.path / str(files.pop("predictions"))
        predictions = predictions or named
    places = PlaceReader(declaration, folder, predictions)
    gathered = gather(places.before_gathering(choose_pieces(discovery, folder, files)))
    places.add_layout(gathered)
    folders = Folders(folder, chosen_folders)
    folders.add_labels(gathered)
    if places.inputs.predictions is None:
        if not is_bundle:
            folders.add_features(gathered)
        if gathered.matrix is None and all(draft.features is None for draft in gathered.drafts.values()):
            raise _nothing_to_score(path, discovery)
    places.add_ground_truth(gathered)
    divide(gathered, declaration)
    try:
        experiment = assemble(
            gathered, str(path), declaration, folders.locate, places.inputs, config.day_first
        )
    except InputError as problem:
        if problem.source != str(path):
            raise
        if discovery.without_labels and not any(gathered.drafts[side].table for side in SIDES):
            raise discovery.without_labels[0] from problem
        hint = " If the experiment is several files, give their folder." if is_bundle else ""
        raise InputError(path, problem.cause + _unread(discovery), problem.remedy + hint) from problem

    used = _names(gathered) | {key: _relative(each, folder) for key, each in folders.used.items()}
    if places.inputs.predictions is not None:
        used["predictions"] = Path(os.path.relpath(places.inputs.predictions.source, folder.path)).as_posix()
    experiment = replace(experiment, record=_record(folder, gathered))
    claim = None
    if wants_claim and claim_file is not None:
        claim, used["claim"] = read_claim(folder.path / str(claim_file)), str(claim_file)
    elif wants_claim and not is_bundle and (found := find_claim(folder, set(used.values()))):
        claim, used["claim"] = found
    return Loaded(experiment, used, claim, gathered.division, places.layout or _passed_over(experiment))


def _chosen_paths(
    config: Config, folder: Folder, bundle: str | None
) -> tuple[dict[str, str | int], dict[str, Path]]:
    """The `[paths]` settings that name files, and those that name folders."""
    files: dict[str, str | int] = {} if bundle is None else {"bundle": bundle}
    folders = {}
    # A config beside a bundle describes the folder, unless it names that bundle.
    applies = bundle is None or config.paths.get("bundle") == bundle
    for setting, written in config.paths.items():
        value = os.path.expanduser(written.replace("\\", "/")) if isinstance(written, str) else written
        if os.path.isdir(folder.path / str(value)):
            setting += "-images" if setting in (*SIDES, "train") else ""
            if not setting.endswith(("images", "features")):
                cause = f"it is a folder, though [paths] gives it as {setting}"
                raise InputError(folder.path / str(value), cause, "Name a file.")
            folders[setting] = folder.path / str(value)
        elif applies or setting == "num-query":
            files[setting] = value
    return files, folders


def _record(folder: Folder, gathered: Gathered) -> Record | None:
    """What `save` recorded, unless other scores than its own are being audited."""
    if RECORD_FILE not in folder.files:
        return None
    record = parse_record(read_text(folder.path / RECORD_FILE), folder.path / RECORD_FILE)
    features = [piece.name for piece in gathered.used.values() if piece.part == "features"]
    matrices = [piece.name for piece in gathered.used.values() if piece.part in MATRICES]
    return record if any(name in record.files for name in features or matrices) else None


def _passed_over(experiment: Experiment) -> str:
    if experiment.places is not None or not any(
        all(map(experiment.has, each)) for each in (PLANAR, SPHERICAL)
    ):
        return ""
    return "identities; to score places by the coordinates instead, pass --truth radius"


def _relative(path: Path, folder: Folder) -> str:
    return (path.relative_to(folder.path) if path.is_relative_to(folder.path) else path).as_posix()


def _unread(discovery: Discovery) -> str:
    """A damaged file may be the reason for a missing part."""
    return "".join(f"; {each.source} was passed over, as {each.cause}" for each in discovery.problems[:3])


def _names(gathered: Gathered) -> dict[str, str]:
    return {setting: piece.name for setting, piece in gathered.used.items()}


def _nothing_to_score(path: Path, discovery: Discovery) -> InputError:
    if len(discovery.problems) == 1 and not discovery.unplaced:
        return discovery.problems[0]
    # Reading them raises any refusal, which says more than "nothing found".
    shapes = [
        f"{':'.join(filter(None, [name, key]))} {arrays[key].shape}"
        for name, arrays in list(discovery.unplaced.items())[:8]
        for key in list(arrays)[:50]
    ]
    found = f", only arrays whose names do not say what they are: {listing(shapes, 8)}" if shapes else ""
    return InputError(
        path,
        f"it holds no features and no matrix of distances{found}{_unread(discovery)}",
        "Save query_features.npy and gallery_features.npy beside query.csv and gallery.csv "
        "(reid_audit.save does), "
        'or name your files under [paths] in reid-audit.toml, as in query-features = "FILE:KEY".',
    )
