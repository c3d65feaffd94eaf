"""Files as bytes and as text, within a size limit."""

import tomllib
from pathlib import Path
from typing import Any

from reid_audit.errors import InputError

MAX_MEGABYTES = 512
MAX_TOML_MEGABYTES = 1
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8"; in PowerShell, -Encoding utf8).'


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


def read_text(path: Path, max_megabytes: int = MAX_MEGABYTES) -> str:
    """The text of a UTF-8 file, with every kind of line ending as a line feed."""
    try:
        text = read_bytes(path, max_megabytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(path, f"line {line} is not UTF-8 text", _SAVE_AS_UTF8) from error
    if "\0" in text:
        raise InputError(path, "it holds NUL bytes, so it is not UTF-8 text", _SAVE_AS_UTF8)
    # Python's csv module ends lines with CR CR LF on Windows when the file is opened in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, remedy: str) -> dict[str, Any]:
    """Decimals stay text, so that a figure's trailing zeros count."""
    text = read_text(path, MAX_TOML_MEGABYTES)
    try:
        return tomllib.loads(text, parse_float=lambda number: number.replace("_", ""))
    except (ValueError, RecursionError) as problem:
        raise InputError(path, f"it is not valid TOML ({problem})", f"Correct it. {remedy}") from problem
