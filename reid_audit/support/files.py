"""Writes outputs so that a failure or an interrupt leaves the old file or the new one, never a part."""

import errno
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reid_audit.errors import InputError

_LOCK_FILE = ".reid-audit-saving"


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at. On success it is renamed to `target`."""
    require_writable(target)
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".{real.name[:50]}.{uuid.uuid4().hex[:12]}.part")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        old = real.stat() if real.is_file() else None
        if old is not None:
            # The old file may be private, so nobody else may read the draft.
            draft.touch(0o600)
        yield draft
        if old is not None:
            _copy_owner_and_mode(old, draft)
        draft.replace(real)
    except OSError as problem:
        raise unwritable(target, problem) from problem
    finally:
        if os.path.isdir(draft):
            shutil.rmtree(draft)
        elif os.path.lexists(draft):
            draft.unlink()


def _copy_owner_and_mode(old: os.stat_result, draft: Path) -> None:
    """Gives the draft the old file's owner and mode, as far as the system allows."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))


def require_writable(target: Path) -> None:
    """Looks at the file's mode, since a rename would replace a read-only file, and root may write to any."""
    if os.path.isfile(target) and not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        raise InputError(target, "it is read-only", "Make it writable, or choose another place.")


def unwritable(target: str | Path, problem: OSError) -> InputError:
    is_full = problem.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some space, or choose another place." if is_full else "Choose another place."
    return InputError(target, f"it cannot be written ({problem.strerror or problem})", remedy)


def is_closed_pipe(problem: OSError) -> bool:
    """Windows reports a closed pipe as an invalid argument."""
    return isinstance(problem, BrokenPipeError) or problem.errno == errno.EINVAL


def is_stream(path: Path) -> bool:
    return os.path.exists(path) and (path.is_char_device() or path.is_fifo())


def write_text(target: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if not is_stream(target):
        with staged(target) as draft:
            draft.write_bytes(content)
        return
    try:
        target.write_bytes(content)
    except OSError as problem:
        if not is_closed_pipe(problem):
            raise unwritable(target, problem) from problem


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder and locks it, waiting for other holders. A killed process frees its lock."""
    path = folder / _LOCK_FILE
    while True:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = path.open("ab")
        except OSError as problem:
            raise unwritable(folder, problem) from problem
        with file, _held(file.fileno()):
            # The previous holder has removed the lock file while we waited, so we try again.
            if not _is_at(file.fileno(), path):
                continue
            try:
                yield
            finally:
                # Windows cannot remove an open file, so on Windows the lock file stays.
                with suppress(OSError):
                    path.unlink()
            return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


@contextmanager
def _held(descriptor: int) -> Iterator[None]:
    if sys.platform == "win32":
        import msvcrt

        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
                break
            except OSError as problem:
                # `locking` gives up after ten seconds, and is then called again.
                if problem.errno != errno.EDEADLOCK:
                    raise
        try:
            yield
        finally:
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        # Some cluster file systems have no locks. Saving must still work there.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # A process that was forked meanwhile would otherwise keep the lock.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)


def relative_path(path: str | Path, start: Path) -> str:
    """Uses forward slashes. On Windows, a path on another drive stays absolute."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return Path(os.path.abspath(path)).as_posix()
