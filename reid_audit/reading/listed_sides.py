"""Completes an experiment from folders: of images for its labels, of one file per image for its features."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.model.experiment import SIDES
from reid_audit.model.labels import JUNK_ID, encode
from reid_audit.model.names import IMAGE_SUFFIXES, labels_from_names
from reid_audit.reading.folder import Folder
from reid_audit.reading.gathering import Draft, Gathered
from reid_audit.reading.image_folders import list_files, locate, side_folders, stack_feature_files
from reid_audit.reading.vocabulary import Meaning, meaning_of
from reid_audit.support.arrays import Texts


class Folders:
    """Where each side's files may be. `chosen` holds the folders that `[paths]` names, by setting."""

    def __init__(self, folder: Folder, chosen: Mapping[str, Path]) -> None:
        self._folder, self._chosen = folder, chosen
        self._images = Folder(chosen["images"]) if "images" in chosen else folder
        # The folders in use, by their `[paths]` setting.
        self.used: dict[str, Path] = {}

    def of_side(self, side: str | None) -> list[Path]:
        if chosen := self._chosen.get(_setting(side)):
            return [chosen]
        return side_folders(self._images.path, self._images.folders, side)

    def locate(self, side: str | None, names: Texts) -> tuple[Path | None, Texts]:
        setting = _setting(side)
        listed = [self.used[setting]] if setting in self.used else []
        folder, names = locate(names, listed or [*self.of_side(side), self._images.path, *self.of_side(None)])
        if folder is not None:
            self.used[setting] = folder
        return folder, names

    def add_labels(self, gathered: Gathered) -> None:
        drafts, whole = gathered.drafts, gathered.drafts[None]
        has_sides = all(drafts[side].table or self.of_side(side) for side in SIDES)
        if whole.table and not any(drafts[side].table for side in SIDES):
            is_vague = all(
                each.is_vague for each in gathered.used.values() if each.is_labels and not each.side
            )
            if gathered.fits(None, whole.table) or not (is_vague and (has_sides or not gathered.sizes(None))):
                return
            gathered.forget_whole_labels()
        if whole.features is not None and not has_sides and not any(drafts[side].table for side in SIDES):
            self._add_listing(None, whole, gathered)
            return
        for side in (*SIDES, "train"):
            if "image" not in drafts[side].table:
                self._add_listing(side, drafts[side], gathered)

    def _add_listing(self, side: str | None, draft: Draft, gathered: Gathered) -> None:
        folders = self.of_side(side) or ([] if side else [self._images.path])
        listings = {folder: list_files(folder, IMAGE_SUFFIXES) for folder in folders}
        sizes = {draft.rows} if draft.table else set() if side == "train" else gathered.sizes(side)
        found = {folder: _as_loaded(names, sizes) for folder, names in listings.items() if len(names)}
        if draft.table:
            # Labels that are already known say whether these are their images, in this order.
            found = {folder: names for folder, names in found.items() if _bear_out(names, draft)}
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
        for folder, names in list(found.items())[:1]:
            draft.table["image"], draft.label_source = names, draft.label_source or str(folder)
            self.used[_setting(side)] = folder

    def add_features(self, gathered: Gathered) -> None:
        """From one .npy file per image, where there are no other scores."""
        drafts = gathered.drafts
        if gathered.matrix is not None or any(draft.features is not None for draft in drafts.values()):
            return
        has_sides = not drafts[None].table or all(drafts[side].table for side in SIDES)
        for side in SIDES if has_sides else (None,):
            for folder in self._feature_folders(side):
                files = list_files(folder, (".npy",))
                draft = drafts[side]
                is_own_folder = folder.name.lower() != "features" and folder != self._folder.path
                if "image" in draft.table:
                    files = _files_of(draft.table["image"], files, folder)
                elif is_own_folder and not draft.table and len(files):
                    draft.table, draft.label_source = {"image": files}, str(folder)
                if "image" not in draft.table or not len(files):
                    continue
                draft.features, draft.feature_source = stack_feature_files(folder, files), str(folder)
                self.used[f"{side}-features" if side else "features"] = folder
                break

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
    """Most toolboxes skip junk images as they load a folder."""
    named = labels_from_names(names) if sizes and len(names) not in sizes else None
    people = names if named is None else names[named.columns["id"] != JUNK_ID]
    return people if len(people) in sizes else names


def _bear_out(names: Texts, draft: Draft) -> bool:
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
