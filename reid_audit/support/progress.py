"""Progress of long steps. It is silent until the command line plugs in a display."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]


@contextmanager
def _silent(total: int | None, title: str) -> Iterator[Advance]:
    yield lambda done: None


display: ContextVar[Callable[[int | None, str], AbstractContextManager[Advance]]] = ContextVar(
    "display", default=_silent
)


def track(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    with display.get()(total, title) as advance:
        for item in items:
            advance(1)
            yield item


@contextmanager
def without_display() -> Iterator[None]:
    """Hides the bars of a step that runs inside another step with a bar."""
    token = display.set(_silent)
    try:
        yield
    finally:
        display.reset(token)
