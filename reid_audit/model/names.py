"""What file names say: benchmark labels, times of capture, and their natural order."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from reid_audit.support.arrays import Ints, Table, Texts

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm")

_SAMPLE_SIZE = 200
_EXTENSIONS = r"(?:\.[a-z][a-z0-9]{1,3}){0,3}"
_MARKET_STYLE = r"(-?\d{1,7})_c(\d{1,4})(?:s\d+)?(?:[-_. ].*)?"


@dataclass(frozen=True)
class _Grammar:
    name: str
    # A pattern for the benchmark's names, without the extension.
    shape: str
    # Each column, and which of the captured numbers make it up.
    columns: tuple[tuple[str, tuple[int, ...]], ...] = (("id", (0,)), ("camera", (1,)))
    # A wider pattern to read with, so that a renamed copy among regular names keeps its labels.
    reads: str = ""
    camera_is_per_identity: bool = False


# The first grammar that fits most names is used, so the loosest comes last.
_GRAMMARS = (
    _Grammar("Market-1501", r"(?:-1|\d{4})_c\d{1,2}s\d+_\d{6}_\d\d", reads=_MARKET_STYLE),
    _Grammar("DukeMTMC-reID", r"\d{4}_c\d_f\d{7}", reads=_MARKET_STYLE),
    _Grammar("VeRi-776", r"\d{4}_c\d{3}_\d{8}_\d+", reads=_MARKET_STYLE),
    _Grammar("MSMT17", r"(\d{4})_\d{3,4}_(\d\d)_\d{4}(?:morning|noon|afternoon)_.*"),
    _Grammar(
        "CUHK03",
        r"([1-5])_(\d{3})_([12])_\d\d",
        columns=(("id", (0, 1)), ("camera", (2,))),
        camera_is_per_identity=True,
    ),
    _Grammar(
        "LTCC",
        r"(\d{1,4})_(\d{1,3})_c(\d{1,2})(?:_.*)?",
        columns=(("id", (0,)), ("camera", (2,)), ("clothes", (0, 1))),
    ),
    _Grammar("MARS", r"(?:00(?=-))?(-1|\d{4})c(\d)t\d{4}f\d{3,4}"),
    _Grammar("Market-style", _MARKET_STYLE),
)

_STAMP = re.compile(
    r"(?P<year>(?:19|20)(?<!\d{3})\d\d)(?P<dash>[-_.]?)(?P<month>[01]\d)(?P=dash)(?P<day>[0-3]\d)"
    r"(?P<between>[-_ t]?| at )(?P<hour>\d\d)(?P<colon>[-_.:]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)"
    r"(?:\.?(?P<fraction>\d{3}|(?<=\.)\d{6}))?(?!\d)(?: ?(?P<half>[ap]m)(?![a-z]))?"
    r"(?:(?P<utc>z|[_ ]?utc)(?![a-z+]|(?<=c)-\d)|(?P<offset>[+-]\d\d[-:_]?\d\d)(?!\d))?",
    re.ASCII,
)
_OFFSET = re.compile(r"([+-](?:0\d|1[0-4]))[-:_]?(00|30|45)")


@dataclass(frozen=True)
class NamedLabels:
    """Labels read from file names. A row whose name does not fit the grammar is blank."""

    grammar: str
    columns: Table
    # CUHK03 numbers the two views of each person 1 and 2, whichever cameras took them.
    camera_is_per_identity: bool


def labels_from_names(images: Texts) -> NamedLabels | None:
    """The labels in the file names, or None when most names fit no grammar."""
    sample = _file_names(images[np.linspace(0, len(images) - 1, min(len(images), _SAMPLE_SIZE), dtype=int)])
    for grammar in _GRAMMARS:
        fitting = len(re.findall(f"(?am)^{grammar.shape}{_EXTENSIONS}$", sample))
        if 2 * fitting < min(len(images), _SAMPLE_SIZE) or not fitting:
            continue
        # The empty alternative gives every name a row.
        found = re.findall(
            f"(?am)^(?:{grammar.reads or grammar.shape}{_EXTENSIONS}$|.*)", _file_names(images)
        )
        columns = {name: _numbers(found, groups) for name, groups in grammar.columns}
        if 2 * np.count_nonzero(columns["id"]) >= len(images):
            return NamedLabels(grammar.name, columns, grammar.camera_is_per_identity)
    return None


def columns_in_names(table: Table) -> Set[str]:
    """The labels that the table's file names give, to judge by the first of them."""
    named = labels_from_names(table["image"][:_SAMPLE_SIZE]) if "image" in table else None
    return named.columns.keys() if named else set()


def times_in_names(images: Texts) -> Texts:
    """Each name's date and time of day in ISO form, or "" if the name does not clearly hold both."""
    times = np.full(len(images), "", dtype=object)
    names = _file_names(images)
    if not _STAMP.search(names):
        return times
    stamps = {row: stamp for row, name in enumerate(names.split("\n")) if (stamp := _STAMP.search(name))}
    # In `...T13-04-55-0100` the tail is a zone, unless other names show that it counts frames.
    west_is_zone = all(
        stamp["between"] == "t" and _OFFSET.fullmatch(stamp["offset"])
        for stamp in stamps.values()
        if (stamp["offset"] or "").startswith("-")
    )
    for row, stamp in stamps.items():
        times[row] = _iso_text(stamp, west_is_zone)
    # A six-digit counter after a date starts with zeros, and runs through impossible times such as 00:00:75.
    if np.count_nonzero(times) < 0.9 * len(stamps) or all(
        stamp["hour"] == stamp["minute"] == "00" and not stamp["colon"] and stamp["between"] != "t"
        for stamp in stamps.values()
    ):
        times[:] = ""
    return times


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def file_stem(path: str) -> str:
    """The file name up to its last dot."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def bare_name(path: str) -> str:
    """The file name up to its first dot. An image and its own feature file have this in common."""
    return file_name(path).partition(".")[0]


def rows_by_name(names: Texts, wanted: Texts) -> Ints | None:
    """Where each wanted image stands among the names: by its path, its file name, or its stem in any case."""
    for key in (str, file_name, _without_image_suffix, lambda path: _without_image_suffix(path).lower()):
        position = {key(name): row for row, name in enumerate(names)}
        if len(position) == len(names) and all(key(name) in position for name in wanted):
            return np.array([position[key(name)] for name in wanted])
    return None


def _without_image_suffix(path: str) -> str:
    name = file_name(path)
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def natural_order(names: Sequence[str]) -> list[int]:
    """The positions of the names, sorted so that `2.jpg` comes before `10.jpg`."""
    # One search of all names is quicker than one for each.
    pieces = re.split(r"([0-9]+)", "\n".join(name.replace("\n", " ") for name in names))
    # After its length, a number's text order is its numeric order. The zero byte ends the word
    # before it, so that `a1` comes before `a-1`.
    marked = {each: f"\0{len(each.lstrip('0')):09}{each.lstrip('0')}" for each in set(pieces[1::2])}
    pieces[1::2] = map(marked.__getitem__, pieces[1::2])
    return sorted(range(len(names)), key="".join(pieces).split("\n").__getitem__)


def _file_names(images: Texts) -> str:
    """The file names in lower case, one on each line. One search of this is quicker than one per name."""
    paths = images.tolist()
    text = "\n".join(paths)
    if "/" in text or "\\" in text or text.count("\n") >= len(images):
        text = "\n".join([file_name(path).replace("\n", " ") for path in paths])
    return text.lower()


def _numbers(found: list[tuple[str, ...]], groups: tuple[int, ...]) -> Texts:
    """The captured numbers of each row without leading zeros, joined by hyphens."""
    parts = []
    for group in groups:
        cells = [row[group] for row in found]
        plain = {cell: cell and str(int(cell)) for cell in set(cells)}
        parts.append(list(map(plain.__getitem__, cells)))
    joined = parts[0] if len(parts) == 1 else [row[0] and "-".join(row) for row in zip(*parts, strict=True)]
    return np.array(joined, dtype=object)


def _iso_text(stamp: re.Match[str], west_is_zone: bool) -> str:
    hour = int(stamp["hour"])
    if stamp["half"]:
        hour = hour % 12 + (12 if stamp["half"] == "pm" else 0)
    text = f"{stamp['year']}-{stamp['month']}-{stamp['day']}T{hour:02}:{stamp['minute']}:{stamp['second']}"
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return ""
    if stamp["fraction"]:
        text += f".{stamp['fraction']}"
    offset = _OFFSET.fullmatch(stamp["offset"] or "")
    if offset and (west_is_zone or offset[1].startswith("+")):
        return f"{text}{offset[1]}:{offset[2]}"
    return f"{text}Z" if stamp["utc"] else text
