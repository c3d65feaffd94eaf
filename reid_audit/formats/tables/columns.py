"""Which column of a table plays which part."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_audit.errors import InputError
from reid_audit.formats.tables.numeric_labels import plain_dates, plain_labels
from reid_audit.model.labels import GROUPINGS
from reid_audit.model.names import IMAGE_SUFFIXES
from reid_audit.support.arrays import Table

# Compared without case, spaces or punctuation. Of two columns that say the same, the earlier here is used.
_HEADERS = {
    "image": "image images img path paths imagepath imagepaths imgpath imgpaths filepath relpath relativepath"
    " file files filename filenames fname imagename imgname imagefile imgfile imagefilename photo picture",
    "id": "pid pids personid vehicleid identity identityid individual individualid animalid subjectid"
    " person subject label labels id ids",
    "camera": "camera cameras cameraid cameraids camid camids cam cams cameraname camerano cameranumber"
    " cameranum cameraidx cameraindex cameralabel camname camno camnum camidx camindex camlabel cid",
    "time": "time timestamp datetime capturedat capturetime takenat datetimeoriginal datetaken capturedate"
    " timestampms timestamputc timeutc unixtime date",
    "sequence": "sequence sequencekey sequenceid seq seqid tracklet trackletid",
    "clothes": "clothes clothesid clothid clothing clothingid outfit outfitid",
    "occlusion": "occlusion occluded occlusionratio occlusionfraction",
    "easting": "easting utmeasting utmeast utmx utme east eastingm",
    "northing": "northing utmnorthing utmnorth utmy utmn north northingm",
    "lat": "lat latitude gpslatitude gpslat latdeg latitudedeg",
    "lon": "lon lng long longitude gpslongitude gpslon gpslng gpslong londeg longitudedeg",
    "city": "city cityid cityname",
    "night": "night isnight",
    "split": "split subset",
    "is_query": "isquery",
    "is_gallery": "isgallery",
}
COLUMN_PARTS = tuple(_HEADERS)
# These say which side a row belongs to.
SIDE_COLUMNS = ("split", "is_query", "is_gallery")
_PARTS = {header: part for part, headers in _HEADERS.items() for header in headers.split()}
_PREFERENCE = list(_PARTS)
_FOLDER_HEADERS = {"folder", "foldername", "directory", "imagedir", "imgdir", "imagefolder"}
_FILE_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
_TIME_OF_DAY = re.compile(r"(?<![\d:])\d{1,2}:\d\d")


@dataclass(frozen=True)
class _Column:
    header: str
    cells: Sequence[str]


def canonical_column(header: str) -> str | None:
    """The part that a column with this header plays, or None."""
    return _PARTS.get(bare_header(header))


def bare_header(header: str) -> str:
    """A header without case, punctuation or a trailing unit in brackets."""
    return re.sub(r"[(\[][^()\[\]]{0,20}[)\]]$|[\W_]", "", header.strip().lower())


def own_name(header: str) -> str:
    """The name under which a column that plays no part is kept."""
    return "_".join(header.lower().split())


def is_image_name(cell: str) -> bool:
    return cell.lower().endswith(_FILE_SUFFIXES)


def holds_images(cells: Sequence[str]) -> bool:
    sample = [cell for cell in cells[:: len(cells) // 50 + 1] if cell]
    return 2 * sum(map(is_image_name, sample)) > len(sample)


def name_columns(path: Path, by_header: Mapping[str, Sequence[str]], renames: Mapping[str, str]) -> Table:
    """The columns under the names of their parts, and the others under their own.

    A part that `renames` gives a header is played by that column or by none, as another file may hold it.
    """
    columns = [_Column(header, cells) for header, cells in by_header.items()]
    parts = {part: column for part, header in renames.items() if (column := _headed(header, columns))}
    taken = {column.header for column in parts.values()}
    free = [column for column in columns if column.header not in taken]
    for part in _HEADERS:
        rivals = [column for column in free if canonical_column(column.header) == part]
        rivals.sort(key=lambda column: _PREFERENCE.index(bare_header(column.header)))
        if part == "image":
            rivals = _image_columns(rivals, free)
        # Beside a plainer header, `cid` is the clothes or the class.
        rivals = [column for column in rivals if bare_header(column.header) != "cid"] or rivals
        if rivals and part not in renames:
            parts[part] = _one_column(path, part, rivals)
            # A path or a time may be split over two columns. Once they are joined, both count as used.
            taken |= {column.header for column in (rivals if part in ("image", "time") else [parts[part]])}

    named = {part: column.cells for part, column in parts.items()}
    named |= {part: plain_labels(path, part, named[part]) for part in sorted(GROUPINGS & named.keys())}
    if "time" in parts and "date" in bare_header(parts["time"].header):
        named["time"] = plain_dates(named["time"])
    if "image" in named and "\\" in "".join(named["image"]):
        named["image"] = [cell.replace("\\", "/") for cell in named["image"]]
    for column in columns:
        if column.header not in taken:
            name = own_name(column.header)
            while name in named or name in _HEADERS:
                name = f"other_{name}"
            named[name] = column.cells
    return {name: np.array(cells, dtype=object) for name, cells in named.items()}


def _headed(header: str, columns: list[_Column]) -> _Column | None:
    for spelling in (own_name, bare_header):
        found = [column for column in columns if spelling(column.header) == spelling(header)]
        if len(found) == 1:
            return found[0]
    return None


def _image_columns(rivals: list[_Column], free: list[_Column]) -> list[_Column]:
    """The candidates for the image column.

    A folder column joins bare file names. With no known header, columns full of image names are taken.
    """
    others = [column for column in free if not canonical_column(column.header)]
    rivals = rivals or [column for column in others if holds_images(column.cells)]
    if len(rivals) == 1 and holds_images(rivals[0].cells) and not _has_folders(rivals[0]):
        return rivals + [column for column in others if bare_header(column.header) in _FOLDER_HEADERS]
    return rivals


def _has_folders(column: _Column) -> bool:
    text = "".join(column.cells)
    return "/" in text or "\\" in text


def _one_column(path: Path, part: str, rivals: list[_Column]) -> _Column:
    chosen, *others = [column for column in rivals if any(column.cells)] or rivals
    for other in others:
        both = _combined(part, chosen, other) or _combined(part, other, chosen)
        if both is None:
            raise InputError(
                path,
                f"columns {chosen.header!r} and {other.header!r} differ, and either could be the {part}",
                f'Say which with --column "{part}={chosen.header}", or under [columns] in reid-audit.toml.',
            )
        chosen = both
    return chosen


def _combined(part: str, main: _Column, other: _Column) -> _Column | None:
    """`main` if `other` adds nothing, or the two joined if each holds half. Otherwise None."""
    pairs = list(zip(main.cells, other.cells, strict=True))
    if all(first == second for first, second in pairs):
        return main
    if part in GROUPINGS:
        groups = len(set(other.cells))
        numbers_the_rows = bare_header(other.header) == "id" and groups == len(pairs)
        return main if numbers_the_rows or len(set(main.cells)) == groups == len(set(pairs)) else None
    if part == "image":
        return _combined_images(main, other, pairs)
    if part == "time":
        if all(second in first for first, second in pairs):
            return main
        if all(not _TIME_OF_DAY.search(day) and (not at or _TIME_OF_DAY.match(at)) for day, at in pairs):
            return _Column(main.header, [day and f"{day} {at}".strip() for day, at in pairs])
    return None


def _combined_images(main: _Column, other: _Column, pairs: list[tuple[str, str]]) -> _Column | None:
    if all(path.endswith(name) or path.rpartition(".")[0].endswith(name) for path, name in pairs):
        return main
    if not holds_images(main.cells) or holds_images(other.cells) or _has_folders(main):
        return None
    if not (bare_header(other.header) in _FOLDER_HEADERS or "path" in bare_header(other.header)):
        return None
    prefixes = {folder: _folder_prefix(folder) for folder in set(other.cells)}
    return _Column(main.header, [name and prefixes[folder] + name for name, folder in pairs])


def _folder_prefix(folder: str) -> str:
    prefix = folder.replace("\\", "/").rstrip("/") + "/"
    # Tables write `/Good/Dan` for a folder inside the data set. Only one that exists is absolute.
    return prefix if prefix != "/" and os.path.isdir(prefix) else prefix.lstrip("/")
