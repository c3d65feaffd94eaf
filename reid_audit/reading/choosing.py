"""Applies what the user chose, under `[paths]` or by naming one bundle, to what was found."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reid_audit.model.experiment import SIDES
from reid_audit.reading.discovery import Discovery
from reid_audit.reading.folder import Folder
from reid_audit.reading.pieces import Piece
from reid_audit.reading.vocabulary import MATRICES, SCORES


def choose_pieces(discovery: Discovery, folder: Folder, paths: Mapping[str, str | int]) -> list[Piece]:
    chosen = [
        replace(_named(discovery, setting, value), is_chosen=True)
        for setting, value in paths.items()
        if setting != "bundle"
    ]
    found = (
        _with_bundle(discovery, folder, str(paths["bundle"]))
        if "bundle" in paths
        else discovery.in_folder(folder)
    )
    return [*chosen, *(piece for piece in found if not any(_displaces(each, piece) for each in chosen))]


def _named(discovery: Discovery, setting: str, value: str | int) -> Piece:
    if isinstance(value, int):
        return Piece(None, "num_query", str(value), f"paths.{setting}", lambda: np.array(value))
    return discovery.named(setting, value)


def _with_bundle(discovery: Discovery, folder: Folder, name: str) -> list[Piece]:
    """The folder adds only a kind of piece that the bundle has none of, so that two runs are never mixed."""
    own = [
        replace(piece, is_vague=False) for piece in discovery.with_features_in_tables(discovery.in_file(name))
    ]
    has_scores, has_labels = any(each.part in SCORES for each in own), any(each.is_labels for each in own)
    if not own or (has_scores and has_labels):
        return own
    return own + [
        piece
        for piece in discovery.in_folder(folder)
        if not (has_scores if piece.part in SCORES else has_labels) and piece.name.partition(":")[0] != name
    ]


def _displaces(chosen: Piece, found: Piece) -> bool:
    if chosen.name == found.name and chosen.is_labels == found.is_labels:
        return True
    if (
        found.part == "id"
        and chosen.part == "table"
        and found.name.lower().endswith((".csv", ".tsv", ".xlsx"))
    ):
        found = replace(found, part="table")
    if chosen.part in MATRICES:
        return found.part in MATRICES
    if chosen.side is None and found.side in SIDES:
        # A choice for the whole set also displaces the sides' own, but not the training list.
        return chosen.part == found.part == "features" or (chosen.part == "table" and found.is_labels)
    return (
        chosen.side in (found.side, None if found.side == "test" else found.side)
        and chosen.part == found.part
    )
