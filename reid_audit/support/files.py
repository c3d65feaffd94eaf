"""Writes outputs so that a failure or an interrupt leaves the old file or the new one, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_audit.errors import InputError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path beside `target` to write a file or a folder at. It takes the target's place on success."""
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".{real.name[:100]}.{os.getpid()}.part")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(real)
    except OSError as problem:
        raise InputError(
            target, f"it cannot be written ({problem.strerror})", "Choose another place."
        ) from problem
    finally:
        if os.path.isdir(draft):
            shutil.rmtree(draft)
        elif os.path.lexists(draft):
            draft.unlink()


def write_text(target: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if os.path.exists(target) and (target.is_char_device() or target.is_fifo()):
        target.write_bytes(content)
        return
    with staged(target) as draft:
        draft.write_bytes(content)


def relative_path(path: str | Path, start: Path) -> str:
    """With forward slashes. On Windows no relative path leads to another drive, so that stays absolute."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(os.path.abspath(path)).as_posix()
