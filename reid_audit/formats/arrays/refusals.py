"""The errors of the array readers, and how they become an `InputError` that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_audit.errors import InputError

EXPORT = "Where it was made, save plain arrays instead: np.savez('arrays.npz', name=array, ...)."
COPY_AGAIN = "Copy or download it again, or save it again and let the writer finish."


class Refusal(Exception):
    """A cause, worded to follow "the file" or an entry's name, and a remedy."""

    def __init__(self, cause: str, remedy: str = EXPORT) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy


def truncated(detail: str) -> Refusal:
    return Refusal(f"is truncated: {detail}", COPY_AGAIN)


def damaged(detail: str) -> Refusal:
    return Refusal(f"is damaged: {detail}", COPY_AGAIN)


def as_refusal(error: Exception) -> Refusal:
    """Parsers fail on damaged bytes with every kind of exception, so each is reported as damage."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, MemoryError):
        return Refusal("does not fit in memory", "Save it with np.save, which is read without loading it.")
    if isinstance(error, OSError) and error.errno and error.filename:
        return Refusal(f"cannot be opened: {error.strerror}", "Check its path and permissions.")
    return damaged(str(error)[:200] or type(error).__name__)


@contextmanager
def reading(path: Path, name: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        refusal = as_refusal(error)
        subject = f"entry {name[:200]!r}" if name else "the file"
        # Causes quote the file, which must not reach a terminal as control codes.
        cause = "".join(letter if letter.isprintable() else "?" for letter in refusal.cause)
        raise InputError(path, f"{subject} {cause}", refusal.remedy) from error
