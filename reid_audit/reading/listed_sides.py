"""Completes an experiment from folders: of images for its labels, of one file per image for its features."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import SIDES, Experiment
from reid_audit.model.labels import JUNK_ID, encode
from reid_audit.model.names import IMAGE_SUFFIXES, labels_from_names
from reid_audit.reading.folder import Folder
from reid_audit.reading.image_folders import Locate, list_files, locate, side_folders, stack_feature_files
from reid_audit.reading.roles import Draft, Roles
from reid_audit.reading.vocabulary import Meaning, meaning_of
from reid_audit.support.arrays import Texts


class Folders:
    """Where each side's files may be. `chosen` holds the folders that `[paths]` names, by setting."""

    def __init__(self, folder: Folder, chosen: Mapping[str, Path]) -> None:
        self._folder, self._chosen = folder, chosen
        self._images = Folder(chosen["images"]) if "images" in chosen else folder

    def of_side(self, side: str | None) -> list[Path]:
        if chosen := self._chosen.get(_setting(side)):
            return [chosen]
        return side_folders(self._images.path, self._images.folders, side)

    def locator(self, roles: Roles) -> Locate:
        def find(side: str | None, names: Texts) -> tuple[Path | None, Texts]:
            if listed := roles.folders.get(_setting(side)):
                return locate(names, [listed])
            return locate(names, [*self.of_side(side), self._images.path, *self.of_side(None)])

        return find

    def names(self, roles: Roles, experiment: Experiment) -> dict[str, str]:
        """The folders in use, by their `[paths]` setting."""
        scored = [(None, experiment.query)] if experiment.one_set else experiment.sides()
        sides = [*scored, ("train", experiment.train), ("multi-query", experiment.multi_query)]
        located = {_setting(name): side.folder for name, side in sides if side is not None and side.folder}
        return {setting: self._folder.name_of(path) for setting, path in {**roles.folders, **located}.items()}

    def with_image_lists(self, roles: Roles) -> Roles:
        whole, has_tables = roles.drafts[None], any(roles.side_tables)
        has_sides = all(roles.drafts[side].table or self.of_side(side) for side in SIDES)
        if whole.table and not has_tables:
            is_vague = all(each.is_vague for each in roles.used if each.is_labels and not each.side)
            if roles.fits(None, whole.table) or not (is_vague and (has_sides or not roles.sizes(None))):
                return roles
            roles = roles.without_whole_labels()
        if whole.features is not None and not has_sides and not has_tables:
            return self._with_listing(roles, None)
        for side in (*SIDES, "train"):
            if "image" not in roles.drafts[side].table:
                roles = self._with_listing(roles, side)
        return roles

    def _with_listing(self, roles: Roles, side: str | None) -> Roles:
        draft = roles.drafts[side]
        folders = self.of_side(side) or ([] if side else [self._images.path])
        listings = {folder: list_files(folder, IMAGE_SUFFIXES) for folder in folders}
        sizes = set() if side == "train" else roles.sizes(side)
        if draft.table:
            sizes = {draft.rows}
        found = {folder: _as_loaded(names, sizes) for folder, names in listings.items() if len(names)}
        if draft.table:
            # Labels that are already known say whether these are their images, in this order.
            found = {folder: names for folder, names in found.items() if _agree_with_labels(names, draft)}
        elif len(found) > 1:
            found = {folder: names for folder, names in found.items() if len(names) in sizes} or found
            if len(found) > 1 and side != "train":
                one, other = list(found)[:2]
                remedy = f'Choose under [paths] in reid-audit.toml, as in {_setting(side)} = "{one.name}".'
                raise InputError(
                    one,
                    f"both {one.name} and {other.name} could hold the {_setting(side).replace('-', ' ')}",
                    remedy,
                )
        if not found:
            return roles
        folder, names = next(iter(found.items()))
        roles = roles.with_columns(side, {"image": names}, str(folder))
        return replace(roles, folders={**roles.folders, _setting(side): folder})

    def with_feature_files(self, roles: Roles) -> Roles:
        """Adds features from one .npy file per image."""
        has_sides = not roles.drafts[None].table or all(roles.side_tables)
        for side in SIDES if has_sides else (None,):
            table = roles.drafts[side].table
            for folder in self._feature_folders(side):
                files = list_files(folder, (".npy",))
                is_own_folder = folder.name.lower() != "features" and folder != self._folder.path
                if "image" in table:
                    files = _files_of(table["image"], files, folder)
                elif table or not is_own_folder:
                    continue
                if len(files):
                    roles = roles if table else roles.with_labels(side, {"image": files}, str(folder))
                    roles = roles.with_features(side, stack_feature_files(folder, files), str(folder))
                    setting = f"{side}-features" if side else "features"
                    roles = replace(roles, folders={**roles.folders, setting: folder})
                    break
        return roles

    def _feature_folders(self, side: str | None) -> list[Path]:
        if chosen := self._chosen.get(f"{side}-features") or self._chosen.get("features"):
            return [chosen]
        root = self._folder
        meanings = {root.path / name: meaning_of(name) for name in root.folders}
        own = [path for path, meaning in meanings.items() if side and meaning == Meaning(side, "features")]
        shared = [path for path, meaning in meanings.items() if meaning == Meaning(None, "features")]
        nested = [each for path in shared for each in side_folders(path, Folder(path).folders, side)]
        return [*own, *nested, *self.of_side(side), *shared, root.path]


def _setting(side: str | None) -> str:
    return f"{side}-images" if side else "images"


def _as_loaded(names: Texts, sizes: set[int]) -> Texts:
    """The names without the junk, if only that fits the scores. Most toolboxes skip junk as they load."""
    named = labels_from_names(names) if sizes and len(names) not in sizes else None
    people = names if named is None else names[named.columns["id"] != JUNK_ID]
    return people if len(people) in sizes else names


def _agree_with_labels(names: Texts, draft: Draft) -> bool:
    named = labels_from_names(names) if len(names) == draft.rows and "id" in draft.table else None
    if named is None:
        return False
    shared = [column for column in ("id", "camera") if column in draft.table]
    codes = [encode([table[column]])[0][0] for table in (draft.table, named.columns) for column in shared]
    return bool(np.array_equal(codes[: len(shared)], codes[len(shared) :]))


def _files_of(images: Texts, files: Texts, folder: Path) -> Texts:
    """The feature file of each image: the one with its name up to the first dot. Empty if most have none."""

    def key(path: str, parts: int) -> str:
        *folders, name = path.split("/")[-parts:]
        return "/".join([*folders, name.partition(".")[0]])

    # Use as few of the folders as tell the files apart.
    parts = next(
        (parts for parts in range(1, 5) if len({key(file, parts) for file in files}) == len(files)), 1
    )
    by_key = {key(file, parts): file for file in files}
    found = [by_key.get(key(image, parts), "") for image in images]
    if 2 * found.count("") >= len(found):
        return files[:0]
    if "" in found:
        cause = f"it holds no feature file for {images[found.index('')]} and {found.count('') - 1:,} more"
        raise InputError(folder, cause, "Extract the missing features, or take those images off the list.")
    return np.array(found, dtype=object)
