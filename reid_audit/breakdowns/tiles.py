"""Single images as the HTML report shows them: a name, labels, and a picture if pictures were asked for."""

import base64
import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from reid_audit.model.experiment import Experiment, Side
from reid_audit.model.finding import Row
from reid_audit.report.illustrations import Illustrations, Strip, Tile

_LARGEST_PICTURE = (160, 160)


def tile_at(side: Side, row: int) -> Tile:
    cells = {name: str(column[row]) for name, column in side.table.items()}
    image, file_row = cells.get("image", ""), int(side.file_rows(np.array([row]))[0])
    return Tile(
        name=image.replace("\\", "/").rpartition("/")[2] or cells.get("key") or f"row {file_row}",
        labels=[f"{name} {cells[name]}" for name in ("id", "camera", "city") if cells.get(name)],
        time=cells.get("time", ""),
        file=side.folder / image if side.folder and image else None,
    )


def tile_of_file_row(states: list[Experiment], place: Row) -> Tile:
    """From the first state of the experiment that holds the row, since a repair may have dropped it."""
    name, file_row = place
    for experiment in states:
        side = experiment.side(name)
        if (rows := np.flatnonzero(side.row_numbers == file_row)).size:
            return tile_at(side, int(rows[0]))
    return Tile(f"row {file_row}")


def with_pictures(shown: Illustrations) -> Illustrations:
    def of_tile(tile: Tile) -> Tile:
        return replace(tile, picture=_picture(tile.file)) if tile.file else tile

    def of_strip(strip: Strip) -> Strip:
        top = [(of_tile(tile), is_match) for tile, is_match in strip.top]
        return replace(strip, query=of_tile(strip.query), top=top, first_match=of_tile(strip.first_match))

    tiles = {row: of_tile(tile) for row, tile in shown.tiles.items()}
    return replace(shown, tiles=tiles, strips=list(map(of_strip, shown.strips)))


def _picture(path: Path) -> str:
    """Encoded afresh, so that no metadata reaches the report. The `images` check reports unreadable files."""
    from PIL import Image

    from reid_audit.images.decoding import MAX_FILE_BYTES, decode, eight_bit_colour, strict_decoding

    with suppress(Exception), strict_decoding():
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            image, encoded = Image.fromarray(eight_bit_colour(decode(path.read_bytes()))), io.BytesIO()
            image.thumbnail(_LARGEST_PICTURE)
            image.save(encoded, "JPEG", quality=80)
            return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return ""
