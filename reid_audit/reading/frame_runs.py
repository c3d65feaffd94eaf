"""Columns that tell videos apart by their frame numbers, as `--column` names them."""

import re
from collections.abc import Sequence

import numpy as np

from reid_audit.formats.tables.columns import bare_header
from reid_audit.model.labels import encode
from reid_audit.model.names import file_stem
from reid_audit.reading.image_folders import FOLDER_NAMES
from reid_audit.support.arrays import Ints, Table, Texts
from reid_audit.support.tables import joined_column

NAME_START, FRAME_RUN, FRAME_BLOCK = FRAME_COLUMNS = "name-start", "frame-run", "frame-block"
_NUMBER = re.compile(r"([0-9]+)")
# The frame number is one of the last numbers in a name.
_LAST_NUMBERS = 3
_FRAME_HEADER = re.compile(r"frame(no|num|number|id|idx|index)?")
_SIDE_FOLDERS = {name for names in FOLDER_NAMES.values() for name in names}
# A run ends at a gap of this many times the usual step between frames.
_LONG_GAP = 10
_BLOCKS_PER_RUN = 4


def frame_groups(tables: Sequence[Table]) -> Table:
    """For the tables' rows in turn: the name before the frame number, the run of frames, and its quarter."""
    paths = [image.split("/") for image in joined_column(tables, "image").tolist()]
    folders = ["" if len(path) < 2 or path[-2].lower() in _SIDE_FOLDERS else path[-2] for path in paths]
    series = np.array(folders, object)
    starts, numbers = _starts_and_numbers([file_stem(path[-1]) for path in paths], series)
    for header in (each for each in tables[0] if _FRAME_HEADER.fullmatch(bare_header(each))):
        numbers = joined_column(tables, header)
    known = np.array([each.isdecimal() and len(each) <= 18 for each in numbers.tolist()])
    groups = {name: np.full(len(paths), "", object) for name in (FRAME_RUN, FRAME_BLOCK)}
    if known.any():
        (codes,), _ = encode([(joined_column(tables, "id") + "/" + series + "/" + starts)[known]])
        runs, blocks = _runs(codes, numbers[known].astype(np.int64))
        groups[FRAME_RUN][known], groups[FRAME_BLOCK][known] = runs.astype(str), blocks.astype(str)
    return {NAME_START: starts} | groups


def shortest_starts(images: Texts) -> Texts:
    """Images that differ in this part of their names share none of the frame groups."""
    names = map(file_stem, images.tolist())
    return np.array(["".join(_NUMBER.split(name)[: -2 * _LAST_NUMBERS]) for name in names], object)


def _starts_and_numbers(names: list[str], folders: Texts) -> tuple[Texts, Texts]:
    """The frame number is the one that tells the most names apart, given all that stands before it."""
    pieces = [_NUMBER.split(name) for name in names]

    def cut_at(place: int) -> tuple[Texts, Texts]:
        starts = ["".join(each[: -2 * place]) for each in pieces]
        numbers = [each[-2 * place] if len(each) > 2 * place else "" for each in pieces]
        return np.array(starts, object), np.array(numbers, object)

    def told_apart(cut: tuple[Texts, Texts]) -> int:
        before = folders + "/" + cut[0]
        return len(set(before + cut[1])) - len(set(before))

    return max(map(cut_at, range(1, _LAST_NUMBERS + 1)), key=told_apart)


def _runs(series: Ints, frames: Ints) -> tuple[Ints, Ints]:
    order = np.lexsort((frames, series))
    frames, continues = frames[order], np.diff(series[order], prepend=-1) == 0
    steps = np.diff(frames, prepend=0)
    usual = np.median(moves) if (moves := steps[continues & (steps > 0)]).size else 1
    starts = ~continues | (steps > _LONG_GAP * usual)
    runs = np.cumsum(starts) - 1
    first, last = frames[starts][runs], frames[np.roll(starts, -1)][runs]
    blocks = runs * _BLOCKS_PER_RUN + ((frames - first) / (last - first + 1) * _BLOCKS_PER_RUN).astype(
        np.int64
    )
    back = np.argsort(order)
    return runs[back], blocks[back]
