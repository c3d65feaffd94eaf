"""Files as bytes and as text, within a size limit."""

import codecs
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from reid_audit.errors import InputError

MAX_MEGABYTES = 512
MAX_TOML_MEGABYTES = 1
_GIVE_ENCODING = (
    "Give its encoding with --encoding, such as gbk, cp1252 or utf-16. "
    'Or save it as UTF-8 (in Excel, "CSV UTF-8").'
)


def read_bytes(path: Path, max_megabytes: int = MAX_MEGABYTES) -> bytes:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(path, "it is not a regular file", "Give the path of a file.")
        if size > max_megabytes * 2**20:
            raise InputError(
                path,
                f"it is larger than the limit of {max_megabytes} MB",
                "Check that it is the right file, and keep only the part that is needed.",
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            path, f"it cannot be read ({error.strerror})", "Check the path and its permissions."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Enough to tell what kind of file it is. Empty if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(4096)
    return b""


def codec_name(encoding: str | None, source: str = "--encoding") -> str:
    """The codec for the user's `encoding` setting. UTF-8 is the default."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        remedy = "Give one of Python's codec names, such as utf-8, gbk, shift_jis, cp1252 or utf-16."
        raise InputError(source, f"{encoding!r} is not a known text encoding", remedy) from error
    name = codecs.lookup(encoding or "utf-8").name
    return "utf-8-sig" if name == "utf-8" else name


def wrong_encoding(path: Path, encoding: str | None, where: str = "it") -> InputError:
    return InputError(path, f"{where} is not {encoding or 'UTF-8'} text", _GIVE_ENCODING)


def read_text(path: Path, max_megabytes: int = MAX_MEGABYTES, encoding: str | None = None) -> str:
    """The text of a file, with every kind of line ending as a line feed."""
    try:
        text = read_bytes(path, max_megabytes).decode(codec_name(encoding)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise wrong_encoding(path, encoding, f"line {line}") from error
    if "\0" in text:
        raise wrong_encoding(path, encoding, "it holds NUL bytes, so it")
    # Python's csv module ends lines with CR CR LF on Windows when the file is opened in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, remedy: str) -> dict[str, Any]:
    """Decimals stay text, so that a figure's trailing zeros count."""
    try:
        text = read_text(path, MAX_TOML_MEGABYTES)
    except InputError as problem:
        if problem.remedy != _GIVE_ENCODING:
            raise
        raise InputError(path, problem.cause, "Save it as UTF-8, which TOML requires.") from problem
    try:
        return tomllib.loads(text, parse_float=lambda number: number.replace("_", ""))
    except (ValueError, RecursionError) as problem:
        raise InputError(path, f"it is not valid TOML ({problem})", f"Correct it. {remedy}") from problem
