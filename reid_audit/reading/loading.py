"""Reads an experiment from a folder, a single bundle, or arrays in memory.

The steps run one way, and each returns a new value: find the pieces, give them roles, divide what covers
both sides, and build the `Experiment`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.text import read_text
from reid_audit.model.declaration import Declaration
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.geography import PLANAR, SPHERICAL
from reid_audit.model.record import RECORD_FILE, Record, parse_record
from reid_audit.reading.assembly import assemble, with_named_columns
from reid_audit.reading.claim_discovery import ClaimFile, chosen_claim_file, find_claim_files
from reid_audit.reading.config import Config
from reid_audit.reading.discovery import FoundPieces, find_pieces
from reid_audit.reading.dividing import divide
from reid_audit.reading.extra_columns import with_extra_columns, with_named_arrays
from reid_audit.reading.folder import Folder
from reid_audit.reading.image_folders import locate
from reid_audit.reading.listed_sides import Folders
from reid_audit.reading.margins import align_by_margins
from reid_audit.reading.missing import missing_part, nothing_to_score
from reid_audit.reading.options import Options
from reid_audit.reading.piece_reader import PieceReader
from reid_audit.reading.pieces import Piece, pieces_in_memory
from reid_audit.reading.places.layouts import PlaceLayout, find_layout, prediction_files, with_layout_labels
from reid_audit.reading.places.match_lists import read_ground_truth
from reid_audit.reading.places.ranked_lists import read_ranked_lists
from reid_audit.reading.roles import Roles, assign_roles
from reid_audit.reading.unused import account_for
from reid_audit.reading.vocabulary import MATRICES, SCORES
from reid_audit.tasks import task_of


@dataclass(frozen=True, eq=False)
class Loaded:
    """An experiment, and the files that it came from."""

    experiment: Experiment
    # The file or folder that plays each part, by its `[paths]` setting.
    paths: dict[str, str]
    claim_files: Sequence[ClaimFile] = ()
    # How one set of rows was divided into sides.
    division: str = ""
    # The known layout, if any, that gave the labels; or which of two ground truths was taken.
    layout: str = ""
    # What `paths` are relative to, and the folder in which the scores lie. None for arrays in memory.
    root: Path | None = None
    score_folder: Path | None = None
    # Every file that was read, apart from the images: those are each side's `folder` / `table["image"]`.
    files: tuple[Path, ...] = ()


def load_arrays(
    arrays: Mapping[str, object],
    declaration: Declaration,
    source: str = "arrays",
    columns: Mapping[str, str] = {},
) -> Loaded:
    """`columns` maps a part, such as "camera", to the header or the array that plays it."""
    ruled = (*declaration.protocol.ignore_same, *declaration.protocol.require_same)
    arrays = dict(arrays)
    lists = arrays.pop("predictions", None)
    layout = PlaceLayout(predictions=None if lists is None else read_ranked_lists(lists))
    pieces = with_named_arrays(pieces_in_memory(arrays, columns, ruled), columns, columns)
    roles, places = read_ground_truth(assign_roles(layout.still_needed(pieces)), pieces, layout, declaration)
    roles = with_named_columns(_in_sides(roles, pieces, columns, declaration), columns)
    experiment = assemble(roles, source, declaration, lambda side, names: locate(names, [Path()]), places)
    experiment = replace(
        experiment, unused=account_for(FoundPieces(pieces, []), roles, experiment, declaration)
    )
    return Loaded(experiment, roles.names, division=roles.division, layout=_other_truth(experiment))


def load_path(path: Path, config: Config, options: Options, trial: Folder | None = None) -> Loaded:
    """`config` already has the options applied. `trial` lists the files, if `path` is a trial."""
    declaration, predictions, columns = config.settings.declaration, options.predictions, options.columns
    if not (trial or os.path.exists(path)):
        raise InputError(
            path, "there is no such file or folder", "Give the folder that holds the features and labels."
        )
    is_bundle = not (trial or path.is_dir())
    folder = trial or Folder(path.parent if is_bundle else path)
    files, chosen_folders = _chosen_paths(config, folder, path.name if is_bundle else None)
    claim_file, prediction_file = files.pop("claim", None), files.pop("predictions", None)
    if predictions is None and prediction_file is not None:
        predictions = folder.path / str(prediction_file)
    folders = Folders(folder, chosen_folders)

    renames = {**config.columns, **columns}
    found = find_pieces(PieceReader(folder.path, renames, config.encoding), folder, files)
    pieces = with_named_arrays(found.pieces, renames, columns)
    layout = find_layout(folder, pieces, predictions, declaration, config.encoding)
    roles = assign_roles(layout.still_needed(pieces))
    roles = folders.with_image_lists(with_layout_labels(roles, layout, declaration.protocol))
    if layout.predictions is None and not roles.has_scores:
        roles = roles if is_bundle else folders.with_feature_files(roles)
        if not roles.has_scores:
            raise nothing_to_score(path, pieces)
    roles, places = read_ground_truth(roles, pieces, layout, declaration)
    roles = _in_sides(roles, pieces, renames, declaration)
    # A repository's config may name the headers of its tables, and serve runs that have none.
    has_tables = any(piece.is_labels and piece.is_table_file for piece in roles.used)
    roles = with_named_columns(roles, renames if has_tables else _levels(renames) | dict(columns))
    try:
        experiment = assemble(roles, str(path), declaration, folders.locator(roles), places, config.day_first)
    except InputError as problem:
        if problem.source != str(path):
            raise
        raise missing_part(problem, roles, pieces, is_bundle) from problem

    used = roles.names | folders.names(roles, experiment)
    if layout.predictions is not None:
        used["predictions"] = folder.name_of(Path(layout.predictions.source))
    scores = [folder.path / piece.file for piece in roles.used if piece.part in SCORES]
    score_folder = scores[0].parent if len({each.parent for each in scores}) == 1 else folder.path
    claims = chosen_claim_file(folder.path, claim_file, config.encoding) if options.wants_claim else []
    if options.wants_claim and not is_bundle:
        taken = {*used.values(), str(claim_file)}
        claims += find_claim_files(folder, score_folder, taken, config.encoding)
    claim_names = [each.name for each in claims]
    pieces = [
        piece for piece in pieces if piece.file not in claim_names and piece.name != used.get("predictions")
    ]
    unused = account_for(replace(found, pieces=pieces), roles, experiment, declaration)
    if task_of(experiment).takes_ranked_lists:
        unscored = [name for name in prediction_files(folder) if name != used.get("predictions")]
        unused = replace(unused, names=(*unused.names, *unscored))
    experiment = replace(experiment, record=_record(folder, score_folder, roles), unused=unused)
    read = [*(piece.file for piece in (*roles.used, *pieces)), *used.values(), *claim_names, RECORD_FILE]
    return Loaded(
        experiment,
        used,
        claims,
        roles.division,
        roles.layout or _other_truth(experiment),
        root=folder.path,
        score_folder=score_folder,
        files=tuple(filter(os.path.isfile, (folder.path / name for name in dict.fromkeys(read)))),
    )


def _in_sides(
    roles: Roles, pieces: list[Piece], renames: Mapping[str, str], declaration: Declaration
) -> Roles:
    """Extra columns are added before dividing, as one may mark the sides, and then to each side."""
    roles = divide(with_extra_columns(roles, pieces, renames), declaration)
    return align_by_margins(with_extra_columns(roles, pieces, renames))


def _levels(renames: Mapping[str, str]) -> dict[str, str]:
    return {part: header for part, header in renames.items() if header.startswith(("folder-", "name-"))}


def _chosen_paths(
    config: Config, folder: Folder, bundle: str | None
) -> tuple[dict[str, str | int], dict[str, Path]]:
    """The `[paths]` settings that name files, and those that name folders."""
    files: dict[str, str | int] = {} if bundle is None else {"bundle": bundle}
    folders = {}
    # A config beside a bundle describes the folder, unless it names that bundle.
    applies = bundle is None or config.paths.get("bundle") == bundle
    names_scores = any(setting.endswith(("bundle", "predictions", *SCORES)) for setting in config.paths)
    for setting, written in config.paths.items():
        value = os.path.expanduser(written.replace("\\", "/")) if isinstance(written, str) else written
        if os.path.isdir(folder.path / str(value)):
            setting += "-images" if setting in (*SIDES, "train") else ""
            if not setting.endswith(("images", "features")):
                cause = f"it is a folder, though [paths] gives it as {setting}"
                raise InputError(folder.path / str(value), cause, "Name a file.")
            folders[setting] = folder.path / str(value)
        elif applies or setting == "num-query" or (setting == "claim" and not names_scores):
            files[setting] = value
    return files, folders


def _record(folder: Folder, score_folder: Path, roles: Roles) -> Record | None:
    """The hashes that `save` recorded. None if the scores in use are not those that it wrote."""
    if not os.path.isfile(path := score_folder / RECORD_FILE):
        return None
    record = parse_record(read_text(path), path)
    recorded = {score_folder / name for name in record.files}
    features = [piece.name for piece in roles.used if piece.part == "features"]
    matrices = [piece.name for piece in roles.used if piece.part in MATRICES]
    return record if any(folder.path / name in recorded for name in features or matrices) else None


def _other_truth(experiment: Experiment) -> str:
    if experiment.places is not None or not any(
        all(map(experiment.has, each)) for each in (PLANAR, SPHERICAL)
    ):
        return ""
    return "identities; to score places by the coordinates instead, pass --truth radius"
