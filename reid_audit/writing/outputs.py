"""Refuses an output that would replace an input or another output, before any work is done."""

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

from reid_audit.errors import InputError
from reid_audit.formats.arrays import ARRAY_SUFFIXES
from reid_audit.formats.text import first_bytes
from reid_audit.model.names import IMAGE_SUFFIXES
from reid_audit.support.files import is_stream, require_writable
from reid_audit.writing.review import is_unmarked_review

# How the tables of --per-query and --per-image begin.
_OWN_TABLES = (b"row,", b"side,row,", b"trial,")
_FIGURES_OR_SETTINGS = (".log", ".out", ".json", ".jsonl", ".toml")


def require_safe_outputs(
    outputs: Sequence[Path], inputs: Iterable[Path], folder: Path | None, review: Path | None = None
) -> None:
    """`inputs` are the files that were read, and `folder` is the experiment's.

    `review` is the output, if any, that is a review table.
    """
    require_separate_files(outputs)
    inputs = list(inputs)
    for output in outputs:
        if os.path.isdir(output):
            raise InputError(output, "it is a folder", "Give the name of a file.")
        if not os.path.isfile(output):
            continue
        # A review table in the experiment's folder is opened with the inputs, but is none of them.
        is_review = _is_review(output)
        if not is_review and any(_is_same_file(output, each) for each in inputs):
            raise InputError(output, "it is one of the experiment's own files", "Write the output elsewhere.")
        if _is_standard_output(output):
            raise InputError(output, "standard output goes to it too", "Give each output a file of its own.")
        if is_review or output == review:
            if not is_unmarked_review(output):
                cause = "it holds decisions or other data, which would be lost"
                raise InputError(output, cause, "Write the output elsewhere.")
        elif kind := _kind_of_data(Path(os.path.realpath(output)), folder):
            raise InputError(output, f"it is {kind}, not an earlier output", "Write the output elsewhere.")
        require_writable(output)


def require_separate_files(outputs: Sequence[Path]) -> None:
    for one, other in combinations(outputs, 2):
        if _is_same_file(one, other) and not is_stream(one):
            raise InputError(other, "two outputs would be written to it", "Give each a file of its own.")


def _is_same_file(one: Path, other: Path) -> bool:
    """It follows links, and works for files that do not exist yet."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))


def _is_review(path: Path) -> bool:
    """Whether the file is a review table, in UTF-8 or UTF-16 and with any separator."""
    start = first_bytes(path).replace(b"\0", b"").lower()
    return b"suggested_id" in start and b"accept" in start


def _is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdout.fileno()), path.stat())
    except (OSError, ValueError):
        return False


def _kind_of_data(path: Path, folder: Path | None) -> str:
    """What kind of input the file seems to be, if any.

    This also protects inputs that this run did not read.
    """
    start, suffix = first_bytes(path), path.suffix.lower()
    if suffix in (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES) or b"\0" in start:
        return "an image or other binary data"
    is_inside = folder is not None and path.is_relative_to(os.path.realpath(folder))
    if not is_inside or suffix in (".html", ".htm") or start.startswith((*_OWN_TABLES, b"<!")):
        return ""
    has_several_lines = b"\n" in start.strip()
    return "a file of the experiment" if has_several_lines or suffix in _FIGURES_OR_SETTINGS else ""
