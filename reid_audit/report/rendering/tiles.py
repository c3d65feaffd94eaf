"""Single images as the page shows them: a name, labels, and where to get the picture."""

import base64
import io
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from reid_audit.model.experiment import SideName
from reid_audit.model.finding import Row
from reid_audit.report.illustrations import ImageList
from reid_audit.report.rendering.quantities import moment

MOST_THUMBNAILS = 600
_LARGEST_THUMBNAIL = (192, 192)
# Where an ISO time gets a space: after the date, and before the zone.
_BETWEEN_PARTS = re.compile(r"(?<=\d)T(?=\d)|(?<=:\d\d)(?=[+-]\d\d:?\d\d$)")


@dataclass(frozen=True)
class Tile:
    side: SideName
    row: int
    name: str
    labels: Sequence[str] = ()
    time: str = ""
    # A data URI, a path from the page to the user's file, or blank.
    picture: str = ""


class Tiles:
    def __init__(self, images: Mapping[SideName, ImageList], page_folder: Path | None) -> None:
        """Without the folder that the page is written to, no path can lead from it to the pictures."""
        self.images = images
        self._page_folder = page_folder and page_folder.resolve()
        self._links: dict[tuple[SideName, str], str] = {}
        self.embedded: dict[Row, str] = {}
        # The tiles that were asked for, and whether the reader sees each at once.
        self.drawn: dict[Row, bool] = {}

    @property
    def are_on_disk(self) -> bool:
        return any(each.folder for each in self.images.values())

    @property
    def are_linked(self) -> bool:
        return any(self.link_to(side, "") for side in self.images)

    def at(self, side: SideName, row: int, is_visible: bool = True) -> Tile:
        images, row = self.images.get(side), int(row)
        if images is None or not 0 <= row < len(images.names):
            return Tile(side, row, f"row {row}")
        self.drawn[side, row] = is_visible or self.drawn.get((side, row), False)
        folder, name = split_path(images.names[row])
        link = self.link_to(side, folder) if name else ""
        return Tile(
            side,
            row,
            name or f"row {row}",
            [f"{column} {cells[row]}" for column, cells in images.labels.items() if cells[row]],
            self.time_at(side, row),
            self.embedded.get((side, row)) or (link and link + url_part(name)),
        )

    def name_at(self, side: SideName, row: int) -> str:
        return split_path(self.images[side].names[row])[1] or f"row {row}"

    def time_at(self, side: SideName, row: int) -> str:
        images = self.images[side]
        if math.isnan(images.epochs[row]):
            return _BETWEEN_PARTS.sub(" ", images.times[row])
        return moment(images.epochs[row])

    def link_to(self, side: SideName, folder: str) -> str:
        """From the page to a folder of images. It begins with "./", so it can never name another host."""
        root = self.images[side].folder
        if root is None or self._page_folder is None:
            return ""
        if (side, folder) not in self._links:
            try:
                relative = Path(os.path.relpath(os.path.realpath(root / folder), self._page_folder))
                self._links[side, folder] = f"./{'/'.join(map(url_part, relative.parts))}".rstrip("/") + "/"
            except (ValueError, OSError):
                # On Windows, no relative path leads to another drive.
                self._links[side, folder] = ""
        return self._links[side, folder]

    def embed(self, wanted: Iterable[Row]) -> None:
        """The first of them, up to a limit."""
        on_disk = (each for each in dict.fromkeys(wanted) if self.images[each[0]].folder)
        for side, row in islice(on_disk, MOST_THUMBNAILS):
            images = self.images[side]
            assert images.folder is not None
            if picture := _thumbnail(images.folder / images.names[row]):
                self.embedded[side, row] = picture


def split_path(path: str) -> tuple[str, str]:
    """The folder, with its closing slash, and the file's name."""
    cut = path.replace("\\", "/").rfind("/") + 1
    return path[:cut].replace("\\", "/"), path[cut:]


def url_part(name: str) -> str:
    try:
        return quote(name, safe="", errors="surrogateescape")
    except UnicodeError:
        return quote(name, safe="", errors="replace")


def _thumbnail(path: Path) -> str:
    """Encoded afresh, so that no metadata reaches the report. The `images` check reports unreadable files."""
    from PIL import Image

    from reid_audit.images.decoding import MAX_FILE_BYTES, decode, eight_bit_colour, strict_decoding

    with suppress(Exception), strict_decoding():
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            image, encoded = Image.fromarray(eight_bit_colour(decode(path.read_bytes()))), io.BytesIO()
            image.thumbnail(_LARGEST_THUMBNAIL)
            image.save(encoded, "JPEG", quality=80)
            return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return ""
