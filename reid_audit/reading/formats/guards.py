"""How a reader refuses a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_audit.arrays import Array
from reid_audit.errors import InputError

Loaders = dict[str, Callable[[], Array]]


class Refusal(Exception):
    """A cause and a remedy, from code that does not know which file it is reading."""


@contextmanager
def reading(path: Path, name: str = "") -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise InputError(path, *refusal.args) from None
    except Exception as error:
        raise InputError(path, f"{name} is damaged ({error})", "Save it again.") from error
